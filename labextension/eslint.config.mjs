import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const noMarkup = "A report is untrusted input: build elements with `element`, which only ever adds text.";

export default defineConfig(
  { ignores: ["lib", "prebuilt"] },
  {
    files: ["src/**/*.ts"],
    extends: [js.configs.recommended, typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: noMarkup })),
      ],
    },
  },
  {
    files: ["src/model/**", "src/view/**"],
    rules: { "no-restricted-imports": ["error", { patterns: ["@jupyterlab/*", "@lumino/*", "**/jupyter/*"] }] },
  },
);
