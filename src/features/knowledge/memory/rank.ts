import type { Fact } from "./fact.ts";
import { likenesses, type Sources } from "./meaning.ts";
import type { Store } from "./store.ts";
import { tellingTermsOf, termsOf } from "./terms.ts";

/** Of a long query, so much of each end counts. What lies between is mostly something pasted. */
const QUERY_END = 2000;
/** Rarity is judged as if there were this many more facts, since among a few every word looks common. */
const UNSEEN_FACTS = 200;
/** Reciprocal rank fusion's constant. It is small because the lists are short. */
const FUSION = 10;

export interface Standard {
  /** The least keyword score, where a word that no other fact has scores 1. */
  keywords: number;
  /** The least cosine, for a fact that falls short of that. */
  likeness: number;
  /** How long the embedder may take in all. */
  deadlineMs: number;
  /** A query of nothing but common words is still looked for. */
  takesAnyWord: boolean;
}

/** Summed token vectors give low cosines: a fact on the subject often has under 0.3. See scripts/bench/memory-recall.ts. */
export const RECALL: Standard = { keywords: 0.5, likeness: 0.2, deadlineMs: 300, takesAnyWord: false };
export const SEARCH: Standard = { keywords: 0, likeness: 0.15, deadlineMs: 5000, takesAnyWord: true };

/** The facts that meet the standard, best first, and of equals the newer. */
export async function rank(sources: Sources, whole: string, standard: Standard, signal: AbortSignal): Promise<Fact[]> {
  const { store } = sources;
  const query = whole.length > 2 * QUERY_END ? `${whole.slice(0, QUERY_END)}\n${whole.slice(-QUERY_END)}` : whole;
  const telling = tellingTermsOf(query);
  const terms = telling.length === 0 && standard.takesAnyWord ? termsOf(query) : telling;
  const facts = terms.length > 0 ? store.list() : [];
  if (facts.length === 0) return [];

  const deadline = AbortSignal.any([signal, AbortSignal.timeout(standard.deadlineMs)]);
  const byMeaning = await likenesses(sources, facts, terms.join(" "), deadline);
  signal.throwIfAborted();
  const scores = fuse([
    reaching(standard.keywords, keywordScores(store, terms, facts.length)),
    reaching(standard.likeness, byMeaning),
  ]);
  const scoreOf = ({ id }: Fact): number => scores.get(id) ?? 0;
  // Read again: a fact may have been deleted during the wait.
  const found = store.list().filter(scoreOf).reverse();
  return found.sort((a, b) => scoreOf(b) - scoreOf(a));
}

/** The sum of the rarities of the words that a fact shares with the query. */
function keywordScores(store: Store, terms: string[], count: number): Map<string, number> {
  const rarity = (holders: number): number => Math.log(1 + (count + UNSEEN_FACTS) / holders);
  const scores = new Map<string, number>();
  for (const ids of store.holdersOf(terms)) {
    for (const id of ids) scores.set(id, (scores.get(id) ?? 0) + rarity(ids.length) / rarity(1));
  }
  return scores;
}

function reaching(least: number, scores: Map<string, number>): [string, number][] {
  return [...scores].filter(([, score]) => score >= least).sort(([, a], [, b]) => b - a);
}

/** Equal scores share a place. */
function fuse(rankings: [string, number][][]): Map<string, number> {
  const fused = new Map<string, number>();
  for (const ranking of rankings) {
    const places = new Map<number, number>();
    for (const [index, [id, score]] of ranking.entries()) {
      fused.set(id, (fused.get(id) ?? 0) + 1 / (FUSION + places.getOrInsert(score, index)));
    }
  }
  return fused;
}
