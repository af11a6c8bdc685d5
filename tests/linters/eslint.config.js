"use strict";

const fs = require("node:fs");
const { configs } = require("@eslint/js");
const globals = require("globals");

const PAGE = "utils/view/page";
const libraries = { mermaid: "readonly" };

// The page's scripts are joined into one, so each sees what the others declare at the top level.
const shared = fs.readdirSync(PAGE).filter((name) => name.endsWith(".js"))
  .flatMap((name) => [...fs.readFileSync(`${PAGE}/${name}`, "utf8")
    .matchAll(/^(const|let|class|(?:async )?function) (\w+)/gm)])
  .map(([, keyword, name]) => [name, keyword === "let" ? "writable" : "readonly"]);

module.exports = [
  configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: [`${PAGE}/*.js`],
    languageOptions: {
      sourceType: "script",
      globals: { ...globals.browser, ...libraries, ...Object.fromEntries(shared) },
    },
    rules: {
      "no-redeclare": ["error", { builtinGlobals: false }],
      "no-unused-vars": ["error", { vars: "local" }],
    },
  },
  { files: ["tests/**/*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
