import type { Json } from "../core/message.ts";
import { isObject, type JsonObject } from "./json.ts";

// A tool's arguments are validated against its original schema, so a translation may be looser but never stricter.

const COMBINATORS = ["anyOf", "oneOf", "allOf"];
const DEFINITIONS = ["$defs", "definitions", "$schema", "$id"];
/** Keywords whose keys are names, and those whose values are data. Neither holds keywords directly. */
const NAME_KEYWORDS = ["properties", "patternProperties", "dependentSchemas"];
const DATA_KEYWORDS = ["const", "default", "enum", "examples"];

/** How often a recursive definition is spelled out, and how many references in all. */
const MAX_RECURSION = 3;
const MAX_EXPANSIONS = 500;

/** Every API wants a plain object at the root. Alternatives there become one object with all their properties. */
export function toObjectRoot(schema: JsonObject): JsonObject {
  if (![...COMBINATORS, "$ref"].some((keyword) => keyword in schema)) {
    return schema.type === "object" ? schema : { ...schema, type: "object" };
  }
  const { anyOf, oneOf, allOf, ...root } = inlineReferences(schema);
  const branches = [root, anyOf, oneOf, allOf].flat().filter(isObject);
  const entries = branches.flatMap(({ properties }) => (isObject(properties) ? Object.entries(properties) : []));
  const properties = [...Map.groupBy(entries, ([name]) => name)].map(([name, found]) => {
    const forms = [...new Map(found.map(([, form]) => [JSON.stringify(form), form])).values()];
    return [name, forms.length === 1 ? forms[0] : { anyOf: forms }];
  });
  return { ...root, type: "object", properties: Object.fromEntries(properties) };
}

/** Puts each definition in place of the references to it. Past the limits, only its type stands there. */
export function inlineReferences(root: JsonObject): JsonObject {
  let expansions = 0;

  function inline(schema: JsonObject, trail: string[]): JsonObject {
    const { $ref: reference, ...rest } = schema;
    const kept = Object.entries(rest).filter(([keyword]) => !DEFINITIONS.includes(keyword));
    const own = Object.fromEntries(kept.map(([keyword, value]) => [keyword, under(keyword, value, trail)]));
    if (typeof reference !== "string") return own;
    const target = resolvePointer(root, reference);
    const depth = trail.filter((each) => each === reference).length;
    if (depth < MAX_RECURSION && expansions++ < MAX_EXPANSIONS) {
      return { ...inline(target, [...trail, reference]), ...own };
    }
    return target.type ? { type: target.type, ...own } : own;
  }

  function under(keyword: string, value: Json, trail: string[]): Json {
    if (DATA_KEYWORDS.includes(keyword)) return value;
    if (Array.isArray(value)) return value.map((each) => under("", each, trail));
    if (!isObject(value)) return value;
    if (!NAME_KEYWORDS.includes(keyword)) return inline(value, trail);
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, under("", each, trail)]));
  }

  return inline(root, []);
}

/** Follows a JSON pointer within the schema. Any other reference stands for any value. */
function resolvePointer(root: JsonObject, reference: string): JsonObject {
  const [start, ...steps] = reference.split("/");
  let found: Json | undefined = start === "#" ? root : undefined;
  for (const step of steps) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    found = Array.isArray(found) ? found[Number(key)] : isObject(found) ? found[key] : undefined;
  }
  return isObject(found) ? found : {};
}
