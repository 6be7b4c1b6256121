// One look at a tree. It walks the places that may have changed, and lists where they differ from the baseline.
import { isUtf8 } from "node:buffer";
import { readdirSync, type Stats } from "node:fs";
import { basename, dirname, sep } from "node:path";
import { AttributeReader } from "./attributes.ts";
import { attempt, identityOf, isTooFresh, statsOf } from "./disk.ts";
import { compareFiles, deletionOf, digestOf, type FileFinding, type Met } from "./file-rows.ts";
import { Ignores } from "./ignores.ts";
import type { Activity } from "./inotify.ts";
import { Repository, type RepositoryParts } from "./repository.ts";
import { Roles } from "./roles.ts";
import type { FolderRow } from "./store.ts";
import type { Folder, Tree } from "./tree.ts";

export interface FolderFinding {
  path: string;
  old: FolderRow | undefined;
  fresh: FolderRow | undefined;
}

export interface ScanOrder {
  tree: Tree;
  repositories: RepositoryParts;
  /** Folders never to enter, such as bmo's own. */
  avoid: string[];
  /** Nobody wants to know what has changed, so only what needs saving is listed. */
  isQuiet: boolean;
  /** When this process's last scan began, in milliseconds since 1970, or 0. */
  lastScanAt: number;
  /** Lets other work run now and then, and throws once the scan is no longer wanted. */
  pause(): Promise<void> | undefined;
}

interface Visit {
  path: string;
  stats: Stats;
  /** The folder that holds it has only just appeared, so nothing in it was merely out of sight. */
  isInNew: boolean;
}

/** How a folder's entries are compared. */
interface Listing {
  names: string[];
  /** If only some names are compared, whether each came or went. */
  touched?: Map<string, boolean>;
  isBlank?: boolean;
  isNew?: boolean;
  isQuiet?: boolean;
}

export class Scan {
  readonly files: FileFinding[] = [];
  readonly folders: FolderFinding[] = [];
  /** The digests that will hold once the findings in their folders are settled. */
  readonly digests = new Map<Folder, number>();
  readonly ignores: Ignores;
  readonly #order: ScanOrder;
  readonly #tree: Tree;
  readonly #roles: Roles;
  readonly #reader = new AttributeReader();
  readonly #visited = new Set<string>();
  readonly #newlyLinked: number[] = [];
  #pending: Visit[] = [];
  #closedRoles: Map<string, FolderRow["role"]> | undefined;

  constructor(order: ScanOrder) {
    this.#order = order;
    this.#tree = order.tree;
    this.ignores = new Ignores(order.tree.root);
    this.#roles = new Roles(order.tree, this.ignores);
  }

  async run({ names, trees }: Activity): Promise<void> {
    // A folder that came or went is settled before the events from inside it.
    for (const path of [...trees.union(names)].sort((a, b) => a.length - b.length)) {
      const [folder, touched] = [this.#tree.folders.get(path), names.get(path)];
      if (this.#visited.has(path) || (!folder && path !== this.#tree.root)) continue;
      if (!touched || trees.has(path) || touched.has(".git")) this.#revisit(path, folder);
      else if (folder?.role === "open") this.#compare(folder, { names: [...touched.keys()], touched });
      await this.#descend();
    }
    this.#compareLinked(names);
  }

  #revisit(path: string, folder: Folder | undefined): void {
    const stats = statsOf(path);
    if (stats?.isDirectory()) this.#pending.push({ path, stats, isInNew: false });
    else if (folder) this.#drop(folder, this.#order.isQuiet);
  }

  /** Goes level by level, so that one vast folder does not use up the limits before its neighbours are met. */
  async #descend(): Promise<void> {
    while (this.#pending.length > 0) {
      const level = this.#pending.reverse();
      this.#pending = [];
      for (let visit = level.pop(); visit; visit = level.pop()) {
        const waiting = this.#visit(visit) ?? this.#order.pause();
        if (waiting) await waiting;
      }
    }
  }

  /** Returns a promise only if a repository must be read first. */
  #visit({ path, stats, isInNew }: Visit): Promise<void> | undefined {
    const { tree, lastScanAt } = this.#order;
    this.#visited.add(path);
    tree.clock = Math.max(tree.clock, stats.ctimeMs);
    const [parent, identity, mode] = [tree.folders.get(dirname(path)), identityOf(path, stats), stats.mode & 0o7777];
    const earlier = tree.folders.get(path);
    const isReplaced = earlier !== undefined && earlier.role !== "open" && earlier.identity !== identity;
    if (isReplaced) this.#drop(earlier, this.#order.isQuiet);
    const known = isReplaced ? undefined : earlier;
    const old = known && { ...known };
    const settledRole = this.#settledRole(known, identity, mode);
    const { role, names, isTrackedOnly } = this.#roles.decide({ path, stats, parent, known, settledRole });

    if (known?.role === "open" && role !== "open") this.#empty(known, true);
    const folder = Object.assign(known ?? tree.add({ path, mode, identity, role }), { mode, identity, isTrackedOnly });
    tree.setRole(folder, role);
    if (folder.listedAt !== stats.ctimeMs) folder.attributes = this.#reader.read(path);
    const isAlike = old?.mode === mode && old.attributes === folder.attributes;
    const listedAt = role === "open" && !isTooFresh(stats.ctimeMs) ? stats.ctimeMs : null;
    if (listedAt !== folder.listedAt) Object.assign(folder, { listedAt, listing: names.join("/") });
    const isRevealed = !known && (parent?.isTrackedOnly || parent?.wasCache) && !isInNew && stats.ctimeMs < lastScanAt;
    folder.wasCache = isRevealed || old?.role === "cache" || old?.isTrackedOnly;
    const isNews = !this.#order.isQuiet && !isRevealed && parent !== undefined;
    if (isNews && !isAlike) this.folders.push({ path, old, fresh: folder });

