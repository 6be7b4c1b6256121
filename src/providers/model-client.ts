// The client for one model. It sends a request, and if the server rejects a part that bmo can do without, adjusts the
// request, sends it again and remembers what worked.
import type { Message } from "../core/message.ts";
import {
  type Chunk,
  countPromptTokens,
  type ModelRequest,
  type Reply,
  type RequestEncoding,
  type Retry,
} from "../core/model.ts";
import { unlessAborted } from "../core/waiting.ts";
import { clampEffort, computeCost } from "./catalogue.ts";
import { fetchLocalServerInfo, ProviderConnection } from "./connection.ts";
import { diagnoseFailure, ProviderProblem } from "./failures.ts";
import { computeChecksum, computeImageId, type ImageId, normalizeRequest, toWirePrompt } from "./prompt.ts";
import type { ModelTarget } from "./target.ts";
import { isProbablyTruncated, measurePrompt, type PromptSize, TokenLimits } from "./token-limits.ts";
import {
  loadWire,
  type Quirk,
  type UsageMeter,
  type Wire,
  type WireDelta,
  type WirePrompt,
  type WireReply,
} from "./wires/index.ts";

/** A variant says what a request gives up in order to be accepted. */
interface RequestVariant {
  quirks: ReadonlySet<Quirk>;
  /** These are the sets of images still to try leaving out. The first is left out now. */
  withoutImages?: ImageId[][];
  outputLimit?: number;
}

interface Adjustment extends Pick<Retry, "step"> {
  variant: RequestVariant;
  /** This text completes "asking again …". */
  change: string;
}

interface PreparedAttempt {
  prompt: WirePrompt;
  size: PromptSize;
  onSend(body: string): void;
}

interface Workaround {
  quirk: Quirk;
  /** A rejection that matches this pattern points to the quirk. */
  pattern: RegExp;
  /** This text completes "asking again …". */
  change: string;
}

