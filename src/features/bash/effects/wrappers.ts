import { wordsOf } from "../../../policy/commands.ts";
import {
  asInner,
  byName,
  type Command,
  type Conduct,
  type Context,
  isLater,
  listOf,
  literal,
  type Reading,
  UNSEEN,
  type Word,
} from "./command.ts";
import { type Arguments, flagsWithValues, parseArguments } from "./flags.ts";
import { flagEffects, placeOf } from "./places.ts";
import { joined, judgeText } from "./script.ts";

interface Wrapper {
  flags: string;
  /** How many operands come before the command. */
  skip?: number;
  /** It adds nothing to what the command does. */
  transparent?: boolean;
  /** The flags whose value is a script for a shell. */
  script?: string;
  /** Its operands are joined into a script for a shell. */
  joins?: boolean;
}

const WRAPPERS = byName<Wrapper>({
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

/** Programs that start a command only after one of these subcommands. */
export const LAUNCHERS: Map<string, string[]> = byName({
  "npm pnpm yarn bun": listOf("exec x dlx"),
  "uv poetry pipenv pdm hatch pipx conda mamba": ["run"],
  "bundle mise asdf rbenv pyenv": ["exec"],
});

/** The most places at which a command is looked for, when a wrapper's flags are not all known. */
const MAX_STARTS = 4;

export function wrapperReading(name: string): Reading | undefined {
  const wrapper = WRAPPERS.get(name);
  return wrapper && ((command) => wrapped(command, wrapper));
}

export async function wrapped(command: Command, wrapper: Wrapper): Promise<Conduct> {
  const parsed = parseArguments(command.args, wrapper.flags, true);
  const { words, variables } = withoutSettings(parsed.operands.slice(wrapper.skip), command);
  const context: Context = { ...command, variables, starter: "program" };
  const effects = await flagEffects(parsed, command);
  if (command.args.some(isLater)) command.foresight.blind = true;
  if (wrapper.transparent && parsed.listed) {
    const conduct = await passOn(words, command, context);
    return { ...conduct, readOnly: effects.length === 0, effects: [...effects, ...conduct.effects] };
  }
  const scripts = wrapper.script ? parseArguments(command.args, wrapper.flags).values(wrapper.script) : [];
  if (wrapper.joins) scripts.push(...scriptsIn(words));
  if (parsed.has("-s -i --shell --login") && /^(sudo|doas)$/.test(command.name) && words.length === 0)
    scripts.push(UNSEEN);
  for (const script of scripts) effects.push(...(await judgeText(script, { ...context, starter: "shell" })).effects);
  const starts = parsed.listed ? [words] : possibleCommands(command.args, wrapper);
  for (const start of wrapper.joins ? [] : starts) effects.push(...(await command.judge(start, context)).effects);
  return { readOnly: false, effects: asInner(effects) };
}

/** Either each operand is a script, or they are one together. */
function scriptsIn(words: Word[]): Word[] {
  const whole = joined(words.filter(({ text }) => text !== ":::"));
  return [whole, ...words.filter((word) => word.known && /\s/.test(word.text) && words.length > 1)];
}

/** Any flag that is not known may take the word after it. */
function possibleCommands(args: Word[], { flags, skip = 0 }: Wrapper): Word[][] {
  const starts: Word[][] = [];
  const takesValue = flagsWithValues(flags);
  for (const [index, word] of args.entries()) {
    const before = args[index - 1]?.text ?? "";
    if (word.text.startsWith("-") || /^\w+=/.test(word.text) || takesValue.includes(before)) continue;
    starts.push(args.slice(index + skip));
    if (!/^-[^=]*$/.test(before) || before === "--") return starts;
    if (starts.length === MAX_STARTS) return [...starts, [UNSEEN]];
  }
  return starts;
}

/** Judges the command that the last of the arguments are, and hardens those arguments in their place. */
async function passOn(words: Word[], command: Command, context: Context): Promise<Conduct> {
  const judged = await command.judge(words, context);
  const { hardening } = judged;
  const before = command.args.slice(0, command.args.length - words.length + 1).map(({ text }) => text);
  const args = hardening?.args && [...before, ...hardening.args];
  return { ...judged, readOnly: true, hardening: hardening && { ...hardening, args } };
}

function withoutSettings(operands: Word[], context: Context): { words: Word[]; variables: Context["variables"] } {
  const variables = { ...context.variables };
  const count = operands.findIndex(({ text, known }) => !(known ? /^[^=]+=/ : /^"?\w+=/).test(text));
  for (const { text, known, open } of count < 0 ? operands : operands.slice(0, count)) {
    const name = text.replace(/^"|=.*/gs, "");
    variables[name] = known || open === "unseen" ? text.slice(name.length + 1) : undefined;
  }
  return { words: count < 0 ? [] : operands.slice(count), variables };
}

const ENV_FLAGS = "-i0v -uCSP= --ignore-environment --null --debug --unset= --chdir= --split-string=";

export async function env(command: Command): Promise<Conduct> {
  const parsed = parseArguments(command.args, ENV_FLAGS, true);
  const [split] = parsed.values("-S --split-string");
  if (command.args.some(isLater)) command.foresight.blind = true;
  if (split) return splitEnv(split, parsed, command);
  const isEmptied = parsed.has("-i --ignore-environment -P") || parsed.operands[0]?.text === "-";
  const { words, variables } = withoutSettings(
    parsed.operands.slice(parsed.operands[0]?.text === "-" ? 1 : 0),
    command,
  );
  for (const { text } of parsed.values("-u --unset")) variables[text] = "";
  if (isEmptied) variables.HOME = "";
  const context: Context = { ...command, ...(await folderOf(parsed, command)), variables, starter: "program" };
  return { ...(await passOn(words, command, context)), readOnly: parsed.listed && !isEmptied };
}

async function folderOf(parsed: Arguments, context: Context): Promise<Pick<Context, "cwd" | "lost">> {
  const folder = parsed.values("-C --chdir").at(-1);
  if (!folder) return {};
  const cwd = (await placeOf(folder, context))?.path;
  return { cwd, lost: context.lost || (cwd === undefined && (context.running || folder.open === "unseen")) };
}

async function splitEnv(split: Word, parsed: Arguments, command: Command): Promise<Conduct> {
  const isPlain = split.known && !/[\\$]/.test(split.text);
  const words = isPlain ? wordsOf(`env ${split.text}`).map(literal) : [{ ...UNSEEN, open: split.open ?? "unseen" }];
  const { effects } = await command.judge([...words, ...parsed.operands], { ...command, starter: "program" });
  return { readOnly: false, effects: asInner(effects) };
}
