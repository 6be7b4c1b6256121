import { ShellError } from "../state/flow.ts";
import { remembering } from "../syntax/words.ts";
import { characterAt, characterWidth } from "../text/bytes.ts";
import { type CharacterTest, literalTest, type Matching, parseBracket } from "./bracket.ts";

const MAX_GROUP_DEPTH = 100;

export interface GlobOptions extends Matching {
  extglob: boolean;
}

interface Group {
  kind: "group";
  operator: string;
  alternatives: Item[][];
}

type Item = { kind: "text"; text: string } | { kind: "one"; test: CharacterTest } | { kind: "star" } | Group;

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

const compiled = remembering((key: string): Glob => {
  const [utf8, ignoreCase, extglob] = [key[0] === "1", key[1] === "1", key[2] === "1"];
  return new Glob(key.slice(3), { utf8, ignoreCase, extglob });
});

export function compileGlob(pattern: string, { utf8, ignoreCase, extglob }: GlobOptions): Glob {
  return compiled(`${Number(utf8)}${Number(ignoreCase)}${Number(extglob)}${pattern}`);
}

/**
 * A shell pattern. Matching carries along the set of offsets that the pattern so far can reach, in place of
 * backtracking, so no pattern takes exponential time.
 */
export class Glob {
  private readonly items: Item[];
  private readonly beforeStar: Item[] | undefined;
  private readonly utf8: boolean;
  /** Where one round of a group leads from an offset, for the subject at hand. */
  private readonly rounds = new Map<Group, Map<number, number[]>>();

  constructor(pattern: string, options: GlobOptions) {
    this.items = parseItems(pattern, options, 0);
    const open = this.items.findIndex(({ kind }) => kind === "star" || kind === "group");
    this.beforeStar = this.items[open]?.kind === "star" ? this.items.slice(0, open) : undefined;
    this.utf8 = options.utf8;
  }

  /** Whether it names a leading dot outright, as it must to match a hidden file. */
  get startsWithDot(): boolean {
    return startsWithDot(this.items);
  }

  matches(subject: string): boolean {
    return this.ends(subject, 0).at(-1) === subject.length;
  }

  /** Every offset, in rising order, at which a match that begins at `start` can end. */
  ends(subject: string, start: number): number[] {
    const ends = this.advance(this.items, subject, [start]);
    if (this.rounds.size > 0) this.rounds.clear();
    return ends;
  }

  /** Whether matching from `start` gets as far as a `*`. If it fails all the same, it fails from every later offset. */
  reachesStar(subject: string, start: number): boolean {
    return this.beforeStar !== undefined && this.advance(this.beforeStar, subject, [start]).length > 0;
  }

  /** The offsets from `start` on that lie between characters, and the end. */
  boundaries(subject: string, start: number): number[] {
    const offsets = [];
    for (let offset = start; offset <= subject.length; offset += characterWidth(subject, offset, this.utf8)) {
      offsets.push(offset);
    }
    return offsets;
  }

  private advance(items: Item[], subject: string, starts: number[]): number[] {
    let offsets = starts;
    for (const item of items) {
      if (offsets.length === 0) break;
      offsets = this.step(item, subject, offsets);
    }
    return offsets;
  }

  private step(item: Item, subject: string, starts: number[]): number[] {
    if (item.kind === "star") return this.boundaries(subject, starts[0] ?? 0);
    if (item.kind === "group") return [...this.group(item, subject, starts)].sort((left, right) => left - right);
    const ends = [];
    for (const start of starts) {
      const text = item.kind === "text" ? item.text : characterAt(subject, start, this.utf8);
      const fits = item.kind === "text" ? subject.startsWith(text, start) : text !== "" && item.test(text);
      if (fits) ends.push(start + text.length);
    }
    return ends;
  }

  private group(group: Group, subject: string, starts: number[]): Set<number> {
    const once = (start: number): number[] => this.round(group, subject, start);
    const ends = new Set(starts.flatMap(once));
    if (group.operator === "*" || group.operator === "+") {
      for (const offset of ends) for (const end of once(offset)) ends.add(end);
    }
    return group.operator === "*" || group.operator === "?" ? ends.union(new Set(starts)) : ends;
  }

  private round(group: Group, subject: string, start: number): number[] {
    const known = this.rounds.get(group) ?? new Map<number, number[]>();
    this.rounds.set(group, known);
    let ends = known.get(start);
    if (ends) return ends;
    const matched = new Set(group.alternatives.flatMap((items) => this.advance(items, subject, [start])));
    ends = group.operator === "!" ? this.boundaries(subject, start).filter((end) => !matched.has(end)) : [...matched];
    known.set(start, ends);
    return ends;
  }
}

function startsWithDot([first, ...rest]: Item[]): boolean {
  if (first?.kind !== "group") return first?.kind === "text" && first.text.startsWith(".");
  if (first.operator === "!") return false;
  return first.alternatives.some(startsWithDot) || ("?*".includes(first.operator) && startsWithDot(rest));
}

function parseItems(pattern: string, options: GlobOptions, depth: number): Item[] {
  if (depth > MAX_GROUP_DEPTH) throw new ShellError(`a pattern is nested more than ${MAX_GROUP_DEPTH} deep`);
  const items: Item[] = [];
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
): { item: Item; end: number } {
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
  const item: Item =
    options.ignoreCase && text >= "A" ? { kind: "one", test: literalTest(text, options) } : { kind: "text", text };
  return { item, end: start + text.length };
}

function splitGroup(
  pattern: string,
  start: number,
  options: Matching,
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
