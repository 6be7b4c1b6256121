import type { ArrayElement } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";

/** The expanded elements of each `name=(...)` argument, by that argument's text. */
export type ArrayArguments = Map<string, ArrayElement[]>;

/** Gives its status. A `ShellError` that it throws is printed under its name. */
export type Builtin = (shell: ShellState, args: string[], arrays: ArrayArguments) => number | Promise<number>;

export function usageError(message: string): ShellError {
  return new ShellError(message, "line", 2);
}

export interface Flags {
  /** In the order last given. One without an argument has "". */
  flags: Map<string, string>;
  /** Every option, for those that may be repeated. */
  given: [letter: string, value: string][];
  operands: string[];
}

/** Reads leading options. In `letters`, as for `getopts`, a colon follows each that takes an argument. */
export function parseFlags(args: string[], letters: string): Flags {
  const flags = new Map<string, string>();
  const given: Flags["given"] = [];
  const operands = [...args];
  while (/^-./s.test(operands[0] ?? "")) {
    let cluster = operands.shift()?.slice(1) ?? "";
    if (cluster === "-") break;
    while (cluster !== "") {
      const letter = cluster.charAt(0);
      if (letter === ":" || !letters.includes(letter)) throw usageError(`-${letter}: invalid option`);
      const takesValue = letters.includes(`${letter}:`);
      const value = takesValue ? cluster.slice(1) || operands.shift() : "";
      if (value === undefined) throw usageError(`-${letter}: option requires an argument`);
      flags.delete(letter);
      flags.set(letter, value);
      given.push([letter, value]);
      cluster = takesValue ? "" : cluster.slice(1);
    }
  }
  return { flags, given, operands };
}

export function withoutDashes(args: string[]): string[] {
  return args[0] === "--" ? args.slice(1) : args;
}

/** A decimal number that fits in 64 bits. */
export function parseInteger(text: string): bigint | undefined {
  const value = /^\s*[-+]?\d+[ \t]*$/.test(text) ? BigInt(text.trim()) : undefined;
  return value !== undefined && BigInt.asIntN(64, value) === value ? value : undefined;
}

export function parseCount(text: string | undefined, meaning: string): number | undefined {
  if (text === undefined) return undefined;
  const count = parseInteger(text) ?? -1n;
  if (count < 0n) throw new ShellError(`${text}: invalid ${meaning}`);
  return Number(count);
}

/** Goes on after an operand fails, as bash does. `action` fails by throwing, or quietly by giving false. */
export async function forEachOperand(
  shell: ShellState,
  builtin: string,
  operands: readonly string[],
  action: (operand: string) => unknown,
): Promise<number> {
  let status = 0;
  for (const operand of operands) {
    try {
      if ((await action(operand)) === false) status = 1;
    } catch (error) {
      if (!(error instanceof ShellError) || error.reach !== "line") throw error;
      await shell.warn(`${builtin}: ${error.message}`);
      status = error.status;
    }
  }
  return status;
}

export async function printed(shell: ShellState, lines: readonly string[]): Promise<number> {
  await shell.printLines(lines);
  return 0;
}
