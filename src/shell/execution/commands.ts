// This is the heart of the interpreter: it dispatches each node of the syntax tree, and runs lists, `if`, `case`,
// `(( ))` and loops.
import type {
  AndOr,
  ArithmeticCommand,
  ArithmeticFor,
  Case,
  CaseItem,
  CompoundList,
  For,
  If,
  Statement,
  While,
  Word,
} from "unbash";
import { getErrorCode } from "../../core/errors.ts";
import { evaluateArithmetic } from "../expansion/arithmetic.ts";
import { toGlobPattern } from "../expansion/fields.ts";
import { assertExtglob, expandArithmetic, expandPieces, expandString, expandWords } from "../expansion/words.ts";
import { describeSystemError } from "../io/files.ts";
import { compileGlob } from "../patterns/glob.ts";
import { assignVariable, writeSlot } from "../state/assignment.ts";
import { AbortJump, ArithmeticError, ExitJump, IdentifierError, LoopJump, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { hasAttribute } from "../state/variables.ts";
import { type Printable, printHead } from "../syntax/print.ts";
import { getLoopClauses } from "../syntax/reader.ts";
import { isName } from "../syntax/words.ts";
import { runConditional } from "./conditional.ts";
import { announceCommand, defineFunction, handleFailure, runPendingTraps } from "./functions.ts";
import { withRedirections } from "./redirections.ts";
import { runSimpleCommand, traceCommand } from "./simple.ts";
import { runInSubshell, runPipeline, startJob } from "./subshell.ts";

const COMMANDS_PER_YIELD = 512;

/** The status of these commands counts for `set -e`. Any other has already had its parts checked. */
const ERREXIT_NODES = new Set(["Command", "Subshell", "TestCommand", "ArithmeticCommand"]);

/** A step says whether to run the loop's body again, to stop, or to stop with status 1. */
type LoopStep = boolean | "failed";

export async function runStatements(shell: ShellState, statements: readonly Statement[]): Promise<number> {
  let status = 0;
  for (const { command, background } of statements) {
    if (shell.options.has("noexec")) break;
    status = await (background ? startJob : runNode)(shell, command);
    shell.status = status;
  }
  return status;
}

/**
 * Runs any command and returns its status. If it `isNegated`, that status is no failure, though the status of a command
 * inside it may be.
 */
export async function runNode(shell: ShellState, node: Printable, isNegated = false): Promise<number> {
  if (++shell.yieldCounter.commands % COMMANDS_PER_YIELD === 0) await shell.system.sleep(0);
  shell.task.assertAlive();
  const pending = shell.afterCommand.length;
  const isSole = node === shell.soleCommand;
  const hadErrorTrap = shell.task.traps.has("ERR");
  let status: number;
  try {
    status = await dispatch(shell, node, isNegated);
  } catch (error) {
    throw await reportError(shell, error);
  } finally {
    while (shell.afterCommand.length > pending) await shell.afterCommand.pop()?.();
  }
  shell.task.assertAlive();
  shell.status = status;
  if (ERREXIT_NODES.has(node.type)) shell.pipeStatus = [status];
  if (shell.task.pendingTraps.length > 0) await runPendingTraps(shell);
  const hasFailed = status !== 0 && !isNegated && ERREXIT_NODES.has(node.type) && !isSole;
  if (hasFailed) await handleFailure(shell, status, hadErrorTrap);
  return status;
}

function dispatch(shell: ShellState, node: Printable, isNegated: boolean): Promise<number> {
  switch (node.type) {
    case "Command":
      return runSimpleCommand(shell, node);
    case "Pipeline":
      return runPipeline(shell, node);
    case "AndOr":
      return runAndOr(shell, node);
    case "CompoundList":
      return runStatements(shell, node.commands);
    case "BraceGroup":
      return runStatements(shell, node.body.commands);
    case "Subshell":
      return runInSubshell(shell, node);
    case "Redirected":
      return runRedirected(shell, node, isNegated);
    case "If":
      return runIf(shell, node);
    case "Case":
      return runCase(shell, node);
    case "While":
      return runWhile(shell, node);
    case "For":
      return runFor(shell, node);
    case "ArithmeticFor":
      return runArithmeticFor(shell, node);
    case "ArithmeticCommand":
      return runArithmeticCommand(shell, node);
    case "TestCommand":
      return runConditional(shell, node);
    case "Function":
      return defineFunction(shell, node);
    default:
      throw new ShellError(`\`${node.type.toLowerCase()}\` is not supported by bmo's shell`, "shell", 2);
  }
}

async function runAndOr(shell: ShellState, { commands, operators }: AndOr): Promise<number> {
  let status = 0;
  for (const [index, command] of commands.entries()) {
    if (index > 0 && (status === 0) !== (operators[index - 1] === "&&")) continue;
    status = await (index < operators.length ? runAsCondition : runNode)(shell, command);
  }
  return status;
}

async function runRedirected(
  shell: ShellState,
  node: Printable & { type: "Redirected" },
  isNegated: boolean,
): Promise<number> {
  shell.setLineFrom(node);
  const isSole = node === shell.soleCommand;
  if (isSole) shell.soleCommand = node.command;
  const status = await withRedirections(
    shell,
    node.redirects,
    { keep: isSole, isForProgram: node.command.type === "Subshell" },
    () => runNode(shell, node.command, isNegated),
  );
  if (status === undefined && !isNegated) await handleFailure(shell, 1);
  return status ?? 1;
}

/** Runs a command whose failure is an answer and not an error. */
export async function runAsCondition(shell: ShellState, node: Printable): Promise<number> {
  shell.conditionDepth++;
  try {
    return await runNode(shell, node);
  } finally {
    shell.conditionDepth--;
  }
}

/** Prints an error in the script, and returns what to throw in its place. */
export async function reportError(shell: ShellState, thrown: unknown): Promise<unknown> {
  const error = getErrorCode(thrown) ? new ShellError(describeSystemError(thrown)) : thrown;
  if (!(error instanceof ShellError)) return error;
  await shell.warn(error.message);
  const { extent, status } = error;
  const errexit = shell.options.has("errexit");
  const isFatal = extent === "shell" || shell.options.has("posix") || (errexit && !(error instanceof ArithmeticError));
  return isFatal ? new ExitJump(status) : new AbortJump(extent, status);
}

/**
 * Prints an error as the failure of the command called `name`, and returns its status. An error that ends more than the
 * line is thrown on.
 */
export async function reportFailure(shell: ShellState, name: string, error: unknown): Promise<number> {
  if (!(error instanceof ShellError) || error.extent !== "line") throw error;
  await shell.warn(name ? `${name}: ${error.message}` : error.message);
  return error.status;
}

async function runIf(shell: ShellState, node: If): Promise<number> {
  for (const branch of [node, ...node.elif]) {
    if ((await runAsCondition(shell, branch.clause)) === 0) return runStatements(shell, branch.then.commands);
  }
  return runStatements(shell, node.else?.commands ?? []);
}

async function runCase(shell: ShellState, node: Case): Promise<number> {
  await announceCommand(shell, node);
  await traceCommand(shell, () => printHead(node).trimEnd());
  const subject = await expandString(shell, node.word);
  let status = 0;
  let fallsThrough = false;
  for (const item of node.items) {
    if (!fallsThrough && !(await matchesCaseItem(shell, item, subject))) continue;
    status = await runStatements(shell, item.body.commands);
    fallsThrough = item.terminator === ";&";
    if (!fallsThrough && item.terminator !== ";;&") break;
  }
  return status;
}

async function matchesCaseItem(shell: ShellState, item: CaseItem, subject: string): Promise<boolean> {
  for (const word of item.pattern) {
    assertExtglob(shell, word);
    if (matchesPattern(shell, subject, await expandPattern(shell, word), shell.options.has("extglob"))) return true;
  }
  return false;
}

async function expandPattern(shell: ShellState, word: Word): Promise<string> {
  return toGlobPattern(await expandPieces(shell, word));
}

export function matchesPattern(shell: ShellState, subject: string, pattern: string, extglob: boolean): boolean {
  return compileGlob(pattern, { utf8: shell.utf8, ignoreCase: shell.options.has("nocasematch"), extglob }).matches(
    subject,
  );
}

async function runArithmeticCommand(shell: ShellState, node: ArithmeticCommand): Promise<number> {
  await announceCommand(shell, node);
  return (await evaluateArithmeticCommand(shell, node.body)) ? 0 : 1;
}

/** Returns the value of `((source))`, or undefined after an error. */
async function evaluateArithmeticCommand(shell: ShellState, source: string): Promise<bigint | undefined> {
  const text = await expandArithmetic(shell, source);
  await traceCommand(shell, () => `(( ${text} ))`);
  try {
    return await evaluateArithmetic(shell, text);
  } catch (error) {
    await reportFailure(shell, "((", error);
    return undefined;
  }
}

function runWhile(shell: ShellState, { kind, clause, body }: While): Promise<number> {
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

async function runLoop(shell: ShellState, body: CompoundList, next: () => Promise<LoopStep>): Promise<number> {
  let status = 0;
  shell.loopDepth++;
  try {
    for (;;) {
      try {
        const step = await next();
        if (step !== true) return step === "failed" ? 1 : status;
        status = await runNode(shell, body);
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

async function runFor(shell: ShellState, node: For): Promise<number> {
  const name = node.name.text;
  shell.setLineFrom(node);
  if (!isName(name)) return reportFailure(shell, "", new IdentifierError(name));
  const values = (node.wordlist ? await expandWords(shell, node.wordlist) : shell.positional).values();
  return runLoop(shell, node.body, async () => {
    const { value } = values.next();
    if (value === undefined) return false;
    await traceCommand(shell, () => printHead(node));
    await announceCommand(shell, node);
    try {
      // A name reference is pointed at each word in turn.
      await (hasAttribute(shell.variables.find(name), "n")
        ? writeSlot(shell, { name }, value)
        : assignVariable(shell, { name }, value));
      return true;
    } catch (error) {
      await reportFailure(shell, "", error);
      return "failed";
    }
  });
}

function runArithmeticFor(shell: ShellState, node: ArithmeticFor): Promise<number> {
  const [initialize, test, update] = getLoopClauses(node);
  const calculate = async (clause: string | undefined): Promise<bigint | undefined> => {
    const body = clause || "1";
    shell.setLineFrom(node);
    await announceCommand(shell, {
      type: "ArithmeticCommand",
      pos: node.pos,
      end: node.end,
      expression: undefined,
      body,
    });
    return evaluateArithmeticCommand(shell, body);
  };
  let step = initialize;
  return runLoop(shell, node.body, async () => {
    if ((await calculate(step)) === undefined) return "failed";
    step = update;
    const value = await calculate(test);
    return value === undefined ? "failed" : value !== 0n;
  });
}
