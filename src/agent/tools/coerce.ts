// Gives a value the type that a JSON Schema asks for, where the value can mean nothing else.
import { isTable } from "../../config/settings.ts";
import { foldName } from "../../config/tool-names.ts";

/** These are the parts of a JSON Schema that say what form a value has. */
export interface SchemaShape {
  type?: unknown;
  enum?: unknown[];
  items?: SchemaShape;
  properties?: Record<string, SchemaShape>;
  maximum?: number;
}

/** Only a name or a search may come as a number or in a list. As a file's text, `1.0` or `["a"]` would lose its form. */
const NAMING_KEY = /(^|_)(id|path|glob|pattern|query|url)$/;

/** Converts the value itself, and nothing inside it. A value that cannot be converted is left for validation to name. */
export function coerceValue(value: unknown, schema: SchemaShape, key: string): unknown {
  if (typeof value === "string" && Array.isArray(schema.enum)) return matchChoice(value, schema.enum);
  switch (schema.type) {
    case "number":
    case "integer":
      return typeof value === "string" && /^\s*-?\d{1,15}(\.\d{1,15})?\s*$/.test(value) ? Number(value) : value;
    case "boolean":
      return toBoolean(value);
    case "string":
      return NAMING_KEY.test(key) ? toName(value) : value;
    case "array":
      return toList(value, schema.items);
    case "object":
      return decode(value, isTable) ?? value;
    default:
      return value;
  }
}

/** Converts a value and all that is inside it. */
export function coerceDeeply(given: unknown, schema: SchemaShape | undefined, key: string = ""): unknown {
  if (!schema) return given;
  const value = coerceValue(given, schema, key);
  if (Array.isArray(value)) return value.map((item) => coerceDeeply(item, schema.items, key));
  if (!isTable(value)) return value;
  const entries = Object.entries(value).map(([name, item]) => [
    name,
    coerceDeeply(item, schema.properties?.[name], name),
  ]);
  return Object.fromEntries(entries);
}

export function toBoolean(value: unknown): unknown {
  return typeof value === "string" && /^(true|false)$/i.test(value) ? value.toLowerCase() === "true" : value;
}

function matchChoice(value: string, choices: unknown[]): unknown {
  const folded = foldName(value.replaceAll(" ", "_"));
  const alike = choices.filter((choice) => foldName(String(choice)) === folded);
  return alike.length === 1 ? alike[0] : value;
}

function toName(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return String(value);
  return Array.isArray(value) && value.length === 1 && typeof value[0] === "string" ? value[0] : value;
}

/** A text with a comma or a line end may be one item or several, so it stays as it is. */
function toList(value: unknown, items: SchemaShape | undefined): unknown {
  const decoded = decode(value, (each) => typeof each === "object") ?? value;
  if (items?.type === "object" && isTable(decoded)) return [decoded];
  if (items?.type === "string" && typeof decoded === "string" && /^[^[,\n][^,\n]*$/.test(decoded)) return [decoded];
  return Array.isArray(decoded) ? decoded : value;
}

/** Reads a value that was sent as JSON inside a string. */
function decode(value: unknown, fits: (decoded: unknown) => boolean): unknown {
  try {
    const decoded: unknown = typeof value === "string" ? JSON.parse(value) : undefined;
    return fits(decoded) ? decoded : undefined;
  } catch {
    return undefined;
  }
}
