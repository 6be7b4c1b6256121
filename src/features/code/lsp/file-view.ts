// Reads files for language servers as a session sees them, converts the protocol's positions, and keeps concealed files
// out of what a server is given and says.
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Position, Range } from "vscode-languageserver-protocol";
import type { AgentRuntime } from "../../../agent/index.ts";
import type { Place } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { formatSize, shorten } from "../../../core/format.ts";
import { isWithin } from "../../../core/paths.ts";
import { isConcealed } from "../../../policy/paths.ts";
import { findPositions, withLineFeeds } from "../../../workspace/lines.ts";
import { readIfPresent, requireText } from "../../../workspace/read.ts";
import { decodeFileText, type FileText } from "../../../workspace/text.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

const MAX_BYTES = 4 * 1024 * 1024;
const QUOTED_CHARACTERS = 200;
/** Past these limits, the concealed files count as unknown. */
const MAX_CONCEALED = { listed: 300_000, bytes: 16 * 1024 * 1024 };

/** This view holds the paths that a session has seen, changed and staged, the latest last. */
const touchedPaths: View<Record<"seen" | "changed" | "staged", Set<string>>> = {
  name: "touchedPaths",
  exactPaths: true,
  initial: () => ({ seen: new Set(), changed: new Set(), staged: new Set() }),
  on: {
    "file.seen": ({ seen }, file) => addLast(seen, [file]),
    "files.changed": ({ changed }, { changes }) => addLast(changed, changes),
    "staged.held": ({ staged }, { edits }) => addLast(staged, edits),
  },
};

