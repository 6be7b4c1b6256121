import type { ProviderSettings } from "../config/providers.ts";
import { UsageProblem } from "../core/errors.ts";
import { type Vendor, vendorOf } from "./vendors.ts";
import { WIRES, type Wire } from "./wire.ts";

export type Environment = Record<string, string | undefined>;

/** A provider that has all it needs to be asked. */
export interface Provider {
  id: string;
  vendor: Vendor;
  settings: ProviderSettings;
  loadWire: () => Promise<Wire>;
  baseUrl: string;
  key?: Setting;
  /** The credential and the user's own headers. */
  headers: Headers;
}

/** A value, and the place where the user can change it. */
interface Setting {
  value: string;
  source: string;
}

const CREDENTIAL_HEADER = /auth|key|token|secret|cookie/i;

/** Joins a vendor's row, the user's settings and the environment, or says what is missing. */
export function resolveProvider(id: string, settings: ProviderSettings, env: Environment): Provider {
  const vendor = vendorOf(id, settings);
  const loadWire = WIRES[vendor.type];
  if (!loadWire) {
    throw new UsageProblem(
      `This version of bmo does not speak the ${vendor.type} API. Use the model through openrouter, or set ` +
        `type = "openai-compat" and the base_url of a Chat Completions endpoint under [providers.${id}].`,
    );
  }
  const baseUrl = baseUrlOf(id, vendor, settings, env);
  const key = keyOf(id, settings, env);
  if (!key && !vendor.keyless) throw new UsageProblem(`The provider ${id} has no key. Set ${keyPlaces(id, vendor)}.`);
  return { id, vendor, settings, loadWire, baseUrl, key, headers: headersOf(id, key, settings) };
}

export function keyOf(id: string, settings: ProviderSettings, env: Environment): Setting | undefined {
  const candidates = [
    { value: settings.api_key?.trim(), source: `api_key under [providers.${id}]` },
    ...vendorOf(id, settings).keyVariables.map((name) => ({ value: env[name]?.trim(), source: name })),
  ];
  return candidates.find((candidate): candidate is Setting => Boolean(candidate.value));
}

export function keyPlaces(id: string, vendor: Vendor): string {
  return [...vendor.keyVariables.slice(0, 1), `api_key under [providers.${id}] in bmo.toml`].join(", or ");
}

/** The credentials among a provider's own headers, without their scheme. */
export function headerSecrets(settings: ProviderSettings): string[] {
  return Object.entries(settings.headers ?? {})
    .filter(([name]) => CREDENTIAL_HEADER.test(name))
    .map(([, value]) => value.trim().replace(/^(bearer|basic)\s+/i, ""));
}

function baseUrlOf(id: string, vendor: Vendor, settings: ProviderSettings, env: Environment): string {
  const inherited = vendor.baseUrlVariable && env[vendor.baseUrlVariable]?.trim();
  const address = settings.base_url || inherited || vendor.baseUrl;
  if (!address) throw new UsageProblem(`The provider ${id} has no address. Set base_url under [providers.${id}].`);
  const source = settings.base_url ? `base_url under [providers.${id}]` : vendor.baseUrlVariable;
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) throw new UsageProblem(`${source} must be an http:// or https:// URL.`);
  if (url.username || url.password) {
    throw new UsageProblem(`${source} holds a login. Send it through api_key or headers under [providers.${id}].`);
  }
  return url.href;
}

function headersOf(id: string, key: Setting | undefined, settings: ProviderSettings): Headers {
  const headers = new Headers();
  if (key) {
    if (/[^ -~]/.test(key.value)) {
      throw new UsageProblem(`${key.source} holds a line break or another character that no key has. Copy it again.`);
    }
    headers.set("authorization", `Bearer ${key.value}`);
  }
  for (const [name, value] of Object.entries(settings.headers ?? {})) {
    try {
      headers.set(name, value.trim());
    } catch {
      // The runtime's own message would quote the value, which may be a key.
      throw new UsageProblem(`The header ${JSON.stringify(name)} of [providers.${id}] is not valid HTTP. Correct it.`);
    }
  }
  return headers;
}
