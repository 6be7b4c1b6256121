// The wire for Anthropic's Messages API. Bedrock and Vertex reuse it with their own clients.
import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import type {
  BetaContentBlock,
  BetaContentBlockParam,
  BetaImageBlockParam,
  BetaMessageDeltaUsage,
  BetaMessageParam,
  BetaRawContentBlockDelta,
  BetaRawMessageStreamEvent,
  BetaStopReason,
  BetaTextBlockParam,
  BetaThinkingConfigParam,
  BetaTool,
  MessageCreateParamsStreaming as Body,
} from "@anthropic-ai/sdk/resources/beta/messages";
import { Messages } from "@anthropic-ai/sdk/resources/beta/messages/messages";
import { isObject } from "../../core/json.ts";
import type { Content, ToolMessage } from "../../core/message.ts";
import type { ToolSpec, Usage } from "../../core/model.ts";
import type { PromptTurn } from "../prompt.ts";
import {
  type ClientOptions,
  THINKING_BUDGETS,
  type UsageMeter,
  type Wire,
  type WireDelta,
  type WirePrompt,
  type WireReply,
} from "./index.ts";

type Part = WireReply["content"][number];

interface PartialBlock {
  block: BetaContentBlock;
  json: string;
  complete: boolean;
}

/** Starts a stream, on Anthropic's own service or a cloud's. */
type StreamOpener = (body: Body, options: ClientOptions) => Promise<AsyncIterable<BetaRawMessageStreamEvent>>;

/** The API demands a limit, and every current Claude model takes this one. */
const DEFAULT_OUTPUT_LIMIT = 32_000;

/** The API takes no smaller thinking budget. */
const MIN_THINKING_BUDGET = 1024;

const STOP_REASONS: Partial<Record<BetaStopReason, WireReply["stop"]>> = {
  max_tokens: "length",
  model_context_window_exceeded: "length",
  pause_turn: "paused",
  server_timeout: "paused",
  refusal: "refusal",
};

const CACHED = { type: "ephemeral" } as const;

export const ANTHROPIC_SDK_OPTIONS = { streamIdleTimeout: null, openTelemetry: false } as const;

export const messagesWire: Wire<Body> = createMessagesWire((body, options) => {
  const baseURL = options.baseURL.replace(/\/v1(\/messages)?$/, "");
  // The full client would build every other resource of the API too, for each request.
  return new Messages(new BaseAnthropic({ ...options, ...ANTHROPIC_SDK_OPTIONS, baseURL })).create(body);
});

export function createMessagesWire(open: StreamOpener): Wire<Body> {
  return {
    defaultOutputLimit: DEFAULT_OUTPUT_LIMIT,
    encode,
    async *send(body, { options, meter }) {
      return yield* readStream(await open(body, options), meter);
    },
  };
}

function encode(prompt: WirePrompt): Body {
  const { model, system, tools, turns, effort, outputLimit = DEFAULT_OUTPUT_LIMIT, quirks } = prompt;
  const thinking = encodeThinking(prompt, outputLimit);
  const binds = thinking?.type === "adaptive" && thinking.block_binding;
  const body: Body = {
    model,
    stream: true,
    max_tokens: outputLimit,
    betas: binds ? ["thinking-binding-controls-2026-08-01"] : undefined,
    thinking,
    output_config: effort && prompt.thinking === "levels" ? { effort } : undefined,
    tools: tools.length > 0 ? tools.map(encodeTool) : undefined,
    system: system || undefined,
    messages: turns.map(encodeTurn),
  };
  if (quirks.has("no-cache-control")) return body;
  return quirks.has("cache-breakpoints") ? addCacheBreakpoints(body, system) : { cache_control: CACHED, ...body };
}

function encodeThinking(
  { thinking, effort, quirks }: WirePrompt,
  outputLimit: number,
): BetaThinkingConfigParam | undefined {
  if (thinking === "none" || quirks.has("no-thinking")) return undefined;
  if (thinking === "budget") {
    const budget = effort ? Math.min(THINKING_BUDGETS[effort], outputLimit >> 1) : 0;
    return budget >= MIN_THINKING_BUDGET ? { type: "enabled", budget_tokens: budget } : undefined;
  }
  return {
    type: "adaptive",
    display: "summarized",
    // A thinking block is bound to all that came before it. Without this, any change there is a 400 for good.
    block_binding: quirks.has("no-block-binding") ? undefined : { prefix_mismatch_behavior: "drop_block" },
  };
}

/** Marks the end of the system prompt and of the conversation, which every host of Claude understands. */
function addCacheBreakpoints(body: Body, system: string): Body {
  const last = body.messages.at(-1)?.content?.at(-1);
  if (typeof last === "object") Object.assign(last, { cache_control: CACHED });
  return { ...body, system: system ? [{ type: "text", text: system, cache_control: CACHED }] : undefined };
}

function encodeTool({ name, description, parameters }: ToolSpec): BetaTool {
  return { name, description, input_schema: { ...parameters, type: "object" } };
}

