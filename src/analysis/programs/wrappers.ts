// Analyzes programs that start other commands: wrappers such as `timeout`, `sudo` and `env`, other shells, bmo itself,
// and `xargs`.
import { splitRule } from "../../policy/commands.ts";
import {
  type Analysis,
  type AnalysisContext,
  type Analyzer,
  analyzeInnerCommand,
  type CommandEffects,
  indexByName,
  isLater,
  markInner,
  resolveStdin,
  type ShellCommand,
  type StdinContent,
  splitNames,
  toLiteral,
  UNSEEN,
  UNSEEN_FILES,
  type Word,
} from "../command.ts";
import { listValueFlags, type ParsedArgs, parseArgs } from "../flags.ts";
import { findSensitiveArguments, resolveFlagEffects, resolvePlace, resolveReads, toWrite } from "../places.ts";
import { analyzeScriptWord, joinAsScript } from "../script.ts";

interface Wrapper {
  flags: string;
  /** This many operands come before the command. */
  skip?: number;
  /** The wrapper adds nothing to what the command does. */
  transparent?: boolean;
  /** The value of these flags is a script for a shell. */
  script?: string;
  /** The wrapper joins its operands into a script for a shell. */
  joins?: boolean;
}

const WRAPPERS = indexByName<Wrapper>({
  "timeout gtimeout": {
    flags: "-v -ks= --preserve-status --foreground --verbose --kill-after= --signal=",
    skip: 1,
    transparent: true,
  },
  nice: { flags: "-# -n= --adjustment=", transparent: true },
  nohup: { flags: "", transparent: true },
  stdbuf: { flags: "-ioe= --input= --output= --error=", transparent: true },
  time: { flags: "-pvqla -f= -o> --portability --verbose --quiet --append --format= --output>", transparent: true },
  "busybox toybox": { flags: "", transparent: true },
  setsid: { flags: "-cfw --ctty --fork --wait" },
  "sudo doas pkexec run0": {
    flags: `-ABbEHiKklNnPSsVv -CDghpRrTtUu= --preserve-env --login --shell --non-interactive --user= --group= --chdir=
      --prompt= --host= --chroot=`,
  },
  ionice: { flags: "-t -cn= --class= --classdata=" },
  "taskset chrt chroot setarch gosu su-exec faketime": { flags: "", skip: 1 },
  flock: { flags: "-sxnuoF -wEc= --timeout= --command=", skip: 1, script: "-c --command" },
  "su runuser script sg": { flags: "-cugs= --command= --user=", script: "-c --command" },
  "watch parallel hyperfine concurrently": { flags: "-nj= --interval= --jobs=", joins: true },
  [`strace ltrace valgrind unshare nsenter setpriv prlimit fakeroot caffeinate unbuffer chronic xvfb-run cross-env
    dotenv ccache proxychains systemd-run`]: { flags: "" },
  "npx bunx uvx pnpx": { flags: "-y -pc= --yes --package= --call= --from= --with=", script: "-c --call" },
});

/** These programs start a command only after one of the given subcommands. */
export const LAUNCHERS: Map<string, string[]> = indexByName({
  "npm pnpm yarn bun": splitNames("exec x dlx"),
  "uv poetry pipenv pdm hatch pipx conda mamba": ["run"],
  "bundle mise asdf rbenv pyenv": ["exec"],
});

/** When a wrapper's flags are not all known, its command is looked for at no more than this many places. */
const MAX_STARTS = 4;

const ENV_FLAGS = "-i0v -uCSP= --ignore-environment --null --debug --unset= --chdir= --split-string=";

/** These shells read a plain script as bmo does. */
const POSIX_SHELL = /^(sh|bash|dash|ash)$/;
const SHELL_FLAGS = "-ceuxvls -oO= --login --noprofile --norc --posix --command --rcfile< --init-file<";
const QUIET_OPTION = /^(pipefail|errexit|nounset|xtrace)$/;

const XARGS_FLAGS = `-0rtx -eil? -dEIJLnPRSs= -a< --null --no-run-if-empty --verbose --exit --eof --replace --max-lines
  --delimiter= --max-args= --max-procs= --max-chars= --arg-file<`;
