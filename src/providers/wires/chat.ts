// The wire for OpenAI's Chat Completions API, as the many servers that copy it speak it.
import OpenAI from "openai";
import type {
  ChatCompletionChunk,
  ChatCompletionContentPart,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionMessageFunctionToolCall,
  ChatCompletionMessageParam,
} from "openai/resources/chat/completions";
import type { CompletionUsage } from "openai/resources/completions";
import { isObject, type JsonObject, parseObject } from "../../core/json.ts";
import {
  type AssistantMessage,
  type Content,
  getText,
  getToolCalls,
  type Reasoning,
  type ToolCall,
  type ToolMessage,
  text,
} from "../../core/message.ts";
import type { Effort, Usage } from "../../core/model.ts";
import { extractResultImages, type PromptTurn } from "../prompt.ts";
import { toUsage, type Wire, type WireContext, type WireDelta, type WirePrompt, type WireReply } from "./index.ts";

/** These types are OpenAI's, with what compatible servers add to them. */
type Body = ChatCompletionCreateParamsStreaming & {
  reasoning?: { effort: Effort };
  cache_control?: { type: "ephemeral" };
};
type ServerUsage = CompletionUsage & { cost?: number; prompt_cache_hit_tokens?: number };
type ServerChunk = Partial<ChatCompletionChunk> & { x_groq?: { usage?: ServerUsage } };
type ServerDelta = ChatCompletionChunk.Choice.Delta & {
  reasoning_content?: string | null;
  reasoning?: string | null;
  reasoning_details?: JsonObject[] | null;
};

interface PartialReply {
  text: string;
  reasoning: string;
  /** Reasoning goes back in the same field in which it arrived. */
  reasoningField?: "reasoning_content" | "reasoning";
  details: JsonObject[];
  calls: ToolCall[];
  openCalls: Map<number | undefined, ToolCall>;
  refused?: boolean;
  finish?: string;
}

export const chatWire: Wire<Body> = { encode, send };

function encode({ model, system, tools, turns, effort, outputLimit, quirks }: WirePrompt): Body {
  const caches = quirks.has("claude-cache-control") && !quirks.has("no-cache-control") && model.includes("claude");
  const messages = turns.flatMap((turn) => encodeTurn(turn, quirks));
  return {
    model,
    stream: true,
    stream_options: quirks.has("no-stream-options") ? undefined : { include_usage: true },
    max_tokens: quirks.has("no-output-limit") ? undefined : outputLimit,
    ...(effort && (quirks.has("nested-effort") ? { reasoning: { effort } } : { reasoning_effort: effort })),
    cache_control: caches ? { type: "ephemeral" } : undefined,
    tools: tools.length > 0 ? tools.map((tool) => ({ type: "function", function: tool })) : undefined,
    messages: system ? [{ role: "system", content: system }, ...messages] : messages,
  };
}

function encodeTurn(turn: PromptTurn, quirks: WirePrompt["quirks"]): ChatCompletionMessageParam[] {
  if (turn.role === "user") return [encodeUser(turn.content)];
  if (turn.role === "assistant") return [encodeAssistant(turn, quirks)];
  const images = extractResultImages(turn);
  return [...turn.results.map(encodeResult), ...(images.length > 0 ? [encodeUser(images)] : [])];
}

function encodeUser(content: Content[]): ChatCompletionMessageParam {
  // Some servers take nothing but a string.
  if (content.every((part) => part.type === "text")) return { role: "user", content: getText({ content }) };
  return { role: "user", content: content.map(encodeContent) };
}

function encodeContent(part: Content): ChatCompletionContentPart {
  if (part.type === "text") return { type: "text", text: part.text };
  return { type: "image_url", image_url: { url: `data:${part.mediaType};base64,${part.base64}` } };
}

function encodeResult(result: ToolMessage): ChatCompletionMessageParam {
  return { role: "tool", tool_call_id: result.callId, content: getText(result) || "The image follows." };
}

function encodeAssistant(message: AssistantMessage, quirks: WirePrompt["quirks"]): ChatCompletionMessageParam {
  const calls = getToolCalls(message);
  const reasoning = message.content.find((part) => part.type === "reasoning");
  return {
    role: "assistant",
    content: getText(message) || null,
    ...(quirks.has("reasoning-required") && { reasoning_content: "" }),
    ...(reasoning && encodeReasoning(reasoning)),
    tool_calls: calls.length > 0 ? calls.map(encodeCall) : undefined,
  };
}

function encodeReasoning(reasoning: Reasoning): JsonObject {
  const { field, details } = isObject(reasoning.replay) ? reasoning.replay : {};
  if (details) return { reasoning_details: details };
  return typeof field === "string" ? { [field]: reasoning.text } : {};
}

function encodeCall(call: ToolCall): ChatCompletionMessageFunctionToolCall {
  return { id: call.id, type: "function", function: { name: call.name, arguments: call.arguments } };
}

