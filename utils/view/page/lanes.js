// Lays out and draws the timeline's threads, each in a lane with a heading that stays in sight. A
// lane has only the rows that the range uses, and folds the callers that span all of the range.
"use strict";

const HEADING_HEIGHT = 22;
const LANE_GAP = 4;
const UNFOLDED_CALLERS = 2;
const FEWEST_FOLDED = 3;
// With more threads than this, those that have no calls in the range lose even their headings.
const FEW_THREADS = 16;

class Lane {
  constructor(index, onLoad) {
    this.calls = new ThreadCalls(index, onLoad);
    Object.assign(this, { index, thread: trace.threads[index], isClosed: false, isUnfolded: false,
                          top: 0, spanning: 0, folded: 0, depth: 0, waits: [], holds: [] });
  }

  isAlive({ from, to }) {
    return this.thread.from <= to && this.thread.to >= from;
  }

  // Both searches work because a call in the range has a caller in it at each lesser depth.
  measure(range) {
    const { calls, thread } = this;
    Object.assign(this, { spanning: 0, folded: 0, depth: 0, waits: [], holds: [] });
    this.isHidden = trace.threads.length > FEW_THREADS && !this.isAlive(range);
    if (this.isClosed || !this.isAlive(range)) return;
    calls.look(range.from, range.to, false);
    this.waits = marksIn(locks.waits[this.index], range);
    this.holds = marksIn(locks.holds[this.index], range);
    this.depth = Math.min(thread.depth, 8);
    if (!calls.longest) return;
    const listed = bisect(0, thread.depth,
      (depth) => !(calls.firstReaching(depth, range.from)?.start <= range.to));
    const spanning = bisect(0, listed, (depth) => {
      const call = calls.firstReaching(depth, range.to);
      return !(call?.start <= range.from);
    });
    const selected = state.call?.thread === this.index ? state.call.depth + 1 : 0;
    this.depth = Math.min(thread.depth, Math.max(listed + 1, selected));
    this.spanning = spanning - UNFOLDED_CALLERS >= FEWEST_FOLDED ? spanning - UNFOLDED_CALLERS : 0;
    this.folded = this.isUnfolded ? 0 : this.spanning;
  }

  // Below the heading come a row for locks and one for the fold, each only if it has something.
  get foldTop() {
    return this.top + HEADING_HEIGHT + (this.waits.length || this.holds.length ? ROW_HEIGHT : 0);
  }

  rowTop(depth) {
    return this.foldTop + (depth - this.folded + Boolean(this.spanning)) * ROW_HEIGHT;
  }

  depthAt(y) {
    return Math.floor((y - this.rowTop(0)) / ROW_HEIGHT);
  }

  get bottom() {
    return this.isHidden ? this.top : this.rowTop(this.depth) + LANE_GAP;
  }

  draw(stage, range, styleOf) {
    const toX = (time) => ((time - range.from) / range.span) * stage.right;
    const first = Math.max(this.folded, this.depthAt(stage.top));
    const last = Math.min(this.depth - 1, this.depthAt(stage.bottom));
    const { longest, pieces, gaps } = this.calls;
    if (longest) {
      for (const piece of [...gaps, ...pieces]) this.drawRuns(stage, piece, toX, range, first, last);
      for (let depth = first; depth <= last; depth++)
        for (const piece of [...pieces, { layer: longest, ...range }])
          this.drawRow(stage, piece, depth, toX, range, styleOf);
    }
    drawLockMarks(stage, this, this.top + HEADING_HEIGHT, toX);
    if (this.spanning) this.drawFold(stage, range);
    const { call } = state;
    if (call?.thread === this.index && call.depth >= first && call.depth <= last) {
      const edges = [toX(call.start), toX(call.start + call.duration), this.rowTop(call.depth)];
      if (edges[1] >= 0 && edges[0] <= stage.right) {
        // It is drawn even where the page has no room for its neighbours.
        const known = selectedCall(this.calls);
        stage.box(...edges, frameStyles().selected, { call: known }, functions.name[state.function], known.values);
        stage.outline(...edges);
      }
    }
    this.drawHeading(stage, range);
  }

