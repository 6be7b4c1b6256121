import { dotted, isTable, isUnder, type Setting } from "./settings.ts";
import { CREDENTIAL_KEYS } from "./variables.ts";

const HIDDEN = "********";

/** A value as it was written, without what could be a secret. A `${VAR}` is shown by name, never by value. */
export function displayValue({ path, value }: Setting): unknown {
  if (typeof value !== "string") return value;
  if (isUnder(path, ...CREDENTIAL_KEYS)) return /^(\w{1,8} )?\$\{\w+\}$/.test(value) ? value : HIDDEN;
  if (!/^https?:/i.test(value)) return value;
  return value.replace(/(?<=\/\/)[^/]*@/, `${HIDDEN}@`).replace(/(?<=[?&][^=&]+=)[^&]+/g, HIDDEN);
}

/** One line of TOML. */
export function displaySetting(setting: Setting): string {
  return `${dotted(setting.path)} = ${inline(displayValue(setting))}`;
}

export function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isTable(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, inner]) => `${dotted([key])} = ${inline(inner)}`);
  return `{${pairs.join(", ")}}`;
}
