// Analyzes `git`: whether a subcommand is a read-only query, what its aliases and settings would run, and which files
// the other subcommands change.
import { join, posix } from "node:path";
import type { Effect, PartialArgv } from "../../core/effect.ts";
import { isWithin } from "../../core/paths.ts";
import { splitRule } from "../../policy/commands.ts";
import {
  analyzeInnerCommand,
  type CommandEffects,
  isLater,
  isUnseen,
  listSpellings,
  markInner,
  type ShellCommand,
  type StdinContent,
  toLiteral,
  UNSEEN,
  type Word,
} from "../command.ts";
import { type ParsedArgs, parseArgs } from "../flags.ts";
import {
  defaultToCwd,
  findSensitiveArguments,
  getCommandHome,
  resolveFlagEffects,
  resolvePlace,
  resolvePlaces,
  resolveWrites,
  toListing,
  toSlashPath,
  toWrite,
} from "../places.ts";
import { analyzeMove, analyzeTreeChange } from "../programs/writers.ts";
import { analyzeInnerScripts, analyzeScriptWord, joinAsScript } from "../script.ts";
import { collectTreeReads, findListedHolders, isNotableFile } from "../walk.ts";
import { findExposedObjects, findExposedSettings, findExposure, maskExposedSecrets, noteWithheld } from "./exposure.ts";
import { hardenQuery } from "./hardening.ts";
import {
  createIndexReader,
  findRepositoriesAbove,
  type GitSetting,
  readRepositorySettings,
  readUserGitSettings,
} from "./repository.ts";
import { createPathspecMatcher, GIT_SUBCOMMANDS, type GitCommand, type GitSubcommand } from "./subcommands.ts";

const GLOBAL_FLAGS = `-Pv -Cc= --no-pager --version --no-optional-locks --no-replace-objects --git-dir= --work-tree=
  --namespace= --super-prefix= --config-env= --attr-source=`;
const REDIRECTING = "--git-dir --work-tree --namespace --super-prefix --config-env --attr-source";
const HARMLESS_SETTING = /^(color\.[\w.]+=\w+|core\.quotepath=\w+|core\.pager=(cat)?|pager\.\w+=false)$/i;

const COMMAND_SETTING =
  /^(core\.(pager|editor|sshcommand|askpass|fsmonitor|gitproxy)|pager\..+|sequence\.editor|diff\.external|.+\.(command|cmd|textconv|driver|clean|smudge|process|program|helper|uploadpack|receivepack))$/is;

/** These keys cannot make git run anything. */
const PLAIN_KEY = /^(user\.(name|email)|init\.defaultbranch|commit\.gpgsign|core\.autocrlf)$/i;

export async function analyzeGit(command: ShellCommand): Promise<CommandEffects> {
  const global = parseArgs(command.args, GLOBAL_FLAGS, true);
  const result = await analyzeSubcommand(global, command);
  const effects = [...result.effects, ...(await analyzeCommandSettings(global, command))];
  return { ...result, effects, spellings: [...listGitSpellings(global), ...listSynonyms(global.operands)] };
}

/** Spells a command as the everyday subcommand whose work it does, such as `push` for `send-pack`. */
function listSynonyms([first, ...args]: Word[]): PartialArgv[] {
  const { operands } = parseArgs(args, "* -Pmb= --prefix= --message= --branch=");
  const spell = (words: Word[]): PartialArgv[] => listSpellings([toLiteral("git"), ...words]);
  if (first?.text === "subtree" && !/^(add|split)$/.test(operands[0]?.text ?? "")) return spell(operands);
  return /^(send-pack|http-push)$/.test(first?.text ?? "") ? spell([toLiteral("push"), ...args]) : [];
}

/** Spells a command without the options that take no value, which would make the subcommand look like one. */
function listGitSpellings({ flags, operands }: ParsedArgs): PartialArgv[] {
  const options = flags.flatMap(({ name, value }) => {
    const maySplit = value && isUnseen(value) && !/^"[^"]*"$/.test(value.text);
    return value ? [toLiteral(name), maySplit ? value : toLiteral(value.text)] : [];
  });
  return listSpellings([toLiteral("git"), ...options, ...operands]);
}

