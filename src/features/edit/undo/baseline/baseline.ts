// A record of what every file in a tree holds, kept up to date at a cost that follows the changes and not the tree.
// Whatever a command turns out to change has therefore been saved beforehand.
import { basename, dirname, sep } from "node:path";
import { isWithin } from "../../../../core/paths.ts";
import { createYielder } from "../../../../core/waiting.ts";
import type { Git } from "../../../../workspace/git.ts";
import { Contents, inOrderOfValue } from "./contents.ts";
import { DifferenceFinder, type Differences, type Keep, noDifferences } from "./differences.ts";
import { identityOf, statsOf } from "./disk.ts";
import { GitObjects } from "./git-objects.ts";
import type { Activity, Inotify } from "./inotify.ts";
import { Pins } from "./pins.ts";
import { Scan } from "./scan.ts";
import { BaselineStore } from "./store.ts";
import { Tree } from "./tree.ts";

export interface BaselineParts {
  root: string;
  home: string;
  git: Git;
  /** bmo's own folders, which are never looked into. */
  avoid: string[];
}

/** Whoever wants to know what has changed. */
export interface Observer {
  keep: Keep;
  /** The baseline moves on only once this has returned, so a crash before that loses nothing. */
  record(differences: Differences): Promise<void>;
}

export class Baseline {
  readonly #parts: BaselineParts;
  readonly #tree: Tree;
  readonly #inotify: Inotify | undefined;
  readonly #pins: Pins;
  readonly #objects: GitObjects;
  readonly #contents: Contents;
  #lastScanAt = 0;

  /** Without `inotify`, each refresh scans the whole tree. */
  constructor(parts: BaselineParts, store: BaselineStore, inotify: Inotify | undefined) {
    this.#parts = parts;
    this.#inotify = inotify;
    this.#tree = new Tree(parts.root, store, inotify);
    this.#pins = new Pins(parts.root);
    this.#objects = new GitObjects(this.#pins);
    this.#contents = new Contents(this.#tree, this.#objects, this.#pins);
  }

  get name(): string {
    return basename(this.#tree.store.file);
  }

  get clock(): number {
    return this.#tree.clock;
  }

  /** The folders in which a change would go unseen. Caches and git's own do not count. */
  get unseenFolders(): string[] {
    const unseen = [...this.#tree.closed].filter(({ role, path }) => role === "unseen" && basename(path) !== ".git");
    return unseen.map(({ path }) => path);
  }

  /** What a refresh would make of a change at this path. */
  coverOf(path: string): "saved" | "unsaved" | "unseen" | "cache" {
    const folder = isWithin(this.#parts.root, path) ? this.#tree.nearest(path) : undefined;
    if (folder?.role !== "open") return folder?.role ?? "unseen";
    const row = folder.path === dirname(path) ? this.#tree.store.findFile(folder.id, basename(path)) : undefined;
    return row?.source === null ? "unsaved" : "saved";
  }

  /** What could not be brought back if this path were deleted, and with `isWhole`, all that it holds. */
  *lostWith(path: string, isWhole: boolean): Generator<string> {
    const { store, folders } = this.#tree;
    const [top, parent] = [folders.get(path), folders.get(dirname(path))];
    const single = parent && store.findFile(parent.id, basename(path));
    if (single && !this.#contents.survivesDeletion(path, single)) yield path;
    for (const folder of top && isWhole ? this.#tree.below(top) : []) {
      if (folder.role === "unseen") yield folder.path;
      for (const row of store.filesIn(folder.id)) {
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
    const activity = await this.#activity();
    if (activity.names.size + activity.trees.size + this.#tree.linked.size === 0)
      return observer?.record(noDifferences());

    const pause = createYielder(signal);
    const scan = new Scan({
      tree: this.#tree,
      repositories: { ...this.#parts, objects: this.#objects },
      avoid: this.#parts.avoid,
      isQuiet: !observer,
      lastScanAt: this.#lastScanAt,
      // A scan makes garbage far faster than the collector expects, which would double the memory in use.
      pause: () => pause()?.then(() => void Bun.gc(false)),
    });
    store.begin();
    await scan.run(activity);
    const finder = observer && new DifferenceFinder(this.#contents, observer.keep, scan.files, scan.folders);
    await this.#settle(scan, finder, pause);
    await observer?.record(finder?.found ?? noDifferences());
    store.commit();
    this.#lastScanAt = startedAt;
  }

  /** Call it before `close`, for a store that cannot be trusted. */
  erase(): void {
    BaselineStore.erase(this.#tree.store.file);
  }

  close(): void {
    this.#inotify?.close();
    this.#pins.close();
    this.#tree.store.close();
  }

  /** Where the tree may differ from the baseline. */
  async #activity(): Promise<Activity> {
    const { root, folders, unwatched, repositories } = this.#tree;
    const activity = this.#inotify?.take() ?? { names: new Map(), trees: new Set() };
    const stats = statsOf(root);
    const isSameRoot = folders.get(root)?.identity === (stats && identityOf(root, stats));
    if (this.#lastScanAt === 0 || !isSameRoot) activity.trees.add(root);
    for (const path of unwatched) activity.trees.add(path);

    // Git may have begun to track what was taken for a cache, which changes nothing in the tree.
    for (const repository of repositories.values().filter(({ isStale }) => isStale)) {
      await repository.load();
      for (const path of repository.foldersWithCacheNames()) activity.trees.add(path);
      for (const { path, role, isTrackedOnly } of folders.values()) {
        if ((role === "cache" || isTrackedOnly) && repository.tracksBelow(path)) activity.trees.add(path);
      }
    }
    return activity;
  }

  async #settle(
    scan: Scan,
    finder: DifferenceFinder | undefined,
    pause: () => Promise<void> | undefined,
  ): Promise<void> {
    const spending = { startedAt: performance.now(), bytes: new Map() };
    const unreliable = new Set<number | undefined>();
    for (const finding of inOrderOfValue(scan.files, scan.ignores)) {
      const bytes = this.#contents.read(finding, spending);
      finder?.addFile(finding, bytes);
      if (!this.#contents.save(finding, bytes, spending)) unreliable.add(finding.fresh?.folder);
      await pause();
    }
    for (const [folder, digest] of scan.digests) {
      if (!unreliable.has(folder.id)) this.#tree.store.putFolder(Object.assign(folder, { digest }));
    }
    this.#contents.trim();
  }
}
