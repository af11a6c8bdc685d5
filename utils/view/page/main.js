// Puts the page together: the heading, the tabs, the theme and the keys.
"use strict";

// A chart is made when it is first shown. It has draw(), a hint, and whichever of these it can do:
// settle() after a change to a key that it `watches`, zoomIn(), zoomOut(), reset(), step(), goingTo(),
// arriving() and `keys`.
const tabs = [
  trace.changes && { id: "changes", title: "Changes", make: changesChart },
  "flame" in trace && { id: "flame", title: "Flame graph", make: (panel) => flameChart(panel, TOP_DOWN) },
  trace.threads && { id: "timeline", title: "Timeline", make: timelineChart },
  "bottomUp" in trace && { id: "bottom-up", title: "Bottom up", make: (panel) => flameChart(panel, BOTTOM_UP) },
  trace.listings && { id: "source", title: "Source", make: sourceChart },
  trace.locks && { id: "locks", title: "Locks", make: locksChart },
  trace.pages && { id: "pages", title: "Text pages", make: pagesChart },
].filter(Boolean);

const currentTab = () => tabs.find(({ id }) => id === state.tab) ?? tabs[0];
const currentChart = () => currentTab()?.chart;

function settleChart() {
  const chart = currentChart();
  (chart?.settle ?? chart?.draw)?.();
}

async function showTab() {
  const tab = currentTab();
  for (const other of tabs) {
    other.button.ariaSelected = other === tab;
    other.panel.hidden = other !== tab;
  }
  byId("thread").hidden = tab.id !== "timeline" || trace.threads.length < 2;
  hideTooltip();
  tab.chart ??= await (tab.making ??= Promise.resolve(tab.make(tab.panel)).then((chart) => {
    onChange(chart.watches ?? [], () => tab === currentTab() && settleChart());
    return chart;
  }));
  if (tab !== currentTab()) return;
  showStatus(tab.chart.hint);
  settleChart();
}

async function openTab(tab) {
  const gesture = `tab ${tab.id}`;
  change({ tab: tab === tabs[0] ? "" : tab.id }, gesture);
  tab.panel.focus({ preventScroll: true });
  const patch = (await tab.making).arriving?.();
  if (patch && tab === currentTab()) change(patch, gesture);
}

function makeTabs() {
  byId("charts").hidden = !tabs.length;
  for (const tab of tabs) {
    tab.button = Object.assign(element("button", tab.title), { id: `${tab.id}-tab`, role: "tab" });
    tab.panel = Object.assign(element("div", "", "chart"),
                              { id: tab.id, role: "tabpanel", ariaLabel: tab.title, tabIndex: 0 });
    tab.button.setAttribute("aria-controls", tab.id);
    tab.button.onclick = () => openTab(tab);
    byId("tabs").append(tab.button);
    byId("panels").append(tab.panel);
  }
  if (!tabs.length) return null;
  onChange(["tab"], showTab);
  onChange(["function", "search", "regex"], () => currentChart()?.draw());
  new ResizeObserver(() => currentChart()?.draw()).observe(byId("panels"));
  return showTab();
}

function showHeading() {
  const isPart = trace.to - trace.from < trace.duration;
  document.title = `${trace.title} – tracer`;
  byId("title").textContent = trace.title;
  byId("command").textContent = byId("command").title = trace.command;
  byId("part").textContent = byId("part").title = joinPhrases(
    isPart && trace.to > trace.from &&
      `${formatInstant(trace.from)} to ${formatInstant(trace.to)} of ${formatTime(trace.duration)}`,
    trace.filters);
  byId("part-mark").hidden = !byId("part").textContent;
  byId("figures").append(...figureList({
    Duration: trace.to > trace.from && formatTime(trace.to - trace.from),
    "Own CPU": trace.hasOwnTimes && formatTime(trace.total),
    Calls: formatCount(trace.calls),
    Functions: formatCount(functions.name.filter((_, index) => isSummed(index) && (functions.calls[index] || functions.total[index])).length),
    Threads: trace.threadCount && formatCount(trace.threadCount),
  }));
  byId("notes").append(...trace.warnings.map((text) => element("li", text, "warning")),
                       element("li", trace.notes.join(" ")));
}

