import { isUtf8 } from "node:buffer";
import { Problem } from "../../../core/errors.ts";
import { getAttributes } from "../../../core/file-state.ts";
import { sha256 } from "../../../core/hash.ts";
import type { EditorBuffers } from "../../../workspace/buffers.ts";
import { lineRuns } from "../../../workspace/diff.ts";
import { rewrite } from "../../../workspace/edit/edit.ts";
import { linesOf, withLineFeeds } from "../../../workspace/edit/lines.ts";
import type { Files, Replacement } from "../../../workspace/files.ts";
import { decodeText, encodeText, type FileText } from "../../../workspace/text.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

const BOM = "\ufeff";
const OWNER_WRITES = 0o200;
/** Escaped, a larger file might not fit in one message. */
const MAX_BYTES = 4 * 1024 * 1024;

interface Surroundings {
  covers(path: string): boolean;
  /** What the disk held before this session's latest changes to the file. */
  earlierContents(path: string): Uint8Array[];
  /** Whether the change that left this content is one of those, and none of them is missing. */
  isRecorded(path: string, hash: string): boolean;
  wasChangedByCommand(path: string): boolean;
  wasChangedSinceStart(path: string): boolean;
  versionsInGit(path: string): Promise<Uint8Array[]>;
  /** Keeps a copy of what the disk holds, and tells the user where. */
  setAside(path: string, saved: Uint8Array): void;
}

interface Content {
  /** What the user has, in the form that it would have on disk. */
  bytes: Uint8Array;
  /** The editor's own spelling of it. */
  buffer?: string;
}

/** Reads and writes text files through an editor, and leaves each write on the disk too, where commands look. */
export class BufferedFiles {
  readonly #workspace: Workspace;
  readonly #buffers: EditorBuffers;
  readonly #surroundings: Surroundings;
  /** For each file, the last text that its buffer is known to have started from. */
  readonly #bases = new Map<string, string>();
  /** For each file, the hash of a saved content with lines that its buffer is not known to have held. */
  readonly #doubted = new Map<string, string>();

  constructor(workspace: Workspace, buffers: EditorBuffers, surroundings: Surroundings) {
    this.#workspace = workspace;
    this.#buffers = buffers;
    this.#surroundings = surroundings;
  }

