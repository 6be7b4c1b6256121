// Analyzes one command: picks the analyzer for its program, and builds the `exec` effect that comes before its other
// effects. To teach bmo a program, add it to a table here or in programs/.
import { join, parse } from "node:path";
import type { Effect, ExecEffect } from "../core/effect.ts";
import { Problem } from "../core/errors.ts";
import { quoteForShell } from "../core/format.ts";
import { listFoldersDown } from "../core/paths.ts";
import { getProgramName } from "../policy/commands.ts";
import {
  type Analysis,
  type AnalysisContext,
  type Analyzer,
  analyzeInnerCommand,
  type CommandEffects,
  indexByName,
  isLater,
  isSampledName,
  isUnseen,
  listSpellings,
  type ShellCommand,
  splitNames,
  toLiteral,
  UNSEEN,
  type Word,
} from "./command.ts";
import { type Executable, hasKnownValue, identifyExecutable } from "./executable.ts";
import { analyzeGit } from "./git/git.ts";
import { findSensitiveArguments, tryGetStatus } from "./places.ts";
import { BUILTIN_ANALYZERS } from "./programs/builtins.ts";
import { analyzeFind } from "./programs/find.ts";
import { analyzeAwk, analyzeJq, analyzeSed, findReaderAnalyzer } from "./programs/readers.ts";
import { analyzeFd, analyzeGrep, analyzeRipgrep } from "./programs/search.ts";
import {
  analyzeBmo,
  analyzeEnv,
  analyzeShell,
  analyzeWrapper,
  analyzeXargs,
  findWrapperAnalyzer,
  LAUNCHERS,
} from "./programs/wrappers.ts";
import { analyzeDiskTool, WRITER_ANALYZERS } from "./programs/writers.ts";
import { analyzeInnerScripts } from "./script.ts";

/** This is how many commands may stand one inside the other. */
const MAX_DEPTH = 24;
export const MAX_COMMANDS = 20_000;
const MULTI_CALL = /^(busybox|toybox|coreutils)$/;

const ANALYZERS = indexByName<Analyzer>({
  "sh bash dash ash zsh ksh mksh fish csh tcsh": analyzeShell,
  "grep egrep fgrep rgrep": analyzeGrep,
  "awk gawk mawk nawk": analyzeAwk,
  "sed gsed": analyzeSed,
  "fd fdfind": analyzeFd,
  rg: analyzeRipgrep,
  [`mkfs mke2fs mkswap mkdosfs mkntfs newfs wipefs blkdiscard fdisk sfdisk gdisk sgdisk parted diskutil cryptsetup nvme
    hdparm badblocks pvcreate`]: analyzeDiskTool,
  bmo: analyzeBmo,
  env: analyzeEnv,
  find: analyzeFind,
  git: analyzeGit,
  jq: analyzeJq,
  xargs: analyzeXargs,
});

/**
 * With these arguments a program only tells its version. yarn, pnpm, gradle and the like are missing on purpose, since
 * they first start whichever version the project's files point to.
 */
const VERSION_ARGUMENTS = indexByName({
  "node npm bun deno ruby php perl gcc g++ clang make docker": ["--version", "-v"],
  "python python3 pip pip3": ["--version", "-V"],
  "cargo rustc": ["--version", "-V"],
  "cc cmake uv gh curl jq rg grep sed psql": ["--version"],
  "java javac": ["--version", "-version"],
  go: ["version"],
});

const RUST_PINS = ["rust-toolchain", "rust-toolchain.toml"];

/** These programs are given keys and settings to read, and do not write them. */
const NEVER_WRITE = splitNames("ssh ssh-add less more bat strings code open shellcheck");

const COMMAND_VARIABLE =
  /^(GIT_(EXTERNAL_DIFF|SSH|SSH_COMMAND|PROXY_COMMAND|EDITOR|SEQUENCE_EDITOR)|(GIT|SSH)_ASKPASS|\w*PAGER|EDITOR|VISUAL|LESS(OPEN|CLOSE)|CC|CXX)$/;

