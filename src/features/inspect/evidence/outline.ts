import { isTable, type Table } from "../../../config/settings.ts";

const WORD = /^[a-z][a-z_.\d]{0,40}$/;
/** A model's name may hold much, but a remote agent's may be a URL. */
const NAME = /^(?!.*:\/\/)[\w./:@-]{1,80}$/;
const ID = /^([a-z]+_[\da-f]{12}(#\d+)?|(call|toolu)_[\w-]+)$/;

type Shapes = [key: RegExp, text: RegExp][];

/** The keys whose texts stay, as long as they look the part. */
const IN_RECORDS: Shapes = [
  [
    /^(type|kind|role|source|state|status|stage|stop|outcome|by|(next_)?actor|choice|scope|how|cause|step|mode|code)$/,
    WORD,
  ],
  [/^(backend|edits)$/, WORD],
  [/^((default_)?model|origin|agent|tool)$/, NAME],
  [/^(id|\w+_id|callId|child|cite)$/, ID],
  [/^(time|date)$/, /^[\d:.TZ-]+$/],
];

/** The same for the last key of a setting. */
const IN_SETTINGS: Shapes = [
  [/^(type|backend|engine|search|sandbox_mode|grant)$/, WORD],
  [/^((\w+_)?model(_fallback)?|\w+_tools|allowed|region)$/, NAME],
  [/^((\w+_)?url|endpoint)$/, /^https?:\/\/[^\s"']+$/i],
];

/** Keys below which even a label could be the user's or the model's. */
const FREE_FORM_KEY = /^(input|arguments|replay|tools|messages)$/;

/** The shape, numbers and labels of a value. All other text gives way to its length, so a new field is safe unseen. */
export function outline(value: unknown, key: string = "", owner: Table = {}): unknown {
  const isFreeForm = FREE_FORM_KEY.test(key) && typeof value === "object" && value !== null;
  if (isFreeForm) return withheld(JSON.stringify(value));
  if (typeof value === "string") {
    const isLabel = fits(IN_RECORDS, key, value) || (namesPart(key, owner) && NAME.test(value));
    return isLabel ? value : withheld(value);
  }
  if (Array.isArray(value)) return value.map((item) => outline(item));
  if (!isTable(value)) return value;
  const fields = Object.entries(value).map(([name, inner], index) => [
    /^\w+$/.test(name) ? name : `${index + 1} ${withheld(name)}`,
    outline(inner, name, value),
  ]);
  return Object.fromEntries(fields);
}

/** A tool that is called, or a provider or server. Other things are named by the user, such as checkpoints. */
function namesPart(key: string, { type }: Table): boolean {
  return key === "name" ? type === "tool_call" : key === "id" && type !== undefined;
}

/** The same for a setting, whose key is dotted. What stays of a URL is the redactor's to say. */
export function outlineSetting(value: unknown, key: string): unknown {
  if (Array.isArray(value)) return value.map((item) => outlineSetting(item, key));
  const isLabel = typeof value === "string" && fits(IN_SETTINGS, key.slice(key.lastIndexOf(".") + 1), value);
  return isLabel ? value : outline(value);
}

function fits(shapes: Shapes, key: string, text: string): boolean {
  return shapes.some(([keys, shape]) => keys.test(key) && shape.test(text));
}

function withheld(text: string): string {
  return `[${text.length} characters]`;
}
