import { ShellError } from "../state/flow.ts";
import { parseWord, type Segment, textOf } from "../syntax/words.ts";

const MAX_BRACE_WORDS = 1_000_000;
const MAX_BRACES = 1000;

/** Strings hold bytes, so a character from here up can stand for a quoted part or an expansion. */
const FIRST_MASK = 0x100;

/** The words that a word's braces stand for. */
export function expandBraces(segments: Segment[]): Segment[][] {
  if (!segments.some((segment) => typeof segment === "string" && segment.includes("{"))) return [segments];
  const masks = segments.map((segment, index) =>
    typeof segment === "string" ? segment : String.fromCharCode(FIRST_MASK + index),
  );
  const masked = masks.join("");
  if (masked.split("{").length > MAX_BRACES) throw new ShellError(`a word has more than ${MAX_BRACES} braces`);
  const words = expand(masked);
  if (words[0] === masked) return [segments];

  // `$a{b,c}` names the variables ab and ac, so such a word must be read again.
  const mayJoin =
    masked.includes("$") ||
    words.some((word) => word.includes("''")) ||
    segments.some((segment) => typeof segment !== "string" && segment.type === "SimpleExpansion");
  return words.map((word) => {
    const parts = word.split(/([\u0100-\uffff])/).filter((part) => part !== "");
    const unmasked = parts.map((part) => segments[part.charCodeAt(0) - FIRST_MASK] ?? part);
    return (mayJoin && parseWord(unmasked.map(textOf).join(""))) || unmasked;
  });
}

function expand(text: string): string[] {
  for (let open = 0; open < text.length; open++) {
    if (text[open] === "\\") open++;
    else if (text[open] === "{") {
      const group = groupAt(text, open);
      if (!group) continue;
      const tails = expand(text.slice(group.end));
      assertFew(group.items.length * tails.length);
      return group.items.flatMap((item) => tails.map((tail) => text.slice(0, open) + item + tail));
    }
  }
  return [text];
}

function groupAt(text: string, open: number): { items: string[]; end: number } | undefined {
  const cuts = [open];
  let depth = 0;
  for (let position = open + 1; position < text.length; position++) {
    const sign = text[position];
    if (sign === "\\") position++;
    if (sign === "{") depth++;
    if (sign === "," && depth === 0) cuts.push(position);
    if (sign !== "}") continue;
    if (depth > 0) {
      depth--;
    } else if (cuts.length > 1) {
      const alternatives = cuts.map((cut, index) => text.slice(cut + 1, cuts[index + 1] ?? position));
      return { items: alternatives.reduce(addExpanded, []), end: position + 1 };
    } else if (text.slice(open, position).includes("..") || (open === 0 && position === 1)) {
      const items = sequence(text.slice(open + 1, position));
      return items && { items, end: position + 1 };
    }
  }
  return undefined;
}

function addExpanded(items: string[], alternative: string): string[] {
  for (const item of expand(alternative)) assertFew(items.push(item));
  return items;
}

function sequence(text: string): string[] | undefined {
  const found = /^(?:([-+]?\d{1,19})\.\.([-+]?\d{1,19})|([a-z])\.\.([a-z]))(?:\.\.([-+]?\d+))?$/i.exec(text);
  if (!found) return undefined;
  const [, from, to = "", fromLetter = "", toLetter = "", step = "1"] = found;
  if (from === undefined) {
    const codes = count(BigInt(fromLetter.charCodeAt(0)), BigInt(toLetter.charCodeAt(0)), BigInt(step));
    // The backslash between Z and a is taken for a quote, and leaves an empty word.
    return codes.map((code) => String.fromCharCode(Number(code)).replace("\\", "''"));
  }
  const width = /^-?0\d/.test(from) || /^-?0\d/.test(to) ? Math.max(from.length, to.length) : 0;
  const pad = (value: bigint): string =>
    value < 0n ? `-${String(-value).padStart(width - 1, "0")}` : String(value).padStart(width, "0");
  return count(BigInt(from), BigInt(to), BigInt(step)).map(pad);
}

function count(from: bigint, to: bigint, given: bigint): bigint[] {
  const stride = (given < 0n ? -given : given) || 1n;
  const step = from <= to ? stride : -stride;
  const length = Number((to - from) / step) + 1;
  assertFew(length);
  return Array.from({ length }, (_, index) => from + BigInt(index) * step);
}

function assertFew(words: number): void {
  if (words > MAX_BRACE_WORDS) throw new ShellError(`brace expansion makes more than ${MAX_BRACE_WORDS} words`);
}
