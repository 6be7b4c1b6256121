// This file fakes OpenAI's Responses API: it checks requests and streams answers.

import * as v from "valibot";
import { chatWire } from "./chat.ts";
import { messagesWire } from "./messages.ts";
import { type Piece, piecesOf } from "./pieces.ts";
import {
  callId,
  demand,
  demandUnique,
  digest,
  effort,
  filledList,
  filledText,
  Pairing,
  parse,
  toolName,
  toolSchema,
} from "./rules.ts";
import type { Accepted, Answer, FakeWire, Tokens, View } from "./types.ts";

const IMAGE_PREFIX = /^data:image\/(png|jpeg|gif|webp);base64,(?=.)/;

const itemId = (prefix: string): v.GenericSchema<string> => v.pipe(v.string(), v.startsWith(prefix));
const phase = v.optional(v.picklist(["commentary", "final_answer"]));

const Parts = filledList(
  v.variant("type", [
    v.strictObject({ type: v.literal("input_text"), text: filledText }),
    v.strictObject({
      type: v.literal("input_image"),
      detail: v.picklist(["auto", "low", "high"]),
      image_url: v.pipe(v.string(), v.regex(IMAGE_PREFIX, "must be a data URL")),
    }),
  ]),
);

const Item = v.variant("type", [
  v.strictObject({
    type: v.optional(v.undefined()),
    role: v.picklist(["user", "assistant"]),
    content: v.union([filledText, Parts]),
    phase,
  }),
  v.strictObject({
    type: v.literal("message"),
    id: itemId("msg_"),
    role: v.literal("assistant"),
    status: v.literal("completed"),
    content: filledList(v.strictObject({ type: v.literal("output_text"), text: v.string(), annotations: v.tuple([]) })),
    phase,
  }),
  v.strictObject({
    type: v.literal("reasoning"),
    id: itemId("rs_"),
    summary: v.array(v.strictObject({ type: v.literal("summary_text"), text: v.string() })),
    encrypted_content: v.string("Items are not persisted when `store` is set to false"),
  }),
  v.strictObject({
    type: v.literal("function_call"),
    id: v.optional(itemId("fc_")),
    call_id: callId(64),
    name: toolName,
    arguments: v.string(),
  }),
  v.strictObject({
    type: v.literal("function_call_output"),
    call_id: callId(64),
    output: v.union([v.string(), Parts]),
  }),
]);
type Item = v.InferOutput<typeof Item>;

const Tool = v.strictObject({
  type: v.literal("function"),
  name: toolName,
  description: v.string(),
  parameters: toolSchema,
  strict: v.literal(false),
});

const Body = v.strictObject({
  model: filledText,
  stream: v.literal(true),
  store: v.literal(false),
  prompt_cache_key: v.optional(v.pipe(v.string(), v.maxLength(64))),
  max_output_tokens: v.optional(v.pipe(v.number(), v.integer(), v.minValue(16))),
  reasoning: v.optional(v.strictObject({ effort: v.optional(effort), summary: v.optional(v.literal("auto")) })),
  include: v.optional(v.tuple([v.literal("reasoning.encrypted_content")])),
  tools: v.optional(filledList(Tool)),
  instructions: v.optional(filledText),
  input: filledList(Item),
});
type Body = v.InferOutput<typeof Body>;

export const responsesWire: FakeWire = {
  name: "responses",
  accept,
  overflow: () => "Your input exceeds the context window of this model. Please adjust your input and try again.",
  errorBody: chatWire.errorBody,
  frame: messagesWire.frame,
  trailer: "",
};

function accept(json: unknown): Accepted {
  const body = parse(Body, json);
  return {
    view: { ...viewOf(body), reasoning: checkedReasoning(body) },
    segments: [body.tools, body.instructions, ...body.input],
    caches: true,
    events: (answer, tokens) => eventsOf(answer, tokens, body.model),
  };
}

function isOutput(item: Item | undefined): boolean {
  return item !== undefined && (item.type ? item.type !== "function_call_output" : item.role === "assistant");
}

