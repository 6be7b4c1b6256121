// Works out what an uninstall deletes and what it leaves: bmo's folders, its executable and sub-agents' worktrees.
import { accessSync, constants, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import { type Environment, findDefaultDirs, findDirs } from "../../../config/dirs.ts";
import { isSessionId } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import { isBelowAny, realPath } from "../../../workspace/paths.ts";
import {
  buildDataLayout,
  CONFIG_LAYOUT,
  excludePaths,
  type FolderLayout,
  listChildPaths,
  listOwnPaths,
  looksLikeKey,
  lstat,
  readFileStart,
  resolveParentLinks,
} from "./own-files.ts";
import type { LeftInPlace } from "./report.ts";

/** A dry run prints this plan, and a real run carries it out. */
export interface UninstallPlan {
  /** Each path is deleted whole, and none lies within another. */
  toDelete: string[];
  /** The executable is absent if it is not bmo's to delete, or lies within `toDelete`. */
  executable?: string;
  /** These files stand for keys in the keychain. */
  keychainMarkers: string[];
  /** The user wrote these files, which lie within `toDelete`. */
  userFiles: string[];
  left: LeftInPlace[];
}

interface Folder {
  kind: "config" | "data" | "cache";
  path: string;
  /** A shared folder may hold things that are not bmo's. */
  isShared: boolean;
}

interface Worktrees {
  /** A crash or a proposal left these standing, so they may hold the only copy of some work. */
  standing: { folder: string; checkout: string }[];
  /** These are git's records of the other worktrees, which were only half made or half removed. */
  registrations: string[];
}

const USER_FILES = /^(skills|commands|agents\.md|claude\.md|\.git)$/i;
const WORKTREE_ADVICE =
  "this sub-agent's worktree may hold work. Take what you need, then `git worktree remove --force` it.";
const NPM_ADVICE = "npm installed it. Remove it with `npm uninstall -g bmo`.";

export function planUninstall(agent: AgentRuntime, keepsData: boolean): UninstallPlan {
  const { env } = agent.options;
  const dataLayout = buildDataLayout(agent.manifests);
  const folders = listFolders(env);
  const listPaths = (kind: Folder["kind"]): string[] =>
    folders.filter((folder) => folder.kind === kind && lstat(folder.path)?.isDirectory()).map(({ path }) => path);
  const config = listPaths("config")
    .flatMap((folder) => listOwnPaths(folder, CONFIG_LAYOUT, "").map(readThroughLinks))
    .join("\n");
  const { executable, left } = findInstallation(env);
  const worktrees = keepsData ? [] : listPaths("data").map(findWorktrees);
  const standing = worktrees.flatMap((found) => found.standing);

  const isKept = ({ kind }: Folder): boolean => keepsData && kind !== "cache";
  const canGoWithItsFolder = executable !== undefined && process.platform !== "win32";
  const spared = [
    ...(canGoWithItsFolder ? [] : [realPath(process.execPath)]),
    ...left.map(({ path }) => path),
    ...standing.map(({ folder }) => folder),
    ...folders.filter((folder) => folder.isShared || isKept(folder)).flatMap(({ path }) => [path, realPath(path)]),
  ];
  const removed = folders.filter((folder) => !isKept(folder));
  const contents = removed.flatMap((folder) => listContents(folder, config, dataLayout));
  const registrations = worktrees.flatMap((found) => found.registrations);
  const candidates = new Set([...registrations, ...contents.flatMap((path) => excludePaths(path, spared))]);
  const toDelete = [...candidates].filter((path) => !isBelowAny(candidates, path));
  const isDeleted = (path: string): boolean => toDelete.some((each) => isWithin(each, path));
  const keys = listPaths("data").flatMap((folder) => listChildPaths(join(folder, "keys")));

  return {
    toDelete,
    executable: executable && !isDeleted(executable) ? executable : undefined,
    keychainMarkers: keys.filter((path) => path.endsWith(".keychain") && isDeleted(path)),
    userFiles: listPaths("config")
      .flatMap(listChildPaths)
      .filter((path) => USER_FILES.test(basename(path)) && isDeleted(path) && !lstat(path)?.isSymbolicLink()),
    left: [
      ...left,
      ...standing.map(({ checkout }) => ({ path: checkout, because: WORKTREE_ADVICE })),
      ...folders
        .flatMap((folder) => (isKept(folder) ? reportKept(folder) : reportLinkTarget(folder)))
        .filter(({ path }) => !isDeleted(path)),
      ...(keepsData ? [] : keys.filter((path) => !isDeleted(path)).flatMap(reportDoubtfulKey)),
      ...(executable ? reportZedEntries(agent.service("zed").findSettingsFile(), executable) : []),
    ],
  };
}

/** Lists the default folders, and those that a variable has moved. A link is followed only if the user named it. */
function listFolders(env: Environment): Folder[] {
  const [inUse, defaults] = [findDirs(env), findDefaultDirs(env)];
  const own = (["config", "data", "cache"] as const).map((kind) => {
    const path = resolveParentLinks(defaults[kind]);
    return { kind, path, isShared: isWithin(path, realPath(defaults.home)) };
  });
  const moved = (["config", "data"] as const)
    .filter((kind) => inUse[kind] !== defaults[kind])
    .map((kind) => {
      const path = realPath(inUse[kind]);
      return { kind, path, isShared: own.find((folder) => folder.path === path)?.isShared ?? true };
    });
  const isNew = ({ kind, path }: Folder): boolean => !own.some((each) => each.kind === kind && each.path === path);
  return [...own, ...moved.filter(isNew)];
}

function listContents({ kind, path, isShared }: Folder, config: string, dataLayout: FolderLayout): string[] {
  if (!isShared) return lstat(path)?.isFile() ? [] : [path];
  return kind === "cache" ? [] : listOwnPaths(path, kind === "data" ? dataLayout : CONFIG_LAYOUT, config);
}

function reportKept({ kind, path }: Folder): LeftInPlace[] {
  return lstat(path) ? [{ path, because: `--keep-data keeps bmo's ${kind}.` }] : [];
}

function reportLinkTarget({ path }: Folder): LeftInPlace[] {
  if (!lstat(path)?.isSymbolicLink() || !lstat(realPath(path))) return [];
  return [{ path: realPath(path), because: `only the link to it, ${path}, is deleted.` }];
}

function reportDoubtfulKey(path: string): LeftInPlace[] {
  const isLikely = path.endsWith(".key") && looksLikeKey(path);
  return isLikely ? [{ path, because: "it looks like a key of `bmo auth`, but for no provider in the config." }] : [];
}

function reportZedEntries(zedSettings: string, executable: string): LeftInPlace[] {
  if (!readThroughLinks(zedSettings).includes(JSON.stringify(executable))) return [];
  return [{ path: zedSettings, because: "take bmo out of its agent_servers and context_servers." }];
}

function readThroughLinks(file: string): string {
  return readFileStart(realPath(file));
}

/** Finds how bmo was installed. It gives the executable only if that is bmo's to delete. */
function findInstallation(env: Environment): Pick<UninstallPlan, "executable" | "left"> {
  // Run from source, the executable is Bun itself.
  const path = Bun.isStandaloneExecutable ? realpathSync(process.execPath) : resolve(import.meta.dir, "../../../..");
  const leave = (because: string): { left: LeftInPlace[] } => ({ left: [{ path, because }] });
  const command = Bun.which("bmo", { PATH: env.PATH ?? "" });
  if (/[\\/]node_modules[\\/]/i.test(path)) {
    // Where npm's folder is another user's, the launcher compiles into the cache, of which npm knows nothing.
    const isCached = Bun.isStandaloneExecutable && isWithin(resolveParentLinks(findDirs(env).cache), path);
    return isCached ? { executable: path, left: [{ path: command ?? "bmo", because: NPM_ADVICE }] } : leave(NPM_ADVICE);
  }
  if (!Bun.isStandaloneExecutable) return leave("bmo runs from this source, which is yours to delete.");
  if (!isWritable(dirname(path))) return leave("you may not change its folder. Delete it as an administrator.");

  const because = "it is a link to bmo, which bmo did not make.";
  const isLink = command && lstat(command)?.isSymbolicLink() && realpathSync(command) === path;
  return { executable: path, left: isLink ? [{ path: resolveParentLinks(command), because }] : [] };
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function findWorktrees(data: string): Worktrees {
  const found: Worktrees = { standing: [], registrations: [] };
  for (const folder of listChildPaths(join(data, "worktrees")).filter(isSubagentFolder)) {
    for (const checkout of listChildPaths(join(folder, "tree"))) {
      if (lstat(join(folder, "origin.json"))) found.standing.push({ folder, checkout });
      else found.registrations.push(...findRegistration(checkout));
    }
  }
  return found;
}

function isSubagentFolder(folder: string): boolean {
  return isSessionId(basename(folder)) && lstat(folder)?.isDirectory() === true;
}

/** A sub-agent can write its `.git` file, so the place that it names must name this checkout in turn. */
function findRegistration(checkout: string): string[] {
  const link = join(checkout, ".git");
  const [, named] = /^gitdir: (.+)/.exec(readFileStart(link)) ?? [];
  if (!named) return [];
  const record = resolve(checkout, named);
  const isMutual = resolve(record, readFileStart(join(record, "gitdir")).trimEnd()) === link;
  return isMutual && basename(dirname(record)) === "worktrees" ? [record] : [];
}
