import type { Image, Message } from "../core/message.ts";
import { computeChecksum } from "./checksum.ts";

export type ImageId = string;

/** Each guess costs a request, though a rejected one is not billed. */
const MAX_SINGLE_GUESSES = 3;

export function computeImageId(image: Image): ImageId {
  return computeChecksum(image.base64);
}

export function listImageIds(messages: readonly Message[]): ImageId[] {
  const parts = messages.flatMap((message) => (message.role === "assistant" ? [] : message.content));
  return [...new Set(parts.filter((part) => part.type === "image").map(computeImageId))];
}

/**
 * A server that rejects an image seldom says which. These are the sets to try leaving out, the least loss first:
 * one that it has never taken, those from before the latest step, all that it has never taken, and all.
 */
export function listSuspectImages(
  messages: readonly Message[],
  taken: Set<ImageId>,
  refused: Set<ImageId>,
): ImageId[][] {
  const sent = listImageIds(messages).filter((id) => !refused.has(id));
  const untried = sent.filter((id) => !taken.has(id));
  const latest = listImageIds(messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1));
  const singles = untried.slice(-MAX_SINGLE_GUESSES).map((id) => [id]);
  const guesses = [...singles, untried.filter((id) => !latest.includes(id)), untried, sent];
  return [...new Map(guesses.filter((ids) => ids.length > 0).map((ids) => [ids.join(), ids])).values()];
}
