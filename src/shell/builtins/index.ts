// This file holds the table of builtins, and the helpers with which they all read their arguments and report failures.
import { reportFailure } from "../execution/commands.ts";
import { bracketBuiltin, testBuiltin } from "../execution/conditional.ts";
import type { ArrayElement } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import {
  aliasBuiltin,
  builtinBuiltin,
  commandBuiltin,
  enableBuiltin,
  hashBuiltin,
  helpBuiltin,
  typeBuiltin,
  unaliasBuiltin,
} from "./commands.ts";
import {
  callerBuiltin,
  createLoopBuiltin,
  evalBuiltin,
  execBuiltin,
  exitBuiltin,
  letBuiltin,
  returnBuiltin,
  shiftBuiltin,
  sourceBuiltin,
} from "./control.ts";
import { createDeclareBuiltin, unsetBuiltin } from "./declare.ts";
import { cdBuiltin, dirsBuiltin, popdBuiltin, pushdBuiltin, pwdBuiltin } from "./directories.ts";
import {
  bindBuiltin,
  compgenBuiltin,
  completeBuiltin,
  compoptBuiltin,
  fcBuiltin,
  historyBuiltin,
  logoutBuiltin,
} from "./interactive.ts";
import { disownBuiltin, jobsBuiltin, killBuiltin, trapBuiltin, waitBuiltin } from "./jobs.ts";
import { getoptsBuiltin, setBuiltin, shoptBuiltin, timesBuiltin, ulimitBuiltin, umaskBuiltin } from "./options.ts";
import { echoBuiltin, printfBuiltin } from "./printf.ts";
import { mapfileBuiltin, readBuiltin } from "./read.ts";

let table: Map<string, Builtin> | undefined;

/** These are POSIX's special builtins, which differ from the others under `set -o posix`. */
export const SPECIAL_BUILTINS: ReadonlySet<string> = new Set(
  ": . break continue eval exec exit export readonly return set shift source times trap unset".split(" "),
);

/** This holds the expanded elements of each `name=(...)` argument, by that argument's text. */
export type ArrayArguments = Map<string, ArrayElement[]>;

/** A builtin returns its exit status. A `ShellError` that it throws is printed under its name. */
export type Builtin = (shell: ShellState, args: string[], arrays: ArrayArguments) => number | Promise<number>;

export interface BuiltinFlags {
  /** The flags are in the order in which they were last given. One without an argument maps to "". */
  flags: Map<string, string>;
  /** This lists every option as it was given, for those that may be repeated. */
  given: [letter: string, value: string][];
  operands: string[];
}

/** Returns the table of builtins. It is built on first use, because they and the interpreter import each other. */
export function getBuiltins(): ReadonlyMap<string, Builtin> {
  table ??= new Map(
    Object.entries<Builtin>({
      ":": () => 0,
      ".": sourceBuiltin,
      "[": bracketBuiltin,
      alias: aliasBuiltin,
      bind: bindBuiltin,
      break: createLoopBuiltin("break"),
      builtin: builtinBuiltin,
      caller: callerBuiltin,
      cd: cdBuiltin,
      command: commandBuiltin,
      compgen: compgenBuiltin,
      complete: completeBuiltin,
      compopt: compoptBuiltin,
      continue: createLoopBuiltin("continue"),
      declare: createDeclareBuiltin("declare"),
      dirs: dirsBuiltin,
      disown: disownBuiltin,
      echo: echoBuiltin,
      enable: enableBuiltin,
      eval: evalBuiltin,
      exec: execBuiltin,
      exit: exitBuiltin,
      export: createDeclareBuiltin("export"),
      false: () => 1,
      fc: fcBuiltin,
      getopts: getoptsBuiltin,
      hash: hashBuiltin,
      help: helpBuiltin,
      history: historyBuiltin,
      jobs: jobsBuiltin,
      kill: killBuiltin,
      let: letBuiltin,
      local: createDeclareBuiltin("local"),
      logout: logoutBuiltin,
      mapfile: mapfileBuiltin,
      popd: popdBuiltin,
      printf: printfBuiltin,
      pushd: pushdBuiltin,
      pwd: pwdBuiltin,
      read: readBuiltin,
      readarray: mapfileBuiltin,
      readonly: createDeclareBuiltin("readonly"),
      return: returnBuiltin,
      set: setBuiltin,
      shift: shiftBuiltin,
      shopt: shoptBuiltin,
      source: sourceBuiltin,
      test: testBuiltin,
      times: timesBuiltin,
      trap: trapBuiltin,
      true: () => 0,
      type: typeBuiltin,
      typeset: createDeclareBuiltin("typeset"),
      ulimit: ulimitBuiltin,
      umask: umaskBuiltin,
      unalias: unaliasBuiltin,
      unset: unsetBuiltin,
      wait: waitBuiltin,
      ...createUnsupported("job control", ["bg", "fg", "suspend"]),
    }),
  );
  return table;
}

function createUnsupported(feature: string, names: string[]): Record<string, Builtin> {
  const refuse = (): never => {
    throw createUsageError(`${feature} is not supported by bmo's shell`);
  };
  return Object.fromEntries(names.map((name) => [name, refuse]));
}

export function findBuiltin(shell: ShellState, name: string): Builtin | undefined {
  return shell.disabledBuiltins.has(name) ? undefined : getBuiltins().get(name);
}

export function createUsageError(message: string): ShellError {
  return new ShellError(message, "line", 2);
}

/** Reads leading options. In `letters`, as for `getopts`, a colon follows each that takes an argument. */
export function parseBuiltinFlags(args: string[], letters: string): BuiltinFlags {
  const flags = new Map<string, string>();
  const given: BuiltinFlags["given"] = [];
  const operands = [...args];
  while (/^-./s.test(operands[0] ?? "")) {
    let cluster = operands.shift()?.slice(1) ?? "";
    if (cluster === "-") break;
    while (cluster !== "") {
      const letter = cluster.charAt(0);
      if (letter === ":" || !letters.includes(letter)) throw createUsageError(`-${letter}: invalid option`);
      const takesValue = letters.includes(`${letter}:`);
      const value = takesValue ? cluster.slice(1) || operands.shift() : "";
      if (value === undefined) throw createUsageError(`-${letter}: option requires an argument`);
      flags.delete(letter);
      flags.set(letter, value);
      given.push([letter, value]);
      cluster = takesValue ? "" : cluster.slice(1);
    }
  }
  return { flags, given, operands };
}

export function skipDoubleDash(args: string[]): string[] {
  return args[0] === "--" ? args.slice(1) : args;
}

/** Parses a decimal number. Returns undefined unless it fits in 64 bits. */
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

/**
 * Runs `action` on each operand, and goes on after one fails, as bash does. `action` fails by throwing, or quietly by
 * returning false.
 */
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
      status = await reportFailure(shell, builtin, error);
    }
  }
  return status;
}

export async function printAndSucceed(shell: ShellState, lines: readonly string[]): Promise<number> {
  await shell.printLines(lines);
  return 0;
}
