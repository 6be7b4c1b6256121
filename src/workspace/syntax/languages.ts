// Names the language of a file, for the languages that bmo can parse.
import { extname } from "node:path";

/** Each of these has a tree-sitter grammar. */
export const CODE_LANGUAGES = ["python", "javascript", "typescript", "tsx", "go", "rust", "java"] as const;
export type CodeLanguage = (typeof CODE_LANGUAGES)[number];
export type DataLanguage = "json" | "toml" | "yaml";

const EXTENSIONS: Record<CodeLanguage | DataLanguage, string[]> = {
  python: [".py", ".pyi", ".pyw"],
  javascript: [".js", ".jsx", ".mjs", ".cjs"],
  typescript: [".ts", ".mts", ".cts"],
  tsx: [".tsx"],
  go: [".go"],
  rust: [".rs"],
  java: [".java"],
  json: [".json", ".jsonc", ".ipynb"],
  toml: [".toml"],
  yaml: [".yaml", ".yml"],
};

export function detectLanguage(path: string): CodeLanguage | DataLanguage | undefined {
  const extension = extname(path).toLowerCase();
  const languages = Object.keys(EXTENSIONS) as (keyof typeof EXTENSIONS)[];
  return languages.find((language) => EXTENSIONS[language].includes(extension));
}
