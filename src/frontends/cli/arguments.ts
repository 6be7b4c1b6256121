import type { CAC, Command } from "cac";
import { getErrorMessage, UsageProblem } from "../../core/errors.ts";
import { findMisspelt } from "../../core/format.ts";

/**
 * cac turns `007` into 7, drops a lone `-`, and lets a switch with a hyphen in its name swallow the next word. So
 * each value goes through it behind a character that no argument can hold, and each flag under its camel-case name.
 */
const SHIELD = "\0";

export interface Arguments {
  command: Command | undefined;
  words: string[];
  /** By their names in snake case. One that was given several times holds a list. */
  flags: Record<string, string | boolean | (string | boolean)[] | undefined>;
}

export function parseArguments(cli: CAC, argv: string[]): Arguments {
  const end = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const switches = allOptions(cli).flatMap((option) => (option.isBoolean ? option.names : []));
  const tokens = argv.slice(0, end).flatMap((token) => shield(token, switches));
  const ungrouped = nameCommand(cli, tokens);
  const { args, options } = cli.parse(["", "bmo", ...ungrouped], { run: false });
  const { "--": _, ...given } = options;
  const negated = tokens.flatMap((token) => (token.startsWith("--no-") ? [[token.slice(5), false] as const] : []));
  const flags = [...Object.entries(given), ...negated].map(([name, value]) => [spaced(name, "_"), unshield(value)]);
  return {
    command: cli.matchedCommand,
    words: [...args.map((word) => String(unshield(word))), ...argv.slice(end + 1)],
    flags: Object.fromEntries(flags),
  };
}

/** Refuses flags that the command does not have, and flags that lack their value. */
export function checkFlags(cli: CAC, command: Command): void {
  const known = [...command.options, ...cli.globalCommand.options].flatMap((option) => option.names);
  const spell = (name: string): string => (name.length === 1 ? `-${name}` : `--${spaced(name, "-")}`);
  const unknown = Object.keys(cli.options).find((name) => name !== "--" && !known.includes(name));
  if (unknown) {
    const spelledOut = known.find((name) => unknown === "y" && name === "yes");
    const meant = spelledOut ?? (unknown.length > 2 && findMisspelt(unknown, known));
    const advice = meant
      ? `Did you mean ${spell(meant)}?`
      : `See \`${["bmo", command.name, "--help"].filter(Boolean).join(" ")}\`.`;
    throw new UsageProblem(`Unknown flag ${spell(unknown)}. ${advice}`);
  }
  try {
    command.checkOptionValue();
  } catch (error) {
    throw new UsageProblem(`${getErrorMessage(error)}. Give it one.`);
  }
}

function allOptions(cli: CAC): Command["options"] {
  return [cli.globalCommand, ...cli.commands].flatMap((command) => command.options);
}

function shield(token: string, switches: string[]): string[] {
  const [, negation = "", name, value] = /^--(no-)?([a-z][\w-]*)(?:=(.*))?$/is.exec(token) ?? [];
  if (name === undefined) return /^-[a-z]+$/i.test(token) ? [token] : [SHIELD + token];
  const flag = name.replace(/-([a-z])/g, (_, letter) => letter.toUpperCase());
  if (value === undefined) return [`--${negation}${flag}`];
  if (!switches.includes(flag)) return [`--${flag}`, SHIELD + value];
  if (negation || !/^(true|false)$/i.test(value)) throw new UsageProblem(`--${negation}${name} takes no value.`);
  return [value.toLowerCase() === "true" ? `--${flag}` : `--no-${flag}`];
}

function unshield(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(unshield);
  return typeof value === "string" ? value.slice(SHIELD.length) : value;
}

function spaced(camelCase: string, separator: string): string {
  return camelCase.replace(/(?<=.)[A-Z]/g, (letter) => separator + letter.toLowerCase());
}

/** Makes the leading words one bare token if they name a command, such as `config show`. */
function nameCommand(cli: CAC, tokens: string[]): string[] {
  const options = allOptions(cli);
  const takesValue = (flag = ""): boolean =>
    flag.startsWith("--") && options.some((option) => option.required && option.names.includes(flag.slice(2)));
  const start = tokens.findIndex((token, index) => token.startsWith(SHIELD) && !takesValue(tokens[index - 1]));
  for (const length of start < 0 ? [] : [3, 2, 1]) {
    const words = tokens.slice(start, start + length).map(unshield);
    const name = words.join(" ");
    const isCommand = name !== "" && !String(words[0]).includes(" ") && cli.commands.some((each) => each.name === name);
    if (isCommand) return [name, ...tokens.toSpliced(start, words.length)];
  }
  return tokens;
}
