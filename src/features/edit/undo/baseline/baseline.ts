// A baseline is a record of what every file in a tree holds, kept up to date at a cost that follows the changes and not
// the tree. Whatever a command turns out to change has therefore been saved beforehand.
import { basename, dirname, sep } from "node:path";
import type { Attributes, FileChange, FileState, FolderMove, UnsavedChange } from "../../../../core/file-state.ts";
import { sha256 } from "../../../../core/hash.ts";
import { isWithin } from "../../../../core/paths.ts";
import { createYielder } from "../../../../core/waiting.ts";
import { type Git, isBlob } from "../../../../workspace/git.ts";
import { MAX_SNAPSHOT_BYTES } from "../../../../workspace/nodes.ts";
import { MAX_FILE_BYTES } from "../../../../workspace/read.ts";
import { readStats, toFileIdentity, toInodeIdentity, tryReadFile } from "../disk.ts";
import { ContentKeeper, PinnedFiles, rankFindings } from "./contents.ts";
import type { FileFinding } from "./files.ts";
import { GitObjects } from "./git.ts";
import type { Inotify, TreeActivity } from "./inotify.ts";
import { type FolderFinding, Scan } from "./scan.ts";
import { BaselineStore, type FileRow, type FolderRow, Tree } from "./store.ts";

/** One refresh puts at most this much into a session, which is within what sessions keep. */
const MAX_KEPT_BYTES = 1536 * 1024 * 1024;

export interface BaselineOptions {
  root: string;
  home: string;
  git: Git;
  /** These are bmo's own folders, which are never looked into. */
  avoid: string[];
}

/** An observer is told what a refresh finds to have changed. */
export interface Observer {
  keep: KeepContent;
  /** The baseline moves on only once this has returned, so a crash before that loses nothing. */
  record(differences: Differences): Promise<void>;
}

export interface Differences {
  changes: FileChange[];
  unsaved: UnsavedChange[];
  moved: FolderMove[];
  /** The changed files had these inodes before. A new file with one of them was moved from within sight. */
  inodes: Set<number>;
}

/** Stores a content for undo, and returns its hash. */
export type KeepContent = (bytes: Uint8Array) => string;

type Pause = ReturnType<typeof createYielder>;

export class Baseline {
  readonly #options: BaselineOptions;
  readonly #tree: Tree;
  readonly #inotify: Inotify | undefined;
  readonly #pins: PinnedFiles;
  readonly #objects: GitObjects;
  readonly #contents: ContentKeeper;
  #lastScanAt = 0;

  /** Without `inotify`, each refresh scans the whole tree. */
  constructor(options: BaselineOptions, store: BaselineStore, inotify: Inotify | undefined) {
    this.#options = options;
    this.#inotify = inotify;
    this.#tree = new Tree(options.root, store, inotify);
    this.#pins = new PinnedFiles(options.root);
    this.#objects = new GitObjects(this.#pins);
    this.#contents = new ContentKeeper(this.#tree, this.#objects, this.#pins);
  }