function viewOf({ model, instructions = "", tools = [], input }: Body): Omit<View, "reasoning"> {
  const names = tools.map((tool) => tool.name);
  demandUnique(names, "tool names");
  const pairing = new Pairing();
  const userTexts: string[] = [];
  const images: string[] = [];
  const read = (content: string | v.InferOutput<typeof Parts>): string => {
    if (typeof content === "string") return content;
    images.push(
      ...content.flatMap((part) => (part.type === "input_image" ? [part.image_url.replace(IMAGE_PREFIX, "")] : [])),
    );
    return content.flatMap((part) => (part.type === "input_text" ? [part.text] : [])).join("\n");
  };
  let calls: string[] = [];
  for (const [index, item] of input.entries()) {
    if (item.type === "function_call") calls.push(item.call_id);
    if (item.type === "function_call_output") pairing.result(item.call_id, read(item.output));
    if (!item.type && item.role === "user") {
      pairing.settled();
      userTexts.push(read(item.content));
    }
    if (isOutput(item) && !isOutput(input[index + 1])) {
      pairing.assistant(calls);
      calls = [];
    }
  }
  pairing.settled();
  const { results, lastResults } = pairing;
  return {
    model,
    system: instructions,
    tools: names,
    userTexts: userTexts.filter(Boolean),
    results,
    lastResults,
    images,
  };
}

/** The items of one response share the end of their ids. Reasoning needs what followed it, and that needs it back. */
function checkedReasoning({ model, input }: Body): string[] {
  const ids = input.flatMap((item) => ("id" in item && item.id ? [item.id] : []));
  demandUnique(ids, "item ids");
  const reasoningOf = (id: string): string => `rs_0_${id.split("_")[2]}`;
  for (const id of ids.filter((each) => each.endsWith("r"))) {
    demand(ids.includes(reasoningOf(id)), `Item '${id}' was provided without its required 'reasoning' item`);
  }
  return input.flatMap((item, index) => {
    if (item.type !== "reasoning") return [];
    const next = input[index + 1];
    const isFollowed = next && "id" in next && next.id && reasoningOf(next.id) === item.id;
    demand(isFollowed, `Item '${item.id}' of type 'reasoning' was provided without its required following item`);
    demand(item.encrypted_content === digest(model, item.id), "The encrypted content could not be verified");
    return [item.summary.map(({ text }) => text).join("")];
  });
}

function eventsOf(answer: Answer, tokens: Tokens, model: string): object[] {
  const { fault } = answer;
  const breaks = fault === "cut" || fault === "stall" || fault === "error";
  const tag = crypto.randomUUID().slice(-12) + (answer.thinking === undefined ? "" : "r");
  const events = piecesOf(answer, "call_").flatMap((piece, index) => {
    const { item, delta } = itemOf(piece, `${index}_${tag}`, model);
    const added = { type: "response.output_item.added", output_index: index, item: { type: item.type, id: item.id } };
    const deltas = piece.fragments.map((text) => ({ type: delta, item_id: item.id, output_index: index, delta: text }));
    const done = { type: "response.output_item.done", output_index: index, item };
    return [added, ...deltas, ...(breaks && !piece.complete ? [] : [done])];
  });
  const created = { type: "response.created", response: { status: "in_progress", output: [] } };
  return [created, ...events, ...endingOf(answer, tokens)];
}

function itemOf(piece: Piece, tag: string, model: string): { item: { type: string; id: string }; delta: string } {
  const text = piece.fragments.join("");
  const status = piece.complete ? "completed" : "incomplete";
  if (piece.kind === "thinking") {
    const id = `rs_${tag}`;
    const item = {
      type: "reasoning",
      id,
      summary: [{ type: "summary_text", text }],
      encrypted_content: digest(model, id),
    };
    return { item, delta: "response.reasoning_summary_text.delta" };
  }
  if (piece.kind === "text") {
    const item = {
      type: "message",
      id: `msg_${tag}`,
      role: "assistant",
      status,
      content: [{ type: "output_text", text }],
    };
    return { item, delta: "response.output_text.delta" };
  }
  const item = { type: "function_call", id: `fc_${tag}`, status, call_id: piece.id, name: piece.name, arguments: text };
  return { item, delta: "response.function_call_arguments.delta" };
}

function endingOf({ fault }: Answer, { prompt, cached, output }: Tokens): object[] {
  if (fault === "cut" || fault === "stall") return [];
  const details = { cached_tokens: cached, cache_write_tokens: Math.max(0, prompt - cached - 3) };
  const usage = { input_tokens: prompt, input_tokens_details: details, output_tokens: output };
  const ending = (status: string, more: object = {}): object[] => [
    { type: `response.${status}`, response: { status, usage, ...more } },
  ];
  if (fault === "error") return ending("failed", { error: { code: "server_is_overloaded", message: "Overloaded" } });
  if (!fault) return ending("completed");
  return ending("incomplete", {
    incomplete_details: { reason: fault === "length" ? "max_output_tokens" : "content_filter" },
  });
}
