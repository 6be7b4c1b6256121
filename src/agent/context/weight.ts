import type { Message } from "../../core/message.ts";
import type { ModelRequest } from "../../core/model.ts";

// A weight is a guess at a number of tokens, which `Budget` corrects by what the provider reports.
const BYTES_PER_TOKEN = 3.5;
const IMAGE_WEIGHT = 2500;
/** The roles, ids and markers around each part. */
const PART_WEIGHT = 12;

const known = new WeakMap<object, number>();

export function estimateTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

export function estimateMessageTokens(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + known.getOrInsertComputed(message, () => weighMessage(message)), 0);
}

/** The system prompt and the tools. */
export function estimatePreambleTokens({ system, tools }: Pick<ModelRequest, "system" | "tools">): number {
  return estimateTokens(system) + known.getOrInsertComputed(tools, () => estimateTokens(JSON.stringify(tools)));
}

function weighMessage({ content }: Message): number {
  const weights = content.map((part) => {
    if (part.type === "image") return IMAGE_WEIGHT;
    return PART_WEIGHT + estimateTokens(part.type === "tool_call" ? part.name + part.arguments : part.text);
  });
  return weights.reduce((sum, weight) => sum + weight, 0);
}

/** The text itself if it weighs no more than this, and otherwise its start and end around `notice`. */
export function abridge(text: string, weight: number, notice: string = "…"): string {
  const whole = estimateTokens(text);
  if (whole <= weight) return text;
  const kept = Math.floor((text.length * Math.max(0, weight - estimateTokens(notice) - 1)) / whole / 2);
  const abridged = `${text.slice(0, kept)}\n[${notice}]\n${text.slice(text.length - kept)}`.toWellFormed();
  return abridged.length < text.length ? abridged : text;
}
