// This file parses the command line with cac, and refuses unknown flags and mistyped commands.
import type { CAC, Command } from "cac";
import { getErrorMessage, UsageProblem } from "../../core/errors.ts";
import { findMisspelt, findNearest } from "../../core/format.ts";

/**
 * cac turns `007` into 7, drops a lone `-`, and lets a switch with a hyphen in its name swallow the next word. So
 * each value goes through it behind a character that no argument can hold, and each flag under its camel-case name.
 */
const SHIELD = "\0";

export interface CommandLine {
  command: Command | undefined;
  words: string[];
  /** The flags are keyed by their names in snake case. A flag that was given several times holds a list. */
  flags: Record<string, string | boolean | (string | boolean)[] | undefined>;
}

const UPGRADE = "To upgrade, install the new release over this one.";
const SET_UP = "To set up, just run bmo. bmo doctor checks the set-up.";

/** This table holds the commands that people type out of habit from other programs, and the advice for each. */
const FOREIGN_COMMANDS: Record<string, string> = {
  upgrade: UPGRADE,
  update: UPGRADE,
  "self-update": UPGRADE,
  init: SET_UP,
  install: SET_UP,
  setup: SET_UP,
  configure: SET_UP,
  login: "Did you mean bmo auth, or bmo mcp login?",
  logout: "Did you mean bmo auth --remove, or bmo mcp logout?",
  continue: "Did you mean bmo -c?",
  chat: "Did you mean bmo --mode chat?",
  exec: "Did you mean bmo run?",
  history: "Did you mean bmo session list?",
  ls: "Did you mean bmo session list?",
  settings: "Did you mean bmo config show?",
};

export function parseCommandLine(cli: CAC, argv: string[]): CommandLine {
  const end = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const switches = listOptions(cli).flatMap((option) => (option.isBoolean ? option.names : []));
  const tokens = argv.slice(0, end).flatMap((token) => shield(token, switches));
  const ungrouped = joinCommandWords(cli, tokens);
  const { args, options } = cli.parse(["", "bmo", ...ungrouped], { run: false });
  const { "--": _, ...given } = options;
  const negated = tokens.flatMap((token) => (token.startsWith("--no-") ? [[token.slice(5), false] as const] : []));
  const flags = [...Object.entries(given), ...negated].map(([name, value]) => [
    splitCamelCase(name, "_"),
    unshield(value),
  ]);
  return {
    command: cli.matchedCommand,
    words: [...args.map((word) => String(unshield(word))), ...argv.slice(end + 1)],
    flags: Object.fromEntries(flags),
  };
}

/** Refuses flags that the command does not have, and flags that lack their value. */
export function checkFlags(cli: CAC, command: Command): void {
  const known = [...command.options, ...cli.globalCommand.options].flatMap((option) => option.names);
  const spell = (name: string): string => (name.length === 1 ? `-${name}` : `--${splitCamelCase(name, "-")}`);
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

function listOptions(cli: CAC): Command["options"] {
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

function splitCamelCase(camelCase: string, separator: string): string {
  return camelCase.replace(/(?<=.)[A-Z]/g, (letter) => separator + letter.toLowerCase());
}

/** Makes the leading words one bare token if they name a command, such as `config show`. */
function joinCommandWords(cli: CAC, tokens: string[]): string[] {
  const options = listOptions(cli);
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

/**
 * Keeps what was meant as a command from reaching a model as a prompt. In a session that goes on, a lone word such
 * as `status` is a fair reply, so there only slips in a command's name are refused.
 */
export function refuseStrayCommand(commands: string[], words: string[], isReply: boolean): void {
  const [first = ""] = words;
  const word = first.toLowerCase();
  refusePartialCommand(commands, words);

  const firstWords = commands.map((name) => name.split(" ")[0] ?? "");
  const closest = findNearest(word, firstWords);
  const isTypo = closest && (closest.distance === 0 || (closest.distance === 1 && closest.name.length > 3));
  const isLone = words.length === 1;
  const likely = isLone && isReply ? undefined : suggestCommand(commands, word);
  const advice = likely ?? (isTypo ? `Did you mean bmo ${closest.name}?` : undefined);
  if (advice) {
    const way = isLone ? `To send the word as a prompt: bmo -- ${first}` : "Put a prompt in quotes.";
    throw new UsageProblem(`There is no command "${first}". ${advice}\n${way}`);
  }
  if (words.length > 1) {
    throw new UsageProblem(`There is no command "${first}". See bmo --help, or put a prompt in quotes.`);
  }
}

/** Finds the longest run of leading words that begins longer commands, such as `session`. */
export function findCommandGroup(commands: string[], words: string[]): string | undefined {
  const starts = words.map((_, index) => words.slice(0, index + 1).join(" "));
  return words[0]?.includes(" ")
    ? undefined
    : starts.findLast((start) => commands.some((name) => name.startsWith(`${start} `)));
}

function refusePartialCommand(commands: string[], words: string[]): void {
  const group = findCommandGroup(commands, words);
  if (!group) return;
  const members = commands.filter((name) => name.startsWith(`${group} `));
  const typed = words.slice(0, group.split(" ").length + 1).join(" ");
  const meant = typed !== group && findMisspelt(typed, members);
  if (meant) throw new UsageProblem(`There is no command "${typed}". Did you mean bmo ${meant}?`);
  throw new UsageProblem(`Use one of:${members.map((name) => `\n  bmo ${name}`).join("")}`);
}

function suggestCommand(commands: string[], word: string): string | undefined {
  if (Object.hasOwn(FOREIGN_COMMANDS, word)) return FOREIGN_COMMANDS[word];
  const endings = word.includes(" ") ? [] : [` ${word}`, ` show-${word}`];
  const likely = commands.filter((name) => endings.some((ending) => name.endsWith(ending)));
  return likely.length > 0 ? `Did you mean ${likely.map((name) => `bmo ${name}`).join(", or ")}?` : undefined;
}
