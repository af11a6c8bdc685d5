// What the flame graphs and the timeline draw on: a canvas that stays in place while its container
// scrolls, so that only what is in sight is drawn. It remembers its boxes, for the pointer to find.
"use strict";

const ROW_HEIGHT = 18;
const NARROWEST_LABEL = 22;
const LABEL_PADDING = 4;

function cutLabel(context, text, room) {
  const fits = (tried) => context.measureText(tried).width <= room;
  if (text.length < room && fits(text)) return text;
  const letters = [...text.slice(0, room)];
  const cut = (length) => `${letters.slice(0, length).join("")}…`;
  const length = bisect(1, letters.length + 1, (tried) => !fits(cut(tried))) - 1;
  return length > 1 ? cut(length) : "";
}

// Drops scopes from the left, so that letters need not go from the right.
function withFewerScopes(context, name, suffix, room) {
  const ends = scopeEnds(name);
  const end = ends.find((at) => context.measureText(name.slice(at) + suffix).width <= room);
  return name.slice(end ?? ends.at(-1)) + suffix;
}

function hatching(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 6, height: 6 });
  const pen = tile.getContext("2d");
  pen.fillStyle = themeColor("--hatch-ground");
  pen.fillRect(0, 0, 6, 6);
  pen.fillStyle = themeColor("--hatch");
  for (let step = 0; step < 6; step++) pen.fillRect(step, 5 - step, 1, 1);
  return context.createPattern(tile, "repeat");
}

// The first line is a heading.
function showTooltip(lines, { clientX, clientY }) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", line)));
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const top = clientY + 20 + height < innerHeight ? clientY + 20 : clientY - 8 - height;
  const left = clamp(clientX + 12, 4, document.documentElement.clientWidth - width - 4);
  Object.assign(tooltip.style, { left: `${left}px`, top: `${top}px` });
}

const hideTooltip = () => showTooltip(null, {});

class Stage {
  // `describe` gives the lines of a box's tooltip.
  constructor(container, redraw, describe) {
    this.scroller = container.appendChild(element("div", "", "scroller"));
    this.extent = this.scroller.appendChild(element("div"));
    this.canvas = this.extent.appendChild(element("canvas"));
    this.boxes = [];
    this.scroller.onscroll = () => {
      hideTooltip();
      if (this.scroller.scrollTop !== this.top) redraw();
    };
    this.canvas.addEventListener("pointermove", (event) => {
      const box = !event.buttons && event.pointerType !== "touch" && this.boxAt(event);
      showTooltip(box ? describe(box) : null, event);
      this.canvas.classList.toggle("pointing", Boolean(box));
    });
    this.canvas.addEventListener("pointerleave", hideTooltip);
  }

  get width() {
    return this.scroller.clientWidth;
  }

  setHeight(height) {
    this.extent.style.height = `${Math.max(height, this.scroller.clientHeight)}px`;
  }

  // Boxes are then placed by their distance from the top of the whole extent.
  begin() {
    this.top = this.scroller.scrollTop;
    this.bottom = this.top + this.scroller.clientHeight;
    this.right = this.width;
    this.context = sizedContext(this.canvas, this.right, this.bottom - this.top);
    this.hatched = { fill: hatching(this.context), ink: themeColor("--muted") };
    this.boxes = [];
  }

  // `item` is what the box stands for. The label is `name`, with `suffix` if there is room.
  box(from, to, top, { fill, ink }, item, name = "", suffix = "", height = ROW_HEIGHT - 1) {
    const { context } = this;
    const x = Math.max(0, from);
    const width = Math.max(1, Math.min(this.right, to) - x);
    const y = top - this.top;
    context.fillStyle = fill;
    context.fillRect(x, y, width > 3 ? width - 1 : width, height);
    this.boxes.push({ x, y, width, height, fill, ink, name, label: "", item });
    if (name && width >= NARROWEST_LABEL) this.caption(withFewerScopes(context, name, suffix, width - 2 * LABEL_PADDING));
  }

  // Labels the last box.
  caption(text) {
    const box = this.boxes.at(-1);
    box.label = cutLabel(this.context, text, box.width - 2 * LABEL_PADDING);
    this.context.fillStyle = box.ink;
    this.context.fillText(box.label, box.x + LABEL_PADDING, box.y + box.height / 2 + 0.5);
  }

  // A line across the whole width.
  write(text, middle, ink, weight = "400") {
    const { context } = this;
    context.save();
    Object.assign(context, { fillStyle: ink, font: `${weight} ${context.font}` });
    context.fillText(cutLabel(context, text, this.right - 2 * LABEL_PADDING), LABEL_PADDING, middle - this.top);
    context.restore();
  }

  outline(from, to, top) {
    const left = Math.max(-2, from);
    const width = Math.max(2, Math.min(this.right + 2, to) - left - 1);
    Object.assign(this.context, { strokeStyle: themeColor("--text"), lineWidth: 2 });
    this.context.strokeRect(left, top - this.top, width, ROW_HEIGHT - 1);
  }

  // The last drawn lies on top. A thin box is given a little more to aim at.
  boxAt({ clientX, clientY }) {
    const bounds = this.canvas.getBoundingClientRect();
    const [atX, atY] = [clientX - bounds.left, clientY - bounds.top];
    const within = (slack) => ({ x, y, width, height }) =>
      atY >= y && atY <= y + height && atX >= x - slack && atX <= x + width + slack;
    return this.boxes.findLast(within(0)) ?? this.boxes.findLast(within(2));
  }
}
