import { UsageProblem } from "../core/errors.ts";
import type { Environment } from "./dirs.ts";
import type { ConfigSchema } from "./schema.ts";
import { dotted, isTable, type Setting } from "./settings.ts";

/** `${NAME}`, or `$${NAME}` for that text itself. */
const REFERENCE = /(\$?)\$\{([A-Za-z_]\w*)\}/g;

/** A provider's credentials may be unset, since another provider may be the one in use. */
export const CREDENTIAL_KEYS: string[] = ["providers.*.api_key", "providers.*.headers"];

export function variablesIn(setting: Setting): string[] {
  const references = JSON.stringify(setting.value).matchAll(REFERENCE);
  return [...references].flatMap(([, escaped, name]) => (escaped || !name ? [] : [name]));
}

/** Text as a config must spell it, for no `${NAME}` in it to be expanded. */
export function escapeVariables(text: string): string {
  return text.replace(REFERENCE, (reference) => `$${reference}`);
}

export function expandVariables(setting: Setting, env: Environment, schema: ConfigSchema): Setting {
  function lookUp(name: string): string {
    const value = env[name];
    if (value !== undefined || schema.has(setting.path, "mayBeUnset")) return value ?? "";
    throw new UsageProblem(
      `${setting.source}: ${dotted(setting.path)} uses \${${name}}, which is not set. ` +
        `Set it, or write $\${${name}} to mean that text itself.`,
    );
  }

  function expand(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(expand);
    if (isTable(value)) return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, expand(inner)]));
    if (typeof value !== "string") return value;
    return value.replace(REFERENCE, (whole, escaped, name) => (escaped ? whole.slice(1) : lookUp(name)));
  }

  return schema.has(setting.path, "shellCommand") ? setting : { ...setting, value: expand(setting.value) };
}
