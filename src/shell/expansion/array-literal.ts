import type { Word } from "unbash";
import type { ArrayElement } from "../state/assignment.ts";
import type { ShellState } from "../state/shell.ts";
import { type Segment, segmentsOf } from "../syntax/words.ts";
import { expandBraces } from "./braces.ts";
import { joinPieces } from "./pieces.ts";
import { expandAssigned, expandSegments, expandString, expandWords } from "./words.ts";

interface Keyed {
  key: Segment[];
  append: boolean;
  value: Segment[];
}

/** Expands the words of `(...)`. For an associative array, words without `[key]=` alternate as keys and values. */
export async function expandArrayLiteral(
  shell: ShellState,
  words: readonly Word[],
  isAssociative: boolean,
): Promise<ArrayElement[]> {
  if (isAssociative && words[0] && !splitKeyed(words[0])) return expandPairs(shell, words);
  const elements: ArrayElement[] = [];
  for (const word of words) {
    const keyed = splitKeyed(word);
    if (keyed && (isAssociative || expandBraces(keyed.value).length === 1)) {
      const subscript = await expandWithoutTilde(shell, keyed.key);
      const value = await (isAssociative ? expandWithoutTilde : expandAssigned)(shell, keyed.value);
      elements.push({ subscript, append: keyed.append, value });
    } else {
      for (const value of await expandWords(shell, [word], false)) elements.push({ value });
    }
  }
  return elements;
}

/** A tilde counts only at the start of a word, where this puts an empty segment. */
async function expandWithoutTilde(shell: ShellState, segments: Segment[]): Promise<string> {
  return joinPieces(await expandSegments(shell, ["", ...segments], { quoting: "none" }));
}

async function expandPairs(shell: ShellState, words: readonly Word[]): Promise<ArrayElement[]> {
  const texts: string[] = [];
  for (const word of words) texts.push(await expandString(shell, word));
  return texts.flatMap((subscript, index) => (index % 2 === 0 ? [{ subscript, value: texts[index + 1] ?? "" }] : []));
}

/** Takes `[key]=value` apart. */
function splitKeyed(word: Word): Keyed | undefined {
  if (!word.text.startsWith("[")) return undefined;
  const segments = segmentsOf(word);
  let depth = 0;
  for (const [position, segment] of segments.entries()) {
    if (typeof segment !== "string") continue;
    for (const { 0: sign, index } of segment.matchAll(/\\.|[[\]]/gs)) {
      depth += Number(sign === "[") - Number(sign === "]");
      if (depth > 0) continue;
      const operator = /^\+?=/.exec(segment.slice(index + 1))?.[0];
      if (!operator) return undefined;
      const [opening, ...key] = [...segments.slice(0, position), segment.slice(0, index)];
      const value = [segment.slice(index + 1 + operator.length), ...segments.slice(position + 1)];
      return { key: [String(opening).slice(1), ...key], append: operator === "+=", value };
    }
  }
  return undefined;
}
