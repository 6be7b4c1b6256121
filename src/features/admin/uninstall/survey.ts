import { basename, join } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import { type Environment, findDefaultDirs, findDirs } from "../../../config/dirs.ts";
import { isWithin } from "../../../core/paths.ts";
import { isBelowAny } from "../../../workspace/paths.ts";
import { realPath } from "../../../workspace/real-path.ts";
import { childrenOf, look, placeOf, startOf, without } from "./disk.ts";
import { buildDataLayout, CONFIG_LAYOUT, type Layout, looksLikeKey, ownIn } from "./own-files.ts";
import { findProgram } from "./program.ts";
import type { Left } from "./render.ts";
import { worktreesIn } from "./worktrees.ts";

/** The one list that a dry run prints and a real run deletes. */
export interface Survey {
  /** Each goes whole, and none lies within another. */
  doomed: string[];
  /** Unless it is not bmo's to delete, or goes with one of those. */
  executable?: string;
  /** The files that stand for keys in the keychain. */
  keychainMarkers: string[];
  /** What the user wrote, among what is doomed. */
  writings: string[];
  left: Left[];
}

interface Folder {
  kind: "config" | "data" | "cache";
  path: string;
  /** It may hold things that are not bmo's. */
  isShared: boolean;
}

const WRITINGS = /^(skills|commands|agents\.md|claude\.md|\.git)$/i;
const UNSAVED = "this sub-agent's worktree may hold work. Take what you need, then `git worktree remove --force` it.";

export function survey(agent: AgentRuntime, keepsData: boolean): Survey {
  const { env } = agent.options;
  const dataLayout = buildDataLayout(agent.manifests);
  const folders = foldersOf(env);
  const pathsOf = (kind: Folder["kind"]): string[] =>
    folders.filter((folder) => folder.kind === kind && look(folder.path)?.isDirectory()).map(({ path }) => path);
  const config = pathsOf("config")
    .flatMap((folder) => ownIn(folder, CONFIG_LAYOUT, "").map(textOf))
    .join("\n");
  const { executable, left } = findProgram(env);
  const worktrees = keepsData ? [] : pathsOf("data").map(worktreesIn);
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
  const doomed = outermost([
    ...worktrees.flatMap((found) => found.registrations),
    ...removed.flatMap((folder) => contentsOf(folder, config, dataLayout)).flatMap((path) => without(path, spared)),
  ]);
  const isDoomed = (path: string): boolean => doomed.some((each) => isWithin(each, path));
  const keys = pathsOf("data").flatMap((folder) => childrenOf(join(folder, "keys")));

  return {
    doomed,
    executable: executable && !isDoomed(executable) ? executable : undefined,
    keychainMarkers: keys.filter((path) => path.endsWith(".keychain") && isDoomed(path)),
    writings: pathsOf("config")
      .flatMap(childrenOf)
      .filter((path) => WRITINGS.test(basename(path)) && isDoomed(path) && !look(path)?.isSymbolicLink()),
    left: [
      ...left,
      ...standing.map(({ checkout }) => ({ path: checkout, because: UNSAVED })),
      ...folders
        .flatMap((folder) => (isKept(folder) ? keptOf(folder) : beyondLink(folder)))
        .filter(({ path }) => !isDoomed(path)),
      ...(keepsData ? [] : keys.filter((path) => !isDoomed(path)).flatMap(doubtfulKey)),
      ...(executable ? entriesIn(agent.service("zed").findSettingsFile(), executable) : []),
    ],
  };
}

/** The default folders, and those that a variable has moved. One is followed through a link only if the user named it. */
function foldersOf(env: Environment): Folder[] {
  const [inUse, defaults] = [findDirs(env), findDefaultDirs(env)];
  const own = (["config", "data", "cache"] as const).map((kind) => {
    const path = placeOf(defaults[kind]);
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

function contentsOf({ kind, path, isShared }: Folder, config: string, dataLayout: Layout): string[] {
  if (!isShared) return look(path)?.isFile() ? [] : [path];
  return kind === "cache" ? [] : ownIn(path, kind === "data" ? dataLayout : CONFIG_LAYOUT, config);
}

function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !isBelowAny(all, path));
}

function keptOf({ kind, path }: Folder): Left[] {
  return look(path) ? [{ path, because: `--keep-data keeps bmo's ${kind}.` }] : [];
}

function beyondLink({ path }: Folder): Left[] {
  if (!look(path)?.isSymbolicLink() || !look(realPath(path))) return [];
  return [{ path: realPath(path), because: `only the link to it, ${path}, is deleted.` }];
}

function doubtfulKey(path: string): Left[] {
  const isLikely = path.endsWith(".key") && looksLikeKey(path);
  return isLikely ? [{ path, because: "it looks like a key of `bmo auth`, but for no provider in the config." }] : [];
}

function entriesIn(zedSettings: string, executable: string): Left[] {
  if (!textOf(zedSettings).includes(JSON.stringify(executable))) return [];
  return [{ path: zedSettings, because: "take bmo out of its agent_servers and context_servers." }];
}

function textOf(file: string): string {
  return startOf(realPath(file));
}
