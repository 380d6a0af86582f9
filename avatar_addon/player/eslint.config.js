// `npm run lint` runs from the repository's root, so that the tests and the benchmark are covered too.

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/vendor/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      curly: ["error", "multi-line"],
      eqeqeq: "error",
      "max-len": ["error", 120],
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-var": "error",
      "one-var": ["error", "never"],
      "prefer-const": ["error", { destructuring: "all" }],
    },
  },
  { files: ["**/tools/*", "addon_tests/**", "blender_scripts/**"], languageOptions: { globals: globals.node } },
];
