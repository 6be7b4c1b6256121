// Parses slash commands, and finds the operation and the input that one stands for.
import { listNamed, type Operation } from "../agent/operation.ts";
import { toInputSchema } from "../agent/tools/input.ts";
import { UsageProblem } from "../core/errors.ts";
import { type Choice, findNearest } from "../core/format.ts";
import type { Project } from "./project.ts";

/** A user types a command in this context. */
export interface SlashContext {
  project: Project;
  session: string;
  /** These are the settings of the next prompt. */
  settings: Record<string, unknown>;
}

export interface SlashCommand {
  name: string;
  rest: string;
}

export interface ResolvedSlash {
  operation: Operation;
  input: Record<string, unknown>;
  /** This is the key of the command's argument, if it takes one and was given none. */
  missing?: string;
  /** `--json` or `--format json` was given. */
  asJson?: boolean;
}

const AS_JSON = /\s--(json|format[ =]json)(?=\s)/i;

/** Parses a line such as `/jobs` or `!ls`. One that starts with a path, such as `/etc/hosts is wrong`, is a prompt. */
export function parseSlash(line: string): SlashCommand | undefined {
  const trimmed = line.trim();
  if (trimmed === "/") return { name: "help", rest: "" };
  if (trimmed.startsWith("!")) return { name: "shell", rest: trimmed.slice(1) };
  const [, name, rest = ""] = /^\/([\w:-]+)(?:\s+(.*))?$/s.exec(trimmed) ?? [];
  return name === undefined ? undefined : { name: name.toLowerCase(), rest };
}

/**
 * Says whether a line only looks like a command, as `/login page is broken` does. A word that stands alone, or is one
 * slip from a command's name, is a command, and gets its error. So is a name with a colon, which a server may yet
 * bring.
 */
export async function isSentence(context: SlashContext, { name, rest }: SlashCommand): Promise<boolean> {
  if (!rest || name.includes(":") || name === "help") return false;
  const builtIn = context.project.operations.map((each) => parseSignature(each).words.split(" ")[0] ?? "");
  if (builtIn.includes(name)) return false;
  const custom = (await listArgumentChoices(context, "run")).map(({ value }) => value);
  const closest = findNearest(name, [...builtIn, ...custom, "help"]);
  // Short words are all near each other.
  const slips = name.length < 4 ? 0 : name.length < 8 ? 1 : 2;
  return !closest || closest.distance > slips;
}

/** Lists every command: the front end's `own`, the operations and the user's. A label spells out its argument. */
export async function listSlashCommands(
  context: SlashContext,
  own: Choice[],
  operations: Operation[] = context.project.operations,
): Promise<Choice[]> {
  const derived = listNamed("slash", operations).map(({ name, headline, operation }) => ({
    value: parseSignature(operation).words,
    label: name,
    hint: headline,
  }));
  const builtIn = [...own, ...derived];
  const custom = (await listArgumentChoices(context, "run")).filter((each) =>
    builtIn.every(({ value }) => value !== each.value),
  );
  return [...builtIn, ...custom].sort((a, b) => (a.value < b.value ? -1 : 1));
}

export async function listArgumentChoices({ project, session }: SlashContext, command: string): Promise<Choice[]> {
  const operation = project.operations.find((each) => parseSignature(each).words === command);
  return operation ? project.choices(operation, { session }) : [];
}

/** The longest name that fits wins. What follows it is any `--switches`, and then its one argument. */
export function resolveSlash(context: SlashContext, { name, rest }: SlashCommand): ResolvedSlash {
  const line = `${name} ${rest} `;
  const [found] = context.project.operations
    .map((operation) => ({ operation, ...parseSignature(operation) }))
    .filter(({ words }) => line.startsWith(`${words} `))
    .sort((a, b) => b.words.length - a.words.length);
  if (!found && name === "run") throw new UsageProblem("There are no custom commands here.");
  if (!found) return resolveSlash(context, { name: "run", rest: line });

  const { operation, words, key } = found;
  const { properties } = toInputSchema(operation);
  // An operation that takes a run setting, such as the agent, is about the one in force.
  const inForce = Object.entries(context.settings).filter(([each]) => each !== key && Object.hasOwn(properties, each));
  const input = Object.fromEntries(inForce);
  const asJson = operation.isStatus && AS_JSON.test(line);
  const tail = line.slice(words.length);
  const withoutSwitches = (asJson ? tail.replace(AS_JSON, "") : tail).replace(
    /\s--(\w+)(?:=(\S+)|(\s+\d+)(?=\s))?/g,
    (whole, flag, value, figure = "") => {
      if (flag === key || !Object.hasOwn(properties, flag)) return whole;
      const isFigure = /^(integer|number)$/.test(properties[flag]?.type ?? "");
      input[flag] = isFigure && (value ?? figure) ? Number(value ?? figure) : (value ?? true);
      return isFigure ? "" : figure;
    },
  );
  const argument = withoutSwitches.trim();
  if (argument === "") return { operation, input, asJson, missing: key };
  if (key === undefined) throw new UsageProblem(`The usage is: /${operation.names.slash}`);
  const [, first, flag, others] = /^(\S+)\s+(--\w+)(.*)$/s.exec(argument) ?? [];
  if (context.project.operations.some((each) => parseSignature(each).words === `${words} ${flag}`)) {
    // The flag names another operation, as in `/debugger 2 --html run.html`.
    return resolveSlash(context, { name: words, rest: `${flag} --${key}=${first}${others}` });
  }
  if (properties[key]?.type === "array") return { operation, asJson, input: { ...input, [key]: splitItems(argument) } };
  const isNumber = properties[key]?.type === "integer" && /^\d+$/.test(argument);
  return { operation, asJson, input: { ...input, [key]: isNumber ? Number(argument) : argument } };
}

/** Splits the words of a list. One with a space in it stands in quotes, or has a backslash before the space. */
function splitItems(typed: string): string[] {
  const items = [...typed.matchAll(/"([^"]*)"|'([^']*)'|((?:\\ |\S)+)/g)];
  return items.map(([, double, single, bare = ""]) => double ?? single ?? bare.replaceAll("\\ ", " "));
}

function parseSignature(operation: Operation): { words: string; key: string | undefined } {
  const [words = "", key] = (operation.names.slash ?? "").split(/ [<[](?:\.{3})?|[>\]]/);
  return { words, key };
}
