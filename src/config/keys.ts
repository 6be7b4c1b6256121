// Checks a config's keys and values against the schema, and explains what is wrong.
import * as v from "valibot";
import { UsageProblem } from "../core/errors.ts";
import { findNearest } from "../core/format.ts";
import { ProviderSettings } from "./agent-settings.ts";
import type { Config, ConfigSchema } from "./schema.ts";
import { formatKey, isTable, type Table } from "./settings.ts";

/** These are the parts of a valibot schema that say which keys it knows. */
interface Shape {
  type: string;
  wrapped?: Shape;
  entries?: Record<string, Shape>;
  value?: Shape;
  item?: Shape;
}

/** An unknown key this close to a known one is taken for a misspelling of it. */
const TYPO_DISTANCE = 3;

/** Returns the table without its unknown keys, and with known ones in their proper letter case. */
export function keepKnownKeys(
  schema: ConfigSchema,
  table: Table,
  file: string,
  warn: (warning: string) => void,
): Table {
  function visit(value: unknown, shape: Shape, path: string[]): unknown {
    const { wrapped, entries, item, value: entryShape } = shape;
    if (wrapped) return visit(value, wrapped, path);
    if (item && Array.isArray(value)) return value.map((element) => visit(element, item, path));
    if (!(entries || entryShape)) return value;
    // valibot would take a list for a table, and find none of its keys in it.
    if (!isTable(value)) {
      const keys = entries ? ` of ${Object.keys(entries).join(", ")}` : "";
      throw new UsageProblem(`${file}: ${formatKey(path)} must be a table${keys}. Its heading takes single brackets.`);
    }

    const kept: Table = Object.create(null);
    for (const [written, inner] of Object.entries(value)) {
      const key = entries || formatKey(path) === "agents" ? written.toLowerCase() : written;
      const innerPath = [...path, key];
      const innerShape = entries && Object.hasOwn(entries, key) ? entries[key] : entryShape;
      if (key in kept) throw new UsageProblem(`${file}: ${formatKey(innerPath)} is set twice. Remove one spelling.`);
      if (innerShape) kept[key] = visit(inner, innerShape, innerPath);
      else reportUnknown(path, written, Object.keys(entries ?? {}));
    }
    return kept;
  }

  function reportUnknown(path: string[], key: string, known: string[]): void {
    const closest = findNearest(key, known);
    const isProviders = path.length === 0 && Object.hasOwn(ProviderSettings.entries, key.toLowerCase());
    const home = isProviders ? ["providers", "NAME"] : tableThatHas(key.toLowerCase(), schema.shape, []);
    const meant = home ? [...home, key.toLowerCase()] : [...path, closest?.name ?? ""];
    // Another program's `deny` is nearer in its letters to `pass_env` than to the keys that it means.
    const stem = formatKey(path) === "permissions" ? /^(den|allow)/i.exec(key)?.[0].toLowerCase() : undefined;
    const kin = stem && (closest?.distance ?? 0) > TYPO_DISTANCE ? known.filter((name) => name.startsWith(stem)) : [];
    const names = kin.length > 0 ? kin.map((name) => formatKey([...path, name])).join(" or ") : formatKey(meant);
    const message = `${file}: unknown key ${formatKey([...path, key])}. The nearest valid name is ${names}.`;
    const isLikely = home !== undefined || (closest?.distance ?? 0) <= TYPO_DISTANCE;
    if (schema.has(path, "safety") || (isLikely && schema.has(meant, "safety"))) {
      throw new UsageProblem(`${message} Ignoring it could weaken safety, so fix or remove it.`);
    }
    warn(message);
  }

  return visit(table, schema.shape, []) as Table;
}

/** Finds where a key belongs when it was written under the wrong heading. */
function tableThatHas(key: string, shape: Shape, path: string[]): string[] | undefined {
  const entries = (shape.wrapped ?? shape).entries ?? {};
  if (Object.hasOwn(entries, key)) return path;
  return Object.entries(entries)
    .map(([name, inner]) => tableThatHas(key, inner, [...path, name]))
    .find(Boolean);
}

const KINDS: Record<string, string> = { string: "text", Array: "a list", Object: "a table", boolean: "true or false" };

/** Validates a table of settings, blaming `source` for what is wrong. Values are never quoted: one may be a key. */
export function validateConfig(schema: ConfigSchema, table: Table, source: string): Config {
  const result = v.safeParse(schema.shape, table);
  if (result.success) return result.output;
  const [issue] = result.issues;
  const key = formatKey(issue.path?.map((step) => String(step.key)) ?? []);
  throw new UsageProblem(`${source}: ${key} ${complaint(issue)}. Fix it and try again.`);
}

function complaint(issue: v.BaseIssue<unknown>): string {
  if (issue.kind !== "schema" || issue.type === "picklist") return issue.message;
  if (issue.input === undefined) return "is missing";
  return `must be ${KINDS[issue.expected ?? ""] ?? `a ${issue.expected}`}`;
}
