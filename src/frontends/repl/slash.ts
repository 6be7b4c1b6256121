import { jsonSchemaOf } from "../../agent/input.ts";
import { UsageProblem } from "../../core/errors.ts";
import { type Choice, namedOn, type Operation } from "../../core/operation.ts";
import type { Seat } from "./seat.ts";

export interface Slash {
  name: string;
  rest: string;
}

export interface Resolved {
  operation: Operation;
  input: Record<string, unknown>;
  /** The key of its argument, if it takes one and was given none. */
  missing?: string;
}

/** The REPL's own commands. All others are operations. */
const OWN_COMMANDS: Choice[] = [
  { value: "help", hint: "List the commands and keys" },
  { value: "new", hint: "Begin a new session" },
  { value: "quit", hint: "Leave" },
];

/** A line such as `/jobs` or `!ls`. One that starts with a path, such as `/etc/hosts is wrong`, is a prompt. */
export function parseSlash(line: string): Slash | undefined {
  const trimmed = line.trim();
  if (trimmed === "/") return { name: "help", rest: "" };
  if (trimmed.startsWith("!")) return { name: "shell", rest: trimmed.slice(1) };
  const [, name, rest = ""] = /^\/([\w:-]+)(?:\s+(.*))?$/s.exec(trimmed) ?? [];
  return name === undefined ? undefined : { name: name.toLowerCase(), rest };
}

/** Every command, the user's own too. A label spells out its argument. */
export async function commandsOf(seat: Seat): Promise<Choice[]> {
  const derived = namedOn("slash", seat.project.operations).map(({ name, headline, operation }) => ({
    value: signatureOf(operation).words,
    label: name,
    hint: headline,
  }));
  const builtIn = [...OWN_COMMANDS, ...derived];
  const custom = (await argumentsOf(seat, "run")).filter((each) => builtIn.every(({ value }) => value !== each.value));
  return [...builtIn, ...custom].sort((a, b) => (a.value < b.value ? -1 : 1));
}

export async function argumentsOf({ project, session }: Seat, command: string): Promise<Choice[]> {
  const operation = project.operations.find((each) => signatureOf(each).words === command);
  return operation ? project.choices(operation, { session }) : [];
}

/** The longest name that fits wins. What follows it is any `--switches`, and then its one argument. */
export function resolveSlash(seat: Seat, { name, rest }: Slash): Resolved {
  const line = `${name} ${rest} `;
  const [found] = seat.project.operations
    .map((operation) => ({ operation, ...signatureOf(operation) }))
    .filter(({ words }) => line.startsWith(`${words} `))
    .sort((a, b) => b.words.length - a.words.length);
  if (!found && name === "run") throw new UsageProblem("There are no custom commands here.");
  if (!found) return resolveSlash(seat, { name: "run", rest: line });

  const { operation, words, key } = found;
  const { properties } = jsonSchemaOf(operation);
  // An operation that takes a run setting, such as the agent, is about the one in force.
  const standing = Object.entries(seat.settings).filter(([each]) => each !== key && Object.hasOwn(properties, each));
  const input = Object.fromEntries(standing);
  const withoutSwitches = line.slice(words.length).replace(/\s--(\w+)(?:=(\S+))?/g, (whole, flag, value) => {
    if (flag === key || !Object.hasOwn(properties, flag)) return whole;
    input[flag] = value ?? true;
    return "";
  });
  const argument = withoutSwitches.trim();
  if (argument === "") return { operation, input, missing: key };
  if (key === undefined) throw new UsageProblem(`The usage is: /${operation.names.slash}`);
  const isNumber = properties[key]?.type === "integer" && /^\d+$/.test(argument);
  return { operation, input: { ...input, [key]: isNumber ? Number(argument) : argument } };
}

function signatureOf(operation: Operation): { words: string; key: string | undefined } {
  const [words = "", key] = (operation.names.slash ?? "").split(/ [<[]|[>\]]/);
  return { words, key };
}
