// This file runs the code that a script stores for later: its functions and its traps.
import type { Function as FunctionNode } from "unbash";
import { SPECIAL_BUILTINS } from "../builtins/index.ts";
import { ExitJump, IdentifierError, ReturnJump, ShellError } from "../state/flow.ts";
import { type CallFrame, SET_OPTIONS, type ShellFunction, type ShellState, setOption } from "../state/shell.ts";
import type { VariableScope } from "../state/variables.ts";
import { type Printable, printFunction } from "../syntax/print.ts";
import { parseSource } from "../syntax/reader.ts";
import { isName } from "../syntax/words.ts";
import { reportFailure, runNode } from "./commands.ts";
import { runText } from "./script.ts";
import { assertNestingLimit } from "./subshell.ts";

/** These traps see the line of the command that set them off as `$LINENO`. */
const TRAPS_THAT_KEEP_LINE = new Set(["DEBUG", "ERR", "RETURN"]);

export async function defineFunction(shell: ShellState, node: FunctionNode): Promise<number> {
  const name = node.name.text;
  const { attributes = "" } = shell.functions.get(name) ?? {};
  if (/[$`'"\\]/.test(name)) return reportFailure(shell, "", new IdentifierError(name));
  if (shell.options.has("posix") && (!isName(name) || SPECIAL_BUILTINS.has(name))) {
    throw new ShellError(`\`${name}': not a valid function name`, "shell", 2);
  }
  if (attributes.includes("r")) return reportFailure(shell, name, new ShellError("readonly function"));
  const source = shell.source ?? (shell.input === "string" ? "environment" : "main");
  const exported = shell.options.has("allexport") && !attributes.includes("x") ? "x" : "";
  shell.functions.set(name, { node, source, attributes: attributes + exported });
  return 0;
}

export async function callFunction(
  shell: ShellState,
  { node, source, attributes }: ShellFunction,
  args: string[],
): Promise<number> {
  const name = node.name.text;
  const limit = Number(shell.variables.getText("FUNCNEST"));
  if (limit > 0 && shell.frames.length >= limit)
    throw new ShellError(`${name}: maximum function nesting level exceeded (${limit})`);
  assertNestingLimit(shell);

  const { positional, loopDepth, optionOffset } = shell;
  const scope: VariableScope = { kind: "function", variables: new Map() };
  shell.positional = args;
  shell.loopDepth = 0;
  shell.nesting++;
  const run = async (): Promise<number> => {
    // Going on from a fresh stack lets calls nest deeper than the stack would.
    await undefined;
    shell.setLineFrom(node);
    await runTrap(shell, "DEBUG");
    const status = await catchReturn(async () => {
      const last = await runNode(shell, node.body);
      shell.setLineFrom(node);
      return last;
    });
    await runTrap(shell, "RETURN");
    return status;
  };
  const hidden = attributes.includes("t") ? ["ERR"] : ["ERR", "DEBUG", "RETURN"];
  const scoped = (): Promise<number> => shell.variables.withScope(scope, () => withoutTraps(shell, hidden, run));
  try {
    return await withCallFrame(shell, { name, source, callerArguments: positional }, scoped);
  } finally {
    shell.positional = positional;
    shell.loopDepth = loopDepth;
    if (scope.variables.has("OPTIND")) shell.optionOffset = optionOffset;
    if (scope.variables.has("PATH")) shell.hashed.clear();
    shell.nesting--;
  }
}

export async function withCallFrame(
  shell: ShellState,
  frame: Omit<CallFrame, "calledAtLine">,
  run: () => Promise<number>,
): Promise<number> {
  const { line } = shell;
  shell.frames.push({ ...frame, calledAtLine: line });
  try {
    return await run();
  } finally {
    const saved = shell.frames.pop()?.savedOptions;
    if (saved) for (const option of SET_OPTIONS) setOption(shell.options, option, saved.has(option));
    shell.line = line;
  }
}

export async function catchReturn(run: () => Promise<number>): Promise<number> {
  try {
    return await run();
  } catch (end) {
    if (end instanceof ReturnJump) return end.status;
    throw end;
  }
}