/** These are what bmo can give up when a server rejects a request. They are tried in this order. */
const WORKAROUNDS: readonly Workaround[] = [
  {
    quirk: "reasoning-required",
    pattern: /missing\W+reasoning_content|reasoning_content.{0,60}(must be passed|is missing|is required)/i,
    change: "with a reasoning field on every turn",
  },
  {
    quirk: "no-effort",
    pattern: /effort|output_config|support thinking|thinking.?(level|budget)/i,
    change: "without an effort level",
  },
  {
    quirk: "no-reasoning-replay",
    pattern: /reasoning_content|reasoning_details|[`'".]reasoning\b|signature|thinking\W+blocks?\b|encrypted.content/i,
    change: "without earlier reasoning",
  },
  {
    quirk: "no-block-binding",
    pattern: /block_binding|anthropic.beta|beta flag/i,
    change: "without thinking controls",
  },
  {
    quirk: "no-thinking",
    pattern: /adaptive|\bthinking|reasoning.summar|encrypted.content/i,
    change: "without thinking",
  },
  { quirk: "no-cache-control", pattern: /cache_control/i, change: "without prompt caching" },
  { quirk: "no-cache-key", pattern: /prompt_cache_key/i, change: "without a cache key" },
  { quirk: "no-call-ids", pattern: /unknown name \W*id\b/i, change: "without call ids" },
  { quirk: "no-stream-options", pattern: /stream_options|include_usage/i, change: "without asking for usage" },
  {
    quirk: "no-output-limit",
    pattern: /max_?(completion_|output_?)?tokens|in the (completion|output)|output tokens|request too large.*\(TPM\)/i,
    change: "without an output limit",
  },
  {
    quirk: "no-images",
    pattern:
      /multi-?modal|\bvision\b|support images?( input)?\b(?! (format|type))|(images?|image.(input|url)s?) (is|are) (not|only) supported|variant \W?image/i,
    change: "without images",
  },
  { quirk: "alternating-roles", pattern: /must alternate|successive user/i, change: "with user messages joined" },
];

/** Each guess costs a request, though a rejected one is not billed. */
const MAX_SINGLE_GUESSES = 3;

const NO_TOOLS_WARNING =
  "This model's chat template has no place for tools, so it can talk but not read or change files. " +
  "Use a model made for tool calls, or start llama-server with --jinja and a --chat-template-file that has them.";

const NO_USAGE = { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0 };

export class ModelClient {
  readonly target: ModelTarget;
  readonly limits: TokenLimits;
  #quirks: ReadonlySet<Quirk>;
  readonly #acceptedImages = new Set<ImageId>();
  readonly #rejectedImages = new Set<ImageId>();
  readonly #warned = new Set<string>();
  #wire: Wire | undefined;
  #dropsTools = false;
  #hasAnswered = false;

  constructor(target: ModelTarget) {
    this.target = target;
    this.limits = new TokenLimits(target.info);
    const imageQuirks: Quirk[] = target.info.seesImages ? [] : ["no-images"];
    this.#quirks = new Set([...(target.provider.vendor.quirks ?? []), ...imageQuirks]);
  }

  /** Reads the key from the keychain, and asks a local server what it has loaded. */
  async prepare(signal: AbortSignal): Promise<void> {
    const { provider, model, info } = this.target;
    await unlessAborted(provider.unlock(), signal);
    const loaded = await fetchLocalServerInfo(provider, signal);
    this.#dropsTools = loaded.dropsTools;
    if (!info.contextWindow) this.limits.contextWindow = loaded.findContextWindow(model) ?? this.limits.contextWindow;
  }

  /**
   * Throws if a request that was sized for another model is too long for this one. Some servers would truncate it
   * silently.
   */
  async assertFits(request: ModelRequest, signal: AbortSignal): Promise<void> {
    if (!this.#hasAnswered) await this.prepare(signal);
    const { name, provider, model } = this.target;
    const { size } = this.#prepareAttempt(request, { quirks: this.#quirks }, await loadWire(provider, model));
    const promptTokens = this.limits.estimateMinTokens(size);
    const limitTokens = this.limits.contextWindow;
    if (limitTokens === undefined || promptTokens < limitTokens) return;
    const reason = `The conversation is too long for the ${limitTokens}-token window of ${name}`;
    throw new ProviderProblem("overflow", reason, "Name a larger fallback.", { limitTokens, promptTokens });
  }

  /** Asks once, and again only if the server rejects a part of the request that bmo can do without. */
  async *stream(request: ModelRequest, signal: AbortSignal): AsyncGenerator<Chunk> {
    const { provider, model } = this.target;
    this.#wire ??= await loadWire(provider, model);
    const wire = this.#wire;
    if (this.#dropsTools && request.tools.length > 0) yield* this.#warnOnce("tools", NO_TOOLS_WARNING);
    let variant: RequestVariant = { quirks: this.#quirks };
    for (let attempt = 1; ; attempt++) {
      const prepared = this.#prepareAttempt(request, variant, wire);
      const { prompt, size } = prepared;
      const meter: UsageMeter = {};
      try {
        const reply = yield* this.#send(wire, prepared, meter, signal);
        this.#rememberVariant(variant, size.images > 0 ? listImageIds(request.messages) : []);
        this.limits.recordReply(size, meter.usage, reply.stop === "length");
        // Ollama and LM Studio load a model on its first request, and only then know its window.
        if (!this.#hasAnswered && !this.limits.contextWindow) await this.prepare(signal);
        this.#hasAnswered = true;
        yield* this.#warnIfTruncated(size, meter);
        yield { type: "reply", reply: this.#toReply(reply, meter) };
        return;
      } catch (error) {
        if (meter.usage) yield { type: "spent", usage: meter.usage, costUsd: this.#computeCost(meter) };
        if (!(error instanceof ProviderProblem)) throw error;
        const adjustment =
          this.#lowerOutputLimit(error, prompt, variant) ?? this.#findWorkaround(error, request, variant, wire);
        if (!adjustment) throw this.#applyRateLimit(error, prompt);
        variant = adjustment.variant;
        const reason = `${provider.id} rejected the request; asking again ${adjustment.change}`;
        yield { type: "retry", attempt, delayMs: 0, reason, step: adjustment.step };
      }
    }
  }

  #prepareAttempt(request: ModelRequest, variant: RequestVariant, wire: Wire): PreparedAttempt {
    const { name, provider, info } = this.target;
    const { quirks } = variant;
    const leftOut = [...this.#rejectedImages, ...(variant.withoutImages?.[0] ?? [])];
    const recipient = { model: name, quirks: [...quirks], withoutImages: leftOut.length > 0 ? leftOut : undefined };
    const content = normalizeRequest(request, recipient);
    const size = measurePrompt(content);
    const spelling: RequestEncoding = {
      ...recipient,
      providerType: provider.vendor.type,
      sessionId: request.sessionId,
      thinking: info.thinking,
      effort: request.effort && !quirks.has("no-effort") ? clampEffort(request.effort, info) : undefined,
      outputLimit: variant.outputLimit ?? this.limits.computeOutputLimit(size, wire.defaultOutputLimit),
    };
    const onSend = (body: string): void => request.onSend?.({ ...spelling, checksum: computeChecksum(body) });
    return { prompt: toWirePrompt(content, spelling), size, onSend };
  }

  async *#send(
    wire: Wire,
    prepared: PreparedAttempt,
    meter: UsageMeter,
    signal: AbortSignal,
  ): AsyncGenerator<WireDelta, WireReply> {
    const body = wire.encode(prepared.prompt);
    using connection = new ProviderConnection(this.target.provider, signal, prepared.onSend);
    try {
      const reply = yield* wire.send(body, { options: connection.clientOptions, meter });
      signal.throwIfAborted();
      if (!reply) throw connection.explainEarlyEnd();
      return reply;
    } catch (error) {
      signal.throwIfAborted();
      throw connection.failure ?? diagnoseFailure(connection.errorResponse ?? error, this.target);
    }
  }

  /** Keeps a variant for later requests. This is called only once the variant has led to a reply. */
  #rememberVariant(variant: RequestVariant, images: ImageId[]): void {
    this.#quirks = variant.quirks;
    for (const id of variant.withoutImages?.[0] ?? []) this.#rejectedImages.add(id);
    for (const id of images) this.#acceptedImages.add(id);
  }

  #lowerOutputLimit(problem: ProviderProblem, prompt: WirePrompt, variant: RequestVariant): Adjustment | undefined {
    if (problem.kind !== "overflow") return undefined;
    const outputLimit = this.limits.recordOverflow(problem, prompt.outputLimit);
    if (!outputLimit || variant.outputLimit) return undefined;
    const change = `with an output limit of ${outputLimit} tokens`;
    return { variant: { ...variant, outputLimit }, step: "lower_output_cap", change };
  }

  #applyRateLimit(problem: ProviderProblem, prompt: WirePrompt): ProviderProblem {
    const limit = problem.kind === "transient" && this.limits.recordRateLimit(problem, prompt.outputLimit);
    return limit ? problem.withNote(`The output limit is now ${limit} tokens`, { lowersOutputLimit: true }) : problem;
  }

  /** Finds the first workaround that the rejection points to and that would really change the request. */
  #findWorkaround(
    problem: ProviderProblem,
    request: ModelRequest,
    variant: RequestVariant,
    wire: Wire,
  ): Adjustment | undefined {
    const { kind, rejection } = problem;
    if (!rejection) return undefined;
    const encode = (candidate: RequestVariant): unknown =>
      wire.encode(this.#prepareAttempt(request, candidate, wire).prompt);
    for (const { quirk, pattern, change } of WORKAROUNDS) {
      // A message about size may list images or reasoning among its causes, but they are not what it rejects.
      if (!pattern.test(rejection) || (kind === "overflow" && quirk !== "no-output-limit")) continue;
      const adjusted = { ...variant, quirks: new Set([...variant.quirks, quirk]) };
      if (!Bun.deepEquals(encode(variant), encode(adjusted)))
        return { variant: adjusted, step: "adjust_request", change };
    }
    if (kind === "overflow" || !/image/i.test(rejection) || variant.quirks.has("no-images")) return undefined;
    const withoutImages =
      variant.withoutImages?.slice(1) ??
      listSuspectImages(request.messages, this.#acceptedImages, this.#rejectedImages);
    const [leftOut] = withoutImages;
    const change = leftOut?.length === 1 ? "without one image" : `without ${leftOut?.length} images`;
    return leftOut && { variant: { ...variant, withoutImages }, step: "adjust_request", change };
  }

  *#warnIfTruncated(size: PromptSize, { usage }: UsageMeter): Generator<Chunk> {
    const { id, vendor } = this.target.provider;
    if (!vendor.slow || !usage || !isProbablyTruncated(size, usage)) return;
    const text =
      `${id} read only ${countPromptTokens(usage)} tokens of about ${Math.round(size.bytes / 4)}, so it probably ` +
      "truncated the prompt. Raise the server's context size (for Ollama, start it with " +
      "OLLAMA_CONTEXT_LENGTH=32768), or set the model's context_window in bmo.toml.";
    yield* this.#warnOnce("truncation", text);
  }

  *#warnOnce(topic: string, text: string): Generator<Chunk> {
    if (!this.#warned.has(topic)) yield { type: "warning", text };
    this.#warned.add(topic);
  }

  #computeCost({ usage, costUsd }: UsageMeter): number | null {
    return costUsd ?? (usage ? computeCost(usage, this.target.info) : null);
  }

  #toReply({ content, stop }: WireReply, meter: UsageMeter): Reply {
    const kept = stop === "refusal" ? content.filter((part) => part.type !== "tool_call") : content;
    return {
      message: { role: "assistant", origin: this.target.name, content: kept },
      stop,
      usage: meter.usage ?? NO_USAGE,
      costUsd: this.#computeCost(meter),
    };
  }
}

/**
 * Lists the sets of images to try leaving out, since a server that rejects an image seldom says which. The least loss
 * comes first: one that it has never accepted, those from before the latest step, all that it has never accepted, and
 * all.
 */
function listSuspectImages(messages: readonly Message[], accepted: Set<ImageId>, rejected: Set<ImageId>): ImageId[][] {
  const sent = listImageIds(messages).filter((id) => !rejected.has(id));
  const untried = sent.filter((id) => !accepted.has(id));
  const latest = listImageIds(messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1));
  const singles = untried.slice(-MAX_SINGLE_GUESSES).map((id) => [id]);
  const guesses = [...singles, untried.filter((id) => !latest.includes(id)), untried, sent];
  return [...new Map(guesses.filter((ids) => ids.length > 0).map((ids) => [ids.join(), ids])).values()];
}

function listImageIds(messages: readonly Message[]): ImageId[] {
  const parts = messages.flatMap((message) => (message.role === "assistant" ? [] : message.content));
  return [...new Set(parts.filter((part) => part.type === "image").map(computeImageId))];
}
