import { parseSlash, type SlashCommand } from "../../../api/index.ts";

// A leading space makes a line a prompt, whatever follows. Since the mark is part of the text, it holds in the queue,
// in the history and in an external editor, and the user can take it away.

/** The command that a line of the REPL is, if it is one. */
export function commandIn(line: string): SlashCommand | undefined {
  return /^\s/.test(line) ? undefined : parseSlash(line);
}

/** Text that the user did not type, as a line that is no command. */
export function asLiteral(text: string): string {
  return parseSlash(text) ? ` ${text}` : text;
}

/** What the model gets of a line: the text as it was before `asLiteral`. */
export function promptIn(line: string): string {
  return line.startsWith(" ") && parseSlash(line) ? line.slice(1) : line;
}