/** Encodes the exported functions in the environment variables that bash uses for them. */
export function exportFunctions(shell: ShellState): Record<string, string> {
  const exported = [...shell.functions].filter(([, { attributes }]) => attributes.includes("x"));
  return Object.fromEntries(
    exported.map(([name, { node }]) => [
      `BASH_FUNC_${name}%%`,
      printFunction(node)
        .slice(name.length + 1)
        .replace("\n", ""),
    ]),
  );
}

export function importFunctions(shell: ShellState, env: Record<string, string>): void {
  for (const [variable, text] of Object.entries(env)) {
    const name = /^BASH_FUNC_([^/]+)%%$/.exec(variable)?.[1];
    if (name === undefined) continue;
    shell.variables.unset(variable);
    const { script, faults } = parseSource(`${name} ${text}`, 1);
    const node = script.commands.length === 1 && faults.length === 0 ? script.commands[0]?.command : undefined;
    if (node?.type === "Function" && node.name.text === name)
      shell.functions.set(name, { node, source: "environment", attributes: "x" });
  }
}

/** Runs a trap, if it is set and not running already, and leaves `$?` as it was. */
export async function runTrap(shell: ShellState, name: string): Promise<number> {
  const text = shell.task.traps.get(name);
  if (!text || shell.runningTraps.includes(name)) return 0;
  const { status, pipeStatus, line, lastArgument, runningTraps, statusBeforeTrap, substitutionStatus } = shell;
  shell.runningTraps = [...runningTraps, name];
  shell.statusBeforeTrap = status;
  if (name !== "EXIT") shell.traceDepth++;
  try {
    return await runText(shell, text, TRAPS_THAT_KEEP_LINE.has(name) ? line : 1);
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

export async function runPendingTraps(shell: ShellState): Promise<void> {
  for (const name of shell.task.pendingTraps.splice(0)) await runTrap(shell, name);
}

/** Says whether the EXIT trap sees the redirections in force where the shell ends. Only `-c` undoes them first. */
export function isExitTrapRunInPlace(shell: ShellState): boolean {
  return shell.input !== "string" || shell.subshellDepth > 0;
}

/** Runs the EXIT trap, once, and returns the exit to throw. */
export async function runExitTrap(shell: ShellState, status: number): Promise<ExitJump> {
  if (!shell.task.traps.get("EXIT") || shell.runningTraps.includes("EXIT")) return new ExitJump(status);
  shell.status = status;
  shell.loopDepth = 0;
  shell.options.delete("noexec");
  try {
    await catchReturn(() => runTrap(shell, "EXIT"));
    return new ExitJump(status);
  } finally {
    shell.task.traps.delete("EXIT");
  }
}

/** Notes the command that is about to run, and runs the DEBUG trap, if any, for its status. */
export function announceCommand(shell: ShellState, node: Printable): Promise<number> | undefined {
  shell.setLineFrom(node);
  if (shell.runningTraps.length === 0) shell.command = node;
  return shell.task.traps.has("DEBUG") && node !== shell.soleCommand ? runTrap(shell, "DEBUG") : undefined;
}

/** Reacts to a failed command: runs the ERR trap, unless that command itself set it, and then applies `set -e`. */
export async function handleFailure(shell: ShellState, status: number, hadErrorTrap = true): Promise<void> {
  if (shell.conditionDepth > 0) return;
  shell.status = status;
  if (hadErrorTrap) await runTrap(shell, "ERR");
  if (!shell.options.has("errexit")) return;
  const leavesFunctions = shell.frames.length > 0 && shell.subshellDepth === 0;
  throw isExitTrapRunInPlace(shell) && !leavesFunctions ? await runExitTrap(shell, status) : new ExitJump(status);
}

/** Hides the traps that a function or sourced file does not inherit. They come back unless it set its own. */
export async function withoutTraps<T>(shell: ShellState, names: string[], action: () => Promise<T>): Promise<T> {
  const { traps } = shell.task;
  const hidden = [...traps].filter(([name]) => names.includes(name) && !shell.isTrapInherited(name));
  for (const [name] of hidden) traps.delete(name);
  try {
    return await action();
  } finally {
    for (const [name, text] of hidden) traps.set(name, traps.get(name) ?? text);
  }
}
