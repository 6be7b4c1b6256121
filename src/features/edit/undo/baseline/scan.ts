// A scan walks the folders that may have changed, and lists where they differ from the baseline. It runs around every
// command, so it must be quick.
import { isUtf8 } from "node:buffer";
import { accessSync, constants, readdirSync, type Stats } from "node:fs";
import { basename, dirname, sep } from "node:path";
import { tryOrUndefined } from "../../../../core/errors.ts";
import { hasCacheMarker, isCacheFolder } from "../../../../workspace/caches.ts";
import { isTooFresh, readStats, toInodeIdentity } from "../disk.ts";
import {
  AttributeReader,
  compareFiles,
  type FileFinding,
  hashFolder,
  IgnoreRules,
  type ScannedFile,
  toRemoval,
} from "./files.ts";
import { Repository, type RepositoryOptions } from "./git.ts";
import type { TreeActivity } from "./inotify.ts";
import type { Folder, FolderRow, Tree } from "./store.ts";

/** One scan takes on this much of the folders that git does not track. Those that are left over stay unseen. */
const LIMITS = { untracked: 500_000, ignored: 50_000, milliseconds: 30_000 };

export interface FolderFinding {
  path: string;
  old: FolderRow | undefined;
  fresh: FolderRow | undefined;
}

interface ScanOptions {
  tree: Tree;
  repositories: RepositoryOptions;
  /** These folders are never entered. */
  avoid: string[];
  /** Nobody wants to know what has changed, so only what needs saving is listed. */
  isQuiet: boolean;
  /** This process's last scan began at this time, in milliseconds since 1970. It is 0 before the first. */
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

/** Says how a folder's entries are compared. */
interface Listing {
  names: string[];
  /** If only some names are compared, this says whether each came or went. */
  touched?: Map<string, boolean>;
  isBlank?: boolean;
  isNew?: boolean;
  isQuiet?: boolean;
}

interface Candidate {
  path: string;
  stats: Stats;
  parent: Folder | undefined;
  known: Folder | undefined;
  /** The folder has had this role so far, here or under another name, and is to keep it. */
  settledRole: FolderRow["role"] | undefined;
}

type RoleDecision = Pick<Folder, "role" | "isTrackedOnly"> & { names: string[] };

export class Scan {
  readonly files: FileFinding[] = [];
  readonly folders: FolderFinding[] = [];
  /** These digests will hold once the findings in their folders are saved. */
  readonly digests = new Map<Folder, number>();
  readonly ignores: IgnoreRules;
  readonly #options: ScanOptions;
  readonly #tree: Tree;
  readonly #classifier: FolderClassifier;
  readonly #reader = new AttributeReader();
  readonly #visited = new Set<string>();
  readonly #newlyLinked: number[] = [];
  #pending: Visit[] = [];
  #closedRoles: Map<string, FolderRow["role"]> | undefined;

  constructor(options: ScanOptions) {
    this.#options = options;
    this.#tree = options.tree;
    this.ignores = new IgnoreRules(options.tree.root);
    this.#classifier = new FolderClassifier(options.tree, this.ignores);
  }

  async run({ names, trees }: TreeActivity): Promise<void> {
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
    const stats = readStats(path);
    if (stats?.isDirectory()) this.#pending.push({ path, stats, isInNew: false });
    else if (folder) this.#drop(folder, this.#options.isQuiet);
  }

  /** Goes level by level, so that one vast folder does not use up the limits before its neighbours are met. */
  async #descend(): Promise<void> {
    while (this.#pending.length > 0) {
      const level = this.#pending.reverse();
      this.#pending = [];
      for (let visit = level.pop(); visit; visit = level.pop()) {
        const waiting = this.#visit(visit) ?? this.#options.pause();
        if (waiting) await waiting;
      }
    }
  }

