// Estimates the size of a request, and works out how much room a model's window leaves for it.
import type { Table } from "../../config/settings.ts";
import type { Compaction, Events, Session, View } from "../../core/events.ts";
import { parseObject } from "../../core/json.ts";
import type { Message } from "../../core/message.ts";
import { type ChosenModel, countPromptTokens, type ModelRequest } from "../../core/model.ts";

// A weight is a guess at a number of tokens, which `Budget` corrects by what the provider reports.
const BYTES_PER_TOKEN = 3.5;
const IMAGE_WEIGHT = 2500;
/** Each part costs this much more, for the roles, ids and markers around it. */
const PART_WEIGHT = 12;

const known = new WeakMap<object, number>();

export function estimateTokens(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

export function estimateMessageTokens(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + known.getOrInsertComputed(message, () => estimateMessage(message)), 0);
}

/** Estimates the system prompt and the tools. */
export function estimatePreambleTokens({ system, tools }: Pick<ModelRequest, "system" | "tools">): number {
  return estimateTokens(system) + known.getOrInsertComputed(tools, () => estimateTokens(JSON.stringify(tools)));
}

function estimateMessage({ content }: Message): number {
  const weights = content.map((part) => {
    if (part.type === "image") return IMAGE_WEIGHT;
    return PART_WEIGHT + estimateTokens(part.type === "tool_call" ? part.name + part.arguments : part.text);
  });
  return weights.reduce((sum, weight) => sum + weight, 0);
}

/** Returns the text itself if it weighs no more than this, and otherwise its start and end around `notice`. */
export function abridge(text: string, weight: number, notice: string = "…"): string {
  const whole = estimateTokens(text);
  if (whole <= weight) return text;
  const kept = Math.floor((text.length * Math.max(0, weight - estimateTokens(notice) - 1)) / whole / 2);
  const abridged = `${text.slice(0, kept)}\n[${notice}]\n${text.slice(text.length - kept)}`.toWellFormed();
  return abridged.length < text.length ? abridged : text;
}

/** The context is compacted once it fills this share of the room for a prompt. */
const THRESHOLD = 0.9;
const USABLE = 0.97;
const SHORT_REPLY = 1024;
const MAX_REPLY_RESERVE = 32_000;
/** A report far below the guess comes from a server that cut the prompt short, or counts nothing. */
const SCALE = { least: 0.75, most: 4 };

interface Calibration {
  check: Events["context.checked"] | undefined;
  /** This has each model's reported tokens for a unit of weight. */
  scales: Map<string, number>;
  /** This has each model's window, where an overflow has revealed it. */
  windows: Map<string, number>;
}

export const calibration: View<Calibration> = {
  name: "calibration",
  initial: () => ({ check: undefined, scales: new Map(), windows: new Map() }),
  on: {
    "context.checked": (state, check) => {
      state.check = check;
    },
    "model.replied": ({ check, scales }, { usage }) => {
      const reported = countPromptTokens(usage);
      if (!check || reported === 0) return;
      scales.set(check.model, Math.min(Math.max(reported / check.weight, SCALE.least), SCALE.most));
    },
    "context.compacted": ({ windows }, { learnt }) => learnt && windows.set(learnt.model, learnt.window),
  },
};

/** A budget's figures are in tokens, and are infinite when the window is unknown. */
export interface Budget {
  /** The scale is the tokens for a unit of weight. It is undefined until the provider has counted a request. */
  scale: number | undefined;
  window: number;
  /** The window is only what an overflow once suggested. */
  isGuess: boolean;
  /** Compaction normally starts here. */
  threshold: number;
  /** A prompt can be this large at the very most, which leaves room for a short reply. */
  usable: number;
}

export function computeBudget(session: Session, model: ChosenModel): Budget {
  const { scales, windows } = session.fold(calibration);
  const window = model.contextWindow ?? windows.get(model.name) ?? Number.POSITIVE_INFINITY;
  const reserve = Math.min(model.maxOutputTokens ?? MAX_REPLY_RESERVE, MAX_REPLY_RESERVE, window / 4);
  return {
    scale: scales.get(model.name),
    window,
    isGuess: model.contextWindow === undefined,
    threshold: Math.floor((window - reserve) * THRESHOLD),
    usable: Math.floor(window * USABLE - Math.min(reserve, SHORT_REPLY)),
  };
}

/** Finds where the last `turns` of the model begin. A cut there never parts a call from its result. */
export function findLastTurns(messages: readonly Message[], turns: number): number {
  if (turns === 0) return messages.length;
  const starts = messages.flatMap((message, index) => (message.role === "assistant" ? [index] : []));
  return starts.at(-turns) ?? starts[0] ?? messages.length;
}

/** Says whether a message is the user's own words, or stands for them. */
export function isUserPrompt(message: Message): boolean {
  return message.role === "user" && (message.from === undefined || message.from === "archive");
}

export function readArguments(written: string): Table {
  return parseObject(written) ?? {};
}

/** Abridges each long value in a call's arguments, which stay valid JSON. */
export function abridgeArguments(written: string, weight: number, notice: string): string {
  const abridged = JSON.stringify(readArguments(written), (_, value) =>
    typeof value === "string" ? abridge(value, weight, notice) : value,
  );
  return abridged.length < written.length ? abridged : written;
}

/** Estimates a request's tokens, by what they are spent on. */
export function estimateContents(request: Omit<ModelRequest, "sessionId">, scale: number): Record<string, number> {
  const { system, messages } = request;
  const weights = {
    "system prompt and instructions": estimateTokens(system),
    "tool definitions": estimatePreambleTokens(request) - estimateTokens(system),
    "your messages": estimateMessageTokens(messages.filter(isUserPrompt)),
    "summary and notes": estimateMessageTokens(
      messages.filter((message) => message.role === "user" && !isUserPrompt(message)),
    ),
    "the model's replies": estimateMessageTokens(messages.filter((message) => message.role === "assistant")),
    "tool results": estimateMessageTokens(messages.filter((message) => message.role === "tool")),
  };
  return Object.fromEntries(Object.entries(weights).map(([name, weight]) => [name, Math.round(weight * scale)]));
}

const CAUSES: Record<Compaction["cause"], string> = {
  budget: "The context was filling",
  overflow: "The provider found the context too long",
  request: "As asked",
};

export function describeCompaction({ cause, steps, tokensBefore, tokensAfter }: Compaction): string {
  const done = steps.join(", ") || "dropped old reasoning";
  return `${CAUSES[cause]}: ${done}. About ${tokensBefore} tokens became ${tokensAfter}.`;
}
