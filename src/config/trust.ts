// Decides which of a project's settings need trust, keeps the record of that trust, and shows settings without their
// secrets.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../core/hash.ts";
import type { Dirs } from "./dirs.ts";
import type { ConfigInputs } from "./load.ts";
import type { Config, ConfigSchema } from "./schema.ts";
import { isInValueTable } from "./secrets.ts";
import { CREDENTIAL_KEYS, formatKey, isTable, isUnder, listVariables, readPath, type Setting } from "./settings.ts";

export function isHarmless(setting: Setting, schema: ConfigSchema): boolean {
  return listVariables(setting).length === 0 && schema.has(setting.path, "harmless");
}

/** Says whether a setting that could loosen things does not, given the config that is in force without it. */
export function onlyTightens(setting: Setting, inForce: Config, { schema, defaultProvider }: ConfigInputs): boolean {
  const { path, value } = setting;
  if (listVariables(setting).length > 0) return false;
  const present = readPath(inForce, path);

  if (schema.has(path, "model")) {
    const providerOf = (model: unknown): string | undefined => String(model).split("/")[0]?.toLowerCase();
    return providerOf(value) === providerOf(present ?? inForce.model ?? defaultProvider(inForce));
  }
  if (schema.has(path, "allowList") && Array.isArray(value)) {
    // An agent without a list has every tool.
    if (!Array.isArray(present)) return value.length === 0 || isUnder(path, "agents");
    return value.every((entry) => present.includes(entry));
  }
  return schema.findDeclaration(path)?.tightens?.(setting, inForce) ?? Bun.deepEquals(value, present);
}

/** Trust is given to these settings of one project file. It lapses when any of them changes. */
export interface TrustClaim {
  file: string;
  settings: Setting[];
}

function getRecordPath(claim: TrustClaim, dirs: Dirs): string {
  return join(dirs.data, "trust", sha256(claim.file));
}

function fingerprint(claim: TrustClaim): string {
  const lines = claim.settings.map(({ path, value }) => `${formatKey(path)} = ${JSON.stringify(value)}`);
  return `${sha256(lines.sort().join("\n"))} ${claim.file}\n`;
}

export function isTrusted(claim: TrustClaim, dirs: Dirs): boolean {
  const record = getRecordPath(claim, dirs);
  return existsSync(record) && readFileSync(record, "utf8") === fingerprint(claim);
}

export function giveTrust(claim: TrustClaim, dirs: Dirs): void {
  mkdirSync(join(dirs.data, "trust"), { recursive: true, mode: 0o700 });
  writeFileSync(getRecordPath(claim, dirs), fingerprint(claim), { mode: 0o600 });
}

export function revokeTrust(claim: TrustClaim, dirs: Dirs): void {
  rmSync(getRecordPath(claim, dirs), { force: true });
}

const HIDDEN = "********";

/** Gives a value as it was written, without what could be a secret. A `${VAR}` is shown by name, never by value. */
export function displayValue(setting: Setting, schema: ConfigSchema): unknown {
  return isInValueTable(setting.path) ? hidden(setting.value) : valueToTrust(setting, schema);
}

/** Gives one line of TOML, for someone who decides on trust. An `env` table can change what runs, so they see it. */
export function displaySetting(setting: Setting, schema: ConfigSchema): string {
  return `${formatKey(setting.path)} = ${formatInlineToml(valueToTrust(setting, schema))}`;
}

/** Hides the user, password and query values of each URL in a text. */
export function hideUrlCredentials(text: string): string {
  return text.replace(/:\/\/\S+/g, (address) =>
    address.replace(/(?<=^:\/\/)[^/]*@/, `${HIDDEN}@`).replace(/(?<=[?&][^=&]+=)[^&]+/g, HIDDEN),
  );
}

function valueToTrust({ path, value }: Setting, schema: ConfigSchema): unknown {
  if (isUnder(path, ...CREDENTIAL_KEYS) || schema.has(path, "secret")) return hidden(value);
  const shown = (each: unknown): unknown => (typeof each === "string" ? hideUrlCredentials(each) : each);
  return Array.isArray(value) ? value.map(shown) : shown(value);
}

function hidden(value: unknown): unknown {
  return typeof value !== "string" || /^(\w{1,8} )?\$\{\w+\}$/.test(value) ? value : HIDDEN;
}

export function formatInlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(formatInlineToml).join(", ")}]`;
  if (!isTable(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, inner]) => `${formatKey([key])} = ${formatInlineToml(inner)}`);
  return `{${pairs.join(", ")}}`;
}
