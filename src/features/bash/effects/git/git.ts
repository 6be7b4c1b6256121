import { join, posix, relative, sep } from "node:path";
import type { Effect } from "../../../../core/effect.ts";
import { isWithin } from "../../../../core/paths.ts";
import { wordsOf } from "../../../../policy/commands.ts";
import {
  asInner,
  type Command,
  type Conduct,
  type Feed,
  isLater,
  literal,
  spellingOf,
  UNSEEN,
  type Word,
} from "../command.ts";
import { type Arguments, parseArguments } from "../flags.ts";
import { matters } from "../names.ts";
import { flagEffects, listing, placeOf, placesOf, read, write } from "../places.ts";
import { judgeText } from "../script.ts";
import { changesOf } from "./changes.ts";
import { canOverrule, guardVariables, hasDiffDrivers } from "./hardening.ts";
import { ownSettings, repositoriesAbove, type Tracked, trackedFiles, userSettings } from "./repository.ts";
import type { Setting } from "./settings.ts";
import { chooser, filesShown, type Inquiry, namedFiles, type Shown } from "./shown.ts";
import { NAMES_ONLY, PATCH, SUBCOMMANDS, type Subcommand } from "./subcommands.ts";

const GLOBAL_FLAGS = `-Pv -Cc= --no-pager --version --no-optional-locks --no-replace-objects --git-dir= --work-tree=
  --namespace= --super-prefix= --config-env= --attr-source=`;
const REDIRECTING = "--git-dir --work-tree --namespace --super-prefix --config-env --attr-source";
const HARMLESS_SETTING = /^(color\.[\w.]+=\w+|core\.quotepath=\w+|core\.pager=(cat)?|pager\.\w+=false)$/i;

export async function git(command: Command): Promise<Conduct> {
  const global = parseArguments(command.args, GLOBAL_FLAGS, true);
  const [first, ...args] = global.operands;
  const isPlain =
    global.listed && !global.has(REDIRECTING) && global.values("-c").every(({ text }) => HARMLESS_SETTING.test(text));
  // Its own options stand before the subcommand, and one that is never seen may be anything.
  const isHidden = global.flags.some(
    ({ value }) => value && !value.known && value.open === "unseen" && !/^"[^"]*"$/.test(value.text),
  );
  const spellings = [["git", ...spellingOf(global.operands)], ...(isHidden ? [["git", null]] : [])];
  if (!first?.known) return { readOnly: isPlain, effects: [], spellings };

  const subcommand = SUBCOMMANDS.get(first.text);
  const parsed = parseArguments(args, subcommand?.flags ?? "*");
  const readOnly = isPlain && subcommand !== undefined && onlyReads(subcommand, parsed);
  const cwd = await folderOf(global, command);
  const repositories = cwd === undefined ? [] : await repositoriesAbove(cwd, command.scene);
  const own = await ownSettings(repositories, command.scene);
  const alias = subcommand ? undefined : await aliasOf(first.text, global, own ?? [], command);
  if (alias) return { readOnly: false, spellings, effects: await aliasEffects(alias, args, command) };
  if (cwd === undefined) return { readOnly, effects: [], spellings };

  const [repository] = repositories;
  let index: Promise<Tracked[] | undefined> | undefined;
  const tracked = (): Promise<Tracked[] | undefined> => {
    index ??= repository ? trackedFiles(repository, own ?? [], command.scene) : Promise.resolve([]);
    return index;
  };
  const inquiry: Inquiry = { ...command, name: first.text, args, cwd, parsed, repository, tracked };
  const shown = await shownBy(inquiry, subcommand, readOnly);
  const effects = [
    ...(await placesUsed(inquiry, global, own ?? [], readOnly)),
    ...(await flagEffects(parsed, inquiry)),
    ...shown.effects,
  ];
  if (!readOnly || !subcommand) {
    const isQuery = subcommand && onlyReads(subcommand, parsed);
    return { readOnly: false, spellings, effects: isQuery ? effects : [...effects, ...(await changesOf(inquiry))] };
  }
  if (!own || !canOverrule(own)) return { readOnly: false, spellings, effects };

  const texts = command.args.map(({ text }) => text);
  const start = texts.length - args.length;
  const { guards = [] } = subcommand;
  const hasSubmodules = async (): Promise<boolean> =>
    (await tracked())?.some(({ kind }) => kind === "submodule") ?? true;
  const hardening = {
    env: guardVariables(own, command.scene.env),
    args: [...texts.slice(0, start), ...guards, ...(shown.before ?? []), ...texts.slice(start), ...(shown.after ?? [])],
    needsArgs:
      command.depth > 1 &&
      guards.length > 0 &&
      (hasDiffDrivers(own) || shown.after !== undefined || (await hasSubmodules())),
  };
  return { readOnly, spellings, effects, hardening, prints: () => trackedNames(inquiry) };
}

function onlyReads({ operands, lists }: Subcommand, parsed: Arguments): boolean {
  if (!parsed.listed || parsed.flags.some(({ takes }) => takes === ">")) return false;
  if (!operands || (lists && parsed.has(lists)) || parsed.operands.some(isLater)) return true;
  return operands.test(parsed.operands.map(({ text }) => text).join(" "));
}

async function folderOf(global: Arguments, command: Command): Promise<string | undefined> {
  let cwd = (await placeOf(literal("."), command))?.path;
  for (const folder of global.values("-C").filter(({ text }) => text !== "")) {
    cwd = (await placeOf(folder, { ...command, cwd }))?.path;
  }
  return cwd;
}

