import { changeCase, characterAt, codePointOf, toText } from "../text/bytes.ts";

export interface Matching {
  utf8: boolean;
  ignoreCase: boolean;
}

export type CharacterTest = (character: string) => boolean;

const CLASSES: Record<string, RegExp> = {
  alnum: /[\p{Alphabetic}\p{Nd}]/u,
  alpha: /\p{Alphabetic}/u,
  ascii: /\p{ASCII}/u,
  blank: /[\t\p{Zs}]/u,
  cntrl: /\p{Cc}/u,
  digit: /[0-9]/,
  graph: /[^\p{Cc}\p{White_Space}]/u,
  lower: /\p{Lowercase}/u,
  print: /\P{Cc}/u,
  punct: /[\p{P}\p{S}]/u,
  space: /\p{White_Space}/u,
  upper: /\p{Uppercase}/u,
  word: /[\p{Alphabetic}\p{Nd}_]/u,
  xdigit: /\p{AHex}/u,
};

export function classTest(name: string): CharacterTest | undefined {
  const members = Object.hasOwn(CLASSES, name) ? CLASSES[name] : undefined;
  return members && ((character) => (character.length > 1 || character < "\x80") && members.test(toText(character)));
}

export function literalTest(literal: string, { ignoreCase, utf8 }: Matching): CharacterTest {
  if (!ignoreCase) return (character) => character === literal;
  const lower = changeCase(literal, "lower", utf8);
  return (character) => changeCase(character, "lower", utf8) === lower;
}

export interface Bracket {
  test: CharacterTest;
  end: number;
  /** Whether it has an unknown class or a backward range, which a glob passes over and a regex refuses. */
  isFlawed: boolean;
}

/** Reads the `[...]` that opens at `open`, if it is closed. Only a glob knows `!` and backslashes in it. */
export function parseBracket(
  pattern: string,
  open: number,
  kind: "glob" | "regex",
  matching: Matching,
): Bracket | undefined {
  const negated = pattern[open + 1] === "^" || (kind === "glob" && pattern[open + 1] === "!");
  const first = open + (negated ? 2 : 1);
  const tests: CharacterTest[] = [];
  let isFlawed = false;
  let position = first;

  const take = (): string => {
    const symbol = /^\[([.=])(.+?)\1\]/.exec(pattern.slice(position, position + 12));
    if (!symbol && kind === "glob" && pattern[position] === "\\") position++;
    const character = symbol?.[2] ?? characterAt(pattern, position, matching.utf8);
    position += symbol?.[0].length ?? character.length;
    return character;
  };

  while (pattern[position] !== "]" || position === first) {
    if (position >= pattern.length) return undefined;
    const named = /^\[:(\w*):\]/.exec(pattern.slice(position, position + 40));
    if (named) {
      const test = classTest(named[1] ?? "");
      if (test) tests.push(test);
      isFlawed ||= !test;
      position += named[0].length;
      continue;
    }
    const low = take();
    if (pattern[position] === "-" && (pattern[position + 1] ?? "]") !== "]") {
      position++;
      const high = take();
      isFlawed ||= codePointOf(low) > codePointOf(high);
      tests.push(rangeTest(low, high, matching));
    } else {
      tests.push(literalTest(low, matching));
    }
  }
  return { test: (character) => tests.some((test) => test(character)) !== negated, end: position + 1, isFlawed };
}

function rangeTest(low: string, high: string, { ignoreCase, utf8 }: Matching): CharacterTest {
  const code = (character: string): number =>
    codePointOf(ignoreCase ? changeCase(character, "lower", utf8) : character);
  const [from, to] = [code(low), code(high)];
  return (character) => from <= code(character) && code(character) <= to;
}
