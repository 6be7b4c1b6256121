import { numbered, squeezed } from "./lines.ts";

const MAX_SHOWN = 30;

/** The numbered lines most like `wanted`, to show after a miss. They are never used to make an edit. */
export function nearestLines(lines: string[], wanted: string[]): string | undefined {
  const start = bySharedLines(lines, wanted) ?? bySharedWords(lines, wanted);
  return start === undefined ? undefined : excerpt(lines, start - 2, wanted.length + 4);
}

export function excerpt(lines: string[], start: number, count: number): string {
  const from = Math.max(0, start);
  const shown = lines.slice(from, from + Math.min(count, MAX_SHOWN));
  return shown.map((line, index) => numbered(line, from + index + 1)).join("\n");
}

/** Each line that both have votes, by its length, for the start that would align them. */
function bySharedLines(lines: string[], wanted: string[]): number | undefined {
  const offsets = new Map(wanted.map((line, offset) => [squeezed(line), offset]));
  const votes = new Map<number, number>();
  for (const [index, line] of lines.entries()) {
    const key = squeezed(line);
    const offset = offsets.get(key);
    if (offset === undefined || key.length < 4) continue;
    votes.set(index - offset, (votes.get(index - offset) ?? 0) + key.length);
  }
  return winner(votes);
}

function bySharedWords(lines: string[], wanted: string[]): number | undefined {
  const wordsOf = (line: string): Set<string> => new Set(line.toLowerCase().match(/[\p{L}\p{N}]+/gu));
  const words = wordsOf(wanted.find((line) => wordsOf(line).size > 0) ?? "");
  const scores = lines.entries().map(([index, line]): [number, number] => {
    const own = wordsOf(line);
    const shared = own.intersection(words).size;
    return [index, shared / (own.size + words.size - shared)];
  });
  return winner(scores);
}

function winner(scores: Iterable<[number, number]>): number | undefined {
  let best: [number | undefined, number] = [undefined, 0];
  for (const entry of scores) if (entry[1] > best[1]) best = entry;
  return best[0];
}
