// Compares the files that a scan met in one folder with their rows in the baseline, and reads the extended attributes
// and the ignore rules which that needs.
import { readlinkSync, type Stats } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { tryOrUndefined } from "../../../../core/errors.ts";
import { isBuildOutput, isCacheFile } from "../../../../workspace/caches.ts";
import { readAttributes } from "../../../../workspace/disk.ts";
import { readFirstBytes, readTextOrEmpty } from "../disk.ts";
import type { TrackedFile } from "./git.ts";
import type { BaselineStore, FileRow, Folder } from "./store.ts";

/** A tree shows that it has no use for attributes by having none on this many files and folders. */
const ENOUGH_WITHOUT = 2000;

export interface ScannedFile {
  name: string;
  stats: Stats;
  /** The file's name is not UTF-8, so `name` only resembles it. */
  isMisnamed: boolean;
}

/** This file differs from its row, or its content has yet to be saved. The new row is not stored yet. */
export interface FileFinding {
  path: string;
  old: FileRow | undefined;
  fresh: FileRow | undefined;
  tracked?: TrackedFile;
  /** Git's record proves that the file is as it was committed or staged. */
  isProven?: boolean;
  /** The file has not changed: it has only come into sight or gone out of it, or only its content needs saving. */
  isQuiet: boolean;
  isMisnamed?: boolean;
}

interface Comparison {
  store: BaselineStore;
  ignores: IgnoreRules;
  reader: AttributeReader;
  folder: Folder;
  /** The folder has no rows yet. */
  isBlank: boolean;
  /** These names raised events, and only they are compared. Their content is read whatever their times say. */
  touched: string[] | undefined;
  isQuiet: boolean;
  /** A cache that git has begun to track only comes into sight, if it last changed before this time. */
  revealedBefore: number;
}

interface Layer {
  folder: string;
  rules: Ignore;
}

export function compareFiles(comparison: Comparison, files: ScannedFile[]): FileFinding[] {
  const { store, folder, isBlank, touched, isQuiet } = comparison;
  const stored = isBlank
    ? []
    : (touched?.flatMap((name) => store.findFile(folder.id, name) ?? []) ?? store.listFiles(folder.id));
  const rows = new Map(stored.map((row) => [row.name, row]));
  const findings: FileFinding[] = [];
  const bundle: FileRow[] = [];
  for (const file of files) {
    const finding = compareFile(comparison, file, rows.get(file.name));
    rows.delete(file.name);
    if (isBlank && finding?.isQuiet && finding.fresh?.source === "git" && !finding.fresh.attributes)
      bundle.push(finding.fresh);
    else if (finding) findings.push(finding);
  }
  if (bundle.length > 0) store.putBundle(folder.id, bundle);
  for (const old of rows.values()) findings.push(toRemoval(folder, old, isQuiet));
  return findings;
}

export function toRemoval(folder: Folder, old: FileRow, isQuiet: boolean): FileFinding {
  return { path: folder.path + sep + old.name, old, fresh: undefined, isQuiet };
}

function compareFile(
  comparison: Comparison,
  { name, stats, isMisnamed }: ScannedFile,
  old: FileRow | undefined,
): FileFinding | undefined {
  const { folder, ignores, reader, isBlank, touched, revealedBefore } = comparison;
  const path = folder.path + sep + name;
  const tracked = folder.repository?.listFiles(folder.path).get(name);
  const isNamedCache = (): boolean => !old && (folder.isTrackedOnly || isCacheFile(name));
  const isBuilt = (): boolean =>
    !old &&
    stats.isFile() &&
    isBuildOutput(
      name,
      () => ignores.hasFile(path),
      () => readFirstBytes(path, 4),
    );
  if (!tracked && (isNamedCache() || isBuilt())) return undefined;

  const { ctimeMs: ctime, mtimeMs: mtime, size, ino: inode } = stats;
  const isSame = old?.ctime === ctime && old.mtime === mtime && old.size === size && old.inode === inode;
  const isHeld = old?.source === "git" ? tracked?.isPinned && tracked.id === old.content : old?.source;
  if (isSame && isHeld && !old.unsure && !touched) return undefined;

  const isProven = tracked?.isProven(stats);
  const target = stats.isSymbolicLink() ? tryOrUndefined(() => readlinkSync(path)) : undefined;
  const blob = isProven && tracked?.isPinned ? tracked.id : undefined;
  const source = target === undefined ? (blob === undefined ? null : "git") : "link";
  const content = target ?? blob ?? null;
  const mode = stats.mode & 0o7777;
  const attributes = isBlank && isProven ? reader.readCommitted(path, stats) : reader.read(path);
  const { id } = folder;
  const fresh: FileRow = { folder: id, name, mode, size, inode, ctime, mtime, source, content, unsure: 0, attributes };
  const isRevealed = ctime < revealedBefore && (isNamedCache() || (!old && folder.wasCache === true));
  const isQuiet = comparison.isQuiet || (isSame && !old.source) || isRevealed;
  return { path, old, fresh, tracked, isProven, isQuiet, isMisnamed };
}

