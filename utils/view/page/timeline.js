// The timeline: each thread's calls against the clock's time. lanes.js draws it; this moves about.
"use strict";

function describeCall(call, callsOf) {
  const wait = mainWaitIn(call);
  const median = durationAt(call.function, 0.5);
  const isUnusual = functions.calls[call.function] > 10 && call.duration > 3 * median && median > 0;
  return [
    functions.name[call.function] + call.values,
    joinPhrases(formatTime(call.duration),
              isUnusual && `${formatCount(Number((call.duration / median).toPrecision(2)))}× its median`),
    call.start < trace.from ? "began before the range" : `starts at ${formatInstant(call.start)}`,
    threadLabel(call.thread),
    ...call.remarks ?? [],
    ...wait ? describeWait(wait, callsOf) : [],
  ];
}

async function timelineChart(container) {
  const THREADS_LOADED_AT_ONCE = 64;
  const ZOOM_STEP = 2;
  const drawRuler = timeRuler(container);
  const stage = new Stage(container, draw, describe);
  let isRedrawDue = false;
  const lanes = trace.threads.map((_, index) => new Lane(index, redrawSoon));
  let drag = null;
  let isClicking = false;
  let wanted = null; // a call to bring into sight
  let settledOn = null;
  let settledThread = 0;
  let anchorY = 0; // in the canvas: what lies there stays there while lanes grow and shrink
  await Promise.all(lanes.slice(0, THREADS_LOADED_AT_ONCE).map((lane) => lane.calls.loadLongest()));

  function redrawSoon() {
    if (isRedrawDue) return;
    isRedrawDue = true;
    setTimeout(() => {
      isRedrawDue = false;
      if (!container.hidden) draw();
    });
  }

  const callOf = (item) => item?.call ?? item?.layer?.call(item.position);
  const callsOf = (thread) => lanes[thread]?.calls;
  const laneAt = (y) => lanes[bisect(1, lanes.length, (at) => lanes[at].top > y) - 1];

  function describe({ item }) {
    if (item.fold) return ["Callers that span the whole range", "Click to fold or unfold them."];
    if (item.heading)
      return [threadLabel(item.heading.index), `process ${item.heading.thread.pid}`,
              "Click to close or open it."];
    if (item.wait) return [...describeWait(item.wait, callsOf), item.wait.holds[0]?.thread >= 0 && "Click to go to that thread."];
    if (item.hold) return describeHold(item.hold);
    if (!item.run) return describeCall(callOf(item), callsOf);
    return [`${counted(item.run.calls, "short call")}, with their callees`,
            `somewhere in these ${formatTime(item.run.duration)}`,
            trace.isServed || trace.hasEveryCall ? "Zoom in to see them." : "This file has no room for them."];
  }

  function layOut(range) {
    const { scroller } = stage;
    const y = scroller.scrollTop + anchorY;
    const anchor = laneAt(y);
    const depth = anchor.depthAt(y);
    const isOnRow = depth >= anchor.folded && depth < anchor.depth;
    const placeOfAnchor = () => (isOnRow ? anchor.rowTop(clamp(depth, anchor.folded, anchor.depth)) : anchor.top);
    const before = placeOfAnchor() - scroller.scrollTop;
    let top = 0;
    for (const lane of lanes) {
      lane.measure(range);
      lane.top = top;
      top = lane.bottom;
    }
    const wasAtTop = !scroller.scrollTop && !anchorY;
    stage.setHeight(top);
    if (!wasAtTop) scroller.scrollTop = placeOfAnchor() - before;
  }

  function noticeFor(shown, range) {
    if (tileCache.failedAt > 0)
      return [trace.isServed ? "Short calls cannot be fetched, as the server has stopped."
                             : "Short calls cannot be read, as this file is damaged."];
    const isLacking = !trace.isServed && !trace.hasEveryCall && trace.cutoff > range.span / 200 &&
      shown.some(({ calls, depth }) => depth && calls.longest && calls.count(range.from, range.to).unlisted &&
        !calls.isWaiting);
    if (!isLacking) return [];
    const seconds = (ns) => `${(ns / 1e9).toFixed(9)}s`;
    return [`This file lacks the calls under ${formatTime(trace.cutoff)} here. To see them, add `,
            element("code", "--serve"), " or ",
            element("code", `-r ${seconds(range.from)}~${seconds(range.to)}`), " to tracer view."];
  }

  function draw() {
    const range = timeRange();
    // Rows that came and went under a dragging pointer would be hard to follow.
    if (!drag?.hasMoved) layOut(range);
    stage.begin();
    const styleOf = frameStyler();
    const shown = lanes.slice(laneAt(stage.top).index, laneAt(stage.bottom).index + 1)
      .filter(({ isHidden }) => !isHidden);
    const hidden = lanes.filter(({ isHidden }) => isHidden).length;
    for (const lane of shown) {
      lane.calls.look(range.from, range.to, lane.depth > 0);
      lane.draw(stage, range, styleOf);
    }
    drawRuler(stage.width);
    const slowest = slowestCalls(state.function);
    showToolbar({
      span: joinPhrases(`${formatTime(range.span)} from ${formatInstant(range.from)}`,
                      hidden && `${formatCount(lanes.length - hidden)} of ${counted(lanes.length, "thread")}`),
      steps: { position: slowest.findIndex(isSelectedCall), count: slowest.length, noun: "slowest call" },
      isZoomed: range.span < wholeSpan(),
      notice: noticeFor(shown, range),
    });
    container.ariaBusy = tileCache.pending.size > 0 || shown.some(({ calls, depth }) => depth && !calls.longest);
    if (wanted && container.ariaBusy === "false") revealCall();
  }

  // The selected call's row moves as tiles arrive, so it is followed until they all have.
  function revealCall() {
    const [call, lane] = [wanted, lanes[wanted.thread]];
    wanted = container.ariaBusy === "true" ? call : null;
    const top = lane.rowTop(Math.max(call.depth, lane.folded));
    const below = Math.min(lane.bottom - top, stage.scroller.clientHeight * 0.6);
    reveal(stage.scroller, top - HEADING_HEIGHT - 3 * ROW_HEIGHT, top + below);
    showStatus(joinPhrases(...describeCall(selectedCall(lane.calls))));
    if (stage.scroller.scrollTop !== stage.top) draw();
  }

  function showLane(lane) {
    reveal(stage.scroller, lane.top, lane.bottom);
    draw();
  }

  function settle() {
    const isNew = state.call && state.call !== settledOn;
    settledOn = state.call;
    wanted = null;
    if (isNew) lanes[state.call.thread].isClosed = false;
    const lane = state.thread !== settledThread && !state.call && lanes[state.thread - 1];
    settledThread = state.thread;
    if (lane) lane.isClosed = false;
    draw();
    if (lane) showLane(lane);
    if (!isNew) return;
    if (isClicking) return showStatus(joinPhrases(...describeCall(selectedCall(lanes[state.call.thread].calls))));
    wanted = state.call;
    revealCall();
  }

  // About the pointer, or else about the selected call if that is in the range.
  function zoom(factor, share) {
    const { from, to, span } = timeRange();
    const middle = state.call && state.call.start + state.call.duration / 2;
    share ??= state.call && middle > from && middle < to ? (middle - from) / span : 0.5;
    const length = Math.max(SHORTEST_SPAN_NS, span * factor);
    change(showingRange(from + share * (span - length), length), "zoom");
  }

  function pan(share) {
    const { from, span } = timeRange();
    change(showingRange(from + share * span, span), "pan");
  }

  function moveTo(call) {
    if (!call) return;
    const { from, to, span } = timeRange();
    const isOutside = call.start + call.duration < from || call.start > to;
    if (call.depth < lanes[call.thread].folded) lanes[call.thread].isUnfolded = true;
    change({ ...selecting(call.function), call, ...(isOutside ? showingRange(call.start - span / 10, span) : {}) },
           "arrows");
  }

  // The first call in the range, in the nearest lane from `index` on that has one.
  function enterLane(index, direction) {
    const { from, to } = timeRange();
    for (; lanes[index]; index += direction) {
      const call = lanes[index].depth && lanes[index].calls.firstReaching(lanes[index].folded, from);
      if (call?.start <= to) return call;
    }
    return null;
  }

  function below({ thread, depth, start, duration }) {
    const callee = lanes[thread].calls.firstReaching(depth + 1, Math.max(start + 1, timeRange().from));
    return callee?.start <= start + duration ? callee : enterLane(thread + 1, 1);
  }

  const above = ({ thread, depth, start }) =>
    (depth ? lanes[thread].calls.lastBefore(depth - 1, start + 1) : enterLane(thread - 1, -1));
  const after = ({ thread, depth, start }) => lanes[thread].calls.firstStarting(depth, start + 1);
  const before = ({ thread, depth, start }) => lanes[thread].calls.lastBefore(depth, start);
  const arrow = (neighbour) => () => moveTo(state.call ? neighbour(state.call) : enterLane(0, 1));

  // To the innermost call of the program's own that takes most of the hold.
  function goToHolder(hold) {
    const stack = callsDuring(hold, callsOf(hold.thread));
    const call = stack.findLast((other) => functions.kind[other.function] === IN_PROGRAM) ?? stack.at(-1);
    change(call ? { ...selecting(call.function), call } : { call: null, thread: hold.thread + 1 });
  }

  function click(item) {
    const lane = item?.heading ?? item?.fold;
    const call = callOf(item);
    isClicking = true;
    if (call) change({ ...selecting(call.function), call });
    isClicking = false;
    if (item?.wait?.holds[0]?.thread >= 0) goToHolder(item.wait.holds[0]);
    if (!lane) return;
    if (item.heading) lane.isClosed = !lane.isClosed;
    else lane.isUnfolded = !lane.isUnfolded;
    stage.scroller.scrollTop = Math.min(stage.scroller.scrollTop, lane.top);
    draw();
  }

  const { canvas } = stage;
  const shareAt = ({ offsetX }) => clamp(offsetX / stage.width, 0, 1);
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    drag = { x: event.clientX, share: shareAt(event), marks: event.shiftKey, ...timeRange() };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag || !(drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3)) return;
    if (drag.marks) markRange(canvas, drag.share, shareAt(event));
    else change(showingRange(drag.from + ((drag.x - event.clientX) / stage.width) * drag.span, drag.span), "pan");
  };
  canvas.onpointerup = (event) => {
    const ended = drag;
    drag = null;
    if (ended?.marks && ended.hasMoved) zoomToShares(ended.share, shareAt(event));
    else if (ended && !ended.hasMoved) click(stage.boxAt(event)?.item);
  };
  canvas.onlostpointercapture = () => {
    drag = null;
    byId("range-mark").hidden = true;
    draw();
  };
  canvas.ondblclick = (event) => {
    const item = stage.boxAt(event)?.item;
    if (item?.run) change(showingRange(item.run.start, item.run.duration));
    else if (callOf(item)) change(showingCall(callOf(item)));
  };
  canvas.addEventListener("wheel", (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    hideTooltip();
    anchorY = event.offsetY;
    if (zooms) zoom(Math.exp(clamp(event.deltaY, -120, 120) / 170), shareAt(event));
    else pan(event.deltaX / stage.width);
    anchorY = 0;
  }, { passive: false });

  const chooser = byId("thread");
  chooser.append(...lanes.map(({ index, thread }) =>
    new Option(joinPhrases(threadLabel(index), functions.name[thread.outermost]), index)));
  chooser.onchange = () => {
    const lane = lanes[chooser.value];
    chooser.selectedIndex = 0;
    chooser.blur();
    settledThread = 0;
    const range = lane.isAlive(timeRange()) ? {} : showingRange(lane.thread.from, lane.thread.to - lane.thread.from);
    change({ call: null, thread: lane.index + 1, ...range });
    settle();
  };

  return {
    stage,
    draw,
    settle,
    watches: ["from", "span", "call", "thread"],
    hint: "Drag to pan · Shift and drag, or Ctrl and the wheel, to zoom · double-click a call to fill the width",
    zoomIn: () => zoom(1 / ZOOM_STEP),
    zoomOut: () => zoom(ZOOM_STEP),
    reset: () => change({ from: 0, span: 0 }),
    step(offset) {
      const slowest = slowestCalls(state.function);
      const position = slowest.findIndex(isSelectedCall);
      if (slowest.length) change(showingCall(stepThrough(slowest, position, offset)), "step");
    },
    keys: {
      ArrowUp: arrow(above),
      ArrowDown: arrow(below),
      ArrowLeft: arrow(before),
      ArrowRight: arrow(after),
      Enter: () => state.call && change(showingCall({ ...state.call, function: state.function })),
      a: () => pan(-0.2),
      d: () => pan(0.2),
    },
  };
}
