// Checks an operation's input against its schema, and says what is wrong in words that a model can act on.
import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { isTable, type Table } from "../../config/settings.ts";
import { getErrorMessage, Problem } from "../../core/errors.ts";
import { plural, shorten } from "../../core/format.ts";
import { parseObject } from "../../core/json.ts";
import { memoizeWeakly } from "../../core/memo.ts";
import type { Json } from "../../core/message.ts";
import type { ToolSpec } from "../../core/model.ts";
import type { Operation } from "../operation.ts";

export interface InputSchema {
  [key: string]: Json;
  properties: Record<string, { type: string; description: string }>;
  required: string[];
}

export const toInputSchema: (operation: Operation) => InputSchema = memoizeWeakly((operation) => {
  // Checks that JSON Schema cannot express are still made by `readInput`.
  const { $schema: _, ...schema } = toJsonSchema(operation.input, { errorMode: "ignore", typeMode: "input" });
  return schema as InputSchema;
});

export function toToolSpec(tool: Operation): ToolSpec {
  return { name: tool.names.tool ?? "", description: tool.summary, parameters: tool.parameters ?? toInputSchema(tool) };
}

const TYPES: Record<string, string> = {
  string: "a string",
  number: "a number",
  boolean: "true or false",
  Array: "a list",
  Object: "an object",
};

export type ParsedInput<Input> = { input: Input } | { faults: { key: string; fault: string }[] };

export function readInput<Input>(operation: Pick<Operation<Input>, "input">, given: unknown): ParsedInput<Input> {
  const result = v.safeParse(operation.input, given);
  if (result.success) return { input: result.output };
  const faults = result.issues.slice(0, 5).map((issue) => ({
    key: v.getDotPath(issue) ?? "the input",
    fault: issue.input === undefined ? "is missing" : describeFault(issue),
  }));
  return { faults };
}

function describeFault(issue: v.BaseIssue<unknown>): string {
  const isStock = issue.message.startsWith("Invalid ");
  if (!isStock) return issue.message;
  if (issue.type === "non_empty") return "must not be empty";
  return `must ${describeDemand(issue)}, not ${shorten(issue.received, 60)}`;
}

function describeDemand({ type, expected, requirement, input }: v.BaseIssue<unknown>): string {
  const size = (): string => plural(Number(requirement), typeof input === "string" ? "character" : "item");
  switch (type) {
    case "min_value":
      return `be at least ${requirement}`;
    case "max_value":
      return `be at most ${requirement}`;
    case "gt_value":
      return `be more than ${requirement}`;
    case "min_length":
      return `have at least ${size()}`;
    case "max_length":
      return `have at most ${size()}`;
    case "integer":
      return "be a whole number";
    case "safe_integer":
      return "be a whole number of at most 15 digits";
    case "regex":
      return `match ${expected}`;
    default:
      return `be ${TYPES[expected ?? ""] ?? expected?.replace(/^\((.*)\)$/, "$1").replaceAll(" | ", " or ") ?? `a valid ${type}`}`;
  }
}

export function parseArguments(written: unknown): Table {
  let args = written;
  try {
    if (typeof written === "string") args = JSON.parse(written.trim() || "{}");
    // Some models encode the object twice.
    if (typeof args === "string") args = parseObject(args);
  } catch (error) {
    throw new Problem(`its arguments are not valid JSON (${getErrorMessage(error)}). Send the call again.`);
  }
  if (!isTable(args)) throw new Problem("its arguments must be one JSON object. Send the call again.");
  return args;
}

/** Turns a model's arguments into a tool's input, or throws. */
export function checkArguments(tool: Operation, args: Table): unknown {
  return tool.parameters ? checkForeign(tool, args) : checkOwn(tool, withoutNulls(args));
}

/** Models write null for an argument that they mean to leave out. */
function withoutNulls(args: Table): Table {
  return JSON.parse(JSON.stringify(args), (_, value) => value ?? undefined);
}

function checkOwn(tool: Operation, args: Table): unknown {
  const { properties, required } = toInputSchema(tool);
  const reading = readInput(tool, args);
  // An ignored `cwd` would run a command in the wrong place. A `description` of the call can do no harm.
  const unknown = Object.keys(args).filter((key) => !Object.hasOwn(properties, key) && key !== "description");
  if ("input" in reading && unknown.length === 0) return reading.input;

  const faults = [
    ...unknown.map((key) => `${shorten(key, 60)} is not an argument`),
    ...("faults" in reading ? reading.faults.map(({ key, fault }) => `${key} ${fault}`) : []),
  ];
  const usage = Object.entries(properties).map(
    ([key, { type }]) => `${key}${required.includes(key) ? "" : "?"}: ${type}`,
  );
  throw new Problem(`${faults.join("; ")}. Call it again with {${usage.join(", ")}}.`);
}

/** To another program null may be a value, so it is dropped only where that program's schema will not have it. */
function checkForeign(tool: Operation, args: Table): unknown {
  const asWritten = readInput(tool, args);
  if ("input" in asWritten) return asWritten.input;
  const lenient = readInput(tool, withoutNulls(args));
  if ("input" in lenient) return lenient.input;
  const faults = asWritten.faults.map(({ fault }) => fault).join(" ");
  throw new Problem(`${faults} Call it again with args that fit ${shorten(JSON.stringify(tool.parameters), 4000)}`);
}
