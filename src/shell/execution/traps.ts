import { Exit } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import type { Printable } from "../syntax/print.ts";
import { lineOf } from "../syntax/source.ts";
import { untilReturn } from "./functions.ts";
import { runText } from "./script.ts";

/** These see the line of the command that set them off as `$LINENO`. */
const KEEPS_LINE = new Set(["DEBUG", "ERR", "RETURN"]);

/** Runs a trap, if it is set and not running already, and leaves `$?` as it was. */
export async function runTrap(shell: ShellState, name: string): Promise<number> {
  const text = shell.task.traps.get(name);
  if (!text || shell.runningTraps.includes(name)) return 0;
  const { status, pipeStatus, line, lastArgument, runningTraps, statusBeforeTrap, substitutionStatus } = shell;
  shell.runningTraps = [...runningTraps, name];
  shell.statusBeforeTrap = status;
  if (name !== "EXIT") shell.traceDepth++;
  try {
    return await runText(shell, text, KEEPS_LINE.has(name) ? line : 1);
  } finally {
    if (name !== "EXIT") shell.traceDepth--;
    Object.assign(shell, {
      status,
      pipeStatus,
      line,
      lastArgument,
      runningTraps,
      statusBeforeTrap,
      substitutionStatus,
    });
  }
}

export async function runCaughtTraps(shell: ShellState): Promise<void> {
  for (const name of shell.task.caught.splice(0)) await runTrap(shell, name);
}

/** Whether the EXIT trap sees the redirections in force where the shell ends. Only `-c` undoes them first. */
export function exitsInPlace(shell: ShellState): boolean {
  return shell.input !== "string" || shell.subshellDepth > 0;
}

/** Runs the EXIT trap, once, and gives the exit to throw. */
export async function afterExitTrap(shell: ShellState, status: number): Promise<Exit> {
  if (!shell.task.traps.get("EXIT") || shell.runningTraps.includes("EXIT")) return new Exit(status);
  shell.status = status;
  shell.loopDepth = 0;
  shell.options.delete("noexec");
  try {
    await untilReturn(() => runTrap(shell, "EXIT"));
    return new Exit(status);
  } finally {
    shell.task.traps.delete("EXIT");
  }
}

/** Notes the command that is about to run, and runs the DEBUG trap, if any, for its status. */
export function beforeCommand(shell: ShellState, node: Printable): Promise<number> | undefined {
  shell.line = lineOf(node) ?? shell.line;
  if (shell.runningTraps.length === 0) shell.command = node;
  return shell.task.traps.has("DEBUG") && node !== shell.soleCommand ? runTrap(shell, "DEBUG") : undefined;
}

/** The ERR trap, unless the failed command itself set it, and `set -e`. */
export async function afterFailure(shell: ShellState, status: number, hadErrorTrap = true): Promise<void> {
  if (shell.conditionDepth > 0) return;
  shell.status = status;
  if (hadErrorTrap) await runTrap(shell, "ERR");
  if (!shell.options.has("errexit")) return;
  const leavesFunctions = shell.frames.length > 0 && shell.subshellDepth === 0;
  throw exitsInPlace(shell) && !leavesFunctions ? await afterExitTrap(shell, status) : new Exit(status);
}

/** Hides the traps that a function or sourced file does not inherit. They come back unless it set its own. */
export async function withoutTraps<T>(shell: ShellState, names: string[], action: () => Promise<T>): Promise<T> {
  const { traps } = shell.task;
  const hidden = [...traps].filter(([name]) => names.includes(name) && !shell.passesOnTrap(name));
  for (const [name] of hidden) traps.delete(name);
  try {
    return await action();
  } finally {
    for (const [name, text] of hidden) traps.set(name, traps.get(name) ?? text);
  }
}