async function analyzeSubcommand(global: ParsedArgs, command: ShellCommand): Promise<CommandEffects> {
  const [first, ...args] = global.operands;
  const isHarmless = global.values("-c").every(({ text }) => HARMLESS_SETTING.test(text));
  const isPlain = global.allFlagsKnown && !global.has(REDIRECTING) && isHarmless;
  if (!first?.known) return { readOnly: isPlain, effects: [] };

  const subcommand = GIT_SUBCOMMANDS.get(first.text);
  const parsed = parseArgs(args, subcommand?.flags ?? "*");
  const isQuery = subcommand !== undefined && isReadOnlyUse(subcommand, parsed);
  const cwd = await resolveGitCwd(global, command);
  const repositories = cwd === undefined ? [] : await findRepositoriesAbove(cwd, command.environment);
  const ownSettings = await readRepositorySettings(repositories, command.environment);
  const alias = subcommand ? undefined : await findAlias(first.text, global, ownSettings ?? [], command);
  if (alias) return { readOnly: false, effects: await analyzeAlias(alias, args, command) };
  if (cwd === undefined) return { readOnly: isPlain && isQuery && !command.running, effects: [] };

  const [repository] = repositories;
  const tracked = createIndexReader(repository, ownSettings ?? [], command.environment);
  const git: GitCommand = { ...command, name: first.text, args, cwd, parsed, repository, tracked };
  const exposure = await findExposure(git, subcommand);
  const effects = [
    ...(await resolveWorkFolders(git, global, isQuery)),
    ...(await resolveFlagEffects(parsed, git)),
    ...exposure.effects,
    ...(await (isQuery ? findExposedSettings(git, ownSettings ?? []) : analyzeChanges(git))),
  ];
  if (!isPlain || !isQuery || !ownSettings) return { readOnly: false, effects };
  const head = command.args.slice(0, command.args.length - args.length);
  const { readOnly, hardening } = await hardenQuery(git, { head, subcommand, exposure, repositories, ownSettings });
  if (readOnly && hardening && subcommand.shows) {
    effects.push(...(await findExposedObjects(git, hardening.env)));
    if (command.running) effects.push(...(await maskExposedSecrets(git, hardening, head.length)));
    if (command.running && exposure.after) await noteWithheld(git, subcommand.guardFlags ?? [], hardening);
  }
  return { readOnly, hardening, effects, prints: () => sampleTrackedNames(git) };
}

function isReadOnlyUse({ operands, lists }: GitSubcommand, parsed: ParsedArgs): boolean {
  if (!parsed.allFlagsKnown || parsed.flags.some(({ takes }) => takes === ">")) return false;
  if (!operands || (lists && parsed.has(lists)) || parsed.operands.some(isLater)) return true;
  return operands.test(parsed.operands.map(({ text }) => text).join(" "));
}

async function resolveGitCwd(global: ParsedArgs, command: ShellCommand): Promise<string | undefined> {
  let cwd = (await resolvePlace(toLiteral("."), command))?.path;
  for (const folder of global.values("-C").filter(({ text }) => text !== "")) {
    cwd = (await resolvePlace(folder, { ...command, cwd }))?.path;
  }
  return cwd;
}

/** Returns effects on the folders in which git works, which may lie outside the workspace. */
async function resolveWorkFolders(git: GitCommand, global: ParsedArgs, isQuery: boolean): Promise<Effect[]> {
  const { cwd, repository, environment } = git;
  const places = [{ path: cwd }, ...(await resolvePlaces(global.values("--git-dir --work-tree"), git))];
  if (!isQuery) return places.map(toWrite);
  const above = repository && !isWithin(environment.rules.root, repository.top) ? [{ path: repository.top }] : [];
  return [...places, ...above].map(toListing);
}