  async read(path: string): Promise<Uint8Array> {
    return (await this.#contentOf(path, await this.#workspace.files.read(path))).bytes;
  }

  async replace(order: Replacement): ReturnType<Files["replace"]> {
    const { files } = this.#workspace;
    const { path } = order;
    if (!this.#surroundings.covers(path)) return files.replace(order);
    const saved = await this.#saved(path);
    const old = saved && (await this.#contentOf(path, saved));
    if (hashOrNull(old?.bytes) !== order.expected) return "changed";

    const fresh = editable(order.bytes);
    if (!saved) await this.#requireNoDraft(path, fresh);
    if (saved && this.#doubted.get(path) === sha256(saved)) this.#surroundings.setAside(path, saved);
    const isWritable = ((await files.inspect(path))?.mode ?? OWNER_WRITES) & OWNER_WRITES;
    if (!this.#buffers.write || !fresh || (saved && !editable(saved)) || !isWritable) {
      const outcome = await files.replace({ ...order, expected: hashOrNull(saved) });
      if (old?.buffer !== undefined) this.#bases.set(path, plain(old.buffer));
      return outcome;
    }
    await this.#buffers.write(path, spelledLike(old?.buffer, fresh));
    return this.#save(order, fresh, saved);
  }

  /** Whatever the editor did about saving, the disk ends with the new text, its BOM and its line ends. */
  async #save(order: Replacement, fresh: FileText, before: Uint8Array | undefined): ReturnType<Files["replace"]> {
    const { files } = this.#workspace;
    const { path, mode, attributes } = order;
    const saved = await this.#saved(path);
    const expected = hashOrNull(saved);
    const theirs = saved && expected !== hashOrNull(before) && !order.exact ? editable(saved) : undefined;
    const sent = plain(fresh.exact);
    const text = theirs ? await this.#formatted(path, plain(theirs.exact), sent) : sent;
    const isAdapted = text !== sent;
    const bytes = isAdapted ? dressed(text, fresh) : order.bytes;
    this.#bases.set(path, text);

    const found = mode === undefined ? undefined : await files.inspect(path, true);
    const isAlike = mode === found?.mode && (!attributes || Bun.deepEquals(attributes, getAttributes(found)));
    const isDone = sha256(bytes) === expected && isAlike;
    const outcome = isDone ? "replaced" : await files.replace({ ...order, bytes, expected });
    return isAdapted ? "adapted" : outcome;
  }

  /** An editor that answers before it has finished saving leaves half a file for a moment, so its buffer decides. */
  async #formatted(path: string, onDisk: string, sent: string): Promise<string> {
    if (onDisk === sent) return sent;
    return plain((await this.#buffers.read?.(path).catch(() => undefined)) ?? onDisk);
  }

  async #saved(path: string): Promise<Uint8Array | undefined> {
    const { files } = this.#workspace;
    return (await files.status(path)) && files.read(path);
  }

  /** A buffer that differs from the disk is either ahead of it, or behind it, or both. */
  async #contentOf(path: string, saved: Uint8Array): Promise<Content> {
    const file = this.#surroundings.covers(path) ? editable(saved) : undefined;
    const buffer = file && (await this.#buffers.read?.(path));
    if (!file || buffer === undefined) return { bytes: saved };

    const [onDisk, inEditor] = [plain(file.exact), plain(buffer)];
    if (inEditor !== onDisk && this.#bases.get(path) !== onDisk) {
      const earlier = this.#earlierTexts(path);
      if (earlier.includes(inEditor)) return { bytes: saved, buffer };
      const toEarlier = Math.min(...earlier.map((text) => distance(text, inEditor)));
      const isAhead = this.#isAhead(path, saved, toEarlier - distance(onDisk, inEditor));
      if (!isAhead || (await this.#mayLackOthersLines(path, onDisk, inEditor, earlier))) {
        throw new Problem(
          `${this.#workspace.show(path)} has text on disk that differs from the editor's, and either may be the newer. ` +
            "Ask the user to save or reload it. A command can show what is on disk.",
        );
      }
      if (changedLines(onDisk, inEditor, "removed").size > 0) this.#doubted.set(path, sha256(saved));
    }
    if (inEditor === onDisk) this.#doubted.delete(path);
    this.#bases.set(path, onDisk);
    return { bytes: inEditor === onDisk ? saved : dressed(inEditor, file), buffer };
  }

  /**
   * Whether a buffer builds on what is saved, given by how many lines it is nearer to that than to any earlier text.
   * After the user's own save it does, unless there are signs against. After a command it takes proof.
   */
  #isAhead(path: string, saved: Uint8Array, nearerBy: number): boolean {
    if (!this.#surroundings.wasChangedByCommand(path)) return nearerBy >= 0;
    return nearerBy > 0 && this.#surroundings.isRecorded(path, sha256(saved));
  }

  /**
   * Whether the buffer lacks lines that another program may have put on the disk. No save by the user can be told from
   * such a write, so every line that is new since the texts that bmo knows counts. In a file that has lain unchanged
   * since bmo started, a line that the buffer has in another form is taken for the user's typing, unless git shows that
   * form to be the one which the disk's line took the place of.
   */
  async #mayLackOthersLines(path: string, onDisk: string, inEditor: string, earlier: string[]): Promise<boolean> {
    const lacked = changedLines(onDisk, inEditor, "removed");
    const lacksLinesSince = (text: string): boolean => !lacked.isDisjointFrom(changedLines(text, onDisk, "added"));
    if (this.#surroundings.wasChangedSinceStart(path))
      return lacksLinesSince(this.#bases.get(path) ?? earlier.at(-1) ?? "");
    if (lacked.size === 0) return false;

    const runs = lineRuns(closed(onDisk), closed(inEditor));
    if (runs.some((run, index) => run.removed && !runs[index + 1]?.added && !runs[index - 1]?.added)) return true;
    const own = changedLines(onDisk, inEditor, "added");
    const versions = (await this.#surroundings.versionsInGit(path)).flatMap((bytes) => editable(bytes)?.exact ?? []);
    return [...new Set(versions.map(plain))].some(
      (text) => lacksLinesSince(text) && !own.isDisjointFrom(changedLines(text, onDisk, "removed")),
    );
  }

  /** An editor can hold a file that has never been saved. Editors fail in many ways for one that they do not hold. */
  async #requireNoDraft(path: string, fresh: FileText | undefined): Promise<void> {
    const draft = plain((await this.#buffers.read?.(path).catch(() => undefined)) ?? "");
    if (!draft.trim() || draft === plain(fresh?.exact ?? "") || this.#earlierTexts(path).includes(draft)) return;
    throw new Problem(
      `${this.#workspace.show(path)} is open in the editor with text that was never saved, so nothing was written. ` +
        "Ask the user to save or close it.",
    );
  }

  #earlierTexts(path: string): string[] {
    const replaced = this.#surroundings.earlierContents(path).map((bytes) => editable(bytes)?.exact);
    return [this.#bases.get(path), ...replaced].filter((text) => text !== undefined).map(plain);
  }
}

/** Undefined for what cannot pass through an editor unharmed. */
function editable(bytes: Uint8Array): FileText | undefined {
  return bytes.length <= MAX_BYTES && isUtf8(bytes) ? decodeText(bytes) : undefined;
}

function hashOrNull(bytes: Uint8Array | undefined): string | null {
  return bytes ? sha256(bytes) : null;
}

/** Without what editors differ in: a BOM, and the kind of line end. */
function plain(text: string): string {
  return withLineFeeds(text.startsWith(BOM) ? text.slice(1) : text);
}

/** Plain text with the BOM and line ends of a file. */
function dressed(text: string, like: FileText): Uint8Array {
  return encodeText(rewrite(like, text).exact, like);
}

/** An editor that keeps the BOM and the returns out of its buffer adds them itself, so it must not be sent them. */
function spelledLike(buffer: string | undefined, { hasBom, exact }: FileText): string {
  const mark = hasBom && buffer?.startsWith(BOM) ? BOM : "";
  return mark + (buffer?.includes("\n") && !buffer.includes("\r") ? withLineFeeds(exact) : exact);
}

/** With a final line end, so that a last line is still the same one when more follow it. */
function closed(text: string): string {
  return text === "" || text.endsWith("\n") ? text : `${text}\n`;
}

function changedLines(from: string, to: string, how: "added" | "removed"): Set<string> {
  return new Set(lineRuns(closed(from), closed(to)).flatMap((run) => (run[how] ? linesOf(run.value) : [])));
}

/** In lines. */
function distance(from: string, to: string): number {
  const changed = lineRuns(from, to).filter(({ added, removed }) => added || removed);
  return changed.reduce((lines, { value }) => lines + value.replace(/\n$/, "").split("\n").length, 0);
}
