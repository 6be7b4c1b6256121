// Makes up a value from a seed, so that no test's source holds anything that looks like a secret.
import { createHash } from "node:crypto";

export function madeUp(seed: string, length: number): string {
  return createHash("sha512").update(seed).digest("base64").replace(/\W/g, "").slice(0, length);
}
