// These builtins handle options and limits: set and shopt for the shell, getopts for a script, and umask, ulimit and
// times for the process.
import { formatCpuTime } from "../execution/subshell.ts";
import type { ResourceLimit } from "../io/system.ts";
import { assignNamed, assignVariable } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import {
  findOptionRefusal,
  OPTION_LETTERS,
  SET_OPTIONS,
  SHOPT_OPTIONS,
  type ShellState,
  setOption,
} from "../state/shell.ts";
import { hasAttribute } from "../state/variables.ts";
import { listVariablesAndFunctions } from "./declare.ts";
import { createUsageError, forEachOperand, parseBuiltinFlags, printAndSucceed } from "./index.ts";

interface GetoptsStep {
  /** This is what the named variable gets. It is absent when the options have ended. */
  letter?: string;
  argument?: string;
  error?: string;
  /** The next call goes on at this argument, counted from 0, and at `offset` within it. */
  index: number;
  offset: number;
}

const CLASS_BITS: Record<string, number> = { u: 0o700, g: 0o070, o: 0o007, a: 0o777 };
const PERMISSION_BITS: Record<string, number> = { r: 0o444, w: 0o222, x: 0o111 };

/** This says what each letter of `ulimit` limits, the unit that it is shown in, and that unit's size. */
const RESOURCES: Record<string, [description: string, unit: string, size: bigint]> = {
  R: ["real-time non-blocking time", "microseconds", 1n],
  c: ["core file size", "blocks", 1024n],
  d: ["data seg size", "kbytes", 1024n],
  e: ["scheduling priority", "", 1n],
  f: ["file size", "blocks", 1024n],
  i: ["pending signals", "", 1n],
  l: ["max locked memory", "kbytes", 1024n],
  m: ["max memory size", "kbytes", 1024n],
  n: ["open files", "", 1n],
  p: ["pipe size", "512 bytes", 512n],
  q: ["POSIX message queues", "bytes", 1n],
  r: ["real-time priority", "", 1n],
  s: ["stack size", "kbytes", 1024n],
  t: ["cpu time", "seconds", 1n],
  u: ["max user processes", "", 1n],
  v: ["virtual memory", "kbytes", 1024n],
  x: ["file locks", "", 1n],
};

export function applyOption(shell: ShellState, option: string, on: boolean): void {
  const refusal = on ? findOptionRefusal(option) : undefined;
  if (refusal) throw createUsageError(refusal);
  setOption(shell.options, option, on);
}

export async function setBuiltin(shell: ShellState, args: string[]): Promise<number> {
  if (args.length === 0) return listVariablesAndFunctions(shell);
  const operands = [...args];
  while (/^[-+]/.test(operands[0] ?? "")) {
    const word = operands.shift() ?? "";
    if (word === "--") shell.positional = [];
    if (word === "-") for (const option of ["xtrace", "verbose"]) applyOption(shell, option, false);
    if (word === "--" || word === "-") break;
    const on = word.startsWith("-");
    const unknown = [...word.slice(1)].find((letter) => letter !== "o" && !OPTION_LETTERS[letter]);
    if (unknown) throw createUsageError(`${word[0]}${unknown}: invalid option`);
    for (const letter of word.slice(1)) {
      const option = OPTION_LETTERS[letter] ?? (/^[^-+]/.test(operands[0] ?? "") ? operands.shift() : undefined);
      if (option === undefined) await shell.printLines(SET_OPTIONS.map((name) => formatOption(shell, name, !on)));
      else if (SET_OPTIONS.includes(option)) applyOption(shell, option, on);
      else throw createUsageError(`${option}: invalid option name`);
    }
  }
  if (operands.length > 0) shell.positional = operands;
  return 0;
}

function formatOption(shell: ShellState, option: string, asCommand: boolean): string {
  const on = shell.options.has(option);
  if (!asCommand) return `${option.padEnd(15)}\t${on ? "on" : "off"}`;
  return SET_OPTIONS.includes(option) ? `set ${on ? "-" : "+"}o ${option}` : `shopt ${on ? "-s" : "-u"} ${option}`;
}

