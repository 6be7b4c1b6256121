// Saves the content of the files that a scan found, and gives back what they held before.
import { basename, dirname } from "node:path";
import { sha256 } from "../../../../core/hash.ts";
import { isBlob } from "../../../../workspace/git.ts";
import { MAX_SNAPSHOT_BYTES } from "../../../../workspace/nodes.ts";
import { MAX_FILE_BYTES } from "../../../../workspace/read.ts";
import { contentOf, isTooFresh } from "./disk.ts";
import type { FileFinding } from "./file-rows.ts";
import type { GitObjects } from "./git-objects.ts";
import type { Ignores } from "./ignores.ts";
import type { Pins } from "./pins.ts";
import type { FileRow, Worth } from "./store.ts";
import type { Tree } from "./tree.ts";

const MIB = 1024 * 1024;
/** In order of value. Each kind has a budget of its own, so that a mass of one never crowds out another. */
const BUDGETS: Record<Worth, number> = {
  uncommitted: 1024 * MIB,
  untracked: 1024 * MIB,
  ignored: 512 * MIB,
  committed: 1024 * MIB,
};
const WORTHS = Object.keys(BUDGETS) as Worth[];
/** How long one look may spend on copying files that git does not track. The rest is left to the next process. */
const COPYING_MS = 10_000;

export interface Valued extends FileFinding {
  worth: Worth;
}

/** What one look has spent. */
export interface Spending {
  startedAt: number;
  bytes: Map<Worth, number>;
}

/** Deletions come first, which frees their room. Then the most valuable files, and of those the smallest. */
export function inOrderOfValue(findings: FileFinding[], ignores: Ignores): Valued[] {
  function worthOf({ path, fresh, tracked, isProven }: FileFinding): Worth {
    if (tracked || !fresh) return isProven ? "committed" : "uncommitted";
    return ignores.hasFile(path) ? "ignored" : "untracked";
  }
  const sizeOf = ({ fresh }: Valued): number => fresh?.size ?? -1;
  return findings
    .map((finding) => ({ ...finding, worth: worthOf(finding) }))
    .sort((a, b) => WORTHS.indexOf(a.worth) - WORTHS.indexOf(b.worth) || sizeOf(a) - sizeOf(b));
}

export class Contents {
  readonly #tree: Tree;
  readonly #objects: GitObjects;
  readonly #pins: Pins;
  readonly #copied = new Map<Worth, number>();

  constructor(tree: Tree, objects: GitObjects, pins: Pins) {
    this.#tree = tree;
    this.#objects = objects;
    this.#pins = pins;
    for (const worth of WORTHS) this.#copied.set(worth, tree.store.bytesCopied(worth));
  }

  /** Whether the file would come back if it were deleted. */
  survivesDeletion(path: string, row: FileRow): boolean {
    return row.size <= MAX_SNAPSHOT_BYTES && (row.source !== null || this.#pins.has(path));
  }

  /** What a file held when its row was written. */
  recall(path: string, row: FileRow): Uint8Array | undefined {
    if (row.size > MAX_SNAPSHOT_BYTES) return undefined;
    if (row.source === null) return this.#pins.read(path, row);
    if (row.source === "git") return asCheckedOut(this.#objects.read(row.content ?? ""), row.size);
    const bytes = this.#tree.store.readCopy(path);
    return bytes && sha256(bytes) === row.content ? bytes : undefined;
  }

  /** Reads a file that has no source yet, if it is worth it. A file that git holds too is only read, never copied. */
  read({ path, old, fresh, worth, isMisnamed }: Valued, spending: Spending): Buffer | undefined {
    if (!fresh || fresh.source || isMisnamed || fresh.size > MAX_FILE_BYTES) return undefined;
    const spent = spending.bytes.get(worth) ?? 0;
    // What found no room before gets only free room. What is new may push out a larger copy.
    const isRetry = old?.source === null && old.ctime === fresh.ctime;
    if (fresh.size + (isRetry ? this.#bytesOf(worth) : spent) > BUDGETS[worth]) return undefined;
    const isLate = performance.now() - spending.startedAt > COPYING_MS;
    return isLate && (worth === "untracked" || worth === "ignored") ? undefined : contentOf(path);
  }

  /** Stores the new row with these bytes, in place of the old. Returns whether the row can be relied on. */
  save(finding: Valued, bytes: Buffer | undefined, spending: Spending): boolean {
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
      this.#copied.set(worth, this.#bytesOf(worth) + bytes.length);
      spending.bytes.set(worth, (spending.bytes.get(worth) ?? 0) + bytes.length);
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
      while (this.#bytesOf(worth) > BUDGETS[worth]) {
        const path = store.largestCopy(worth) ?? "";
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

  #bytesOf(worth: Worth): number {
    return this.#copied.get(worth) ?? 0;
  }

  #deleteCopy(path: string): void {
    const deleted = this.#tree.store.deleteCopy(path);
    if (deleted) this.#copied.set(deleted.worth, this.#bytesOf(deleted.worth) - deleted.size);
  }
}

/** A file that was added under a setting which has since gone has CRLF where its blob has LF. Its size shows that. */
function asCheckedOut(blob: Buffer | undefined, size: number): Buffer | undefined {
  if (!blob || blob.length === size) return blob;
  const withReturns = Buffer.from(blob.toString("latin1").replaceAll("\n", "\r\n"), "latin1");
  return withReturns.length === size ? withReturns : undefined;
}
