import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hashOf } from "../core/hash.ts";
import type { Dirs } from "./dirs.ts";
import type { ConfigInputs } from "./load.ts";
import type { Config, ConfigSchema } from "./schema.ts";
import { dotted, isUnder, readPath, type Setting } from "./settings.ts";
import { variablesIn } from "./variables.ts";

export function isHarmless(setting: Setting, schema: ConfigSchema): boolean {
  return variablesIn(setting).length === 0 && schema.has(setting.path, "harmless");
}

/** Says whether a setting that could loosen things does not, given the config that is in force without it. */
export function onlyTightens(setting: Setting, inForce: Config, { schema, defaultProvider }: ConfigInputs): boolean {
  const { path, value } = setting;
  if (variablesIn(setting).length > 0) return false;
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

/** The settings of one project file that trust is given to. It lapses when any of them changes. */
export interface Claim {
  file: string;
  settings: Setting[];
}

function recordOf(claim: Claim, dirs: Dirs): string {
  return join(dirs.data, "trust", hashOf(claim.file));
}

function fingerprint(claim: Claim): string {
  const lines = claim.settings.map(({ path, value }) => `${dotted(path)} = ${JSON.stringify(value)}`);
  return `${hashOf(lines.sort().join("\n"))} ${claim.file}\n`;
}

export function isTrusted(claim: Claim, dirs: Dirs): boolean {
  const record = recordOf(claim, dirs);
  return existsSync(record) && readFileSync(record, "utf8") === fingerprint(claim);
}

export function giveTrust(claim: Claim, dirs: Dirs): void {
  mkdirSync(join(dirs.data, "trust"), { recursive: true, mode: 0o700 });
  writeFileSync(recordOf(claim, dirs), fingerprint(claim), { mode: 0o600 });
}

export function revokeTrust(claim: Claim, dirs: Dirs): void {
  rmSync(recordOf(claim, dirs), { force: true });
}
