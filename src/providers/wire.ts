import type { AssistantMessage } from "../core/message.ts";
import type { Effort, Reply, ToolSpec, Usage } from "../core/model.ts";
import type { Turn } from "./history.ts";
import type { Quirk } from "./quirks.ts";
import type { ProviderType } from "./vendors.ts";

/** A request that any provider can take, once it is spelled in that provider's wire API. */
export interface Prompt {
  model: string;
  system: string;
  tools: ToolSpec[];
  turns: Turn[];
  effort?: Effort;
  outputLimit?: number;
  quirks: ReadonlySet<Quirk>;
}

export interface Delta {
  type: "text" | "reasoning";
  text: string;
}

export interface Answer {
  content: AssistantMessage["content"];
  stop: Reply["stop"];
  /** Absent when the server did not say. */
  usage?: Usage;
  /** Present when the server itself says what it charged. */
  costUsd?: number;
}

/** What both SDKs are built with. Credentials, timers and retries are bmo's business, not theirs. */
export interface ClientOptions {
  apiKey: string;
  baseURL: string;
  fetch: (url: string | URL | Request, init?: RequestInit) => Promise<Response>;
  maxRetries: 0;
  timeout: number;
  logLevel: "off";
}

export interface Wire<Body = unknown> {
  encode(prompt: Prompt): Body;
  /** Returns nothing if the stream ended before its terminal event. */
  send(body: Body, options: ClientOptions): AsyncGenerator<Delta, Answer | undefined>;
}

/** Each SDK loads with the first request that needs it. */
export const WIRES: Partial<Record<ProviderType, () => Promise<Wire>>> = {
  anthropic: async () => (await import("./wires/messages.ts")).messagesWire,
  "openai-compat": async () => (await import("./wires/chat.ts")).chatWire,
};
