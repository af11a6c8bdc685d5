// The flame graphs (see ../html/flame.h). What sets one apart from the others is in its kind: its
// pack, the key of its zoom in the state, how it writes amounts, and what it says of a frame.
"use strict";

const timeShare = ({ total }, frame) => `${formatTime(total[frame])} · ${formatShare(total[frame], total[0])}`;

const TOP_DOWN = {
  key: "flame",
  pack: trace.flame,
  hint: "Click a frame to zoom to it",
  format: formatTime,
  tooltip: (frames, frame) => [
    timeShare(frames, frame),
    frame && joinPhrases(`self ${formatTime(frames.self[frame])}`, frames.calls[frame] && counted(frames.calls[frame], "call")),
  ],
};

const BOTTOM_UP = {
  key: "bottomUp",
  pack: trace.bottomUp,
  hint: "Each function by its self time, above the callers that it was spent for",
  format: formatTime,
  tooltip(frames, frame) {
    let leaf = frame;
    while (frames.depth[leaf] > 1) leaf = frames.parent[leaf];
    return [timeShare(frames, frame),
            frame && (leaf === frame ? "its self time" : `of the self time of ${functions.name[frames.function[leaf]]}`)];
  },
};

// Adds to frames in preorder each one's parent, its children from the widest, and its left edge.
function layOutFrames(frames) {
  const { depth, total } = frames;
  const parent = new Uint32Array(depth.length);
  const path = [];
  for (let frame = 0; frame < depth.length; frame++) {
    path[depth[frame]] = frame;
    parent[frame] = frame ? path[depth[frame] - 1] : depth.length;
  }
  const children = groupPositions(parent, depth.length + 1);
  const left = new Float64Array(depth.length);
  for (let frame = 0; frame < depth.length; frame++) {
    if (children.starts[frame] === children.starts[frame + 1]) continue;
    let edge = left[frame];
    for (const child of children.of(frame).sort((a, b) => total[b] - total[a] || a - b)) {
      left[child] = edge;
      edge += total[child];
    }
  }
  return { ...frames, parent, children, left };
}