function showInstead(title, ...sentences) {
  document.querySelector("main").hidden = true;
  byId("empty").hidden = false;
  byId("empty").replaceChildren(element("h2", title), ...sentences.map((text) => element("p", text)));
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const dark = state.theme ? state.theme === "dark" : systemDark.matches;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  currentChart()?.draw();
}

const toggleTheme = () => change({ theme: isDark() ? "light" : "dark" });
const toggleSize = () => (byId("enlarge").ariaPressed = document.body.classList.toggle("large-chart"));
const showKeys = () => byId("keys").showModal();
const chartDoes = (action, ...values) => () => currentChart()?.[action]?.(...values);

function chooseFunction(index, gesture) {
  change(currentChart()?.goingTo?.(index) ?? selecting(index), gesture);
}

// Keys work wherever the focus is. Only the arrows and Enter depend on it.
function bindKeys(table) {
  const everywhere = {
    ...Object.fromEntries(tabs.map((tab, at) => [at + 1, () => openTab(tab)])),
    f: () => byId("functions").focus(),
    t: toggleTheme,
    z: toggleSize,
    n: chartDoes("step", 1),
    p: chartDoes("step", -1),
    w: chartDoes("zoomIn"),
    s: chartDoes("zoomOut"),
    "+": chartDoes("zoomIn"),
    "-": chartDoes("zoomOut"),
    "/": () => byId("search").select(),
    "?": showKeys,
    Escape: chartDoes("reset"),
  };
  const inSearch = {
    Enter() {
      if (table?.first() !== undefined) chooseFunction(table.first());
      byId("functions").focus();
    },
    Escape() {
      change({ search: "" });
      byId("search").blur();
    },
  };
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (byId("keys").open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.matches("select") || (key === "Enter" && target.matches("button"))) return;
    const actions = target === byId("search") ? inSearch
      : { ...everywhere, ...currentChart()?.keys, ...(target.closest("#functions") && table.keys) };
    if (!Object.hasOwn(actions, key)) return;
    event.preventDefault();
    hideTooltip();
    actions[key]();
  });
}

function bindButtons() {
  const actions = {
    theme: toggleTheme,
    enlarge: toggleSize,
    "show-keys": showKeys,
    previous: chartDoes("step", -1),
    next: chartDoes("step", 1),
    "zoom-in": chartDoes("zoomIn"),
    "zoom-out": chartDoes("zoomOut"),
    reset: chartDoes("reset"),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
}

async function start() {
  state.theme = new URLSearchParams(location.hash.slice(1)).get("theme") ?? "";
  applyTheme();
  Object.assign(functions, await loadPack(trace.functions));
  const [edges, spreads, slowest] = await Promise.all([
    loadTable(trace.edges, "caller", "callee"),
    loadTable(trace.spreads, "function"),
    loadTable(trace.slowest, "function"),
    loadLocks(),
    loadChanges(),
  ]);
  Object.assign(singleCalls, { spreads, slowest });
  followAddress();
  addEventListener("popstate", followAddress);
  systemDark.onchange = applyTheme;
  onChange(["theme"], applyTheme);
  showHeading();
  bindButtons();
  startSearch();
  if (trace.whyEmpty) {
    showInstead("No calls are selected", trace.whyEmpty, ...trace.warnings);
    byId("notes").hidden = true;
    bindKeys(null);
    return;
  }
  const table = functionTable(byId("functions"), chooseFunction);
  functionDetail(byId("detail"), edges, chooseFunction, table.first);
  bindKeys(table);
  await makeTabs();
}

start().catch((error) => {
  showInstead("This page cannot be shown", `The cause: ${error.message}. Write it again with tracer view.`);
  throw error;
}).finally(() => (document.body.ariaBusy = false));
