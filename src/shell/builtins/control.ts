import { constants } from "node:fs";
import { evaluate } from "../arithmetic/evaluate.ts";
import { runProgram } from "../execution/external.ts";
import { inFrame, untilReturn } from "../execution/functions.ts";
import { filesOnPath, hasSlash } from "../execution/lookup.ts";
import { openFile } from "../execution/redirections.ts";
import { cleanFileText, runText } from "../execution/script.ts";
import { afterExitTrap, exitsInPlace, runTrap, withoutTraps } from "../execution/traps.ts";
import { readAll } from "../expansion/substitution.ts";
import { Exit, LoopJump, Return, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { callStack } from "../state/special-variables.ts";
import { type Builtin, parseFlags, parseInteger, printed, usageError, withoutDashes } from "./builtin.ts";

/** The one optional number that these builtins take. Gives nothing, after saying so, if it is no number. */
async function soleNumber(
  shell: ShellState,
  builtin: string,
  args: string[],
  usual: number,
): Promise<bigint | undefined> {
  const [text, ...others] = withoutDashes(args);
  const value = text === undefined ? BigInt(usual) : parseInteger(text);
  if (value === undefined) await shell.warn(`${builtin}: ${text}: numeric argument required`);
  else if (others.length > 0) throw new ShellError(`${builtin}: too many arguments`, "input");
  return value;
}

export async function exit(shell: ShellState, args: string[]): Promise<never> {
  const usual = shell.runningTraps.includes("EXIT") ? shell.statusBeforeTrap : undefined;
  const status = Number(((await soleNumber(shell, "exit", args, usual ?? shell.status)) ?? 2n) & 0xffn);
  // A function that exits lets the EXIT trap see its local variables.
  throw shell.variables.local || exitsInPlace(shell) ? await afterExitTrap(shell, status) : new Exit(status);
}

export async function returnFrom(shell: ShellState, args: string[]): Promise<never> {
  const status = (await soleNumber(shell, "return", args, shell.status)) ?? 2n;
  if (shell.frames.length === 0) throw usageError("can only `return' from a function or sourced script");
  throw new Return(Number(status & 0xffn));
}

export function leaveLoop(kind: "break" | "continue"): Builtin {
  return async (shell, args) => {
    if (shell.loopDepth === 0) {
      await shell.warn(`${kind}: only meaningful in a \`for', \`while', or \`until' loop`);
      return 0;
    }
    const levels = await soleNumber(shell, kind, args, 1);
    if (levels === undefined) throw new Exit(shell.status | 128);
    if (levels > 0n) throw new LoopJump(kind, Math.min(Number(levels), shell.loopDepth));
    await shell.warn(`${kind}: ${levels}: loop count out of range`);
    throw new LoopJump("break", shell.loopDepth, 1);
  };
}

export async function shift(shell: ShellState, args: string[]): Promise<number> {
  const count = await soleNumber(shell, "shift", args, 1);
  if (count === undefined) return 1;
  const isTooMany = count > shell.positional.length;
  if (count < 0n || (isTooMany && shell.options.has("shift_verbose")))
    throw new ShellError(`${count}: shift count out of range`);
  if (!isTooMany) shell.positional = shell.positional.slice(Number(count));
  return Number(isTooMany);
}

export async function letExpressions(shell: ShellState, args: string[]): Promise<number> {
  const expressions = withoutDashes(args);
  if (expressions.length === 0) throw new ShellError("expression expected");
  let value = 0n;
  for (const expression of expressions) value = await evaluate(shell, expression);
  return Number(value === 0n);
}

async function runNested(shell: ShellState, text: string, firstLine: number): Promise<number> {
  shell.traceDepth++;
  try {
    return await runText(shell, text, firstLine, shell.options.has("posix"));
  } finally {
    shell.traceDepth--;
  }
}

export function evalText(shell: ShellState, args: string[]): Promise<number> {
  return runNested(shell, parseFlags(args, "").operands.join(" "), shell.line);
}

export async function source(shell: ShellState, args: string[]): Promise<number> {
  const [name, ...given] = parseFlags(args, "").operands;
  if (name === undefined) throw usageError("filename argument required");
  const searches = shell.options.has("sourcepath") && !hasSlash(name);
  const path = (searches ? filesOnPath(shell, name).next().value : undefined) ?? name;
  const text = await readAll(shell, await openFile(shell, path, constants.O_RDONLY));
  if (text.split("\0", 258).length > 257) throw new ShellError(`${name}: cannot execute binary file`, "line", 126);

  const { positional } = shell;
  if (given.length > 0) shell.positional = given;
  try {
    const run = (): Promise<number> => untilReturn(() => runNested(shell, cleanFileText(text), 1));
    const status = await inFrame(shell, { name: "source", source: path, callerArguments: positional }, () =>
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

export async function exec(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseFlags(args, "a:cl");
  if (operands.length === 0) return 0;
  const argv0 = (flags.has("l") ? "-" : "") + (flags.get("a") ?? operands[0]);
  const status = await runProgram(shell, operands, { replacesShell: true, argv0, emptyEnv: flags.has("c") });
  if (shell.options.has("execfail") && shell.subshellDepth === 0) return status;
  throw new Exit(status);
}

export async function caller(shell: ShellState, args: string[]): Promise<number> {
  const [text] = parseFlags(args, "").operands;
  const depth = parseInteger(text ?? "0");
  if (depth === undefined) throw usageError(`${text}: invalid number`);
  const [frame, outer] = callStack(shell).slice(Number(depth));
  if (frame && text === undefined) return printed(shell, [`${frame.calledAtLine} ${outer?.source ?? "NULL"}`]);
  return frame && outer ? printed(shell, [`${frame.calledAtLine} ${outer.name} ${outer.source}`]) : 1;
}
