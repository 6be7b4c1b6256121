// Tells bmo's files from other programs' in a shared folder. Its helpers read the disk without following links.
import { closeSync, lstatSync, openSync, readdirSync, readSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { FeatureManifest } from "../../../agent/index.ts";
import { getErrorCode, getErrorMessage, Problem } from "../../../core/errors.ts";
import { isWithin } from "../../../core/paths.ts";
import { VENDORS } from "../../../providers/vendors.ts";
import { realPath } from "../../../workspace/paths.ts";

/** Tells one of bmo's files from another program's. `config` is the text of the global config, which may be broken. */
type OwnershipTest = (path: string, config: string) => boolean;

/** Each key is a pattern for a whole name. Its value tests that a path is bmo's, or lists what bmo puts in it. */
export interface FolderLayout {
  [name: string]: OwnershipTest | FolderLayout;
}

const ID = "[0-9a-f]{12}";
const JOURNAL = "(-wal|-shm|-journal)?";

const isFile: OwnershipTest = (path) => lstat(path)?.isFile() === true;
const isFolder: OwnershipTest = (path) => lstat(path)?.isDirectory() === true;
const isEmpty: OwnershipTest = (path) => lstat(path)?.isFile() === true && lstat(path)?.size === 0;

function startsWith(pattern: RegExp): OwnershipTest {
  return (path) => pattern.test(readFileStart(path));
}

/** A new database has its tables only in its journal. */
function isDatabaseWith(name: string): OwnershipTest {
  return (path) => ["", "-wal"].some((suffix) => readFileStart(path.replace(/-\w+$/, "") + suffix).includes(name));
}

export function looksLikeKey(path: string): boolean {
  return isPrivate(path) && /^.+\n$/.test(readFileStart(path));
}

/** Other programs keep keys too, so the file must be named after a provider that bmo knows. */
const isProviderKey: OwnershipTest = (path, config) => {
  if (!looksLikeKey(path)) return false;
  const name = basename(path, ".key");
  const mentions = config.matchAll(/providers\s*\.\s*(?:["']([^"'\n]+)|([\w-]+))|"([^"\n]+)"\s*:\s*\{/g);
  const configured = [...mentions].map(([, quoted, bare, json]) => encodeURIComponent(quoted ?? bare ?? json ?? ""));
  return VENDORS.has(name) || configured.some((id) => id.toLowerCase() === name.toLowerCase());
};

/**
 * Describes all that bmo writes into its data folder. A test fails when the source names anything there that this lacks.
 * The cache folder needs no such table, since it is always a folder of bmo's own.
 */
export function buildDataLayout(manifests: readonly FeatureManifest[]): FolderLayout {
  const layout: FolderLayout = {
    [`bmo\\.db(\\.damaged-\\d+(\\.copy)?)?${JOURNAL}`]: isFile,
    "bmo\\.lock": isEmpty,
    "history\\.jsonl(\\.old)?": (path) => isPrivate(path) && /^("|\["ses_)/.test(readFileStart(path)),
    keys: {
      ".+\\.key": isProviderKey,
      ".+\\.keychain": isEmpty,
      "draft-\\d+": (path) => isPrivate(path) && /^(.+\n)?$/.test(readFileStart(path)),
    },
    leases: { [`ses_${ID}`]: isEmpty },
    spill: { [`ses_${ID}`]: isFolder },
    trust: { "[0-9a-f]{64}": startsWith(/^[0-9a-f]{64} /) },
  };
  const tests = { file: isFile, empty: isEmpty, folder: isFolder, anything: () => true };
  for (const [pattern, kind] of manifests.flatMap(({ dataFiles = {} }) => Object.entries(dataFiles))) {
    const steps = pattern.split("/");
    let folder = layout;
    for (const step of steps.slice(0, -1)) {
      folder[step] ??= {};
      folder = folder[step] as FolderLayout;
    }
    folder[steps.at(-1) ?? ""] = typeof kind === "string" ? tests[kind] : isDatabaseWith(kind.databaseWith);
  }
  return layout;
}

/** Skills, commands and instructions are the user's own writing, and other programs read the same names. */
export const CONFIG_LAYOUT: FolderLayout = {
  "bmo\\.(toml|json)(\\.draft-\\d+)?": (path) => !lstat(path)?.isDirectory(),
};

export function findLayoutRule(layout: FolderLayout, name: string): OwnershipTest | FolderLayout | undefined {
  return Object.entries(layout).find(([pattern]) => new RegExp(`^(?:${pattern})$`, "i").test(name))?.[1];
}

/** Lists what is bmo's in a shared folder. A subfolder is listed only if bmo made it and all that it holds. */
export function listOwnPaths(folder: string, layout: FolderLayout, config: string): string[] {
  return listChildPaths(folder).flatMap((path) => {
    const rule = findLayoutRule(layout, basename(path));
    if (typeof rule !== "object") return rule?.(path, config) ? [path] : [];
    const own = listOwnPaths(path, rule, config);
    const found = new Set(own);
    const isWhole =
      isFolder(path, config) && isPrivate(path) && listChildPaths(path).every((child) => found.has(child));
    return isWhole ? [path] : own;
  });
}

/** bmo makes everything in its data folder private to its owner. Windows has no such modes. */
function isPrivate(path: string): boolean {
  return process.platform === "win32" || ((lstat(path)?.mode ?? 0) & 0o077) === 0;
}

const START_BYTES = 256 * 1024;

/** Returns undefined for a missing path. It describes a link itself, never what the link leads to. */
export function lstat(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (getErrorCode(error) === "ENOTDIR") return undefined;
    throw toUnreadableProblem(path, error);
  }
}

/** Lists what a folder holds. A link to a folder holds nothing. */
export function listChildPaths(path: string): string[] {
  if (!lstat(path)?.isDirectory()) return [];
  try {
    return readdirSync(path)
      .sort()
      .map((name) => join(path, name));
  } catch (error) {
    throw toUnreadableProblem(path, error);
  }
}

/** Lists everything below a path, and then the path itself. */
export function listTreePaths(path: string): string[] {
  return [...listChildPaths(path).flatMap(listTreePaths), path];
}

/** Gives the fewest paths that cover all of `path` but what is spared. */
export function excludePaths(path: string, spared: string[]): string[] {
  if (spared.includes(path) || !lstat(path)) return [];
  if (!spared.some((each) => isWithin(path, each))) return [path];
  return listChildPaths(path).flatMap((child) => excludePaths(child, spared));
}

/** Resolves the links above a path. The result may be a link itself. */
export function resolveParentLinks(path: string): string {
  return join(realPath(dirname(path)), basename(path));
}

/** Reads how a plain file begins. Anything else, or a file that cannot be read, reads as empty. */
export function readFileStart(path: string): string {
  if (!lstat(path)?.isFile()) return "";
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    const bytes = Buffer.alloc(START_BYTES);
    return bytes.toString("utf8", 0, readSync(descriptor, bytes));
  } catch {
    return "";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function toUnreadableProblem(path: string, error: unknown): Problem {
  return new Problem(
    `bmo cannot look into ${path}: ${getErrorMessage(error)}. Nothing was changed. Mend that, and try again.`,
  );
}
