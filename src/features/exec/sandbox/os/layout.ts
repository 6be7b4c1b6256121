// Works out which paths a script may write, may only read, or may not see. A driver enforces that layout.
import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { getRipgrepPath } from "../../../../config/dirs.ts";
import { tryOrUndefined } from "../../../../core/errors.ts";
import { isWithin, listFoldersDown } from "../../../../core/paths.ts";
import { findDenial, listProtectedPlaces } from "../../../../policy/paths.ts";
import { SECRET_AT_HOME } from "../../../../policy/sensitive.ts";
import { isBlob } from "../../../../workspace/git.ts";
import { realPath } from "../../../../workspace/paths.ts";
import type { SandboxContext } from "../backend.ts";
import { findTrustedProgram, resolveWritablePaths, runLauncher } from "../launcher.ts";
import type { Restriction, RestrictionScanner } from "./restrictions.ts";

/** This is deep enough for `~/.config/tool/credentials.json` and `~/code/project/.env`. */
const LEVELS_OUTSIDE = 3;
const SYSTEM_SECRETS = ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/run/secrets"];
const CONFIG_NAMES = ["bmo.toml", ".bmo.toml", "bmo.json", ".bmo.json"];
const GIT_SETTINGS = ["config", "config.worktree", "commondir", "hooks"];
const MAX_COMPARED_SIZE = 16 * 1024 * 1024;
const LIST_FILES = ["-c", "core.fsmonitor=false", "ls-files", "-z", "--stage", "--others", "--exclude-standard", "--"];
/** This git runs outside the sandbox, in a repository that a command may have made. */
const INERT_GIT_ENV = { GIT_LITERAL_PATHSPECS: "1", GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "none" };

export type Access = "write" | "read" | "none";

/** A zone says what commands may do at a path and below it, as far as no deeper zone says otherwise. */
export interface Zone {
  path: string;
  access: Access;
  isFolder: boolean;
  /** The path is hidden, and git does not ignore it. */
  hindersGit?: boolean;
}

/** This is the disk as one script sees it. What no zone covers can be read. */
export interface SandboxLayout {
  /** Each zone comes after those that hold it. */
  zones: Zone[];
  /** These writable folders may not be moved, because a zone below would move with them. */
  pinned: string[];
  /** No zone can cover these protected names in writable folders, because they are absent or are links. */
  reserved: string[];
}

/** This is an operating system's means of confining a program. */
export interface SandboxDriver {
  program: string;
  /** This says what to try when a program cannot be started inside. */
  advice: string;
  /** Builds the words that go before a program to run it inside. */
  wrap(layout: SandboxLayout): string[];
  isAlive(): boolean;
  close(): Promise<void>;
}

/** This is a file that git does not ignore. */
interface GitFile {
  path: string;
  /** This is the file's blob in the index, if it is tracked. */
  id?: string;
}

/** Maps paths to their zones. The deepest zone above a path decides its access. */
export class Zones extends Map<string, Zone> {
  getAccess(path: string): Access {
    return this.get(path)?.access ?? (path === dirname(path) ? "read" : this.getAccess(dirname(path)));
  }

  grant(path: string, access: Access): void {
    if (existsSync(path)) this.set(path, { path, access, isFolder: statSync(path).isDirectory() });
  }
}

/** Builds the zones in which commands may write: the workspace, temp and `writable_paths`. */
export function buildWriteLimits(context: SandboxContext): Zones {
  const { rules, commandEnv: env } = context;
  const zones = new Zones();
  for (const temp of ["/tmp", env.TMPDIR]) if (temp?.startsWith("/")) zones.grant(realPath(temp), "write");
  // A home folder is not temp, wherever it lies.
  if (zones.getAccess(rules.dirs.home) === "write") zones.grant(rules.dirs.home, "read");
  const chosen = [rules.root, ...resolveWritablePaths(context)];
  if (chosen.some((path) => isWithin(path, rules.dirs.home))) zones.delete(rules.dirs.home);
  for (const path of chosen) zones.grant(path, "write");
  if (rules.original) zones.grant(rules.original, "read");
  return zones;
}

