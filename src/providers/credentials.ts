// Providers' API keys: where they are looked for, how they are sent, which values must be masked, and the store behind
// `bmo auth`.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ProviderSettings } from "../config/agent-settings.ts";
import type { Environment } from "../config/dirs.ts";
import { getErrorMessage, Problem, UsageProblem } from "../core/errors.ts";
import { unlessAborted } from "../core/waiting.ts";
import { resolveVendor, VENDORS, type Vendor } from "./vendors.ts";

/** These sources say which providers there are and how to reach them. */
export interface ProviderSources {
  providers: Record<string, ProviderSettings>;
  env: Environment;
  home: string;
  keys: KeyStore;
}

interface ApiKey {
  /** The source tells the user where to change the key. */
  source: string;
  /** The value is absent while the key is still in the keychain. */
  value?: string;
  read(): Promise<string>;
}

export type Keychain = Pick<typeof Bun.secrets, "get" | "set" | "delete">;

export interface StoredKey {
  provider: string;
  place: "keychain" | "file";
  /** For a key in the keychain, the value is known only once it has been read. */
  value?: string;
}

const CREDENTIAL_HEADER = /auth|key|token|secret|cookie/i;

/** Anything shorter is a placeholder such as "ollama", and masking it would garble ordinary text. */
const MIN_SECRET_LENGTH = 12;

const SERVICE = "bmo";
/** A locked keychain waits for its owner to type a password. */
const KEYCHAIN_WAIT_MS = 120_000;

/** Finds every key that is set for a provider. The first wins. */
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

/** Builds the header in which this type of provider takes a key. Vertex takes access tokens and Google API keys. */
export function toKeyHeader({ type }: Vendor, key: string): [string, string] {
  if (type === "azure") return ["api-key", key];
  if (type === "gemini" || (type === "vertex" && /^(AIza|AQ\.)/.test(key))) return ["x-goog-api-key", key];
  return ["authorization", `Bearer ${key}`];
}

/** Finds the credentials among a provider's configured headers, without their scheme. */
export function findHeaderSecrets(settings: ProviderSettings): string[] {
  return Object.entries(settings.headers ?? {})
    .filter(([name]) => CREDENTIAL_HEADER.test(name))
    .map(([, value]) => value.trim().replace(/^(bearer|basic)\s+/i, ""));
}

/** Finds the variables that hold provider keys, whatever they are called, and the keys themselves. */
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

/**
 * Stores the keys of `bmo auth`. Each has a file in the folder: `<provider>.key` holds the key itself, and an empty
 * `<provider>.keychain` says that the keychain does, so that listing the keys never touches the keychain.
 */
export class KeyStore {
  /** This is called with each key that is read from the keychain. */
  onRead: (key: string) => void = () => {};
  readonly folder: string;
  readonly #keychain: Keychain | undefined;
  #stored: StoredKey[] | undefined;

  constructor(dataFolder: string, keychain?: Keychain) {
    this.folder = join(dataFolder, "keys");
    this.#keychain = keychain;
  }

  list(): StoredKey[] {
    this.#stored ??= (existsSync(this.folder) ? readdirSync(this.folder) : []).sort().flatMap((name): StoredKey[] => {
      const [, written, ending] = /^((?:[^%]|%[\dA-F]{2})+)\.(key|keychain)$/.exec(name) ?? [];
      if (!written) return [];
      const provider = decodeURIComponent(written);
      if (ending === "keychain") return [{ provider, place: "keychain" }];
      return [{ provider, place: "file", value: readFileSync(join(this.folder, name), "utf8").trim() }];
    });
    return this.#stored;
  }

  find(provider: string): StoredKey | undefined {
    return this.list().find((key) => key.provider === provider);
  }

  async read(key: StoredKey): Promise<string> {
    if (key.value !== undefined) return key.value;
    const again = `Unlock it, or run \`bmo auth ${key.provider}\` again.`;
    const value = await this.#callKeychain((keychain) => keychain.get({ service: SERVICE, name: key.provider })).catch(
      (error) => {
        throw new Problem(`The keychain did not give the key of ${key.provider}: ${getErrorMessage(error)}. ${again}`);
      },
    );
    if (!value) throw new Problem(`The keychain no longer holds the key of ${key.provider}. ${again}`);
    this.onRead(value);
    key.value = value;
    return value;
  }

  /** Stores the key in the keychain if there is one and it is wanted, or else in a file. */
  async save(provider: string, value: string, wanted: StoredKey["place"]): Promise<StoredKey["place"]> {
    const entry = { service: SERVICE, name: provider };
    const succeeds = (work: Promise<unknown>): Promise<boolean> => work.then(() => true).catch(() => false);
    const inKeychain =
      wanted === "keychain" && (await succeeds(this.#callKeychain((chain) => chain.set({ ...entry, value }))));
    if (!inKeychain && this.find(provider)?.place === "keychain")
      await succeeds(this.#callKeychain((chain) => chain.delete(entry)));

    const place = inKeychain ? "keychain" : "file";
    const draft = join(this.folder, `draft-${process.pid}`);
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    writeFileSync(draft, inKeychain ? "" : `${value}\n`, { mode: 0o600 });
    renameSync(draft, this.findKeyFile(provider, place));
    rmSync(this.findKeyFile(provider, inKeychain ? "file" : "keychain"), { force: true });
    this.#stored = undefined;
    return place;
  }

  async remove({ provider, place }: StoredKey): Promise<void> {
    if (place === "keychain") {
      await this.#callKeychain((keychain) => keychain.delete({ service: SERVICE, name: provider })).catch((error) => {
        throw new Problem(`The keychain did not remove the key: ${getErrorMessage(error)}. Unlock it and try again.`);
      });
    }
    rmSync(this.findKeyFile(provider, place), { force: true });
    this.#stored = undefined;
  }

  findKeyFile(provider: string, place: StoredKey["place"]): string {
    return join(this.folder, `${encodeURIComponent(provider)}.${place === "file" ? "key" : "keychain"}`);
  }

  async #callKeychain<Value>(use: (keychain: Keychain) => Promise<Value>): Promise<Value> {
    return unlessAborted(use(this.#keychain ?? Bun.secrets), AbortSignal.timeout(KEYCHAIN_WAIT_MS));
  }
}
