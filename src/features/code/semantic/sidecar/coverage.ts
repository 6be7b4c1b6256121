import { dot } from "../../../../core/embedder.ts";
import type { Scores, Store } from "../corpus/store.ts";
import type { Bag, Model } from "../model/model.ts";

/** What a match in a chunk's path or name adds to one anywhere in it. */
const TITLE_BONUS = 0.5;

/**
 * Meets each token of the query with the closest one in each chunk. One vector for a whole chunk blurs its words,
 * and keywords miss synonyms: this does neither, but is only affordable for a few chunks.
 */
export function coverageOf(query: Bag, ids: Iterable<number>, store: Store, model: Model): Scores {
  const unit = (token: number): Float32Array => model.vectorOf(new Map([[token, 1]]));
  const wanted = [...query.keys()].map(unit);
  const weights = [...query.values()];
  const likenesses = new Map<number, number[]>();

  function closest(words: string[]): number[] {
    const best = weights.map(() => 0);
    for (const word of new Set(words)) {
      for (const token of model.tokensOf(word)) {
        let row = likenesses.get(token);
        if (!row) {
          const vector = unit(token);
          row = wanted.map((each) => dot(each, vector));
          likenesses.set(token, row);
        }
        for (let at = 0; at < row.length; at++) best[at] = Math.max(best[at] as number, row[at] as number);
      }
    }
    return best;
  }

  const weigh = (best: number[]): number => best.reduce((sum, each, at) => sum + each * (weights[at] ?? 0), 0);
  const scores: Scores = new Map();
  for (const id of ids) {
    const { title = [], body = [] } = store.wordsOf(id) ?? {};
    scores.set(id, weigh(closest([...title, ...body])) + TITLE_BONUS * weigh(closest(title)));
  }
  return scores;
}
