// The selected function: its figures, how long its calls took, and its callers and callees.
"use strict";

const MOST_LISTED = 8;

// A titled list of rows, each with cells from `cellsOf`. A long one shows the rest on request.
function listing(id, titles, items, cellsOf, atFirst = MOST_LISTED) {
  const rowOf = (item) => parentOf("tr", "", ...cellsOf(item).map(
    (cell) => (cell.tagName === "TD" ? cell : parentOf("td", "", cell))));
  const body = Object.assign(element("tbody"), { id });
  const more = linkButton("", () => extend(200));
  function extend(count) {
    body.append(...items.slice(body.rows.length, body.rows.length + count).map(rowOf));
    more.textContent = `and ${formatCount(items.length - body.rows.length)} more`;
    more.hidden = body.rows.length === items.length;
  }
  extend(atFirst);
  const heading = parentOf("thead", "", parentOf("tr", "", ...titles.map((title) => element("th", title))));
  return items.length ? [parentOf("table", "", heading, body), more] : [];
}

function meterCell(text, part, whole) {
  const cell = element("td", text, "meter");
  cell.style.setProperty("--share", percentage(Math.min(part, whole), whole));
  return cell;
}

// Each moment of a function's total has one caller, that of its outermost call, and at most one
// callee, that of its innermost. So neither list adds up to more, however it recurses.
function neighbours(index, edges, choose) {
  const list = (id, title, near, far, times) => {
    const own = [...edges.by[near].of(index)].sort((a, b) => times[b] - times[a] || edges.calls[b] - edges.calls[a]);
    return listing(id, [title, "Calls", trace.hasTimes ? "Time" : ""], own, (edge) => {
      const other = edges[far][edge];
      const time = Math.min(times[edge], functions.total[index]);
      const isNested = other === index || (far === "caller" && !time && edges.isTimed[edge]);
      return [
        isFunction(other) ? linkButton(nameElement(functions.name[other]), () => choose(other))
                          : element("span", "(top of a thread)", "muted"),
        formatCalls(edges.calls[edge], time),
        !trace.hasTimes ? "" : isNested
          ? Object.assign(element("td", "recursive", "muted"), { title: "Counted in the call around it" })
          : meterCell(formatTime(time), time, functions.total[index]),
      ];
    });
  };
  return [...list("callers", "Called by", "callee", "caller", edges.outermost),
          ...list("callees", "Calls to", "caller", "callee", edges.innermost)];
}

function durations(index) {
  const slowest = slowestCalls(index);
  const timed = spreadOf(index).reduce((sum, { count }) => sum + count, 0);
  const rough = (share) => formatRoughTime(durationAt(index, share));
  const spread = timed <= slowest.length ? [] : [
    parentOf("h3", "", "Durations", Object.assign(element("span", joinPhrases(
      `median ≈ ${rough(0.5)}`, timed >= 100 && `p99 ≈ ${rough(0.99)}`), "muted"), { id: "percentiles" })),
    ...histogram(index),
  ];
  return [...spread, ...listing("slowest", ["Slowest calls", "At", "Time"], slowest, (call) => {
    const label = call.values ? element("span", call.values, "own")
      : isFunction(call.caller) ? parentOf("span", "name", element("span", "in\u00a0", "muted"),
                                           nameElement(functions.name[call.caller]))
      : element("span", threadLabel(call.thread), "own");
    const link = linkButton(label, () => change(showingCall(call)));
    link.title = describeCall(call).join("\n");
    return [link, formatTime(call.start), meterCell(formatTime(call.duration), call.duration, slowest[0].duration)];
  })];
}

function figureList(figures) {
  return Object.entries(figures).filter(([, known]) => known)
    .map(([label, value]) => parentOf("div", "", element("dt", label), element("dd", value)));
}

// With none selected it shows `fallback()`, the table's first.
function functionDetail(container, edges, choose, fallback) {
  function show() {
    const index = state.function === NO_FUNCTION ? fallback() : state.function;
    const hadFocus = container.contains(document.activeElement);
    container.replaceChildren();
    container.scrollTop = 0;
    if (index === undefined) return;
    const timeFigure = (ns) => trace.hasTimes && formatTime(ns);
    container.append(
      Object.assign(element("h2", functions.name[index]), { id: "detail-name" }),
      parentOf("p", "muted", joinPhrases(trace.modules[functions.module[index]], functions.source[index]),
               ...hasListing(index) ? [" · ", linkButton("time by line", () => change({ function: index, tab: "source" }))] : []),
      parentOf("dl", "figures", ...figureList(isSummed(index) && {
        [trace.hasOwnTimes ? "Total CPU" : "Total"]: timeFigure(functions.total[index]),
        Self: timeFigure(functions.self[index]),
        Calls: formatCalls(functions.calls[index], functions.total[index]),
      })),
      ...changeDetail(index),
      ...durations(index),
      ...neighbours(index, edges, choose));
    if (hadFocus) container.focus({ preventScroll: true });
  }
  onChange(["function"], show);
  onChange(["search", "regex", "sort"], () => state.function === NO_FUNCTION && show());
  show();
}
