// Compares the files that a scan met in one folder with their rows in the baseline.
import { readlinkSync, type Stats } from "node:fs";
import { sep } from "node:path";
import { isBuildOutput, isCacheFile } from "../../../../workspace/caches.ts";
import type { AttributeReader } from "./attributes.ts";
import { attempt, firstBytesOf } from "./disk.ts";
import type { Ignores } from "./ignores.ts";
import type { TrackedFile } from "./repository.ts";
import type { BaselineStore, FileRow } from "./store.ts";
import type { Folder } from "./tree.ts";

export interface Met {
  name: string;
  stats: Stats;
  /** Its name is not UTF-8, so `name` only resembles it. */
  isMisnamed: boolean;
}

/** A file that differs from its row, or whose content has yet to be saved. The new row is not stored yet. */
export interface FileFinding {
  path: string;
  old: FileRow | undefined;
  fresh: FileRow | undefined;
  tracked?: TrackedFile;
  /** Git's record proves that it is as it was committed or staged. */
  isProven?: boolean;
  /** It is no change: it has only come into sight or gone out of it, or only its content needs saving. */
  isQuiet: boolean;
  isMisnamed?: boolean;
}

export interface Comparison {
  store: BaselineStore;
  ignores: Ignores;
  reader: AttributeReader;
  folder: Folder;
  /** The folder has no rows yet. */
  isBlank: boolean;
  /** The names that raised events, if only those are compared. Their content is read whatever their times say. */
  touched: string[] | undefined;
  isQuiet: boolean;
  /** A cache that git has begun to track only comes into sight, if it last changed before this time. */
  revealedBefore: number;
}

export function compareFiles(comparison: Comparison, files: Met[]): FileFinding[] {
  const { store, folder, isBlank, touched, isQuiet } = comparison;
  const stored = isBlank
    ? []
    : (touched?.flatMap((name) => store.findFile(folder.id, name) ?? []) ?? store.filesIn(folder.id));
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
  for (const old of rows.values()) findings.push(deletionOf(folder, old, isQuiet));
  return findings;
}

export function deletionOf(folder: Folder, old: FileRow, isQuiet: boolean): FileFinding {
  return { path: folder.path + sep + old.name, old, fresh: undefined, isQuiet };
}

function compareFile(
  comparison: Comparison,
  { name, stats, isMisnamed }: Met,
  old: FileRow | undefined,
): FileFinding | undefined {
  const { folder, ignores, reader, isBlank, touched, revealedBefore } = comparison;
  const path = folder.path + sep + name;
  const tracked = folder.repository?.filesIn(folder.path).get(name);
  const isNamedCache = (): boolean => !old && (folder.isTrackedOnly || isCacheFile(name));
  const isBuilt = (): boolean =>
    !old &&
    stats.isFile() &&
    isBuildOutput(
      name,
      () => ignores.hasFile(path),
      () => firstBytesOf(path, 4),
    );
  if (!tracked && (isNamedCache() || isBuilt())) return undefined;

  const { ctimeMs: ctime, mtimeMs: mtime, size, ino: inode } = stats;
  const isSame = old?.ctime === ctime && old.mtime === mtime && old.size === size && old.inode === inode;
  const isHeld = old?.source === "git" ? tracked?.isPinned && tracked.id === old.content : old?.source;
  if (isSame && isHeld && !old.unsure && !touched) return undefined;

  const isProven = tracked?.isProven(stats);
  const target = stats.isSymbolicLink() ? attempt(() => readlinkSync(path)) : undefined;
  const blob = isProven && tracked?.isPinned ? tracked.id : undefined;
  const source = target === undefined ? (blob === undefined ? null : "git") : "link";
  const content = target ?? blob ?? null;
  const mode = stats.mode & 0o7777;
  const attributes = isBlank && isProven ? reader.readCommitted(path, stats) : reader.read(path);
  const fresh: FileRow = {
    folder: folder.id,
    name,
    mode,
    size,
    inode,
    ctime,
    mtime,
    source,
    content,
    unsure: 0,
    attributes,
  };
  const isRevealed = ctime < revealedBefore && (isNamedCache() || (!old && folder.wasCache === true));
  const isQuiet = comparison.isQuiet || (isSame && !old.source) || isRevealed;
  return { path, old, fresh, tracked, isProven, isQuiet, isMisnamed };
}

/** A hash of all that lstat and git say of a folder's files. */
export function digestOf({ path, repository }: Folder, files: Met[]): number {
  const facts = new Float64Array(files.length * 3);
  let [at, names] = [0, ""];
  for (const { name, stats } of files) {
    facts[at++] = stats.ctimeMs;
    facts[at++] = stats.size;
    facts[at++] = stats.ino;
    names += `${name}/`;
  }
  return Number(Bun.hash.wyhash(facts, Bun.hash.wyhash(names + repository?.digestOf(path))) >> 16n);
}
