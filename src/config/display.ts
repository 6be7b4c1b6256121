import type { ConfigSchema } from "./schema.ts";
import { isInValueTable } from "./secrets.ts";
import { dotted, isTable, isUnder, type Setting } from "./settings.ts";
import { CREDENTIAL_KEYS } from "./variables.ts";

const HIDDEN = "********";

/** A value as it was written, without what could be a secret. A `${VAR}` is shown by name, never by value. */
export function displayValue(setting: Setting, schema: ConfigSchema): unknown {
  return isInValueTable(setting.path) ? hidden(setting.value) : valueToTrust(setting, schema);
}

/** One line of TOML, for someone who decides on trust. An `env` table can change what runs, so they see it. */
export function displaySetting(setting: Setting, schema: ConfigSchema): string {
  return `${dotted(setting.path)} = ${inline(valueToTrust(setting, schema))}`;
}

/** The text with the user, password and query values of each URL in it hidden. */
export function withoutUrlCredentials(text: string): string {
  return text.replace(/:\/\/\S+/g, (address) =>
    address.replace(/(?<=^:\/\/)[^/]*@/, `${HIDDEN}@`).replace(/(?<=[?&][^=&]+=)[^&]+/g, HIDDEN),
  );
}

function valueToTrust({ path, value }: Setting, schema: ConfigSchema): unknown {
  if (isUnder(path, ...CREDENTIAL_KEYS) || schema.has(path, "secret")) return hidden(value);
  const shown = (each: unknown): unknown => (typeof each === "string" ? withoutUrlCredentials(each) : each);
  return Array.isArray(value) ? value.map(shown) : shown(value);
}

function hidden(value: unknown): unknown {
  return typeof value !== "string" || /^(\w{1,8} )?\$\{\w+\}$/.test(value) ? value : HIDDEN;
}

export function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isTable(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, inner]) => `${dotted([key])} = ${inline(inner)}`);
  return `{${pairs.join(", ")}}`;
}
