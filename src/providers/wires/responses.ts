// The wire for OpenAI's Responses API, which Azure and Bedrock serve too. Nothing is stored on the server.
import OpenAI from "openai";
import type {
  ResponseCreateParamsStreaming as Body,
  Response,
  ResponseInputImage,
  ResponseInputItem,
  ResponseInputText,
  ResponseOutputItem,
  ResponseStreamEvent,
} from "openai/resources/responses/responses";
import {
  type Content,
  getText,
  type Reasoning,
  type Text,
  type ToolCall,
  type ToolMessage,
  text,
} from "../../core/message.ts";
import type { PromptTurn } from "../prompt.ts";
import { toUsage, type UsageMeter, type Wire, type WireDelta, type WirePrompt, type WireReply } from "./index.ts";

type Part = WireReply["content"][number];

/** A replay is either an item of reasoning, or the label of the message or call that follows it. */
type Replay = {
  id?: string;
  encrypted?: string;
  labels?: "text" | "tool_call";
  phase?: "commentary" | "final_answer";
};

/** The API takes no lower limit. */
const MIN_OUTPUT_TOKENS = 16;

export function createResponsesWire(apiRoot: (base: string) => string): Wire<Body> {
  return {
    encode,
    async *send(body, { options, meter }) {
      const client = new OpenAI({ ...options, baseURL: apiRoot(options.baseURL) });
      return yield* readStream(await client.responses.create(body), meter);
    },
  };
}

function encode({ model, sessionId, system, tools, turns, thinking, effort, outputLimit, quirks }: WirePrompt): Body {
  const sharesReasoning = thinking !== "none" && !quirks.has("no-thinking");
  return {
    model,
    stream: true,
    store: false,
    prompt_cache_key: quirks.has("no-cache-key") ? undefined : sessionId,
    max_output_tokens:
      outputLimit && !quirks.has("no-output-limit") ? Math.max(outputLimit, MIN_OUTPUT_TOKENS) : undefined,
    reasoning: sharesReasoning || effort ? { effort, summary: sharesReasoning ? "auto" : undefined } : undefined,
    include: sharesReasoning ? ["reasoning.encrypted_content"] : undefined,
    tools: tools.length > 0 ? tools.map((tool) => ({ type: "function", ...tool, strict: false })) : undefined,
    instructions: system || undefined,
    input: turns.flatMap(encodeTurn),
  };
}

function encodeTurn(turn: PromptTurn): ResponseInputItem[] {
  if (turn.role === "user") return [{ role: "user", content: turn.content.map(encodeContent) }];
  if (turn.role === "results") return turn.results.map(encodeResult);
  return turn.content.flatMap((part, index) => {
    if (part.type === "reasoning") return encodeReasoning(part);
    const before = getReplay(turn.content[index - 1]);
    return [encodeOutput(part, before.labels === part.type ? before : {})];
  });
}

function encodeContent(part: Content): ResponseInputText | ResponseInputImage {
  if (part.type === "text") return { type: "input_text", text: part.text };
  return { type: "input_image", detail: "auto", image_url: `data:${part.mediaType};base64,${part.base64}` };
}

function encodeResult({ callId, content }: ToolMessage): ResponseInputItem {
  const isPlain = content.every((part) => part.type === "text");
  const output = isPlain ? getText({ content }) : content.map(encodeContent);
  return { type: "function_call_output", call_id: callId, output };
}

function getReplay(part: Part | undefined): Replay {
  return part?.type === "reasoning" ? (part.replay as Replay) : {};
}

function encodeReasoning(part: Reasoning): ResponseInputItem[] {
  const { id, encrypted } = getReplay(part);
  if (!id || !encrypted) return [];
  const summary = part.text ? [{ type: "summary_text" as const, text: part.text }] : [];
  return [{ type: "reasoning", id, summary, encrypted_content: encrypted }];
}

