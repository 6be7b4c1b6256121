// Normalizes a request's stored history and tool schemas into a prompt that the receiving model accepts. The result
// depends only on the arguments, so that the log alone can rebuild a request.
import { isObject, type JsonObject, parseObject } from "../core/json.ts";
import { memoizeWeakly } from "../core/memo.ts";
import {
  type AssistantMessage,
  type Content,
  getToolCalls,
  type Image,
  type Json,
  type Message,
  type ToolCall,
  type ToolMessage,
  text,
  type UserMessage,
} from "../core/message.ts";
import type { RequestContent, RequestEncoding } from "../core/model.ts";
import type { Quirk, WirePrompt } from "./wires/index.ts";

/** This turn holds the results of all of an assistant turn's calls, in the order of the calls. */
interface ResultsTurn {
  role: "results";
  results: ToolMessage[];
}

export type PromptTurn = UserMessage | AssistantMessage | ResultsTurn;

export type ImageId = string;

interface Recipient {
  /** The name is `provider/model`. */
  name: string;
  quirks: ReadonlySet<Quirk>;
  /** Says whether the model's server has rejected this image. */
  rejectsImage?(image: Image): boolean;
}

type RecipientSettings = Pick<RequestEncoding, "model" | "quirks" | "withoutImages">;

type PromptContent = Pick<WirePrompt, "system" | "tools" | "turns" | "quirks">;

const CONTINUE: UserMessage = { role: "user", content: [text("Continue.")] };
const INTERRUPTED = "This call was interrupted, and its effects are unknown. Check them before you repeat it.";
const IMAGE_LEFT_OUT = "[An image was left out here, because the model's server does not accept it.]";

const COMBINATORS = ["anyOf", "oneOf", "allOf"];
const DEFINITIONS = ["$defs", "definitions", "$schema", "$id"];
/** The keys of the first keywords are names, and the values of the second are data. Neither holds keywords directly. */
const NAME_KEYWORDS = ["properties", "patternProperties", "dependentSchemas"];
const DATA_KEYWORDS = ["const", "default", "enum", "examples"];

/** These limit how deep a recursive definition is inlined, and how many references are inlined in all. */
const MAX_RECURSION = 3;
const MAX_EXPANSIONS = 500;

/** Equal settings share one object, so that the messages normalized for it stay memoized. */
const recipients = new Map<string, Recipient>();

export function normalizeRequest(request: RequestContent, settings: RecipientSettings): PromptContent {
  const recipient = getRecipient(settings);
  return {
    quirks: recipient.quirks,
    system: request.system.trim() && request.system.toWellFormed(),
    tools: normalizeTools(request.tools),
    turns: normalizeHistory(request.messages, recipient),
  };
}

export function toWirePrompt(
  content: PromptContent,
  { model, sessionId, thinking, effort, outputLimit }: RequestEncoding,
): WirePrompt {
  const ownName = model.slice(model.indexOf("/") + 1);
  return { ...content, model: ownName, sessionId, thinking: thinking as WirePrompt["thinking"], effort, outputLimit };
}

function getRecipient({ model: name, quirks, withoutImages }: RecipientSettings): Recipient {
  return recipients.getOrInsertComputed(JSON.stringify([name, quirks, withoutImages]), () => ({
    name,
    quirks: new Set(quirks as Quirk[]),
    rejectsImage: (image) => withoutImages?.includes(computeImageId(image)) ?? false,
  }));
}

export function computeImageId(image: Image): ImageId {
  return computeChecksum(image.base64);
}

/** Hashes a text. The hash is quick enough for every request, and no defence against forgery. */
export function computeChecksum(text: string): string {
  return Bun.hash(text).toString(36);
}

/** Copies plain data without any lone surrogate in its strings: providers reject the whole request for one. */
export function toWellFormed<Value>(value: Value): Value {
  if (typeof value === "string") return value.toWellFormed() as Value;
  if (Array.isArray(value)) return value.map(toWellFormed) as Value;
  if (!isObject(value)) return value;
  return Object.fromEntries(toWellFormed(Object.entries(value))) as Value;
}

