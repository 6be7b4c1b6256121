import type { AndOr, Statement } from "unbash";
import { codeOf } from "../../core/errors.ts";
import { reasonOf } from "../io/files.ts";
import { Abandon, ArithmeticError, Exit, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import type { Printable } from "../syntax/print.ts";
import { lineOf } from "../syntax/source.ts";
import { runArithmeticCommand, runCase, runIf } from "./branches.ts";
import { runConditional } from "./conditional.ts";
import { defineFunction } from "./functions.ts";
import { runArithmeticFor, runFor, runWhile } from "./loops.ts";
import { runPipeline } from "./pipeline.ts";
import { withRedirections } from "./redirections.ts";
import { runSimpleCommand } from "./simple.ts";
import { runInSubshell, startJob } from "./subshell.ts";
import { afterFailure, runCaughtTraps } from "./traps.ts";

const COMMANDS_PER_TURN = 512;

/** The commands whose own status counts for `set -e`. Any other has already had its parts checked. */
const CHECKED = new Set(["Command", "Subshell", "TestCommand", "ArithmeticCommand"]);

export async function runStatements(shell: ShellState, statements: readonly Statement[]): Promise<number> {
  let status = 0;
  for (const { command, background } of statements) {
    if (shell.options.has("noexec")) break;
    status = await (background ? startJob : runCommand)(shell, command);
    shell.status = status;
  }
  return status;
}

/** The status of a command that `isNegated` is no failure, though that of a command inside it may be. */
export async function runCommand(shell: ShellState, node: Printable, isNegated = false): Promise<number> {
  if (++shell.pace.commands % COMMANDS_PER_TURN === 0) await shell.system.sleep(0);
  shell.task.assertAlive();
  const pending = shell.afterCommand.length;
  const isSole = node === shell.soleCommand;
  const hadErrorTrap = shell.task.traps.has("ERR");
  let status: number;
  try {
    status = await dispatch(shell, node, isNegated);
  } catch (error) {
    throw await reported(shell, error);
  } finally {
    while (shell.afterCommand.length > pending) await shell.afterCommand.pop()?.();
  }
  shell.task.assertAlive();
  shell.status = status;
  if (CHECKED.has(node.type)) shell.pipeStatus = [status];
  if (shell.task.caught.length > 0) await runCaughtTraps(shell);
  const hasFailed = status !== 0 && !isNegated && CHECKED.has(node.type) && !isSole;
  if (hasFailed) await afterFailure(shell, status, hadErrorTrap);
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
    status = await (index < operators.length ? runAsCondition : runCommand)(shell, command);
  }
  return status;
}

async function runRedirected(
  shell: ShellState,
  node: Printable & { type: "Redirected" },
  isNegated: boolean,
): Promise<number> {
  shell.line = lineOf(node) ?? shell.line;
  const isSole = node === shell.soleCommand;
  if (isSole) shell.soleCommand = node.command;
  const status = await withRedirections(
    shell,
    node.redirects,
    { keep: isSole, isForProgram: node.command.type === "Subshell" },
    () => runCommand(shell, node.command, isNegated),
  );
  if (status === undefined && !isNegated) await afterFailure(shell, 1);
  return status ?? 1;
}

/** Runs a command whose failure is an answer and not an error. */
export async function runAsCondition(shell: ShellState, node: Printable): Promise<number> {
  shell.conditionDepth++;
  try {
    return await runCommand(shell, node);
  } finally {
    shell.conditionDepth--;
  }
}

/** Prints an error in the script, and gives what to throw in its place. */
export async function reported(shell: ShellState, thrown: unknown): Promise<unknown> {
  const error = codeOf(thrown) ? new ShellError(reasonOf(thrown)) : thrown;
  if (!(error instanceof ShellError)) return error;
  await shell.warn(error.message);
  const { reach, status } = error;
  const errexit = shell.options.has("errexit");
  const isFatal = reach === "shell" || shell.options.has("posix") || (errexit && !(error instanceof ArithmeticError));
  return isFatal ? new Exit(status) : new Abandon(reach, status);
}

/** Takes an error that reaches no further than the line as the failure of the command called `name`. */
export async function failureOf(shell: ShellState, name: string, error: unknown): Promise<number> {
  if (!(error instanceof ShellError) || error.reach !== "line") throw error;
  await shell.warn(name ? `${name}: ${error.message}` : error.message);
  return error.status;
}
