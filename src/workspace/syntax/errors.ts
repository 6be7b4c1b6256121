// Finds the syntax errors in a file's text, with the parser that suits its language.
import { detectLanguage } from "./languages.ts";

export interface ParseFault {
  /** Lines are counted from 0. */
  line: number;
  /** The parser could tell only that the fault lies somewhere from `line` to this one. */
  lastLine?: number;
  message?: string;
}

/** Lists the errors in a text whose lines end in LF. It throws if that takes until `deadline`. */
export async function findSyntaxErrors(path: string, text: string, deadline: number): Promise<ParseFault[]> {
  const language = detectLanguage(path);
  switch (language) {
    case undefined:
      return [];
    case "json":
      return (await import("./data-errors.ts")).findJsonErrors(path, text);
    case "toml":
      return (await import("./data-errors.ts")).findTomlErrors(text);
    case "yaml":
      return (await import("./data-errors.ts")).findYamlErrors(text);
    case "javascript":
    case "typescript":
    case "tsx":
      return (await import("./script-errors.ts")).findScriptErrors(language, path, text, deadline);
    default:
      return (await import("./tree-errors.ts")).findTreeErrors(language, text, deadline);
  }
}
