import type { Choice } from "../../../core/format.ts";
import { type Places, pathsFor } from "./paths.ts";

/** An item's value replaces the text from `from` to the cursor. */
export interface Completion {
  from: number;
  items: Choice[];
}

export type Completer = (before: string) => Promise<Completion | undefined>;

export interface Sources extends Places {
  /** Values have no slash, and may be several words. */
  commands(): Promise<Choice[]>;
  argumentsOf(command: string): Promise<Choice[]>;
}

/** Longer than any command or path that someone types. */
const REACH = 1024;
const OPEN_MENTION = /(?<=^|[\s([{])@(?:"([^"\n]*)|([^\s"]*))$/;

export function completer(sources: Sources): Completer {
  let latest = new AbortController();
  return async (before) => {
    latest.abort();
    latest = new AbortController();
    const mention = OPEN_MENTION.exec(before.slice(-REACH));
    if (mention) {
      const paths = await pathsFor(mention[1] ?? mention[2] ?? "", sources, latest.signal);
      return offer(before.length - mention[0].length, paths.flatMap(mentionOf));
    }
    const isCommand = before.length < REACH && /^\/.*$/.test(before);
    return isCommand ? completeCommand(before.slice(1), sources) : undefined;
  };
}

function offer(from: number, items: Choice[]): Completion | undefined {
  return items.length > 0 ? { from, items } : undefined;
}

/** A folder is left open, to go on inside it. A name that a mention cannot spell is not offered. */
function mentionOf(path: string): Choice[] {
  if (/["\p{Cc}]/u.test(path)) return [];
  const quote = /[\s`]/.test(path) ? '"' : "";
  return [{ value: `@${quote}${path}${path.endsWith("/") ? "" : `${quote} `}`, label: path }];
}

async function completeCommand(typed: string, sources: Sources): Promise<Completion | undefined> {
  const commands = await sources.commands();
  const named = matching(commands, typed).map(({ value, label, hint }) => ({
    value: `/${value} `,
    label: label ?? `/${value}`,
    hint,
  }));
  const [command] = commands
    .map(({ value }) => value)
    .filter((value) => typed.startsWith(`${value} `))
    .sort((a, b) => b.length - a.length);
  if (command === undefined) return offer(0, named);
  const argument = typed.slice(command.length).trimStart();
  const choices = matching(await sources.argumentsOf(command), argument);
  if (named.length === 0) return offer(1 + typed.length - argument.length, choices);
  const whole = choices.map((choice) => ({
    ...choice,
    value: `/${command} ${choice.value}`,
    label: choice.label ?? choice.value,
  }));
  return offer(0, [...named, ...whole]);
}

/** The exact one, then those that begin with what was typed, then those that hold it. */
function matching(choices: Choice[], typed: string): Choice[] {
  const part = typed.toLowerCase();
  const rank = ({ value }: Choice): number => {
    const name = value.toLowerCase();
    return name === part ? 0 : name.startsWith(part) ? 1 : 2;
  };
  return choices
    .filter(({ value, label = "" }) => [value, label].some((name) => name.toLowerCase().includes(part)))
    .sort((a, b) => rank(a) - rank(b));
}
