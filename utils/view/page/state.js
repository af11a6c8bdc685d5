// What the user has chosen. All of it is in the address, so that reloading, going back and sending
// the address give the same view. Parts never change each other: they call change(), and listen.
"use strict";

const textField = { initial: "", write: String, read: String };
const numberField = {
  initial: 0,
  write: (number) => String(Math.round(number)),
  read: (text) => (/^\d+$/.test(text) ? Number(text) : 0),
};
const CALL_PLACE = ["thread", "depth", "start", "duration"];

const isSelectedCall = (call) => CALL_PLACE.every((key) => call?.[key] === (state.call?.[key] ?? NaN));

const FIELDS = {
  tab: textField,
  function: {
    initial: NO_FUNCTION,
    write: (index) => functions.name[index],
    read: (name) => functions.name.findIndex((other, index) => other === name && isFunction(index)),
  },
  search: textField,
  regex: { initial: false, write: () => "1", read: Boolean },
  sort: textField,
  theme: textField,
  // Of each flame graph, the frame that fills its width, and the selected one.
  flame: numberField,
  flameFrame: numberField,
  bottomUp: numberField,
  bottomUpFrame: numberField,
  changes: numberField,
  changesFrame: numberField,
  // The timeline's range, in nanoseconds. A span of 0 is all of it.
  from: numberField,
  span: numberField,
  // The thread to have in sight, from 1, where no call is selected.
  thread: numberField,
  // A call of the selected function.
  call: {
    initial: null,
    write: (call) => CALL_PLACE.map((key) => call[key]).join("-"),
    read(text) {
      const numbers = text.split("-").map(numberField.read);
      const call = Object.fromEntries(CALL_PLACE.map((key, at) => [key, numbers[at] ?? 0]));
      return call.depth < trace.threads?.[call.thread]?.depth ? call : null;
    },
  },
};

const state = Object.fromEntries(Object.entries(FIELDS).map(([key, { initial }]) => [key, initial]));
const listeners = [];

// `listener` runs once after each change to any of `keys`.
function onChange(keys, listener) {
  listeners.push({ keys, listener });
}

function applyChange(patch) {
  const changed = Object.keys(patch).filter((key) => patch[key] !== state[key]);
  Object.assign(state, patch);
  for (const { keys, listener } of listeners)
    if (keys.some((key) => changed.includes(key))) listener();
}

function stateInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = Object.fromEntries(Object.entries(FIELDS).map(
    ([key, field]) => [key, given.has(key) ? field.read(given.get(key)) : field.initial]));
  return read.function === NO_FUNCTION ? { ...read, call: null } : read;
}

function addressOfState() {
  const chosen = Object.entries(FIELDS).filter(([key, { initial }]) => state[key] !== initial);
  return `#${new URLSearchParams(chosen.map(([key, { write }]) => [key, write(state[key])]))}`;
}

// Browsers refuse a page that rewrites its address at every turn of the wheel.
const ADDRESS_DELAY_MS = 120;
const GESTURE_MS = 1500;
const lastChange = { gesture: null, at: 0, timer: null };

function settleAddress() {
  if (lastChange.timer !== null) history.replaceState(null, "", addressOfState());
  clearTimeout(lastChange.timer);
  lastChange.timer = null;
}

// Changes that follow each other with one `gesture`, such as typing, are one step for Back.
function change(patch, gesture = null) {
  const continues = gesture && gesture === lastChange.gesture &&
    performance.now() - lastChange.at < GESTURE_MS;
  if (!continues) settleAddress();
  const before = addressOfState();
  applyChange(patch);
  if (addressOfState() === before) return;
  Object.assign(lastChange, { gesture, at: performance.now() });
  if (continues) lastChange.timer ??= setTimeout(settleAddress, ADDRESS_DELAY_MS);
  else history.pushState(null, "", addressOfState());
}

function followAddress() {
  clearTimeout(lastChange.timer);
  Object.assign(lastChange, { gesture: null, timer: null });
  applyChange(stateInAddress());
}

// The change that selects a function, and nothing narrower.
const selecting = (index) => ({ function: index, call: null, flameFrame: 0, bottomUpFrame: 0, changesFrame: 0 });
