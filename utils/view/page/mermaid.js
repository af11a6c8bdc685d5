// The page of `dump --mermaid`: draws the lines of #calls, from a chosen node down to a chosen depth.
"use strict";

// Mermaid reads Markdown and HTML in a label, but not in its own entities.
const plain = name => name.replace(/#\d+;|[^A-Za-z0-9 \u0080-\uffff]/g,
  text => text.length > 1 ? text : `#${text.charCodeAt(0)};`);

// In preorder. An id starts with the node's depth.
const edges = Array.from(
  document.getElementById("calls").textContent.matchAll(/(\w+)\["(.*)"\] -->\|(\d+)\| (\w+)\["(.*)"\];/g),
  ([, from, caller, calls, to, callee]) => ({
    to, callee, depth: parseInt(to),
    line: `${from}["${plain(caller)}"] -->|${calls}| ${to}["${plain(callee)}"]`,
  }));

const chart = document.getElementById("chart");
const depthChoice = document.getElementById("depth");
let root = -1; // the edge that leads to the top node
let drawings = 0;

function shownLines() {
  const top = edges[root], base = top ? top.depth : 0, lines = [];
  const deepest = base + (Number(depthChoice.value) || Infinity);
  for (let at = root + 1; at < edges.length && edges[at].depth > base; at++)
    if (edges[at].depth <= deepest)
      lines.push(edges[at].line);
  return top && !lines.length ? [`${top.to}["${plain(top.callee)}"]`] : lines;
}

async function draw(newRoot) {
  root = newRoot;
  const { svg } = await mermaid.render(`drawing${++drawings}`, ["flowchart TB", ...shownLines()].join("\n"));
  chart.innerHTML = svg;
  document.getElementById("calls").hidden = true;
}

chart.onclick = event => {
  const id = event.target.closest(".node")?.id.match(/(\d+_\d+)-\d+$/)[1];
  if (id)
    draw(edges.findIndex(edge => edge.to === id));
};
document.getElementById("whole").onclick = () => draw(-1);
depthChoice.oninput = () => draw(root);

// Without the network, the lines stay on the page as text.
if (window.mermaid) {
  mermaid.initialize({ startOnLoad: false, maxTextSize: 1e9, maxEdges: 1e9, flowchart: { useMaxWidth: false } });
  document.getElementById("controls").hidden = false;
  draw(-1);
}
