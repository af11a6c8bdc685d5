// Some of one thread's calls, and the runs of shorter ones that lie unlisted between them. It is
// read from the events that ../html/calls.c packs.
"use strict";

const [CLOSE, CLOSE_WITH_MORE, RUN, OPEN_UNLISTED, OPEN] = [0, 1, 2, 3, 4];

// By enum event_kind.
const CALL_REMARKS = {
  1: "resumes a call that was suspended",
  2: "began before this thread was traced",
  4: "its return was not seen, so its end is an estimate",
  5: "left by an exception, a cancellation or longjmp",
  6: "had not returned where the trace or the range ends",
  7: "suspended before it returned",
};

class Layer {
  constructor(pack, thread) {
    const { token, time } = pack;
    const count = token.reduce((sum, kind) => sum + (kind >= OPEN), 0);
    this.thread = thread;
    // In order of their starts. `more` has the position in the pack's last columns, plus 1.
    this.start = new Float64Array(count);
    this.end = new Float64Array(count);
    this.function = new Uint32Array(count);
    this.depth = new Uint32Array(count);
    this.more = new Uint32Array(pack.kinds.length && count);
    this.extras = { kinds: pack.kinds, arguments: pack.arguments, result: pack.result };
    // Runs never overlap. `before` is the number of calls in the earlier ones.
    this.runs = { start: [], end: [], depth: [], before: [0] };

    const open = [];
    let [now, calls, extras, deepest] = [pack.start[0], 0, 0, 0];
    for (let at = 0; at < token.length; at++) {
      now += time[at];
      if (token[at] >= OPEN) {
        this.start[calls] = now;
        this.function[calls] = token[at] - OPEN;
        this.depth[calls] = open.length;
        deepest = Math.max(deepest, open.push(calls++));
      } else if (token[at] === OPEN_UNLISTED) {
        open.push(-1);
      } else if (token[at] === RUN) {
        this.addRun(now - time[at], now, open.length, pack.run[this.runs.start.length]);
      } else {
        const call = open.pop();
        if (token[at] === CLOSE_WITH_MORE) this.more[call] = ++extras;
        if (call >= 0) this.end[call] = now;
      }
    }
    this.rows = groupPositions(this.depth, deepest);
  }

  addRun(start, end, depth, calls) {
    const { runs } = this;
    runs.start.push(start);
    runs.end.push(end);
    runs.depth.push(depth);
    runs.before.push(runs.before.at(-1) + calls);
  }

  // What to put after a call's name: "(1377) = 0", or "".
  values(call) {
    const at = this.more[call] - 1;
    return at >= 0 ? valuesText(this.extras.arguments[at], this.extras.result[at]) : "";
  }

  call(call) {
    const kinds = this.extras.kinds[this.more[call] - 1] ?? 0;
    return {
      thread: this.thread,
      function: this.function[call],
      depth: this.depth[call],
      start: this.start[call],
      duration: this.end[call] - this.start[call],
      values: this.values(call),
      remarks: [CALL_REMARKS[kinds >> 4], CALL_REMARKS[kinds & 15]].filter(Boolean),
    };
  }

  // The first call at that depth to end at `time` or later, and the last to start before it.
  firstReaching(depth, time) {
    const row = this.rows.of(depth);
    return row[bisect(0, row.length, (at) => this.end[row[at]] >= time)];
  }

  firstStarting(depth, time) {
    const row = this.rows.of(depth);
    return row[bisect(0, row.length, (at) => this.start[row[at]] >= time)];
  }

  lastBefore(depth, time) {
    const row = this.rows.of(depth);
    return row[bisect(0, row.length, (at) => this.start[row[at]] >= time) - 1];
  }

  callsStarting(from, to) {
    const before = (time) => bisect(0, this.start.length, (at) => this.start[at] >= time);
    return before(to) - before(from);
  }

  // Those of a run are taken to be spread evenly.
  unlistedCalls(from, to) {
    const { start, end, before } = this.runs;
    const upTo = (time) => {
      const run = bisect(0, end.length, (at) => end[at] >= time);
      const share = start[run] < time ? (time - start[run]) / (end[run] - start[run]) : 0;
      return before[run] + (share && share * (before[run + 1] - before[run]));
    };
    return upTo(to) - upTo(from);
  }
}

const valuesText = (given, result) => (given || result ? `(${given})${result && ` = ${result}`}` : "");
