import { MAX_SCRIPT_LENGTH } from "../parse.ts";
import { Abandon, Exit, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { ScriptReader } from "../syntax/reader.ts";
import { runStatements } from "./commands.ts";
import { assertRoomToNest } from "./subshell.ts";

const SYNTAX_ERROR_STATUS = 2;

/** A script file as an editor on Windows saves it, with a BOM or CRLF on every line, runs like any other. */
export function cleanFileText(text: string): string {
  const unmarked = text.replace(/^\xef\xbb\xbf/, "");
  return /(?<!\r)\n/.test(unmarked) ? unmarked : unmarked.replaceAll("\r\n", "\n");
}

/** Runs the text of `eval`, a trap or a sourced file. A syntax error ends only that text, and is thrown if `isStrict`. */
export async function runText(shell: ShellState, text: string, firstLine: number, isStrict = false): Promise<number> {
  assertRoomToNest(shell);
  shell.nesting++;
  try {
    // Going on from a fresh stack lets these nest deeper than the stack would.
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
  if ((await runUnits(shell, text, firstLine, true)) === undefined) throw new Exit(SYNTAX_ERROR_STATUS);
  return shell.status;
}

/** Gives nothing after a syntax error. */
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
      // Bash gives up only the line for an error inside `name=(...)`.
      if (!unit.cause.endsWith("in array assignment") || shell.options.has("posix")) return undefined;
      if (shell.options.has("errexit")) throw new Exit(SYNTAX_ERROR_STATUS);
      if (shell.subshellDepth > 0) throw new Exit(1);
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
      if (!(end instanceof Abandon) || shell.subshellDepth > 0) throw end;
      if (end.reach === "input" && (!isMain || shell.input === "string")) throw end;
      status = end.status;
      shell.status = status;
    }
    if (isMain && shell.input !== "string" && shell.options.has("onecmd")) throw new Exit(status);
  }
}
