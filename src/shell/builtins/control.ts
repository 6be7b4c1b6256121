// These builtins steer a script or run more of it: exit, return, break, continue, shift, let, eval, source, exec and
// caller.
import { constants } from "node:fs";
import { findFilesOnPath, hasSlash, runProgram } from "../execution/external.ts";
import {
  catchReturn,
  isExitTrapRunInPlace,
  runExitTrap,
  runTrap,
  withCallFrame,
  withoutTraps,
} from "../execution/functions.ts";
import { openFile } from "../execution/redirections.ts";
import { cleanFileText, runText } from "../execution/script.ts";
import { evaluateArithmetic } from "../expansion/arithmetic.ts";
import { readChannel } from "../expansion/substitution.ts";
import { ExitJump, LoopJump, ReturnJump, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { getCallStack } from "../state/special-variables.ts";
import {
  type Builtin,
  createUsageError,
  parseBuiltinFlags,
  parseInteger,
  printAndSucceed,
  skipDoubleDash,
} from "./index.ts";

export async function exitBuiltin(shell: ShellState, args: string[]): Promise<never> {
  const fallback = shell.runningTraps.includes("EXIT") ? shell.statusBeforeTrap : undefined;
  const status = Number(((await parseSoleNumber(shell, "exit", args, fallback ?? shell.status)) ?? 2n) & 0xffn);
  // A function that exits lets the EXIT trap see its local variables.
  throw shell.variables.local || isExitTrapRunInPlace(shell) ? await runExitTrap(shell, status) : new ExitJump(status);
}

/** Parses the one optional number that these builtins take. Warns and returns undefined if it is not a number. */
async function parseSoleNumber(
  shell: ShellState,
  builtin: string,
  args: string[],
  fallback: number,
): Promise<bigint | undefined> {
  const [text, ...others] = skipDoubleDash(args);
  const value = text === undefined ? BigInt(fallback) : parseInteger(text);
  if (value === undefined) await shell.warn(`${builtin}: ${text}: numeric argument required`);
  else if (others.length > 0) throw new ShellError(`${builtin}: too many arguments`, "input");
  return value;
}

export async function returnBuiltin(shell: ShellState, args: string[]): Promise<never> {
  const status = (await parseSoleNumber(shell, "return", args, shell.status)) ?? 2n;
  if (shell.frames.length === 0) throw createUsageError("can only `return' from a function or sourced script");
  throw new ReturnJump(Number(status & 0xffn));
}

export function createLoopBuiltin(kind: "break" | "continue"): Builtin {
  return async (shell, args) => {
    if (shell.loopDepth === 0) {
      await shell.warn(`${kind}: only meaningful in a \`for', \`while', or \`until' loop`);
      return 0;
    }
    const levels = await parseSoleNumber(shell, kind, args, 1);
    if (levels === undefined) throw new ExitJump(shell.status | 128);
    if (levels > 0n) throw new LoopJump(kind, Math.min(Number(levels), shell.loopDepth));
    await shell.warn(`${kind}: ${levels}: loop count out of range`);
    throw new LoopJump("break", shell.loopDepth, 1);
  };
}

export async function shiftBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const count = await parseSoleNumber(shell, "shift", args, 1);
  if (count === undefined) return 1;
  const isTooMany = count > shell.positional.length;
  if (count < 0n || (isTooMany && shell.options.has("shift_verbose")))
    throw new ShellError(`${count}: shift count out of range`);
  if (!isTooMany) shell.positional = shell.positional.slice(Number(count));
  return Number(isTooMany);
}

export async function letBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const expressions = skipDoubleDash(args);
  if (expressions.length === 0) throw new ShellError("expression expected");
  let value = 0n;
  for (const expression of expressions) value = await evaluateArithmetic(shell, expression);
  return Number(value === 0n);
}

export function evalBuiltin(shell: ShellState, args: string[]): Promise<number> {
  return runNested(shell, parseBuiltinFlags(args, "").operands.join(" "), shell.line);
}

async function runNested(shell: ShellState, text: string, firstLine: number): Promise<number> {
  shell.traceDepth++;
  try {
    return await runText(shell, text, firstLine, shell.options.has("posix"));
  } finally {
    shell.traceDepth--;
  }
}

export async function sourceBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const [name, ...given] = parseBuiltinFlags(args, "").operands;
  if (name === undefined) throw createUsageError("filename argument required");
  const searches = shell.options.has("sourcepath") && !hasSlash(name);
  const path = (searches ? findFilesOnPath(shell, name).next().value : undefined) ?? name;
  const text = await readChannel(shell, await openFile(shell, path, constants.O_RDONLY));
  if (text.split("\0", 258).length > 257) throw new ShellError(`${name}: cannot execute binary file`, "line", 126);

  const { positional } = shell;
  if (given.length > 0) shell.positional = given;
  try {
    const run = (): Promise<number> => catchReturn(() => runNested(shell, cleanFileText(text), 1));
    const status = await withCallFrame(shell, { name: "source", source: path, callerArguments: positional }, () =>
      withoutTraps(shell, ["DEBUG"], run),
    );
    await runTrap(shell, "RETURN");
    return status;
  } finally {
    // Outside a function, what the file gave to `set` stays.
    const wasSet =
      !shell.positional.every((value, index, all) => value === given.at(index - all.length)) && !shell.variables.local;
    if (given.length > 0 && !wasSet) shell.positional = positional;
  }
}

export async function execBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "a:cl");
  if (operands.length === 0) return 0;
  const argv0 = (flags.has("l") ? "-" : "") + (flags.get("a") ?? operands[0]);
  const status = await runProgram(shell, operands, { replacesShell: true, argv0, emptyEnv: flags.has("c") });
  if (shell.options.has("execfail") && shell.subshellDepth === 0) return status;
  throw new ExitJump(status);
}

export async function callerBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const [text] = parseBuiltinFlags(args, "").operands;
  const depth = parseInteger(text ?? "0");
  if (depth === undefined) throw createUsageError(`${text}: invalid number`);
  const [frame, outer] = getCallStack(shell).slice(Number(depth));
  if (frame && text === undefined) return printAndSucceed(shell, [`${frame.calledAtLine} ${outer?.source ?? "NULL"}`]);
  return frame && outer ? printAndSucceed(shell, [`${frame.calledAtLine} ${outer.name} ${outer.source}`]) : 1;
}