/** Tells whether a command prints only the names of some files in the index, as seen from the working folder. */
function printsOnlyTrackedNames({ name, parsed, repository, cwd }: GitCommand): boolean {
  if (name === "ls-files") return parsed.hasOnly(/^(-[cmz]|--cached|--modified)$/);
  if (name === "grep") return parsed.has("-l --files-with-matches") && !parsed.has("--full-name");
  const isWorkTreeDiff = name === "diff" && parsed.operands.length === 0 && cwd === repository?.top;
  return isWorkTreeDiff && parsed.has("--name-only") && parsed.hasOnly(/^(-z|--name-only|--diff-filter)$/);
}

async function sampleTrackedNames(git: GitCommand): Promise<StdinContent | undefined> {
  const { name, parsed, repository, cwd, environment } = git;
  const files = printsOnlyTrackedNames(git) ? await git.tracked() : undefined;
  if (!files || !repository) return undefined;
  const prefix = toSlashPath(repository.top, cwd);
  const start = name === "grep" ? (parsed.beforeDashes ?? parsed.operands.length) : 0;
  const pathspecs = parsed.operands.slice(start).map(({ text }) => text);
  const isChosen = createPathspecMatcher(pathspecs, prefix, repository.top);
  const holders = await findListedHolders(repository.top, git);
  const isNotable = (path: string, name: string): boolean =>
    holders.has(path) || isNotableFile({ path }, name, environment);
  const names = files
    .filter((file) => file.kind !== "file" || isNotable(join(repository.top, file.name), file.name))
    .filter((file) => isChosen(file.name))
    .map((file) => posix.relative(`/${prefix}`, `/${file.name}`));
  return { kind: "names", names };
}

/** Lists the settings that the command itself brings, in variables and with `-c`. */
function listGivenSettings(global: ParsedArgs, { variables }: ShellCommand): GitSetting[] {
  const exported = Object.keys(variables)
    .filter((variable) => variable.startsWith("GIT_CONFIG_KEY_"))
    .map((variable): GitSetting => [variables[variable] ?? "", variables[variable.replace("KEY", "VALUE")] ?? ""]);
  const given = global
    .values("-c")
    .map(({ text }): GitSetting => [text.replace(/=.*/s, ""), text.replace(/^[^=]*=?/, "")]);
  return [...exported, ...given];
}

/** Analyzes the commands that are named by the settings which the command itself brings. */
function analyzeCommandSettings(global: ParsedArgs, command: ShellCommand): Promise<Effect[]> {
  const scripts = listGivenSettings(global, command)
    .filter(([key, value]) => COMMAND_SETTING.test(key) && !/^(cat|true|false|)$/.test(value))
    .map(([, value]) => (value === UNSEEN.text ? UNSEEN : toLiteral(value.replace(/^!/, ""))));
  const variables = Object.entries(command.variables).filter(([name]) => !name.startsWith("GIT_CONFIG_"));
  return analyzeInnerScripts(scripts, { ...command, variables: Object.fromEntries(variables) });
}

async function findAlias(
  name: string,
  global: ParsedArgs,
  ownSettings: GitSetting[],
  command: ShellCommand,
): Promise<Word | undefined> {
  const key = `alias.${name.toLowerCase()}`;
  const { variables } = command;
  const settings = [
    ...(await readUserGitSettings(command.environment)),
    ...ownSettings,
    ...listGivenSettings(global, command),
  ];
  const isUnread =
    global.values("--config-env").some(({ text }) => text.toLowerCase().startsWith(key)) ||
    variables.GIT_CONFIG_PARAMETERS?.toLowerCase().includes(key);
  if (isUnread) return UNSEEN;
  const value = settings.findLast(([each]) => each.toLowerCase() === key)?.[1];
  return value === undefined ? undefined : toLiteral(value);
}

