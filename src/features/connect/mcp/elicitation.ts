// Elicitation is how a server asks the user for input during a call. Its form is put to them as questions.
import * as v from "valibot";
import { askQuestion, type Call } from "../../../agent/index.ts";
import { shorten } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import type { Deadline } from "../../../core/waiting.ts";
import { findSchemaFaults } from "./catalogue.ts";
import { DECLINED, type ElicitResult, type FieldValue } from "./transport/connection.ts";

const MAX_FIELDS = 50;
const MAX_OPTIONS = 50;
const MAX_TRIES = 3;

const Titled = v.optional(v.array(v.looseObject({ const: v.string(), title: v.optional(v.string()) })));
const Options = v.looseObject({
  enum: v.optional(v.array(v.string())),
  enumNames: v.optional(v.array(v.string())),
  oneOf: Titled,
  anyOf: Titled,
});

const Field = v.looseObject({
  ...Options.entries,
  type: v.string(),
  title: v.optional(v.string()),
  description: v.optional(v.string()),
  default: v.optional(v.union([v.string(), v.number(), v.boolean(), v.array(v.string())])),
  items: v.optional(Options),
});
type Field = v.InferOutput<typeof Field>;

const Elicitation = v.object({
  message: v.string(),
  url: v.optional(v.string()),
  requestedSchema: v.optional(
    v.object({ properties: v.record(v.string(), Field), required: v.optional(v.array(v.string()), []) }),
    { properties: {} },
  ),
});

/** The answer is empty if the user gives none. */
type Ask = (text: string, options: string[]) => Promise<string>;

/** Tracks the calls that wait for a server's answer, since the server can ask only their users. */
export class PendingCalls {
  readonly #waiting: { call: Call; deadline: Deadline }[] = [];

  async during<Result>(call: Call, deadline: Deadline, request: () => Promise<Result>): Promise<Result> {
    const waiting = { call, deadline };
    this.#waiting.push(waiting);
    try {
      return await request();
    } finally {
      this.#waiting.splice(this.#waiting.indexOf(waiting), 1);
    }
  }

  /** The protocol does not always say which call a question belongs to, so it goes only where there is no doubt. */
  async ask(server: string, params: unknown, withdrawn: AbortSignal): Promise<ElicitResult> {
    const { call, deadline } = this.#waiting.at(-1) ?? {};
    if (!deadline || !call?.run?.isAttended) return DECLINED;
    if (this.#waiting.some((other) => other.call.session.id !== call.session.id)) return DECLINED;
    return deadline.pausedFor(() => elicit(server, params, call, AbortSignal.any([withdrawn, deadline.signal])));
  }
}

/** Puts a server's form to the user, one question for each field. */
export async function elicit(server: string, params: unknown, call: Call, signal: AbortSignal): Promise<ElicitResult> {
  const { message, url, requestedSchema } = v.parse(Elicitation, params);
  const heading = `The MCP server ${server} asks: ${shorten(message, 2000)}`;
  const ask: Ask = (text, options) => askUser(call, `${heading}\n${text}`.trim(), options, signal);
  const fields = Object.entries(requestedSchema.properties);
  if (fields.length > MAX_FIELDS) throw new Error(`A form may have at most ${MAX_FIELDS} fields.`);
  if (fields.length === 0) {
    const text = url ? `If you trust this address, open it, and then say yes: ${shorten(url, 2000)}` : "";
    return parseBoolean(await ask(text, ["yes", "no"])) ? { action: "accept", ...(!url && { content: {} }) } : DECLINED;
  }

  const content: Record<string, FieldValue> = {};
  let hasAnswered = false;
  for (const [name, field] of fields) {
    const isRequired = requestedSchema.required.includes(name);
    const answer = await askField(name, field, isRequired, ask);
    if (answer === undefined && isRequired) return DECLINED;
    hasAnswered ||= answer !== undefined;
    const value = answer ?? field.default;
    if (value !== undefined) content[name] = value;
  }
  return hasAnswered ? { action: "accept", content } : DECLINED;
}

async function askUser({ run, id }: Call, text: string, options: string[], signal: AbortSignal): Promise<string> {
  return run ? (await askQuestion(run, { id: newId("ask"), callId: id, text, options }, signal)).trim() : "";
}

async function askField(name: string, field: Field, isRequired: boolean, ask: Ask): Promise<FieldValue | undefined> {
  const labels = [...listOptions(field).values()];
  const defaults = field.default === undefined ? [] : [formatValue(field.default, field)];
  const suggestions = labels.length > 0 ? labels : field.type === "boolean" ? ["yes", "no"] : defaults;
  const options = suggestions.filter(Boolean).slice(0, MAX_OPTIONS);
  const hints = [
    isRequired ? "required: no answer declines" : "optional",
    ...defaults.map((value) => `default: ${value}`),
    ...(field.type === "array" ? ["separate several by commas"] : []),
  ];
  const about = [field.title ?? name, field.description].filter(Boolean).join(": ");
  const question = `${shorten(about, 500)} (${shorten(hints.join("; "), 300)})`;

  let faults: string[] = [];
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const complaint = faults.length > 0 ? `\nThat answer does not fit. ${faults.at(-1)}` : "";
    const typed = await ask(
      question + complaint,
      options.map((option) => shorten(option, 400)),
    );
    if (!typed) return undefined;
    const value = parseValue(typed, field);
    faults = findSchemaFaults(value, field);
    if (faults.length === 0) return value;
  }
  return undefined;
}

/** Maps each value that the field offers to its label. */
function listOptions(field: Field): Map<string, string> {
  const { enum: values = [], enumNames = [], oneOf = [], anyOf = [] } = field.items ?? field;
  const titled = [...oneOf, ...anyOf].map((option) => [option.const, option.title ?? option.const] as const);
  return new Map([...values.map((value, index) => [value, enumNames[index] ?? value] as const), ...titled]);
}

function formatValue(value: FieldValue, field: Field): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return [value]
    .flat()
    .map((each) => listOptions(field).get(String(each)) ?? each)
    .join(", ");
}

/** What does not read as the field's type stays text, for the schema to object to. */
function parseValue(typed: string, field: Field): FieldValue {
  const options = [...listOptions(field)];
  const findOption = (words: string): string | undefined =>
    options.find((option) => option.includes(words))?.[0] ??
    options.find((option) => option.some((each) => each.toLowerCase() === words.toLowerCase()))?.[0];
  if (field.type === "boolean") return parseBoolean(typed) ?? typed;
  if (field.type === "number" || field.type === "integer")
    return Number.isFinite(Number(typed)) ? Number(typed) : typed;
  if (field.type !== "array") return findOption(typed) ?? typed;
  const items = findOption(typed) ? [typed] : typed.split(",").map((item) => item.trim());
  return items.filter(Boolean).map((item) => findOption(item) ?? options[Number(item) - 1]?.[0] ?? item);
}

function parseBoolean(typed: string): boolean | undefined {
  if (/^(y|yes|true)$/i.test(typed)) return true;
  return /^(n|no|false)$/i.test(typed) ? false : undefined;
}
