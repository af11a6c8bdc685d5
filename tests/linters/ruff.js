// Runs ruff on the named files. Debian 12 and 13 lack it, and npm has it only as a library.
"use strict";

const fs = require("node:fs");
const { PositionEncoding, Workspace } = require("@astral-sh/ruff-wasm-nodejs");

const ruff = new Workspace({
  "target-version": "py311",
  "line-length": 130,
  // Expected outputs have lines that end in spaces, and zip() often pairs a list with its own tail.
  lint: { select: ["B", "E", "F", "PLE", "W"], ignore: ["B905", "W291"] },
}, PositionEncoding.Utf32);

for (const file of process.argv.slice(2)) {
  for (const { start_location: at, code, message } of ruff.check(fs.readFileSync(file, "utf8"))) {
    console.log(`${file}:${at.row}:${at.column}: ${code} ${message}`);
    process.exitCode = 1;
  }
}
