import type { ArithmeticCommand, Case, CaseItem, If, Word } from "unbash";
import { evaluate } from "../arithmetic/evaluate.ts";
import { patternOf } from "../expansion/pieces.ts";
import { assertExtglob, expandArithmetic, expandPieces, expandString } from "../expansion/words.ts";
import { compileGlob } from "../patterns/glob.ts";
import type { ShellState } from "../state/shell.ts";
import { printHead } from "../syntax/print.ts";
import { failureOf, runAsCondition, runStatements } from "./commands.ts";
import { trace } from "./trace.ts";
import { beforeCommand } from "./traps.ts";

export async function runIf(shell: ShellState, node: If): Promise<number> {
  for (const branch of [node, ...node.elif]) {
    if ((await runAsCondition(shell, branch.clause)) === 0) return runStatements(shell, branch.then.commands);
  }
  return runStatements(shell, node.else?.commands ?? []);
}

export async function runCase(shell: ShellState, node: Case): Promise<number> {
  await beforeCommand(shell, node);
  await trace(shell, () => printHead(node).trimEnd());
  const subject = await expandString(shell, node.word);
  let status = 0;
  let fallsThrough = false;
  for (const item of node.items) {
    if (!fallsThrough && !(await selects(shell, item, subject))) continue;
    status = await runStatements(shell, item.body.commands);
    fallsThrough = item.terminator === ";&";
    if (!fallsThrough && item.terminator !== ";;&") break;
  }
  return status;
}

async function selects(shell: ShellState, item: CaseItem, subject: string): Promise<boolean> {
  for (const word of item.pattern) {
    assertExtglob(shell, word);
    if (matchesPattern(shell, subject, await expandPattern(shell, word), shell.options.has("extglob"))) return true;
  }
  return false;
}

async function expandPattern(shell: ShellState, word: Word): Promise<string> {
  return patternOf(await expandPieces(shell, word));
}

export function matchesPattern(shell: ShellState, subject: string, pattern: string, extglob: boolean): boolean {
  return compileGlob(pattern, { utf8: shell.utf8, ignoreCase: shell.options.has("nocasematch"), extglob }).matches(
    subject,
  );
}

export async function runArithmeticCommand(shell: ShellState, node: ArithmeticCommand): Promise<number> {
  await beforeCommand(shell, node);
  return (await calculateCommand(shell, node.body)) ? 0 : 1;
}

/** The value of `((source))`, or nothing after an error. */
export async function calculateCommand(shell: ShellState, source: string): Promise<bigint | undefined> {
  const text = await expandArithmetic(shell, source);
  await trace(shell, () => `(( ${text} ))`);
  try {
    return await evaluate(shell, text);
  } catch (error) {
    await failureOf(shell, "((", error);
    return undefined;
  }
}
