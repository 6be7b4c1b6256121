// Finds the secret and denied files that a git command could show, from the index, the settings or history, and builds
// the pathspecs that keep them out of its output.
import { dirname, join } from "node:path";
import type { Effect, Place, ReadEffect } from "../../core/effect.ts";
import { capList } from "../../core/format.ts";
import { isWithin, listFoldersDown } from "../../core/paths.ts";
import { findDenial, isConcealed } from "../../policy/paths.ts";
import type { Rules } from "../../policy/rules.ts";
import { isBlob } from "../../workspace/git.ts";
import { type Hardening, isLater, splitNames, toLiteral } from "../command.ts";
import {
  defaultToCwd,
  getCommandHome,
  resolvePlaces,
  toListing,
  toRead,
  toSlashPath,
  tryGetStatus,
} from "../places.ts";
import { collectTreeReads, findSecretHolders, isHarmlessNpmrc } from "../walk.ts";
import {
  type GitIndexEntry,
  type GitSetting,
  getSettingValues,
  hasCredential,
  readUserGitSettings,
} from "./repository.ts";
import {
  classifyOperands,
  createPathspecMatcher,
  type GitCommand,
  type GitSubcommand,
  listTargetOperands,
  NAMES_ONLY_FLAGS,
  PATCH_FLAGS,
  parseRevisionPath,
} from "./subcommands.ts";

export interface Exposure {
  effects: Effect[];
  /** These arguments go before and after the command's own, and keep secret and denied files out of a patch. */
  before?: string[];
  after?: string[];
  /** The added arguments prevent these effects. */
  prevented?: Effect[];
}

interface ExclusionOptions {
  top: string;
  /** The command has pathspecs of its own. */
  isNarrowed: boolean;
  /** These are reads of the tracked secret and denied files that the command would show. */
  reads: ReadEffect[];
  /** Secret files may be shown, since that is allowed or will be asked. Denied ones never may. */
  showsSecrets: boolean;
}

const EXPORTING_SUBCOMMAND = /^(whatchanged|format-patch|archive|diff-index|diff-files)$/;

const MAX_COMPARED_SIZE = 1024 * 1024;

const HISTORY_SECRETS = splitNames(`.env .env.local .env.*.local .env.prod .env.production .env.staging .env.dev
  .env.development .env.test .env~ .env_* .env.bak .env.old .envrc *.env *.pem *.key *.p12 *.pfx *.tfstate id_rsa id_dsa id_ecdsa id_ed25519 .netrc
  .pypirc .pgpass .git-credentials credentials.json secrets.json secrets.yaml secrets.yml secrets.toml`);

/** More names than this might not fit on a command line. */
const MAX_EXCLUDED_NAMES = 1000;

