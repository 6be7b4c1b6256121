import type { Secret } from "../core/mask.ts";
import type { Environment } from "./dirs.ts";

/** The values to mask: those of variables that are named like secrets, and the providers' keys. */
export function secretsIn(env: Environment, providerKeys: string[]): Secret[] {
  const isSecret = (name: string, value: string): boolean =>
    /_(TOKEN|SECRET|KEY)$/i.test(name) || providerKeys.includes(value.trim());
  const named = Object.entries(env).flatMap(([name, value]) =>
    value && isSecret(name, value) ? [{ name, value }] : [],
  );
  return [...named, ...providerKeys.map((value) => ({ name: "api_key", value }))];
}