async function* send(body: Body, { options, meter }: WireContext): AsyncGenerator<WireDelta, WireReply | undefined> {
  const client = new OpenAI({ ...options, baseURL: options.baseURL.replace(/\/chat\/completions$/, "") });
  const chunks: AsyncIterable<ServerChunk> = await client.chat.completions.create(body);
  const partial: PartialReply = { text: "", reasoning: "", details: [], calls: [], openCalls: new Map() };
  for await (const chunk of chunks) {
    const choice = chunk.choices?.[0];
    if (choice?.delta) yield* applyDelta(partial, choice.delta);
    partial.finish = choice?.finish_reason || partial.finish;
    const usage: ServerUsage | undefined = chunk.usage ?? chunk.x_groq?.usage;
    if (usage) meter.usage = readUsage(usage);
    if (typeof usage?.cost === "number") meter.costUsd = usage.cost;
  }
  return partial.finish === undefined || partial.finish === "error" ? undefined : toReply(partial);
}

function* applyDelta(partial: PartialReply, delta: ServerDelta): Generator<WireDelta> {
  const thought = delta.reasoning_content || delta.reasoning;
  if (thought) {
    partial.reasoning += thought;
    partial.reasoningField = delta.reasoning_content ? "reasoning_content" : "reasoning";
    yield { type: "reasoning", text: thought };
  }
  const said = delta.content || delta.refusal;
  if (said) {
    partial.text += said;
    partial.refused ||= Boolean(delta.refusal);
    yield { type: "text", text: said };
  }
  for (const fragment of delta.reasoning_details ?? []) mergeDetail(partial.details, fragment);
  for (const fragment of delta.tool_calls ?? []) mergeCall(partial, fragment);
}

/** Fragments of one entry share its index and type. Its prose is joined; its opaque fields arrive whole. */
function mergeDetail(details: JsonObject[], fragment: JsonObject): void {
  const entry = details.findLast(({ index, type }) => index === fragment.index && type === fragment.type);
  if (!entry || (entry.data && fragment.data)) {
    details.push({ ...fragment });
    return;
  }
  for (const [key, value] of Object.entries(fragment)) {
    const isProse = key === "text" || key === "summary";
    if (value) entry[key] = isProse ? `${entry[key] ?? ""}${value}` : value;
  }
}

function mergeCall(partial: PartialReply, fragment: ChatCompletionChunk.Choice.Delta.ToolCall): void {
  const written = fragment.function?.arguments ?? "";
  const piece: ToolCall = {
    type: "tool_call",
    id: fragment.id ?? "",
    name: fragment.function?.name ?? "",
    arguments: typeof written === "string" ? written : JSON.stringify(written),
  };
  const open = partial.openCalls.get(fragment.index);
  if (!open || isNewCall(piece, open)) {
    partial.calls.push(piece);
    partial.openCalls.set(fragment.index, piece);
    return;
  }
  open.id ||= piece.id;
  open.name ||= piece.name;
  open.arguments += piece.arguments;
}

/** Some servers give every call the same index, or none. Others repeat a call's name in each of its fragments. */
function isNewCall(piece: ToolCall, open: ToolCall): boolean {
  if (!piece.name || !open.name) return false;
  if (piece.name !== open.name || (piece.id && open.id && piece.id !== open.id)) return true;
  return piece.arguments.startsWith("{") && parseObject(open.arguments) !== undefined;
}

function toReply(partial: PartialReply): WireReply {
  const stop = toStopReason(partial);
  // The last call is not trusted even if it parses: some servers close truncated JSON themselves.
  const whole =
    stop === "length" ? partial.calls.slice(0, -1).filter((call) => parseObject(call.arguments)) : partial.calls;
  const calls = whole.filter((call) => call.name).map((call) => ({ ...call, arguments: call.arguments || "{}" }));
  return {
    content: [...toReasoning(partial), ...(partial.text ? [text(partial.text)] : []), ...calls],
    stop,
  };
}

function toStopReason({ finish, refused }: PartialReply): WireReply["stop"] {
  if (refused || finish === "content_filter") return "refusal";
  return finish === "length" || finish === "model_length" ? "length" : "end";
}

function toReasoning({ reasoning, reasoningField, details }: PartialReply): Reasoning[] {
  const bound = details.some((detail) => String(detail.format).startsWith("anthropic")) && { boundToPrefix: true };
  if (details.length > 0) return [{ type: "reasoning", text: reasoning, replay: { details }, ...bound }];
  return reasoningField ? [{ type: "reasoning", text: reasoning, replay: { field: reasoningField } }] : [];
}

function readUsage(usage: ServerUsage): Usage {
  return toUsage(usage.prompt_tokens, {
    output: usage.completion_tokens,
    read: usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens,
    written: usage.prompt_tokens_details?.cache_write_tokens,
  });
}
