// Keeps the content of the files that a scan found, as a git blob, a copy or an open descriptor, and gives back what
// they held before.
import { closeSync, fstatSync, openSync } from "node:fs";
import { basename, dirname } from "node:path";
import { tryOrUndefined } from "../../../../core/errors.ts";
import { sha256 } from "../../../../core/hash.ts";
import { isBlob } from "../../../../workspace/git.ts";
import { MAX_SNAPSHOT_BYTES } from "../../../../workspace/nodes.ts";
import { MAX_FILE_BYTES } from "../../../../workspace/read.ts";
import { isRemote, isTooFresh, READ_ONLY, readAt, readTextOrEmpty, tryReadFile } from "../disk.ts";
import type { FileFinding, IgnoreRules } from "./files.ts";
import type { GitObjects } from "./git.ts";
import type { FileRow, Tree, Worth } from "./store.ts";

const MIB = 1024 * 1024;
/** The most valuable kind comes first. Each has a budget of its own, so that a mass of one never crowds out another. */
const BUDGETS: Record<Worth, number> = {
  uncommitted: 1024 * MIB,
  untracked: 1024 * MIB,
  ignored: 512 * MIB,
  committed: 1024 * MIB,
};
const WORTHS = Object.keys(BUDGETS) as Worth[];
/** One refresh may spend this long on copying files that git does not track. The rest is left to the next process. */
const COPYING_MS = 10_000;

/** Where the limit on open files cannot be read, this many are safe. */
const MODEST_LIMIT = 4000;

/** Every tree in this process draws on the one limit, and half of it is left for everything else. */
let available: number | undefined;

interface RankedFinding extends FileFinding {
  worth: Worth;
}

/** Counts the time and the bytes that one refresh has spent on copies. */
interface CopyUsage {
  startedAt: number;
  bytes: Map<Worth, number>;
}

export class ContentKeeper {
  readonly #tree: Tree;
  readonly #objects: GitObjects;
  readonly #pins: PinnedFiles;
  readonly #copied = new Map<Worth, number>();

  constructor(tree: Tree, objects: GitObjects, pins: PinnedFiles) {
    this.#tree = tree;
    this.#objects = objects;
    this.#pins = pins;
    for (const worth of WORTHS) this.#copied.set(worth, tree.store.sumCopiedBytes(worth));
  }

