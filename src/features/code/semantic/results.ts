import { join } from "node:path";
import { shorten } from "../../../core/format.ts";
import type { Sources } from "./corpus/indexer.ts";
import { readSource } from "./corpus/reading.ts";
import type { Spot } from "./corpus/store.ts";
import { wordsOf } from "./words.ts";

const EXCERPT_LINES = 8;
const MAX_LINE_LENGTH = 160;

export interface Result {
  path: string;
  start: number;
  end: number;
  /** Its most telling lines. */
  excerpt: { line: number; text: string }[];
}

/** The first spots whose files are still as they were indexed, and the files that are not. */
export function resultsAt(
  spots: Spot[],
  limit: number,
  words: string[],
  { rules, mask, ownFiles }: Sources,
): { results: Result[]; stale: Set<string> } {
  const stale = new Set<string>();
  const read = new Map<string, ReturnType<typeof readSource>>();
  const results: Result[] = [];
  for (const { path, start, end, hash } of spots) {
    if (results.length === limit) break;
    const file = join(rules.root, path);
    const source = read.get(path) ?? readSource(file, mask, ownFiles.encodings.of(file));
    read.set(path, source);
    if (source.hash !== hash) {
      stale.add(path);
      continue;
    }
    // A long line is several chunks.
    const shown = ownFiles.show(file);
    if (results.some((result) => result.path === shown && result.start === start)) continue;
    const lines = source.text.split(/\r?\n/, end).slice(start - 1);
    results.push({ path: shown, start, end, excerpt: excerptOf(lines, start, words) });
  }
  return { results, stale };
}

/** The first line, those that hold most of the query's words, and then the earliest. */
function excerptOf(lines: string[], start: number, words: string[]): Result["excerpt"] {
  const weighed = lines.flatMap((text, index) => {
    const own = new Set(wordsOf(text));
    const weight = index === 0 ? Number.POSITIVE_INFINITY : words.filter((word) => own.has(word)).length;
    return own.size > 0 ? [{ line: start + index, text, weight }] : [];
  });
  return weighed
    .sort((a, b) => b.weight - a.weight)
    .slice(0, EXCERPT_LINES)
    .sort((a, b) => a.line - b.line)
    .map(({ line, text }) => ({ line, text: shorten(fromMatch(text.trimEnd(), words), MAX_LINE_LENGTH) }));
}

/** A long line from just before the stretch that holds most of the query's words. */
function fromMatch(line: string, words: string[]): string {
  let best = { start: 0, weight: 0 };
  for (let start = 0; start < line.length; start += MAX_LINE_LENGTH / 2) {
    const weight = countIn(line.slice(start, start + MAX_LINE_LENGTH), words);
    if (weight > best.weight) best = { start, weight };
  }
  return best.start === 0 ? line : `…${line.slice(best.start).toWellFormed()}`;
}

function countIn(text: string, words: string[]): number {
  return new Set(wordsOf(text)).intersection(new Set(words)).size;
}
