// A config as a flat list of settings, and the variables in their values.
import { UsageProblem } from "../core/errors.ts";
import type { Environment } from "./dirs.ts";
import type { ConfigSchema } from "./schema.ts";

/** A setting is one value and the keys that lead to it. A list is one value, and so is a table with nothing in it. */
export interface Setting {
  path: string[];
  value: unknown;
  /** The source is the file that set it, or `flag` or `default`. */
  source: string;
}

export type Table = Record<string, unknown>;

export function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

export function flatten(table: Table, source: string, above: string[] = []): Setting[] {
  return Object.entries(table).flatMap(([key, value]) => {
    const path = [...above, key];
    return isTable(value) && Object.keys(value).length > 0 ? flatten(value, source, path) : [{ path, value, source }];
  });
}

/** Builds the table that holds these settings. Of two with the same keys, the later wins. */
export function nest(settings: Setting[]): Table {
  const top: Table = Object.create(null);
  for (const { path, value } of settings) {
    const tableKeys = isTable(value) ? path : path.slice(0, -1);
    let table = top;
    for (const key of tableKeys) {
      table[key] ??= Object.create(null);
      table = table[key] as Table;
    }
    if (!isTable(value)) table[path.at(-1) ?? ""] = value;
  }
  return top;
}

/** Formats the keys as TOML writes them: `providers.local.models."qwen3.8"`. */
export function formatKey(path: string[]): string {
  return path.map((key) => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key))).join(".");
}

/** Says whether the path is at or under one of the dotted patterns, in which `*` stands for any one key. */
export function isUnder(path: string[], ...patterns: string[]): boolean {
  return patterns.some((pattern) =>
    pattern.split(".").every((key, depth) => depth < path.length && (key === "*" || key === path[depth])),
  );
}

export function readPath(table: Table, path: string[]): unknown {
  return path.reduce<unknown>((inner, key) => (isTable(inner) ? inner[key] : undefined), table);
}

/** This matches `${NAME}`, or `$${NAME}` for that text itself. */
const REFERENCE = /(\$?)\$\{([A-Za-z_]\w*)\}/g;

/** A provider's credentials may be unset, since another provider may be the one in use. */
export const CREDENTIAL_KEYS: string[] = ["providers.*.api_key", "providers.*.headers"];

export function listVariables(setting: Setting): string[] {
  const references = JSON.stringify(setting.value).matchAll(REFERENCE);
  return [...references].flatMap(([, escaped, name]) => (escaped || !name ? [] : [name]));
}

/** Escapes text so that a config expands no `${NAME}` in it. */
export function escapeVariables(text: string): string {
  return text.replace(REFERENCE, (reference) => `$${reference}`);
}

export function expandVariables(setting: Setting, env: Environment, schema: ConfigSchema): Setting {
  function lookUp(name: string): string {
    const value = env[name];
    if (value !== undefined || schema.has(setting.path, "mayBeUnset")) return value ?? "";
    throw new UsageProblem(
      `${setting.source}: ${formatKey(setting.path)} uses \${${name}}, which is not set. ` +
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
