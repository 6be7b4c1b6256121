import type { AssistantMessage, Json, Message } from "./message.ts";

export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema whose root is an object. */
  parameters: { [key: string]: Json };
}

export interface RequestContent {
  system: string;
  tools: ToolSpec[];
  /** The stored history as it is. The model makes it valid for its own provider. */
  messages: readonly Message[];
}

export interface ModelRequest extends RequestContent {
  sessionId: string;
  effort?: Effort;
  /** Told of each attempt as it leaves. If this throws a `Problem`, nothing is sent. */
  onSend?(sending: SentRequest): void;
}

/** All that it takes, besides its content, to spell one attempt at a request again. */
export interface RequestEncoding {
  /** `provider/model` */
  model: string;
  /** With the model's name, this decides the wire API. */
  providerType: string;
  sessionId: string;
  quirks: string[];
  thinking?: string;
  effort?: Effort;
  outputLimit?: number;
  /** The ids of the images that were left out. */
  withoutImages?: string[];
}

export interface SentRequest extends RequestEncoding {
  /** Of the body as it was sent. */
  checksum: string;
}

/** The four counts do not overlap: their sum is everything that was billed. */
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
}

export function countPromptTokens(usage: Usage): number {
  return usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
}

export interface Reply {
  /** Holds no call that was cut off. Call ids are the provider's own, and may be empty or repeated. */
  message: AssistantMessage;
  /** `length`: cut short by the output limit. `paused`: the provider wants to be asked to go on. */
  stop: "end" | "length" | "paused" | "refusal";
  usage: Usage;
  /** Null when the price is unknown. */
  costUsd: number | null;
}

/** What is done about a failed attempt. The last three hand the request to another model. */
export type RecoveryStep =
  "retry" | "adjust_request" | "lower_output_cap" | "same_provider" | "other_provider" | "local";

export interface Retry {
  attempt: number;
  delayMs: number;
  reason: string;
  step?: RecoveryStep;
  /** The `provider/model` that failed, and the one that takes over. */
  model?: string;
  next?: string;
}

export type Chunk =
  | { type: "text" | "reasoning"; text: string }
  /** The attempt failed. What it streamed is void, and another follows after the delay. */
  | ({ type: "retry" } & Retry)
  /** What an attempt that failed, or was cancelled, had been billed by then. */
  | ({ type: "spent" } & Pick<Reply, "usage" | "costUsd">)
  /** Something that the user should know, though the answer goes on. */
  | { type: "warning"; text: string }
  | { type: "reply"; reply: Reply };

/** Streams one answer, whose last chunk is the reply, or throws a `Problem`. */
export type Model = (request: ModelRequest, signal: AbortSignal) => AsyncIterable<Chunk>;

export interface ChosenModel {
  /** `provider/model` */
  name: string;

  /** The first model without a price: this one, or one that it may fall back on. */
  unpriced?: string;
  /** In tokens, where known. Read them before each request: a server may reveal them, or a fallback take over. */
  contextWindow?: number;
  maxOutputTokens?: number;
  /** It was trained to change files with `apply_patch`. */
  prefersPatches?: boolean;
  stream: Model;
}