/** Returns the exec of a command, then all else that it does. `resolved` is the file that the shell found for it. */
export async function analyzeCommand(words: Word[], outer: AnalysisContext, resolved?: string): Promise<Analysis> {
  const [first, ...args] = words;
  const context = { ...outer, depth: outer.depth + 1 };
  const { environment, state, startedBy } = context;
  environment.signal.throwIfAborted();
  if (++state.commandCount > MAX_COMMANDS) {
    throw new Problem(`The script holds more than ${MAX_COMMANDS} commands, too many to check. Split it up.`);
  }
  if (!first) return { effects: [] };
  if (context.depth > MAX_DEPTH) {
    return { effects: [{ ...toExec(words), doubt: "commands are nested too deeply to check" }] };
  }
  if (!first.known) {
    state.isOpaque = true;
    return { effects: isLater(first) ? [] : [toExec(words)] };
  }
  if (startedBy === "bmo" && !resolved && state.functions.has(first.text)) return toHarmlessExec(words);
  // A wildcard that turns out to be `cd` was not followed as one.
  const builtin =
    startedBy === "program" || resolved || first.unresolved ? undefined : BUILTIN_ANALYZERS.get(first.text);
  if (builtin) return toAnalysis(toExec(words), await builtin({ ...context, name: first.text, args }), args);
  return analyzeProgram(first, args, context, await identifyExecutable(first.text, context, resolved));
}

function toHarmlessExec(words: Word[]): Analysis {
  return { effects: [{ ...toExec(words), readOnly: true }] };
}

async function analyzeProgram(
  first: Word,
  args: Word[],
  context: AnalysisContext,
  program: Executable,
): Promise<Analysis> {
  if (context.running && context.startedBy === "bmo" && !program.found) return toHarmlessExec([first, ...args]);
  if (!program.altered.every(hasKnownValue)) context.state.isOpaque = true;
  const name = chooseAnalyzerName(first.text, program);
  const result = await (findAnalyzer(name) ?? analyzeUnknownProgram)({ ...context, name, args });
  const { operandKind } = result;
  const hasHidden = operandKind !== "text" && args.some((word) => isUnseen(word) && !(word.files && operandKind));
  const isUsual = program.usual && name === getProgramName(first.text) && !context.isCwdLost;

  const exec = toExec([first, ...args]);
  const spellings = result.spellings ?? exec.spellings ?? [];
  const renamed = spellings.map((spelling) => spelling.with(0, program.realName));
  exec.spellings = [...spellings, ...renamed, [first.text]];
  if (hasHidden && operandKind === "files") exec.unseenFiles = true;
  if (program.altered.length > 0) {
    exec.altered = program.altered;
    exec.text = [...program.altered.map((setting) => formatVariable(setting, context)), exec.text].join(" ");
  }
  // Only what bmo's shell starts is analyzed again with all its words. What `find` or `xargs` passes on is sampled.
  if (result.namesItsWrites && isUsual && !hasHidden && context.startedBy === "bmo") exec.namesItsWrites = true;
  const effects = [...result.effects, ...(await analyzeCommandVariables(program.altered, context))];
  return toAnalysis(exec, { ...result, effects, readOnly: result.readOnly && isUsual && !hasHidden }, args);
}

/** Chooses the name to analyze a program under. A link of another name still does what its target does. */
function chooseAnalyzerName(written: string, { realName, usual }: Executable): string {
  const name = getProgramName(written);
  if (MULTI_CALL.test(realName) || name.startsWith(`${realName}-`) || !findAnalyzer(realName)) return name;
  return usual && findAnalyzer(name) ? name : realName;
}

function toAnalysis(exec: ExecEffect, result: CommandEffects, args: Word[]): Analysis {
  const { blocked, doubt, hardening } = result;
  const changes = result.effects.some((effect) => effect.kind === "exec" && !effect.readOnly);
  // Hardening is inherited, and would switch off the hooks of a `git commit` beside the `git status`.
  const readOnly = result.readOnly && !(hardening && changes);
  const effects = [{ ...exec, readOnly, blocked, doubt }, ...result.effects];
  if (!readOnly) return hardening?.onlyExcludes ? { effects, hardening } : { effects };
  return { effects, hardening, prints: args.some(isLater) ? undefined : result.prints };
}

