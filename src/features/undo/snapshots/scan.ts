import { lstatSync, readdirSync, readFileSync, type Stats } from "node:fs";
import ignore, { type Ignore } from "ignore";

const MAX_ENTRIES = 300_000;
const MAX_WALK_MS = 10_000;
const ENTRIES_BETWEEN_PAUSES = 5000;

/** Left out even where no ignore file says so. */
const ALWAYS_IGNORED = ["node_modules/", ".venv/", "__pycache__/"];

/** What lstat says of an entry, enough to tell that it has not changed. */
export interface Signature {
  ctime: number;
  size: number;
  inode: number;
}

export interface Known extends Signature {
  /** It was stored so soon after a change that another could hide behind the same time, or not stored at all yet. */
  unsure: boolean;
  /** A folder that is not looked into. */
  isOpaque: boolean;
  /** Scratch space for the scan: the number of the last one that met this entry. */
  metIn: number;
}

export interface Finding {
  path: string;
  stats: Stats;
  /** An ignored file, or a folder that is not looked into. */
  isExcluded: boolean;
}

export class TreeTooLarge extends Error {}

interface Level {
  folder: string;
  rules: Ignore;
}

export interface ScanOrder {
  root: string;
  /** Folders never to enter, such as bmo's own. */
  avoid: string[];
  known: Map<string, Known>;
  /** Marks each known entry that still exists. */
  number: number;
  signal: AbortSignal | undefined;
}

/** The entries that are new, or may differ from what is known. */
export async function scan({ root, avoid, known, number, signal }: ScanOrder): Promise<Finding[]> {
  const findings: Finding[] = [];
  const deadline = performance.now() + MAX_WALK_MS;
  const top = [
    {
      folder: root,
      rules: ignore({ ignorecase: false })
        .add(ALWAYS_IGNORED)
        .add(textOf(`${root}/.git/info/exclude`)),
    },
  ];
  const pending = [{ folder: root, names: readdirSync(root), levels: top }];
  let count = 0;
  let nextPause = ENTRIES_BETWEEN_PAUSES;

  for (let next = pending.pop(); next; next = pending.pop()) {
    const { folder, names } = next;
    const own = names.includes(".gitignore") ? [{ folder, rules: rulesOf(textOf(`${folder}/.gitignore`)) }] : [];
    const levels = own.length > 0 ? [...own, ...next.levels] : next.levels;
    count += names.length;
    if (count > MAX_ENTRIES || performance.now() > deadline) throw new TreeTooLarge();

    for (const name of names) {
      const path = `${folder}/${name}`;
      const stats = statsOf(path);
      if (!stats || avoid.includes(path)) continue;
      const old = known.get(path);
      if (old) old.metIn = number;
      const isSame =
        old && !old.unsure && old.ctime === stats.ctimeMs && old.size === stats.size && old.inode === stats.ino;
      if (!stats.isDirectory()) {
        if (!isSame) findings.push({ path, stats, isExcluded: name === ".git" || isIgnored(levels, path) });
        continue;
      }
      const inside = name === ".git" || isIgnored(levels, `${path}/`) ? undefined : namesIn(path);
      if (inside) pending.push({ folder: path, names: inside, levels });
      // git is forever changing its own folder. Only that it came or went is news.
      const isNews = name === ".git" ? old?.inode !== stats.ino : !isSame || old.isOpaque === Boolean(inside);
      if (isNews) findings.push({ path, stats, isExcluded: !inside });
    }

    if (count < nextPause) continue;
    nextPause = count + ENTRIES_BETWEEN_PAUSES;
    await new Promise(setImmediate);
    signal?.throwIfAborted();
  }
  return findings;
}

/** A set of rules remembers its verdicts, so it is worth keeping from one scan to the next. */
const compiled = new Map<string, Ignore>();

function rulesOf(text: string): Ignore {
  return compiled.getOrInsertComputed(text, () => ignore({ ignorecase: false, allowRelativePaths: true }).add(text));
}

function isIgnored(levels: Level[], path: string): boolean {
  for (const { folder, rules } of levels) {
    const { ignored, unignored } = rules.test(path.slice(folder.length + 1));
    if (ignored || unignored) return ignored;
  }
  return false;
}

function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

function namesIn(folder: string): string[] | undefined {
  try {
    return readdirSync(folder);
  } catch {
    return undefined;
  }
}

function textOf(file: string): string {
  return statsOf(file)?.isFile() ? readFileSync(file, "utf8") : "";
}
