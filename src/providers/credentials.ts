import type { Environment } from "../config/dirs.ts";
import type { ProviderSettings } from "../config/providers.ts";
import { UsageProblem } from "../core/errors.ts";
import type { KeyStore } from "./keys.ts";
import { resolveVendor, VENDORS, type Vendor } from "./vendors.ts";

/** Everything that says which providers there are and how to reach them. */
export interface ProviderSources {
  providers: Record<string, ProviderSettings>;
  env: Environment;
  home: string;
  keys: KeyStore;
}

export interface ApiKey {
  /** Where the user can change it. */
  source: string;
  /** Absent while it is still in the keychain. */
  value?: string;
  read(): Promise<string>;
}

const CREDENTIAL_HEADER = /auth|key|token|secret|cookie/i;

/** Anything shorter is a placeholder such as "ollama", and masking it would garble ordinary text. */
const MIN_SECRET_LENGTH = 12;

/** Every key on offer for a provider. The first wins. */
export function findApiKeys(id: string, settings: ProviderSettings, { env, keys }: ProviderSources): ApiKey[] {
  const written = [
    { value: settings.api_key?.trim(), source: `api_key under [providers.${id}]` },
    ...resolveVendor(id, settings).keyVariables.map((name) => ({ value: env[name]?.trim(), source: name })),
  ];
  const found = written.flatMap(({ value, source }): ApiKey[] =>
    value ? [{ value, source, read: async () => value }] : [],
  );
  const stored = keys.find(id);
  if (!stored) return found;
  return [
    ...found,
    { source: `the key stored by \`bmo auth ${id}\``, value: stored.value, read: () => keys.read(stored) },
  ];
}

export function describeKeyPlaces(id: string, vendor: Vendor): string {
  const places = [...vendor.keyVariables.slice(0, 1), `api_key under [providers.${id}] in bmo.toml`];
  return [...places, `run \`bmo auth ${id}\``].join(", or ");
}

export function validateApiKey(value: string, source: string): void {
  if (!/[^ -~]/.test(value)) return;
  throw new UsageProblem(`${source} holds a line break or another character that no key has. Copy it again.`);
}

/** The header in which this kind of provider takes a key. Vertex takes access tokens and Google API keys. */
export function toKeyHeader({ type }: Vendor, key: string): [string, string] {
  if (type === "azure") return ["api-key", key];
  if (type === "gemini" || (type === "vertex" && /^(AIza|AQ\.)/.test(key))) return ["x-goog-api-key", key];
  return ["authorization", `Bearer ${key}`];
}

/** The credentials among a provider's own headers, without their scheme. */
export function findHeaderSecrets(settings: ProviderSettings): string[] {
  return Object.entries(settings.headers ?? {})
    .filter(([name]) => CREDENTIAL_HEADER.test(name))
    .map(([, value]) => value.trim().replace(/^(bearer|basic)\s+/i, ""));
}

/** The variables that hold provider keys, whatever they are called, and the keys themselves. */
export function findProviderSecrets({ providers, env, keys }: ProviderSources): {
  variables: string[];
  values: string[];
} {
  const usual = [...VENDORS.values()].flatMap((vendor) => [...vendor.keyVariables, ...(vendor.secretVariables ?? [])]);
  const configured = Object.values(providers).flatMap((settings) => [settings.api_key, ...findHeaderSecrets(settings)]);
  const found = [...configured, ...usual.map((name) => env[name]), ...keys.list().map((key) => key.value)];
  const values = new Set(found.map((key) => key?.trim() ?? "").filter((key) => key.length >= MIN_SECRET_LENGTH));
  const others = Object.keys(env).filter((name) => values.has(env[name]?.trim() ?? ""));
  return { variables: [...new Set([...usual, ...others])], values: [...values] };
}
