import type { Table } from "../../config/settings.ts";
import { parseObject } from "../../core/json.ts";
import type { Message } from "../../core/message.ts";
import { abridge } from "./weight.ts";

/** Where the last `turns` of the model begin. A cut there never parts a call from its result. */
export function startOfLast(messages: readonly Message[], turns: number): number {
  if (turns === 0) return messages.length;
  const starts = messages.flatMap((message, index) => (message.role === "assistant" ? [index] : []));
  return starts.at(-turns) ?? starts[0] ?? messages.length;
}

/** The user's own words, or what stands for them. */
export function isUsers(message: Message): boolean {
  return message.role === "user" && (message.from === undefined || message.from === "archive");
}

export function argumentsOf(written: string): Table {
  return parseObject(written) ?? {};
}

/** A call's arguments with each long value abridged, and still valid JSON. */
export function abridgeArguments(written: string, weight: number, notice: string): string {
  const abridged = JSON.stringify(argumentsOf(written), (_, value) =>
    typeof value === "string" ? abridge(value, weight, notice) : value,
  );
  return abridged.length < written.length ? abridged : written;
}