  get name(): string {
    return basename(this.#tree.store.file);
  }

  get clock(): number {
    return this.#tree.clock;
  }

  /** Lists the folders in which a change would go unseen. Caches and git's own do not count. */
  get unseenFolders(): string[] {
    const unseen = [...this.#tree.closed].filter(({ role, path }) => role === "unseen" && basename(path) !== ".git");
    return unseen.map(({ path }) => path);
  }

  /** Says what a refresh would make of a change at this path. */
  getCoverage(path: string): "saved" | "unsaved" | "unseen" | "cache" {
    const folder = isWithin(this.#options.root, path) ? this.#tree.findNearest(path) : undefined;
    if (folder?.role !== "open") return folder?.role ?? "unseen";
    const row = folder.path === dirname(path) ? this.#tree.store.findFile(folder.id, basename(path)) : undefined;
    return row?.source === null ? "unsaved" : "saved";
  }

  /** Lists what could not be brought back if this path were deleted, and with `isWhole`, all that it holds. */
  *listLostWith(path: string, isWhole: boolean): Generator<string> {
    const { store, folders } = this.#tree;
    const [top, parent] = [folders.get(path), folders.get(dirname(path))];
    const single = parent && store.findFile(parent.id, basename(path));
    if (single && !this.#contents.survivesDeletion(path, single)) yield path;
    for (const folder of top && isWhole ? this.#tree.walkBelow(top) : []) {
      if (folder.role === "unseen") yield folder.path;
      for (const row of store.listFiles(folder.id)) {
        if (!this.#contents.survivesDeletion(folder.path + sep + row.name, row)) yield folder.path + sep + row.name;
      }
    }
  }

  /** Keeps the kernel's queue of events short while a command runs. */
  collect(): void {
    this.#inotify?.collect();
  }

  /** Catches up with the tree. After a failure or an abort, the baseline can only be closed. One runs at a time. */
  async refresh(signal: AbortSignal, observer?: Observer): Promise<void> {
    const { store } = this.#tree;
    // Against a store that has been emptied, every file would look like the work of a command that a crash cut off.
    if (observer && this.#lastScanAt === 0 && this.#tree.folders.size === 0) throw new Error("the baseline is empty");
    const startedAt = Date.now();
    const activity = await this.#findActivity();
    if (activity.names.size + activity.trees.size + this.#tree.linked.size === 0)
      return observer?.record(createDifferences());

    const pause = createYielder(signal);
    const scan = new Scan({
      tree: this.#tree,
      repositories: { ...this.#options, objects: this.#objects },
      avoid: this.#options.avoid,
      isQuiet: !observer,
      lastScanAt: this.#lastScanAt,
      // A scan makes garbage far faster than the collector expects, which would double the memory in use.
      pause: () => pause()?.then(() => void Bun.gc(false)),
    });
    store.begin();
    await scan.run(activity);
    const finder = observer && new DifferenceFinder(this.#contents, observer.keep, scan.files, scan.folders);
    await this.#saveFindings(scan, finder, pause);
    await observer?.record(finder?.found ?? createDifferences());
    store.commit();
    this.#lastScanAt = startedAt;
  }

  /** Erases a store that cannot be trusted. Call it before `close`. */
  erase(): void {
    BaselineStore.erase(this.#tree.store.file);
  }

  close(): void {
    this.#inotify?.close();
    this.#pins.close();
    this.#tree.store.close();
  }

  /** Finds the places where the tree may differ from the baseline. */
  async #findActivity(): Promise<TreeActivity> {
    const { root, folders, unwatched, repositories } = this.#tree;
    const activity = this.#inotify?.take() ?? { names: new Map(), trees: new Set() };
    const stats = readStats(root);
    const isSameRoot = folders.get(root)?.identity === (stats && toInodeIdentity(root, stats));
    if (this.#lastScanAt === 0 || !isSameRoot) activity.trees.add(root);
    for (const path of unwatched) activity.trees.add(path);

    // Git may have begun to track what was taken for a cache, which changes nothing in the tree.
    for (const repository of repositories.values().filter(({ isStale }) => isStale)) {
      await repository.load();
      for (const path of repository.listFoldersWithCacheNames()) activity.trees.add(path);
      for (const { path, role, isTrackedOnly } of folders.values()) {
        if ((role === "cache" || isTrackedOnly) && repository.tracksBelow(path)) activity.trees.add(path);
      }
    }
    return activity;
  }

  async #saveFindings(scan: Scan, finder: DifferenceFinder | undefined, pause: Pause): Promise<void> {
    const usage = { startedAt: performance.now(), bytes: new Map() };
    const unreliable = new Set<number | undefined>();
    for (const finding of rankFindings(scan.files, scan.ignores)) {
      const bytes = this.#contents.read(finding, usage);
      finder?.addFile(finding, bytes);
      if (!this.#contents.save(finding, bytes, usage)) unreliable.add(finding.fresh?.folder);
      await pause();
    }
    for (const [folder, digest] of scan.digests) {
      if (!unreliable.has(folder.id)) this.#tree.store.putFolder(Object.assign(folder, { digest }));
    }
    this.#contents.trim();
  }
}

export function createDifferences(): Differences {
  return { changes: [], unsaved: [], moved: [], inodes: new Set() };
}

/** Turns what a scan found into changes that can be undone, renames, and losses. */
class DifferenceFinder {
  readonly found: Differences = createDifferences();
  readonly #contents: ContentKeeper;
  readonly #keep: KeepContent;
  /** These are the identities of what was renamed. */
  readonly #moved = new Set<string>();
  readonly #byPath = new Map<string, FileChange>();
  #keptBytes = 0;

  constructor(contents: ContentKeeper, keep: KeepContent, files: FileFinding[], folders: FolderFinding[]) {
    this.#contents = contents;
    this.#keep = keep;
    const isBulky = (row: FileRow): boolean => row.source === null || row.size > MAX_FILE_BYTES;
    const left = files.filter(({ old, fresh, isQuiet }) => !isQuiet && old && !fresh && isBulky(old));
    this.#findMoves(left, left.length > 0 ? files : [], toFileIdentity, () => false);
    const isClosed = (row: FolderRow | undefined): boolean => row !== undefined && row.role !== "open";
    const closed = folders.filter(({ old, fresh }) => isClosed(old ?? fresh));
    const isCache = ({ role }: FolderRow): boolean => role === "cache";
    this.#findMoves(closed, closed, ({ identity }) => identity, isCache);
    for (const folder of folders) this.#addFolder(folder);
  }

  /**
   * Adds a file's finding. Call it before the old content is replaced. `bytes` is the new content, if that has been
   * read.
   */
  addFile({ path, old, fresh, isQuiet, isMisnamed }: FileFinding, bytes: Buffer | undefined): void {
    if (old) this.found.inodes.add(old.inode);
    const only = old && fresh ? undefined : (old ?? fresh);
    if (isQuiet || (only && this.#moved.has(toFileIdentity(only)))) return;
    if (old && fresh && !old.source && toFileIdentity(old) === toFileIdentity(fresh) && old.mode === fresh.mode) return;

    if (old && fresh && hasSameMetadata(old, fresh) && isSameContent(old, fresh, bytes)) return;

    const isKnown = (row: FileRow | undefined, content: unknown): boolean => !row || row.source === "link" || !!content;
    const then = old && old.source !== "link" && this.#hasRoomFor(old) ? this.#contents.recall(path, old) : undefined;
    // A file that outgrows the limit on copies can still be put back, as long as redo can have what it became.
    const isReadable = fresh && fresh.source !== "link" && fresh.size <= (old ? MAX_SNAPSHOT_BYTES : MAX_FILE_BYTES);
    const isWanted = isReadable && isKnown(old, then) && !isMisnamed && this.#hasRoomFor(fresh);
    const now = isWanted ? (bytes ?? tryReadFile(path)) : undefined;
    if (then && now?.equals(then) && hasSameMetadata(old, fresh)) return;
    if (isKnown(old, then) && isKnown(fresh, now)) {
      this.#add({ path, before: this.#toState(old, then), after: this.#toState(fresh, now) });
    } else if (old && fresh) {
      this.found.unsaved.push({ path, how: fresh.size < old.size ? "shrunk" : "changed" });
    } else {
      this.found.unsaved.push({ path, how: old ? "deleted" : "created" });
    }
  }

  #findMoves<Row>(
    sources: { path: string; old: Row | undefined; fresh: Row | undefined }[],
    targets: typeof sources,
    getKey: (row: Row) => string,
    isCache: (row: Row) => boolean,
  ): void {
    const arrivals = new Map(targets.flatMap(({ path, old, fresh }) => (fresh && !old ? [[getKey(fresh), path]] : [])));
    for (const { path, old, fresh } of sources) {
      const target = old && !fresh ? arrivals.get(getKey(old)) : undefined;
      if (!old || target === undefined) continue;
      this.found.moved.push({ path, target, identity: getKey(old), isCache: isCache(old) });
      this.#moved.add(getKey(old));
    }
  }

  #addFolder({ path, old, fresh }: FolderFinding): void {
    const roles = [old?.role, fresh?.role];
    if (roles.includes("cache") || this.#moved.has((old ?? fresh)?.identity ?? "")) return;
    const toState = (row: FolderRow | undefined): FileState => (row ? { kind: "folder", ...toMetadata(row) } : null);
    if (!roles.includes("unseen") || (old && fresh)) {
      if (!hasSameMetadata(old, fresh)) this.#add({ path, before: toState(old), after: toState(fresh) });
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

  #toState(row: FileRow | undefined, bytes: Uint8Array | undefined): FileState {
    if (!row || !bytes) return row ? { kind: "link", target: row.content ?? "" } : null;
    this.#keptBytes += bytes.length;
    return { kind: "file", hash: this.#keep(bytes), ...toMetadata(row) };
  }
}

function hasSameMetadata(old: FileRow | FolderRow | undefined, fresh: FileRow | FolderRow | undefined): boolean {
  return old?.mode === fresh?.mode && old?.attributes === fresh?.attributes;
}

function toMetadata({ mode, attributes }: FileRow | FolderRow): { mode: number; attributes?: Attributes } {
  return attributes ? { mode, attributes: JSON.parse(attributes) } : { mode };
}

/** Says whether the old row stands for the content that is there now. */
function isSameContent(old: FileRow, fresh: FileRow, bytes: Buffer | undefined): boolean {
  if (old.source && old.source === fresh.source) return old.content === fresh.content;
  if (old.source === "git" && bytes) return isBlob(old.content ?? "", bytes);
  return old.source === "copy" && bytes !== undefined && sha256(bytes) === old.content;
}
