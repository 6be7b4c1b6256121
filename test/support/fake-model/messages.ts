// This file fakes Anthropic's Messages API: it checks requests and streams answers.

import * as v from "valibot";
import { type Piece, piecesOf } from "./pieces.ts";
import {
  cacheControl,
  callId,
  demand,
  demandUnique,
  digest,
  effort,
  filledList,
  filledText,
  jsonObject,
  Pairing,
  parse,
  toolName,
  toolSchema,
} from "./rules.ts";
import type { Accepted, Answer, FakeWire, Tokens, View } from "./types.ts";

const TextBlock = v.strictObject({ type: v.literal("text"), text: filledText });

const ImageBlock = v.strictObject({
  type: v.literal("image"),
  source: v.strictObject({
    type: v.literal("base64"),
    media_type: v.picklist(["image/png", "image/jpeg", "image/gif", "image/webp"]),
    data: v.pipe(v.string(), v.nonEmpty()),
  }),
});

const ResultBlock = v.strictObject({
  type: v.literal("tool_result"),
  tool_use_id: callId(64),
  content: v.array(v.variant("type", [TextBlock, ImageBlock])),
  is_error: v.optional(v.boolean()),
});

const UserMessage = v.strictObject({
  role: v.literal("user"),
  content: filledList(v.variant("type", [TextBlock, ImageBlock, ResultBlock])),
});

const AssistantMessage = v.strictObject({
  role: v.literal("assistant"),
  content: filledList(
    v.variant("type", [
      TextBlock,
      v.strictObject({ type: v.literal("thinking"), thinking: v.string(), signature: v.string() }),
      v.strictObject({ type: v.literal("redacted_thinking"), data: v.string() }),
      v.strictObject({ type: v.literal("tool_use"), id: callId(64), name: toolName, input: jsonObject }),
    ]),
  ),
});

const Body = v.strictObject({
  model: filledText,
  stream: v.literal(true),
  max_tokens: v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(128_000)),
  thinking: v.optional(
    v.variant("type", [
      v.strictObject({ type: v.literal("enabled"), budget_tokens: v.pipe(v.number(), v.minValue(1024)) }),
      v.strictObject({
        type: v.literal("adaptive"),
        display: v.optional(v.picklist(["summarized", "omitted"])),
        block_binding: v.optional(v.strictObject({ prefix_mismatch_behavior: v.picklist(["error", "drop_block"]) })),
      }),
    ]),
  ),
  output_config: v.optional(v.strictObject({ effort })),
  cache_control: cacheControl,
  tools: v.optional(v.array(v.strictObject({ name: toolName, description: v.string(), input_schema: toolSchema }))),
  system: v.optional(filledText),
  messages: filledList(v.variant("role", [UserMessage, AssistantMessage])),
});
type Body = v.InferOutput<typeof Body>;

const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

export const messagesWire: FakeWire = {
  name: "messages",
  accept,
  overflow: (tokens, limit) => `prompt is too long: ${tokens} tokens > ${limit} maximum`,
  errorBody: ({ status, message, code }) => {
    const type = ERROR_TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error");
    return { type: "error", error: { type, message, details: code && { error_code: code } } };
  },
  frame: (event) => `event: ${"type" in event ? event.type : ""}\ndata: ${JSON.stringify(event)}\n\n`,
  trailer: "",
};

function accept(json: unknown, headers: Headers): Accepted {
  const { plain, breakpoints } = withoutBreakpoints(json);
  const body = parse(Body, plain);
  demand(breakpoints <= 4, "A maximum of 4 blocks with cache_control may be provided");
  const budget = body.thinking?.type === "enabled" ? body.thinking.budget_tokens : 0;
  demand(budget < body.max_tokens, "`max_tokens` must be greater than `thinking.budget_tokens`");
  const caches = body.cache_control !== undefined || breakpoints > 0;
  demand(headers.has("anthropic-version"), "anthropic-version: header is required");
  const mayBind = headers.get("anthropic-beta")?.includes("thinking-binding-controls-2026-08-01");
  demand(mayBind || !bindingOf(body), "thinking.block_binding: Extra inputs are not permitted");
  demand(body.messages[0]?.role === "user", "messages: the first message must use the user role");
  demand(body.messages.at(-1)?.role === "user", "This model does not support assistant message prefill");
  const { reasoning, prefix } = checkThinking(body);
  const sign = (thinking: string): string => `${digest(body.model, thinking)}.${prefix}`;
  return {
    view: { ...viewOf(body), reasoning },
    segments: [body.tools, body.system, ...body.messages],
    caches,
    events: (answer, tokens) => eventsOf(answer, tokens, { model: body.model, caches }, sign),
  };
}

/** A breakpoint marks a block without being part of it, so moving one changes no prefix. */
function withoutBreakpoints(json: unknown): { plain: unknown; breakpoints: number } {
  const plain = structuredClone(json) as { system?: string | { text: string }[]; messages?: { content: object[] }[] };
  const blocks = [plain.system, ...(plain.messages ?? []).map((message) => message.content)].flat();
  const marked = blocks.filter((block) => typeof block === "object" && "cache_control" in block);
  for (const block of marked) {
    parse(cacheControl, block.cache_control);
    delete block.cache_control;
  }
  if (Array.isArray(plain.system)) plain.system = plain.system.map((block) => parse(TextBlock, block).text).join("");
  return { plain, breakpoints: marked.length };
}