/** The folders in which git works, which may lie outside the workspace. */
async function placesUsed(inquiry: Inquiry, global: Arguments, own: Setting[], readOnly: boolean): Promise<Effect[]> {
  const { cwd, repository, scene } = inquiry;
  const places = [{ path: cwd }, ...(await placesOf(global.values("--git-dir --work-tree"), inquiry))];
  if (!readOnly) return places.map(write);
  const files = own.filter(([key]) => /^(core\.worktree|blame\.ignorerevsfile)$/.test(key));
  const named = await Promise.all(
    files.map(([key, value]) =>
      scene.workspace.locate(value, key === "core.worktree" ? repository?.gitFolder : repository?.top),
    ),
  );
  const above = repository && !isWithin(scene.rules.root, repository.top) ? [{ path: repository.top }] : [];
  return [...[...places, ...above].map(listing), ...named.map(read)];
}

async function shownBy(inquiry: Inquiry, subcommand: Subcommand | undefined, readOnly: boolean): Promise<Shown> {
  const { name, parsed } = inquiry;
  // With a flag that is not understood, or a subcommand that exports, a patch is assumed.
  const exports = /^(whatchanged|format-patch|archive|diff-index|diff-files)$/.test(name);
  const isStashPatch = name === "stash" && parsed.operands[0]?.text === "show" && !parsed.listed;
  if (exports || isStashPatch) return { effects: (await filesShown(inquiry)).effects };
  if (!subcommand?.shows) return { effects: [] };
  const wantsPatch = parsed.has(PATCH) || (!readOnly && !parsed.listed);
  const isPatch =
    subcommand.shows === "always" || wantsPatch || (subcommand.shows === "unless" && !parsed.has(NAMES_ONLY));
  // `-S` and `-G` tell what a file holds even when only names are printed, and `show` prints a blob whatever its flags.
  const looksInside =
    isPatch ||
    parsed.has("-S -G") ||
    parsed.operands.some(({ text }) => text.includes(":") || /^[0-9a-f]{4,}$/i.test(text));
  const named = looksInside || name === "diff" ? await namedFiles(inquiry) : [];
  const effects = looksInside ? named : named.map((effect) => (effect.kind === "read" ? listing(effect) : effect));
  if (!isPatch || /^(blame|annotate|cat-file)$/.test(name)) return { effects };
  const shown = await filesShown(inquiry);
  return { ...shown, effects: [...effects, ...shown.effects] };
}

async function aliasOf(name: string, global: Arguments, own: Setting[], command: Command): Promise<Word | undefined> {
  const key = `alias.${name.toLowerCase()}`;
  const { variables } = command;
  const given = global
    .values("-c")
    .map(({ text }): Setting => [text.replace(/=.*/s, ""), text.replace(/^[^=]*=?/, "")]);
  const exported = Object.keys(variables)
    .filter((variable) => variable.startsWith("GIT_CONFIG_KEY_"))
    .map((variable): Setting => [variables[variable] ?? "", variables[variable.replace("KEY", "VALUE")] ?? ""]);
  const settings = [...(await userSettings(command.scene)), ...own, ...exported, ...given];
  const isUnread =
    global.values("--config-env").some(({ text }) => text.toLowerCase().startsWith(key)) ||
    variables.GIT_CONFIG_PARAMETERS?.toLowerCase().includes(key);
  if (isUnread) return UNSEEN;
  const value = settings.findLast(([each]) => each.toLowerCase() === key)?.[1];
  return value === undefined ? undefined : literal(value);
}

async function aliasEffects(alias: Word, args: Word[], command: Command): Promise<Effect[]> {
  if (alias.text.startsWith("!")) {
    const script = literal(args.length > 0 ? `${alias.text.slice(1)} "$@"` : alias.text.slice(1));
    const parameters = ["git", ...args.map(({ text }) => text)];
    return asInner((await judgeText(script, { ...command, starter: "shell" }, parameters)).effects);
  }
  const options = command.args.slice(0, command.args.length - args.length - 1);
  const words = alias.known ? wordsOf(`git ${alias.text}`).slice(1).map(literal) : [alias];
  const expanded = [literal("git"), ...options, ...words, ...args];
  return asInner((await command.judge(expanded, { ...command, starter: "program" })).effects);
}

/** What `git ls-files` and `git grep -l` print. */
async function trackedNames({
  name,
  parsed,
  repository,
  cwd,
  scene,
  tracked,
  args,
}: Inquiry): Promise<Feed | undefined> {
  const isListing =
    name === "ls-files" && parsed.flags.every((flag) => /^(-[cmz]|--cached|--modified)$/.test(flag.name));
  const isSearch = name === "grep" && parsed.has("-l --files-with-matches") && !parsed.has("--full-name");
  const files = (isListing || isSearch) && repository && !args.some(isLater) ? await tracked() : undefined;
  if (!files || !repository) return undefined;
  const prefix = relative(repository.top, cwd).replaceAll(sep, "/");
  const pathspecs = parsed.operands.slice(isSearch ? (parsed.beforeDashes ?? parsed.operands.length) : 0);
  const isChosen = chooser(
    pathspecs.map(({ text }) => text),
    prefix,
    repository.top,
  );
  const names = files
    .filter((file) => file.kind !== "file" || matters({ path: join(repository.top, file.name) }, file.name, scene))
    .filter((file) => isChosen(file.name))
    .map((file) => posix.relative(`/${prefix}`, `/${file.name}`));
  return { kind: "names", names };
}