export async function buildLayout(
  context: SandboxContext,
  limits: Zones,
  scanner: RestrictionScanner,
  signal: AbortSignal,
): Promise<SandboxLayout> {
  const restrictions = await fitToGit(await findRestrictions(context, scanner, signal), context, signal);
  const zones = new Zones(limits);
  for (const restriction of restrictions.sort(compareDepth)) {
    const { path, access } = restriction;
    // A restriction only ever takes access away, or a link named bmo.toml could uncover a secret.
    const present = zones.getAccess(path);
    if (present === "write" || (present === "read" && access === "none")) zones.set(path, restriction);
  }
  const skills = join(context.rules.dirs.config, "skills");
  for (const needed of [skills, process.execPath, getRipgrepPath(context.rules.dirs.cache)]) {
    if (realPath(needed) === needed && zones.getAccess(needed) !== "read") zones.grant(needed, "read");
  }
  for (const restriction of await scanner.scanFolder(skills, Infinity, signal)) {
    if (restriction.access === "none" && zones.getAccess(restriction.path) !== "none")
      zones.set(restriction.path, restriction);
  }

  const inWritableFolder = (path: string): boolean => zones.getAccess(dirname(path)) === "write";
  const reserved = [...new Set(listProtectedNames(context, restrictions))].filter(inWritableFolder);
  const above = [...zones.keys(), ...reserved].flatMap((path) => listFoldersDown("/", dirname(path)));
  const pinned = [...new Set(above)].filter((path) => inWritableFolder(path) && !zones.has(path) && existsSync(path));
  return {
    zones: [...zones.values()].sort(compareDepth),
    pinned,
    reserved: reserved.filter((path) => !zones.has(path)),
  };
}

function compareDepth(one: { path: string }, other: { path: string }): number {
  return one.path.length - other.path.length;
}

async function findRestrictions(
  context: SandboxContext,
  scanner: RestrictionScanner,
  signal: AbortSignal,
): Promise<Restriction[]> {
  const { rules } = context;
  const { home } = rules.dirs;
  const writable = resolveWritablePaths(context);
  const denied = rules.permissions.denied_paths.flatMap((pattern) => findFixedPrefix(pattern, context));
  const named = [...SECRET_AT_HOME.map((name) => join(home, name)), ...SYSTEM_SECRETS, ...listProtectedPlaces(rules)];
  const trees = [
    ...[...new Set([rules.root, rules.original ?? rules.root]), ...denied].map((top) =>
      scanner.scanFolder(top, Infinity, signal),
    ),
    ...[home, "/etc/ssh", ...writable].map((top) => scanner.scanFolder(realPath(top), LEVELS_OUTSIDE, signal)),
  ];
  return [
    ...(await Promise.all(trees)).flat(),
    ...[...named, ...denied, ...writable].flatMap((path) => scanner.scanPath(path)),
  ];
}

/**
 * Adjusts the restrictions for git, which must be able to read and write what it tracks. A secret that its objects
 * hold anyway is not hidden, and a folder of hooks is covered only if it is no part of the project.
 */
