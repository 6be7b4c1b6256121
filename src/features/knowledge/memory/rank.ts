// Ranks facts for a query, by shared keywords and by the similarity of their embeddings.
import { dot, type FindEmbedder } from "../../../core/embedder.ts";
import { unlessAborted } from "../../../core/waiting.ts";
import type { Fact } from "./fact.ts";
import type { FactStore } from "./store.ts";
import { extractKeyTerms, extractTerms } from "./terms.ts";

/** Only this many characters at each end of a long query count. What lies between is mostly something pasted. */
const QUERY_END = 2000;
/** Rarity is judged as if there were this many more facts, since among a few every word looks common. */
const UNSEEN_FACTS = 200;
/** This is the constant of reciprocal rank fusion. It is small because the lists are short. */
const FUSION = 10;

interface RankCriteria {
  /** This is the least keyword score, where a word that no other fact has scores 1. */
  keywords: number;
  /** This is the least cosine, for a fact that falls short on keywords. */
  similarity: number;
  /** The embedder may take this long in all. */
  deadlineMs: number;
  /** A query of nothing but common words is still looked for. */
  takesAnyWord: boolean;
}

/** Summed token vectors give low cosines: a fact on the subject often has under 0.3. See scripts/bench/memory-recall.ts. */
export const RECALL: RankCriteria = { keywords: 0.5, similarity: 0.2, deadlineMs: 300, takesAnyWord: false };
export const SEARCH: RankCriteria = { keywords: 0, similarity: 0.15, deadlineMs: 5000, takesAnyWord: true };

/** A batch is small, since an embedder in this process cannot be stopped in the middle of one. */
const BATCH = 16;

export interface RankSources {
  store: FactStore;
  findEmbedder: FindEmbedder;
}

/** Finds the facts that meet the criteria, best first. Of two equals, the newer comes first. */
export async function rankFacts(
  sources: RankSources,
  whole: string,
  criteria: RankCriteria,
  signal: AbortSignal,
): Promise<Fact[]> {
  const { store } = sources;
  const query = whole.length > 2 * QUERY_END ? `${whole.slice(0, QUERY_END)}\n${whole.slice(-QUERY_END)}` : whole;
  const keywords = extractKeyTerms(query);
  const terms = keywords.length === 0 && criteria.takesAnyWord ? extractTerms(query) : keywords;
  const facts = terms.length > 0 ? store.list() : [];
  if (facts.length === 0) return [];

  const deadline = AbortSignal.any([signal, AbortSignal.timeout(criteria.deadlineMs)]);
  const byMeaning = await scoreSimilarity(sources, facts, terms.join(" "), deadline);
  signal.throwIfAborted();
  const scores = fuse([
    rankAbove(criteria.keywords, scoreKeywords(store, terms, facts.length)),
    rankAbove(criteria.similarity, byMeaning),
  ]);
  const getScore = ({ id }: Fact): number => scores.get(id) ?? 0;
  // The facts are read again, since one may have been deleted during the wait.
  const found = store.list().filter(getScore).reverse();
  return found.sort((a, b) => getScore(b) - getScore(a));
}

/** Scores each fact by the sum of the rarities of the words that it shares with the query. */
function scoreKeywords(store: FactStore, terms: string[], count: number): Map<string, number> {
  const rarity = (matches: number): number => Math.log(1 + (count + UNSEEN_FACTS) / matches);
  const scores = new Map<string, number>();
  for (const ids of store.findByTerms(terms)) {
    for (const id of ids) scores.set(id, (scores.get(id) ?? 0) + rarity(ids.length) / rarity(1));
  }
  return scores;
}

function rankAbove(least: number, scores: Map<string, number>): [string, number][] {
  return [...scores].filter(([, score]) => score >= least).sort(([, a], [, b]) => b - a);
}

/** Combines rankings by reciprocal rank fusion. Equal scores share a place. */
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

/**
 * Scores how alike each fact is to the query, as far as that is known when `signal` fires or the embedder fails.
 * Vectors are kept as they are made, so the next call gets further.
 */
async function scoreSimilarity(
  { store, findEmbedder }: RankSources,
  facts: Fact[],
  query: string,
  signal: AbortSignal,
): Promise<Map<string, number>> {
  const found = new Map<string, number>();
  try {
    const embedder = await unlessAborted(findEmbedder(), signal);
    if (!embedder) return found;
    const embed = (texts: string[]): Promise<Float32Array[]> => unlessAborted(embedder.embed(texts, signal), signal);
    const [asked] = await embed([query]);
    if (!asked) return found;
    for (const [id, vector] of store.readVectors(embedder.id)) {
      if (vector.length === asked.length) found.set(id, dot(asked, vector));
    }

    const missing = facts.filter(({ id }) => !found.has(id)).reverse();
    while (missing.length > 0) {
      // The deadline is a timer, which needs its turn.
      await new Promise(setImmediate);
      signal.throwIfAborted();
      const batch = missing.splice(0, BATCH);
      const vectors = await embed(batch.map(({ text }) => extractKeyTerms(text).join(" ") || text));
      const embedded = batch.flatMap((fact, index) => (vectors[index] ? [{ fact, vector: vectors[index] }] : []));
      for (const { fact, vector } of embedded) found.set(fact.id, dot(asked, vector));
      store.saveVectors(embedder.id, embedded);
    }
  } catch {
    // Keywords rank the rest.
  }
  return found;
}
