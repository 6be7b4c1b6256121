import { listOf, type Word } from "./command.ts";

/** What follows a flag: nothing, a value that may be attached, a value, a file that is read, or one that is written. */
type Takes = "" | "?" | "=" | "<" | ">";

export interface Flag {
  name: string;
  takes: Takes;
  value?: Word;
}

export interface Arguments {
  flags: Flag[];
  operands: Word[];
  /** How many of the operands stand before a `--`. */
  beforeDashes?: number;
  /** Every flag is in the list, spelt in full. */
  listed: boolean;
  has(names: string): boolean;
  values(names: string): Word[];
}

const tables = new Map<string, Map<string, Takes>>();

/**
 * A list such as `-abc -n= --color --file<`. `-abc` is three flags, a last character says what they take (see `Takes`),
 * `-#` admits `-20`, and `*` admits any other flag as one that takes nothing. Any long flag may have `=value` attached.
 */
function tableOf(list: string): Map<string, Takes> {
  const table = tables.get(list) ?? new Map<string, Takes>();
  if (tables.has(list)) return table;
  for (const entry of listOf(list)) {
    const name = entry.replace(/[?=<>]$/, "");
    const names = /^-[^-]/.test(name) ? [...name.slice(1)].map((letter) => `-${letter}`) : [name];
    for (const each of names) table.set(each, entry.slice(name.length) as Takes);
  }
  tables.set(list, table);
  return table;
}

/** Reads arguments as getopt does. With `inOrder`, the first operand ends the flags. */
export function parseArguments(args: Word[], list: string, inOrder = false): Arguments {
  const table = tableOf(list);
  const named = (names: string): Flag[] => parsed.flags.filter((flag) => listOf(names).includes(flag.name));
  const parsed: Arguments = {
    flags: [],
    operands: [],
    listed: true,
    has: (names) => named(names).length > 0,
    values: (names) => named(names).flatMap((flag) => flag.value ?? []),
  };
  let ended = false;
  let waiting: Flag | undefined;
  for (const word of args) {
    if (waiting) {
      waiting.value = word;
      waiting = undefined;
      // The next run of `xargs` would put another word here.
      if (word.open === "unseen") parsed.listed = false;
    } else if (ended || !word.known || !/^-./s.test(word.text)) {
      parsed.operands.push(word);
      ended ||= inOrder;
    } else if (word.text === "--") {
      parsed.beforeDashes = parsed.operands.length;
      ended = true;
    } else {
      const { flags, listed } = word.text.startsWith("--") ? longFlag(word, table) : shortFlags(word, table);
      parsed.flags.push(...flags);
      parsed.listed &&= listed;
      waiting = flags.find((flag) => !flag.value && /[=<>]/.test(flag.takes));
    }
  }
  return parsed;
}

interface Found {
  flags: Flag[];
  listed: boolean;
}

function longFlag(word: Word, table: Map<string, Takes>): Found {
  const written = word.text.replace(/=.*/s, "");
  const value = written === word.text ? undefined : { ...word, text: word.text.slice(written.length + 1) };
  const name = table.has(written) ? written : [...table.keys()].find((each) => each.startsWith(written));
  const flag = { name: name ?? written, takes: table.get(name ?? "") ?? "", value };
  return { flags: [flag], listed: name === undefined ? table.has("*") : name === written };
}

function shortFlags(word: Word, table: Map<string, Takes>): Found {
  const found: Found = { flags: [], listed: true };
  for (let index = 1; index < word.text.length; index++) {
    const name = `-${word.text[index]}`;
    const takes = table.get(name) ?? (/\d/.test(name) ? table.get("-#") : undefined);
    const rest = takes ? word.text.slice(index + 1) : "";
    found.flags.push({ name, takes: takes ?? "", value: rest ? { ...word, text: rest } : undefined });
    found.listed &&= takes !== undefined || table.has("*");
    if (takes) break;
  }
  return found;
}

export function filesOf({ flags }: Arguments, takes: "<" | ">"): Word[] {
  return flags.flatMap((flag) => (flag.takes === takes && flag.value ? [flag.value] : []));
}

export function flagsWithValues(list: string): string[] {
  return [...tableOf(list)].flatMap(([name, takes]) => (/[=<>]/.test(takes) ? [name] : []));
}
