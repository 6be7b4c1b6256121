import type { ArithmeticFor, CompoundList, For, While } from "unbash";
import { expandWords } from "../expansion/words.ts";
import { assign, store } from "../state/assignment.ts";
import { LoopJump, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { has } from "../state/variables.ts";
import { isName } from "../syntax/names.ts";
import { printHead } from "../syntax/print.ts";
import { lineOf, loopHeadOf } from "../syntax/source.ts";
import { calculateCommand } from "./branches.ts";
import { failureOf, runAsCondition, runCommand } from "./commands.ts";
import { trace } from "./trace.ts";
import { beforeCommand } from "./traps.ts";

/** Whether to run the body again, to stop, or to stop with status 1. */
type Verdict = boolean | "failed";

async function runLoop(shell: ShellState, body: CompoundList, next: () => Promise<Verdict>): Promise<number> {
  let status = 0;
  shell.loopDepth++;
  try {
    for (;;) {
      try {
        const verdict = await next();
        if (verdict !== true) return verdict === "failed" ? 1 : status;
        status = await runCommand(shell, body);
      } catch (jump) {
        if (!(jump instanceof LoopJump) || --jump.levels > 0) throw jump;
        status = jump.status;
        shell.status = status;
        if (jump.kind === "break") return status;
      }
    }
  } finally {
    shell.loopDepth--;
  }
}

export function runWhile(shell: ShellState, { kind, clause, body }: While): Promise<number> {
  const succeeds = async (): Promise<boolean> => {
    try {
      return (await runAsCondition(shell, clause)) === 0;
    } catch (jump) {
      // `continue` succeeds, and that ends an `until`.
      if (kind === "until" && jump instanceof LoopJump && jump.levels === 1) return true;
      throw jump;
    }
  };
  return runLoop(shell, body, async () => (await succeeds()) === (kind === "while"));
}

export async function runFor(shell: ShellState, node: For): Promise<number> {
  const name = node.name.text;
  shell.line = lineOf(node) ?? shell.line;
  if (!isName(name)) return failureOf(shell, "", new ShellError(`\`${name}': not a valid identifier`));
  const values = (node.wordlist ? await expandWords(shell, node.wordlist) : shell.positional).values();
  return runLoop(shell, node.body, async () => {
    const { value } = values.next();
    if (value === undefined) return false;
    await trace(shell, () => printHead(node));
    await beforeCommand(shell, node);
    try {
      // A name reference is pointed at each word in turn.
      await (has(shell.variables.find(name), "n") ? store(shell, { name }, value) : assign(shell, { name }, value));
      return true;
    } catch (error) {
      await failureOf(shell, "", error);
      return "failed";
    }
  });
}

export function runArithmeticFor(shell: ShellState, node: ArithmeticFor): Promise<number> {
  const [initialize, test, update] = loopHeadOf(node);
  const calculate = async (clause: string | undefined): Promise<bigint | undefined> => {
    const body = clause || "1";
    shell.line = lineOf(node) ?? shell.line;
    await beforeCommand(shell, {
      type: "ArithmeticCommand",
      pos: node.pos,
      end: node.end,
      expression: undefined,
      body,
    });
    return calculateCommand(shell, body);
  };
  let step = initialize;
  return runLoop(shell, node.body, async () => {
    if ((await calculate(step)) === undefined) return "failed";
    step = update;
    const value = await calculate(test);
    return value === undefined ? "failed" : value !== 0n;
  });
}
