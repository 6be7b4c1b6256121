import { jsonSchemaOf } from "../../agent/input.ts";
import type { Project } from "../../agent/project.ts";
import { UsageProblem } from "../../core/errors.ts";
import { namedOn, type Operation } from "../../core/operation.ts";
import { printable } from "../terminal/text.ts";
import { interruptible, type Seat } from "./turn.ts";

const OWN_COMMANDS = [
  ["help", "List these commands"],
  ["new", "Begin a new session"],
  ["quit", "Leave; so does Ctrl+D"],
];

export interface Slash {
  name: string;
  rest: string;
}

/** A line such as `/jobs`. One that starts with a path, such as `/etc/hosts is wrong`, is a prompt. */
export function parseSlash(line: string): Slash | undefined {
  const [, name, rest = ""] = /^\/([\w-]+)(?:\s+(.*))?$/s.exec(line.trim()) ?? [];
  return name === undefined ? undefined : { name: name.toLowerCase(), rest };
}

export function helpText(project: Project): string {
  const derived = namedOn("slash", project.operations).map(({ name, headline }) => [name, headline]);
  const rows = [...OWN_COMMANDS, ...derived];
  const width = Math.max(...rows.map(([name = ""]) => name.length)) + 2;
  const lines = rows.map(([name = "", summary = ""]) => `/${name.padEnd(width)}${summary}`);
  return [...lines, "Esc interrupts a turn."].join("\n");
}

/** Runs the operation with that slash name, until Esc. */
export async function runSlash(seat: Seat, slash: Slash): Promise<{ text: string; movesTo: string | undefined }> {
  const { project, session, keyboard, quitting } = seat;
  const { operation, input } = resolve(project.operations, slash);
  const { signal, otherKey } = interruptible(keyboard, quitting);

  async function confirm(details: string, question: string): Promise<boolean> {
    process.stdout.write(`${printable(details)}\n`);
    const read = await keyboard?.readLine(`${printable(question)} [y/N] `, "", signal);
    return typeof read === "object" && /^y(es)?$/i.test(read.line.trim());
  }

  const stopListening = keyboard?.listen(otherKey);
  try {
    const output = await project.invoke(operation, input, { session, signal, confirm: keyboard && confirm });
    return { text: operation.render(output), movesTo: operation.movesTo?.(output) };
  } finally {
    stopListening?.();
  }
}

/** The longest name that fits wins. What follows it is any `--switches`, and then its one argument. */
function resolve(
  operations: Operation[],
  { name, rest }: Slash,
): { operation: Operation; input: Record<string, unknown> } {
  const line = `${name} ${rest} `;
  const named = operations.map((operation) => {
    const [words = "", key] = (operation.names.slash ?? "").split(/ [<[]|[>\]]/);
    return { operation, words, key };
  });
  const [found] = named
    .filter(({ words }) => line.startsWith(`${words} `))
    .sort((a, b) => b.words.length - a.words.length);
  if (!found) throw new UsageProblem(`There is no /${name}. See /help.`);

  const { operation, words, key } = found;
  const { properties } = jsonSchemaOf(operation);
  const input: Record<string, unknown> = {};
  const argument = line.slice(words.length).replace(/\s--(\w+)(?:=(\S+))?/g, (whole, flag, value) => {
    if (!Object.hasOwn(properties, flag)) return whole;
    input[flag] = value ?? true;
    return "";
  });
  if (argument.trim() === "") return { operation, input };
  if (key === undefined) throw new UsageProblem(`The usage is: /${operation.names.slash}`);
  const isNumber = properties[key]?.type === "integer" && /^\d+$/.test(argument.trim());
  return { operation, input: { ...input, [key]: isNumber ? Number(argument) : argument.trim() } };
}
