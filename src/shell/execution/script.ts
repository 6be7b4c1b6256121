// This is the way into the interpreter: it sets up a new shell, and runs the text of a script, `eval`, trap or sourced
// file.
import { isAbsolute } from "node:path";
import { isSameFile, resolveRealPath, toForwardSlashes, tryStat } from "../io/files.ts";
import { DescriptorTable, type ExitStatus, type IoChannel, parseSignal } from "../io/system.ts";
import { AbortJump, ExitJump, ShellError } from "../state/flow.ts";
import type { ScriptHost } from "../state/processes.ts";
import { ShellState } from "../state/shell.ts";
import { defineStartVariables } from "../state/special-variables.ts";
import { ScriptReader } from "../syntax/reader.ts";
import { MAX_SCRIPT_LENGTH, parseScript, ShellSyntaxError } from "../syntax/validate.ts";
import { mapEntries, toBytes } from "../text/bytes.ts";
import { runStatements } from "./commands.ts";
import { assertNestingLimit, runShellToExit } from "./subshell.ts";

const SHELL_NAME = "bmo-sh";

/** These signals end a shell that does not trap them, but only after its EXIT trap. */
export const EXIT_TRAP_SIGNALS = ["HUP", "INT", "TERM", "USR1", "USR2", "ALRM"];

interface AgentScript {
  script: string;
  cwd: string;
  env: Record<string, string>;
  descriptors: Map<number, IoChannel>;
}

const SYNTAX_ERROR_STATUS = 2;

/** Gives a new shell its folder and variables. */
export function initializeShell(shell: ShellState, cwd: string, env: Record<string, string>): void {
  const { PWD = "" } = env;
  shell.name = SHELL_NAME;
  shell.cwd = tryStat(cwd) ? resolveRealPath(cwd) : cwd;
  shell.logicalCwd = isAbsolute(PWD) && isSameFile(tryStat(PWD), tryStat(cwd)) ? PWD : toForwardSlashes(cwd);
  defineStartVariables(shell, env);
}

/** Creates the shell that this process stands for, which gets the process's signals. */
export function createRootShell(
  host: ScriptHost,
  descriptors: Map<number, IoChannel>,
  cwd: string,
  env: Record<string, string>,
): ShellState {
  const shell = new ShellState(host, host.root, new DescriptorTable(descriptors));
  initializeShell(shell, cwd, env);
  shell.umask = process.umask();
  host.stdin = descriptors.get(0);
  host.startEnv = shell.variables.exported();
  for (const name of EXIT_TRAP_SIGNALS) {
    const signal = parseSignal(name);
    if (signal && host.system.isSignalIgnored(signal)) host.root.traps.set(name, "");
    else if (signal) host.listenFor(signal);
  }
  return shell;
}

/** Runs a script that the parent has sent. Unlike bash, it runs no part of one that has a syntax error anywhere. */
export function runAgentScript(host: ScriptHost, { script, cwd, env, descriptors }: AgentScript): Promise<ExitStatus> {
  const shell = createRootShell(host, descriptors, toBytes(cwd), mapEntries(env, toBytes));
  const refuse = async (message: string, status: number): Promise<number> => {
    await shell.print(toBytes(`${message}\n`), 2);
    return status;
  };
  return runShellToExit(shell, () => {
    if (!tryStat(shell.cwd)?.isDirectory()) return refuse(`The working folder ${cwd} does not exist.`, 1);
    try {
      parseScript(script);
    } catch (error) {
      if (error instanceof ShellSyntaxError) return refuse(error.message, error.exitCode);
      throw error;
    }
    return runMainText(shell, toBytes(script));
  });
}

/** Removes a BOM, and CRLF if every line has it, so that a script file saved on Windows runs like any other. */
export function cleanFileText(text: string): string {
  const unmarked = text.replace(/^\xef\xbb\xbf/, "");
  return /(?<!\r)\n/.test(unmarked) ? unmarked : unmarked.replaceAll("\r\n", "\n");
}

/** Runs the text of `eval`, a trap or a sourced file. A syntax error ends only that text, and is thrown if `isStrict`. */
export async function runText(shell: ShellState, text: string, firstLine: number, isStrict = false): Promise<number> {
  assertNestingLimit(shell);
  shell.nesting++;
  try {
    // Going on from a fresh stack lets `eval` and `source` nest deeper than the stack would.
    await undefined;
    const status = await runUnits(shell, text, firstLine, false);
    if (status === undefined && isStrict)
      throw new ShellError("stopped by a syntax error", "line", SYNTAX_ERROR_STATUS);
    return status ?? SYNTAX_ERROR_STATUS;
  } finally {
    shell.nesting--;
  }
}

/** Runs the shell's own script, or the next part of it. A syntax error ends the shell. */
export async function runMainText(shell: ShellState, text: string, firstLine = 1): Promise<number> {
  if ((await runUnits(shell, text, firstLine, true)) === undefined) throw new ExitJump(SYNTAX_ERROR_STATUS);
  return shell.status;
}

/** Reads and runs text unit by unit. Returns the last status, or undefined after a syntax error. */
async function runUnits(
  shell: ShellState,
  text: string,
  firstLine: number,
  isMain: boolean,
): Promise<number | undefined> {
  if (text.length > MAX_SCRIPT_LENGTH) {
    throw new ShellError(`the script is longer than ${MAX_SCRIPT_LENGTH} bytes`, "line", SYNTAX_ERROR_STATUS);
  }
  const reader = new ScriptReader(text.replaceAll("\0", ""), firstLine);
  let status = 0;
  for (;;) {
    const unit = reader.next(shell.options.has("expand_aliases") ? shell.aliases : undefined);
    if (!unit) return status;
    if (!unit.statements) {
      shell.line = unit.line;
      await shell.warn(`syntax error: ${unit.cause}`);
      // For an error inside `name=(...)`, which unbash tells only by its message, bash gives up only the line.
      if (!unit.cause.endsWith("in array assignment") || shell.options.has("posix")) return undefined;
      if (shell.options.has("errexit")) throw new ExitJump(SYNTAX_ERROR_STATUS);
      if (shell.subshellDepth > 0) throw new ExitJump(1);
      reader.skipError();
      status = 1;
      shell.status = status;
      continue;
    }
    if (shell.options.has("verbose")) await shell.print(unit.text.replace(/\n?$/, "\n"), 2);
    for (const warning of unit.warnings) await shell.warn(`warning: ${warning}`);
    try {
      status = await runStatements(shell, unit.statements);
    } catch (end) {
      if (!(end instanceof AbortJump) || shell.subshellDepth > 0) throw end;
      if (end.extent === "input" && (!isMain || shell.input === "string")) throw end;
      status = end.status;
      shell.status = status;
    }
    if (isMain && shell.input !== "string" && shell.options.has("onecmd")) throw new ExitJump(status);
  }
}
