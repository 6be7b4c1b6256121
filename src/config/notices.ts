import type { Environment } from "./dirs.ts";
import type { LoadedConfig } from "./load.ts";
import { dotted, isUnder } from "./settings.ts";
import { CREDENTIAL_KEYS, variablesIn } from "./variables.ts";

/** For each project file, which of its settings are ignored and how to change that. */
export function trustNotices({ withheld }: LoadedConfig): string[] {
  return [...Map.groupBy(withheld, (setting) => setting.source)].map(([file, settings]) => {
    const keys = settings.map((setting) => dotted(setting.path)).join(", ");
    return `${file} is not trusted, so bmo ignores ${keys}. Read it, then run \`bmo trust\` or pass --trust-project.`;
  });
}

/** The credentials that came out empty, which explains a provider that is not ready. */
export function unsetCredentials({ settings }: LoadedConfig, env: Environment): string[] {
  const credentials = settings.filter((setting) => isUnder(setting.path, ...CREDENTIAL_KEYS));
  return credentials.flatMap((setting) =>
    variablesIn(setting)
      .filter((name) => !env[name])
      .map((name) => `${setting.source}: ${dotted(setting.path)} uses \${${name}}, which is not set.`),
  );
}
