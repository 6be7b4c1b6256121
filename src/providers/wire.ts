import type { AssistantMessage } from "../core/message.ts";
import type { Effort, Reply, ToolSpec, Usage } from "../core/model.ts";
import type { ModelInfo } from "./catalogue.ts";
import type { PromptTurn } from "./history.ts";
import type { Quirk } from "./quirks.ts";

/** A request that any provider can take, once it is spelled in that provider's wire API. */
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

export interface WireDelta {
  type: "text" | "reasoning";
  text: string;
}

export interface WireReply {
  content: AssistantMessage["content"];
  stop: Reply["stop"];
}

/** What an attempt has used so far. It is billed even if the attempt then fails. */
export interface UsageMeter {
  /** Absent when the server did not say. */
  usage?: Usage;
  /** Present when the server itself says what it charged. */
  costUsd?: number;
}

/** What the SDKs are built with. Credentials, timers and retries are bmo's business, not theirs. */
export interface ClientOptions {
  apiKey: string;
  baseURL: string;
  fetch: (url: string | URL | Request, init?: RequestInit) => Promise<Response>;
  maxRetries: 0;
  timeout: number;
  logLevel: "off";
}

export interface WireContext {
  options: ClientOptions;
  meter: UsageMeter;
}

export interface Wire<Body = unknown> {
  /** Set where the API demands a limit. */
  defaultOutputLimit?: number;
  encode(prompt: WirePrompt): Body;
  /** Returns nothing if the stream ended before its terminal event. */
  send(body: Body, line: WireContext): AsyncGenerator<WireDelta, WireReply | undefined>;
}

/** In tokens, for the older models that take a budget in place of a level. */
export const THINKING_BUDGETS: Record<Effort, number> = {
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 24_576,
};

/** The usage of an API whose count of the prompt includes what was cached. */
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
