import type { Choice } from "../core/operation.ts";

/** A provider that a newcomer can choose, and what it needs from them. */
export interface ProviderOffer extends Choice {
  /** Where its server is expected, if the user runs it. */
  address?: string;
  /** What to ask, if it takes a key. */
  key_question?: string;
  /** What to do, if bmo cannot set it up. */
  pointer?: string;
}
