// The interface that every wire API implements, and the choice of wire for a model. A wire encodes a prompt in one
// provider's format and decodes the stream that comes back.
import type { AssistantMessage } from "../../core/message.ts";
import type { Effort, Reply, ToolSpec, Usage } from "../../core/model.ts";
import type { ModelInfo } from "../catalogue.ts";
import type { CloudLocation } from "../clouds/cloud.ts";
import type { PromptTurn } from "../prompt.ts";
import type { Vendor } from "../vendors.ts";

export interface Wire<Body = unknown> {
  /** This is set if the API requires an output limit. */
  defaultOutputLimit?: number;
  encode(prompt: WirePrompt): Body;
  /** Returns nothing if the stream ended before its terminal event. */
  send(body: Body, line: WireContext): AsyncGenerator<WireDelta, WireReply | undefined>;
}

/** This is a normalized request, which any wire can encode. */
export interface WirePrompt {
  model: string;
  sessionId: string;
  system: string;
  tools: ToolSpec[];
  turns: PromptTurn[];
  thinking: ModelInfo["thinking"];
  effort?: Effort;
  outputLimit?: number;
  quirks: ReadonlySet<Quirk>;
}

/** A quirk is a way in which an endpoint departs from the plain form of its wire API. */
export type Quirk =
  | "alternating-roles"
  | "cache-breakpoints"
  | "claude-cache-control"
  | "nested-effort"
  | "no-block-binding"
  | "no-cache-control"
  | "no-cache-key"
  | "no-call-ids"
  | "no-effort"
  | "no-images"
  | "no-output-limit"
  | "no-reasoning-replay"
  | "no-stream-options"
  | "no-thinking"
  | "reasoning-required";

export interface WireDelta {
  type: "text" | "reasoning";
  text: string;
}

export interface WireReply {
  content: AssistantMessage["content"];
  stop: Reply["stop"];
}

export interface WireContext {
  options: ClientOptions;
  meter: UsageMeter;
}

/** The meter holds what an attempt has used so far, which is billed even if the attempt then fails. */
export interface UsageMeter {
  /** The usage is absent if the server did not report it. */
  usage?: Usage;
  /** The cost is present if the server itself says what it charged. */
  costUsd?: number;
}

/** Every SDK is built with these options. Credentials, timeouts and retries are bmo's business, not theirs. */
export interface ClientOptions {
  apiKey: string;
  baseURL: string;
  fetch: (url: string | URL | Request, init?: RequestInit) => Promise<Response>;
  maxRetries: 0;
  timeout: number;
  logLevel: "off";
}

interface WireHost {
  vendor: Pick<Vendor, "type">;
  cloud?: CloudLocation;
}

/** These budgets are in tokens, for the older models that take a budget in place of an effort level. */
export const THINKING_BUDGETS: Record<Effort, number> = {
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 24_576,
};

/** Loads the wire API in which the provider serves this model. Each SDK loads with the first request that needs it. */
export async function loadWire({ vendor, cloud }: WireHost, model: string): Promise<Wire> {
  const isClaude = model.includes("claude");
  switch (vendor.type) {
    case "anthropic":
      return (await import("./messages.ts")).messagesWire;
    case "openai-compat":
      return (await import("./chat.ts")).chatWire;
    case "gemini":
      return (await import("./gemini.ts")).createGeminiWire();
    case "vertex":
      if (isClaude) return (await import("./vertex-claude.ts")).createVertexClaudeWire(cloud);
      return (await import("./gemini.ts")).createGeminiWire(cloud);
    case "bedrock":
      if (!isGptOnBedrock(model)) return (await import("./bedrock-claude.ts")).bedrockClaudeWire;
      return (await import("./responses.ts")).createResponsesWire(toOpenAiRoot);
    case "azure":
      return (await import("./responses.ts")).createResponsesWire(toOpenAiRoot);
    case "openai":
      return (await import("./responses.ts")).createResponsesWire((base) => base.replace(/\/responses$/, ""));
  }
}

/** Any other model is taken for Claude, since the ARN of an inference profile names no family. */
export function isGptOnBedrock(model: string): boolean {
  return /\bopenai\./.test(model);
}

/** People give a resource's address with or without the API's path. */
function toOpenAiRoot(base: string): string {
  return `${base.replace(/(\/openai(\/.*)?|\/v1)$/, "")}/openai/v1`;
}

/** Converts the counts of an API whose count of the prompt includes what was cached. */
export function toUsage(
  prompt: number | undefined,
  counts: { output?: number; read?: number; written?: number },
): Usage {
  const read = counts.read ?? 0;
  const written = counts.written ?? 0;
  return {
    input_tokens: Math.max(0, (prompt ?? 0) - read - written),
    output_tokens: counts.output ?? 0,
    cache_read_tokens: read,
    cache_write_tokens: written,
  };
}
