// An editor's buffer and the disk can each hold text that the other lacks. This file decides which to trust.
import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { Problem } from "../../../core/errors.ts";
import { getAttributes } from "../../../core/file-state.ts";
import { sha256 } from "../../../core/hash.ts";
import { rewriteText } from "../../../workspace/edit/replace.ts";
import type { EditorBuffers, Files, Replacement } from "../../../workspace/files.ts";
import { Git } from "../../../workspace/git.ts";
import { diffByLine, splitFileLines, withLineFeeds } from "../../../workspace/lines.ts";
import { decodeFileText, encodeFileText, type FileText } from "../../../workspace/text.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

const BOM = "\ufeff";
const OWNER_WRITES = 0o200;
/** A larger file might not fit in one message once it is escaped. */
const MAX_BYTES = 4 * 1024 * 1024;

const MAX_COMMITS = 10;

interface BufferContext {
  covers(path: string): boolean;
  /** Lists what the disk held before this session's latest changes to the file. */
  listEarlierContents(path: string): Uint8Array[];
  /** Says whether the change that left this content is this session's, and none of the earlier contents is missing. */
  isRecorded(path: string, hash: string): boolean;
  wasChangedByCommand(path: string): boolean;
  /** Keeps a copy of what the disk holds, and tells the user where. */
  backUp(path: string, saved: Uint8Array): void;
}

interface Content {
  /** This is what the user has, in the form that it would have on disk. */
  bytes: Uint8Array;
  /** This is the same text exactly as the editor gave it. */
  buffer?: string;
}

/** Reads and writes text files through an editor, and leaves each write on the disk too, where commands look. */
export class BufferedFiles {
  readonly #workspace: Workspace;
  readonly #buffers: EditorBuffers;
  readonly #context: BufferContext;
  /** This holds, for each file, the last text that its buffer is known to have started from. */
  readonly #bases = new Map<string, string>();
  /** This holds, for each file, the hash of a saved content with lines that its buffer is not known to have held. */
  readonly #doubted = new Map<string, string>();

  constructor(workspace: Workspace, buffers: EditorBuffers, context: BufferContext) {
    this.#workspace = workspace;
    this.#buffers = buffers;
    this.#context = context;
  }

