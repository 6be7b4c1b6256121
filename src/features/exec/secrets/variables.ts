import { findSecretParts } from "../../../config/secrets.ts";
import type { Mask, MaskedEnv } from "../../../core/mask.ts";
import { findSecrets } from "../../../policy/secret-scan.ts";

export function veil(env: Record<string, string>, mask: Mask): MaskedEnv {
  const veiled = { ...env };
  const secrets: Record<string, string> = {};
  const standIns = new Map<string, string>();
  for (const [name, value] of Object.entries(env)) {
    const byName = findSecretParts(name, value);
    const byContent = byName.length > 0 ? [] : findSecrets(`${name}=${value}`).map((found) => found.value);
    for (const part of byContent) mask.add({ name, value: part });
    for (const part of [...byName, ...byContent]) {
      // It is shown as the mask, has the secret's length, and holds nothing that a shell or a URL gives a meaning.
      const standIn = `masked${standIns.size}_`.padEnd(part.length, "x");
      mask.add({ name, value: standIn });
      standIns.set(standIn, part);
      veiled[name] = (veiled[name] ?? "").replaceAll(part, () => standIn);
      secrets[name] = value;
    }
  }
  const unveil = (text: string): string =>
    standIns.entries().reduce((result, [standIn, part]) => result.replaceAll(standIn, () => part), text);
  return { env: veiled, secrets, unveil };
}