  drawRow(stage, { layer, from, to, follows }, depth, toX, range, styleOf) {
    const row = layer.rows.of(depth);
    const { start, end } = layer;
    const pixel = range.span / stage.right;
    // The piece before has drawn a call that lies in both.
    let at = bisect(0, row.length, (other) => (follows ? start : end)[row[other]] >= from);
    while (at < row.length && start[row[at]] <= to) {
      const call = row[at];
      const isWide = end[call] - start[call] > NARROWEST_LABEL * pixel;
      stage.box(toX(start[call]), toX(end[call]), this.rowTop(depth), styleOf(layer.function[call]),
                { layer, position: call }, functions.name[layer.function[call]],
                isWide ? layer.values(call) : "");
      // Calls that end inside the pixel just painted would not show.
      const painted = Math.max(start[call], range.from) + pixel;
      at++;
      if (end[row[at]] < painted) at = bisect(at, row.length, (other) => end[row[other]] >= painted);
    }
  }

  drawRuns(stage, { layer, from, to }, toX, range, first, last) {
    const { start, end, depth, before } = layer.runs;
    const pixel = range.span / stage.right;
    for (let run = bisect(0, end.length, (at) => end[at] >= from); start[run] < to; run++) {
      if (end[run] - start[run] < pixel || depth[run] < first || depth[run] > last) continue;
      const calls = before[run + 1] - before[run];
      const edges = [toX(Math.max(from, start[run])), toX(Math.min(to, end[run]))];
      const isWhole = start[run] >= from && end[run] <= to;
      stage.box(...edges, this.rowTop(depth[run]), stage.hatched,
                { run: { start: start[run], duration: end[run] - start[run], calls } },
                edges[1] - edges[0] < 130 ? "" : isWhole ? counted(calls, "short call") : "short calls");
    }
  }

  drawFold(stage, range) {
    const outermost = functions.name[this.calls.firstReaching(0, range.to).function];
    const text = this.folded ? `▸ ${counted(this.folded, "caller")} from ${outermost}`
                             : `▾ Fold ${counted(this.spanning, "caller")}`;
    stage.box(0, stage.right, this.foldTop, frameStyles().plain, { fold: this });
    stage.caption(text);
  }

  countText(range) {
    const { thread, calls } = this;
    if (thread.to < range.from) return `its last call ended at ${formatTime(thread.to)}`;
    if (thread.from > range.to) return `its first call starts at ${formatTime(thread.from)}`;
    if (range.from <= thread.from && range.to >= thread.to) return counted(thread.calls, "call");
    if (!calls.longest || this.isClosed) return "";
    const { listed, unlisted } = calls.count(range.from, range.to);
    if (unlisted) return `about ${counted(Number(Math.ceil(listed + unlisted).toPrecision(2)), "call")}`;
    return listed ? counted(listed, "call") : "no call starts in this range";
  }

  drawHeading(stage, range) {
    const top = clamp(stage.top, this.top, this.bottom - HEADING_HEIGHT);
    const text = joinPhrases(threadLabel(this.index), functions.name[this.thread.outermost],
                           this.countText(range));
    stage.box(0, stage.right + 1, top, { fill: themeColor("--heading") }, { heading: this, text }, "", "",
              HEADING_HEIGHT - 2);
    stage.write(`${this.isClosed ? "▸" : "▾"} ${text}`, top + HEADING_HEIGHT / 2, themeColor("--text"), "600");
  }
}

// The selected call, with what its thread's layers or the list of slowest calls know of it.
function selectedCall(calls) {
  return [calls?.firstStarting(state.call.depth, state.call.start), ...slowestCalls(state.function)]
    .find(isSelectedCall) ?? { values: "", ...state.call, function: state.function };
}
