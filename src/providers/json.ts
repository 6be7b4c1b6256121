import type { Json } from "../core/message.ts";

export type JsonObject = { [key: string]: Json };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function parseObject(json: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** A copy of plain data with no lone surrogate in any string: providers reject the whole request for one. */
export function toWellFormed<Value>(value: Value): Value {
  if (typeof value === "string") return value.toWellFormed() as Value;
  if (Array.isArray(value)) return value.map(toWellFormed) as Value;
  if (!isObject(value)) return value;
  return Object.fromEntries(toWellFormed(Object.entries(value))) as Value;
}