  /** Returns a promise only if a repository must be read first. */
  #visit({ path, stats, isInNew }: Visit): Promise<void> | undefined {
    const { tree, lastScanAt } = this.#options;
    this.#visited.add(path);
    tree.clock = Math.max(tree.clock, stats.ctimeMs);
    const [parent, identity, mode] = [
      tree.folders.get(dirname(path)),
      toInodeIdentity(path, stats),
      stats.mode & 0o7777,
    ];
    const earlier = tree.folders.get(path);
    const isReplaced = earlier !== undefined && earlier.role !== "open" && earlier.identity !== identity;
    if (isReplaced) this.#drop(earlier, this.#options.isQuiet);
    const known = isReplaced ? undefined : earlier;
    const old = known && { ...known };
    const settledRole = this.#findSettledRole(known, identity, mode);
    const { role, names, isTrackedOnly } = this.#classifier.decide({ path, stats, parent, known, settledRole });

    if (known?.role === "open" && role !== "open") this.#empty(known, true);
    const folder = Object.assign(known ?? tree.add({ path, mode, identity, role }), { mode, identity, isTrackedOnly });
    tree.setRole(folder, role);
    if (folder.listedAt !== stats.ctimeMs) folder.attributes = this.#reader.read(path);
    const isAlike = old?.mode === mode && old.attributes === folder.attributes;
    const listedAt = role === "open" && !isTooFresh(stats.ctimeMs) ? stats.ctimeMs : null;
    if (listedAt !== folder.listedAt) Object.assign(folder, { listedAt, listing: names.join("/") });
    const isRevealed = !known && (parent?.isTrackedOnly || parent?.wasCache) && !isInNew && stats.ctimeMs < lastScanAt;
    folder.wasCache = isRevealed || old?.role === "cache" || old?.isTrackedOnly;
    const isReported = !this.#options.isQuiet && !isRevealed && parent !== undefined;
    if (isReported && !isAlike) this.folders.push({ path, old, fresh: folder });

