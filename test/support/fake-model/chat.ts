// This file fakes the Chat Completions API, in the dialects of several servers.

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
  parseJson,
  toolName,
  toolSchema,
} from "./rules.ts";
import type { Accepted, Answer, FakeWire, Options, Tokens, View } from "./types.ts";

type Dialect = NonNullable<Options["dialect"]>;

const IMAGE_PREFIX = /^data:image\/(png|jpeg|gif|webp);base64,(?=.)/;

const UserPart = v.variant("type", [
  v.strictObject({ type: v.literal("text"), text: filledText }),
  v.strictObject({
    type: v.literal("image_url"),
    image_url: v.strictObject({ url: v.pipe(v.string(), v.regex(IMAGE_PREFIX, "must be a data URL")) }),
  }),
]);

const ToolCall = v.strictObject({
  id: callId(40),
  type: v.literal("function"),
  function: v.strictObject({ name: toolName, arguments: v.string() }),
});

const ReasoningDetail = v.strictObject({
  type: v.literal("reasoning.text"),
  index: v.number(),
  text: v.string(),
  signature: v.optional(v.string()),
});

const AssistantMessage = v.strictObject({
  role: v.literal("assistant"),
  content: v.nullish(filledText),
  tool_calls: v.optional(filledList(ToolCall)),
  reasoning_content: v.optional(v.string()),
  reasoning: v.optional(v.string()),
  reasoning_details: v.optional(v.array(ReasoningDetail)),
});
type AssistantMessage = v.InferOutput<typeof AssistantMessage>;

const Tool = v.strictObject({
  type: v.literal("function"),
  function: v.strictObject({ name: toolName, description: v.string(), parameters: toolSchema }),
});

const Body = v.strictObject({
  model: filledText,
  stream: v.literal(true),
  stream_options: v.optional(v.strictObject({ include_usage: v.boolean() })),
  max_tokens: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1))),
  reasoning_effort: v.optional(effort),
  reasoning: v.optional(v.strictObject({ effort })),
  cache_control: cacheControl,
  tools: v.optional(filledList(Tool)),
  messages: filledList(
    v.variant("role", [
      v.strictObject({ role: v.literal("system"), content: filledText }),
      v.strictObject({ role: v.literal("user"), content: v.union([filledText, filledList(UserPart)]) }),
      v.strictObject({ role: v.literal("tool"), tool_call_id: callId(40), content: filledText }),
      AssistantMessage,
    ]),
  ),
});
type Body = v.InferOutput<typeof Body>;

/** The field in which each dialect streams reasoning, and the one in which it takes it back. */
const REASONING: Record<Dialect, { sends: string; takes?: string }> = {
  llamacpp: { sends: "reasoning_content", takes: "reasoning_content" },
  deepseek: { sends: "reasoning_content", takes: "reasoning_content" },
  vllm: { sends: "reasoning", takes: "reasoning" },
  groq: { sends: "reasoning" },
  openrouter: { sends: "reasoning", takes: "reasoning_details" },
};

export const chatWire: FakeWire = {
  name: "chat",
  accept,
  overflow: (tokens, limit) => `This model's maximum context length is ${limit} tokens. The prompt has ${tokens}.`,
  errorBody: ({ status, message, code }) => ({
    error: { message, type: status >= 500 ? "server_error" : "invalid_request_error", code: code ?? null },
  }),
  frame: (event) => `data: ${JSON.stringify(event)}\n\n`,
  trailer: "data: [DONE]\n\n",
};

function accept(json: unknown, _headers: Headers, { dialect = "llamacpp" }: Options): Accepted {
  const body = parse(Body, json);
  for (const field of ["reasoning", "cache_control"]) {
    demand(dialect === "openrouter" || !(field in body), `property '${field}' is unsupported`);
  }
  demand(body.messages.at(-1)?.role !== "assistant", "the last message must be from the user or a tool");
  return {
    view: viewOf(body, dialect),
    segments: [body.tools, ...body.messages],
    caches: true,
    events: (answer, tokens) => eventsOf(answer, tokens, body, dialect),
  };
}

