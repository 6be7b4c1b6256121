import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse, TomlError } from "smol-toml";
import { messageOf, UsageProblem } from "../core/errors.ts";
import { formatSize } from "../core/words.ts";
import { isTable, type Table } from "./settings.ts";

const MAX_BYTES = 1024 * 1024;

/** The config files in a folder, for each stem its TOML or else its JSON. */
export function configFilesIn(folder: string, stems: string[]): string[] {
  return stems.flatMap((stem) => [`${stem}.toml`, `${stem}.json`].map((name) => join(folder, name)).find(isFile) ?? []);
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

export function readConfigFile(file: string): Table {
  const text = readText(file);
  let parsed: unknown;
  try {
    parsed = file.endsWith(".toml") ? parse(text) : Bun.JSONC.parse(text.trim() || "{}");
  } catch (error) {
    // Only the first line: the rest quotes the file, which may hold a key.
    const [cause] = messageOf(error).split("\n");
    const where = error instanceof TomlError ? `${file}:${error.line}:${error.column}` : file;
    throw new UsageProblem(`${where}: ${cause}. Fix the file and try again.`);
  }
  if (isTable(parsed)) return parsed;
  throw new UsageProblem(`${file} must hold one object of settings, such as {"model": "provider/model"}.`);
}

function readText(file: string): string {
  if (statSync(file).size > MAX_BYTES) {
    throw new UsageProblem(`${file} is larger than ${formatSize(MAX_BYTES)}, the limit for a config file.`);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (error instanceof TypeError) throw new UsageProblem(`${file} is not UTF-8 text. Save it as UTF-8.`);
    throw new UsageProblem(`${file} cannot be read (${messageOf(error)}). Check its permissions.`);
  }
}
