import { formatSeconds } from "../execution/timing.ts";
import type { Limit } from "../io/system.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { parseFlags, printed, usageError } from "./builtin.ts";

const CLASS_BITS: Record<string, number> = { u: 0o700, g: 0o070, o: 0o007, a: 0o777 };
const PERMISSION_BITS: Record<string, number> = { r: 0o444, w: 0o222, x: 0o111 };

/** What each letter of `ulimit` limits, the unit that it is shown in, and that unit's size. */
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

export function times(shell: ShellState): Promise<number> {
  const show = ({ user, system }: NodeJS.CpuUsage): string =>
    [user, system].map((time) => formatSeconds(time / 1e6, 3, true)).join(" ");
  return printed(shell, [show(process.cpuUsage()), show(shell.system.childrenCpu())]);
}

export async function umask(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "pS");
  const [mode] = operands;
  if (mode !== undefined) shell.umask = /^\d/.test(mode) ? octalMask(mode) : symbolicMask(mode, shell.umask);
  if (mode !== undefined && !flags.has("S")) return 0;
  const allowed = (who: string): string =>
    [..."rwx"].filter((letter) => bitsOf(who, CLASS_BITS) & bitsOf(letter, PERMISSION_BITS) & ~shell.umask).join("");
  const shown = flags.has("S")
    ? [..."ugo"].map((who) => `${who}=${allowed(who)}`).join()
    : shell.umask.toString(8).padStart(4, "0");
  return printed(shell, [
    flags.has("p") && mode === undefined ? `umask ${flags.has("S") ? "-S " : ""}${shown}` : shown,
  ]);
}

function bitsOf(letters: string, table: Record<string, number>): number {
  return [...letters].reduce((bits, letter) => bits | (table[letter] ?? 0), 0);
}

function octalMask(mode: string): number {
  if (!/^0*[0-7]{1,4}$/.test(mode)) throw new ShellError(`${mode}: octal number out of range`);
  return Number.parseInt(mode, 8) & 0o777;
}

function symbolicMask(mode: string, mask: number): number {
  let allowed = ~mask;
  for (const clause of mode.split(",")) {
    const [, who, operator, permissions = ""] = /^([ugoa]*)([-+=])([rwx]*)$/.exec(clause) ?? [];
    if (!operator) throw new ShellError(`\`${clause}': invalid symbolic mode`);
    const classes = bitsOf(who || "a", CLASS_BITS);
    const bits = classes & bitsOf(permissions, PERMISSION_BITS);
    allowed = operator === "-" ? allowed & ~bits : (operator === "=" ? allowed & ~classes : allowed) | bits;
  }
  return ~allowed & 0o777;
}

function limitOf(shell: ShellState, letter: string): Limit | undefined {
  return letter === "p" ? { soft: 4096n, hard: 4096n } : (shell.limits.get(letter) ?? shell.system.limit(letter));
}

/** The limits bind the programs that the shell starts, and not its builtins. */
export async function ulimit(shell: ShellState, args: string[]): Promise<number> {
  const requests = new Map<string, string | undefined>();
  let switches = "";
  for (const word of args.filter((argument) => argument !== "--")) {
    const last = [...requests.keys()].at(-1) ?? "f";
    if (!/^-./.test(word)) requests.set(last, requests.get(last) ?? word);
    for (const letter of /^-./.test(word) ? word.slice(1) : "") {
      if ("aHS".includes(letter)) switches += letter;
      else if (RESOURCES[letter]) requests.set(letter, undefined);
      else throw usageError(`-${letter}: invalid option`);
    }
  }
  const letters = switches.includes("a")
    ? Object.keys(RESOURCES).filter((letter) => limitOf(shell, letter))
    : [...requests.keys()];
  for (const letter of letters.length > 0 ? letters : ["f"]) {
    const [description = "", unit, size = 1n] = RESOURCES[letter] ?? [];
    const limit = limitOf(shell, letter);
    const wanted = switches.includes("a") ? undefined : requests.get(letter);
    if (!limit) throw new ShellError(`${description}: not supported on this system`);
    if (wanted !== undefined) {
      shell.limits.set(letter, changedLimit(limit, parseAmount(wanted, limit, size), switches, letter));
      continue;
    }
    const amount = switches.includes("H") && !switches.includes("S") ? limit.hard : limit.soft;
    const label =
      letters.length > 1 ? `${description.padEnd(20)} ${`(${unit && `${unit}, `}-${letter}) `.padStart(20)}` : "";
    await shell.printLines([label + (amount === "unlimited" ? amount : amount / size)]);
  }
  return 0;
}

function parseAmount(text: string, limit: Limit, size: bigint): Limit["soft"] {
  if (text === "soft" || text === "hard") return limit[text];
  if (text === "unlimited") return text;
  if (!/^\d+$/.test(text)) throw new ShellError(`${text}: invalid number`);
  if (BigInt(text) * size >= 2n ** 64n) throw new ShellError(`${text}: limit out of range`);
  return BigInt(text) * size;
}

function changedLimit(limit: Limit, amount: Limit["soft"], switches: string, letter: string): Limit {
  const exceeds = (left: Limit["soft"], right: Limit["soft"]): boolean =>
    right !== "unlimited" && (left === "unlimited" || left > right);
  const soft = switches.includes("S") || !switches.includes("H") ? amount : limit.soft;
  const hard = switches.includes("H") || !switches.includes("S") ? amount : limit.hard;
  const refuse = (reason: string): ShellError =>
    new ShellError(`${RESOURCES[letter]?.[0]}: cannot modify limit: ${reason}`);
  if (letter === "p" || exceeds(soft, hard)) throw refuse("Invalid argument");
  if (exceeds(hard, limit.hard)) throw refuse("Operation not permitted");
  return { soft, hard };
}
