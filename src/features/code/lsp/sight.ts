import type { AgentRuntime } from "../../../agent/index.ts";
import type { Place } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { formatSize, shorten } from "../../../core/format.ts";
import { isWithin } from "../../../core/paths.ts";
import { isConcealed } from "../../../policy/paths.ts";
import { withLineFeeds } from "../../../workspace/edit/lines.ts";
import { readIfPresent, requireText } from "../../../workspace/read.ts";
import { decodeText, type FileText } from "../../../workspace/text.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { Censor } from "./censor.ts";
import { Text } from "./text.ts";

const MAX_BYTES = 4 * 1024 * 1024;
const QUOTED_CHARACTERS = 200;
/** Past these, the concealed files count as unknown. */
const MOST_CONCEALED = { listed: 300_000, bytes: 16 * 1024 * 1024 };

/** The paths that a session has seen, changed and staged, the latest last. */
const touched: View<Record<"seen" | "changed" | "staged", Set<string>>> = {
  name: "touchedPaths",
  exactPaths: true,
  initial: () => ({ seen: new Set(), changed: new Set(), staged: new Set() }),
  on: {
    "file.seen": ({ seen }, sighting) => addLast(seen, [sighting]),
    "files.changed": ({ changed }, { changes }) => addLast(changed, changes),
    "staged.held": ({ staged }, { edits }) => addLast(staged, edits),
  },
};

function addLast(paths: Set<string>, more: { path: string }[]): void {
  for (const { path } of more) {
    paths.delete(path);
    paths.add(path);
  }
}

export interface Source {
  path: string;
  bytes: Uint8Array;
  file: FileText;
  text: Text;
}

/** The files as one call sees them, with staged edits and an editor's buffers. Each is read once. */
export class Sight {
  readonly workspace: Workspace;
  readonly seen: string[];
  readonly changed: string[];
  readonly staged: string[];
  readonly #agent: AgentRuntime;
  readonly #sources = new Map<string, Promise<Source | undefined>>();

  constructor(agent: AgentRuntime, session: Session, workspace: Workspace) {
    this.#agent = agent;
    this.workspace = workspace;
    this.seen = [...session.fold(touched).seen];
    this.changed = [...session.fold(touched).changed];
    this.staged = agent.rules.facts().staged ? [...agent.log.topOf(session).fold(touched).staged] : [];
  }

  /** Whether results must not so much as name it. */
  conceals(place: Place): boolean {
    return isConcealed(place, this.#agent.rules);
  }

  /** Whether policy would let it be read without a question. */
  isOpenToRead(place: Place): boolean {
    return isWithin(this.workspace.root, place.path) && !this.conceals(place);
  }

  /** Undefined if nothing is there. Throws for what a server cannot be given. */
  read(path: string): Promise<Source | undefined> {
    return this.#sources.getOrInsertComputed(path, async () => {
      const name = this.workspace.show(path);
      const bytes = await readIfPresent(this.workspace, path);
      if (!bytes) return undefined;
      if (bytes.length > MAX_BYTES) {
        throw new Problem(`${name} is over ${formatSize(MAX_BYTES)}, the limit for a language server. Use search.`);
      }
      const file = requireText(bytes, name, this.workspace.encodings.of(path));
      return { path, bytes, file, text: new Text(withLineFeeds(file.shown)) };
    });
  }

  /** Undefined too for what may not or cannot be read. */
  async textOf(path: string): Promise<Text | undefined> {
    const source = this.isOpenToRead({ path }) ? await this.read(path).catch(() => undefined) : undefined;
    return source?.text;
  }

  /** Whether a server that reads the file from the disk, as plain UTF-8, gets the same text. */
  async isAsOnDisk(path: string): Promise<boolean> {
    const source = await this.read(path).catch(() => undefined);
    const saved = await readIfPresent(this.#agent.workspace, path).catch(() => undefined);
    if (!source || !saved) return !source && !saved;
    // Servers differ on whether a stray CR ends a line.
    return Buffer.from(source.file.shown).equals(saved) && !source.text.content.includes("\r");
  }

  /** The files below a folder that hold these words, in any letter case unless they must be a whole name. */
  async holding(words: string, folder: string, signal: AbortSignal, isName = false): Promise<string[]> {
    const literal = words.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&");
    const pattern = isName ? `(^|\\W)${literal}(\\W|$)` : `(?i)${literal}`;
    const { hits } = await this.workspace.files.search({ path: folder, pattern }, signal);
    return [...new Set(hits.map(({ path }) => path))].filter((path) => this.isOpenToRead({ path })).sort();
  }

  /** Masked before it is cut, which could otherwise leave half a secret. */
  quote(words: string, length: number = QUOTED_CHARACTERS): string {
    return shorten(this.#agent.mask.text(words).trim(), length);
  }

  /** For the messages of servers that read these types of file, ignored ones included. */
  async censor(filetypes: string[], signal: AbortSignal): Promise<Censor> {
    if (this.#agent.rules.permissions.denied_paths.length === 0) return new Censor([]);
    const { root, files } = this.#agent.workspace;
    const glob = `{${[...new Set([...filetypes, "json"])].map((filetype) => `*.${filetype}`).join(",")}}`;
    const listing = await files.search(
      { path: root, glob, ignoresNothing: true, limit: MOST_CONCEALED.listed },
      signal,
    );
    if (!listing.complete) return new Censor(undefined);
    const texts: string[] = [];
    let room = MOST_CONCEALED.bytes;
    for (const { path } of listing.hits.filter((hit) => this.conceals(hit))) {
      // What bmo cannot read, a server cannot.
      const bytes = await files.read(path).catch(() => new Uint8Array());
      room -= bytes.length;
      if (room < 0) return new Censor(undefined);
      texts.push(decodeText(bytes)?.shown ?? "");
    }
    return new Censor(texts);
  }
}