async function analyzeAlias(alias: Word, args: Word[], command: ShellCommand): Promise<Effect[]> {
  if (alias.text.startsWith("!")) {
    const script = toLiteral(args.length > 0 ? `${alias.text.slice(1)} "$@"` : alias.text.slice(1));
    const parameters = ["git", ...args.map(({ text }) => text)];
    return markInner((await analyzeScriptWord(script, { ...command, startedBy: "shell" }, parameters)).effects);
  }
  const options = command.args.slice(0, command.args.length - args.length - 1);
  const words = alias.known ? splitRule(`git ${alias.text}`).slice(1).map(toLiteral) : [alias];
  return analyzeInnerCommand([toLiteral("git"), ...options, ...words, ...args], command);
}

/** Finds what a subcommand that is not read-only does to files that its approval must not cover. */
async function analyzeChanges(git: GitCommand): Promise<Effect[]> {
  const { name, args } = git;
  const parsed = parseArgs(args, "* -mbB= --message=");
  if (name === "config") return resolveConfigWrites(git);
  if (name === "mv") return (await analyzeMove(git)).effects;
  if (name === "rm" && !parsed.has("--cached")) return (await analyzeTreeChange(parsed.operands, git)).effects;
  if (name === "clean") return analyzeClean(git);
  const messages = parsed.values("-m --message");
  const named = args.filter((word) => !messages.includes(word));
  const effects = await findSensitiveArguments(
    named,
    git,
    /^(checkout|restore|clone|init|worktree|archive)$/.test(name),
  );
  return [...effects, ...(await analyzeInnerScripts(listScriptArguments(git), git))];
}

function listScriptArguments({ name, args }: GitCommand): Word[] {
  if (name === "rebase") return parseArgs(args, "* -x= --exec=").values("-x --exec");
  if (name === "difftool") return parseArgs(args, "* -x= --extcmd=").values("-x --extcmd");
  if (/^(clone|fetch|pull|push|ls-remote|archive)$/.test(name)) {
    return parseArgs(args, "* --upload-pack= --receive-pack= --exec=").values("--upload-pack --receive-pack --exec");
  }
  const start = args.findIndex(({ text }) => /^(submodule foreach|bisect run)$/.test(`${name} ${text}`));
  return start < 0 ? [] : [joinAsScript(parseArgs(args.slice(start + 1), "*", true).operands)];
}

async function resolveConfigWrites(git: GitCommand): Promise<Effect[]> {
  const { parsed, repository, environment, cwd } = git;
  const { root } = environment.rules;
  if (parsed.has("-l --list --get --get-all --get-regexp")) return [];
  if (parsed.has("-f --file")) return resolveWrites(parsed.values("-f --file"), git);
  if (parsed.has("--global")) return [toWrite({ path: join(getCommandHome(environment), ".gitconfig") })];
  if (parsed.has("--system")) return [toWrite({ path: "/etc/gitconfig" })];
  const isElsewhere = !isWithin(root, cwd) && !(repository && isWithin(repository.top, root));
  if (isElsewhere && PLAIN_KEY.test(parsed.operands[0]?.text ?? "")) return [toWrite({ path: cwd })];
  return [toWrite({ path: join(repository?.commonFolder ?? join(cwd, ".git"), "config") })];
}

/** Finds the untracked secret and denied files that `git clean -x` removes although they are ignored. */
async function analyzeClean(git: GitCommand): Promise<Effect[]> {
  const parsed = parseArgs(git.args, "* -e= --exclude= --dry-run");
  if (!parsed.has("-x -X") || parsed.has("-n --dry-run")) return [];
  const top = git.repository?.top ?? git.cwd;
  const kept = new Set((await git.tracked())?.map(({ name }) => join(top, name)));
  const excluded = [".git", ...parsed.values("-e --exclude").map(({ text }) => text.replace(/\/$/, ""))];
  const found = await collectTreeReads(await resolvePlaces(defaultToCwd(parsed.operands), git), git.environment, {
    includes: ({ name, place }) => !excluded.includes(name) && !kept.has(place.path),
  });
  return found.map((effect) => (effect.kind === "read" ? toWrite(effect) : effect));
}
