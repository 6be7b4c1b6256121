// Finds the first syntax error in JSON, TOML or YAML. What follows an error in these formats cannot be judged.
import { toLineIndexes } from "../lines.ts";
import type { ParseFault } from "./errors.ts";

const STRICT_JSON = /(?:^|[\\/])(?:package|composer)\.json$|\.ipynb$/;
/** The programs that read these files accept trailing commas. */
const RELAXED_JSON =
  /\.jsonc$|(?:^|[\\/])(?:\.(?:vscode|zed|devcontainer)[\\/].*|\.?(?:[jt]sconfig|devcontainer|deno|babelrc|pyrightconfig)[^\\/]*)$/;

/** Many programs allow comments in JSON. A file that has one is taken for JSONC, unless its name rules that out. */
export async function findJsonErrors(path: string, text: string): Promise<ParseFault[]> {
  if (isAcceptedBy(JSON.parse, text)) return [];
  const { printParseErrorCode, stripComments, visit } = await import("jsonc-parser");
  const isRelaxed = !STRICT_JSON.test(path) && (RELAXED_JSON.test(path) || stripComments(text, " ") !== text);
  const faults: ParseFault[] = [];
  visit(
    text,
    {
      onError(code, _offset, _length, line) {
        const message = printParseErrorCode(code).replace(/\B(?=[A-Z])/g, " ");
        if (faults.length === 0) faults.push({ line, message: message.toLowerCase() });
      },
    },
    { allowEmptyContent: true, allowTrailingComma: isRelaxed, disallowComments: !isRelaxed },
  );
  return faults;
}

export async function findTomlErrors(text: string): Promise<ParseFault[]> {
  const { parse, TomlError } = await import("smol-toml");
  try {
    parse(text, { integersAsBigInt: true });
    return [];
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    return [{ line: error.line - 1, message: error.message.replace(/^Invalid TOML document: |\n.*/gs, "") }];
  }
}

/** Bun's parser is quick, but names no line. The `yaml` package does, so it is asked only about what Bun rejects. */
export async function findYamlErrors(text: string): Promise<ParseFault[]> {
  if (isAcceptedBy(Bun.YAML.parse, text)) return [];
  const { parseAllDocuments } = await import("yaml");
  const documents = parseAllDocuments(text, { prettyErrors: false, uniqueKeys: false, logLevel: "silent" });
  const [first] = Array.from(documents).flatMap((document) => document.errors);
  if (!first) return [];
  const [line = 0, lastLine] = toLineIndexes(text, first.pos);
  return [{ line, lastLine, message: first.message }];
}

function isAcceptedBy(parse: (text: string) => unknown, text: string): boolean {
  try {
    parse(text);
    return true;
  } catch {
    return false;
  }
}