function encodeOutput(part: Text | ToolCall, { id, phase }: Replay): ResponseInputItem {
  if (part.type === "tool_call") {
    return { type: "function_call", id, call_id: part.id, name: part.name, arguments: part.arguments };
  }
  if (!id) return { role: "assistant", content: part.text, phase };
  const content = [{ type: "output_text" as const, text: part.text, annotations: [] }];
  return { type: "message", id, role: "assistant", status: "completed", content, phase };
}

async function* readStream(
  events: AsyncIterable<ResponseStreamEvent>,
  meter: UsageMeter,
): AsyncGenerator<WireDelta, WireReply | undefined> {
  const items: ResponseOutputItem[] = [];
  for await (const event of events) {
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        yield { type: "text", text: event.delta };
        break;
      case "response.reasoning_summary_part.added":
        if (event.summary_index > 0) yield { type: "reasoning", text: "\n\n" };
        break;
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        yield { type: "reasoning", text: event.delta };
        break;
      case "response.output_item.done":
        items.push(event.item);
        break;
      case "error":
        throw Object.assign(new Error(event.message), { error: event });
      case "response.completed":
      case "response.incomplete":
      case "response.failed":
        return toReply(event.response, items, meter);
    }
  }
  return undefined;
}

function toReply(response: Response, streamed: ResponseOutputItem[], meter: UsageMeter): WireReply {
  const { usage, error, status } = response;
  if (usage) {
    const { cached_tokens: read, cache_write_tokens: written } = usage.input_tokens_details ?? {};
    meter.usage = toUsage(usage.input_tokens, { output: usage.output_tokens, read, written });
  }
  if (error || status === "failed") throw Object.assign(new Error("The response failed."), { error });
  const items = streamed.length > 0 ? streamed : (response.output ?? []);
  const stop = toStopReason(response, items);
  const whole = items.filter((item) => item.type !== "function_call" || isComplete(item.status, stop));
  // An item's id ties it to the reasoning before it, so ids go back only if all of that reasoning can.
  const thoughts = whole.filter((item) => item.type === "reasoning");
  const keepsIds = thoughts.length > 0 && thoughts.every((item) => item.encrypted_content);
  return { content: whole.flatMap((item) => decodeItem(item, keepsIds)), stop };
}

function isComplete(status: string | undefined, stop: WireReply["stop"]): boolean {
  return status === "completed" || (stop === "end" && status !== "incomplete");
}

function toStopReason(
  { status, incomplete_details: details }: Response,
  items: ResponseOutputItem[],
): WireReply["stop"] {
  const refused = items.some((item) => item.type === "message" && item.content.some(({ type }) => type === "refusal"));
  if (refused || details?.reason === "content_filter") return "refusal";
  if (status !== "incomplete") return "end";
  return (details?.reason ?? "max_output_tokens") === "max_output_tokens" ? "length" : "paused";
}

function decodeItem(item: ResponseOutputItem, keepsIds: boolean): Part[] {
  const id = keepsIds ? item.id : undefined;
  switch (item.type) {
    case "reasoning": {
      const summary = [...(item.summary ?? []), ...(item.content ?? [])].map((part) => part.text).join("\n\n");
      const replay = id && item.encrypted_content ? { id, encrypted: item.encrypted_content } : undefined;
      return [{ type: "reasoning", text: summary, replay }];
    }
    case "message": {
      const said = item.content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("");
      return said ? [...createLabel("text", { id, phase: item.phase ?? undefined }), text(said)] : [];
    }
    case "function_call": {
      const call: ToolCall = {
        type: "tool_call",
        id: item.call_id,
        name: item.name,
        arguments: item.arguments || "{}",
      };
      return [...createLabel("tool_call", { id }), call];
    }
    default:
      return [];
  }
}

/** A label is stored as reasoning, so that only its origin gets it, and it goes whenever the reasoning does. */
function createLabel(labels: Replay["labels"], { id, phase }: Replay): Reasoning[] {
  const replay: Replay = { labels, id, phase };
  return id || phase ? [{ type: "reasoning", text: "", replay }] : [];
}
