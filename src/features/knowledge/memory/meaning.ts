import type { FindEmbedder } from "../../../core/embedder.ts";
import { dot } from "../../../core/embedder.ts";
import { unlessAborted } from "../../../core/waiting.ts";
import type { Fact } from "./fact.ts";
import type { Store } from "./store.ts";
import { tellingTermsOf } from "./terms.ts";

/** Small, since an embedder in this process cannot be stopped in the middle of one. */
const BATCH = 16;

export interface Sources {
  store: Store;
  findEmbedder: FindEmbedder;
}

/**
 * How alike each fact is to the query, by id, as far as that is known when `signal` fires or the embedder fails.
 * Vectors are kept as they are made, so the next call gets further.
 */
export async function likenesses(
  { store, findEmbedder }: Sources,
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
    for (const [id, vector] of store.vectorsBy(embedder.id)) {
      if (vector.length === asked.length) found.set(id, dot(asked, vector));
    }

    const missing = facts.filter(({ id }) => !found.has(id)).reverse();
    while (missing.length > 0) {
      // The deadline is a timer, which needs its turn.
      await new Promise(setImmediate);
      signal.throwIfAborted();
      const batch = missing.splice(0, BATCH);
      const vectors = await embed(batch.map(({ text }) => tellingTermsOf(text).join(" ") || text));
      const embedded = batch.flatMap((fact, index) => (vectors[index] ? [{ fact, vector: vectors[index] }] : []));
      for (const { fact, vector } of embedded) found.set(fact.id, dot(asked, vector));
      store.keepVectors(embedder.id, embedded);
    }
  } catch {
    // Keywords rank the rest.
  }
  return found;
}