const MAX_IDS = 20;
const MAX_NAMED = 10;
const UNQUOTED_NAMES = ["-c", "core.quotepath=false"];
const OBJECT_ID = /^[0-9a-f]{4,64}(?=$|\^\{)/i;

/** Finds what a command could show of secret files, denied ones and those outside the workspace. */
export async function findExposure(git: GitCommand, subcommand: GitSubcommand | undefined): Promise<Exposure> {
  const { name, parsed } = git;
  const isStashPatch = name === "stash" && parsed.operands[0]?.text === "show" && !parsed.allFlagsKnown;
  if (EXPORTING_SUBCOMMAND.test(name) || isStashPatch) return { effects: (await findExposedFiles(git)).effects };
  const shows = subcommand?.shows;
  if (!shows) return { effects: [] };
  // A flag that is not understood may ask for a patch.
  const isPatch =
    shows === "always" ||
    parsed.has(PATCH_FLAGS) ||
    !parsed.allFlagsKnown ||
    (shows === "unless" && !parsed.has(NAMES_ONLY_FLAGS));
  // A blob is printed whatever the flags, and `-S` tells what a file holds by whether it names it.
  const looksInside =
    isPatch || parsed.has("-S -G") || parsed.operands.some(({ text }) => /:|^[0-9a-f]{4}/i.test(text));
  const named = looksInside || name === "diff" ? await findNamedFiles(git) : [];
  const effects = named.map(looksInside ? toRead : toListing);
  if (!isPatch || /^(blame|annotate|cat-file)$/.test(name)) return { effects };
  const exposure = await findExposedFiles(git, named.length > 0);
  return { ...exposure, effects: [...effects, ...exposure.effects] };
}

/** Finds the files that the repository's own settings, or the user's, lead the command to. */
export async function findExposedSettings(git: GitCommand, ownSettings: GitSetting[]): Promise<Effect[]> {
  const { name, parsed, repository, environment } = git;
  const locateAll = (key: string, from?: string): Promise<Place>[] =>
    getSettingValues(key, ownSettings).map((value) => environment.workspace.locate(value, from));
  const places = locateAll("core.worktree", repository?.gitFolder);
  if (name === "blame") places.push(...locateAll("blame.ignorerevsfile", repository?.top));
  if (name === "config") places.push(...locateAll("include.path"));
  const isDump = name === "config" && parsed.has("-l --list --get-regexp") && !parsed.has("--local -f --file");
  if (isDump) places.push(environment.workspace.locate(join(getCommandHome(environment), ".gitconfig")));
  return [...(await Promise.all(places)).map(toRead), ...(await findExposedCredentials(git, ownSettings))];
}

/** Finds the settings files from which `git remote` or `git config` would print a password or token. */
async function findExposedCredentials(
  { name, parsed, repository, environment }: GitCommand,
  ownSettings: GitSetting[],
): Promise<ReadEffect[]> {
  if (name !== "remote" && name !== "config") return [];
  const words = parsed.operands.map(({ text }) => text.toLowerCase());
  const isPrinted = ([key]: GitSetting): boolean => {
    if (name === "remote") return /^(remote|url)\./.test(key) && (parsed.has("-v --verbose") || words.length > 0);
    return parsed.has("-l --list --get-regexp") || words.includes("list") || words.includes(key.toLowerCase());
  };
  const sources: [string, GitSetting[]][] = [
    [join(repository?.commonFolder ?? "", "config"), parsed.has("--global") ? [] : ownSettings],
    [
      join(getCommandHome(environment), ".gitconfig"),
      parsed.has("--local") ? [] : await readUserGitSettings(environment),
    ],
  ];
  const withCredentials = sources.filter(([, settings]) => settings.filter(isPrinted).some(hasCredential));
  return withCredentials.map(([path]) => ({ ...toRead({ path }), secret: "whole" }));
}

/**
 * Finds the secret, denied and outside files that operands name, as `.env`, `HEAD:.env`, `-L1,2:.env` or a blob's id
 * do.
 */
async function findNamedFiles(git: GitCommand): Promise<Place[]> {
  const { parsed, repository, environment } = git;
  const top = repository?.top ?? git.cwd;
  const ranges = git.name === "log" ? parsed.values("-L") : [];
  const operands = listTargetOperands(git).filter(({ known, text }) => known && !/^:[!^(]/.test(text));
  const places = await resolvePlaces(operands, git);
  for (const word of [...operands, ...ranges].filter(({ text }) => text.includes(":"))) {
    // A revision may hold colons too, so whatever follows any of them may be the path.
    for (const { index } of word.text.matchAll(/:/g)) {
      const path = word.text.slice(index + 1);
      const from = /^\.\.?\//.test(path) || ranges.includes(word) ? git.cwd : top;
      places.push({ path: join(from, path) });
    }
  }
  const ids = operands.flatMap(({ text }) => text.toLowerCase().match(/^[0-9a-f]{4,}(?=$|\^)/) ?? []);
  for (const { id, name } of (ids.length > 0 && (await git.tracked())) || []) {
    if (ids.some((start) => id.startsWith(start))) places.push({ path: join(top, name) });
  }
  return places.filter(
    (place) => isConcealed(place, environment.rules) || !isWithin(environment.rules.root, place.path),
  );
}

/** Finds the secret and denied files that a patch or a search could show. */
async function findExposedFiles(git: GitCommand, namesSecret = false): Promise<Exposure> {
  const { name, parsed, repository, environment } = git;
  if (git.args.some(isLater)) return { effects: [] };
  const { revisions, pathspecs } = await classifyOperands(git);
  const tops = await resolvePlaces(listTargetOperands(git), git);
  const leavesIndex = parsed.has("--no-index --untracked") || !repository;
  if (leavesIndex || (name === "diff" && tops.some(({ path }) => !isWithin(repository.top, path)))) {
    const trees = name === "grep" ? await resolvePlaces(defaultToCwd(pathspecs.map(toLiteral)), git) : tops;
    return { effects: await collectTreeReads(trees, environment, { showsBinary: true }) };
  }
  const { top } = repository;
  const prefix = toSlashPath(top, git.cwd);
  const paths = revisions.flatMap((text) => parseRevisionPath(text, prefix) ?? []);
  const hasOnlyPaths = paths.length > 0 && paths.length === revisions.length;
  // A range, or a flag such as `--all`, would add commits.
  const showsNoCommit = hasOnlyPaths && parsed.flags.length === 0 && !paths.some((path) => path.includes(".."));
  if ((name === "show" && showsNoCommit) || parsed.has("-L")) return { effects: [] };

  const tracked = await git.tracked();
  if (!tracked) return { effects: [{ ...toRead({ path: top }), unchecked: true }] };
  const named = parsed.has("--full-diff") ? [] : pathspecs;
  const wanted = name === "grep" && named.length === 0 ? ["."] : named;
  // In `HEAD:folder`, pathspecs begin at that folder, so they can neither choose files by their names nor screen them.
  const isRooted = paths.length === 0 || /^(log|show)$/.test(name);
  const isChosen = isRooted
    ? createPathspecMatcher(wanted, prefix, top)
    : createPathspecMatcher(hasOnlyPaths ? paths : [], "", top);
  const isWorkTreeDiff = name === "diff" && revisions.length === 0 && !parsed.has("--cached --staged");
  const reads: ReadEffect[] = [];
  for (const file of tracked) {
    const place = { path: join(top, file.name) };
    if (!isConcealed(place, environment.rules) || !isChosen(file.name) || (await isHarmlessNpmrc(place, environment)))
      continue;
    if (!isWorkTreeDiff || (await isModified(file, place, git))) reads.push(toRead(place));
  }
  if (!isRooted) return { effects: [...reads, ...findHistoricFolderReads(name, paths, tracked, top)] };
  const readsHistory = !isWorkTreeDiff && (name !== "grep" || revisions.length > 0);
  if ((!readsHistory && reads.length === 0) || !(await canAddPathspecs(git, pathspecs))) return { effects: reads };
  const showsSecrets = namesSecret || isWorkTreeDiff || environment.rules.autoApprove;
  return {
    effects: reads,
    ...buildExclusions(git, { top, isNarrowed: pathspecs.length > 0, reads, showsSecrets }),
  };
}

/**
 * Returns an unchecked read of each `REV:path` that is not known to be a file. `git diff` compares a file only with
 * another.
 */
function findHistoricFolderReads(name: string, paths: string[], tracked: GitIndexEntry[], top: string): ReadEffect[] {
  const others = paths.filter((path) => !tracked.some((file) => file.name === path));
  if (name === "diff" && others.length < paths.length) return [];
  return others.map((path) => ({ ...toRead({ path: join(top, path) }), unchecked: true, historic: true }));
}

/** Tells whether more pathspecs can be added, and could leave anything out. */
async function canAddPathspecs(git: GitCommand, pathspecs: string[]): Promise<boolean> {
  const { name, parsed, environment } = git;
  if (!/^(log|show|diff|diff-tree|grep)$/.test(name) || parsed.has("--follow")) return false;
  const places = await resolvePlaces(pathspecs.map(toLiteral), git);
  const statuses = await Promise.all(places.map(({ path }) => tryGetStatus(path, environment)));
  return pathspecs.length === 0 || statuses.some((status) => status?.kind !== "file");
}

async function isModified({ id }: GitIndexEntry, place: Place, { environment }: GitCommand): Promise<boolean> {
  const status = await tryGetStatus(place.path, environment);
  if (status?.kind !== "file" || status.size > MAX_COMPARED_SIZE) return true;
  return !isBlob(id, await environment.workspace.files.read(place.path));
}

/**
 * Builds pathspecs that leave out secret and denied files: the tracked ones by name, and those of the past by pattern.
 */
function buildExclusions(
  git: GitCommand,
  { top, isNarrowed, reads, showsSecrets }: ExclusionOptions,
): Omit<Exposure, "effects"> {
  const { name, environment } = git;
  const unwanted = reads.filter((read) => !showsSecrets || findDenial(read, environment.rules));
  const names = [...new Set(unwanted.map(({ path }) => findOutermostName(path, top, environment.rules)))];
  const isFew = names.length <= MAX_EXCLUDED_NAMES;
  const secrets = showsSecrets ? [] : HISTORY_SECRETS.map((pattern) => `**/${pattern}`);
  const hidden = [
    ...[...secrets, ...listDeniedGlobs(environment.rules)].map((glob) => `:(top,exclude,glob,icase)${glob}`),
    ...(isFew ? names : []).map((each) => `:(top,exclude,literal)${each}`),
  ];
  if (hidden.length === 0) return {};
  const prevented = isFew ? unwanted : [];
  if (isNarrowed) return { prevented, after: hidden };
  const dashes = git.parsed.beforeDashes === undefined ? ["--"] : [];
  // Without these flags, any pathspec drops the commits that it does not match.
  const before = name === "log" || name === "show" ? ["--full-history", "--sparse"] : [];
  return { prevented, before, after: [...dashes, name === "grep" ? "." : ":/", ...hidden] };
}

/** Returns the file's name from the top, or the name of a folder around it which is denied whole. */
function findOutermostName(path: string, top: string, rules: Rules): string {
  const folders = listFoldersDown(top, dirname(path)).slice(1);
  const denied = folders.find((folder) => findDenial({ path: join(folder, "…") }, rules));
  return toSlashPath(top, denied ?? path);
}

function listDeniedGlobs({ permissions, root }: Rules): string[] {
  return permissions.denied_paths.flatMap(expandBraces).flatMap((entry) => {
    const pattern = entry.trim().replace(/\/+$/, "");
    const body = (pattern.startsWith(`${root}/`) ? pattern.slice(root.length) : pattern).replace(/^\.?\//, "");
    if (/^(~|\.\.|\.?$)|\/\.\.(\/|$)/.test(body)) return [];
    const glob = pattern.includes("/") ? body : `**/${body}`;
    return [glob, `${glob}/**`];
  });
}

/** Expands `{a,b}`, which git's patterns lack. */
function expandBraces(pattern: string): string[] {
  const [, before, choices, after] = pattern.match(/^(.*)\{([^{}]*)\}(.*)$/s) ?? [];
  return choices?.split(",").flatMap((choice) => expandBraces(`${before}${choice}${after}`)) ?? [pattern];
}

/** Asks git which secret files, and which folders, a command names by the id of their content. */
export async function findExposedObjects(git: GitCommand, env: Record<string, string>): Promise<Effect[]> {
  const { name, repository, environment, cwd } = git;
  const ids = listTargetOperands(git).flatMap(({ known, text }) => (known && OBJECT_ID.exec(text)?.[0]) || []);
  if (!repository || !environment.preview || ids.length === 0) return [];
  const unknown = toUncheckedHistoryRead(repository.top);
  const preview = (...args: string[]): Promise<string | undefined> | undefined =>
    environment.preview?.(["git", ...args], cwd, env);
  const effects: Effect[] = ids.length > MAX_IDS ? [unknown] : [];
  for (const id of ids.slice(0, MAX_IDS)) {
    const type = (await preview("cat-file", "-t", `${id}^{}`))?.trim();
    if (type === undefined || (type === "tree" && !/^(show|cat-file)$/.test(name))) effects.push(unknown);
    if (type !== "blob") continue;
    const inIndex = (await git.tracked())?.filter((file) => file.id.startsWith(id.toLowerCase())) ?? [];
    const names = await preview(...UNQUOTED_NAMES, "log", "--all", "--name-only", "--format=", `--find-object=${id}`);
    const places = parseListedPlaces([...inIndex.map((file) => file.name), names ?? ""].join("\n"), repository.top);
    effects.push(
      ...(places.length > 0 ? places.filter((place) => isConcealed(place, environment.rules)).map(toRead) : [unknown]),
    );
  }
  return effects;
}

/** Tells the model which files a patch leaves out, so that it can still see that one was committed. */
export async function noteWithheld(git: GitCommand, guardFlags: string[], { env }: Hardening): Promise<void> {
  const { name, args, parsed, repository, environment, cwd } = git;
  // In a search, the names would tell what the files hold.
  if (!repository || name === "grep" || parsed.has("-S -G")) return;
  const command = [
    "git",
    ...UNQUOTED_NAMES,
    name,
    ...guardFlags,
    "--name-only",
    "--format=",
    ...args.map(({ text }) => text),
  ];
  const places = parseListedPlaces((await environment.preview?.(command, cwd, env)) ?? "", repository.top);
  const withheld = places
    .filter((place) =>
      environment.rules.autoApprove ? findDenial(place, environment.rules) : isConcealed(place, environment.rules),
    )
    .map(({ path }) => environment.workspace.show(path));
  if (withheld.length === 0) return;
  environment.note?.(
    `These files are among the changes too, and are withheld as secret or denied: ${capList(withheld, MAX_NAMED).join(", ")}.`,
  );
}

/** Has the secrets in what a command will print masked, before a pipe can cut off the part that they are known by. */
export async function maskExposedSecrets(
  git: GitCommand,
  { args = [], env }: Hardening,
  headLength: number,
): Promise<Effect[]> {
  const { name, repository, environment, cwd } = git;
  if (!repository || !environment.secrets) return [];
  const isExposed = !git.state.isVerbatim && !environment.rules.autoApprove;
  if (name === "grep") {
    // git looks only at the start of a file to call it binary, and attributes can overrule that.
    const holders = [...(await findSecretHolders(cwd, environment, isExposed))];
    return isExposed ? holders.filter(await createTrackedTest(git)).map((path) => toRead({ path })) : [];
  }
  // Only a patch names its files, and in a file of settings more counts as a secret.
  const shownFile = git.args.map(({ text }) => /^(?!-)[^:]*:([^(].*)/.exec(text)?.[1]).find(Boolean);
  if (!git.state.isPiped && !shownFile) return [];
  const output = await environment.preview?.(["git", ...args.slice(headLength - 1)], cwd, env);
  if (output === undefined) return isExposed ? [toUncheckedHistoryRead(repository.top)] : [];
  const holdsSecret = await environment.secrets.learn(output, shownFile);
  const path = join(repository.top, shownFile ?? ".git");
  return holdsSecret && isExposed ? [{ ...toRead({ path }), secret: "within" }] : [];
}

function toUncheckedHistoryRead(top: string): Effect {
  return { ...toRead({ path: top }), unchecked: true, historic: true };
}

async function createTrackedTest({ repository, tracked }: GitCommand): Promise<(path: string) => boolean> {
  const paths = new Set((await tracked())?.map(({ name }) => join(repository?.top ?? "", name)));
  return (path) => paths.has(path);
}

function parseListedPlaces(names: string, top: string): Place[] {
  return [...new Set(names.split("\n").filter(Boolean))].map((name) => ({ path: join(top, name) }));
}
