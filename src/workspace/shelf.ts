import { join } from "node:path";
import type { Place } from "../core/effect.ts";
import { Problem } from "../core/errors.ts";
import { formatSize } from "../core/format.ts";
import { isWithin } from "../core/paths.ts";
import { withLineFeeds } from "./edit/lines.ts";
import { type Document, parseDocument } from "./front-matter.ts";
import { readFile, requireText } from "./read.ts";
import { UNKNOWN, unknownNotice } from "./text.ts";
import type { Workspace } from "./workspace.ts";

const MAX_BYTES = 256 * 1024;
const MAX_ENTRIES = 2000;

/** A folder of skills or of commands. It need not exist. */
export interface Shelf {
  folder: string;
  source: "user" | "project";
  workspace: Workspace;
  isConcealed(place: Place): boolean;
}

/** The paths of a shelf's entries in order, without hidden ones. */
export async function entriesOn({ workspace, folder }: Shelf): Promise<string[]> {
  const entries = await workspace.files.list(folder).catch(() => []);
  if (entries.length > MAX_ENTRIES) {
    throw new Problem(`${folder} has over ${MAX_ENTRIES} entries, the limit. Move some elsewhere.`);
  }
  const names = entries.map(({ name }) => name).filter((name) => !name.startsWith("."));
  return names.sort().map((name) => join(folder, name));
}

export const isMarkdown = (path: string): boolean => /\.md$/i.test(path);

export async function readDocument(shelf: Shelf, path: string): Promise<Document> {
  const { workspace } = shelf;
  const place = await workspace.locate(path);
  if (shelf.isConcealed(place)) throw new Problem("It is a secret or denied file. See denied_paths, or move it.");
  // A project could otherwise link to one of the user's files, and have it sent unasked.
  const isOwn = isWithin(workspace.root, place.path) && isMarkdown(place.path);
  if (shelf.source === "project" && !isOwn) {
    throw new Problem("It links to something other than Markdown in the workspace. Use a plain file.");
  }
  if (((await workspace.files.status(place.path))?.size ?? 0) > MAX_BYTES) {
    throw new Problem(`It is over ${formatSize(MAX_BYTES)}, the limit. Shorten it.`);
  }
  const text = requireText(await readFile(workspace, place.path), "It", workspace.encodings.of(place.path));
  const document = parseDocument(withLineFeeds(text.shown));
  if (text.encoding !== UNKNOWN) return document;
  const notice = unknownNotice(workspace.show(place.path));
  return { ...document, body: document.body && `${document.body}\n[${notice}]`, notice };
}

/** Of several with one name, the first. */
export function firstOfEachName<Item extends { name: string }>(items: Item[]): Item[] {
  const firsts = new Map(items.toReversed().map((item) => [item.name, item]));
  return [...firsts.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Splits `name the rest` as the user typed it. */
export function splitName(line: string): { name: string; rest: string } {
  const [word = ""] = line.trim().split(/\s/, 1);
  return { name: word.replace(/^\//, "").toLowerCase(), rest: line.trim().slice(word.length).trim() };
}
