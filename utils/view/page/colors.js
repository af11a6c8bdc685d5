// A frame's fill, and the ink of its label, which always stand at least 4.5 to 1 apart.
"use strict";

const FRAME_STYLES = {
  light: {
    selected: { fill: "#0b62d6", ink: "#ffffff" },
    match: { fill: "#c592ff", ink: "#16191e" },
    aboveMatch: { fill: "#eadefa", ink: "#3a3348" },
    plain: { fill: "#e3e6eb", ink: "#434b56" },
    hued: (hue, shade, strength = 1) =>
      ({ fill: `hsl(${hue} ${84 * strength}% ${86 - (16 - shade) * strength}%)`, ink: "#16191e" }),
  },
  dark: {
    selected: { fill: "#7ab8ff", ink: "#0e1116" },
    match: { fill: "#c9a0ff", ink: "#0e1116" },
    aboveMatch: { fill: "#3d3357", ink: "#e2d8f5" },
    plain: { fill: "#2c333e", ink: "#c3cbd6" },
    hued: (hue, shade, strength = 1) =>
      ({ fill: `hsl(${hue} ${52 * strength}% ${25 + shade * strength}%)`, ink: "#ffffff" }),
  },
};

const frameStyles = () => FRAME_STYLES[isDark() ? "dark" : "light"];
const ownStyles = { light: [], dark: [] };

// The program's own functions are warm, its libraries' cool, and waiting is grey.
function ownStyle(index, styles) {
  const kind = functions.kind[index];
  if (kind !== IN_PROGRAM && kind !== IN_LIBRARY) return styles.plain;
  let hash = 0;
  for (const letter of functions.name[index]) hash = (hash * 31 + letter.codePointAt(0)) % 9973;
  return styles.hued(kind === IN_PROGRAM ? 6 + (hash % 38) : 150 + (hash % 44), hash % 7);
}

// Gives a function from a function's index to its style, good until the state changes.
function frameStyler() {
  const styles = frameStyles();
  const own = ownStyles[isDark() ? "dark" : "light"];
  return (index, isAboveMatch = false) => {
    if (index === state.function) return styles.selected;
    if (!found.matches) return (own[index] ??= ownStyle(index, styles));
    return found.matches[index] ? styles.match : isAboveMatch ? styles.aboveMatch : styles.plain;
  };
}