  async read(path: string): Promise<Uint8Array> {
    return (await this.#readContent(path, await this.#workspace.files.read(path))).bytes;
  }

  async replace(replacement: Replacement): ReturnType<Files["replace"]> {
    const { files } = this.#workspace;
    const { path } = replacement;
    if (!this.#context.covers(path)) return files.replace(replacement);
    const saved = await this.#readSaved(path);
    const old = saved && (await this.#readContent(path, saved));
    if (hashOrNull(old?.bytes) !== replacement.expected) return "changed";

    const fresh = decodeEditable(replacement.bytes);
    if (!saved) await this.#requireNoUnsavedText(path, fresh);
    if (saved && this.#doubted.get(path) === sha256(saved)) this.#context.backUp(path, saved);
    const isWritable = ((await files.inspect(path))?.mode ?? OWNER_WRITES) & OWNER_WRITES;
    if (!this.#buffers.write || !fresh || (saved && !decodeEditable(saved)) || !isWritable) {
      const outcome = await files.replace({ ...replacement, expected: hashOrNull(saved) });
      if (old?.buffer !== undefined) this.#bases.set(path, normalize(old.buffer));
      return outcome;
    }
    await this.#buffers.write(path, toBufferText(old?.buffer, fresh));
    return this.#save(replacement, fresh, saved);
  }

  /** Whatever the editor did about saving, the disk ends with the new text, its BOM and its line ends. */
  async #save(replacement: Replacement, fresh: FileText, before: Uint8Array | undefined): ReturnType<Files["replace"]> {
    const { files } = this.#workspace;
    const { path, mode, attributes } = replacement;
    const saved = await this.#readSaved(path);
    const expected = hashOrNull(saved);
    const theirs = saved && expected !== hashOrNull(before) && !replacement.exact ? decodeEditable(saved) : undefined;
    const sent = normalize(fresh.exact);
    const text = theirs ? await this.#readFormatted(path, normalize(theirs.exact), sent) : sent;
    const isAdapted = text !== sent;
    const bytes = isAdapted ? encodeLike(text, fresh) : replacement.bytes;
    this.#bases.set(path, text);

    const found = mode === undefined ? undefined : await files.inspect(path, true);
    const isAlike = mode === found?.mode && (!attributes || Bun.deepEquals(attributes, getAttributes(found)));
    const isDone = sha256(bytes) === expected && isAlike;
    const outcome = isDone ? "replaced" : await files.replace({ ...replacement, bytes, expected });
    return isAdapted ? "adapted" : outcome;
  }

  /** An editor that answers before it has finished saving leaves half a file for a moment, so its buffer decides. */
  async #readFormatted(path: string, onDisk: string, sent: string): Promise<string> {
    if (onDisk === sent) return sent;
    return normalize((await this.#buffers.read?.(path).catch(() => undefined)) ?? onDisk);
  }

  async #readSaved(path: string): Promise<Uint8Array | undefined> {
    const { files } = this.#workspace;
    return (await files.status(path)) && files.read(path);
  }

  /** A buffer that differs from the disk is either ahead of it, or behind it, or both. */
  async #readContent(path: string, saved: Uint8Array): Promise<Content> {
    const file = this.#context.covers(path) ? decodeEditable(saved) : undefined;
    const buffer = file && (await this.#buffers.read?.(path));
    if (!file || buffer === undefined) return { bytes: saved };

    const [onDisk, inEditor] = [normalize(file.exact), normalize(buffer)];
    if (inEditor !== onDisk && this.#bases.get(path) !== onDisk) {
      const earlier = this.#listEarlierTexts(path);
      if (earlier.includes(inEditor)) return { bytes: saved, buffer };
      const toEarlier = Math.min(...earlier.map((text) => countChangedLines(text, inEditor)));
      const isAhead = this.#isAhead(path, saved, toEarlier - countChangedLines(onDisk, inEditor));
      if (!isAhead || (await this.#mayLackOthersLines(path, onDisk, inEditor, earlier))) {
        throw new Problem(
          `${this.#workspace.show(path)} has text on disk that differs from the editor's, and either may be the newer. ` +
            "Ask the user to save or reload it. A command can show what is on disk.",
        );
      }
      if (findChangedLines(onDisk, inEditor, "removed").size > 0) this.#doubted.set(path, sha256(saved));
    }
    if (inEditor === onDisk) this.#doubted.delete(path);
    this.#bases.set(path, onDisk);
    return { bytes: inEditor === onDisk ? saved : encodeLike(inEditor, file), buffer };
  }

  /**
   * Says whether a buffer builds on what is saved, given by how many lines it is nearer to that than to any earlier
   * text. After the user's own save it does, unless there are signs against. After a command it takes proof.
   */
  #isAhead(path: string, saved: Uint8Array, nearerBy: number): boolean {
    if (!this.#context.wasChangedByCommand(path)) return nearerBy >= 0;
    return nearerBy > 0 && this.#context.isRecorded(path, sha256(saved));
  }

  /**
   * Says whether the buffer lacks lines that another program may have put on the disk. No save by the user can be told
   * from such a write, so every line that is new since the texts that bmo knows counts. In a file that has lain
   * unchanged since bmo started, a line that the buffer has in another form is taken for the user's typing, unless git
   * shows that form to be the one which the disk's line took the place of.
   */
  async #mayLackOthersLines(path: string, onDisk: string, inEditor: string, earlier: string[]): Promise<boolean> {
    const lacked = findChangedLines(onDisk, inEditor, "removed");
    const lacksLinesSince = (text: string): boolean => !lacked.isDisjointFrom(findChangedLines(text, onDisk, "added"));
    const wasChangedSinceStart = statSync(path).ctimeMs >= performance.timeOrigin;
    if (wasChangedSinceStart) return lacksLinesSince(this.#bases.get(path) ?? earlier.at(-1) ?? "");
    if (lacked.size === 0) return false;

    const runs = diffByLine(addFinalNewline(onDisk), addFinalNewline(inEditor));
    if (runs.some((run, index) => run.removed && !runs[index + 1]?.added && !runs[index - 1]?.added)) return true;
    const own = findChangedLines(onDisk, inEditor, "added");
    const versions = (await readGitVersions(this.#workspace.root, path)).flatMap(
      (bytes) => decodeEditable(bytes)?.exact ?? [],
    );
    return [...new Set(versions.map(normalize))].some(
      (text) => lacksLinesSince(text) && !own.isDisjointFrom(findChangedLines(text, onDisk, "removed")),
    );
  }

  /** An editor can hold a file that has never been saved. Editors fail in many ways for one that they do not hold. */
  async #requireNoUnsavedText(path: string, fresh: FileText | undefined): Promise<void> {
    const unsaved = normalize((await this.#buffers.read?.(path).catch(() => undefined)) ?? "");
    if (!unsaved.trim() || unsaved === normalize(fresh?.exact ?? "") || this.#listEarlierTexts(path).includes(unsaved))
      return;
    throw new Problem(
      `${this.#workspace.show(path)} is open in the editor with text that was never saved, so nothing was written. ` +
        "Ask the user to save or close it.",
    );
  }

  #listEarlierTexts(path: string): string[] {
    const replaced = this.#context.listEarlierContents(path).map((bytes) => decodeEditable(bytes)?.exact);
    return [this.#bases.get(path), ...replaced].filter((text) => text !== undefined).map(normalize);
  }
}

/** Returns undefined for a file that cannot pass through an editor unharmed. */
function decodeEditable(bytes: Uint8Array): FileText | undefined {
  return bytes.length <= MAX_BYTES && isUtf8(bytes) ? decodeFileText(bytes) : undefined;
}

function hashOrNull(bytes: Uint8Array | undefined): string | null {
  return bytes ? sha256(bytes) : null;
}

/** Removes what editors differ in: a BOM, and the kind of line end. */
function normalize(text: string): string {
  return withLineFeeds(text.startsWith(BOM) ? text.slice(1) : text);
}

/** Encodes normalized text with the BOM and line ends of a file. */
function encodeLike(text: string, like: FileText): Uint8Array {
  return encodeFileText(rewriteText(like, text).exact, like);
}

/** An editor that keeps the BOM and the returns out of its buffer adds them itself, so it must not be sent them. */
function toBufferText(buffer: string | undefined, { hasBom, exact }: FileText): string {
  const mark = hasBom && buffer?.startsWith(BOM) ? BOM : "";
  return mark + (buffer?.includes("\n") && !buffer.includes("\r") ? withLineFeeds(exact) : exact);
}

/** A final line end keeps the last line the same when more lines follow it. */
function addFinalNewline(text: string): string {
  return text === "" || text.endsWith("\n") ? text : `${text}\n`;
}

function findChangedLines(from: string, to: string, how: "added" | "removed"): Set<string> {
  const runs = diffByLine(addFinalNewline(from), addFinalNewline(to));
  return new Set(runs.flatMap((run) => (run[how] ? splitFileLines(run.value) : [])));
}

/** Counts the lines that differ between two texts. */
function countChangedLines(from: string, to: string): number {
  const changed = diffByLine(from, to).filter(({ added, removed }) => added || removed);
  return changed.reduce((lines, { value }) => lines + value.replace(/\n$/, "").split("\n").length, 0);
}

/** Reads the file from the index and its latest commits, including stashes and branches that were checked out. */
async function readGitVersions(root: string, path: string): Promise<Uint8Array[]> {
  const { PATH = "", HOME = "" } = process.env;
  const repository = new Git(root, { PATH, HOME, GIT_ALLOW_PROTOCOL: "none" });
  if (!repository.isPresent) return [];
  const [git, name] = [repository.at(dirname(path)), `./${basename(path)}`];
  const listed = await git.attempt(["rev-list", `--max-count=${MAX_COMMITS}`, "--reflog", "HEAD", "--", name]);
  const revisions = ["", "HEAD", ...(listed?.toString().match(/\w+/g) ?? [])];
  const blobs = await Promise.all(
    revisions.map((revision) => git.attempt(["cat-file", "blob", `${revision}:${name}`])),
  );
  return blobs.filter((blob) => blob !== undefined);
}
