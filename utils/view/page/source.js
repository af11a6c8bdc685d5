// The selected function's lines, or else its instructions, with their times (../html/source.c).
"use strict";

const hasListing = (index) => trace.listings?.some((listing) => listing.function === index);

async function sourceChart(container) {
  const lines = await loadPack(trace.lines);
  const rowsOf = groupPositions(lines.listing, trace.listings.length);
  let shown = null;
  let hot = []; // the rows with time, from the hottest
  let position = -1;

  function lineRow(row, { hasText }, self) {
    const ns = lines.time[row];
    const line = parentOf("tr", "", element("td", ns ? percentage(ns, self) : ""),
                          element("td", ns ? formatTime(ns) : ""),
                          element("td", lines.place[row].toString(hasText ? 10 : 16), "muted"),
                          element("td", lines.text[row], "code"));
    line.style.setProperty("--share", percentage(ns, self));
    if (ns) hot.push({ ns, line });
    return line;
  }

  function listingParts(listing, index) {
    const body = element("tbody");
    let next = 0;
    for (const row of rowsOf.of(index)) {
      const skipped = lines.position[row] - next;
      if (skipped)
        body.append(parentOf("tr", "", element("td"), element("td"), element("td", "⋮", "muted"),
                             element("td", `${counted(skipped, listing.hasText ? "line" : "instruction")} with no time`, "muted")));
      body.append(lineRow(row, listing, functions.self[listing.function]));
      next = lines.position[row] + 1;
    }
    const title = listing.problem || (listing.hasText ? listing.path
      : listing.path ? `${listing.path} could not be read, so these are the instructions`
      : "It has no source lines, so these are the instructions; build with -g");
    return [element("p", title, "muted"), parentOf("table", "", body)];
  }

  function step(offset) {
    if (!hot.length) return;
    hot[position]?.line.removeAttribute("aria-current");
    const next = stepThrough(hot, position, offset);
    position = hot.indexOf(next);
    next.line.ariaCurrent = true;
    const middle = next.line.getBoundingClientRect().top - container.getBoundingClientRect().top;
    container.scrollTop += middle - container.clientHeight / 2;
    draw();
  }

  function draw() {
    const index = state.function === NO_FUNCTION ? trace.listings[0].function : state.function;
    if (index !== shown) {
      [shown, hot, position] = [index, [], -1];
      const parts = trace.listings.flatMap((listing, at) => (listing.function === index ? listingParts(listing, at) : []));
      container.replaceChildren(element("h3", functions.name[index]), ...parts.length ? parts
        : [element("p", "No sample fell in its own code, or it is not among the hottest functions. " +
                        "tracer annotate shows any function.")]);
      hot.sort((a, b) => b.ns - a.ns);
      step(1);
    }
    showToolbar({ steps: { position, count: hot.length, noun: "hot line" } });
  }

  return {
    draw,
    step,
    arriving: () => state.function === NO_FUNCTION && selecting(shown),
    hint: "Self time by line, from timer samples; inlined code counts for the line that calls it",
  };
}