    const finish = (): undefined => {
      folder.repository = tree.repositories.get(path) ?? parent?.repository;
      const isBlank = old?.role !== "open";
      // Of a folder that could not be read before, nothing is known to have changed.
      const listing = { names, isBlank, isNew: !known && isReported, isQuiet: old?.role === "unseen" };
      if (role === "open") this.#compare(folder, listing);
      const isSame = isAlike && old.role === role && old.identity === identity;
      if (!isSame || old.digest !== folder.digest || old.listedAt !== listedAt) tree.store.putFolder(folder);
    };
    if (!names.includes(".git") || tree.repositories.has(path)) return finish();
    const repository = tree.repositories.getOrInsert(path, new Repository(path, this.#options.repositories));
    return repository.load().then(finish);
  }

  /**
   * What is covered stays so for as long as this process lives, whatever a command adds to the ignore rules. And a
   * folder that was not looked into stays that way under a new name, so that it can be renamed back whole.
   */
  #findSettledRole(known: Folder | undefined, identity: string, mode: number): FolderRow["role"] | undefined {
    const { isQuiet, lastScanAt } = this.#options;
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
    const { tree, avoid, lastScanAt } = this.#options;
    const files: ScannedFile[] = [];
    const subfolders = new Set<string>();
    for (const name of names) {
      const path = folder.path + sep + name;
      const found = readStats(path);
      const stats = found ?? findMisnamedStats(folder.path, name);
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
      if (child) this.#drop(child, this.#options.isQuiet);
    }
    const digest = touched ? null : hashFolder(folder, files);
    if (digest !== null && digest === folder.digest) return;

    const findings = compareFiles(
      {
        store: tree.store,
        ignores: this.ignores,
        reader: this.#reader,
        folder,
        isBlank,
        touched: touched && names,
        isQuiet: isQuiet || this.#options.isQuiet,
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
    if (!this.#tree.linked.has(path) && this.#options.lastScanAt > 0) this.#newlyLinked.push(ino);
    this.#tree.linked.add(path);
  }

  /** Making a hard link raises no event for the name that the file had. */
  #compareLinked(touched: TreeActivity["names"]): void {
    const { linked, store, folders } = this.#tree;
    const twins = this.#newlyLinked.length > 0 ? store.findPaths(this.#newlyLinked) : [];
    for (const { path, name } of twins) linked.add(path + sep + name);
    for (const path of linked) {
      const [folder, name] = [folders.get(dirname(path)), basename(path)];
      if (folder && (this.#visited.has(folder.path) || touched.get(folder.path)?.has(name))) continue;
      const [old, stats] = [folder && store.findFile(folder.id, name), readStats(path)];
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
    for (const row of this.#tree.store.listFiles(folder.id)) this.files.push(toRemoval(folder, row, isQuiet));
    folder.digest = null;
  }
}

/** Finds the stats of a file whose name is not UTF-8, given the name that it decodes to. */
function findMisnamedStats(folder: string, name: string): Stats | undefined {
  if (!name.includes("\ufffd")) return undefined;
  const names = tryOrUndefined(() => readdirSync(folder, "buffer"));
  const raw = names?.find((each) => !isUtf8(each) && each.toString() === name);
  return raw && readStats(Buffer.concat([Buffer.from(folder + sep), raw]));
}

/** Decides whether a folder is looked into, and lists it if so. It serves one scan, whose limits it counts against. */
class FolderClassifier {
  readonly #tree: Tree;
  readonly #ignores: IgnoreRules;
  readonly #deadline = performance.now() + LIMITS.milliseconds;
  readonly #counts = { untracked: 0, ignored: 0 };

  constructor(tree: Tree, ignores: IgnoreRules) {
    this.#tree = tree;
    this.#ignores = ignores;
  }

  decide(candidate: Candidate): RoleDecision {
    const { path, parent, settledRole } = candidate;
    const name = basename(path);
    const closed = (role: FolderRow["role"]): RoleDecision => ({ role, names: [] });
    if (parent && name === ".git") return closed("unseen");
    const isTracked = parent?.repository?.tracksBelow(path) === true;
    const staysOpen = !parent || settledRole === "open" || isTracked;
    if (settledRole && !staysOpen) return closed(settledRole);
    const isNamedCache = parent?.isTrackedOnly || (parent && isCacheFolder(name, () => this.#ignores.hasFolder(path)));
    if (isNamedCache && !staysOpen) return closed("cache");

    const names = this.#list(candidate);
    if (!names) return closed("unseen");
    // Where git tracks more than a placeholder such as `.gitkeep`, people work, whatever the folder's name or marker.
    const holdsSource = (): boolean =>
      isTracked &&
      parent?.repository
        ?.listFiles(path)
        .keys()
        .some((each) => !each.startsWith(".")) === true;
    const isCache = isNamedCache ? !holdsSource() : parent !== undefined && !isTracked && hasCacheMarker(names);
    if (staysOpen) return { role: "open", names, isTrackedOnly: isCache };
    if (isCache) return closed("cache");
    return this.#hasRoomFor(path, names.length) ? { role: "open", names } : closed("unseen");
  }

  #list({ path, stats, known }: Candidate): string[] | undefined {
    this.#tree.watch(path, stats.dev);
    // A folder can be listed and yet not be entered.
    if ((stats.mode & 0o111) !== 0o111 && !tryOrUndefined(() => accessSync(path, constants.X_OK) ?? true))
      return undefined;
    // Its time is read again, because a change from before the watch began raises no event.
    const isUnchanged = known?.listedAt === stats.ctimeMs && readStats(path)?.ctimeMs === known.listedAt;
    return isUnchanged ? known.listing.split("/").filter(Boolean) : tryOrUndefined(() => readdirSync(path));
  }

  #hasRoomFor(path: string, count: number): boolean {
    const kind = this.#ignores.hasFolder(path) ? "ignored" : "untracked";
    const hasRoom = this.#counts[kind] + count <= LIMITS[kind] && performance.now() < this.#deadline;
    if (hasRoom) this.#counts[kind] += count;
    return hasRoom;
  }
}
