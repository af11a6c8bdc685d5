// The controls above the charts, which each chart fills in as it draws.
"use strict";

// `steps` is the place among the selected function's frames or calls. `notice` holds elements.
function showToolbar({ span = "", steps = null, isZoomed = null, notice = [] }) {
  byId("span").textContent = span;
  byId("zoom").hidden = isZoomed === null;
  byId("zoom-out").disabled = byId("reset").disabled = !isZoomed;
  byId("steps").hidden = !steps || state.function === NO_FUNCTION;
  if (steps) {
    const { position, count, noun } = steps;
    byId("step-place").textContent = (position < 0 ? "" : `${position + 1} of `) + counted(count, noun);
    byId("previous").disabled = byId("next").disabled = !count;
  }
  byId("notice").hidden = !notice.length;
  // Rewriting it would drop the selection of a user who is copying its command.
  if (byId("notice").textContent !== notice.map((part) => part.textContent ?? part).join(""))
    byId("notice").replaceChildren(...notice);
}

// The item `offset` places on from `position`, which is -1 before the first step.
function stepThrough(items, position, offset) {
  return items.at(position < 0 ? Math.min(0, offset) : (position + offset) % items.length);
}
