import type { Compaction } from "../../core/events.ts";
import type { ModelRequest } from "../../core/model.ts";
import { isUsers } from "./exchanges.ts";
import { estimateMessageTokens, estimatePreambleTokens, estimateTokens } from "./weight.ts";

/** Estimated tokens, by what they are spent on. */
export function contentsOf(request: Omit<ModelRequest, "sessionId">, scale: number): Record<string, number> {
  const { system, messages } = request;
  const weights = {
    "system prompt and instructions": estimateTokens(system),
    "tool definitions": estimatePreambleTokens(request) - estimateTokens(system),
    "your messages": estimateMessageTokens(messages.filter(isUsers)),
    "summary and notes": estimateMessageTokens(
      messages.filter((message) => message.role === "user" && !isUsers(message)),
    ),
    "the model's replies": estimateMessageTokens(messages.filter((message) => message.role === "assistant")),
    "tool results": estimateMessageTokens(messages.filter((message) => message.role === "tool")),
  };
  return Object.fromEntries(Object.entries(weights).map(([name, weight]) => [name, Math.round(weight * scale)]));
}

const CAUSES: Record<Compaction["cause"], string> = {
  budget: "The context was filling",
  overflow: "The provider found the context too long",
  request: "As asked",
};

export function describeCompaction({ cause, steps, tokensBefore, tokensAfter }: Compaction): string {
  const done = steps.join(", ") || "dropped old reasoning";
  return `${CAUSES[cause]}: ${done}. About ${tokensBefore} tokens became ${tokensAfter}.`;
}
