import type { Scores } from "./corpus/store.ts";

/** How many chunks keywords and vectors each put forward. */
export const CANDIDATES = 100;

/** Rarer than this, a word is no more telling. */
const MAX_RARITY = 5;

export function rarityOf(chunksWithWord: number, chunks: number): number {
  return Math.min(MAX_RARITY, Math.log((chunks + 1) / (chunksWithWord + 0.5)));
}

/** Chunk ids, best first. Each way of scoring has one vote: 1 for its best chunk, down to 0 for its last candidate. */
export function fuse(...votes: Scores[]): number[] {
  const totals: Scores = new Map();
  for (const scores of votes) {
    const sorted = [...scores.values()].sort((a, b) => b - a);
    const [top = 0, floor = 0] = [sorted[0], sorted[CANDIDATES - 1]];
    for (const [id, score] of scores) {
      totals.set(id, (totals.get(id) ?? 0) + (top > floor ? Math.max(0, score - floor) / (top - floor) : 0));
    }
  }
  return [...totals].sort((a, b) => b[1] - a[1]).map(([id]) => id);
}
