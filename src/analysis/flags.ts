// Parses a command's arguments as getopt does, from a short specification of its flags. See `parseFlagSpec` for the
// notation.
import { splitNames, type Word } from "./command.ts";

/**
 * A flag takes nothing, a value that may be attached (`?`), a value (`=`), a file that is read (`<`), or a file that is
 * written (`>`).
 */
type FlagValueKind = "" | "?" | "=" | "<" | ">";

export interface ParsedFlag {
  name: string;
  takes: FlagValueKind;
  value?: Word;
}

export interface ParsedArgs {
  flags: ParsedFlag[];
  operands: Word[];
  /** This is how many of the operands stand before a `--`. */
  beforeDashes?: number;
  /** Every flag is in the specification, and is spelt in full. */
  allFlagsKnown: boolean;
  has(names: string): boolean;
  /** Tells whether the name of every flag matches. */
  hasOnly(pattern: RegExp): boolean;
  values(names: string): Word[];
}

type FlagTable = Map<string, FlagValueKind>;

interface FlagsInWord {
  flags: ParsedFlag[];
  allFlagsKnown: boolean;
}

const tablesBySpec = new Map<string, FlagTable>();

/** Reads arguments as getopt does. With `inOrder`, the first operand ends the flags. */
export function parseArgs(args: Word[], spec: string, inOrder = false): ParsedArgs {
  const table = getFlagTable(spec);
  const findFlags = (names: string): ParsedFlag[] =>
    parsed.flags.filter((flag) => splitNames(names).includes(flag.name));
  const parsed: ParsedArgs = {
    flags: [],
    operands: [],
    allFlagsKnown: true,
    has: (names) => findFlags(names).length > 0,
    hasOnly: (pattern) => parsed.flags.every(({ name }) => pattern.test(name)),
    values: (names) => findFlags(names).flatMap((flag) => flag.value ?? []),
  };
  let ended = false;
  let waiting: ParsedFlag | undefined;
  for (const word of args) {
    if (waiting) {
      waiting.value = word;
      waiting = undefined;
      // The next run of `xargs` would put another word here.
      if (word.unresolved === "unseen") parsed.allFlagsKnown = false;
    } else if (ended || !word.known || !/^-./s.test(word.text)) {
      parsed.operands.push(word);
      ended ||= inOrder;
    } else if (word.text === "--") {
      parsed.beforeDashes = parsed.operands.length;
      ended = true;
    } else {
      const { flags, allFlagsKnown } = word.text.startsWith("--")
        ? parseLongFlag(word, table)
        : parseShortFlags(word, table);
      parsed.flags.push(...flags);
      parsed.allFlagsKnown &&= allFlagsKnown;
      waiting = flags.find((flag) => !flag.value && /[=<>]/.test(flag.takes));
    }
  }
  return parsed;
}

export function listFlagFiles({ flags }: ParsedArgs, takes: "<" | ">"): Word[] {
  return flags.flatMap((flag) => (flag.takes === takes && flag.value ? [flag.value] : []));
}

export function listValueFlags(spec: string): string[] {
  return [...getFlagTable(spec)].flatMap(([name, takes]) => (/[=<>]/.test(takes) ? [name] : []));
}

function getFlagTable(spec: string): FlagTable {
  return tablesBySpec.getOrInsertComputed(spec, parseFlagSpec);
}

/**
 * Parses a specification such as `-abc -n= --color --file<`. `-abc` is three flags, a last character says what they
 * take (see `FlagValueKind`), `-#` admits `-20`, and `*` admits any other flag as one that takes nothing. Any long flag
 * may have `=value` attached.
 */
function parseFlagSpec(spec: string): FlagTable {
  const table: FlagTable = new Map();
  for (const entry of splitNames(spec)) {
    const name = entry.replace(/[?=<>]$/, "");
    const names = /^-[^-]/.test(name) ? [...name.slice(1)].map((letter) => `-${letter}`) : [name];
    for (const each of names) table.set(each, entry.slice(name.length) as FlagValueKind);
  }
  return table;
}

function parseLongFlag(word: Word, table: FlagTable): FlagsInWord {
  const written = word.text.replace(/=.*/s, "");
  const value = written === word.text ? undefined : { ...word, text: word.text.slice(written.length + 1) };
  const name = table.has(written) ? written : [...table.keys()].find((each) => each.startsWith(written));
  const flag = { name: name ?? written, takes: table.get(name ?? "") ?? "", value };
  return { flags: [flag], allFlagsKnown: name === undefined ? table.has("*") : name === written };
}

function parseShortFlags(word: Word, table: FlagTable): FlagsInWord {
  const found: FlagsInWord = { flags: [], allFlagsKnown: true };
  for (let index = 1; index < word.text.length; index++) {
    const name = `-${word.text[index]}`;
    const takes = table.get(name) ?? (/\d/.test(name) ? table.get("-#") : undefined);
    const rest = takes ? word.text.slice(index + 1) : "";
    found.flags.push({ name, takes: takes ?? "", value: rest ? { ...word, text: rest } : undefined });
    found.allFlagsKnown &&= takes !== undefined || table.has("*");
    if (takes) break;
  }
  return found;
}
