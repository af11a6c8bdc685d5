// What the parts of the page share: the trace (see ../html_data.c), formatting, the selected function
// and the search. Text from the trace reaches the document only through textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const trace = JSON.parse(byId("trace").textContent);
const functions = trace.functions;
const NO_FUNCTION = -1;

// Parts listen for "select", "search" and "theme".
const changes = new EventTarget();
const state = { selected: NO_FUNCTION, matches: null };

function selectFunction(index) {
  if (index === NO_FUNCTION || index === state.selected) return;
  state.selected = index;
  changes.dispatchEvent(new Event("select"));
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function formatTime(ns) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => ns >= size) ?? [];
  return size ? `${(Math.floor(ns / (size / 1000)) / 1000).toFixed(3)} ${unit}`
              : `${Math.round(ns)} ns`;
}

const formatCount = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatShare = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
const functionName = (index) => (index === NO_FUNCTION ? trace.title : functions.name[index]);
const isDark = () => document.documentElement.dataset.theme === "dark";
const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

function showStatus(...parts) {
  byId("status").textContent = parts.join("  ·  ");
}

// The program's own functions are warm and its libraries' cool. A search greys the rest.
function frameColor(index) {
  const dark = isDark();
  if (index === NO_FUNCTION || (state.matches && !state.matches[index]))
    return dark ? "#7f8896" : "#dde1e7";
  if (state.matches) return dark ? "#c690ff" : "#d3a9ff";
  let hash = 0;
  for (const letter of functions.name[index]) hash = (hash * 31 + letter.codePointAt(0)) % 9973;
  const hue = functions.inProgram[index] ? 6 + (hash % 38) : 172 + (hash % 44);
  return dark ? `hsl(${hue} 66% ${57 + (hash % 9)}%)` : `hsl(${hue} 84% ${69 + (hash % 9)}%)`;
}

// Sizes a canvas in CSS pixels and returns a context that draws in them.
function sizedContext(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

// Runs actions[key] for a plain key pressed inside `target`.
function bindKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const typing = event.target !== target && event.target.matches("input, dialog *");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  });
}

// Scrolls `container` as little as needed to show the band from `top` to `bottom`.
function reveal(container, top, bottom) {
  container.scrollTop = Math.min(top, Math.max(container.scrollTop, bottom - container.clientHeight));
}
