import { expandPrompt } from "../expansion/prompt.ts";
import type { ArrayElement } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { characterAt } from "../text/bytes.ts";
import { quoteForTrace, singleQuote } from "../text/quoting.ts";

/** Prints a line for `set -x`. */
export function trace(shell: ShellState, describe: () => string): Promise<void> | undefined {
  return shell.options.has("xtrace") ? printTrace(shell, describe()) : undefined;
}

/** `target` ends with its `=`. */
export function traceAssignment(shell: ShellState, target: string, value: string): Promise<void> | undefined {
  return trace(shell, () => target + (value && quoteForTrace(value, shell.utf8)));
}

/** An array that is given to `declare` or its kin is shown expanded, on a line before the command. */
export function traceArray(shell: ShellState, target: string, elements: ArrayElement[]): Promise<void> | undefined {
  const show = ({ subscript, append, value }: ArrayElement): string =>
    (subscript === undefined ? "" : `[${singleQuote(subscript)}]${append ? "+=" : "="}`) + singleQuote(value);
  return trace(shell, () => `${target}(${elements.map(show).join(" ")})`);
}

async function printTrace(shell: ShellState, text: string): Promise<void> {
  const prompt = await tracePrompt(shell);
  const depth = characterAt(prompt, 0, shell.utf8).repeat(shell.traceDepth - 1);
  const chosen = Number(shell.variables.text("BASH_XTRACEFD") || 2);
  await shell.print(`${depth}${prompt}${text}\n`, shell.descriptors.get(chosen) ? chosen : 2);
}

async function tracePrompt(shell: ShellState): Promise<string> {
  const source = shell.variables.text("PS4") ?? "";
  const { status, substitutionStatus } = shell;
  shell.options.delete("xtrace");
  try {
    return await expandPrompt(shell, source);
  } catch (error) {
    if (!(error instanceof ShellError)) throw error;
    await shell.warn(error.message);
    return source;
  } finally {
    shell.options.add("xtrace");
    Object.assign(shell, { status, substitutionStatus });
  }
}
