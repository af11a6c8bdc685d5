// How long each function's single calls took, by the clock: its slowest, and a histogram of all.
"use strict";

// Tables of ../html/timeline.c, or null without a timeline. Set before anything is shown.
const singleCalls = { spreads: null, slowest: null };

// As in ../html/overview.c: four buckets to each power of two.
const bucketStart = (bucket) => (bucket < 4 ? bucket : (4 + (bucket % 4)) * 2 ** ((bucket >> 2) - 1));

const callInTable = (table, row) =>
  Object.fromEntries(["function", ...CALL_PLACE].map((key) => [key, table[key][row]]));

function slowestCalls(index) {
  const { slowest } = singleCalls;
  return Array.from(slowest?.by.function.of(index) ?? [], (row) =>
    ({ ...callInTable(slowest, row), caller: slowest.caller[row] - 1,
       values: valuesText(slowest.arguments[row], slowest.result[row]) }));
}

// The buckets that hold any of its calls, from the shortest, each with one such call.
function spreadOf(index) {
  const { spreads } = singleCalls;
  return Array.from(spreads?.by.function.of(index) ?? [], (row) =>
    ({ bucket: spreads.bucket[row], count: spreads.count[row], example: callInTable(spreads, row) }))
    .sort((a, b) => a.bucket - b.bucket);
}

// About the duration that this share of its calls do not exceed: within an eighth.
function durationAt(index, share) {
  const spread = spreadOf(index);
  let left = share * spread.reduce((sum, { count }) => sum + count, 0);
  const { bucket = 0 } = spread.find(({ count }) => (left -= count) <= 0) ?? {};
  return Math.min((bucketStart(bucket) + bucketStart(bucket + 1)) / 2, slowestCalls(index)[0]?.duration ?? 0);
}

// Both axes are logarithmic, so that one slow call among millions still shows.
function histogram(index) {
  const spread = spreadOf(index);
  const [first, end] = [spread[0].bucket, spread.at(-1).bucket + 1];
  const most = Math.max(...spread.map(({ count }) => count));
  const bars = element("div", "", "histogram");
  bars.style.gridTemplateColumns = `repeat(${end - first}, minmax(0, 1fr))`;
  for (const { bucket, count, example } of spread) {
    const bar = bars.appendChild(linkButton("", () => change(showingCall(example))));
    bar.title = bar.ariaLabel = `${counted(count, "call")} of ${formatTime(bucketStart(bucket))} to ` +
      `${formatTime(bucketStart(bucket + 1))}: show the first`;
    bar.style.gridColumn = bucket - first + 1;
    bar.style.setProperty("--share", `${10 + (90 * Math.log(count)) / Math.log(most + 1)}%`);
  }
  const ends = [first, (first + end) >> 1, end].map((bucket) => element("span", formatRoughTime(bucketStart(bucket))));
  return [bars, parentOf("div", "axis", ...ends)];
}
