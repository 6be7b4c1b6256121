// Estimates the size of a prompt, and chooses an output limit that fits beside it in the model's context window and
// rate limit.
import { memoizeWeakly } from "../core/memo.ts";
import type { Message } from "../core/message.ts";
import { countPromptTokens, type Usage } from "../core/model.ts";
import type { ModelInfo } from "./catalogue.ts";
import type { ProviderProblem } from "./failures.ts";
import type { WirePrompt } from "./wires/index.ts";

export interface PromptSize {
  bytes: number;
  images: number;
}

/** Code has about four bytes to a token. The first figure errs on the safe side until the server has counted. */
const TOKENS_PER_BYTE = { assumed: 1 / 3, least: 1 / 4 };
const MARGIN = 1.1;
const BYTES_PER_PART = 32;
/** This is what the largest image that bmo sends costs at the most expensive provider. */
const TOKENS_PER_IMAGE = 5400;
/** No tokenizer gets this much of real text into a token, so the server cannot have read it all. */
const IMPLAUSIBLE_BYTES_PER_TOKEN = 7;

/** With less room than this for the reply, it is the prompt that must shrink. */
const MIN_OUTPUT_TOKENS = 256;
const MIN_THROTTLED_OUTPUT_TOKENS = 4096;
/** This matches the rate limits that count a request's output limit, whether or not it is used. */
const COUNTS_OUTPUT = /output tokens|max_(output_)?tokens|too many tokens/i;

/** Tracks a model's limits. They start from the catalogue, and are corrected by what its server reports. */
export class TokenLimits {
  contextWindow: number | undefined;
  readonly #maxOutputTokens: number | undefined;
  #tokensPerMinute = Number.POSITIVE_INFINITY;
  #throttledLimit = Number.POSITIVE_INFINITY;
  #tokensPerByte = TOKENS_PER_BYTE.assumed;

  constructor(info: ModelInfo) {
    this.contextWindow = info.contextWindow;
    this.#maxOutputTokens = info.maxOutputTokens;
  }

  /**
   * Returns the longest reply that fits beside the prompt, or undefined to leave that to the server. `wireDefault` is
   * given for an API that requires a limit.
   */
  computeOutputLimit(size: PromptSize, wireDefault: number | undefined): number | undefined {
    const longest = this.#maxOutputTokens ?? wireDefault;
    if (longest === undefined) return undefined;
    const prompt = Math.ceil(size.bytes * this.#tokensPerByte) + size.images * TOKENS_PER_IMAGE;
    const left = Math.min(this.contextWindow ?? Number.POSITIVE_INFINITY, this.#tokensPerMinute) - prompt;
    if (left < MIN_OUTPUT_TOKENS && wireDefault === undefined) return undefined;
    return Math.min(longest, this.#throttledLimit, Math.max(left, MIN_OUTPUT_TOKENS));
  }

  estimateMinTokens(size: PromptSize): number {
    return Math.floor(size.bytes * TOKENS_PER_BYTE.least);
  }

  recordReply(size: PromptSize, usage: Usage | undefined, wasCut: boolean): void {
    if (wasCut) this.#throttledLimit *= 2;
    if (!usage || size.images > 0) return;
    this.#tokensPerByte = MARGIN * Math.max(TOKENS_PER_BYTE.least, countPromptTokens(usage) / size.bytes);
  }

  /** Learns from an overflow. Returns a lower output limit, if that alone would make the request fit. */
  recordOverflow(problem: ProviderProblem, sent: number | undefined): number | undefined {
    const { limitTokens, promptTokens, requestedTokens, isPerMinute } = problem;
    if (!limitTokens) return undefined;
    if (isPerMinute) this.#tokensPerMinute = limitTokens;
    else this.contextWindow = Math.min(limitTokens, this.contextWindow ?? limitTokens);
    const prompt = promptTokens ?? (requestedTokens && sent && requestedTokens - sent);
    if (!prompt || prompt < 0) return undefined;
    const left = Math.floor((limitTokens - prompt) / MARGIN);
    return left >= MIN_OUTPUT_TOKENS && left < (sent ?? Number.POSITIVE_INFINITY) ? left : undefined;
  }

  /** Halves the output limit if this rate limit counts it, and returns the new one. */
  recordRateLimit(problem: ProviderProblem, sent: number | undefined): number | undefined {
    if (!sent || sent <= MIN_THROTTLED_OUTPUT_TOKENS || !COUNTS_OUTPUT.test(problem.reason)) return undefined;
    this.#throttledLimit = Math.max(MIN_THROTTLED_OUTPUT_TOKENS, sent >> 1);
    return this.#throttledLimit;
  }
}

/** Says whether the server counted so few tokens that it must have dropped some. No context is below 1,024. */
export function isProbablyTruncated(size: PromptSize, usage: Usage): boolean {
  const counted = countPromptTokens(usage);
  return counted >= 1024 && size.bytes / counted > IMPLAUSIBLE_BYTES_PER_TOKEN;
}

export function measurePrompt({ system, tools, turns }: Pick<WirePrompt, "system" | "tools" | "turns">): PromptSize {
  const size = { bytes: Buffer.byteLength(system) + measureTools(tools), images: 0 };
  function add(message: Message): void {
    const { bytes, images } = measureMessage(message);
    size.bytes += bytes;
    size.images += images;
  }
  for (const turn of turns) {
    if (turn.role === "results") turn.results.forEach(add);
    else add(turn);
  }
  return size;
}

const measureTools = memoizeWeakly((tools: WirePrompt["tools"]) => Buffer.byteLength(JSON.stringify(tools)));

const measureMessage = memoizeWeakly(({ content }: Message): PromptSize => {
  const size = { bytes: 0, images: 0 };
  for (const part of content) {
    if (part.type === "image") size.images++;
    else size.bytes += BYTES_PER_PART + Buffer.byteLength(part.type === "tool_call" ? part.arguments : part.text);
  }
  return size;
});
