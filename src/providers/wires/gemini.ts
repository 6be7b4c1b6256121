// The wire for Gemini's generateContent API. It uses the SDK's web build, which reads no variables and starts no
// credential chain: the connection adds the credentials.
import {
  ApiError,
  type GenerateContentParameters as Body,
  type Content as GeminiContent,
  type GenerateContentResponse,
  GoogleGenAI,
  type Part,
  type ThinkingConfig,
  ThinkingLevel,
} from "@google/genai/web";
import { parseObject } from "../../core/json.ts";
import {
  type AssistantMessage,
  type Content,
  getText,
  getToolCalls,
  type Reasoning,
  type ToolMessage,
  text,
} from "../../core/message.ts";
import type { Effort } from "../../core/model.ts";
import type { CloudLocation } from "../clouds/cloud.ts";
import { extractResultImages, inlineReferences, type PromptTurn } from "../prompt.ts";
import {
  THINKING_BUDGETS,
  toUsage,
  type UsageMeter,
  type Wire,
  type WireDelta,
  type WirePrompt,
  type WireReply,
} from "./index.ts";

/** A replay holds a signature and what it sat on: its own thought, the next call, or a span of the turn's text. */
type Replay = { signature?: string; on?: "thought" | "call" | "text"; from?: number; to?: number };

interface PartialReply {
  thoughts: Reasoning[];
  text: string;
  textSignatures: Reasoning[];
  calls: WireReply["content"];
}

/** Gemini takes this in place of a signature on a call that another model made. */
const UNSIGNED = "skip_thought_signature_validator";

const LEVELS: Record<Effort, ThinkingLevel> = {
  low: ThinkingLevel.LOW,
  medium: ThinkingLevel.MEDIUM,
  high: ThinkingLevel.HIGH,
  xhigh: ThinkingLevel.XHIGH,
  max: ThinkingLevel.XHIGH,
};

const REFUSALS = /SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|LANGUAGE|MODEL_ARMOR|ESCALATION|PUP_/;
const FAILURES = /MALFORMED|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS|MISSING_THOUGHT_SIGNATURE|OTHER/;