function viewOf(body: Body, dialect: Dialect): View {
  const tools = (body.tools ?? []).map((tool) => tool.function.name);
  demandUnique(tools, "tool names");
  const pairing = new Pairing();
  const view = { system: "", userTexts: [] as string[], images: [] as string[], reasoning: [] as string[] };
  for (const [index, message] of body.messages.entries()) {
    if (message.role === "system") {
      demand(index === 0, "the system message must be at the beginning");
      view.system = message.content;
    } else if (message.role === "tool") {
      pairing.result(message.tool_call_id, message.content);
    } else if (message.role === "assistant") {
      pairing.assistant(checkedCallIds(message));
      view.reasoning.push(...checkedReasoning(message, body.model, dialect));
    } else {
      pairing.settled();
      const { content } = message;
      const parts = typeof content === "string" ? [{ type: "text" as const, text: content }] : content;
      const said = parts.flatMap((part) => (part.type === "text" ? [part.text] : []));
      if (said.length > 0) view.userTexts.push(said.join("\n"));
      const urls = parts.flatMap((part) => (part.type === "image_url" ? [part.image_url.url] : []));
      view.images.push(...urls.map((url) => url.replace(IMAGE_PREFIX, "")));
    }
  }
  pairing.settled();
  return { ...view, model: body.model, tools, results: pairing.results, lastResults: pairing.lastResults };
}

function checkedCallIds({ content, tool_calls: calls = [] }: AssistantMessage): string[] {
  demand(content || calls.length > 0, "an assistant message must have content or tool_calls");
  for (const call of calls) parse(jsonObject, parseJson(call.function.arguments, `The arguments of ${call.id}`));
  return calls.map((call) => call.id);
}

function checkedReasoning(message: AssistantMessage, model: string, dialect: Dialect): string[] {
  for (const field of ["reasoning_content", "reasoning", "reasoning_details"]) {
    demand(field === REASONING[dialect].takes || !(field in message), `property '${field}' is unsupported`);
  }
  const owed = dialect === "deepseek" && message.tool_calls && message.reasoning_content === undefined;
  demand(!owed, "Missing `reasoning_content` field in the assistant message");
  const details = message.reasoning_details ?? [];
  for (const { text, signature } of details) demand(signature === digest(model, text), "Invalid reasoning signature");
  return [message.reasoning_content, message.reasoning, ...details.map(({ text }) => text)].flatMap(
    (text) => text || [],
  );
}

function eventsOf(answer: Answer, tokens: Tokens, body: Body, dialect: Dialect): object[] {
  const header = { id: "chatcmpl-fake", object: "chat.completion.chunk", created: 0, model: body.model };
  const chunk = (delta: object, finish: string | null = null): object => ({
    ...header,
    choices: [{ index: 0, delta, finish_reason: finish }],
  });
  const pieces = piecesOf(answer, "call_");
  const calls = pieces.filter((piece) => piece.kind === "call");
  const deltas = pieces.flatMap((piece) => {
    if (piece.kind === "text") return piece.fragments.map((content) => ({ content }));
    return piece.kind === "call"
      ? callDeltas(piece, calls.indexOf(piece))
      : reasoningDeltas(piece, body.model, dialect);
  });
  const events = [{ role: "assistant", content: "" }, ...deltas].map((delta) => chunk(delta));
  const { fault } = answer;
  if (fault === "cut" || fault === "stall") return events;
  if (fault === "error") return [...events, chatWire.errorBody({ status: 503, message: "Overloaded" })];
  const usual = calls.length > 0 ? "tool_calls" : "stop";
  const finish = chunk({}, fault === "refusal" ? "content_filter" : (fault ?? usual));
  const usage = usageOf(tokens, dialect);
  if (dialect === "groq") return [...events, { ...finish, x_groq: { usage } }];
  return [...events, finish, ...(body.stream_options?.include_usage ? [{ ...header, choices: [], usage }] : [])];
}

function callDeltas({ id, name, fragments }: Piece, index: number): object[] {
  return [
    { tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] },
    ...fragments.map((fragment) => ({ tool_calls: [{ index, function: { arguments: fragment } }] })),
  ];
}

function reasoningDeltas({ fragments }: Piece, model: string, dialect: Dialect): object[] {
  if (dialect !== "openrouter") return fragments.map((text) => ({ [REASONING[dialect].sends]: text }));
  const detail = { type: "reasoning.text", index: 0 };
  return [
    ...fragments.map((text) => ({ reasoning: text, reasoning_details: [{ ...detail, text }] })),
    { reasoning_details: [{ ...detail, text: "", signature: digest(model, fragments.join("")) }] },
  ];
}

function usageOf({ prompt, cached, output }: Tokens, dialect: Dialect): object {
  return {
    prompt_tokens: prompt,
    completion_tokens: output,
    total_tokens: prompt + output,
    prompt_tokens_details: { cached_tokens: cached },
    cost: dialect === "openrouter" ? (prompt + output) / 1_000_000 : undefined,
  };
}