  /** Says whether the file would come back if it were deleted. */
  survivesDeletion(path: string, row: FileRow): boolean {
    return row.size <= MAX_SNAPSHOT_BYTES && (row.source !== null || this.#pins.has(path));
  }

  /** Returns what a file held when its row was written. */
  recall(path: string, row: FileRow): Uint8Array | undefined {
    if (row.size > MAX_SNAPSHOT_BYTES) return undefined;
    if (row.source === null) return this.#pins.read(path, row);
    if (row.source === "git") return toCheckedOut(this.#objects.read(row.content ?? ""), row.size);
    const bytes = this.#tree.store.readCopy(path);
    return bytes && sha256(bytes) === row.content ? bytes : undefined;
  }

  /** Reads a file that has no source yet, if it is worth it. A file that git holds too is only read, never copied. */
  read({ path, old, fresh, worth, isMisnamed }: RankedFinding, usage: CopyUsage): Buffer | undefined {
    if (!fresh || fresh.source || isMisnamed || fresh.size > MAX_FILE_BYTES) return undefined;
    const spent = usage.bytes.get(worth) ?? 0;
    // What found no room before gets only free room. What is new may push out a larger copy.
    const isRetry = old?.source === null && old.ctime === fresh.ctime;
    if (fresh.size + (isRetry ? this.#getCopiedBytes(worth) : spent) > BUDGETS[worth]) return undefined;
    const isLate = performance.now() - usage.startedAt > COPYING_MS;
    return isLate && (worth === "untracked" || worth === "ignored") ? undefined : tryReadFile(path);
  }

  /** Stores the new row with these bytes, in place of the old. Returns whether the row can be relied on. */
  save(finding: RankedFinding, bytes: Buffer | undefined, usage: CopyUsage): boolean {
    const { path, old, fresh, tracked, worth } = finding;
    const { store } = this.#tree;
    this.#pins.release(path);
    if (fresh && bytes) {
      const isInGit = tracked?.isPinned && isBlob(tracked.id, bytes);
      Object.assign(fresh, { source: isInGit ? "git" : "copy", content: isInGit ? tracked.id : sha256(bytes) });
      // A file that was written while it was read is read again.
      Object.assign(fresh, { size: bytes.length, unsure: Number(isTooFresh(fresh.ctime)) });
    }
    const isCopied = fresh?.source === "copy" && old?.source === "copy" && old.content === fresh.content;
    if (old?.source === "copy" && !isCopied) this.#deleteCopy(path);
    if (bytes && fresh?.source === "copy" && !isCopied) {
      store.putCopy(path, worth, bytes);
      this.#copied.set(worth, this.#getCopiedBytes(worth) + bytes.length);
      usage.bytes.set(worth, (usage.bytes.get(worth) ?? 0) + bytes.length);
    }
    if (fresh) store.putFile(fresh);
    else if (old) store.deleteFile(old);
    if (fresh?.source === null) this.#pins.pin(path);
    return !fresh || (fresh.source !== null && !fresh.unsure);
  }

  /** Gives up the largest copies of each kind that is over its budget. */
  trim(): void {
    const { store, folders } = this.#tree;
    for (const worth of WORTHS) {
      while (this.#getCopiedBytes(worth) > BUDGETS[worth]) {
        const path = store.findLargestCopy(worth) ?? "";
        const folder = folders.get(dirname(path));
        const row = folder && store.findFile(folder.id, basename(path));
        this.#deleteCopy(path);
        if (!folder || !row) continue;
        store.putFile({ ...row, source: null, content: null });
        store.putFolder(Object.assign(folder, { digest: null }));
        this.#pins.pin(path);
      }
    }
  }

  #getCopiedBytes(worth: Worth): number {
    return this.#copied.get(worth) ?? 0;
  }

  #deleteCopy(path: string): void {
    const deleted = this.#tree.store.deleteCopy(path);
    if (deleted) this.#copied.set(deleted.worth, this.#getCopiedBytes(deleted.worth) - deleted.size);
  }
}

/** Sorts deletions first, which frees their room. Then come the most valuable files, and of those the smallest. */
export function rankFindings(findings: FileFinding[], ignores: IgnoreRules): RankedFinding[] {
  function classify({ path, fresh, tracked, isProven }: FileFinding): Worth {
    if (tracked || !fresh) return isProven ? "committed" : "uncommitted";
    return ignores.hasFile(path) ? "ignored" : "untracked";
  }
  const getSize = ({ fresh }: RankedFinding): number => fresh?.size ?? -1;
  return findings
    .map((finding) => ({ ...finding, worth: classify(finding) }))
    .sort((a, b) => WORTHS.indexOf(a.worth) - WORTHS.indexOf(b.worth) || getSize(a) - getSize(b));
}

/** A file that was added under a setting which has since gone has CRLF where its blob has LF. Its size shows that. */
function toCheckedOut(blob: Buffer | undefined, size: number): Buffer | undefined {
  if (!blob || blob.length === size) return blob;
  const withReturns = Buffer.from(blob.toString("latin1").replaceAll("\n", "\r\n"), "latin1");
  return withReturns.length === size ? withReturns : undefined;
}

function readOpenFileLimit(): number {
  return Number(/^Max open files +(\d+)/m.exec(readTextOrEmpty("/proc/self/limits"))?.[1] ?? MODEST_LIMIT);
}

/** Holds files open, which keeps their content at no cost in disk or time if a command deletes them. */
export class PinnedFiles {
  readonly #descriptors = new Map<string, number>();
  readonly #isPossible: boolean;

  constructor(root: string) {
    this.#isPossible = process.platform !== "win32" && !isRemote(root);
  }

  /** Returns the descriptor of the file as it was when first pinned, or undefined if it cannot be held. */
  pin(path: string): number | undefined {
    available ??= readOpenFileLimit() / 2;
    if (this.#descriptors.has(path) || !this.#isPossible || available < 1) return this.#descriptors.get(path);
    const descriptor = tryOrUndefined(() => openSync(path, READ_ONLY));
    if (descriptor === undefined) return undefined;
    this.#descriptors.set(path, descriptor);
    available--;
    return descriptor;
  }

  has(path: string): boolean {
    return this.#descriptors.has(path);
  }

  /** Reads a pinned file, unless it has been written to since it had this size and time. */
  read(path: string, { size, mtime }: { size: number; mtime: number }): Buffer | undefined {
    const descriptor = this.#descriptors.get(path);
    if (descriptor === undefined) return undefined;
    const stats = fstatSync(descriptor);
    return stats.size === size && stats.mtimeMs === mtime ? readAt(descriptor, 0, size) : undefined;
  }

  release(path: string): void {
    const descriptor = this.#descriptors.get(path);
    if (descriptor === undefined) return;
    closeSync(descriptor);
    this.#descriptors.delete(path);
    available = (available ?? 0) + 1;
  }

  close(): void {
    for (const path of this.#descriptors.keys()) this.release(path);
  }
}
