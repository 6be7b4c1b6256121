// Reads a git repository's layout, settings and index from its files, without running git. File tools load this file
// alone, for `learnGitPlaces`, so it imports no analyzer.
import { basename, dirname, isAbsolute, join, parse } from "node:path";
import { isWithin, listFoldersDown } from "../../core/paths.ts";
import { parseIndex } from "../../workspace/git.ts";
import { type AnalysisEnv, splitNames } from "../command.ts";
import { getCommandHome, readSettingsText, tryGetStatus } from "../places.ts";

export interface GitRepository {
  /** This is the top of the work tree. */
  top: string;
  gitFolder: string;
  /** This folder holds the config, which a linked worktree shares with others. */
  commonFolder: string;
}

export interface GitIndexEntry {
  /** The name begins at the top of the work tree. */
  name: string;
  id: string;
  kind: "file" | "link" | "submodule";
}

/** A setting is a key, whose section and last part are in lower case, and its value. */
export type GitSetting = [key: string, value: string];

const HOOKS = splitNames(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
  commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc post-index-change
  reference-transaction`);

const MAX_SUBMODULES = 1000;

const KINDS_BY_MODE: Record<number, GitIndexEntry["kind"]> = { 8: "file", 10: "link", 14: "submodule" };

const MAX_CONFIG_FILES = 50;
const CONFIG_TOKEN =
  /\s+|[#;].*|\[([\w.-]*)(?:\s+"((?:\\.|[^"\\\n])*)")?\]|([a-z][\w-]*)[ \t]*(?:=((?:\\\r?\n|\\.|"(?:\\\r?\n|\\.|[^"\\\n])*"|[^"\\\n#;])*))?/iy;

/** Tells policy which places the settings of the workspace's repository, and the user's, make protected or secret. */
export async function learnGitPlaces(environment: AnalysisEnv): Promise<void> {
  const { rules, workspace } = environment;
  const [repository] = await findRepositoriesAbove(rules.root, environment);
  const files = repository ? listConfigFiles(repository) : [];
  const own = (await readGitSettings(files, environment)) ?? [];
  const settings = [...(await readUserGitSettings(environment)), ...own];
  const locateAll = async (names: string[]): Promise<string[]> => {
    const from = repository?.top ?? rules.root;
    const places = await Promise.all(names.map((name) => workspace.locate(name, from).catch(() => undefined)));
    return places.flatMap((place) => place?.path ?? []);
  };

  const credentials: string[] = [];
  for (const file of own.some(hasCredential) ? [...files, ...getSettingValues("include.path", own)] : []) {
    if ((await readGitSettings([file], environment))?.some(hasCredential)) credentials.push(file);
  }
  const hookFolders = await locateAll(
    getSettingValues("core.hookspath", settings).filter((name) => !/^(\/dev\/null)?$/.test(name)),
  );
  environment.reportGitPlaces({
    included: await locateAll(getSettingValues("include.path", settings)),
    hooks: hookFolders.flatMap((folder) => listHookPaths(folder, rules.root)),
    credentials: await locateAll(credentials),
  });
}

function listHookPaths(folder: string, root: string): string[] {
  // Husky's `_` holds stubs, each of which runs the script of its name in the folder above.
  if (basename(folder) === "_") return [folder, ...listHookPaths(dirname(folder), root)];
  return isWithin(folder, root) ? HOOKS.map((name) => join(folder, name)) : [folder];
}

/**
 * Finds every repository that git might use from this folder, nearest first, since git passes over one that is broken.
 */
export async function findRepositoriesAbove(folder: string, environment: AnalysisEnv): Promise<GitRepository[]> {
  const tops = listFoldersDown(parse(folder).root, folder).reverse();
  return (await Promise.all(tops.map((top) => findRepositoriesAt(top, environment)))).flat();
}

async function findRepositoriesAt(top: string, environment: AnalysisEnv): Promise<GitRepository[]> {
  const found: GitRepository[] = [];
  const followPointer = async (file: string): Promise<string | undefined> => {
    const target = (await readSettingsText(file, environment))?.replace(/^gitdir: /, "").replace(/[\r\n]+$/, "");
    return target ? (await environment.workspace.locate(target.replace(/^~/, "./~"), dirname(file))).path : undefined;
  };
  for (const gitFolder of [(await followPointer(join(top, ".git"))) ?? join(top, ".git"), top]) {
    if (!(await tryGetStatus(join(gitFolder, "HEAD"), environment))) continue;
    found.push({ top, gitFolder, commonFolder: (await followPointer(join(gitFolder, "commondir"))) ?? gitFolder });
  }
  return found;
}

function listConfigFiles({ commonFolder, gitFolder }: GitRepository): string[] {
  return [join(commonFolder, "config"), join(gitFolder, "config.worktree")];
}

export function readRepositorySettings(
  repositories: GitRepository[],
  environment: AnalysisEnv,
): Promise<GitSetting[] | undefined> {
  return readGitSettings(repositories.flatMap(listConfigFiles), environment);
}

/**
 * Reads the settings of these repositories and of their submodules at any depth. Returns undefined if some cannot be
 * found or read.
 */
export async function readSettingsWithSubmodules(
  repositories: GitRepository[],
  environment: AnalysisEnv,
): Promise<GitSetting[] | undefined> {
  const pending = [...repositories];
  const settings: GitSetting[] = [];
  for (const repository of pending) {
    const own = pending.length > MAX_SUBMODULES ? undefined : await readRepositorySettings([repository], environment);
    const tracked = own && (await readTrackedFiles(repository, own, environment));
    if (!own || !tracked) return undefined;
    settings.push(...own);
    const moved = getSettingValues("core.worktree", own).at(-1);
    const top = moved ? (await environment.workspace.locate(moved, repository.gitFolder)).path : repository.top;
    for (const { name } of tracked.filter(({ kind }) => kind === "submodule")) {
      pending.push(...(await findRepositoriesAt(join(top, name), environment)));
    }
  }
  return settings;
}

export async function readUserGitSettings(environment: AnalysisEnv): Promise<GitSetting[]> {
  const home = getCommandHome(environment);
  const shared = join(environment.env.XDG_CONFIG_HOME || join(home, ".config"), "git", "config");
  return (
    (await readGitSettings([shared, environment.env.GIT_CONFIG_GLOBAL || join(home, ".gitconfig")], environment)) ?? []
  );
}

/** Creates a function that reads the index once, on first need. */
export function createIndexReader(
  repository: GitRepository | undefined,
  own: GitSetting[],
  environment: AnalysisEnv,
): () => Promise<GitIndexEntry[] | undefined> {
  let index: Promise<GitIndexEntry[] | undefined> | undefined;
  return () => {
    index ??= repository ? readTrackedFiles(repository, own, environment) : Promise.resolve([]);
    return index;
  };
}

/** Reads the entries of the index. Returns undefined if the index does not name them all itself. */
async function readTrackedFiles(
  { gitFolder }: GitRepository,
  settings: GitSetting[],
  environment: AnalysisEnv,
): Promise<GitIndexEntry[] | undefined> {
  const path = join(gitFolder, "index");
  if ((await tryGetStatus(path, environment))?.kind !== "file") return [];
  const idLength = getSettingValues("extensions.objectformat", settings).includes("sha256") ? 32 : 20;
  const index = parseIndex(Buffer.from(await environment.workspace.files.read(path)), idLength);
  if (!index || index.shared) return undefined;
  const tracked: GitIndexEntry[] = [];
  for (let position = 0; position < index.count; position++) {
    const kind = KINDS_BY_MODE[index.getMode(position) >> 12];
    if (!kind) return undefined;
    tracked.push({ name: index.getName(position), id: index.getId(position), kind });
  }
  return tracked;
}

/** Parses a git config file. Returns undefined if the text is not one. */
function parseSettings(text: string): GitSetting[] | undefined {
  const settings: GitSetting[] = [];
  let section = "";
  CONFIG_TOKEN.lastIndex = 0;
  while (CONFIG_TOKEN.lastIndex < text.length) {
    const match = CONFIG_TOKEN.exec(text);
    if (!match) return undefined;
    const [, name, subsection, key, value = "true"] = match;
    if (name !== undefined) section = name.toLowerCase();
    if (subsection !== undefined) section += `.${subsection.replace(/\\(.)/g, "$1")}`;
    if (key) settings.push([`${section}.${key.toLowerCase()}`, value.trim().replace(/\\\r?\n|\\(.)|"/g, "$1")]);
  }
  return settings;
}

/**
 * Reads the settings in these files and in all that they might include. Returns undefined if one of them cannot be
 * understood.
 */
async function readGitSettings(files: string[], environment: AnalysisEnv): Promise<GitSetting[] | undefined> {
  const pending = new Set(files);
  const settings: GitSetting[] = [];
  for (const file of pending) {
    const text = pending.size > MAX_CONFIG_FILES ? undefined : await readSettingsText(file, environment);
    const own = text === undefined ? undefined : parseSettings(text);
    if (!own) return undefined;
    for (const [key, value] of own) {
      if (!/^include(if\..*)?\.path$/s.test(key)) {
        settings.push([key, value]);
        continue;
      }
      if (/^(~[^/]|%\(|:\()/.test(value)) return undefined;
      const path = value.replace(/^~(?=\/)/, () => getCommandHome(environment));
      const included = isAbsolute(path) ? path : `${dirname(file)}/${path}`;
      settings.push(["include.path", included]);
      pending.add(included);
    }
  }
  return settings;
}

export function getSettingValues(key: string, settings: GitSetting[]): string[] {
  return settings.flatMap(([each, value]) => (each === key ? [value] : []));
}

/**
 * Tells whether a setting has a password in a URL, a token in place of the user name, or a key that is meant for one.
 */
export function hasCredential([key, value]: GitSetting): boolean {
  const isInUrl = /:\/\/[^/\s:@]*:[^/\s@]+@|https?:\/\/[^/\s:@]{20,}@/.test(`${key} ${value}`);
  return isInUrl || (value !== "" && /(\.extraheader|token|password|secret|\.smtppass)$/.test(key));
}