/** A command that has input lines inside its words is analyzed once for each line, up to this many. */
const MAX_XARGS_LINES = 20;

export function findWrapperAnalyzer(name: string): Analyzer | undefined {
  const wrapper = WRAPPERS.get(name);
  return wrapper && ((command) => analyzeWrapper(command, wrapper));
}

export async function analyzeWrapper(command: ShellCommand, wrapper: Wrapper): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, wrapper.flags, true);
  const { words, variables } = splitAssignments(parsed.operands.slice(wrapper.skip), command);
  const context: AnalysisContext = { ...command, variables, startedBy: "program" };
  const effects = await resolveFlagEffects(parsed, command);
  if (command.args.some(isLater)) command.state.isOpaque = true;
  if (wrapper.transparent && parsed.allFlagsKnown) {
    const result = await analyzeWrappedCommand(words, command, context);
    return { ...result, readOnly: effects.length === 0, effects: [...effects, ...result.effects] };
  }
  const scripts = wrapper.script ? parseArgs(command.args, wrapper.flags).values(wrapper.script) : [];
  if (wrapper.joins) scripts.push(...listPossibleScripts(words));
  if (parsed.has("-s -i --shell --login") && /^(sudo|doas)$/.test(command.name) && words.length === 0)
    scripts.push(UNSEEN);
  for (const script of scripts)
    effects.push(...(await analyzeScriptWord(script, { ...context, startedBy: "shell" })).effects);
  const starts = parsed.allFlagsKnown ? [words] : listPossibleCommands(command.args, wrapper);
  for (const start of wrapper.joins ? [] : starts) effects.push(...(await command.analyze(start, context)).effects);
  return { readOnly: false, effects: markInner(effects) };
}

/** Lists the scripts that the words may be: either each word is one, or they are one together. */
function listPossibleScripts(words: Word[]): Word[] {
  const whole = joinAsScript(words.filter(({ text }) => text !== ":::"));
  return [whole, ...words.filter((word) => word.known && /\s/.test(word.text) && words.length > 1)];
}

/** Lists the commands that a wrapper may start, given that any unknown flag may take the word after it. */
function listPossibleCommands(args: Word[], { flags, skip = 0 }: Wrapper): Word[][] {
  const starts: Word[][] = [];
  const takesValue = listValueFlags(flags);
  for (const [index, word] of args.entries()) {
    const before = args[index - 1]?.text ?? "";
    if (word.text.startsWith("-") || /^\w+=/.test(word.text) || takesValue.includes(before)) continue;
    starts.push(args.slice(index + skip));
    if (!/^-[^=]*$/.test(before) || before === "--") return starts;
    if (starts.length === MAX_STARTS) return [...starts, [UNSEEN]];
  }
  return starts;
}

/** Analyzes the command that ends a wrapper's arguments, and puts its hardened arguments in their place. */
async function analyzeWrappedCommand(
  words: Word[],
  command: ShellCommand,
  context: AnalysisContext,
): Promise<CommandEffects> {
  const analysis = await command.analyze(words, context);
  const { hardening } = analysis;
  const before = command.args.slice(0, command.args.length - words.length + 1).map(({ text }) => text);
  const args = hardening?.args && [...before, ...hardening.args];
  return { ...analysis, readOnly: true, hardening: hardening && { ...hardening, args } };
}

