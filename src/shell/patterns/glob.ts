// This file compiles and matches shell patterns, with `extglob`. It also parses the bracket expressions that regular
// expressions share.
import { ShellError } from "../state/flow.ts";
import { memoizeByText } from "../syntax/words.ts";
import { changeCase, characterAt, measureCharacter, toCodePoint, toText } from "../text/bytes.ts";

const MAX_GROUP_DEPTH = 100;

interface GlobOptions extends MatchOptions {
  extglob: boolean;
}

interface GlobGroup {
  kind: "group";
  operator: string;
  alternatives: GlobItem[][];
}

type GlobItem = { kind: "text"; text: string } | { kind: "one"; test: CharacterTest } | { kind: "star" } | GlobGroup;

const compileCached = memoizeByText((key: string): Glob => {
  const [utf8, ignoreCase, extglob] = [key[0] === "1", key[1] === "1", key[2] === "1"];
  return new Glob(key.slice(3), { utf8, ignoreCase, extglob });
});

export interface MatchOptions {
  utf8: boolean;
  ignoreCase: boolean;
}

export type CharacterTest = (character: string) => boolean;

const CHARACTER_CLASSES: Record<string, RegExp> = {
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

interface Bracket {
  test: CharacterTest;
  end: number;
  /**
   * This says whether the bracket has an unknown class or a backward range, which a glob passes over and a regex
   * refuses.
   */
  isMalformed: boolean;
}

/** Makes every character of `text` stand for itself in a pattern. */
export function escapeGlob(text: string): string {
  return text.replace(/[\\*?[\]()|!@+^:&-]/g, "\\$&");
}

export function unescapeGlob(pattern: string): string {
  return pattern.replace(/\\(.)/gs, "$1");
}

export function hasWildcard(pattern: string, extglob: boolean): boolean {
  const bare = pattern.replace(/\\./gs, "_");
  const open = bare.indexOf("[");
  return /[*?]/.test(bare) || (open >= 0 && bare.includes("]", open)) || (extglob && /[+@!]\(/.test(bare));
}

export function compileGlob(pattern: string, { utf8, ignoreCase, extglob }: GlobOptions): Glob {
  return compileCached(`${Number(utf8)}${Number(ignoreCase)}${Number(extglob)}${pattern}`);
}

/**
 * This is a compiled shell pattern. Matching carries along the set of offsets that the pattern so far can reach, in
 * place of backtracking, so no pattern takes exponential time.
 */
export class Glob {
  private readonly items: GlobItem[];
  private readonly beforeStar: GlobItem[] | undefined;
  private readonly utf8: boolean;
  /** This caches where one round of a group leads from an offset, for the subject at hand. */
  private readonly groupCache = new Map<GlobGroup, Map<number, number[]>>();

  constructor(pattern: string, options: GlobOptions) {
    this.items = parseItems(pattern, options, 0);
    const open = this.items.findIndex(({ kind }) => kind === "star" || kind === "group");
    this.beforeStar = this.items[open]?.kind === "star" ? this.items.slice(0, open) : undefined;
    this.utf8 = options.utf8;
  }

  /** Says whether the pattern names a leading dot outright, as it must to match a hidden file. */
  get startsWithDot(): boolean {
    return startsWithDot(this.items);
  }

  matches(subject: string): boolean {
    return this.findEnds(subject, 0).at(-1) === subject.length;
  }

  /** Finds every offset, in rising order, at which a match that begins at `start` can end. */
  findEnds(subject: string, start: number): number[] {
    const ends = this.advance(this.items, subject, [start]);
    if (this.groupCache.size > 0) this.groupCache.clear();
    return ends;
  }

  /**
   * Says whether matching from `start` gets as far as a `*`. If it fails all the same, it fails from every later
   * offset.
   */
  reachesStar(subject: string, start: number): boolean {
    return this.beforeStar !== undefined && this.advance(this.beforeStar, subject, [start]).length > 0;
  }

  /** Lists the offsets from `start` on that lie between characters, and the end. */
  listBoundaries(subject: string, start: number): number[] {
    const offsets = [];
    for (let offset = start; offset <= subject.length; offset += measureCharacter(subject, offset, this.utf8)) {
      offsets.push(offset);
    }
    return offsets;
  }

  private advance(items: GlobItem[], subject: string, starts: number[]): number[] {
    let offsets = starts;
    for (const item of items) {
      if (offsets.length === 0) break;
      offsets = this.step(item, subject, offsets);
    }
    return offsets;
  }

  private step(item: GlobItem, subject: string, starts: number[]): number[] {
    if (item.kind === "star") return this.listBoundaries(subject, starts[0] ?? 0);
    if (item.kind === "group") return [...this.matchGroup(item, subject, starts)].sort((left, right) => left - right);
    const ends = [];
    for (const start of starts) {
      const text = item.kind === "text" ? item.text : characterAt(subject, start, this.utf8);
      const fits = item.kind === "text" ? subject.startsWith(text, start) : text !== "" && item.test(text);
      if (fits) ends.push(start + text.length);
    }
    return ends;
  }

  private matchGroup(group: GlobGroup, subject: string, starts: number[]): Set<number> {
    const once = (start: number): number[] => this.matchGroupOnce(group, subject, start);
    const ends = new Set(starts.flatMap(once));
    if (group.operator === "*" || group.operator === "+") {
      for (const offset of ends) for (const end of once(offset)) ends.add(end);
    }
    return group.operator === "*" || group.operator === "?" ? ends.union(new Set(starts)) : ends;
  }

  private matchGroupOnce(group: GlobGroup, subject: string, start: number): number[] {
    const known = this.groupCache.get(group) ?? new Map<number, number[]>();
    this.groupCache.set(group, known);
    let ends = known.get(start);
    if (ends) return ends;
    const matched = new Set(group.alternatives.flatMap((items) => this.advance(items, subject, [start])));
    ends =
      group.operator === "!" ? this.listBoundaries(subject, start).filter((end) => !matched.has(end)) : [...matched];
    known.set(start, ends);
    return ends;
  }
}

function startsWithDot([first, ...rest]: GlobItem[]): boolean {
  if (first?.kind !== "group") return first?.kind === "text" && first.text.startsWith(".");
  if (first.operator === "!") return false;
  return first.alternatives.some(startsWithDot) || ("?*".includes(first.operator) && startsWithDot(rest));
}

function parseItems(pattern: string, options: GlobOptions, depth: number): GlobItem[] {
  if (depth > MAX_GROUP_DEPTH) throw new ShellError(`a pattern is nested more than ${MAX_GROUP_DEPTH} deep`);
  const items: GlobItem[] = [];
  for (let position = 0; position < pattern.length; ) {
    const { item, end } = parseItem(pattern, position, options, depth);
    const last = items.at(-1);
    if (item.kind === "text" && last?.kind === "text") last.text += item.text;
    else if (item.kind !== "star" || last?.kind !== "star") items.push(item);
    position = end;
  }
  return items;
}

function parseItem(
  pattern: string,
  position: number,
  options: GlobOptions,
  depth: number,
): { item: GlobItem; end: number } {
  const sign = pattern.charAt(position);
  const opensGroup = options.extglob && "?*+@!".includes(sign) && pattern[position + 1] === "(";
  const group = opensGroup ? splitGroup(pattern, position + 2, options) : undefined;
  if (group) {
    const alternatives = group.alternatives.map((text) => parseItems(text, options, depth + 1));
    return { item: { kind: "group", operator: sign, alternatives }, end: group.end };
  }
  if (sign === "*") return { item: { kind: "star" }, end: position + 1 };
  if (sign === "?") return { item: { kind: "one", test: () => true }, end: position + 1 };
  const bracket = sign === "[" ? parseBracket(pattern, position, "glob", options) : undefined;
  if (bracket) return { item: { kind: "one", test: bracket.test }, end: bracket.end };

  const start = sign === "\\" && position + 1 < pattern.length ? position + 1 : position;
  const text = characterAt(pattern, start, options.utf8);
  const item: GlobItem =
    options.ignoreCase && text >= "A"
      ? { kind: "one", test: createLiteralTest(text, options) }
      : { kind: "text", text };
  return { item, end: start + text.length };
}

function splitGroup(
  pattern: string,
  start: number,
  options: MatchOptions,
): { alternatives: string[]; end: number } | undefined {
  const alternatives: string[] = [];
  let from = start;
  let depth = 0;
  for (let position = start; position < pattern.length; position++) {
    const sign = pattern[position];
    if (sign === "\\") position++;
    if (sign === "[") position = (parseBracket(pattern, position, "glob", options)?.end ?? position + 1) - 1;
    if (depth === 0 && (sign === "|" || sign === ")")) {
      alternatives.push(pattern.slice(from, position));
      from = position + 1;
    }
    if (sign === "(") depth++;
    if (sign === ")" && depth-- === 0) return { alternatives, end: position + 1 };
  }
  return undefined;
}

export function createClassTest(name: string): CharacterTest | undefined {
  const members = Object.hasOwn(CHARACTER_CLASSES, name) ? CHARACTER_CLASSES[name] : undefined;
  return members && ((character) => (character.length > 1 || character < "\x80") && members.test(toText(character)));
}

export function createLiteralTest(literal: string, { ignoreCase, utf8 }: MatchOptions): CharacterTest {
  if (!ignoreCase) return (character) => character === literal;
  const lower = changeCase(literal, "lower", utf8);
  return (character) => changeCase(character, "lower", utf8) === lower;
}

/** Reads the `[...]` that opens at `open`, if it is closed. Only a glob knows `!` and backslashes in it. */
export function parseBracket(
  pattern: string,
  open: number,
  kind: "glob" | "regex",
  matching: MatchOptions,
): Bracket | undefined {
  const negated = pattern[open + 1] === "^" || (kind === "glob" && pattern[open + 1] === "!");
  const first = open + (negated ? 2 : 1);
  const tests: CharacterTest[] = [];
  let isMalformed = false;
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
      const test = createClassTest(named[1] ?? "");
      if (test) tests.push(test);
      isMalformed ||= !test;
      position += named[0].length;
      continue;
    }
    const low = take();
    if (pattern[position] === "-" && (pattern[position + 1] ?? "]") !== "]") {
      position++;
      const high = take();
      isMalformed ||= toCodePoint(low) > toCodePoint(high);
      tests.push(createRangeTest(low, high, matching));
    } else {
      tests.push(createLiteralTest(low, matching));
    }
  }
  return {
    test: (character) => tests.some((test) => test(character)) !== negated,
    end: position + 1,
    isMalformed,
  };
}

function createRangeTest(low: string, high: string, { ignoreCase, utf8 }: MatchOptions): CharacterTest {
  const code = (character: string): number =>
    toCodePoint(ignoreCase ? changeCase(character, "lower", utf8) : character);
  const [from, to] = [code(low), code(high)];
  return (character) => from <= code(character) && code(character) <= to;
}
