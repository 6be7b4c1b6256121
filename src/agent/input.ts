import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import type { Json } from "../core/message.ts";
import type { Operation } from "../core/operation.ts";
import { shorten } from "../core/words.ts";

export interface InputSchema {
  [key: string]: Json;
  properties: Record<string, { type: string; description: string }>;
  required: string[];
}

export function jsonSchemaOf(operation: Operation): InputSchema {
  // Checks that JSON Schema cannot express are still made by `readInput`.
  const { $schema: _, ...schema } = toJsonSchema(operation.input, { errorMode: "ignore", typeMode: "input" });
  return schema as InputSchema;
}

export type Reading<Input> = { input: Input } | { faults: { key: string; fault: string }[] };

export function readInput<Input>(operation: Operation<Input, unknown>, given: unknown): Reading<Input> {
  const result = v.safeParse(operation.input, given);
  if (result.success) return { input: result.output };
  const faults = result.issues.slice(0, 5).map((issue) => ({
    key: v.getDotPath(issue) ?? "the input",
    fault: issue.input === undefined ? "is missing" : faultOf(issue),
  }));
  return { faults };
}

function faultOf(issue: v.BaseIssue<unknown>): string {
  const isStock = issue.message.startsWith("Invalid ");
  return isStock ? `must be ${issue.expected ?? issue.type}, not ${shorten(issue.received, 60)}` : issue.message;
}