export function shoptBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "opqsu");
  if (flags.has("s") && flags.has("u")) throw new ShellError("cannot set and unset shell options simultaneously");
  const known = flags.has("o") ? SET_OPTIONS : SHOPT_OPTIONS;
  const changes = flags.has("s") || flags.has("u");
  const lines = (options: string[]): string[] =>
    flags.has("q") ? [] : options.map((name) => formatOption(shell, name, flags.has("p")));
  if (operands.length === 0)
    return printAndSucceed(
      shell,
      lines(known.filter((name) => !changes || shell.options.has(name) === flags.has("s"))),
    );
  return forEachOperand(shell, "shopt", operands, async (option) => {
    if (!known.includes(option)) throw new ShellError(`${option}: invalid shell option name`);
    if (changes) return applyOption(shell, option, flags.has("s"));
    await shell.printLines(lines([option]));
    return shell.options.has(option);
  });
}

export async function getoptsBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const [letters, name, ...given] = parseBuiltinFlags(args, "").operands;
  if (letters === undefined || name === undefined) throw createUsageError("usage: getopts optstring name [arg ...]");
  const index = Math.max(0, (Number.parseInt(shell.variables.getText("OPTIND") ?? "", 10) || 1) - 1);
  const step = readNextOption(letters, given.length > 0 ? given : shell.positional, index, shell.optionOffset);

  if (step.error && shell.variables.getText("OPTERR") !== "0") await shell.print(`${shell.name}: ${step.error}\n`, 2);
  await assignVariable(shell, { name: "OPTIND" }, String(step.index + 1));
  shell.optionOffset = step.offset;
  if (step.argument === undefined) shell.variables.unset("OPTARG");
  else await assignVariable(shell, { name: "OPTARG" }, step.argument);
  if (step.letter !== undefined && hasAttribute(shell.variables.find(name), "r"))
    throw createUsageError(`${name}: readonly variable`);
  await assignNamed(shell, name, step.letter ?? "?");
  return Number(step.letter === undefined);
}

function readNextOption(letters: string, words: readonly string[], index: number, offset: number): GetoptsStep {
  const word = words[index] ?? "";
  if (word === "--") return { index: index + 1, offset: 0 };
  if (!/^-./s.test(word)) return { index: Math.min(index, words.length), offset: 0 };
  const position = offset > 0 && offset < word.length ? offset : 1;
  const letter = word.charAt(position);
  const rest = word.slice(position + 1);
  const next = rest ? { index, offset: position + 1 } : { index: index + 1, offset: 0 };
  const isSilent = letters.startsWith(":");

  if (letter === ":" || !letters.includes(letter)) {
    return {
      ...next,
      letter: "?",
      ...(isSilent ? { argument: letter } : { error: `illegal option -- ${letter}` }),
    };
  }
  if (letters[letters.indexOf(letter) + 1] !== ":") return { ...next, letter };
  const argument = rest || words[index + 1];
  if (argument !== undefined) return { letter, argument, index: index + (rest ? 1 : 2), offset: 0 };
  if (isSilent) return { ...next, letter: ":", argument: letter };
  return { ...next, letter: "?", error: `option requires an argument -- ${letter}` };
}

export function timesBuiltin(shell: ShellState): Promise<number> {
  const show = ({ user, system }: NodeJS.CpuUsage): string =>
    [user, system].map((time) => formatCpuTime(time / 1e6, 3, true)).join(" ");
  return printAndSucceed(shell, [show(process.cpuUsage()), show(shell.system.getChildrenCpu())]);
}

export async function umaskBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "pS");
  const [mode] = operands;
  if (mode !== undefined) shell.umask = /^\d/.test(mode) ? parseOctalMask(mode) : parseSymbolicMask(mode, shell.umask);
  if (mode !== undefined && !flags.has("S")) return 0;
  const allowed = (who: string): string =>
    [..."rwx"].filter((letter) => toBits(who, CLASS_BITS) & toBits(letter, PERMISSION_BITS) & ~shell.umask).join("");
  const shown = flags.has("S")
    ? [..."ugo"].map((who) => `${who}=${allowed(who)}`).join()
    : shell.umask.toString(8).padStart(4, "0");
  return printAndSucceed(shell, [
    flags.has("p") && mode === undefined ? `umask ${flags.has("S") ? "-S " : ""}${shown}` : shown,
  ]);
}

