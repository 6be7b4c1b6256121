import { follow, isBadKey, locate, valueAt } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import { OPTION_LETTERS } from "../state/options.ts";
import type { ShellState } from "../state/shell.ts";
import { has } from "../state/variables.ts";
import { isName, isWholeArray, parseReference, type Reference, showReference } from "../syntax/names.ts";

/** What a parameter expansion starts from. */
export interface Subject {
  /** How messages name it. */
  label: string;
  value: string | readonly string[] | undefined;
  /** Whether a list was asked for with `*` and not `@`. */
  isStar?: boolean;
  /** Absent for a positional or special parameter. */
  reference?: Reference;
  isOutOfRange?: boolean;
}

export async function subjectOf(shell: ShellState, name: string, subscript?: string): Promise<Subject> {
  if (!isName(name)) return { label: name, value: await specialValue(shell, name), isStar: name === "*" };
  const label = showReference({ name, subscript });
  const reference = follow(shell, { name, subscript });
  if (!reference) {
    await shell.warn(`warning: ${name}: circular name reference`);
    return { label, value: undefined };
  }
  if (reference.subscript === undefined) return { label, reference, value: shell.variables.text(reference.name) };
  if (isWholeArray(reference.subscript)) {
    const { value } = shell.variables.find(reference.name) ?? {};
    const items = typeof value === "object" ? value.values() : value === undefined ? [] : [value];
    return { label, reference, value: items, isStar: reference.subscript === "*" };
  }
  const place = await locate(shell, reference);
  if (isBadKey(place.key)) await shell.warn(`${name}: bad array subscript`);
  return { label, reference, value: valueAt(shell, place), isOutOfRange: isBadKey(place.key) };
}

async function specialValue(shell: ShellState, name: string): Promise<Subject["value"]> {
  switch (name) {
    case "@":
    case "*":
      return shell.positional;
    case "#":
      return String(shell.positional.length);
    case "?":
      return String(shell.status);
    case "$":
      return String(shell.host.root.pid);
    case "!":
      return (await shell.lastJob?.pid())?.toString();
    case "-": {
      const letters = Object.entries(OPTION_LETTERS).filter(([, option]) => shell.options.has(option));
      return letters.map(([letter]) => letter).join("") + { string: "c", stdin: "s", file: "" }[shell.input];
    }
    default:
      return Number(name) === 0 ? shell.name : shell.positional[Number(name) - 1];
  }
}

/** `${!name}`: the parameter that another one names. For a name reference, the name that it holds. */
export async function indirectSubject(shell: ShellState, name: string, subscript?: string): Promise<Subject> {
  const variable = shell.variables.find(name);
  const end = has(variable, "n") && subscript === undefined ? follow(shell, { name }) : undefined;
  if (end && end.name !== name) return { label: name, value: showReference(end) };
  const { value, label } = await subjectOf(shell, name, subscript);
  if (value === undefined || (typeof value === "object" && value.length === 0)) {
    if (isName(name) && (!variable || has(variable, "n"))) throw new ShellError(`${label}: invalid indirect expansion`);
    return { label: `!${label}`, value: undefined };
  }
  const text = typeof value === "string" ? value : value.join(" ");
  const target = /^(\d+|[-@*#?$!])$/.test(text) ? { name: text } : parseReference(text);
  if (!target) throw new ShellError(`${text}: invalid variable name`);
  return { ...(await subjectOf(shell, target.name, target.subscript)), label: `!${label}` };
}

export function keysOf(shell: ShellState, name: string): string[] {
  const { value } = shell.variables.find(follow(shell, { name })?.name ?? name) ?? {};
  if (typeof value === "object") return value.keys().map(String);
  return value === undefined ? [] : ["0"];
}

export function mapValue(value: Subject["value"], change: (item: string) => string): Subject["value"] {
  return typeof value === "object" ? value.map(change) : value === undefined ? value : change(value);
}