function encodeTurn(turn: PromptTurn): BetaMessageParam {
  if (turn.role === "assistant") return { role: "assistant", content: turn.content.flatMap(encodePart) };
  return {
    role: "user",
    content: turn.role === "user" ? turn.content.map(encodeContent) : turn.results.map(encodeResult),
  };
}

function encodeContent(part: Content): BetaTextBlockParam | BetaImageBlockParam {
  if (part.type === "text") return { type: "text", text: part.text };
  return { type: "image", source: { type: "base64", media_type: part.mediaType, data: part.base64 } };
}

function encodeResult({ callId, content, isError }: ToolMessage): BetaContentBlockParam {
  // The API takes only text in a result that is marked as an error.
  const marked = isError && content.every((part) => part.type === "text");
  return {
    type: "tool_result",
    tool_use_id: callId,
    content: content.map(encodeContent),
    is_error: marked || undefined,
  };
}

function encodePart(part: Part): BetaContentBlockParam[] {
  if (part.type === "text") return [encodeContent(part)];
  if (part.type === "tool_call") {
    return [{ type: "tool_use", id: part.id, name: part.name, input: JSON.parse(part.arguments) }];
  }
  const { signature, redacted } = isObject(part.replay) ? part.replay : {};
  if (typeof redacted === "string") return [{ type: "redacted_thinking", data: redacted }];
  return typeof signature === "string" ? [{ type: "thinking", thinking: part.text, signature }] : [];
}

async function* readStream(
  events: AsyncIterable<BetaRawMessageStreamEvent>,
  meter: UsageMeter,
): AsyncGenerator<WireDelta, WireReply | undefined> {
  const partials = new Map<number, PartialBlock>();
  let reason: BetaStopReason | null = null;
  let finished = false;
  for await (const event of events) {
    const partial = "index" in event ? partials.get(event.index) : undefined;
    switch (event.type) {
      case "message_start":
        meter.usage = mergeUsage(meter.usage, event.message.usage);
        break;
      case "content_block_start":
        partials.set(event.index, { block: event.content_block, json: "", complete: false });
        break;
      case "content_block_delta":
        if (partial) yield* applyDelta(partial, event.delta);
        break;
      case "content_block_stop":
        if (partial) partial.complete = !event.incomplete;
        break;
      case "message_delta":
        reason = event.delta.stop_reason;
        meter.usage = mergeUsage(meter.usage, event.usage);
        break;
      case "message_stop":
        finished = true;
        break;
    }
  }
  return finished ? toReply([...partials.values()], reason) : undefined;
}

function* applyDelta(partial: PartialBlock, delta: BetaRawContentBlockDelta): Generator<WireDelta> {
  const { block } = partial;
  if (delta.type === "input_json_delta") partial.json += delta.partial_json;
  if (delta.type === "signature_delta" && block.type === "thinking") block.signature = delta.signature;
  if (delta.type === "text_delta" && block.type === "text") {
    block.text += delta.text;
    yield { type: "text", text: delta.text };
  }
  if (delta.type === "thinking_delta" && block.type === "thinking") {
    block.thinking += delta.thinking;
    yield { type: "reasoning", text: delta.thinking };
  }
}

/** Counts are running totals, and an event leaves out those that did not change. */
function mergeUsage(before: Usage | undefined, counts: BetaMessageDeltaUsage | undefined): Usage | undefined {
  if (!counts) return before;
  return {
    input_tokens: counts.input_tokens ?? before?.input_tokens ?? 0,
    output_tokens: counts.output_tokens ?? before?.output_tokens ?? 0,
    cache_read_tokens: counts.cache_read_input_tokens ?? before?.cache_read_tokens ?? 0,
    cache_write_tokens: counts.cache_creation_input_tokens ?? before?.cache_write_tokens ?? 0,
  };
}

function toReply(partials: PartialBlock[], reason: BetaStopReason | null): WireReply {
  if (reason === "schema_enforcement_failed") throw new Error("The model's output did not match its schema.");
  const stop = (reason && STOP_REASONS[reason]) ?? "end";
  // Not every server marks the block that the limit cut short.
  const cut = stop === "length" ? partials.at(-1) : undefined;
  const kept = partials.filter((partial) => partial.block.type === "text" || (partial.complete && partial !== cut));
  return { content: kept.flatMap(decodeBlock), stop };
}

function decodeBlock({ block, json }: PartialBlock): Part[] {
  switch (block.type) {
    case "text":
      return block.text ? [{ type: "text", text: block.text }] : [];
    case "thinking":
      return [
        { type: "reasoning", text: block.thinking, replay: { signature: block.signature ?? "" }, boundToPrefix: true },
      ];
    case "redacted_thinking":
      return [{ type: "reasoning", text: "", replay: { redacted: block.data }, boundToPrefix: true }];
    case "tool_use":
      return [
        { type: "tool_call", id: block.id, name: block.name, arguments: json || JSON.stringify(block.input ?? {}) },
      ];
    default:
      return [];
  }
}