/**
 * Makes any stored history valid for the model about to get it. Appending to the history only appends to the
 * result, so that caches hit and signed reasoning keeps its prefix. That is why user messages in a row stay apart.
 */
export function normalizeHistory(history: readonly Message[], recipient: Recipient): PromptTurn[] {
  const messages = history.map(getNormalizer(recipient));
  const turns: PromptTurn[] = [];
  for (let index = 0; index < messages.length; index++) {
    const message = messages[index];
    if (message?.role === "user") turns.push(message);
    if (message?.role !== "assistant") continue;
    if (needsUserTurn(turns)) turns.push(CONTINUE);
    if (message.content.length > 0) turns.push(message);
    const calls = getToolCalls(message);
    if (calls.length > 0) turns.push(toResultsTurn(calls, findResultsAfter(messages, index)));
  }
  if (needsUserTurn(turns)) turns.push(CONTINUE);
  return recipient.quirks.has("alternating-roles") ? joinUserTurns(turns) : turns;
}

/** Each request repeats the messages of the one before, so each message is normalized only once. */
const getNormalizer: (recipient: Recipient) => (message: Message) => Message = memoizeWeakly((recipient) =>
  memoizeWeakly((stored: Message): Message => {
    const message = toWellFormed(stored);
    if (message.role === "assistant") return normalizeAssistant(message, recipient);
    if (message.role === "user")
      return { role: "user", content: normalizeContent(message.content, "(empty)", recipient) };
    return { ...message, content: normalizeContent(message.content, "(no output)", recipient) };
  }),
);

/** Providers refuse a conversation that starts or ends with the assistant. */
function needsUserTurn(turns: PromptTurn[]): boolean {
  const last = turns.at(-1);
  return last === undefined || last.role === "assistant";
}

function normalizeAssistant(message: AssistantMessage, recipient: Recipient): AssistantMessage {
  const replays = message.origin === recipient.name && !recipient.quirks.has("no-reasoning-replay");
  const parts = message.content.flatMap((part): AssistantMessage["content"] => {
    if (part.type === "tool_call") return [normalizeCall(part)];
    if (part.type === "reasoning") return replays && part.replay !== undefined ? [part] : [];
    return part.text.trim() ? [part] : [];
  });
  // Reasoning that led to nothing may not end a turn.
  return { ...message, content: parts.slice(0, parts.findLastIndex((part) => part.type !== "reasoning") + 1) };
}

function normalizeCall(call: ToolCall): ToolCall {
  const name = call.name.replace(/[^\w-]|^[\d-]/g, "_").slice(0, 64) || "unnamed";
  return { ...call, name, arguments: normalizeArguments(call.arguments) };
}

function normalizeArguments(written: string): string {
  if (!written.trim()) return "{}";
  const parsed = parseObject(written);
  if (!parsed) return JSON.stringify({ invalid_arguments: written });
  const escapesSurrogate = /\\ud[89a-f]/i.test(written);
  return escapesSurrogate ? JSON.stringify(toWellFormed(parsed)) : written;
}

function normalizeContent(content: Content[], placeholder: string, recipient: Recipient): Content[] {
  const parts = content.flatMap((part): Content[] => {
    if (part.type === "text") return part.text.trim() ? [part] : [];
    return recipient.quirks.has("no-images") || recipient.rejectsImage?.(part) ? [text(IMAGE_LEFT_OUT)] : [part];
  });
  return parts.length > 0 ? parts : [text(placeholder)];
}

/** Finds the first result for each call, among those stored before the assistant spoke again. */
function findResultsAfter(messages: readonly Message[], index: number): Map<string, ToolMessage> {
  const results = new Map<string, ToolMessage>();
  for (let next = index + 1; next < messages.length; next++) {
    const message = messages[next];
    if (message?.role === "assistant") break;
    if (message?.role === "tool" && !results.has(message.callId)) results.set(message.callId, message);
  }
  return results;
}

