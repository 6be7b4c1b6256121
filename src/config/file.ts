// Finds, reads and parses config files.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse, TomlError } from "smol-toml";
import { getErrorCode, getErrorMessage, UsageProblem } from "../core/errors.ts";
import { formatSize } from "../core/format.ts";
import { isTable, type Table } from "./settings.ts";

const MAX_BYTES = 1024 * 1024;

/** Neither a parser's message nor a look at the file reveals these faults. */
const INVISIBLE_CAUSES: [RegExp, string][] = [
  [/\r(?!\n)/, "The file ends its lines with CR alone: save it with LF or CRLF."],
  [/\u00a0/, "The file holds no-break spaces, as text copied from a page does: replace them with plain ones."],
];

/** Finds the config files in a folder, in any letter case: for each stem its TOML, or else its JSON. */
export function findConfigFiles(folder: string, stems: string[]): string[] {
  const names = listNames(folder).filter((name) => /^\.?bmo\./i.test(name));
  return stems.flatMap((stem) => {
    const [file, twin] = ["toml", "json"].flatMap((type) => {
      const found = names.filter((name) => name.toLowerCase() === `${stem}.${type}`);
      return found.map((name) => join(folder, name)).filter(isFile);
    });
    if (file && twin?.toLowerCase() === file.toLowerCase()) {
      throw new UsageProblem(`${file} and ${twin} differ only in letter case. Keep one.`);
    }
    return file ?? [];
  });
}

function listNames(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (getErrorCode(error) === "ENOENT") return [];
    throw new UsageProblem(
      `bmo cannot look for its config in ${folder} (${getErrorMessage(error)}). Check that folder.`,
    );
  }
}

function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch (error) {
    throw new UsageProblem(`${path} cannot be read (${getErrorMessage(error)}). Fix or remove it.`);
  }
}

export function readConfigFile(file: string): Table {
  const text = readText(file);
  let parsed: unknown;
  try {
    parsed = parseConfig(file, text);
  } catch (error) {
    // Only the first line: the rest quotes the file, which may hold a key.
    const [cause] = getErrorMessage(error).split("\n");
    const where = error instanceof TomlError ? `${file}:${error.line}:${error.column}` : file;
    const advice = INVISIBLE_CAUSES.find(([sign]) => sign.test(text))?.[1] ?? "Fix the file and try again.";
    throw new UsageProblem(`${where}: ${cause}. ${advice}`);
  }
  if (/\.json$/i.test(file) && countKeys(JSON.stringify(parsed)) < countKeys(text)) {
    throw new UsageProblem(`${file} has the same key twice in one object, and the first would be lost. Join them.`);
  }
  if (isTable(parsed)) return parsed;
  throw new UsageProblem(`${file} must hold one object of settings, such as {"model": "provider/model"}.`);
}

export function parseConfig(file: string, text: string): unknown {
  return /\.toml$/i.test(file) ? parse(text) : Bun.JSONC.parse(text.trim() || "{}");
}

/** Each colon outside strings and comments follows one key. */
function countKeys(json: string): number {
  return json.replace(/"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\/\/.*|\/\*[\s\S]*?\*\//g, "").split(":").length;
}

function readText(file: string): string {
  if (statSync(file).size > MAX_BYTES) {
    throw new UsageProblem(`${file} is larger than ${formatSize(MAX_BYTES)}, the limit for a config file.`);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (error instanceof TypeError) throw new UsageProblem(`${file} is not UTF-8 text. Save it as UTF-8.`);
    throw new UsageProblem(`${file} cannot be read (${getErrorMessage(error)}). Check its permissions.`);
  }
}
