// Puts the page together: the heading, tabs, search, theme and the keys that work everywhere.
"use strict";

// A chart is made when it is first shown, since only then does it have a size.
const tabs = [
  trace.flame && { id: "flame", make: flameChart, hint: "Click a frame to zoom to it" },
  trace.threads && { id: "timeline", make: timelineChart,
    hint: "Drag to pan; Ctrl and the wheel to zoom; double-click a call to zoom to it" },
  trace.pages && { id: "pages", make: pagesChart, hint: "Point at a page to see how full it is" },
];
let currentTab = null;

function showTab(tab) {
  if (!tab) return;
  currentTab = tab;
  for (const button of document.querySelectorAll("[role=tab]")) {
    const id = button.getAttribute("aria-controls");
    button.hidden = !tabs.some((other) => other?.id === id);
    button.setAttribute("aria-selected", id === tab.id);
    byId(id).hidden = id !== tab.id;
  }
  tab.chart ??= tab.make(byId(tab.id));
  tab.chart.draw();
  byId("reset").hidden = !tab.chart.reset;
  showStatus(tab.hint);
}

function focusTab(tab) {
  showTab(tab);
  byId(currentTab?.id ?? "functions").focus();
}

function showHeading() {
  document.title = `${trace.title} – tracer`;
  byId("title").textContent = trace.title;
  byId("command").textContent = byId("command").title = trace.command;
  const figures = {
    Duration: trace.duration && formatTime(trace.duration),
    Calls: formatCount(trace.calls),
    Functions: formatCount(trace.functionCount),
    Threads: trace.threadCount && formatCount(trace.threadCount),
  };
  for (const [label, value] of Object.entries(figures).filter(([, known]) => known))
    byId("figures").appendChild(element("div")).append(element("dt", label), element("dd", value));
  byId("notes").append(...trace.warnings.map((text) => element("li", text, "warning")),
                       element("li", trace.notes.join(" ")));
}

// A name matches if it holds the text, or the text is a regular expression that it matches.
// Case counts only if the text has a capital.
function search(text) {
  const anyCase = text === text.toLowerCase();
  let pattern = null;
  try {
    pattern = new RegExp(text, anyCase ? "i" : "");
  } catch {
    // `operator()(` and the like are still good as text.
  }
  const matches = (name) =>
    (anyCase ? name.toLowerCase() : name).includes(text) || pattern?.test(name);
  state.matches = text ? functions.name.map(matches) : null;
  const self = d3.sum(functions.self, (time, index) => (state.matches?.[index] ? time : 0));
  byId("matches").textContent = text &&
    `${counted(state.matches.filter(Boolean).length, "function")}, ` +
    `${formatShare(self, trace.total)} of self time`;
  changes.dispatchEvent(new Event("search"));
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  changes.dispatchEvent(new Event("theme"));
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const toggleTheme = () => setTheme(!isDark());
const resetZoom = () => currentTab?.chart.reset?.();
const showKeys = () => byId("keys").showModal();
const redraw = () => currentTab?.chart.draw();

setTheme(systemDark.matches);
showHeading();
functionDetail(byId("detail"));
functionTable(byId("functions"));
byId("charts").hidden = !tabs.some(Boolean);
showTab(tabs.find(Boolean));

systemDark.onchange = () => setTheme(systemDark.matches);
changes.addEventListener("search", redraw);
changes.addEventListener("theme", redraw);
addEventListener("resize", redraw);
for (const tab of tabs.filter(Boolean)) byId(`${tab.id}-tab`).onclick = () => showTab(tab);
byId("search").oninput = (event) => search(event.target.value);
byId("theme").onclick = toggleTheme;
byId("reset").onclick = resetZoom;
byId("show-keys").onclick = showKeys;
bindKeys(byId("search"), {
  Enter: () => byId("functions").focus(),
  Escape() {
    search((byId("search").value = ""));
    focusTab(null);
  },
});
bindKeys(document, {
  1: () => focusTab(tabs[0]),
  2: () => focusTab(tabs[1]),
  3: () => focusTab(tabs[2]),
  f: () => byId("functions").focus(),
  t: toggleTheme,
  "/": () => byId("search").select(),
  "?": showKeys,
  Escape: resetZoom,
});
