// Turns what a scan found into changes that can be undone, renames, and losses.
import type { Attributes, FileChange, FileState, FolderMove, UnsavedChange } from "../../../../core/file-state.ts";
import { sha256 } from "../../../../core/hash.ts";
import { isBlob } from "../../../../workspace/git.ts";
import { MAX_SNAPSHOT_BYTES } from "../../../../workspace/nodes.ts";
import { MAX_FILE_BYTES } from "../../../../workspace/read.ts";
import type { Contents } from "./contents.ts";
import { contentOf, fileIdentityOf } from "./disk.ts";
import type { FileFinding } from "./file-rows.ts";
import type { FolderFinding } from "./scan.ts";
import type { FileRow, FolderRow } from "./store.ts";

/** The most that one look puts into a session, which is within what sessions keep. */
const MAX_KEPT_BYTES = 1536 * 1024 * 1024;

export interface Differences {
  changes: FileChange[];
  unsaved: UnsavedChange[];
  moved: FolderMove[];
  /** The inodes that the changed files had before. A new file with one of them was moved from within sight. */
  inodes: Set<number>;
}

/** Stores a content for undo, and returns its hash. */
export type Keep = (bytes: Uint8Array) => string;

export function noDifferences(): Differences {
  return { changes: [], unsaved: [], moved: [], inodes: new Set() };
}

export class DifferenceFinder {
  readonly found: Differences = noDifferences();
  readonly #contents: Contents;
  readonly #keep: Keep;
  /** The identities of what was renamed. */
  readonly #moved = new Set<string>();
  readonly #byPath = new Map<string, FileChange>();
  #keptBytes = 0;

  constructor(contents: Contents, keep: Keep, files: FileFinding[], folders: FolderFinding[]) {
    this.#contents = contents;
    this.#keep = keep;
    const isBulky = (row: FileRow): boolean => row.source === null || row.size > MAX_FILE_BYTES;
    const left = files.filter(({ old, fresh, isQuiet }) => !isQuiet && old && !fresh && isBulky(old));
    this.#findMoves(left, left.length > 0 ? files : [], fileIdentityOf, () => false);
    const isClosed = (row: FolderRow | undefined): boolean => row !== undefined && row.role !== "open";
    const closed = folders.filter(({ old, fresh }) => isClosed(old ?? fresh));
    this.#findMoves(
      closed,
      closed,
      ({ identity }) => identity,
      ({ role }) => role === "cache",
    );
    for (const folder of folders) this.#addFolder(folder);
  }

  /** Call it before the old content is replaced. `bytes` is the new content, if that has been read. */
  addFile({ path, old, fresh, isQuiet, isMisnamed }: FileFinding, bytes: Buffer | undefined): void {
    if (old) this.found.inodes.add(old.inode);
    const only = old && fresh ? undefined : (old ?? fresh);
    if (isQuiet || (only && this.#moved.has(fileIdentityOf(only)))) return;
    if (old && fresh && !old.source && fileIdentityOf(old) === fileIdentityOf(fresh) && old.mode === fresh.mode) return;

    if (old && fresh && isAlike(old, fresh) && holds(old, fresh, bytes)) return;

    const isKnown = (row: FileRow | undefined, content: unknown): boolean => !row || row.source === "link" || !!content;
    const then = old && old.source !== "link" && this.#hasRoomFor(old) ? this.#contents.recall(path, old) : undefined;
    // A file that outgrows the limit on copies can still be put back, as long as redo can have what it became.
    const isReadable = fresh && fresh.source !== "link" && fresh.size <= (old ? MAX_SNAPSHOT_BYTES : MAX_FILE_BYTES);
    const isWanted = isReadable && isKnown(old, then) && !isMisnamed && this.#hasRoomFor(fresh);
    const now = isWanted ? (bytes ?? contentOf(path)) : undefined;
    if (then && now?.equals(then) && isAlike(old, fresh)) return;
    if (isKnown(old, then) && isKnown(fresh, now)) {
      this.#add({ path, before: this.#stateOf(old, then), after: this.#stateOf(fresh, now) });
    } else if (old && fresh) {
      this.found.unsaved.push({ path, how: fresh.size < old.size ? "shrunk" : "changed" });
    } else {
      this.found.unsaved.push({ path, how: old ? "deleted" : "created" });
    }
  }

  #findMoves<Row>(
    sources: { path: string; old: Row | undefined; fresh: Row | undefined }[],
    targets: typeof sources,
    identityOf: (row: Row) => string,
    isCache: (row: Row) => boolean,
  ): void {
    const arrivals = new Map(
      targets.flatMap(({ path, old, fresh }) => (fresh && !old ? [[identityOf(fresh), path]] : [])),
    );
    for (const { path, old, fresh } of sources) {
      const target = old && !fresh ? arrivals.get(identityOf(old)) : undefined;
      if (!old || target === undefined) continue;
      this.found.moved.push({ path, target, identity: identityOf(old), isCache: isCache(old) });
      this.#moved.add(identityOf(old));
    }
  }

  #addFolder({ path, old, fresh }: FolderFinding): void {
    const roles = [old?.role, fresh?.role];
    if (roles.includes("cache") || this.#moved.has((old ?? fresh)?.identity ?? "")) return;
    const stateOf = (row: FolderRow | undefined): FileState => (row ? { kind: "folder", ...traitsOf(row) } : null);
    if (!roles.includes("unseen") || (old && fresh)) {
      if (!isAlike(old, fresh)) this.#add({ path, before: stateOf(old), after: stateOf(fresh) });
    } else {
      this.found.unsaved.push({ path, how: old ? "deleted" : "created" });
    }
  }

  /** A file that took a folder's place, or the reverse, is found as one thing that went and one that came. */
  #add(change: FileChange): void {
    const other = this.#byPath.get(change.path);
    if (other) Object.assign(other, { before: other.before ?? change.before, after: other.after ?? change.after });
    else this.found.changes.push(this.#byPath.getOrInsert(change.path, change));
  }

  #hasRoomFor({ size }: FileRow): boolean {
    return this.#keptBytes + size <= MAX_KEPT_BYTES;
  }

  #stateOf(row: FileRow | undefined, bytes: Uint8Array | undefined): FileState {
    if (!row || !bytes) return row ? { kind: "link", target: row.content ?? "" } : null;
    this.#keptBytes += bytes.length;
    return { kind: "file", hash: this.#keep(bytes), ...traitsOf(row) };
  }
}

function isAlike(old: FileRow | FolderRow | undefined, fresh: FileRow | FolderRow | undefined): boolean {
  return old?.mode === fresh?.mode && old?.attributes === fresh?.attributes;
}

function traitsOf({ mode, attributes }: FileRow | FolderRow): { mode: number; attributes?: Attributes } {
  return attributes ? { mode, attributes: JSON.parse(attributes) } : { mode };
}

/** Whether the old row stands for the content that is there now. */
function holds(old: FileRow, fresh: FileRow, bytes: Buffer | undefined): boolean {
  if (old.source && old.source === fresh.source) return old.content === fresh.content;
  if (old.source === "git" && bytes) return isBlob(old.content ?? "", bytes);
  return old.source === "copy" && bytes !== undefined && sha256(bytes) === old.content;
}
