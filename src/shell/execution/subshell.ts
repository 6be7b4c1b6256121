import { constants } from "node:fs";
import type { Statement, Subshell, SyntaxNode } from "unbash";
import { messageOf } from "../../core/errors.ts";
import type { Ending } from "../io/system.ts";
import { Abandon, Exit, Killed, LoopJump, Return, ShellError } from "../state/flow.ts";
import { Job } from "../state/jobs.ts";
import type { ShellState } from "../state/shell.ts";
import type { Printable } from "../syntax/print.ts";
import { lineOf } from "../syntax/source.ts";
import { toBytes } from "../text/bytes.ts";
import { reported, runCommand, runStatements } from "./commands.ts";
import { afterExitTrap, beforeCommand } from "./traps.ts";

const MAX_NESTING = 2000;
const MAX_SUBSHELLS = 5000;

export function assertRoomToNest(shell: ShellState): void {
  if (shell.nesting < MAX_NESTING) return;
  throw new ShellError(`functions, evals and subshells are nested more than ${MAX_NESTING} deep`, "shell", 2);
}

/** A copy of the shell that is to run `node` and then end. It must be passed to `startSubshell`. */
export function forkFor(shell: ShellState, node: Printable | Statement | undefined): ShellState {
  assertRoomToNest(shell);
  if (shell.host.subshells.size >= MAX_SUBSHELLS) {
    throw new ShellError(`more than ${MAX_SUBSHELLS} subshells are running`, "shell", 2);
  }
  const child = shell.fork();
  child.soleCommand = node;
  child.finalCommand = finalCommandOf(node);
  return child;
}

/** The simple command or pipeline after which nothing is left to run, if there is one. */
function finalCommandOf(node: SyntaxNode | undefined): SyntaxNode | undefined {
  switch (node?.type) {
    case "Command":
      return node;
    case "Pipeline":
      return node.prefixes.length === 0 ? node : undefined;
    case "Statement":
      return node.background ? undefined : finalCommandOf(node.command);
    case "Redirected":
      return finalCommandOf(node.command);
    case "AndOr":
    case "CompoundList":
      return finalCommandOf(node.commands.at(-1));
    case "Subshell":
    case "BraceGroup":
      return finalCommandOf(node.body);
    default:
      return undefined;
  }
}

export function startSubshell(child: ShellState, body: () => Promise<number>): Promise<Ending> {
  // Starting on a fresh stack lets subshells nest deeper than the stack would.
  const ended = Promise.resolve().then(() => runToEnd(child, body));
  child.host.track(child.task, ended);
  return ended;
}

/** Runs a shell's whole life: its commands, its EXIT trap, and the closing of its descriptors. */
export async function runToEnd(shell: ShellState, body: () => Promise<number>): Promise<Ending> {
  let ending = await endingOf(shell, body);
  if (shell.task.traps.get("EXIT")) {
    shell.task.revive();
    const afterTrap = await endingOf(shell, async () => (await afterExitTrap(shell, ending.status)).status);
    if (ending.signal === undefined) ending = afterTrap;
  }
  shell.descriptors.closeAll();
  shell.variables.release();
  return ending;
}

async function endingOf(shell: ShellState, body: () => Promise<number>): Promise<Ending> {
  try {
    return { status: await body() };
  } catch (thrown) {
    const end = await reported(shell, thrown).catch((killed) => killed);
    if (end instanceof Killed) return { status: 128 + end.signal, signal: end.signal };
    if (end instanceof Exit || end instanceof Return || end instanceof Abandon || end instanceof LoopJump) {
      return { status: end.status };
    }
    await shell.warn(`the shell cannot go on: ${toBytes(messageOf(end))}`).catch(() => {});
    return { status: 2 };
  }
}

/** `( ... )`. */
export async function runInSubshell(shell: ShellState, node: Subshell): Promise<number> {
  if (shell.runningTraps.length === 0) shell.command = node;
  shell.line = lineOf(node) ?? shell.line;
  const isSole = node === shell.soleCommand;
  const child = isSole ? shell : forkFor(shell, node.body);
  child.soleCommand = undefined;
  child.loopDepth = 0;
  child.parentJobs = [];
  const run = (): Promise<number> => runStatements(child, node.body.commands);
  if (isSole) return run();
  return (await shell.task.waitFor([child.task], startSubshell(child, run))).status;
}

/** `command &`. */
export async function startJob(shell: ShellState, command: Printable): Promise<number> {
  if (command.type === "Command") await beforeCommand(shell, command);
  const child = forkFor(shell, command);
  child.pace = { commands: 0 };
  const ended = startSubshell(child, async () => {
    // As after a real fork, the parent goes on first.
    await child.system.sleep(0);
    if (child.descriptors.get(0) === child.host.stdin) {
      child.descriptors.set(0, await child.system.open("/dev/null", constants.O_RDONLY, 0));
    }
    return runCommand(child, command);
  });
  const number = (shell.jobs.findLast((job) => job.number > 0)?.number ?? 0) + 1;
  shell.lastJob = new Job(number, command, child.task, ended, shell.system);
  shell.jobs.push(shell.lastJob);
  return 0;
}