    const finish = (): undefined => {
      folder.repository = tree.repositories.get(path) ?? parent?.repository;
      const isBlank = old?.role !== "open";
      // Of a folder that could not be read before, nothing is known to have changed.
      const listing = { names, isBlank, isNew: !known && isNews, isQuiet: old?.role === "unseen" };
      if (role === "open") this.#compare(folder, listing);
      const isSame = isAlike && old.role === role && old.identity === identity;
      if (!isSame || old.digest !== folder.digest || old.listedAt !== listedAt) tree.store.putFolder(folder);
    };
    if (!names.includes(".git") || tree.repositories.has(path)) return finish();
    const repository = tree.repositories.getOrInsert(path, new Repository(path, this.#order.repositories));
    return repository.load().then(finish);
  }

  /**
   * What is covered stays so for as long as this process lives, whatever a command adds to the ignore rules. And a
   * folder that was not looked into stays that way under a new name, so that it can be renamed back whole.
   */
  #settledRole(known: Folder | undefined, identity: string, mode: number): FolderRow["role"] | undefined {
    const { isQuiet, lastScanAt } = this.#order;
    if (isQuiet && (lastScanAt === 0 || !known)) return undefined;
    if (known) return known.role === "unseen" && known.mode !== mode ? undefined : known.role;
    this.#closedRoles ??= new Map(
      [...this.#tree.closed, ...this.folders.flatMap(({ old }) => old ?? [])].flatMap(({ identity, role }) =>
        role === "open" ? [] : [[identity, role]],
      ),
    );
    return this.#closedRoles.get(identity);
  }

  #compare(folder: Folder, { names, touched, isBlank = false, isNew = false, isQuiet = false }: Listing): void {
    const { tree, avoid, lastScanAt } = this.#order;
    const files: Met[] = [];
    const subfolders = new Set<string>();
    for (const name of names) {
      const path = folder.path + sep + name;
      const found = statsOf(path);
      const stats = found ?? misnamedStats(folder.path, name);
      if (found?.isDirectory()) {
        subfolders.add(name);
        const stayed = touched?.get(name) === false ? folder.children.get(name) : undefined;
        const isSame = stayed?.mode === (found.mode & 0o7777) && stayed.attributes === this.#reader.read(path);
        if (!isSame && !avoid.includes(path)) this.#pending.push({ path, stats: found, isInNew: isNew });
      } else if (stats && (!found || stats.isFile() || stats.isSymbolicLink())) {
        files.push({ name, stats, isMisnamed: !found });
        tree.clock = Math.max(tree.clock, stats.ctimeMs);
        if (stats.nlink > 1) this.#noteLinked(path, stats);
      }
    }
    for (const name of touched ? names : [...folder.children.keys()]) {
      const child = subfolders.has(name) ? undefined : folder.children.get(name);
      if (child) this.#drop(child, this.#order.isQuiet);
    }
    const digest = touched ? null : digestOf(folder, files);
    if (digest !== null && digest === folder.digest) return;

    const findings = compareFiles(
      {
        store: tree.store,
        ignores: this.ignores,
        reader: this.#reader,
        folder,
        isBlank,
        touched: touched && names,
        isQuiet: isQuiet || this.#order.isQuiet,
        revealedBefore: isNew ? 0 : lastScanAt,
      },
      files,
    );
    for (const finding of findings) this.files.push(finding);
    if (digest !== null && findings.length > 0) this.digests.set(folder, digest);
    if (touched && folder.digest !== null) tree.store.putFolder({ ...folder, digest: null });
    folder.digest = findings.length > 0 ? null : digest;
  }

  #noteLinked(path: string, { ino }: Stats): void {
    if (!this.#tree.linked.has(path) && this.#order.lastScanAt > 0) this.#newlyLinked.push(ino);
    this.#tree.linked.add(path);
  }

  /** Making a hard link raises no event for the name that the file had. */
  #compareLinked(touched: Activity["names"]): void {
    const { linked, store, folders } = this.#tree;
    const twins = this.#newlyLinked.length > 0 ? store.pathsOf(this.#newlyLinked) : [];
    for (const { path, name } of twins) linked.add(path + sep + name);
    for (const path of linked) {
      const [folder, name] = [folders.get(dirname(path)), basename(path)];
      if (folder && (this.#visited.has(folder.path) || touched.get(folder.path)?.has(name))) continue;
      const [old, stats] = [folder && store.findFile(folder.id, name), statsOf(path)];
      if (!old || (stats?.nlink ?? 0) < 2) linked.delete(path);
      if (!folder || !old || old.ctime === stats?.ctimeMs) continue;
      this.#compare(folder, { names: [name], touched: new Map([[name, false]]) });
    }
  }

  #drop(top: Folder, isQuiet: boolean): void {
    this.#empty(top, isQuiet);
    this.#tree.remove(top);
    if (!isQuiet) this.folders.push({ path: top.path, old: top, fresh: undefined });
  }

  #empty(folder: Folder, isQuiet: boolean): void {
    for (const child of [...folder.children.values()]) this.#drop(child, isQuiet);
    for (const row of this.#tree.store.filesIn(folder.id)) this.files.push(deletionOf(folder, row, isQuiet));
    folder.digest = null;
  }
}

/** The stats of a file whose name is not UTF-8, given the name that it decodes to. */
function misnamedStats(folder: string, name: string): Stats | undefined {
  if (!name.includes("\ufffd")) return undefined;
  const raw = attempt(() => readdirSync(folder, "buffer"))?.find((each) => !isUtf8(each) && each.toString() === name);
  return raw && statsOf(Buffer.concat([Buffer.from(folder + sep), raw]));
}
