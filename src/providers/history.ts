import { memoized } from "../core/memo.ts";
import {
  type AssistantMessage,
  type Content,
  callsOf,
  type Image,
  type Message,
  type ToolCall,
  type ToolMessage,
  text,
  type UserMessage,
} from "../core/message.ts";
import { parseObject, toWellFormed } from "./json.ts";
import type { Quirk } from "./quirks.ts";

/** The answers to all of an assistant turn's calls, in the order of the calls. */
export interface ResultsTurn {
  role: "results";
  results: ToolMessage[];
}

export type PromptTurn = UserMessage | AssistantMessage | ResultsTurn;

export interface Recipient {
  /** `provider/model` */
  name: string;
  quirks: ReadonlySet<Quirk>;
  /** Whether its server has turned this image down. */
  rejectsImage?(image: Image): boolean;
}

const CONTINUE: UserMessage = { role: "user", content: [text("Continue.")] };
const INTERRUPTED = "This call was interrupted, and its effects are unknown. Check them before you repeat it.";
const IMAGE_LEFT_OUT = "[An image was left out here, because the model's server does not accept it.]";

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
    const calls = callsOf(message);
    if (calls.length > 0) turns.push(toResultsTurn(calls, findResultsAfter(messages, index)));
  }
  if (needsUserTurn(turns)) turns.push(CONTINUE);
  return recipient.quirks.has("alternating-roles") ? joinUserTurns(turns) : turns;
}

/** Each request repeats the messages of the one before, so each is fitted once. */
const getNormalizer: (recipient: Recipient) => (message: Message) => Message = memoized((recipient) =>
  memoized((stored: Message): Message => {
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

/** The first result for each call, among those stored before the assistant spoke again. */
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

function normalizeContent(content: Content[], standIn: string, recipient: Recipient): Content[] {
  const parts = content.flatMap((part): Content[] => {
    if (part.type === "text") return part.text.trim() ? [part] : [];
    return recipient.quirks.has("no-images") || recipient.rejectsImage?.(part) ? [text(IMAGE_LEFT_OUT)] : [part];
  });
  return parts.length > 0 ? parts : [text(standIn)];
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

/** For the APIs whose results hold only text: the images among them, as a user message to follow. */
export function extractResultImages({ results }: ResultsTurn): Content[] {
  return results.flatMap(({ callId, content }) =>
    content.flatMap((part) => (part.type === "image" ? [text(`Image from tool call ${callId}:`), part] : [])),
  );
}
