// What a baseline knows of a tree between two looks at it: its folders, its repositories, and what is watched.
import { basename, dirname } from "node:path";
import { isRemote } from "./disk.ts";
import type { Inotify } from "./inotify.ts";
import type { Repository } from "./repository.ts";
import type { BaselineStore, FolderRow } from "./store.ts";

export interface Folder extends FolderRow {
  children: Map<string, Folder>;
  /** The nearest repository that holds it. */
  repository?: Repository;
  /** It is a cache, and is open only for the sake of the tracked files in it. */
  isTrackedOnly?: boolean;
  /** It was a cache until its latest visit, so its old files have only come into sight. */
  wasCache?: boolean;
}

export class Tree {
  readonly root: string;
  readonly store: BaselineStore;
  readonly folders = new Map<string, Folder>();
  /** Those that are not looked into. */
  readonly closed = new Set<Folder>();
  /** By the top of each work tree. */
  readonly repositories = new Map<string, Repository>();
  /** The open folders that raise no events, so that each look must scan them. */
  readonly unwatched = new Set<string>();
  /** The files with more than one name. A write raises an event only for the name that it went through. */
  readonly linked = new Set<string>();
  /** The latest change that has been seen, by the file system's own clock. */
  clock = 0;
  readonly #inotify: Inotify | undefined;
  readonly #remoteDevices = new Map<number, boolean>();
  #lastId = 0;

  constructor(root: string, store: BaselineStore, inotify: Inotify | undefined) {
    this.root = root;
    this.store = store;
    this.#inotify = inotify;
    for (const row of store.folders()) this.#link(Object.assign(row, { children: new Map() }));
  }

  /** The caller stores it, once it knows what is in it. */
  add(row: Pick<FolderRow, "path" | "mode" | "identity" | "role">): Folder {
    return this.#link({
      id: this.#lastId + 1,
      ...row,
      digest: null,
      listedAt: null,
      listing: "",
      attributes: null,
      children: new Map(),
    });
  }

  setRole(folder: Folder, role: Folder["role"]): void {
    folder.role = role;
    if (role === "open") return void this.closed.delete(folder);
    this.closed.add(folder);
    this.unwatched.delete(folder.path);
  }

  remove(folder: Folder): void {
    const { id, path } = folder;
    this.store.deleteFolder(id);
    this.closed.delete(folder);
    this.folders.delete(path);
    this.unwatched.delete(path);
    this.repositories.delete(path);
    this.folders.get(dirname(path))?.children.delete(basename(path));
  }

  /** Call it before listing the folder, so that no change falls in between. */
  watch(path: string, device: number): void {
    const isTrusted = this.#inotify && !this.#remoteDevices.getOrInsertComputed(device, () => isRemote(path));
    if (isTrusted && this.#inotify.watch(path)) this.unwatched.delete(path);
    else this.unwatched.add(path);
  }

  /** The folder itself, and all below it, each before the one that holds it. */
  *below(folder: Folder): Generator<Folder> {
    for (const child of [...folder.children.values()]) yield* this.below(child);
    yield folder;
  }

  /** The deepest known folder that is this path or holds it. */
  nearest(path: string): Folder | undefined {
    return this.folders.get(path) ?? (path.length > this.root.length ? this.nearest(dirname(path)) : undefined);
  }

  #link(folder: Folder): Folder {
    this.folders.set(folder.path, folder);
    this.folders.get(dirname(folder.path))?.children.set(basename(folder.path), folder);
    this.setRole(folder, folder.role);
    this.#lastId = Math.max(this.#lastId, folder.id);
    return folder;
  }
}
