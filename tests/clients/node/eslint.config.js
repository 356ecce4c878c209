"use strict";

const names = ["Buffer", "clearInterval", "console", "process", "setInterval"];
const globals = Object.fromEntries(names.map((name) => [name, "readonly"]));

module.exports = [
  require("@eslint/js").configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals } },
];
