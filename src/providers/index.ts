import type { Dirs, Environment } from "../config/dirs.ts";
import type { Config } from "../config/schema.ts";
import { UsageProblem } from "../core/errors.ts";
import type { ChosenModel } from "../core/model.ts";
import { chooseModel, providerSecrets } from "./router.ts";

export interface RouterSources {
  config: Config;
  env: Environment;
  dirs: Dirs;
  /** Sentences on the credentials in the config that came out empty, to explain a provider that is not ready. */
  unsetCredentials?: string[];
}

export interface Router {
  choose(name: string | undefined): ChosenModel;
  /** The provider that is used when no model is named. */
  defaultProvider(): string | undefined;
  /** The variables that hold provider keys, and the keys themselves. */
  secrets(): { variables: string[]; values: string[] };
}

export function openRouter({ config, env, unsetCredentials = [] }: RouterSources): Router {
  return {
    choose(name) {
      try {
        return chooseModel(name, config.providers, env);
      } catch (error) {
        throw error instanceof UsageProblem ? new UsageProblem([error.message, ...unsetCredentials].join("\n")) : error;
      }
    },
    defaultProvider() {
      try {
        return chooseModel(undefined, config.providers, env).name.split("/")[0];
      } catch {
        return undefined;
      }
    },
    secrets: () => providerSecrets(config.providers, env),
  };
}
