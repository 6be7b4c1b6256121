import type { Choice } from "../../core/format.ts";
import { printable } from "../terminal/text.ts";
import type { Paper } from "./paper.ts";

type Row = [name: string, meaning: string];

const KEYS: Row[] = [
  ["@path", "Attach a file or an image"],
  ["!command", "Run a command yourself"],
  ["Esc", "Stop the turn, and keep what was done"],
  ["Ctrl+J", "New line; so do Alt+Enter and \\ Enter"],
  ["Ctrl+R", "Search earlier prompts"],
  ["Ctrl+G", "Edit the draft in $EDITOR"],
  ["Shift+Tab", "Switch between code and plan mode"],
  ["Ctrl+D", "Leave"],
];

/** Narrower than this, a meaning goes under its name. */
const TWO_COLUMNS = 70;

export function helpText(commands: Choice[], { colors, columns }: Paper): string {
  const rows = commands.map(({ value, label = value, hint = "" }): Row => [`/${printable(label)}`, printable(hint)]);
  const isWide = columns() >= TWO_COLUMNS;
  const indent = isWide ? Math.min(30, Math.max(...rows.map(([name]) => name.length)) + 2) : 2;
  const margin = `\n${" ".repeat(indent)}`;
  const lay = ([name, meaning]: Row): string => {
    const gap = name.length < indent ? " ".repeat(indent - name.length) : margin;
    return colors.cyan(name) + gap + Bun.wrapAnsi(meaning, columns() - indent - 1).replaceAll("\n", margin);
  };
  return [...rows.map(lay), "", ...KEYS.map(lay)].join("\n");
}

/** The REPL's own commands. All others are operations. */
export const OWN_COMMANDS: Choice[] = [
  { value: "help", hint: "List the commands and keys" },
  { value: "new", hint: "Begin a new session" },
  { value: "quit", hint: "Leave" },
];
