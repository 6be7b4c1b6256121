// This file counts tokens and imitates a provider's prompt cache.

import { digest } from "./rules.ts";

const TOKENS_PER_IMAGE = 1500;

/** Four characters count as a token, and an image has a flat rate. */
export function tokensOf(value: unknown): number {
  let images = 0;
  const json = JSON.stringify(value ?? "", (_key, part) => {
    if (!["image", "image_url", "input_image"].includes(part?.type) && !part?.inlineData) return part;
    images++;
    return null;
  });
  return Math.ceil(json.length / 4) + images * TOKENS_PER_IMAGE;
}

/** The cache remembers whole prompts. A later one reads from the cache only if it extends one of them exactly. */
export class PromptCache {
  readonly #prompts = new Set<string>();

  /** Stores the prompt, and returns how many of its tokens were there already. */
  use(model: string, segments: unknown[]): number {
    let prefix = model;
    let tokens = 0;
    let cached = 0;
    for (const segment of segments) {
      prefix = digest(prefix, segment);
      tokens += tokensOf(segment);
      if (this.#prompts.has(prefix)) cached = tokens;
    }
    this.#prompts.add(prefix);
    return cached;
  }
}
