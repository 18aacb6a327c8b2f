// The packages are in $(TOOLS)/node, which `make lint` puts on NODE_PATH.
const globals = require("globals");

module.exports = [
  require("@eslint/js").configs.recommended,
  { files: ["user/**"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
