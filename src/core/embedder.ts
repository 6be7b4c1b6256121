// The embedder that semantic search provides and memory uses.

/** Turns texts into vectors of length 1, whose dot product says how alike their meanings are. */
export interface Embedder {
  /** Vectors of two ids cannot be compared. */
  id: string;
  embed(texts: string[], signal: AbortSignal): Promise<Float32Array[]>;
}

/** Finds an embedder in this process, if a model is already on disk. It never downloads one. */
export type FindEmbedder = () => Promise<Embedder | undefined>;

export function dot(one: Float32Array, other: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < one.length; at++) sum += (one[at] as number) * (other[at] as number);
  return sum;
}