function toBits(letters: string, table: Record<string, number>): number {
  return [...letters].reduce((bits, letter) => bits | (table[letter] ?? 0), 0);
}

function parseOctalMask(mode: string): number {
  if (!/^0*[0-7]{1,4}$/.test(mode)) throw new ShellError(`${mode}: octal number out of range`);
  return Number.parseInt(mode, 8) & 0o777;
}

function parseSymbolicMask(mode: string, mask: number): number {
  let allowed = ~mask;
  for (const clause of mode.split(",")) {
    const [, who, operator, permissions = ""] = /^([ugoa]*)([-+=])([rwx]*)$/.exec(clause) ?? [];
    if (!operator) throw new ShellError(`\`${clause}': invalid symbolic mode`);
    const classes = toBits(who || "a", CLASS_BITS);
    const bits = classes & toBits(permissions, PERMISSION_BITS);
    allowed = operator === "-" ? allowed & ~bits : (operator === "=" ? allowed & ~classes : allowed) | bits;
  }
  return ~allowed & 0o777;
}

/** The limits that `ulimit` sets bind the programs that the shell starts, and not its builtins. */
export async function ulimitBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const requests = new Map<string, string | undefined>();
  let switches = "";
  for (const word of args.filter((argument) => argument !== "--")) {
    const last = [...requests.keys()].at(-1) ?? "f";
    if (!/^-./.test(word)) requests.set(last, requests.get(last) ?? word);
    for (const letter of /^-./.test(word) ? word.slice(1) : "") {
      if ("aHS".includes(letter)) switches += letter;
      else if (RESOURCES[letter]) requests.set(letter, undefined);
      else throw createUsageError(`-${letter}: invalid option`);
    }
  }
  const letters = switches.includes("a")
    ? Object.keys(RESOURCES).filter((letter) => findLimit(shell, letter))
    : [...requests.keys()];
  for (const letter of letters.length > 0 ? letters : ["f"]) {
    const [description = "", unit, size = 1n] = RESOURCES[letter] ?? [];
    const limit = findLimit(shell, letter);
    const wanted = switches.includes("a") ? undefined : requests.get(letter);
    if (!limit) throw new ShellError(`${description}: not supported on this system`);
    if (wanted !== undefined) {
      shell.limits.set(letter, changeLimit(limit, parseAmount(wanted, limit, size), switches, letter));
      continue;
    }
    const amount = switches.includes("H") && !switches.includes("S") ? limit.hard : limit.soft;
    const label =
      letters.length > 1 ? `${description.padEnd(20)} ${`(${unit && `${unit}, `}-${letter}) `.padStart(20)}` : "";
    await shell.printLines([label + (amount === "unlimited" ? amount : amount / size)]);
  }
  return 0;
}

function findLimit(shell: ShellState, letter: string): ResourceLimit | undefined {
  return letter === "p" ? { soft: 4096n, hard: 4096n } : (shell.limits.get(letter) ?? shell.system.getLimit(letter));
}

function parseAmount(text: string, limit: ResourceLimit, size: bigint): ResourceLimit["soft"] {
  if (text === "soft" || text === "hard") return limit[text];
  if (text === "unlimited") return text;
  if (!/^\d+$/.test(text)) throw new ShellError(`${text}: invalid number`);
  if (BigInt(text) * size >= 2n ** 64n) throw new ShellError(`${text}: limit out of range`);
  return BigInt(text) * size;
}

function changeLimit(
  limit: ResourceLimit,
  amount: ResourceLimit["soft"],
  switches: string,
  letter: string,
): ResourceLimit {
  const exceeds = (left: ResourceLimit["soft"], right: ResourceLimit["soft"]): boolean =>
    right !== "unlimited" && (left === "unlimited" || left > right);
  const soft = switches.includes("S") || !switches.includes("H") ? amount : limit.soft;
  const hard = switches.includes("H") || !switches.includes("S") ? amount : limit.hard;
  const refuse = (reason: string): ShellError =>
    new ShellError(`${RESOURCES[letter]?.[0]}: cannot modify limit: ${reason}`);
  if (letter === "p" || exceeds(soft, hard)) throw refuse("Invalid argument");
  if (exceeds(hard, limit.hard)) throw refuse("Operation not permitted");
  return { soft, hard };
}