/** Hashes all that lstat and git say of a folder's files. */
export function hashFolder({ path, repository }: Folder, files: ScannedFile[]): number {
  const facts = new Float64Array(files.length * 3);
  let [at, names] = [0, ""];
  for (const { name, stats } of files) {
    facts[at++] = stats.ctimeMs;
    facts[at++] = stats.size;
    facts[at++] = stats.ino;
    names += `${name}/`;
  }
  return Number(Bun.hash.wyhash(facts, Bun.hash.wyhash(names + repository?.hashEntries(path))) >> 16n);
}

/** Reads attributes for one scan. To ask about each file of a large checkout would make the scan a sixth slower. */
export class AttributeReader {
  #without = 0;
  #hasMetAny = false;
  /** In these milliseconds of the file system's clock, a file was made without attributes. */
  readonly #plainTicks = new Set<number>();

  /** Returns a path's attributes in JSON, or null for none. */
  read(path: string): string | null {
    const attributes = readAttributes(path);
    if (attributes) this.#hasMetAny = true;
    else this.#without++;
    return attributes ? JSON.stringify(attributes) : null;
  }

  /**
   * Setting an attribute moves a file's ctime. So a committed file is taken to have none if it has not changed since
   * the millisecond in which it was made along with others that have none, as by a checkout. A file whose group bits grant
   * more than everyone has is always asked about, since those bits may be the mask of an ACL.
   */
  readCommitted(path: string, { birthtimeMs, ctimeMs, mtimeMs, mode }: Stats): string | null {
    // A kernel with fine timestamps dates the first write a few microseconds after the file's birth.
    const isAsMade = mtimeMs === ctimeMs && Math.abs(ctimeMs - birthtimeMs) < 1;
    if (this.#hasMetAny || !isAsMade || (mode >> 3) & ~mode & 0o7) return this.read(path);
    const tick = Math.floor(ctimeMs);
    if (this.#without >= ENOUGH_WITHOUT && this.#plainTicks.has(tick)) return null;
    this.#plainTicks.add(tick);
    return this.read(path);
  }
}

/** Holds the ignore rules of a tree for one scan, and reads each file of them on first need. */
export class IgnoreRules {
  readonly #root: string;
  readonly #layers = new Map<string, Layer[]>();
  readonly #ignoredFolders = new Map<string, boolean>();

  constructor(root: string) {
    this.#root = root;
  }

  hasFile(path: string): boolean {
    return this.hasFolder(dirname(path)) || this.#matches(path, "");
  }

  hasFolder(path: string): boolean {
    if (path.length <= this.#root.length) return false;
    const isIgnored = (): boolean => this.hasFolder(dirname(path)) || this.#matches(path, "/");
    return this.#ignoredFolders.getOrInsertComputed(path, isIgnored);
  }

  #matches(path: string, ending: string): boolean {
    for (const { folder, rules } of this.#getLayers(dirname(path))) {
      const route = folder === dirname(path) ? basename(path) : path.slice(folder.length + 1).replaceAll(sep, "/");
      const { ignored, unignored } = rules.test(route + ending);
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  /** Lists the rules that apply in a folder, the nearest first. */
  #getLayers(folder: string): Layer[] {
    return this.#layers.getOrInsertComputed(folder, () => {
      const isTop = folder.length <= this.#root.length;
      const files = isTop ? [".gitignore", ".git/info/exclude"] : [".gitignore"];
      const own = files
        .map((file) => readTextOrEmpty(join(folder, file)))
        .filter(Boolean)
        .map((text) => ({ folder, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(text) }));
      return [...own, ...(isTop ? [] : this.#getLayers(dirname(folder)))];
    });
  }
}