async function flameChart(container, kind) {
  const NARROWEST_FRAME = 1;
  const COMFORTABLE_FRAME = 60;
  const { key, format } = kind;
  const isBottomUp = kind === BOTTOM_UP;
  const cursorKey = `${key}Frame`;
  const frames = layOutFrames(await loadTable(kind.pack, "function"));
  const { depth, total, parent, children, left } = frames;
  const stage = new Stage(container, draw, describe);

  const known = (frame) => (frame in depth ? frame : 0);
  const zoomed = () => known(state[key]);
  const cursor = () =>
    (frames.function[state[cursorKey]] === state.function ? state[cursorKey] : 0);
  const nameOf = (frame) => functions.name[frames.function[frame]];

  function describe({ item: { frame, rest } }) {
    if (rest === undefined) return [nameOf(frame), ...kind.tooltip(frames, frame)];
    return [`Narrow ${isBottomUp ? "callers" : "callees"} of ${nameOf(frame)}`, format(rest),
            frames.omitted[frame] ? `The page has no room for ${format(frames.omitted[frame])} of them.`
                                  : "Zoom in to see them."];
  }

  // By frame: whether it or one below it is selected (1), or matches the search (2).
  let holds = null;
  onChange(["function", "search", "regex"], () => (holds = null));

  function findHolders() {
    holds = new Uint8Array(depth.length + 1);
    for (let frame = depth.length; frame--;) {
      const index = frames.function[frame];
      holds[frame] |= (index === state.function ? 1 : 0) | (found.matches?.[index] ? 2 : 0);
      holds[parent[frame]] |= holds[frame];
    }
  }

  const scale = () => stage.width / (total[zoomed()] || 1);

  // The frames that are wide enough to draw, and for each the children that are not.
  function visibleFrames() {
    const narrowest = NARROWEST_FRAME / scale();
    const visible = [{ frame: zoomed() }];
    for (const entry of visible) {
      const below = children.of(entry.frame);
      const wide = bisect(0, below.length, (at) => total[below[at]] < narrowest);
      for (const frame of below.subarray(0, wide)) visible.push({ frame });
      entry.narrow = below.subarray(wide);
    }
    return visible;
  }

  function drawNarrow({ frame, narrow }, toX) {
    const top = (depth[frame] + 1) * ROW_HEIGHT;
    const last = children.of(frame).at(-1);
    const end = (last === undefined ? left[frame] : left[last] + total[last]) + frames.omitted[frame];
    const start = narrow.length ? left[narrow[0]] : end - frames.omitted[frame];
    if (toX(end) - toX(start) >= 2)
      stage.box(toX(start), toX(end), top, stage.hatched, { frame, rest: end - start });
    const { selected, match } = frameStyles();
    for (const child of narrow)
      if (holds[child])
        stage.box(toX(left[child]), 0, top, holds[child] & 1 ? selected : match, { frame: child });
  }

  function draw() {
    if (!holds) findHolders();
    const visible = visibleFrames();
    stage.setHeight((depth[visible.at(-1).frame] + 2) * ROW_HEIGHT);
    stage.begin();
    const [styleOf, pixels, origin] = [frameStyler(), scale(), left[zoomed()]];
    const toX = (ns) => (ns - origin) * pixels;
    const inSight = (row) => (row + 1) * ROW_HEIGHT > stage.top && row * ROW_HEIGHT < stage.bottom;
    const styleFor = (frame) => (kind.style && !found.matches ? kind.style(frames, frame)
                                                              : styleOf(frames.function[frame], holds[frame] & 2));
    const drawFrame = (frame, from, to) => {
      if (!inSight(depth[frame])) return;
      stage.box(from, to, depth[frame] * ROW_HEIGHT, styleFor(frame), { frame }, nameOf(frame));
      if (frame && frame === cursor()) stage.outline(from, to, depth[frame] * ROW_HEIGHT);
    };

    stage.context.globalAlpha = 0.7;
    for (let frame = zoomed(); frame;) drawFrame((frame = parent[frame]), 0, stage.width);
    stage.context.globalAlpha = 1;
    for (const entry of visible) {
      const { frame } = entry;
      drawFrame(frame, toX(left[frame]), frame === zoomed() ? stage.width : toX(left[frame] + total[frame]));
      if (inSight(depth[frame] + 1)) drawNarrow(entry, toX);
    }
    const own = ownFrames();
    showToolbar({
      span: zoomed() ? `${format(total[zoomed()])} of ${format(total[0])}` : "",
      steps: { position: own.indexOf(cursor()), count: own.length, noun: "frame" },
      isZoomed: zoomed() !== 0,
      notice: total[0] || !trace.hasOwnTimes ? [] : [
        "These calls only waited. To see for how long, add ", element("code", "--times=measured"), " to tracer view."],
    });
  }

  // A function's frames, from the widest. Bottom up, that of its own time comes first.
  function ownFrames(index = state.function) {
    const isOwnTime = (frame) => isBottomUp && depth[frame] === 1;
    return [...frames.by.function.of(index)]
      .sort((a, b) => isOwnTime(b) - isOwnTime(a) || total[b] - total[a] || a - b);
  }

  function isInside(frame, outer) {
    while (depth[frame] > depth[outer]) frame = parent[frame];
    return frame === outer;
  }

  // A zoom at which the frame can be read, with as many of its neighbours as that allows.
  function zoomShowing(frame) {
    const isInSight = isInside(frame, zoomed()) ? total[frame] * scale() >= COMFORTABLE_FRAME
                                                : isInside(zoomed(), frame);
    if (isInSight) return zoomed();
    const widest = (total[frame] * stage.width) / (2 * COMFORTABLE_FRAME);
    let outer = frame;
    while (outer && total[parent[outer]] <= widest) outer = parent[outer];
    return outer;
  }

  const choosing = (frame, zoom = zoomShowing(frame)) =>
    ({ ...(frame ? selecting(frames.function[frame]) : {}), [cursorKey]: frame, [key]: zoom });

  // The depth at which the graph below the zoom first branches.
  function trunkDepth() {
    let frame = zoomed();
    while (total[children.of(frame)[0]] > 0.95 * total[zoomed()]) frame = children.of(frame)[0];
    return depth[frame];
  }

  // Puts the selected frame in sight. After a zoom, rows that only repeat its width scroll away.
  let settledZoom = null;

  function settle() {
    const { scroller } = stage;
    draw();
    if (zoomed() !== settledZoom) {
      const top = (trunkDepth() - 3) * ROW_HEIGHT;
      if (top < scroller.scrollTop || top > scroller.scrollTop + scroller.clientHeight / 3)
        scroller.scrollTop = top > scroller.clientHeight / 3 ? top : 0;
    }
    settledZoom = zoomed();
    const top = depth[cursor()] * ROW_HEIGHT;
    if (cursor()) reveal(scroller, top - ROW_HEIGHT, top + Math.min(scroller.clientHeight / 2, 6 * ROW_HEIGHT));
    if (scroller.scrollTop !== stage.top) draw();
    if (cursor()) showStatus(joinPhrases(...describe({ item: { frame: cursor() } })));
  }

  // The change that selects a function and goes to it.
  function goingTo(index) {
    const [frame] = ownFrames(index);
    if (frame === undefined) return selecting(index);
    return isBottomUp && depth[frame] === 1 ? choosing(frame, frame) : choosing(frame);
  }

  function moveTo(frame) {
    if (frame in depth) change(choosing(frame), "arrows");
  }

  function sibling(offset) {
    const siblings = children.of(parent[cursor()]);
    return siblings[siblings.indexOf(cursor()) + offset];
  }

  // Halfway in, or out, along the path to the selected frame, or else along the widest.
  function zoomIn() {
    const target = isInside(cursor(), zoomed()) ? cursor() : 0;
    let frame = zoomed();
    while (total[frame] > total[zoomed()] * 0.7 && children.of(frame).length)
      frame = children.of(frame).find((child) => isInside(target, child)) ?? children.of(frame)[0];
    change({ [key]: frame }, "zoom");
  }

  function zoomOut() {
    let frame = zoomed();
    while (frame && total[frame] < total[zoomed()] / 0.7) frame = parent[frame];
    change({ [key]: frame }, "zoom");
  }

  stage.canvas.onclick = (event) => {
    const item = stage.boxAt(event)?.item;
    if (item) change(choosing(item.frame, item.frame));
  };

  return {
    stage,
    draw,
    settle,
    watches: [key, cursorKey],
    hint: kind.hint,
    zoomIn,
    zoomOut,
    reset: () => change({ [key]: 0, [cursorKey]: 0 }),
    step(offset) {
      const own = ownFrames();
      if (own.length) change(choosing(stepThrough(own, own.indexOf(cursor()), offset)), "step");
    },
    goingTo,
    // Bottom up, a flat profile is only slivers, so it opens at one function.
    arriving() {
      const widest = children.of(0)[0];
      if (!isBottomUp || cursor() || widest === undefined) return null;
      if (state.function !== NO_FUNCTION) return goingTo(state.function);
      return !zoomed() && total[widest] * scale() < COMFORTABLE_FRAME ? choosing(widest, widest) : null;
    },
    keys: {
      ArrowUp: () => moveTo(parent[cursor()]),
      ArrowDown: () => moveTo(children.of(cursor() || zoomed())[0]),
      ArrowLeft: () => moveTo(sibling(-1)),
      ArrowRight: () => moveTo(sibling(1)),
      Enter: () => change({ [key]: cursor() }),
    },
  };
}
