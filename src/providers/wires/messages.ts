import Anthropic from "@anthropic-ai/sdk";
import type {
  BetaContentBlock,
  BetaContentBlockParam,
  BetaImageBlockParam,
  BetaMessageDeltaUsage,
  BetaMessageParam,
  BetaRawContentBlockDelta,
  BetaStopReason,
  BetaTextBlockParam,
  BetaThinkingConfigParam,
  BetaTool,
  MessageCreateParamsStreaming,
} from "@anthropic-ai/sdk/resources/beta/messages";
import type { Content, ToolMessage } from "../../core/message.ts";
import type { ToolSpec, Usage } from "../../core/model.ts";
import type { Turn } from "../history.ts";
import { isObject } from "../json.ts";
import type { Answer, ClientOptions, Delta, Prompt, Wire } from "../wire.ts";

type Part = Answer["content"][number];

/** A content block that is still arriving. */
interface Draft {
  block: BetaContentBlock;
  json: string;
  complete: boolean;
}

/** The API demands a limit, and every current Claude model takes this one. */
const DEFAULT_OUTPUT_LIMIT = 32_000;

const STOPS: Partial<Record<BetaStopReason, Answer["stop"]>> = {
  max_tokens: "length",
  model_context_window_exceeded: "length",
  pause_turn: "paused",
  server_timeout: "paused",
  refusal: "refusal",
};

/** Anthropic's Messages API. */
export const messagesWire: Wire<MessageCreateParamsStreaming> = { encode, send };

function encode({ model, system, tools, turns, effort, outputLimit, quirks }: Prompt): MessageCreateParamsStreaming {
  const thinks = !quirks.has("no-thinking");
  const binds = thinks && !quirks.has("no-block-binding");
  const thinking: BetaThinkingConfigParam = {
    type: "adaptive",
    display: "summarized",
    // A thinking block is bound to all that came before it. Without this, any change there is a 400 for good.
    block_binding: binds ? { prefix_mismatch_behavior: "drop_block" } : undefined,
  };
  return {
    model,
    stream: true,
    max_tokens: outputLimit ?? DEFAULT_OUTPUT_LIMIT,
    betas: binds ? ["thinking-binding-controls-2026-08-01"] : undefined,
    thinking: thinks ? thinking : undefined,
    output_config: effort && { effort },
    cache_control: quirks.has("no-cache-control") ? undefined : { type: "ephemeral" },
    tools: tools.length > 0 ? tools.map(encodeTool) : undefined,
    system: system || undefined,
    messages: turns.map(encodeTurn),
  };
}

function encodeTool({ name, description, parameters }: ToolSpec): BetaTool {
  return { name, description, input_schema: { ...parameters, type: "object" } };
}

function encodeTurn(turn: Turn): BetaMessageParam {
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

async function* send(
  body: MessageCreateParamsStreaming,
  options: ClientOptions,
): AsyncGenerator<Delta, Answer | undefined> {
  const baseURL = options.baseURL.replace(/\/v1(\/messages)?$/, "");
  const client = new Anthropic({ ...options, baseURL, streamIdleTimeout: null, openTelemetry: false });
  const drafts = new Map<number, Draft>();
  let usage: Usage | undefined;
  let reason: BetaStopReason | null = null;
  let finished = false;
  for await (const event of await client.beta.messages.create(body)) {
    const draft = "index" in event ? drafts.get(event.index) : undefined;
    switch (event.type) {
      case "message_start":
        usage = updated(usage, event.message.usage);
        break;
      case "content_block_start":
        drafts.set(event.index, { block: event.content_block, json: "", complete: false });
        break;
      case "content_block_delta":
        if (draft) yield* extend(draft, event.delta);
        break;
      case "content_block_stop":
        if (draft) draft.complete = !event.incomplete;
        break;
      case "message_delta":
        reason = event.delta.stop_reason;
        usage = updated(usage, event.usage);
        break;
      case "message_stop":
        finished = true;
        break;
    }
  }
  return finished ? answerOf([...drafts.values()], reason, usage) : undefined;
}

function* extend(draft: Draft, delta: BetaRawContentBlockDelta): Generator<Delta> {
  const { block } = draft;
  if (delta.type === "input_json_delta") draft.json += delta.partial_json;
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
function updated(before: Usage | undefined, counts: BetaMessageDeltaUsage | undefined): Usage | undefined {
  if (!counts) return before;
  return {
    input_tokens: counts.input_tokens ?? before?.input_tokens ?? 0,
    output_tokens: counts.output_tokens ?? before?.output_tokens ?? 0,
    cache_read_tokens: counts.cache_read_input_tokens ?? before?.cache_read_tokens ?? 0,
    cache_write_tokens: counts.cache_creation_input_tokens ?? before?.cache_write_tokens ?? 0,
  };
}

function answerOf(drafts: Draft[], reason: BetaStopReason | null, usage: Usage | undefined): Answer {
  if (reason === "schema_enforcement_failed") throw new Error("The model's output did not match its schema.");
  const stop = (reason && STOPS[reason]) ?? "end";
  // Not every server marks the block that the limit cut short.
  const cut = stop === "length" ? drafts.at(-1) : undefined;
  const kept = drafts.filter((draft) => draft.block.type === "text" || (draft.complete && draft !== cut));
  return { content: kept.flatMap(partOf), stop, usage };
}

function partOf({ block, json }: Draft): Part[] {
  switch (block.type) {
    case "text":
      return block.text ? [{ type: "text", text: block.text }] : [];
    case "thinking":
      return [{ type: "reasoning", text: block.thinking, replay: { signature: block.signature ?? "" } }];
    case "redacted_thinking":
      return [{ type: "reasoning", text: "", replay: { redacted: block.data } }];
    case "tool_use":
      return [
        { type: "tool_call", id: block.id, name: block.name, arguments: json || JSON.stringify(block.input ?? {}) },
      ];
    default:
      return [];
  }
}
