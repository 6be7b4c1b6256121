// What the agent asks of a model and gets back, whichever provider serves it.
import type { AssistantMessage, Json, Message } from "./message.ts";

export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

export interface ToolSpec {
  name: string;
  description: string;
  /** This is a JSON Schema whose root is an object. */
  parameters: { [key: string]: Json };
}

export interface RequestContent {
  system: string;
  tools: ToolSpec[];
  /** This is the stored history as it is. The model makes it valid for its own provider. */
  messages: readonly Message[];
}

export interface ModelRequest extends RequestContent {
  sessionId: string;
  effort?: Effort;
  /** This is told of each attempt as it leaves. If it throws a `Problem`, nothing is sent. */
  onSend?(sending: SentRequest): void;
}

/** This is all that it takes, besides its content, to encode one attempt at a request again. */
export interface RequestEncoding {
  /** The name has the form `provider/model`. */
  model: string;
  /** With the model's name, this decides the wire API. */
  providerType: string;
  sessionId: string;
  quirks: string[];
  thinking?: string;
  effort?: Effort;
  outputLimit?: number;
  /** These are the ids of the images that were left out. */
  withoutImages?: string[];
}

export interface SentRequest extends RequestEncoding {
  /** This is the checksum of the body as it was sent. */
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
  /** The message holds no call that was cut off. Call ids are the provider's own, and may be empty or repeated. */
  message: AssistantMessage;
  /** With `length`, the output limit cut the reply short. With `paused`, the provider wants to be asked to go on. */
  stop: "end" | "length" | "paused" | "refusal";
  usage: Usage;
  /** The cost is null when the price is unknown. */
  costUsd: number | null;
}

/** Says what is done about a failed attempt. The last three hand the request to another model. */
export type RecoveryStep =
  "retry" | "adjust_request" | "lower_output_cap" | "same_provider" | "other_provider" | "local";

export interface Retry {
  attempt: number;
  delayMs: number;
  reason: string;
  step?: RecoveryStep;
  /** `model` is the `provider/model` that failed, and `next` is the one that takes over. */
  model?: string;
  next?: string;
}

export type Chunk =
  | { type: "text" | "reasoning"; text: string }
  /** The attempt failed. What it streamed is void, and another follows after the delay. */
  | ({ type: "retry" } & Retry)
  /** An attempt that failed, or was cancelled, had been billed this much by then. */
  | ({ type: "spent" } & Pick<Reply, "usage" | "costUsd">)
  /** The user should know this, though the answer goes on. */
  | { type: "warning"; text: string }
  | { type: "reply"; reply: Reply };

/** Streams one answer, whose last chunk is the reply, or throws a `Problem`. */
export type Model = (request: ModelRequest, signal: AbortSignal) => AsyncIterable<Chunk>;

export interface ChosenModel {
  /** The name has the form `provider/model`. */
  name: string;

  /** This is the first model without a price: this one, or one that it may fall back on. */
  unpriced?: string;
  /**
   * The limits are in tokens, where they are known. Read them before each request: a server may reveal them, or a
   * fallback take over.
   */
  contextWindow?: number;
  maxOutputTokens?: number;
  /** It was trained to change files with `apply_patch`. */
  prefersPatches?: boolean;
  stream: Model;
}
