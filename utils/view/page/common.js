// Small helpers for the document, numbers and names. Text from the trace reaches the document only
// through textContent, title and the canvas.
"use strict";

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const isDark = () => document.documentElement.dataset.theme === "dark";
const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function parentOf(tag, className, ...children) {
  const parent = element(tag, "", className);
  parent.append(...children);
  return parent;
}

// The first number from `low` below `high` that is past the mark, or `high`.
function bisect(low, high, isPast) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// The positions of `keys`, grouped by key and in order: group k is order[starts[k]..starts[k + 1]).
function groupPositions(keys, groupCount) {
  const starts = new Uint32Array(groupCount + 1);
  const order = new Uint32Array(keys.length);
  for (let at = 0; at < keys.length; at++) starts[keys[at]]++;
  for (let key = 1; key <= groupCount; key++) starts[key] += starts[key - 1];
  for (let at = keys.length; at--;) order[--starts[keys[at]]] = at;
  return { starts, order, of: (key) => order.subarray(starts[key] ?? 0, starts[key + 1] ?? 0) };
}

const TIME_UNITS = [[1e9, "s", 9], [1e6, "ms", 6], [1e3, "µs", 3], [1, "ns", 0]];
const unitOf = (ns) => TIME_UNITS.find(([size]) => ns >= size) ?? TIME_UNITS.at(-1);

// Cut, not rounded, as `report` does.
function formatTime(ns) {
  const [size, unit] = unitOf(ns);
  return size > 1 ? `${(Math.floor(ns / (size / 1000)) / 1000).toFixed(3)} ${unit}`
                  : `${Math.round(ns)} ns`;
}

function formatRoughTime(ns) {
  const [size, unit] = unitOf(ns);
  return `${Number((ns / size).toPrecision(2))} ${unit}`;
}

// To the nanosecond, so that two calls never seem to start together.
function formatInstant(ns) {
  const [size, unit, digits] = unitOf(ns);
  return `${Number((ns / size).toFixed(digits))} ${unit}`;
}

const formatCount = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const percentage = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
const formatShare = (part, whole) => (part > 0 && part < whole / 2000 ? "< 0.1%" : percentage(part, whole));
const joinPhrases = (...phrases) => phrases.filter(Boolean).join(" · ");

// Where the name may be cut so that it loses only scopes: 0, and after each outer "::".
function scopeEnds(name) {
  const ends = [0];
  let nesting = 0;
  for (let at = 0; at < name.length - 2; at++) {
    if ("<([{".includes(name[at])) nesting++;
    else if (">)]}".includes(name[at])) nesting--;
    else if (!nesting && name.startsWith("::", at)) ends.push(at + 2);
    if (!nesting && at === ends.at(-1) && /^operator\b/.test(name.slice(at))) break;
  }
  return ends;
}

// Where there is too little room, the scopes give way before the function's own name does.
function nameElement(name) {
  const own = scopeEnds(name).at(-1);
  const parts = parentOf("span", "name", parentOf("span", "scope", Object.assign(element("bdi", name.slice(0, own)), { dir: "ltr" })),
                         element("span", name.slice(own), "own"));
  parts.title = name;
  return parts;
}

function linkButton(content, action) {
  return Object.assign(parentOf("button", "link", content), { type: "button", onclick: action });
}

function showStatus(text) {
  byId("status").textContent = byId("status").title = text;
}

// Sizes a canvas in CSS pixels and returns a cleared context that draws in them.
function sizedContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(context, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
}

// Scrolls `container` as little as needed to show the band from `top` to `bottom`.
function reveal(container, top, bottom) {
  container.scrollTop = Math.min(top, Math.max(container.scrollTop, bottom - container.clientHeight));
}
