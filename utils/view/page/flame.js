// The flame graph: d3-flame-graph, with a cursor for the keyboard.
"use strict";

function flameChart(container) {
  const ROW_HEIGHT = 18;
  const NARROWEST_FRAME = 2;

  // The frames come in preorder, each with its depth.
  function nestFrames({ function: owner, depth, total, calls }) {
    const path = [{ function: NO_FUNCTION, value: trace.total, calls: trace.calls }];
    owner.forEach((index, at) => {
      path[depth[at]] = { function: index, value: total[at], calls: calls[at] };
      (path[depth[at] - 1].children ??= []).push(path[depth[at]]);
    });
    return path[0];
  }

  function describe({ data }) {
    showStatus(functionName(data.function), formatTime(data.value),
               formatShare(data.value, trace.total), counted(data.calls, "call"));
  }

  const graph = flamegraph.default()
    .inverted(true)
    .width(container.clientWidth)
    .cellHeight(ROW_HEIGHT)
    .minFrameSize(NARROWEST_FRAME)
    .resetHeightOnZoom(true)
    .transitionDuration(0)
    .sort((a, b) => b.data.value - a.data.value)
    .getName((node) => functionName(node.data.function))
    .label((node) => functionName(node.data.function))
    .setColorMapper((node) => frameColor(node.data.function))
    .onHover(describe)
    .onClick(moveTo);
  const selection = d3.select(container).datum(nestFrames(trace.flame)).call(graph);
  const root = selection.datum();
  let cursor = root;

  const isDrawn = (node) => (node.x1 - node.x0) * graph.width() > NARROWEST_FRAME;
  const markCursor = () => selection.selectAll("g").classed("cursor", (node) => node === cursor);

  function moveTo(node) {
    if (!node) return;
    cursor = node;
    markCursor();
    describe(node);
    selectFunction(node.data.function);
    reveal(container, node.depth * ROW_HEIGHT, (node.depth + 1) * ROW_HEIGHT);
  }

  // A frame too narrow to see is reached by zooming to it.
  function step(node) {
    if (node && !isDrawn(node)) graph.zoomTo(node);
    else moveTo(node);
  }

  function sibling(offset) {
    const siblings = cursor.parent?.children ?? [];
    return siblings[siblings.indexOf(cursor) + offset];
  }

  bindKeys(container, {
    ArrowUp: () => step(cursor.parent),
    ArrowDown: () => step(cursor.children?.[0]),
    ArrowLeft: () => step(sibling(-1)),
    ArrowRight: () => step(sibling(1)),
    Enter: () => graph.zoomTo(cursor),
  });

  return {
    draw() {
      graph.width(container.clientWidth).update();
      markCursor();
    },
    reset: () => graph.resetZoom(),
  };
}