/** Creates the wire for Google's own service or, given a cloud, for Vertex. */
export function createGeminiWire(cloud?: CloudLocation): Wire<Body> {
  const collection = cloud ? `projects/${cloud.project}/locations/${cloud.region}/publishers/google/models/` : "";
  return {
    encode,
    async *send(body, { options, meter }) {
      const [, baseUrl, apiVersion = cloud ? "v1" : "v1beta"] = /^(.*?)(?:\/(v1\w*))?$/.exec(options.baseURL) ?? [];
      const httpOptions = { baseUrl, apiVersion, fetch: options.fetch };
      const { models } = new GoogleGenAI({ apiKey: options.apiKey, vertexai: Boolean(cloud), httpOptions });
      const model = body.model.includes("/") ? body.model : collection + body.model;
      try {
        return yield* readStream(await models.generateContentStream({ ...body, model }), meter);
      } catch (error) {
        // The SDK keeps the body of an error in the stream only as the end of its message.
        if (error instanceof ApiError)
          Object.assign(error, { error: parseObject(error.message.replace(/^[^{]*/, "")) });
        throw error;
      }
    },
  };
}

function encode(prompt: WirePrompt): Body {
  const { model, system, tools, turns, outputLimit, quirks } = prompt;
  const functionDeclarations = tools.map(({ name, description, parameters }) => ({
    name,
    description,
    parametersJsonSchema: inlineReferences(parameters),
  }));
  return {
    model,
    contents: turns.flatMap((turn, index) => encodeTurn(turn, turns[index - 1], !quirks.has("no-call-ids"))),
    config: {
      systemInstruction: system || undefined,
      tools: tools.length > 0 ? [{ functionDeclarations }] : undefined,
      maxOutputTokens: quirks.has("no-output-limit") ? undefined : outputLimit,
      thinkingConfig: encodeThinking(prompt),
      // With this on, the SDK would make further billed requests that the loop never sees.
      automaticContinuation: false,
    },
  };
}

function encodeThinking({ thinking, effort, quirks }: WirePrompt): ThinkingConfig | undefined {
  if (thinking === "none" || quirks.has("no-thinking")) return undefined;
  if (thinking === "budget") return { includeThoughts: true, thinkingBudget: effort && THINKING_BUDGETS[effort] };
  return { includeThoughts: true, thinkingLevel: effort && LEVELS[effort] };
}

function encodeTurn(turn: PromptTurn, before: PromptTurn | undefined, withIds: boolean): GeminiContent[] {
  if (turn.role === "user") return [{ role: "user", parts: turn.content.map(encodeContent) }];
  if (turn.role === "assistant") return [{ role: "model", parts: encodeAssistant(turn, withIds) }];
  const calls = before?.role === "assistant" ? getToolCalls(before) : [];
  const parts = turn.results.map((result, index) => encodeResult(result, calls[index]?.name, withIds));
  const images = extractResultImages(turn).map(encodeContent);
  return [{ role: "user", parts }, ...(images.length > 0 ? [{ role: "user", parts: images }] : [])];
}

function encodeContent(part: Content): Part {
  return part.type === "text" ? { text: part.text } : { inlineData: { mimeType: part.mediaType, data: part.base64 } };
}

function encodeResult(result: ToolMessage, name: string | undefined, withIds: boolean): Part {
  const response = { [result.isError ? "error" : "output"]: getText(result) || "The image follows." };
  return { functionResponse: { id: withIds ? result.callId : undefined, name, response } };
}

function encodeAssistant(message: AssistantMessage, withIds: boolean): Part[] {
  const replays = message.content.map((part): Replay => (part.type === "reasoning" ? (part.replay as Replay) : {}));
  const [firstCall] = getToolCalls(message);
  return message.content.flatMap((part, index): Part[] => {
    if (part.type === "text") return encodeText(part.text, replays);
    if (part.type === "reasoning") {
      const { on, signature } = replays[index] ?? {};
      return on === "thought" ? [{ text: part.text, thought: true, thoughtSignature: signature }] : [];
    }
    const { on, signature } = replays[index - 1] ?? {};
    const standIn = part === firstCall ? UNSIGNED : undefined;
    const functionCall = { id: withIds ? part.id : undefined, name: part.name, args: JSON.parse(part.arguments) };
    return [{ functionCall, thoughtSignature: on === "call" ? signature : standIn }];
  });
}

/** Cuts the text where it arrived signed, since a signature must go back on a part of its own. */
function encodeText(whole: string, replays: Replay[]): Part[] {
  const parts: Part[] = [];
  let done = 0;
  const upTo = (end: number): string => whole.slice(done, end).toWellFormed();
  for (const { signature, from = 0, to = 0 } of replays.filter(({ on }) => on === "text")) {
    if (upTo(from)) parts.push({ text: upTo(from) });
    done = from;
    parts.push({ text: upTo(to), thoughtSignature: signature });
    done = to;
  }
  return done < whole.length ? [...parts, { text: upTo(whole.length) }] : parts;
}

async function* readStream(
  chunks: AsyncIterable<GenerateContentResponse>,
  meter: UsageMeter,
): AsyncGenerator<WireDelta, WireReply | undefined> {
  const partial: PartialReply = { thoughts: [], text: "", textSignatures: [], calls: [] };
  let finish: string | undefined;
  for await (const { candidates, promptFeedback, usageMetadata: counts } of chunks) {
    if (counts?.promptTokenCount !== undefined) {
      const output = (counts.candidatesTokenCount ?? 0) + (counts.thoughtsTokenCount ?? 0);
      meter.usage = toUsage(counts.promptTokenCount, { output, read: counts.cachedContentTokenCount });
    }
    for (const part of candidates?.[0]?.content?.parts ?? []) yield* applyPart(partial, part);
    finish = promptFeedback?.blockReason ? "SAFETY" : (candidates?.[0]?.finishReason ?? finish);
  }
  if (finish === undefined) return undefined;
  const said = partial.text ? [...partial.textSignatures, text(partial.text)] : [];
  return { content: [...partial.thoughts, ...said, ...partial.calls], stop: toStopReason(finish) };
}

function* applyPart(partial: PartialReply, part: Part): Generator<WireDelta> {
  const { text: words = "", functionCall, thoughtSignature: signature } = part;
  if (functionCall) {
    const { id = "", name = "", args = {} } = functionCall;
    if (signature) partial.calls.push(createSignedReasoning("", { signature, on: "call" }));
    if (name) partial.calls.push({ type: "tool_call", id, name, arguments: JSON.stringify(args) });
    return;
  }
  if (part.thought) {
    const open = partial.thoughts.at(-1);
    if (signature) partial.thoughts.push(createSignedReasoning(words, { signature, on: "thought" }));
    else if (open && !open.replay) open.text += words;
    else partial.thoughts.push({ type: "reasoning", text: words });
  } else {
    const from = partial.text.length;
    partial.text += words;
    if (signature)
      partial.textSignatures.push(createSignedReasoning("", { signature, on: "text", from, to: partial.text.length }));
  }
  if (words) yield { type: part.thought ? "reasoning" : "text", text: words };
}

function createSignedReasoning(words: string, replay: Replay): Reasoning {
  return { type: "reasoning", text: words, replay };
}

function toStopReason(finish: string): WireReply["stop"] {
  if (REFUSALS.test(finish)) return "refusal";
  if (FAILURES.test(finish)) throw new Error(`The model stopped with ${finish}.`);
  if (finish === "CONTINUATION") return "paused";
  return finish === "MAX_TOKENS" ? "length" : "end";
}