function splitAssignments(
  operands: Word[],
  context: AnalysisContext,
): { words: Word[]; variables: AnalysisContext["variables"] } {
  const variables = { ...context.variables };
  const count = operands.findIndex(({ text, known }) => !(known ? /^[^=]+=/ : /^"?\w+=/).test(text));
  for (const { text, known, unresolved } of count < 0 ? operands : operands.slice(0, count)) {
    const name = text.replace(/^"|=.*/gs, "");
    variables[name] = known || unresolved === "unseen" ? text.slice(name.length + 1) : undefined;
  }
  return { words: count < 0 ? [] : operands.slice(count), variables };
}

export async function analyzeEnv(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, ENV_FLAGS, true);
  const [split] = parsed.values("-S --split-string");
  if (command.args.some(isLater)) command.state.isOpaque = true;
  if (split) return analyzeEnvSplitString(split, parsed, command);
  const hasDash = parsed.operands[0]?.text === "-";
  const isEmptied = hasDash || parsed.has("-i --ignore-environment -P");
  const { words, variables } = splitAssignments(parsed.operands.slice(hasDash ? 1 : 0), command);
  for (const { text } of parsed.values("-u --unset")) variables[text] = "";
  if (isEmptied) variables.HOME = "";
  const context: AnalysisContext = { ...command, variables, startedBy: "program" };
  const folder = parsed.values("-C --chdir").at(-1);
  if (folder) {
    context.cwd = (await resolvePlace(folder, command))?.path;
    context.isCwdLost ||= context.cwd === undefined && (command.running || folder.unresolved === "unseen");
  }
  return { ...(await analyzeWrappedCommand(words, command, context)), readOnly: parsed.allFlagsKnown && !isEmptied };
}

async function analyzeEnvSplitString(split: Word, parsed: ParsedArgs, command: ShellCommand): Promise<CommandEffects> {
  const isPlain = split.known && !/[\\$]/.test(split.text);
  const words = isPlain
    ? splitRule(`env ${split.text}`).map(toLiteral)
    : [{ ...UNSEEN, unresolved: split.unresolved ?? "unseen" }];
  return { readOnly: false, effects: await analyzeInnerCommand([...words, ...parsed.operands], command) };
}

export async function analyzeShell(command: ShellCommand): Promise<CommandEffects> {
  const args = command.args.map((word) =>
    /^\+[a-z]+$/i.test(word.text) ? toLiteral(`-+${word.text.slice(1)}`) : word,
  );
  const parsed = parseArgs(args, SHELL_FLAGS, true);
  const [first, ...others] = parsed.operands;
  if (args.length === 1 && args[0]?.text === "--version") return { readOnly: true, effects: [] };
  if (args.some(isLater)) command.state.isOpaque = true;
  if (first && parsed.has("-c --command")) {
    const isUsual = parsed.allFlagsKnown && !parsed.has("--rcfile --init-file");
    const isQuiet = parsed.values("-o -O").every(({ text }) => QUIET_OPTION.test(text));
    return analyzeForeignScript(first, others, command, POSIX_SHELL.test(command.name) && isUsual && isQuiet);
  }
  if (first && isLater(first)) return { readOnly: false, effects: [] };
  if (first?.known && !parsed.has("-s") && !/^(-$|\/dev\/|\/proc\/)/.test(first.text)) {
    return {
      readOnly: false,
      effects: [...(await resolveReads([first], command)), ...(await findSensitiveArguments(others, command, true))],
    };
  }
  const stdin = await resolveStdin(command);
  const readsInput = !first || parsed.has("-s") || /^(-|\/dev\/stdin)$/.test(first.text);
  if (readsInput && (stdin?.kind === "analyzed" || stdin?.kind === "file")) return { readOnly: false, effects: [] };
  const script = readsInput && stdin?.kind === "text" ? toLiteral(stdin.text) : UNSEEN;
  return analyzeForeignScript(script, [toLiteral(command.name), ...parsed.operands], command, false);
}

/**
 * Analyzes a script for another shell, whose commands bmo does not see as they run. Unless the script is plain, it is
 * approved as a whole.
 */
async function analyzeForeignScript(
  script: Word,
  parameters: Word[],
  command: ShellCommand,
  mayBePlain: boolean,
): Promise<CommandEffects> {
  const firstUnknown = parameters.findIndex((word) => !word.known);
  const values = parameters.slice(0, firstUnknown < 0 ? undefined : firstUnknown).map(({ text }) => text);
  const result = await analyzeScriptWord(script, { ...command, startedBy: "shell" }, values);
  if (result.readOnly && mayBePlain) return result;
  return { readOnly: false, effects: markInner(result.effects) };
}

/** Analyzes bmo itself, when the model starts it. */
export async function analyzeBmo(command: ShellCommand): Promise<CommandEffects> {
  const { args, environment } = command;
  const parsed = parseArgs(args, "* -c? --cwd= --format= --model= --session= --sandbox= --agent= --mode=");
  const subcommand = parsed.operands[0]?.text ?? "";
  if (args.length === 1 && parsed.has("--version --help")) return { readOnly: true, effects: [] };
  if (subcommand === "shell") {
    const [script] = parseArgs(args, "* -c= --command=").values("-c --command");
    return analyzeForeignScript(script ?? UNSEEN, [], command, false);
  }
  const isHidden = parsed.operands[0]?.unresolved === "unseen";
  if (isHidden || /^(trust|auth|uninstall)$/.test(subcommand) || parsed.has("--trust-project")) {
    const { config, data } = environment.rules.dirs;
    return { readOnly: false, effects: [toWrite({ path: subcommand === "auth" ? config : data })] };
  }
  return { readOnly: false, effects: await findSensitiveArguments(args, command, false) };
}

export async function analyzeXargs(command: ShellCommand): Promise<CommandEffects> {
  const parsed = parseArgs(command.args, XARGS_FLAGS, true);
  const stdin = await resolveStdin(command);
  const flagEffects = await resolveFlagEffects(parsed, command);
  if (stdin?.kind === "analyzed") return { readOnly: parsed.allFlagsKnown, effects: flagEffects };

  const marker = parsed.values("-I -J -i --replace").at(-1)?.text ?? (parsed.has("-i --replace") ? "{}" : undefined);
  const template = parsed.operands.length > 0 ? parsed.operands : [toLiteral("echo")];
  const items = flagEffects.length > 0 || parsed.has("-a --arg-file") ? undefined : listXargsItems(stdin, parsed);
  if (!items) command.state.splitsContent = true;
  const context: AnalysisContext = { ...command, startedBy: "program", input: undefined };
  const { effects, hardening } = await analyzeWithFileNames(template, marker, items, context);
  // Given no input at all, `xargs` still runs the command once, and `grep -r` then searches the working folder.
  if (marker === undefined && !parsed.has("-r --no-run-if-empty")) {
    effects.push(...(await command.analyze(template, context)).effects.filter(({ kind }) => kind !== "exec"));
  }
  if (marker !== undefined && stdin?.kind === "text") {
    for (const line of stdin.text.trim().split("\n").slice(0, MAX_XARGS_LINES)) {
      const words = template.map((word) => ({ ...word, text: word.text.replaceAll(marker, () => line) }));
      effects.push(...(await analyzeInnerCommand(words, context)));
    }
  }
  return { readOnly: parsed.allFlagsKnown && !hardening, effects: [...flagEffects, ...effects] };
}

/**
 * Lists each line of the input, whole and in the pieces that it may be split into. Returns undefined if the lines are
 * not known.
 */
function listXargsItems(stdin: StdinContent | undefined, parsed: ParsedArgs): string[] | undefined {
  if (stdin?.kind !== "text" && stdin?.kind !== "names") return undefined;
  if (parsed.values("-d --delimiter").some(({ text }) => !/^(\n|\\n|\\0)$/.test(text))) return undefined;
  const lines = stdin.kind === "text" ? stdin.text.split("\n") : stdin.names;
  const bare = lines.map((line) => line.replace(/["'\\]/g, "").trim());
  const pieces = bare.flatMap((line) => line.split(/\s+/));
  return [...new Set([...pieces, ...bare, ...lines])].filter((item) => item !== "");
}

/** Analyzes a command that is given file names, at the end of its words or wherever `marker` stands. */
export function analyzeWithFileNames(
  template: Word[],
  marker: string | undefined,
  items: string[] | undefined,
  context: AnalysisContext,
): Promise<Analysis> {
  const known = (items ?? []).map((text): Word => ({ text, known: true, unresolved: "unseen" }));
  const names = [...known, items && !items.some((item) => item.startsWith("-")) ? UNSEEN_FILES : UNSEEN];
  if (marker === undefined) return context.analyze([...template, ...names], context);
  const words = template.flatMap((word) => {
    if (!word.known || !word.text.includes(marker)) return word;
    if (word.text === marker) return names;
    return { ...UNSEEN, text: word.text, guess: [word.text.replaceAll(marker, "${_}")] };
  });
  return context.analyze(words, context);
}
