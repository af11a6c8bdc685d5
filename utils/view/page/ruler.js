// The timeline's range, and the strip above its calls: where the range lies in the whole, and ticks.
"use strict";

const SHORTEST_SPAN_NS = 20;
const wholeSpan = () => Math.max(trace.to - trace.from, SHORTEST_SPAN_NS);

function timeRange({ from, span } = state) {
  const length = span ? clamp(span, SHORTEST_SPAN_NS, wholeSpan()) : wholeSpan();
  const start = clamp(from, trace.from, trace.from + wholeSpan() - length);
  return { from: start, to: start + length, span: length };
}

// The change that shows a range.
function showingRange(from, span) {
  const range = timeRange({ from: Math.round(from), span: Math.max(1, Math.round(span)) });
  return range.span < wholeSpan() ? { from: range.from, span: range.span } : { from: 0, span: 0 };
}

// The change that selects a call, and fills the timeline with it.
function showingCall(call) {
  const span = Math.max(call.duration * 1.1, SHORTEST_SPAN_NS);
  return { ...selecting(call.function), tab: "timeline", call,
           ...showingRange(call.start - (span - call.duration) / 2, span) };
}

function timeRuler(container) {
  const [MAP_HEIGHT, HEIGHT, TICK_ROOM, LABEL_GAP] = [10, 32, 130, 5];
  const canvas = container.appendChild(element("canvas", "", "ruler"));
  canvas.title = "Drag the bar to move the range, or across the ticks to choose one";
  let drag = null;

  function drawMap(context, width, { from, span }) {
    context.fillStyle = themeColor("--cold");
    context.fillRect(0, 1, width, MAP_HEIGHT - 3);
    context.fillStyle = themeColor(span < wholeSpan() ? "--accent" : "--line");
    const size = Math.max(3, (span / wholeSpan()) * width);
    context.fillRect(Math.min(width - size, ((from - trace.from) / wholeSpan()) * width), 1, size,
                     MAP_HEIGHT - 3);
  }

  function drawTicks(context, width, { from, to, span }) {
    const least = Math.max(1, (span * TICK_ROOM) / width);
    const power = Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((factor) => factor * 10 ** power).find((size) => size >= least);
    const [size, unit, allDigits] = unitOf(to);
    const digits = Math.max(0, allDigits - Math.floor(Math.log10(step) + 1e-9));
    context.fillStyle = themeColor("--muted");
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      const x = Math.round(((time - from) / span) * width);
      context.fillRect(x, MAP_HEIGHT + 3, 1, HEIGHT - MAP_HEIGHT - 4);
      const label = `${(time / size).toFixed(digits)} ${unit}`;
      if (x + LABEL_GAP + context.measureText(label).width <= width)
        context.fillText(label, x + LABEL_GAP, (MAP_HEIGHT + HEIGHT) / 2 + 1);
    }
  }

  const shareAt = ({ offsetX }) => clamp(offsetX / canvas.clientWidth, 0, 1);

  canvas.onpointerdown = (event) => {
    drag = { movesRange: event.offsetY < MAP_HEIGHT + 2, start: shareAt(event) };
    canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove(event);
  };
  canvas.onpointermove = (event) => {
    const { span } = timeRange();
    if (drag?.movesRange)
      change(showingRange(trace.from + shareAt(event) * wholeSpan() - span / 2, span), "pan");
    else if (drag) markRange(canvas, drag.start, shareAt(event));
  };
  canvas.onpointerup = (event) => drag && !drag.movesRange && zoomToShares(drag.start, shareAt(event));
  canvas.onlostpointercapture = () => {
    drag = null;
    byId("range-mark").hidden = true;
  };

  return (width) => {
    const context = sizedContext(canvas, width, HEIGHT);
    drawMap(context, width, timeRange());
    drawTicks(context, width, timeRange());
  };
}

// While a range is being dragged out, between two shares of the canvas's width.
function markRange(canvas, first, second) {
  const mark = byId("range-mark");
  const width = Math.abs(second - first);
  mark.hidden = false;
  mark.textContent = formatTime(width * timeRange().span);
  Object.assign(mark.style, { left: `${Math.min(first, second) * canvas.clientWidth}px`,
                              width: `${width * canvas.clientWidth}px` });
}

function zoomToShares(first, second) {
  const { from, span } = timeRange();
  const width = Math.abs(second - first);
  if (width > 0.003) change(showingRange(from + Math.min(first, second) * span, width * span));
}
