import { constants } from "node:fs";
import { openFile } from "../execution/redirections.ts";
import { readAll } from "../expansion/substitution.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { toBuffer } from "../text/bytes.ts";
import { singleQuote } from "../text/quoting.ts";
import { type Flags, forEachOperand, parseFlags, parseInteger, printed, usageError } from "./builtin.ts";
import { ACTION_LETTERS } from "./compgen.ts";

/* Builtins that are meant for a terminal, as far as they work in a script. Files that people source often call them. */

const { O_CREAT, O_RDONLY, O_TRUNC, O_WRONLY } = constants;
const DEFAULT_COMPLETIONS = ["D", "E", "I"];

export async function history(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "acd:nprsw");
  const [mode, ...otherModes] = [..."anrw"].filter((letter) => flags.has(letter));
  if (otherModes.length > 0) throw new ShellError("cannot use more than one of -anrw");
  if (flags.has("p") || shell.options.has("history"))
    throw usageError("recording and expanding commands is not supported by bmo's shell");
  if (flags.has("c")) shell.history = [];
  if (flags.has("d")) deleteEntries(shell, flags.get("d") ?? "");
  if (flags.has("s") && operands.length > 0) shell.history = [...shell.history, operands.join(" ")];
  if (mode)
    await useHistoryFile(
      shell,
      mode,
      operands[0] ?? shell.variables.text("HISTFILE") ?? `${shell.variables.text("HOME")}/.history`,
    );
  if (flags.size > 0) return 0;
  const count = parseInteger(operands[0] ?? String(shell.history.length));
  if (count === undefined) throw new ShellError(`${operands[0]}: numeric argument required`);
  if (operands.length > 1) throw new ShellError("too many arguments", "input");
  const lines = shell.history.map((entry, index) => `${String(index + 1).padStart(5)}  ${entry}`);
  return printed(shell, count === 0n ? [] : lines.slice(-Math.abs(Number(count))));
}

function deleteEntries(shell: ShellState, range: string): void {
  const { length } = shell.history;
  const [, from, to = from] = /^(-?\d+)(?:-(-?\d+))?$/.exec(range) ?? [];
  const indexOf = (position: number): number => (position < 0 ? length + position : position - 1);
  const [first, last] = [indexOf(Number(from)), indexOf(Number(to))];
  if (!(first >= 0 && first <= last && last < length)) throw new ShellError(`${range}: history position out of range`);
  shell.history = shell.history.toSpliced(first, last - first + 1);
}

async function useHistoryFile(shell: ShellState, mode: string, path: string): Promise<void> {
  if (mode === "a" || mode === "n") throw usageError(`-${mode} is not supported by bmo's shell`);
  if (mode === "r") {
    const text = await readAll(shell, await openFile(shell, path, O_RDONLY));
    shell.history = [...shell.history, ...text.split("\n").filter(Boolean)];
    return;
  }
  const file = await openFile(shell, path, O_WRONLY | O_CREAT | O_TRUNC);
  try {
    await file.write(toBuffer(shell.history.map((entry) => `${entry}\n`).join("")), shell.task.signal);
  } finally {
    file.release();
  }
}

export async function complete(shell: ShellState, args: string[]): Promise<number> {
  const { flags, given, operands } = parseFlags(args, "abcdefgjkprsuvDEIA:C:F:G:o:P:S:W:X:");
  const defaults = DEFAULT_COMPLETIONS.filter((letter) => flags.has(letter)).map((letter) => `-${letter}`);
  const names = defaults.length > 0 ? defaults : operands;
  const lists = flags.has("p") || args.length === 0;
  if (names.length === 0 && !lists && !flags.has("r")) throw usageError("a name is needed");
  const completions = new Map(shell.completions);
  shell.completions = completions;
  return forEachOperand(shell, "complete", names.length > 0 ? names : [...completions.keys()], (name) => {
    if (!lists && !flags.has("r")) return completions.set(name, specification(given));
    if (!completions.has(name)) throw new ShellError(`${name}: no completion specification`);
    return lists ? shell.printLines([`complete ${completions.get(name)}${name}`]) : completions.delete(name);
  });
}

/** The options of `complete`, in the order and spelling in which bash lists them. */
function specification(given: Flags["given"]): string {
  const shortened = given.map(([letter, value]) => {
    const short = letter === "A" && Object.keys(ACTION_LETTERS).find((key) => ACTION_LETTERS[key] === value);
    return short ? [short, ""] : [letter, value];
  });
  const shown = (wanted: string): string[] =>
    shortened
      .filter(([letter]) => letter === wanted)
      .map(([, value = ""]) => {
        if ("GWPSXC".includes(wanted)) return `-${wanted} ${singleQuote(value)} `;
        return value ? `-${wanted} ${value} ` : `-${wanted} `;
      });
  return [..."oabcdefgjksuvAGWPSXCF"].flatMap((letter) => shown(letter).sort()).join("");
}

export function compopt(_shell: ShellState, args: string[]): number {
  if (
    parseFlags(
      args.map((word) => word.replace(/^\+o/, "-o")),
      "DEIo:",
    ).operands.length > 0
  )
    throw usageError("changing a completion is not supported by bmo's shell");
  throw new ShellError("not currently executing completion function");
}

export async function bind(shell: ShellState, args: string[]): Promise<number> {
  const { flags } = parseFlags(args, "lpsvPSVXf:m:q:r:u:x:");
  if ([..."lpsvPSVXq"].some((letter) => flags.has(letter)))
    throw usageError("listing key bindings is not supported by bmo's shell");
  await shell.warn("bind: warning: line editing not enabled");
  return 0;
}

export function fc(shell: ShellState, args: string[]): number {
  if (args.some((word) => /^-[nr]*l[nr]*$/.test(word)) && shell.history.length === 0 && !shell.options.has("history"))
    return 0;
  throw usageError("interactive use is not supported by bmo's shell");
}

export function logout(): never {
  throw new ShellError("not login shell: use `exit'");
}
