// Reads the folders of Markdown files, with YAML front matter, that hold skills and commands.
import { join } from "node:path";
import type { Place } from "../core/effect.ts";
import { Problem } from "../core/errors.ts";
import { formatSize } from "../core/format.ts";
import { isWithin } from "../core/paths.ts";
import { withLineFeeds } from "./lines.ts";
import { readFile, requireText } from "./read.ts";
import { describeUnknownEncoding, UNKNOWN_ENCODING } from "./text.ts";
import type { Workspace } from "./workspace.ts";

const MAX_BYTES = 256 * 1024;
const MAX_ENTRIES = 2000;

const FENCE = /^---+[ \t]*$/;

/** This is a folder of skills or of commands. It need not exist. */
export interface ResourceDir {
  folder: string;
  source: "user" | "project";
  workspace: Workspace;
  isConcealed(place: Place): boolean;
}

interface MarkdownDocument {
  /** This is the front matter, with its keys in lower case and without those left empty. */
  fields: Record<string, unknown>;
  body: string;
  /** This says why the text may be garbled. */
  notice?: string;
}

/** Lists the paths in the folder in order, without hidden ones. */
export async function listResourcePaths({ workspace, folder }: ResourceDir): Promise<string[]> {
  const entries = await workspace.files.list(folder).catch(() => []);
  if (entries.length > MAX_ENTRIES) {
    throw new Problem(`${folder} has over ${MAX_ENTRIES} entries, the limit. Move some elsewhere.`);
  }
  const names = entries.map(({ name }) => name).filter((name) => !name.startsWith("."));
  return names.sort().map((name) => join(folder, name));
}

export const isMarkdown = (path: string): boolean => /\.md$/i.test(path);

export async function readDocument(dir: ResourceDir, path: string): Promise<MarkdownDocument> {
  const { workspace } = dir;
  const place = await workspace.locate(path);
  if (dir.isConcealed(place)) throw new Problem("It is a secret or denied file. See denied_paths, or move it.");
  // A project could otherwise link to one of the user's files, and have it sent unasked.
  const isOwn = isWithin(workspace.root, place.path) && isMarkdown(place.path);
  if (dir.source === "project" && !isOwn) {
    throw new Problem("It links to something other than Markdown in the workspace. Use a plain file.");
  }
  if (((await workspace.files.status(place.path))?.size ?? 0) > MAX_BYTES) {
    throw new Problem(`It is over ${formatSize(MAX_BYTES)}, the limit. Shorten it.`);
  }
  const text = requireText(await readFile(workspace, place.path), "It", workspace.encodings.of(place.path));
  const document = parseDocument(withLineFeeds(text.shown));
  if (text.encoding !== UNKNOWN_ENCODING) return document;
  const notice = describeUnknownEncoding(workspace.show(place.path));
  return { ...document, body: document.body && `${document.body}\n[${notice}]`, notice };
}

/** Keeps the first item of each name, and sorts by name. */
export function dedupeByName<Item extends { name: string }>(items: Item[]): Item[] {
  const firsts = new Map(items.toReversed().map((item) => [item.name, item]));
  return [...firsts.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Splits `name the rest` as the user typed it. */
export function splitName(line: string): { name: string; rest: string } {
  const [word = ""] = line.trim().split(/\s/, 1);
  return { name: word.replace(/^\//, "").toLowerCase(), rest: line.trim().slice(word.length).trim() };
}

/** Splits Markdown, whose lines end in line feeds, into its YAML front matter and the rest. */
function parseDocument(text: string): MarkdownDocument {
  const [first = "", ...lines] = text.trim().split("\n");
  if (!FENCE.test(first)) return { fields: {}, body: text.trim() };
  const end = lines.findIndex((line) => FENCE.test(line));
  if (end < 0) throw new Problem("Its front matter is never closed. Add a line of --- after it.");

  const parsed = parseYaml(lines.slice(0, end).map((line) => line.replaceAll("\u00a0", " "))) ?? {};
  if (typeof parsed !== "object" || Array.isArray(parsed)) {
    throw new Problem("Its front matter has no keys. Write lines of `key: value`, with a space after the colon.");
  }
  const filled = Object.entries(parsed).filter(([, value]) => value !== null && value !== "");
  const body = lines.slice(end + 1).join("\n");
  return { fields: Object.fromEntries(filled.map(([key, value]) => [key.toLowerCase(), value])), body: body.trim() };
}

function parseYaml(lines: string[]): unknown {
  for (const attempt of [lines, lines.map(quoteProse)]) {
    try {
      return Bun.YAML.parse(attempt.join("\n"));
    } catch {}
  }
  throw new Problem("Its front matter is not valid YAML. Check its quotes and indentation.");
}

/** Other agents accept `description: Use when: …` and `argument-hint: [a] [b]`, so people write them. */
function quoteProse(line: string): string {
  const [, key, value] = /^([\w-]+):[ \t]+([^\s"'|>].*)$/.exec(line) ?? [];
  return value && /: |:$|^[[`*@]/.test(value) ? `${key}: ${JSON.stringify(value.trim())}` : line;
}

/** Reads a field's text, on one line. */
export function readTextField({ fields }: MarkdownDocument, key: string): string | undefined {
  const value = fields[key];
  if (typeof value === "object") throw new Problem(`Its ${key} must be text. Put the value in quotes.`);
  return value === undefined ? undefined : String(value).trim().replace(/\s+/g, " ") || undefined;
}

export function readBooleanField(document: MarkdownDocument, key: string): boolean {
  const word = readTextField(document, key)?.toLowerCase() ?? "false";
  if (!/^(true|yes|false|no)$/.test(word)) throw new Problem(`Its ${key} must be true or false.`);
  return word === "true" || word === "yes";
}