async function fitToGit(
  restrictions: Restriction[],
  context: SandboxContext,
  signal: AbortSignal,
): Promise<(Restriction & Zone)[]> {
  const { rules } = context;
  const { included = [], hooks = [] } = rules.facts().gitPlaces ?? {};
  const hidden = restrictions.filter(({ access }) => access === "none").map(({ path }) => path);
  const known = await listGitFiles([...hidden, ...hooks], context, signal);
  const files = new Map(known.map((file) => [file.path, file]));
  const isInObjects = (restriction: Restriction): boolean => {
    const file = restriction.access === "none" ? files.get(restriction.path) : undefined;
    return file !== undefined && !findDenial(restriction, rules) && isUnchanged(file);
  };
  const hindersGit = ({ path, access, isFolder }: Restriction): boolean =>
    access === "none" && (isFolder ? known.some((file) => file.path.startsWith(`${path}/`)) : files.has(path));
  const privateHooks = hooks.filter((path) => !known.some((file) => file.id && isWithin(path, file.path)));
  const obeyed = [...included, ...privateHooks].filter((path) => existsSync(path));
  return [
    ...restrictions
      .filter((restriction) => !isInObjects(restriction))
      .map((restriction) => ({ ...restriction, hindersGit: hindersGit(restriction) })),
    ...obeyed.map((path): Restriction => ({ path, access: "read", isFolder: statSync(path).isDirectory() })),
  ];
}

/** Finds the path before the first wildcard, for a pattern of `denied_paths` that leads out of the workspace. */
function findFixedPrefix(pattern: string, { rules }: SandboxContext): string[] {
  const fixed = pattern.replace(/[^/]*[*?[{].*$/s, "");
  if (!/^(~$|~\/|\/.|\.\.\/)/.test(fixed)) return [];
  const path = fixed.startsWith("/")
    ? fixed
    : join(fixed.startsWith("~") ? rules.dirs.home : rules.root, fixed.replace(/^~/, ""));
  return [realPath(path)];
}

/** Lists every name at which a file would be obeyed by bmo, a shell or one of the repositories that were found. */
function listProtectedNames({ rules, ownFiles }: SandboxContext, restrictions: Restriction[]): string[] {
  const guarded = restrictions.filter(({ access }) => access === "read").map(({ path, alias }) => alias ?? path);
  const gitFolders = guarded.filter((path) => GIT_SETTINGS.includes(basename(path))).map(dirname);
  return [
    ...guarded,
    ...listProtectedPlaces(rules),
    ...(rules.facts().gitPlaces?.included ?? []),
    ...listFoldersDown(ownFiles.root, ownFiles.cwd).flatMap((folder) => CONFIG_NAMES.map((name) => join(folder, name))),
    ...gitFolders.flatMap((folder) => GIT_SETTINGS.map((name) => join(folder, name))),
  ];
}

/** Lists the files that git does not ignore at these paths and below them, as far as they are in the workspace. */
async function listGitFiles(paths: string[], context: SandboxContext, signal: AbortSignal): Promise<GitFile[]> {
  const { root } = context.rules;
  const inside = paths.filter((path) => path !== root && isWithin(root, path));
  const findTopmost = (path: string): string | undefined =>
    listFoldersDown(root, dirname(path)).findLast((folder) => existsSync(join(folder, ".git")));
  const known: GitFile[][] = [];
  for (const [top, own] of Map.groupBy(inside, findTopmost)) {
    const git = top && findTrustedProgram("git", context);
    if (!top || !git) continue;
    const command = [git, "-C", top, ...LIST_FILES, ...own.map((path) => relative(top, path))];
    const { output } = await runLauncher(command, { env: { ...context.commandEnv, ...INERT_GIT_ENV }, signal });
    const entries = output.matchAll(/(?:\d{6} (\w+) \d\t)?([^\0]+)\0/g);
    known.push([...entries].map(([, id, name = ""]) => ({ path: join(top, name), id })));
  }
  return known.flat();
}

/** Tells whether git's objects hold just what the file does, line endings aside. */
function isUnchanged({ path, id }: GitFile): boolean {
  const stats = tryOrUndefined(() => lstatSync(path));
  if (!id || !stats?.isFile() || stats.size > MAX_COMPARED_SIZE) return false;
  const text = tryOrUndefined(() => readFileSync(path, "latin1"));
  if (text === undefined) return false;
  const isStored = (content: string): boolean => isBlob(id, Buffer.from(content, "latin1"));
  return isStored(text) || isStored(text.replaceAll("\r\n", "\n"));
}
