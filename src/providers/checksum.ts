/** Tells texts apart. It is quick enough for every request, and no defence against forgery. */
export function computeChecksum(text: string): string {
  return Bun.hash(text).toString(36);
}
