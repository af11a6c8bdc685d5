// `view --base`: how this recording differs from older ones (see ../html/changes.c).
"use strict";

// Columns by function, or null with no baseline. Set before anything is shown.
let compared = null;

async function loadChanges() {
  if (!trace.changes) return;
  const { function: owners, ...columns } = await loadPack(trace.changes.functions);
  compared = {};
  // The comparison keeps namesakes apart, and the page does not.
  for (const [name, values] of Object.entries(columns)) {
    compared[name] = new Float64Array(functions.name.length);
    owners.forEach((index, row) => (compared[name][index] += values[row]));
  }
  compared.change = compared.after.map((after, index) => after - compared.before[index]);
}

const formatCost = (cost) => (trace.changes.metric === "time" ? formatTime : formatCount)(cost);
const formatChange = (change) => (change ? `${change < 0 ? "−" : "+"}${formatCost(Math.abs(change))}` : "0");

function beforeAndAfter(before, after, format = formatCost) {
  if (before === after) return `${format(after)}, unchanged`;
  const share = !before ? "new" : !after ? "gone"
    : `${after < before ? "−" : "+"}${percentage(Math.abs(after - before), before)}`;
  return `${format(before)} → ${format(after)} (${share})`;
}

function changeElement(index) {
  const change = compared.change[index];
  return element("span", formatChange(change),
                 Math.abs(change) <= compared.noise[index] ? "muted" : change > 0 ? "rise" : "fall");
}

function changeDetail(index) {
  if (!compared) return [];
  const { metric } = trace.changes;
  const cost = metric !== "time" ? `own ${metric}` : trace.changes.hasOwnTimes ? "self time" : "self time by the clock";
  const phrases = [
    metric !== "calls" && `${cost}: ${beforeAndAfter(compared.before[index], compared.after[index])}`,
    metric !== "functions" &&
      `calls: ${beforeAndAfter(compared.callsBefore[index], compared.callsAfter[index], formatCount)}`,
    compared.noise[index] && `the baselines vary by ${formatCost(compared.noise[index])}`,
    compared.hasNewCode[index] && "its code changed",
  ];
  const lines = parentOf("div", "", ...phrases.filter(Boolean).map((phrase) => element("p", phrase)));
  return [element("h3", "Against the baseline"), Object.assign(lines, { id: "detail-change" })];
}

async function changesChart(container) {
  const { text, causes, frames, hasPaths, metric } = trace.changes;
  const [headline, ...rest] = text.split("\n");
  const links = causes.map(({ function: index, blame }) => parentOf("span", "cause",
    linkButton(nameElement(functions.name[index]), () => chooseFunction(index)),
    element("span", formatChange(blame), blame > 0 ? "rise" : "fall")));
  const details = parentOf("details", "", element("summary", headline), element("pre", rest.join("\n").trim()));
  container.append(details, parentOf("p", "causes", element("span", links.length ? "Causes" : "", "muted"), ...links));
  const chart = await flameChart(container, {
    key: "changes",
    pack: frames,
    hint: `Red grew and blue shrank; a width is the larger of the two${hasPaths ? "" : "; each function is under its main caller"}`,
    format: formatCost,
    tooltip: ({ before, after }, frame) => [`${metric}: ${beforeAndAfter(before[frame], after[frame])}`],
    style({ before, after }, frame) {
      const growth = (after[frame] - before[frame]) / Math.max(after[frame], before[frame]);
      return growth ? frameStyles().changed(growth > 0 ? 4 : 212, Math.sqrt(Math.abs(growth))) : frameStyles().plain;
    },
  });
  details.ontoggle = chart.draw;
  return chart;
}
