// The entry to the providers: a router that chooses models, knows their keys and reports how ready they are.
import type { Dirs, Environment } from "../config/dirs.ts";
import type { Config } from "../config/schema.ts";
import { UsageProblem } from "../core/errors.ts";
import type { ChosenModel } from "../core/model.ts";
import { findProviderSecrets, type Keychain, KeyStore, type ProviderSources } from "./credentials.ts";
import { ModelPool } from "./router.ts";
import { rankDefaultProviders } from "./status.ts";

export interface RouterSources {
  config: Config;
  env: Environment;
  dirs: Dirs;
  /** These sentences tell of the credentials in the config that came out empty, to explain a provider that is not ready. */
  unsetCredentials?: string[];
  /** By default the keychain is the operating system's. */
  keychain?: Keychain;
}

export interface Router {
  readonly sources: ProviderSources;
  choose(name: string | undefined): ChosenModel;
  /** Learns what it takes a keychain or a local server to tell of the models just chosen. */
  prepare(signal: AbortSignal): Promise<void>;
  /** Gives the provider that is used when no model is named. */
  defaultProvider(): string | undefined;
  /** Lists the variables that hold provider keys, and the keys themselves. */
  secrets(): { variables: string[]; values: string[] };
}

export function openRouter({ config, env, dirs, keychain, unsetCredentials = [] }: RouterSources): Router {
  const sources = { providers: config.providers, env, home: dirs.home, keys: new KeyStore(dirs.data, keychain) };
  const models = new ModelPool(sources, config.options.tpm_recovery);
  return {
    sources,
    choose(name) {
      try {
        return models.choose(name);
      } catch (error) {
        throw error instanceof UsageProblem ? new UsageProblem([error.message, ...unsetCredentials].join("\n")) : error;
      }
    },
    prepare: (signal) => models.prepare(signal),
    defaultProvider: () => rankDefaultProviders(sources)[0],
    secrets: () => findProviderSecrets(sources),
  };
}