function toResultsTurn(calls: ToolCall[], stored: Map<string, ToolMessage>): ResultsTurn {
  const interrupted = (callId: string): ToolMessage => ({
    role: "tool",
    callId,
    content: [text(INTERRUPTED)],
    isError: true,
  });
  return { role: "results", results: calls.map(({ id }) => stored.get(id) ?? interrupted(id)) };
}

function joinUserTurns(turns: PromptTurn[]): PromptTurn[] {
  const joined: PromptTurn[] = [];
  for (const turn of turns) {
    const last = joined.at(-1);
    if (turn.role === "user" && last?.role === "user") last.content.push(...turn.content);
    else joined.push(turn.role === "user" ? { ...turn, content: [...turn.content] } : turn);
  }
  return joined;
}

/** Returns the images among tool results as the content of a user message, for APIs whose results hold only text. */
export function extractResultImages({ results }: ResultsTurn): Content[] {
  return results.flatMap(({ callId, content }) =>
    content.flatMap((part) => (part.type === "image" ? [text(`Image from tool call ${callId}:`), part] : [])),
  );
}

/** Arguments are validated against a tool's original schema, so a translation may be looser but never stricter. */
const normalizeTools = memoizeWeakly((tools: RequestContent["tools"]) =>
  toWellFormed(tools).map((tool) => ({ ...tool, parameters: toObjectRoot(tool.parameters) })),
);

/** Every API wants a plain object at the root. Alternatives there become one object with all their properties. */
function toObjectRoot(schema: JsonObject): JsonObject {
  if (![...COMBINATORS, "$ref"].some((keyword) => keyword in schema)) {
    return schema.type === "object" ? schema : { ...schema, type: "object" };
  }
  const { anyOf, oneOf, allOf, ...root } = inlineReferences(schema);
  const branches = [root, anyOf, oneOf, allOf].flat().filter(isObject);
  const entries = branches.flatMap(({ properties }) => (isObject(properties) ? Object.entries(properties) : []));
  const properties = [...Map.groupBy(entries, ([name]) => name)].map(([name, found]) => {
    const forms = [...new Map(found.map(([, form]) => [JSON.stringify(form), form])).values()];
    return [name, forms.length === 1 ? forms[0] : { anyOf: forms }];
  });
  return { ...root, type: "object", properties: Object.fromEntries(properties) };
}

/** Puts each definition in place of the references to it. Past the limits, only the definition's type is kept. */
export function inlineReferences(root: JsonObject): JsonObject {
  let expansions = 0;

  function inline(schema: JsonObject, trail: string[]): JsonObject {
    const { $ref: reference, ...rest } = schema;
    const kept = Object.entries(rest).filter(([keyword]) => !DEFINITIONS.includes(keyword));
    const own = Object.fromEntries(kept.map(([keyword, value]) => [keyword, inlineValue(keyword, value, trail)]));
    if (typeof reference !== "string") return own;
    const target = resolvePointer(root, reference);
    const depth = trail.filter((each) => each === reference).length;
    if (depth < MAX_RECURSION && expansions++ < MAX_EXPANSIONS) {
      return { ...inline(target, [...trail, reference]), ...own };
    }
    return target.type ? { type: target.type, ...own } : own;
  }

  function inlineValue(keyword: string, value: Json, trail: string[]): Json {
    if (DATA_KEYWORDS.includes(keyword)) return value;
    if (Array.isArray(value)) return value.map((each) => inlineValue("", each, trail));
    if (!isObject(value)) return value;
    if (!NAME_KEYWORDS.includes(keyword)) return inline(value, trail);
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, inlineValue("", each, trail)]));
  }

  return inline(root, []);
}

/** Follows a JSON pointer within the schema. Any other reference stands for any value. */
function resolvePointer(root: JsonObject, reference: string): JsonObject {
  const [start, ...steps] = reference.split("/");
  let found: Json | undefined = start === "#" ? root : undefined;
  for (const step of steps) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    found = Array.isArray(found) ? found[Number(key)] : isObject(found) ? found[key] : undefined;
  }
  return isObject(found) ? found : {};
}
