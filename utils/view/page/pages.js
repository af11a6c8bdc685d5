// The map of the text pages that the traced runs touch, as linked and with an order file.
"use strict";

function pagesChart(container) {
  const { pageSize, layouts } = trace.pages;
  const pageCount = Math.max(1, ...layouts.map(({ usedBytes }) => usedBytes.length));
  let cell = 0;
  let perRow = 1;
  let cursor = -1;

  function describe(page) {
    if (page < 0 || page >= pageCount) return;
    showStatus(joinPhrases(`page ${formatCount(page)}`, ...layouts.map(({ title, usedBytes }) =>
      `${title}: ${usedBytes[page] ? `${counted(usedBytes[page], "byte")} in use` : "untouched"}`)));
  }

  const maps = layouts.map(({ title, usedBytes }) => {
    const touched = usedBytes.filter(Boolean).length;
    const figure = container.appendChild(element("figure"));
    figure.appendChild(element("figcaption")).append(
      element("strong", `${title}: ${counted(touched, "page")} touched`),
      element("span", ` (${formatCount((touched * pageSize) / 1024)} KiB) ` +
                      `of ${formatCount(usedBytes.length)}`, "muted"));
    const canvas = figure.appendChild(element("canvas"));
    canvas.onpointermove = ({ offsetX, offsetY }) =>
      describe(Math.floor(offsetY / cell) * perRow + Math.floor(offsetX / cell));
    return { canvas, usedBytes };
  });
  container.append(element("p", `Each square is ${pageSize / 1024} KiB of the code of ` +
    `${trace.pages.module}. The stronger its colour, the more of it holds functions that ran.`,
    "muted"));

  function draw() {
    const width = container.clientWidth - 8;
    const height = Math.max(40, (container.clientHeight - 30) / maps.length - 44);
    const [cold, hot, text] = ["--cold", "--hot", "--text"].map(themeColor);
    const heat = (share) => `color-mix(in srgb, ${hot} ${100 * share}%, ${cold})`;
    cell = clamp(Math.floor(Math.sqrt((width * height) / pageCount)), 2, 24);
    perRow = Math.floor(width / cell);
    const side = cell > 3 ? cell - 1 : cell;
    for (const { canvas, usedBytes } of maps) {
      const context = sizedContext(canvas, perRow * cell, Math.ceil(pageCount / perRow) * cell);
      usedBytes.forEach((bytes, page) => {
        const color = bytes ? heat(0.35 + (0.65 * bytes) / pageSize) : cold;
        context.fillStyle = page === cursor ? text : color;
        context.fillRect((page % perRow) * cell, Math.floor(page / perRow) * cell, side, side);
      });
    }
    showToolbar({});
  }

  function move(offset) {
    cursor = clamp(cursor + offset, 0, pageCount - 1);
    describe(cursor);
    draw();
  }

  return {
    draw,
    hint: "Point at a page to see how full it is",
    keys: {
      ArrowUp: () => move(-perRow),
      ArrowDown: () => move(perRow),
      ArrowLeft: () => move(-1),
      ArrowRight: () => move(1),
    },
  };
}
