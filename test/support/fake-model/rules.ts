// The wires share these rules, by which they refuse a request as the real services would.

import * as v from "valibot";

/** A request that the real service would refuse. */
export class Rejection extends Error {
  readonly status: number;

  constructor(message: string, status = 400) {
    super(message);
    this.status = status;
  }
}

export function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Rejection(message);
}

export const filledText = v.pipe(v.string(), v.regex(/\S/, "text content blocks must contain non-whitespace text"));

export const toolName = v.pipe(v.string(), v.regex(/^[\w-]{1,64}$/, "a tool name must match ^[\\w-]{1,64}$"));

export const effort = v.picklist(["low", "medium", "high", "xhigh", "max"]);

export const cacheControl = v.optional(v.strictObject({ type: v.literal("ephemeral") }));

export const jsonObject = v.custom<object>(
  (value) => typeof value === "object" && value !== null && !Array.isArray(value),
  "Input should be a valid dictionary",
);

export const toolSchema = v.pipe(
  v.looseObject({
    type: v.literal("object"),
    properties: v.optional(v.record(v.string(), v.union([jsonObject, v.boolean()]))),
    required: v.optional(v.array(v.string())),
  }),
  v.check(
    (schema) => !["anyOf", "oneOf", "allOf"].some((keyword) => keyword in schema),
    "a tool schema does not support oneOf, allOf or anyOf at the top level",
  ),
);

export function callId(longest: number): v.GenericSchema<string> {
  return v.pipe(v.string(), v.regex(new RegExp(`^[\\w-]{1,${longest}}$`), "malformed tool call id"));
}

export function filledList<Item extends v.GenericSchema>(item: Item): v.GenericSchema<unknown, v.InferOutput<Item>[]> {
  return v.pipe(v.array(item), v.minLength(1, "must not be empty"));
}

export function parse<Schema extends v.GenericSchema>(schema: Schema, body: unknown): v.InferOutput<Schema> {
  const { success, output, issues } = v.safeParse(schema, body, { abortEarly: true });
  if (success) return output;
  const path: string[] = [];
  let issue: v.BaseIssue<unknown> = issues[0];
  for (;;) {
    path.push(v.getDotPath(issue) ?? "");
    // Of a union's alternatives, the last is the list of blocks, whose complaint is the telling one.
    const inner = issue.issues?.at(-1);
    if (!inner) break;
    issue = inner;
  }
  const complaint = issue.expected === "never" ? "Extra inputs are not permitted" : issue.message;
  throw new Rejection(`${path.filter(Boolean).join(".")}: ${complaint}`);
}

export function parseJson(json: string, what: string): unknown {
  try {
    return JSON.parse(json, (key, value) => {
      demand(key.isWellFormed() && (typeof value !== "string" || value.isWellFormed()), "lone surrogate in a string");
      return value;
    });
  } catch (error) {
    throw new Rejection(`${what} is not valid JSON: ${(error as Error).message}`);
  }
}

export function demandUnique(values: string[], what: string): void {
  demand(new Set(values).size === values.length, `${what} must be unique`);
}

/** Follows a conversation, and holds it to the rule that each call is answered once, before anything else is said. */
export class Pairing {
  readonly results: { id: string; text: string }[] = [];
  lastResults: string[] = [];
  readonly #seen = new Set<string>();
  readonly #open = new Set<string>();

  assistant(callIds: string[]): void {
    this.settled();
    this.lastResults = [];
    for (const id of callIds) {
      demand(!this.#seen.has(id), `tool call ids must be unique: ${id}`);
      this.#seen.add(id);
      this.#open.add(id);
    }
  }

  result(id: string, text: string): void {
    demand(this.#open.delete(id), `unexpected tool result ${id}: it answers no call of the previous message`);
    this.results.push({ id, text });
    this.lastResults.push(text);
  }

  settled(): void {
    demand(this.#open.size === 0, `tool calls were found without results immediately after: ${[...this.#open]}`);
  }
}

export function digest(...values: unknown[]): string {
  return Bun.hash(JSON.stringify(values)).toString(36);
}
