// Adds settings to the user's global config, and leaves every other byte of it as it is.
import { mkdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getErrorMessage, UsageProblem } from "../core/errors.ts";
import type { Dirs } from "./dirs.ts";
import { findConfigFiles, parseConfig } from "./file.ts";
import { escapeVariables, flatten, formatKey, nest, type Table } from "./settings.ts";

export interface ConfigAddition {
  path: string[];
  value: string;
}

/** Adds settings to the global config, by insertion alone, and returns its path. All are added, or none. */
export function addToGlobalConfig(dirs: Dirs, additions: ConfigAddition[]): string {
  const [existing] = findConfigFiles(dirs.config, ["bmo"]);
  const file = existing ?? join(dirs.config, "bmo.toml");
  // The config would expand `${VAR}` in a name that a server chose.
  const literal = additions.map(({ path, value }) => ({ path, value: escapeVariables(value) }));
  try {
    const written = existing ? readFileSync(file, "utf8") : "";
    const mark = written.startsWith("\ufeff") ? "\ufeff" : "";
    const text = literal.reduce((sofar, each) => withAddition(file, sofar, each), written.slice(mark.length));
    if (existing) extend(file, mark + text);
    else create(file, text);
    return file;
  } catch (error) {
    const lines = literal.map(({ path, value }) => `${formatKey(path)} = ${JSON.stringify(value)}`);
    throw new UsageProblem(
      `bmo cannot add to ${file}: ${getErrorMessage(error)}. Set ${lines.join(" and ")} there yourself.`,
    );
  }
}

function create(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text, { mode: 0o600, flag: "wx" });
}

/**
 * Writes in place, which keeps the file's owner, links, ACL and attributes. The text only grows, and its new end is
 * written first, so a full disk leaves what was there.
 */
function extend(file: string, text: string): void {
  const [old, bytes] = [readFileSync(file), Buffer.from(text)];
  try {
    writeFileSync(file, bytes.subarray(old.length), { flag: "a" });
  } catch (error) {
    truncateSync(file, old.length);
    throw error;
  }
  writeFileSync(file, bytes, { flag: "r+" });
  // Another process may have added to it meanwhile, and a piece of its text must not be left at the end.
  truncateSync(file, bytes.length);
}

/** Tries each likely place, and lets the parser say which one adds this setting and changes no other. */
function withAddition(file: string, text: string, addition: ConfigAddition): string {
  const settings = flatten(parseConfig(file, text) as Table, file);
  const present = settings.find(({ path }) => Bun.deepEquals(path, addition.path));
  if (present?.value === addition.value) return text;
  if (present) throw new Error(`it already sets ${formatKey(addition.path)}`);

  const wanted = nest([...settings, { ...addition, source: file }]);
  const drafts = /\.toml$/i.test(file)
    ? tomlDrafts(text, addition)
    : jsonDrafts(text.trim() ? text : `${text}{}`, addition);
  const fitting = drafts.find((draft) => {
    try {
      return Bun.deepEquals(parseConfig(file, draft), wanted);
    } catch {
      return false;
    }
  });
  if (fitting === undefined) throw new Error(`it has no place for ${formatKey(addition.path)}`);
  return fitting;
}

function tomlDrafts(text: string, { path, value }: ConfigAddition): string[] {
  const end = text.includes("\r\n") ? "\r\n" : "\n";
  const line = (keys: string[]): string => `${formatKey(keys)} = ${JSON.stringify(value)}${end}`;
  const atTop = line(path) + text;
  if (path.length === 1) return [atTop];
  const gap = text === "" || text.endsWith("\n") ? end : end + end;
  const asNewTable = `${text}${gap}[${formatKey(path.slice(0, -1))}]${end}${line(path.slice(-1))}`;
  const headers = placesAfter(text, `^[ \\t]*\\[.*${RegExp.escape(path[0] ?? "")}.*\\r?\\n`);
  const underHeaders = headers.flatMap((at) => listTails(path).map((keys) => inserted(text, at, line(keys))));
  return [asNewTable, ...underHeaders, atTop, `${text}${end}${line(path.slice(-1))}`];
}

function jsonDrafts(text: string, { path, value }: ConfigAddition): string[] {
  const keys = path.map((key) => RegExp.escape(key)).join("|");
  return placesAfter(text, `(^\\s*|"(${keys})"\\s*:\\s*)\\{`).flatMap((at) => {
    const comma = text.slice(at).trimStart().startsWith("}") ? "" : ",";
    const members = listTails(path).map((tail) =>
      JSON.stringify(nest([{ path: tail, value, source: "" }])).slice(1, -1),
    );
    return members.map((member) => inserted(text, at, member + comma));
  });
}

function placesAfter(text: string, pattern: string): number[] {
  return [...text.matchAll(new RegExp(pattern, "gm"))].map((match) => match.index + match[0].length);
}

function listTails(path: string[]): string[][] {
  return path.map((_, depth) => path.slice(depth));
}

function inserted(text: string, at: number, addition: string): string {
  return text.slice(0, at) + addition + text.slice(at);
}
