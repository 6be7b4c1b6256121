import type { Attributes } from "@opentelemetry/api";
import * as convention from "@opentelemetry/semantic-conventions/incubating";
import { addBill, type Bill, emptySpending } from "../../../agent/index.ts";
import { getToolCalls } from "../../../core/message.ts";
import { countPromptTokens, type Reply } from "../../../core/model.ts";

/** The providers that the conventions know by another name. */
const PROVIDER_NAMES = new Map<string, string>([
  ["azure", convention.GEN_AI_PROVIDER_NAME_VALUE_AZURE_AI_OPENAI],
  ["bedrock", convention.GEN_AI_PROVIDER_NAME_VALUE_AWS_BEDROCK],
  ["gemini", convention.GEN_AI_PROVIDER_NAME_VALUE_GCP_GEMINI],
  ["vertex", convention.GEN_AI_PROVIDER_NAME_VALUE_GCP_VERTEX_AI],
]);

const FINISH_REASONS: Record<Reply["stop"], string> = {
  end: "stop",
  length: "length",
  paused: "paused",
  refusal: "content_filter",
};

export function splitModel(name: string): { provider: string; model: string } {
  const [provider = "", ...rest] = name.split("/");
  return { provider: PROVIDER_NAMES.get(provider) ?? provider, model: rest.join("/") };
}

export function requestAttributes(name: string): Attributes {
  const { provider, model } = splitModel(name);
  return { [convention.ATTR_GEN_AI_PROVIDER_NAME]: provider, [convention.ATTR_GEN_AI_REQUEST_MODEL]: model };
}

/** After a fallback, these name another model and provider than the request did. */
export function responseAttributes(origin: string): Attributes {
  const { provider, model } = splitModel(origin);
  return { [convention.ATTR_GEN_AI_PROVIDER_NAME]: provider, [convention.ATTR_GEN_AI_RESPONSE_MODEL]: model };
}

export function finishReasonOf({ stop, message }: Reply): string {
  return stop === "end" && getToolCalls(message).length > 0 ? "tool_call" : FINISH_REASONS[stop];
}

/** By the conventions, cached tokens count as input too. A cost is given only if all of it is known. */
export function billAttributes(bills: Bill[]): Attributes {
  if (bills.length === 0) return {};
  const spent = emptySpending();
  for (const bill of bills) addBill(spent, bill);
  const { usage, cost_usd } = spent;
  return {
    [convention.ATTR_GEN_AI_USAGE_INPUT_TOKENS]: countPromptTokens(usage),
    [convention.ATTR_GEN_AI_USAGE_OUTPUT_TOKENS]: usage.output_tokens,
    [convention.ATTR_GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS]: usage.cache_read_tokens,
    [convention.ATTR_GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS]: usage.cache_write_tokens,
    "bmo.cost_usd": cost_usd ?? undefined,
  };
}
