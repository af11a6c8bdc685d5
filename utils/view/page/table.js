// The sortable table of functions. Only the rows in sight exist, so any row can be gone to at once.
"use strict";

function tableColumns() {
  const { name, total, self, calls } = functions;
  const slowest = singleCalls.slowest;
  const longest = slowest && total.map((_, index) => slowest.duration[slowest.by.function.of(index)[0]] ?? 0);
  return [
    { key: "name", title: "Function", values: name, rises: true, cell: (index) => nameElement(name[index]) },
    trace.hasTimes && { key: "total", title: "Total", values: total, format: formatTime, hasMeter: true },
    trace.hasTimes && { key: "self", title: "Self", values: self, format: formatTime, hasMeter: true },
    { key: "calls", title: "Calls", values: calls, cell: (index) => formatCalls(calls[index], total[index]) },
    compared && { key: "change", title: "Change", values: compared.change.map(Math.abs), cell: changeElement },
    longest && {
      key: "slowest", title: "Slowest", values: longest,
      cell: (index) => (slowestCalls(index).length ? Object.assign(
        linkButton(formatTime(longest[index]), () => change(showingCall(slowestCalls(index)[0]))),
        { title: "Show this call in the timeline", tabIndex: -1 }) : ""),
    },
  ].filter(Boolean);
}

// `choose` selects a function and takes the chart to it.
function functionTable(container, choose) {
  const SPARE_ROWS = 10;
  const columns = tableColumns();
  const [heading, body] = [byId("function-columns"), byId("function-rows")];
  const usual = columns.find(({ key }) => key === (compared ? "change" : trace.hasTimes ? "self" : "calls"));
  const all = [...functions.name.keys()].filter(isFunction);
  const rows = new Map(); // by position
  let order = [];

  const rowHeight = () => parseFloat(getComputedStyle(container).getPropertyValue("--row"));

  // "calls" is that column's usual direction, and "-calls" the other.
  function sorting() {
    const column = columns.find(({ key }) => key === state.sort.replace(/^-/, "")) ?? usual;
    return { column, rises: Boolean(column.rises) !== state.sort.startsWith("-") };
  }

  function makeRow(position) {
    const index = order[position];
    const row = Object.assign(element("div", "", "row"), { role: "row", ariaRowIndex: position + 2 });
    for (const { values, format, cell, largest } of columns) {
      const content = cell ? cell(index) : format(values[index]);
      const holder = Object.assign(parentOf("div", largest ? "meter" : "", content), { role: "gridcell" });
      if (largest) holder.style.setProperty("--share", percentage(values[index], largest));
      row.append(holder);
    }
    row.onclick = ({ target }) => target.closest("button") || choose(index);
    return row;
  }

  function showRows() {
    const height = rowHeight();
    body.style.height = `${order.length * height}px`;
    const first = Math.max(0, Math.floor(container.scrollTop / height) - SPARE_ROWS);
    const end = Math.min(order.length, first + Math.ceil(container.clientHeight / height) + 2 * SPARE_ROWS);
    for (const [position, row] of rows)
      if ((position < first || position >= end) && rows.delete(position)) row.remove();
    for (let position = end - 1; position >= first; position--) {
      if (!rows.has(position)) rows.set(position, body.insertBefore(makeRow(position), rows.get(position + 1) ?? null));
      Object.assign(rows.get(position), { ariaSelected: order[position] === state.function })
        .style.top = `${position * height}px`;
    }
  }

  function revealSelected() {
    const [position, height] = [order.indexOf(state.function), rowHeight()];
    body.style.height = `${order.length * height}px`;
    const before = container.scrollTop;
    if (position >= 0) reveal(container, position * height, (position + 1) * height + heading.offsetHeight);
    // After a jump, a row is easier to find in the middle than at an edge.
    if (Math.abs(container.scrollTop - before) > 2 * height)
      container.scrollTop = (position + 0.5) * height - (container.clientHeight - heading.offsetHeight) / 2;
    showRows();
  }

  // A function that was picked in a chart gets a row even if it would have none.
  function refill(keepsSelected) {
    const { column, rises } = sorting();
    const { values } = column;
    order = all.filter((index) => (found.matches?.[index] ?? isSummed(index)) || (keepsSelected && index === state.function));
    order.sort((a, b) => (rises ? 1 : -1) * ((values[a] > values[b]) - (values[a] < values[b])));
    for (const other of columns) other.header.ariaSort = other === column ? (rises ? "ascending" : "descending") : null;
    container.ariaRowCount = order.length + 1;
    byId("no-rows").textContent = order.length ? "" : found.problem;
    rows.clear();
    body.replaceChildren();
    container.scrollTop = 0;
    showRows();
  }

  function move(offset) {
    const position = clamp(order.indexOf(state.function) + offset, 0, order.length - 1);
    if (order.length) choose(order[position], "arrows");
  }

  container.style.setProperty("--figures", columns.length - 1);
  for (const column of columns) {
    if (column.hasMeter) column.largest = all.reduce((most, index) => Math.max(most, column.values[index]), 0);
    const sort = () => change({ sort: sorting().column === column && !state.sort.startsWith("-") ? `-${column.key}` : column.key });
    column.header = heading.appendChild(Object.assign(parentOf("div", "", linkButton(column.title, sort)),
                                                      { role: "columnheader" }));
  }
  container.onscroll = showRows;
  new ResizeObserver(showRows).observe(container);
  onChange(["search", "regex", "sort"], () => refill(false));
  onChange(["function"], () => {
    if (isFunction(state.function) && !order.includes(state.function)) refill(true);
    revealSelected();
  });
  refill(true);
  revealSelected();

  return {
    first: () => order[0],
    keys: {
      ArrowUp: () => move(-1),
      ArrowDown: () => move(1),
      PageUp: () => move(-10),
      PageDown: () => move(10),
      Home: () => move(-Infinity),
      End: () => move(Infinity),
      Enter: () => move(0),
    },
  };
}
