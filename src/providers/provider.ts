// Resolves a provider: joins a vendor's defaults, the user's settings and the environment into an address and a way to
// authorize requests.
import type { ProviderSettings } from "../config/agent-settings.ts";
import type { Environment } from "../config/dirs.ts";
import { findNamedProxy } from "../config/proxy.ts";
import { getErrorMessage, Problem, UsageProblem } from "../core/errors.ts";
import { isLoopback } from "../core/network.ts";
import {
  type Cloud,
  findCloudCredentials,
  isCloud,
  orderVariables,
  type RequestSigner,
  resolveCloud,
} from "./clouds/cloud.ts";
import {
  describeKeyPlaces,
  findApiKeys,
  findHeaderSecrets,
  type ProviderSources,
  toKeyHeader,
  validateApiKey,
} from "./credentials.ts";
import { ProviderProblem, sanitizeServerText } from "./failures.ts";
import { resolveVendor, VENDORS, type Vendor } from "./vendors.ts";

export interface OutgoingRequest {
  url: URL;
  method: string;
  headers: Headers;
  body?: string;
}

/** This is a provider that has everything it needs to take requests. */
export interface Provider {
  id: string;
  vendor: Vendor;
  settings: ProviderSettings;
  baseUrl: string;
  /** This is true for a built-in local server at a loopback address. */
  isLocal: boolean;
  /** Code that is meant for a model on the user's machine must not leave it for a proxy. */
  skipsProxy: boolean;
  cloud?: Cloud;
  /** This tells the user where the credential comes from. */
  credentialSource?: string;
  /** Reads the key from the keychain, if that is where it is. */
  unlock(): Promise<unknown>;
  /** Adds the credential and the user's own headers. */
  authorize: RequestSigner;
  /** Lists the values to mask when a server's message is quoted. */
  secrets(): string[];
}

export type SettingsByProvider = Map<string, ProviderSettings>;

/** Lists every provider by its id in lower case: the built-in ones, then the user's own. */
export function listProviders({ providers }: ProviderSources): SettingsByProvider {
  const known: SettingsByProvider = new Map([...VENDORS.keys()].map((id) => [id, { models: {} }]));
  const spellings = Map.groupBy(Object.keys(providers), (id) => id.toLowerCase());
  for (const [written, settings] of Object.entries(providers)) {
    const [first, second] = spellings.get(written.toLowerCase()) ?? [];
    if (second) throw new UsageProblem(`[providers.${first}] and [providers.${second}] are one provider. Keep one.`);
    known.set(written.toLowerCase(), settings);
  }
  return known;
}

export function parseProviderId(name: string): string {
  return (name.split("/")[0] ?? "").trim().toLowerCase();
}

/** Resolves a provider, or throws a problem that says what is missing. It contacts nothing. */
export function resolveProvider(
  id: string,
  settings: ProviderSettings,
  sources: ProviderSources,
  model = "",
): Provider {
  const vendor = resolveVendor(id, settings);
  const cloud = isCloud(vendor) ? resolveCloud(id, vendor, settings, sources, model) : undefined;
  const variables = orderVariables(model, vendor.baseUrlVariables ?? []);
  const baseUrl = resolveBaseUrl(id, settings, variables, sources.env, cloud?.baseUrl ?? vendor.baseUrl);
  const [key] = findApiKeys(id, settings, sources);
  if (key?.value) validateApiKey(key.value, key.source);
  if (!key && !cloud && !vendor.keyless)
    throw new UsageProblem(`The provider ${id} has no key. Set ${describeKeyPlaces(id, vendor)}.`);
  const ownHeaders = buildHeaders(id, vendor, settings, sources.env);
  const cloudAuth = key || ownHeaders.has("authorization") ? undefined : cloud;
  const address = new URL(baseUrl);
  const isHere = isLoopback(address.hostname);
  // Only the built-in local servers, such as Ollama, have a path at which to ask for the context window.
  const isLocal = isHere && vendor.windowPath !== undefined;
  let sentKey = "";
  let signer: Promise<RequestSigner> | undefined;

  async function authorize(request: OutgoingRequest): Promise<void> {
    if (key) {
      sentKey = await key.read();
      request.headers.set(...toKeyHeader(vendor, sentKey));
    }
    for (const [name, value] of ownHeaders) request.headers.set(name, value);
    if (!cloudAuth) return;
    signer ??= cloudAuth.loadSigner();
    await (await signer)(request);
  }

  const provider: Provider = {
    id,
    vendor,
    settings,
    baseUrl,
    isLocal,
    skipsProxy: isLocal || (isHere && !findNamedProxy(address, sources.env)),
    cloud,
    credentialSource: key?.source ?? findCloudCredentials(vendor, settings, sources)[0],
    unlock: async () => key?.read(),
    authorize: (request) =>
      authorize(request).catch((error: unknown) => {
        const reason =
          error instanceof Problem
            ? error.message.replace(/\.$/, "")
            : `${id} got no credentials: ${sanitizeServerText(getErrorMessage(error), provider)}`;
        throw new ProviderProblem("fatal", reason, cloudAuth?.advice ?? "Nothing was sent.");
      }),
    secrets: () => [sentKey, ...findHeaderSecrets(settings)],
  };
  return provider;
}

function resolveBaseUrl(
  id: string,
  settings: ProviderSettings,
  variables: string[],
  env: Environment,
  usual: string | undefined,
): string {
  const variable = variables.find((name) => env[name]?.trim());
  const setting = `base_url under [providers.${id}]`;
  const address = settings.base_url || (variable && env[variable]?.trim()) || usual;
  if (!address)
    throw new UsageProblem(`The provider ${id} has no address. Set ${[...variables, setting].join(", or ")}.`);
  const source = settings.base_url ? setting : variable;
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) throw new UsageProblem(`${source} must be an http:// or https:// URL.`);
  if (url.username || url.password) {
    throw new UsageProblem(`${source} holds a login. Send it through api_key or headers under [providers.${id}].`);
  }
  return url.href;
}

function buildHeaders(id: string, vendor: Vendor, settings: ProviderSettings, env: Environment): Headers {
  const inherited = Object.entries(vendor.headerVariables ?? {}).map(
    ([variable, name]) => [name, env[variable]] as const,
  );
  const headers = new Headers();
  for (const [name, value] of [
    ...inherited.filter(([, value]) => value?.trim()),
    ...Object.entries(settings.headers ?? {}),
  ]) {
    try {
      headers.set(name, value?.trim() ?? "");
    } catch {
      // The runtime's own message would quote the value, which may be a key.
      throw new UsageProblem(`The header ${JSON.stringify(name)} of [providers.${id}] is not valid HTTP. Correct it.`);
    }
  }
  return headers;
}
