// A frame's fill, and the ink of its label, which always stand at least 4.5 to 1 apart.
"use strict";

const FRAME_STYLES = {
  light: {
    selected: { fill: "#0b62d6", ink: "#ffffff" },
    match: { fill: "#c592ff", ink: "#16191e" },
    aboveMatch: { fill: "#eadefa", ink: "#3a3348" },
    plain: { fill: "#e3e6eb", ink: "#434b56" },
    waits: { fill: "#b3261e", ink: "#ffffff" },
    holds: { fill: "#ffd84d", ink: "#16191e" },
    hued: (hue, shade) => ({ fill: `hsl(${hue} ${hue < 90 ? 84 : 55}% ${70 + shade}%)`, ink: "#16191e" }),
    changed: (hue, strength) => ({ fill: `hsl(${hue} 88% ${92 - 26 * strength}%)`, ink: "#16191e" }),
  },
  dark: {
    selected: { fill: "#7ab8ff", ink: "#0e1116" },
    match: { fill: "#c9a0ff", ink: "#0e1116" },
    aboveMatch: { fill: "#3d3357", ink: "#e2d8f5" },
    plain: { fill: "#2c333e", ink: "#c3cbd6" },
    waits: { fill: "#ff8a80", ink: "#0e1116" },
    holds: { fill: "#f2cc4b", ink: "#0e1116" },
    hued: (hue, shade) => ({ fill: `hsl(${hue} 52% ${25 + shade}%)`, ink: "#ffffff" }),
    changed: (hue, strength) => ({ fill: `hsl(${hue} ${30 + 40 * strength}% ${22 + 20 * strength}%)`, ink: "#ffffff" }),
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
