// The sortable table of functions, and the callers and callees of the selected one.
"use strict";

function functionTable(container) {
  const ROWS_AT_A_TIME = 100;
  const { name, total, self, calls } = functions;
  const columns = [
    { title: "Function", values: name, format: String },
    { title: "Total", values: total, format: formatTime, whole: d3.max(total) },
    { title: "Self", values: self, format: formatTime, whole: d3.max(self) },
    { title: "Calls", values: calls, format: formatCount },
  ].filter(({ whole }) => whole !== 0);
  const body = byId("function-rows");
  let sortColumn = columns[2] ?? columns[1];
  let ascending = false;
  let order = [];

  function addRows() {
    for (const index of order.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME)) {
      const row = body.insertRow();
      for (const { values, format, whole } of columns) {
        const cell = row.appendChild(element("td", format(values[index]), whole ? "meter" : ""));
        if (whole) cell.style.setProperty("--share", formatShare(values[index], whole));
      }
      row.cells[0].title = name[index];
      row.onclick = () => selectFunction(index);
    }
    markSelected();
  }

  function markSelected() {
    body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    body.rows[order.indexOf(state.selected)]?.setAttribute("aria-current", "true");
  }

  function refill() {
    const { values } = sortColumn;
    const sign = ascending ? 1 : -1;
    order = [...name.keys()].filter((index) => !state.matches || state.matches[index]);
    order.sort((a, b) => sign * ((values[a] > values[b]) - (values[a] < values[b])));
    for (const column of columns) column.header.removeAttribute("aria-sort");
    sortColumn.header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    body.replaceChildren();
    container.scrollTop = 0;
    addRows();
  }

  // From a function that has no row yet, such as one picked in a chart, moves start at the top.
  function move(offset) {
    const current = body.querySelector("[aria-current]")?.sectionRowIndex ?? -1;
    const position = Math.max(0, Math.min(order.length - 1, current + offset));
    if (position >= body.rows.length) addRows();
    selectFunction(order[position] ?? NO_FUNCTION);
    body.rows[position]?.scrollIntoView({ block: "nearest" });
  }

  for (const column of columns) {
    column.header = byId("function-columns").appendChild(element("th"));
    column.header.append(element("button", column.title));
    column.header.onclick = () => {
      ascending = column === sortColumn ? !ascending : column.values === name;
      sortColumn = column;
      refill();
    };
  }
  container.addEventListener("scroll", () => {
    if (container.scrollTop + 2 * container.clientHeight > container.scrollHeight) addRows();
  });
  bindKeys(container, {
    ArrowUp: () => move(-1),
    ArrowDown: () => move(1),
    PageUp: () => move(-10),
    PageDown: () => move(10),
  });
  changes.addEventListener("search", refill);
  changes.addEventListener("select", markSelected);
  refill();
  move(1);
}

function functionDetail(container) {
  const MOST_NEIGHBOURS = 200;
  const { edges } = trace;

  // Lists the edges whose `near` end is the selected function, by their `far` end.
  function listNeighbours(body, near, far) {
    const found = [...near.keys()].filter((edge) => near[edge] === state.selected);
    found.sort((a, b) => edges.total[b] - edges.total[a]);
    body.replaceChildren();
    for (const edge of found.slice(0, MOST_NEIGHBOURS)) {
      const link = far[edge] === NO_FUNCTION ? element("span", "(top of a thread)", "muted")
                                             : element("button", functions.name[far[edge]]);
      link.title = link.textContent;
      link.onclick = () => {
        selectFunction(far[edge]);
        container.querySelector("button")?.focus({ preventScroll: true });
      };
      const row = body.insertRow();
      row.insertCell().append(link);
      row.append(element("td", formatCount(edges.calls[edge])),
                 element("td", formatTime(edges.total[edge])));
    }
    const rest = found.length - MOST_NEIGHBOURS;
    if (rest > 0 || !found.length)
      body.insertRow().append(element("td", rest > 0 ? `and ${rest} more` : "none", "muted"));
  }

  changes.addEventListener("select", () => {
    const index = state.selected;
    byId("detail-name").textContent = functions.name[index];
    byId("detail-figures").textContent = [
      trace.modules[functions.module[index]],
      counted(functions.calls[index], "call"),
      `total ${formatTime(functions.total[index])}`,
      `self ${formatTime(functions.self[index])}`,
    ].filter(Boolean).join(" · ");
    listNeighbours(byId("callers"), edges.callee, edges.caller);
    listNeighbours(byId("callees"), edges.caller, edges.callee);
    container.scrollTop = 0;
  });
}
