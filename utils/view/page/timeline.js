// The timeline: each thread's calls against time, on a canvas that draws only what is in view.
"use strict";

function timelineChart(container) {
  const ROW_HEIGHT = 18;
  const RULER_HEIGHT = 20;
  const SHORTEST_SPAN_NS = 20;
  const canvas = byId("timeline-canvas");
  const whole = Math.max(trace.duration, SHORTEST_SPAN_NS);

  // A row is a thread's heading, or the calls at one depth in order of time.
  const rows = trace.threads.flatMap((thread) => {
    const levels = [];
    thread.function.forEach((index, at) => {
      const start = thread.start[at];
      const call = { function: index, start, end: start + thread.duration[at] };
      (levels[thread.depth[at]] ??= []).push(call);
    });
    return [{ heading: thread.label, calls: [] },
            ...Array.from(levels, (calls = []) => ({ thread: thread.label, calls }))];
  });
  byId("timeline-extent").style.height = `${RULER_HEIGHT + rows.length * ROW_HEIGHT}px`;

  let from = 0;
  let span = whole;
  let cursor = null; // { row, at }
  let dragStart = null;

  const toX = (time) => ((time - from) / span) * container.clientWidth;
  const toTime = (x) => from + (x / container.clientWidth) * span;
  const firstEndingAfter = (calls, time) => d3.bisector((call) => call.end).right(calls, time);
  const callAt = (place) => place && rows[place.row].calls[place.at];

  function drawRuler(context, width) {
    context.fillStyle = themeColor("--card");
    context.fillRect(0, 0, width, RULER_HEIGHT);
    context.fillStyle = themeColor("--muted");
    const step = Math.max(1, d3.tickStep(from, from + span, width / 150));
    const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]]
      .find(([size]) => from + span >= size);
    const digits = Math.max(0, Math.ceil(Math.log10(size / step)));
    for (let time = Math.ceil(from / step) * step; time < from + span; time += step) {
      context.fillRect(Math.round(toX(time)), 2, 1, RULER_HEIGHT - 4);
      context.fillText(`${(time / size).toFixed(digits)} ${unit}`, toX(time) + 5, RULER_HEIGHT / 2);
    }
  }

  function drawCalls(context, calls, y, width, textColor) {
    let at = firstEndingAfter(calls, from);
    while (at < calls.length && calls[at].start < from + span) {
      const call = calls[at];
      const left = Math.max(0, toX(call.start));
      const size = Math.max(1, Math.min(width, toX(call.end)) - left);
      context.fillStyle = frameColor(call.function);
      context.fillRect(left, y, size > 3 ? size - 1 : size, ROW_HEIGHT - 1);
      if (size > 30) {
        context.save();
        context.beginPath();
        context.rect(left, y, size - 4, ROW_HEIGHT);
        context.clip();
        context.fillStyle = textColor;
        context.fillText(functionName(call.function), left + 4, y + ROW_HEIGHT / 2);
        context.restore();
      }
      // Calls that end inside the pixel just painted would not show.
      at = Math.max(at + 1, firstEndingAfter(calls, toTime(left + size)));
    }
  }

  const rowTop = (row) => RULER_HEIGHT + row * ROW_HEIGHT - container.scrollTop;

  function draw() {
    const { clientWidth: width, clientHeight: height } = container;
    const context = sizedContext(canvas, width, height);
    const [text, frameText] = ["--text", "--frame-text"].map(themeColor);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    for (let row = Math.floor(container.scrollTop / ROW_HEIGHT);
         row < rows.length && rowTop(row) < height; row++) {
      context.fillStyle = text;
      context.fillText(rows[row].heading ?? "", 0, rowTop(row) + ROW_HEIGHT / 2);
      drawCalls(context, rows[row].calls, rowTop(row), width, frameText);
    }
    if (cursor) {
      const { start, end } = callAt(cursor);
      const left = Math.max(-2, toX(start));
      Object.assign(context, { strokeStyle: text, lineWidth: 1.5 });
      context.strokeRect(left, rowTop(cursor.row), Math.min(width + 2, toX(end)) - left,
                         ROW_HEIGHT - 1);
    }
    drawRuler(context, width);
    canvas.setAttribute("aria-label", `From ${formatTime(from)} to ${formatTime(from + span)}`);
  }

  function show(start, length) {
    span = Math.min(whole, Math.max(SHORTEST_SPAN_NS, length));
    from = Math.min(whole - span, Math.max(0, start));
    draw();
  }

  function zoom(factor, about = from + span / 2) {
    const length = Math.max(SHORTEST_SPAN_NS, span * factor);
    show(about - ((about - from) * length) / span, length);
  }

  function zoomToCursor() {
    if (!cursor) return;
    const { start, end } = callAt(cursor);
    show(start - (end - start) * 0.02, (end - start) * 1.04);
  }

  function describe(place) {
    const call = callAt(place);
    if (call)
      showStatus(functionName(call.function), formatTime(call.end - call.start),
                 `starts at ${formatTime(call.start)}`, rows[place.row].thread);
  }

  function moveTo(place) {
    const call = callAt(place);
    if (!call) return;
    cursor = place;
    describe(place);
    selectFunction(call.function);
    reveal(container, (place.row - 1) * ROW_HEIGHT, RULER_HEIGHT + (place.row + 1) * ROW_HEIGHT);
    show(call.end < from || call.start > from + span ? call.start - span / 10 : from, span);
  }

  // To the nearest row with calls in `direction`, and there the first call that is not over yet.
  function moveVertically(direction) {
    let row = cursor ? cursor.row + direction : 0;
    while (rows[row] && !rows[row].calls.length) row += cursor ? direction : 1;
    if (!rows[row]) return;
    const { calls } = rows[row];
    const at = firstEndingAfter(calls, Math.max(from, callAt(cursor)?.start ?? 0));
    moveTo({ row, at: Math.min(at, calls.length - 1) });
  }

  const moveAlong = (offset) =>
    cursor ? moveTo({ row: cursor.row, at: cursor.at + offset }) : moveVertically(1);

  function placeUnder({ offsetX, offsetY }) {
    const row = Math.floor((offsetY - rowTop(0)) / ROW_HEIGHT);
    if (!rows[row] || offsetY < RULER_HEIGHT) return null;
    const at = firstEndingAfter(rows[row].calls, toTime(offsetX - 1));
    return rows[row].calls[at]?.start <= toTime(offsetX + 1) ? { row, at } : null;
  }

  canvas.onpointerdown = (event) => {
    dragStart = { x: event.clientX, from };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (dragStart) show(dragStart.from + toTime(dragStart.x) - toTime(event.clientX), span);
    else describe(placeUnder(event));
  };
  canvas.onpointerup = (event) => {
    if (Math.abs(event.clientX - dragStart?.x) < 3) moveTo(placeUnder(event));
  };
  canvas.onlostpointercapture = () => (dragStart = null);
  canvas.ondblclick = zoomToCursor;
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(event.deltaY / 200), toTime(event.offsetX));
  };
  container.onscroll = draw;
  bindKeys(container, {
    ArrowUp: () => moveVertically(-1),
    ArrowDown: () => moveVertically(1),
    ArrowLeft: () => moveAlong(-1),
    ArrowRight: () => moveAlong(1),
    Enter: zoomToCursor,
    w: () => zoom(1 / 1.5),
    s: () => zoom(1.5),
    a: () => show(from - span / 5, span),
    d: () => show(from + span / 5, span),
  });

  return { draw, reset: () => show(0, whole) };
}
