// Who waited for whom (see utils/view/html/locks.c): the marks in the timeline, and the list of locks.
"use strict";

// `waits` and `holds` are by thread and in order of time, with longer ones perhaps around shorter.
const locks = { texts: [], waits: [], holds: [] };

async function loadLocks() {
  if (!trace.locks) return;
  const [waits, holds, { text }] = await Promise.all([trace.waits, trace.holds, trace.lockTexts].map(loadPack));
  const rowOf = (table, row) => Object.fromEntries(Object.keys(table).map((key) => [key, table[key][row]]));
  const all = Array.from(waits.start, (_, row) => ({ ...rowOf(waits, row), holds: [] }));
  locks.texts = text;
  for (const wait of all) (locks.waits[wait.thread] ??= []).push(wait);
  // Those that one release ended are one mark, however many threads it held up.
  const marks = new Map();
  holds.start.forEach((_, row) => {
    const hold = { ...rowOf(holds, row), thread: holds.thread[row] - 1 };
    all[hold.wait].holds.push(hold);
    if (hold.thread < 0 || !all[hold.wait].isHeld) return;
    const end = hold.start + hold.duration;
    const key = [hold.thread, hold.lock, end].join();
    if (!marks.has(key)) (locks.holds[hold.thread] ??= []).push(marks.set(key, { ...hold, waiters: 0 }).get(key));
    const mark = marks.get(key);
    mark.start = Math.min(mark.start, hold.start);
    Object.assign(mark, { duration: end - mark.start, waiters: mark.waiters + 1 });
  });
  for (const own of locks.holds) own?.sort((a, b) => a.start - b.start);
}

const overlap = (a, b) => Math.min(a.start + a.duration, b.start + b.duration) - Math.max(a.start, b.start);
const holderName = (hold) => (hold.thread < 0 ? locks.texts[hold.holder] : threadLabel(hold.thread));

// The calls that take most of a hold, outermost first.
function callsDuring(hold, threadCalls) {
  const stack = [];
  for (let depth = 0; threadCalls; depth++) {
    const call = threadCalls.firstReaching(depth, hold.start + hold.duration / 2);
    if (!call || overlap(call, hold) < hold.duration / 2) break;
    stack.push(call);
  }
  return stack;
}

// `callsOf` gives a thread's ThreadCalls, if they are at hand.
function describeWait(wait, callsOf = () => null) {
  const [hold] = wait.holds;
  const lines = [`waited ${formatTime(wait.duration)} for ${locks.texts[wait.lock]}`];
  if (!hold) return lines;
  const stack = callsDuring(hold, callsOf(hold.thread)).map((call) => functions.name[call.function] + call.values);
  const others = new Set(wait.holds.map(({ holder }) => holder)).size - 1;
  return [
    ...lines,
    `${wait.isHeld ? "held" : "ended"} by ${holderName(hold)}` +
      (wait.isHeld ? ` for ${formatTime(hold.duration)}` : "") + (others ? `, and by ${counted(others, "other")}` : ""),
    stack.length && `meanwhile in ${stack.slice(-6).join(" > ")}`,
    locks.texts[hold.site] && `${wait.isHeld ? "let go" : "woke it"} in ${locks.texts[hold.site]}`,
  ].filter(Boolean);
}

const describeHold = (hold) => [
  `held ${locks.texts[hold.lock]}`,
  `${counted(hold.waiters, "thread")} waited, for up to ${formatTime(hold.duration)}`,
  locks.texts[hold.site] && `let go in ${locks.texts[hold.site]}`,
];

// The longest wait inside a call, if it is a good part of it.
function mainWaitIn(call) {
  const inside = (locks.waits[call.thread] ?? []).filter((wait) => overlap(wait, call) > call.duration / 5);
  return inside.sort((a, b) => b.duration - a.duration)[0];
}

const marksIn = (marks, { from, to }) => (marks ?? []).filter(({ start, duration }) => start <= to && start + duration >= from);

// The longer lie below the shorter, and marks that end in a pixel already painted are passed over.
function drawLockMarks(stage, lane, top, toX) {
  const { waits, holds, plain } = frameStyles();
  const draw = (marks, styleOf, itemOf, labelOf) => {
    let painted = -Infinity;
    for (const mark of marks) {
      const [from, to] = [toX(mark.start), toX(mark.start + mark.duration)];
      if (to - from < 1 && to < painted) continue;
      painted = from + 1;
      stage.box(from, to, top, styleOf(mark), itemOf(mark));
      if (to - from > NARROWEST_LABEL) stage.caption(labelOf(mark));
    }
  };
  draw(lane.holds, () => holds, (hold) => ({ hold }), (hold) => `holds ${locks.texts[hold.lock]}`);
  draw(lane.waits, (wait) => (wait.isHeld ? waits : plain), (wait) => ({ wait }), (wait) =>
    `waits for ${locks.texts[wait.lock]}${wait.isHeld && wait.holds[0] ? `, held by ${holderName(wait.holds[0])}` : ""}`);
}

function locksChart(container) {
  const waits = locks.waits.flat();
  const figures = ({ total, count, longest }) => [formatTime(total), formatCount(count), formatTime(longest)];

  function lockRows(lock) {
    const longest = waits.filter((wait) => wait.lock === lock.text).sort((a, b) => b.duration - a.duration)[0];
    const name = element("strong", locks.texts[lock.text]);
    const show = () => change({ tab: "timeline", call: null, thread: longest.thread + 1,
                                ...showingRange(longest.start - longest.duration / 20, longest.duration * 1.1) });
    const siteRows = (role, sites) => sites.map((site) =>
      [parentOf("span", "site", element("span", `${role} `, "muted"), locks.texts[site.text]), ...figures(site)]);
    return [
      [longest ? Object.assign(linkButton(name, show), { title: "Show its longest wait in the timeline" }) : name,
       ...figures(lock)],
      ...siteRows(lock.isHeld ? "held by" : "woken by", lock.holders),
      ...siteRows("awaited by", lock.waiters),
    ];
  }

  const section = (id, title, isHeld) => listing(id, [title, "Wait time", "Waits", "Longest"],
    trace.locks.filter((lock) => lock.isHeld === isHeld).flatMap(lockRows), (cells) => cells, 60);
  const held = section("held-locks", "Lock", true);
  container.append(...held.length ? held : [element("p", "No thread waited for a mutex or an rwlock.")],
                   ...section("other-waits", "Other waits, which may be for work", false));
  return { draw: () => showToolbar({}), hint: "Click a lock to see its longest wait, and what its holder did meanwhile" };
}