function bindingOf({ thinking }: Body): string | undefined {
  return thinking?.type === "adaptive" ? thinking.block_binding?.prefix_mismatch_behavior : undefined;
}

function viewOf(body: Body): Omit<View, "reasoning"> {
  const tools = (body.tools ?? []).map((tool) => tool.name);
  demandUnique(tools, "tool names");
  const pairing = new Pairing();
  const userTexts: string[] = [];
  const images: string[] = [];
  for (const message of body.messages) {
    if (message.role === "assistant") {
      demand(message.content.at(-1)?.type !== "thinking", "The final block in an assistant message cannot be thinking");
      pairing.assistant(message.content.flatMap((block) => (block.type === "tool_use" ? [block.id] : [])));
      continue;
    }
    for (const block of message.content) {
      const parts = block.type === "tool_result" ? block.content : [block];
      const texts = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
      images.push(...parts.flatMap((part) => (part.type === "image" ? [part.source.data] : [])));
      if (block.type === "tool_result") {
        demand(!block.is_error || texts.length === parts.length, "all content must be type text if is_error is true");
        pairing.result(block.tool_use_id, texts.join("\n"));
      } else pairing.settled();
    }
    pairing.settled();
    const said = message.content.flatMap((block) => (block.type === "text" ? [block.text] : []));
    if (said.length > 0) userTexts.push(said.join("\n"));
  }
  const { results, lastResults } = pairing;
  return { model: body.model, system: body.system ?? "", tools, userTexts, results, lastResults, images };
}

/** A signature binds a block to its model and text, and to everything that came before its message. */
function checkThinking(body: Body): { reasoning: string[]; prefix: string } {
  const drops = bindingOf(body) === "drop_block";
  const reasoning: string[] = [];
  let prefix = digest(body.tools, body.system);
  for (const message of body.messages) {
    for (const block of message.content) {
      if (block.type !== "thinking") continue;
      const [author, boundTo] = block.signature.split(".");
      demand(author === digest(body.model, block.thinking), "Invalid `signature` in `thinking` block");
      demand(drops || boundTo === prefix, "Invalid `thinking` block: The block is bound to a different conversation");
      if (boundTo === prefix) reasoning.push(block.thinking);
    }
    prefix = digest(prefix, message);
  }
  return { reasoning, prefix };
}

function eventsOf(
  answer: Answer,
  tokens: Tokens,
  body: { model: string; caches: boolean },
  sign: (thinking: string) => string,
): object[] {
  const fresh = tokens.prompt - tokens.cached;
  const written = body.caches ? Math.max(0, fresh - 3) : 0;
  const usage = {
    input_tokens: fresh - written,
    cache_creation_input_tokens: written,
    cache_read_input_tokens: tokens.cached,
    output_tokens: 1,
  };
  const message = { id: "msg_fake", type: "message", role: "assistant", model: body.model, content: [], usage };
  const breaks = answer.fault === "cut" || answer.fault === "stall" || answer.fault === "error";
  const blocks = piecesOf(answer, "toolu_").flatMap((piece, index) => {
    const stop = { type: "content_block_stop", index, incomplete: !piece.complete && piece.kind !== "text" };
    return [...blockEvents(piece, index, sign), ...(breaks && !piece.complete ? [] : [stop])];
  });
  return [{ type: "message_start", message }, { type: "ping" }, ...blocks, ...endingOf(answer, tokens)];
}

function blockEvents(piece: Piece, index: number, sign: (thinking: string) => string): object[] {
  const start = (block: object): object => ({ type: "content_block_start", index, content_block: block });
  const delta = (change: object): object => ({ type: "content_block_delta", index, delta: change });
  const { kind, fragments, id, name } = piece;
  if (kind === "text") {
    return [start({ type: "text", text: "" }), ...fragments.map((text) => delta({ type: "text_delta", text }))];
  }
  if (kind === "call") {
    const deltas = fragments.map((json) => delta({ type: "input_json_delta", partial_json: json }));
    return [start({ type: "tool_use", id, name, input: {} }), ...deltas];
  }
  return [
    start({ type: "thinking", thinking: "", signature: "" }),
    ...fragments.map((thinking) => delta({ type: "thinking_delta", thinking })),
    ...(piece.complete ? [delta({ type: "signature_delta", signature: sign(fragments.join("")) })] : []),
  ];
}

function endingOf({ fault, calls }: Answer, tokens: Tokens): object[] {
  if (fault === "cut" || fault === "stall") return [];
  if (fault === "error") return [messagesWire.errorBody({ status: 529, message: "Overloaded" })];
  const usual = calls?.length ? "tool_use" : "end_turn";
  const reason = fault === "length" ? "max_tokens" : (fault ?? usual);
  return [
    { type: "message_delta", delta: { stop_reason: reason }, usage: { output_tokens: tokens.output } },
    { type: "message_stop" },
  ];
}