function toExec(words: Word[]): ExecEffect {
  const firstUnresolved = words.findIndex((word) => word.unresolved);
  const argv = words.slice(0, firstUnresolved < 0 ? undefined : firstUnresolved).map(({ text }) => text);
  const exec: ExecEffect = {
    kind: "exec",
    argv,
    text: formatWords(words),
    readOnly: false,
    spellings: listSpellings(words),
  };
  if (firstUnresolved >= 0) exec.rest = words.some((word) => word.unresolved === "unseen") ? "unseen" : "later";
  return exec;
}

/** Formats a command for a person. A wildcard stands once for all its matches. */
function formatWords(words: Word[]): string {
  const shown = words.filter(
    (word, index) => !isSampledName(word) && !(word.glob && word.glob === words[index - 1]?.glob),
  );
  return shown.map(({ text, known, glob }) => glob ?? (known || text.includes("{}") ? quote(text) : text)).join(" ");
}

function quote(text: string): string {
  return /^[\w@%+=:,./^~-]+$/.test(text) ? text : quoteForShell(text);
}

function formatVariable(setting: string, { environment }: AnalysisContext): string {
  if (!hasKnownValue(setting)) return `${setting}=…`;
  return environment.env.PATH ? setting.replace(environment.env.PATH, () => "$PATH") : setting;
}

function findAnalyzer(name: string): Analyzer | undefined {
  if (/^(mkfs\.|newfs_)/.test(name)) return analyzeDiskTool;
  // Each of git's subcommands is also a program of its own.
  if (name.startsWith("git-")) return analyzeDashedGit;
  const writer = WRITER_ANALYZERS.get(name);
  if (writer) return async (command) => ({ ...(await writer(command)), operandKind: "files" });
  const analyzer = ANALYZERS.get(name) ?? findReaderAnalyzer(name) ?? findWrapperAnalyzer(name);
  if (!analyzer) return undefined;
  return async (command) => ((await isVersionQuery(command)) ? { readOnly: true, effects: [] } : analyzer(command));
}

async function analyzeDashedGit(command: ShellCommand): Promise<CommandEffects> {
  const args = [toLiteral(command.name.slice("git-".length)), ...command.args];
  return { ...(await analyzeGit({ ...command, args })), readOnly: false, hardening: undefined };
}

async function isVersionQuery(command: ShellCommand): Promise<boolean> {
  const { name, args, environment, cwd = environment.workspace.cwd } = command;
  if (args.length !== 1 || !VERSION_ARGUMENTS.get(name)?.includes(args[0]?.text ?? "")) return false;
  if (name !== "cargo" && name !== "rustc") return true;
  // rustup would install or start the toolchain that such a file names.
  const pins = listFoldersDown(parse(cwd).root, cwd).flatMap((folder) => RUST_PINS.map((file) => join(folder, file)));
  return !(await Promise.all(pins.map((path) => tryGetStatus(path, environment)))).some(Boolean);
}

async function analyzeUnknownProgram(command: ShellCommand): Promise<CommandEffects> {
  const { name, args } = command;
  if (await isVersionQuery(command)) return { readOnly: true, effects: [] };
  const effects = [
    ...(await findSensitiveArguments([toLiteral(".")], command, false)),
    ...(await findSensitiveArguments(args, command, !NEVER_WRITE.includes(name))),
  ];
  if (LAUNCHERS.get(name)?.includes(args[0]?.text ?? "")) {
    const launched = await analyzeWrapper({ ...command, args: args.slice(1) }, { flags: "-c=", script: "-c" });
    effects.push(...launched.effects);
  }
  if (name.startsWith("python") && args[0]?.text === "-m") {
    effects.push(...(await analyzeInnerCommand(args.slice(1), command)));
  }
  return { readOnly: false, effects };
}

/** Analyzes the commands that a program's changed variables name, as `PAGER` does. See `Exec.altered`. */
function analyzeCommandVariables(altered: string[], context: AnalysisContext): Promise<Effect[]> {
  const all = Object.entries(context.variables);
  const scripts = all
    .filter(([name, value]) => COMMAND_VARIABLE.test(name) && altered.includes(`${name}=${value}`))
    .map(([, value = ""]) => (value === UNSEEN.text ? UNSEEN : toLiteral(value.replace(/^\|+-?/, ""))));
  const variables = Object.fromEntries(all.filter(([name]) => !COMMAND_VARIABLE.test(name)));
  return analyzeInnerScripts(scripts, { ...context, variables });
}