const HIDDEN = "…";
const LITERAL = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`/g;
/** A shorter string is too often an ordinary word to be hidden where a message does not quote it by itself. */
const MIN_LITERAL_LENGTH = 8;
/** A server writes escapes in its own way, so what lies between them is compared. */
const ESCAPE = /\\(?:u\{\w+\}|u\w{4}|x\w{2}|.)/g;
/** Quotes nest and apostrophes do not pair, so a passage runs from any quotation mark or escape to the next, or to a cut. */
const PASSAGE = new RegExp(
  `${ESCAPE.source}|(?<=["'\`‘“]|${ESCAPE.source})[^"'\`‘’“”\\\\]+?(?:…|\\.{3}|(?=["'\`’”\\\\]|$))`,
  "g",
);
const CUT_SHORT = /(…|\.{3})$/;

export interface SourceFile {
  path: string;
  bytes: Uint8Array;
  file: FileText;
  text: DocumentText;
}

function addLast(paths: Set<string>, more: { path: string }[]): void {
  for (const { path } of more) {
    paths.delete(path);
    paths.add(path);
  }
}

/** Gives the files as one call sees them, with staged edits and an editor's buffers. Each is read once. */
export class FileView {
  readonly workspace: Workspace;
  readonly seen: string[];
  readonly changed: string[];
  readonly staged: string[];
  readonly #agent: AgentRuntime;
  readonly #sources = new Map<string, Promise<SourceFile | undefined>>();

  constructor(agent: AgentRuntime, session: Session) {
    this.#agent = agent;
    this.workspace = agent.service("staging").getTarget(session).workspace;
    this.seen = [...session.fold(touchedPaths).seen];
    this.changed = [...session.fold(touchedPaths).changed];
    this.staged = agent.rules.facts().staged ? [...agent.log.findTopmost(session).fold(touchedPaths).staged] : [];
  }

  /** Says whether results must not so much as name the file. */
  isConcealed(place: Place): boolean {
    return isConcealed(place, this.#agent.rules);
  }

  /** Says whether policy would let the file be read without approval. */
  canRead(place: Place): boolean {
    return isWithin(this.workspace.root, place.path) && !this.isConcealed(place);
  }

  /** Returns undefined if nothing is there, and throws for a file that a server cannot be given. */
  read(path: string): Promise<SourceFile | undefined> {
    return this.#sources.getOrInsertComputed(path, async () => {
      const name = this.workspace.show(path);
      const bytes = await readIfPresent(this.workspace, path);
      if (!bytes) return undefined;
      if (bytes.length > MAX_BYTES) {
        throw new Problem(`${name} is over ${formatSize(MAX_BYTES)}, the limit for a language server. Use search.`);
      }
      const file = requireText(bytes, name, this.workspace.encodings.of(path));
      return { path, bytes, file, text: new DocumentText(withLineFeeds(file.shown)) };
    });
  }

  /** Returns undefined for a file that is missing, or that may not or cannot be read. */
  async readText(path: string): Promise<DocumentText | undefined> {
    const source = this.canRead({ path }) ? await this.read(path).catch(() => undefined) : undefined;
    return source?.text;
  }

  /** Says whether a server that reads the file from the disk, as plain UTF-8, gets the same text. */
  async isAsOnDisk(path: string): Promise<boolean> {
    const source = await this.read(path).catch(() => undefined);
    const saved = await readIfPresent(this.#agent.workspace, path).catch(() => undefined);
    if (!source || !saved) return !source && !saved;
    // Servers differ on whether a stray CR ends a line.
    return Buffer.from(source.file.shown).equals(saved) && !source.text.content.includes("\r");
  }

  /** Finds the files below a folder that hold these words, in any letter case unless they must be a whole name. */
  async findFilesWith(words: string, folder: string, signal: AbortSignal, isName = false): Promise<string[]> {
    const literal = words.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&");
    const pattern = isName ? `(^|\\W)${literal}(\\W|$)` : `(?i)${literal}`;
    const { hits } = await this.workspace.files.search({ path: folder, pattern }, signal);
    return [...new Set(hits.map(({ path }) => path))].filter((path) => this.canRead({ path })).sort();
  }

  /** Masks the words before it shortens them, since a cut could otherwise leave half a secret. */
  quote(words: string, length: number = QUOTED_CHARACTERS): string {
    return shorten(this.#agent.mask.text(words).trim(), length);
  }

  /** Builds the redactor for servers that read these types of file, ignored ones included. */
  async createRedactor(filetypes: string[], signal: AbortSignal): Promise<DiagnosticRedactor> {
    if (this.#agent.rules.permissions.denied_paths.length === 0) return new DiagnosticRedactor([]);
    const { root, files } = this.#agent.workspace;
    const glob = `{${[...new Set([...filetypes, "json"])].map((filetype) => `*.${filetype}`).join(",")}}`;
    const listing = await files.search({ path: root, glob, ignoresNothing: true, limit: MAX_CONCEALED.listed }, signal);
    if (!listing.complete) return new DiagnosticRedactor(undefined);
    const texts: string[] = [];
    let room = MAX_CONCEALED.bytes;
    for (const { path } of listing.hits.filter((hit) => this.isConcealed(hit))) {
      // What bmo cannot read, a server cannot.
      const bytes = await files.read(path).catch(() => new Uint8Array());
      room -= bytes.length;
      if (room < 0) return new DiagnosticRedactor(undefined);
      texts.push(decodeFileText(bytes)?.shown ?? "");
    }
    return new DiagnosticRedactor(texts);
  }
}

export function toUri(path: string): string {
  return pathToFileURL(path).href;
}

/** Returns undefined for what is no file on this machine, such as a class in an archive. */
export function fromUri(uri: string): string | undefined {
  try {
    return fileURLToPath(uri);
  } catch {
    return undefined;
  }
}

/** This is a file's text as a server gets it: no BOM, and LF for CRLF. Columns count UTF-16 units, as strings do. */
export class DocumentText {
  readonly content: string;
  /** The protocol's lines begin at these offsets. To it a lone CR ends a line, and to the `view` tool it does not. */
  readonly #starts: number[];
  readonly #feeds: number[];

  constructor(content: string) {
    this.content = content;
    this.#starts = [0, ...Array.from(content.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length)];
    this.#feeds = findPositions(content, "\n");
  }

  /** A position past the end of its line, or of the text, means that end. */
  toOffset({ line, character }: Position): number {
    const start = this.#starts[line] ?? this.content.length;
    const next = this.#starts[line + 1];
    return Math.min(start + character, next === undefined ? this.content.length : next - 1);
  }

  toPosition(offset: number): Position {
    const line = countBelow(this.#starts, offset + 1) - 1;
    return { line, character: offset - (this.#starts[line] ?? 0) };
  }

  slice({ start, end }: Range): string {
    return this.content.slice(this.toOffset(start), this.toOffset(end));
  }

  /** Gives the line's number as the `view` tool counts it. */
  toLineNumber(position: Position): number {
    return countBelow(this.#feeds, this.toOffset(position)) + 1;
  }

  line(number: number): string {
    const start = number === 1 ? 0 : (this.#feeds[number - 2] ?? this.content.length) + 1;
    return this.content.slice(start, this.#feeds[number - 1]);
  }

  /** Finds where the name stands as a whole word. */
  findOccurrences(name: string): Position[] {
    const word = new RegExp(`(?<![\\p{ID_Continue}$])${RegExp.escape(name)}(?![\\p{ID_Continue}$])`, "gu");
    return Array.from(this.content.matchAll(word), ({ index }) => this.toPosition(index));
  }
}

function countBelow(ascending: number[], limit: number): number {
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((ascending[middle] ?? limit) < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Takes the constants of concealed files out of diagnostics, since a type checker quotes from other files. */
export class DiagnosticRedactor {
  readonly #concealed: string | undefined;
  /** The longest literal comes first, since one may hold another. */
  readonly #literals: string[];

  /** If the concealed texts are unknown, anything that is quoted may be from one. */
  constructor(concealed: string[] | undefined) {
    const literals = (concealed ?? []).flatMap((text) => text.match(LITERAL) ?? []).map((each) => each.slice(1, -1));
    this.#concealed = concealed?.join("\n").replace(ESCAPE, "\n");
    this.#literals = [...new Set(literals)]
      .filter((each) => each.length >= MIN_LITERAL_LENGTH)
      .sort((a, b) => b.length - a.length);
  }

  /** Whatever is in `own`, the text of the diagnosed file, is no secret and stays. */
  redact(message: string, own: string): string {
    let redacted = message.replace(PASSAGE, (passage) => (this.#isConcealed(passage, own) ? HIDDEN : passage));
    for (const literal of this.#literals) {
      if (redacted.includes(literal) && !own.includes(literal)) redacted = redacted.replaceAll(literal, HIDDEN);
    }
    return redacted;
  }

  #isConcealed(passage: string, own: string): boolean {
    const words = passage.replace(CUT_SHORT, "");
    if (passage.startsWith("\\") || !/[\p{L}\p{N}]/u.test(words)) return false;
    const whole = new RegExp(`(?<!\\w)${RegExp.escape(words)}${words === passage ? "(?!\\w)" : ""}`);
    return !whole.test(own) && (this.#concealed === undefined || whole.test(this.#concealed));
  }
}
