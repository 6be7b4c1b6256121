import { type Chunk, type ModelRequest, promptTokensOf, type Reply, type Retry, type Spelling } from "../core/model.ts";
import { unlessAborted } from "../core/waiting.ts";
import { clampEffort, computeCost } from "./catalogue.ts";
import { computeChecksum } from "./checksum.ts";
import { ProviderConnection } from "./connection.ts";
import { diagnoseFailure } from "./failures.ts";
import { type ImageId, listImageIds, listSuspectImages } from "./images.ts";
import { ProviderProblem } from "./problem.ts";
import { type Quirk, WORKAROUNDS } from "./quirks.ts";
import { isProbablyTruncated, measurePrompt, type PromptSize, TokenLimits } from "./room.ts";
import { fetchLocalServerInfo } from "./served.ts";
import { normalizeRequest, toWirePrompt } from "./spelling.ts";
import type { ModelTarget } from "./target.ts";
import type { UsageMeter, Wire, WireDelta, WirePrompt, WireReply } from "./wire.ts";
import { loadWire } from "./wires/index.ts";

/** What a request gives up in order to be accepted. */
interface RequestVariant {
  quirks: ReadonlySet<Quirk>;
  /** The sets of images that have yet to be tried without. The first is left out now. */
  withoutImages?: ImageId[][];
  outputLimit?: number;
}

interface Adjustment extends Pick<Retry, "step"> {
  variant: RequestVariant;
  /** Completes "asking again …". */
  change: string;
}

/** One attempt, ready to be encoded. */
interface Attempt {
  prompt: WirePrompt;
  size: PromptSize;
  onSend(body: string): void;
}

const NO_TOOLS_WARNING =
  "This model's chat template has no place for tools, so it can talk but not read or change files. " +
  "Use a model made for tool calls, or start llama-server with --jinja and a --chat-template-file that has them.";

const NO_USAGE = { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0 };

/** One model, and what its server has shown that it takes. */
export class ModelClient {
  readonly target: ModelTarget;
  readonly limits: TokenLimits;
  #quirks: ReadonlySet<Quirk>;
  readonly #takenImages = new Set<ImageId>();
  readonly #refusedImages = new Set<ImageId>();
  readonly #warned = new Set<string>();
  #wire: Wire | undefined;
  #dropsTools = false;
  #hasAnswered = false;

  constructor(target: ModelTarget) {
    this.target = target;
    this.limits = new TokenLimits(target.info);
    const blind: Quirk[] = target.info.seesImages ? [] : ["no-images"];
    this.#quirks = new Set([...(target.provider.vendor.quirks ?? []), ...blind]);
  }

  /** Reads the key from the keychain, and asks a local server what it has loaded. */
  async prepare(signal: AbortSignal): Promise<void> {
    const { provider, model, info: facts } = this.target;
    await unlessAborted(provider.unlock(), signal);
    const loaded = await fetchLocalServerInfo(provider, signal);
    this.#dropsTools = loaded.dropsTools;
    if (!facts.contextWindow) this.limits.contextWindow = loaded.findContextWindow(model) ?? this.limits.contextWindow;
  }

  /** For a fallback, which the request was not sized for. Some servers would cut it short and say nothing. */
  async assertFits(request: ModelRequest, signal: AbortSignal): Promise<void> {
    if (!this.#hasAnswered) await this.prepare(signal);
    const { name, provider, model } = this.target;
    const { size } = this.#draftOf(request, { quirks: this.#quirks }, await loadWire(provider, model));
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
    let terms: RequestVariant = { quirks: this.#quirks };
    for (let attempt = 1; ; attempt++) {
      const draft = this.#draftOf(request, terms, wire);
      const { prompt, size } = draft;
      const meter: UsageMeter = {};
      try {
        const answer = yield* this.#exchange(wire, draft, meter, signal);
        this.#keep(terms, size.images > 0 ? listImageIds(request.messages) : []);
        this.limits.recordReply(size, meter.usage, answer.stop === "length");
        // Ollama and LM Studio load a model on its first request, and only then know its window.
        if (!this.#hasAnswered && !this.limits.contextWindow) await this.prepare(signal);
        this.#hasAnswered = true;
        yield* this.#truncationWarning(size, meter);
        yield { type: "reply", reply: this.#replyOf(answer, meter) };
        return;
      } catch (error) {
        if (meter.usage) yield { type: "spent", usage: meter.usage, costUsd: this.#costOf(meter) };
        if (!(error instanceof ProviderProblem)) throw error;
        const amendment = this.#lowerCap(error, prompt, terms) ?? this.#concede(error, request, terms, wire);
        if (!amendment) throw this.#throttled(error, prompt);
        terms = amendment.variant;
        const reason = `${provider.id} rejected the request; asking again ${amendment.change}`;
        yield { type: "retry", attempt, delayMs: 0, reason, step: amendment.step };
      }
    }
  }

  #draftOf(request: ModelRequest, terms: RequestVariant, wire: Wire): Attempt {
    const { name, provider, info: facts } = this.target;
    const { quirks } = terms;
    const leftOut = [...this.#refusedImages, ...(terms.withoutImages?.[0] ?? [])];
    const fitting = { model: name, quirks: [...quirks], withoutImages: leftOut.length > 0 ? leftOut : undefined };
    const content = normalizeRequest(request, fitting);
    const size = measurePrompt(content);
    const spelling: Spelling = {
      ...fitting,
      providerType: provider.vendor.type,
      sessionId: request.sessionId,
      thinking: facts.thinking,
      effort: request.effort && !quirks.has("no-effort") ? clampEffort(request.effort, facts) : undefined,
      outputLimit: terms.outputLimit ?? this.limits.computeOutputLimit(size, wire.defaultOutputLimit),
    };
    const onSend = (body: string): void => request.onSend?.({ ...spelling, checksum: computeChecksum(body) });
    return { prompt: toWirePrompt(content, spelling), size, onSend };
  }

  async *#exchange(
    wire: Wire,
    draft: Attempt,
    meter: UsageMeter,
    signal: AbortSignal,
  ): AsyncGenerator<WireDelta, WireReply> {
    const body = wire.encode(draft.prompt);
    using connection = new ProviderConnection(this.target.provider, signal, draft.onSend);
    try {
      const answer = yield* wire.send(body, { options: connection.clientOptions, meter });
      signal.throwIfAborted();
      if (!answer) throw connection.explainEarlyEnd();
      return answer;
    } catch (error) {
      signal.throwIfAborted();
      throw connection.failure ?? diagnoseFailure(connection.errorResponse ?? error, this.target);
    }
  }

  /** Only what led to an answer is kept for later requests. */
  #keep(terms: RequestVariant, images: ImageId[]): void {
    this.#quirks = terms.quirks;
    for (const id of terms.withoutImages?.[0] ?? []) this.#refusedImages.add(id);
    for (const id of images) this.#takenImages.add(id);
  }

  #lowerCap(problem: ProviderProblem, prompt: WirePrompt, terms: RequestVariant): Adjustment | undefined {
    if (problem.kind !== "overflow") return undefined;
    const outputLimit = this.limits.recordOverflow(problem, prompt.outputLimit);
    if (!outputLimit || terms.outputLimit) return undefined;
    const change = `with an output limit of ${outputLimit} tokens`;
    return { variant: { ...terms, outputLimit }, step: "lower_output_cap", change };
  }

  #throttled(problem: ProviderProblem, prompt: WirePrompt): ProviderProblem {
    const limit = problem.kind === "transient" && this.limits.recordRateLimit(problem, prompt.outputLimit);
    return limit ? problem.withNote(`The output limit is now ${limit} tokens`, { lowersOutputLimit: true }) : problem;
  }

  /** The first concession that the rejection points to and that would really change the request. */
  #concede(problem: ProviderProblem, request: ModelRequest, terms: RequestVariant, wire: Wire): Adjustment | undefined {
    const { kind, rejection } = problem;
    if (!rejection) return undefined;
    const encode = (under: RequestVariant): unknown => wire.encode(this.#draftOf(request, under, wire).prompt);
    for (const { quirk, pattern: sign, change } of WORKAROUNDS) {
      // A message about size may list images or reasoning among its causes, but they are not what it rejects.
      if (!sign.test(rejection) || (kind === "overflow" && quirk !== "no-output-limit")) continue;
      const conceded = { ...terms, quirks: new Set([...terms.quirks, quirk]) };
      if (!Bun.deepEquals(encode(terms), encode(conceded)))
        return { variant: conceded, step: "adjust_request", change };
    }
    if (kind === "overflow" || !/image/i.test(rejection) || terms.quirks.has("no-images")) return undefined;
    const withoutImages =
      terms.withoutImages?.slice(1) ?? listSuspectImages(request.messages, this.#takenImages, this.#refusedImages);
    const [leftOut] = withoutImages;
    const change = leftOut?.length === 1 ? "without one image" : `without ${leftOut?.length} images`;
    return leftOut && { variant: { ...terms, withoutImages }, step: "adjust_request", change };
  }

  *#truncationWarning(size: PromptSize, { usage }: UsageMeter): Generator<Chunk> {
    const { id, vendor } = this.target.provider;
    if (!vendor.slow || !usage || !isProbablyTruncated(size, usage)) return;
    const text =
      `${id} read only ${promptTokensOf(usage)} tokens of about ${Math.round(size.bytes / 4)}, so it probably ` +
      "truncated the prompt. Raise the server's context size (for Ollama, start it with " +
      "OLLAMA_CONTEXT_LENGTH=32768), or set the model's context_window in bmo.toml.";
    yield* this.#warnOnce("truncation", text);
  }

  *#warnOnce(topic: string, text: string): Generator<Chunk> {
    if (!this.#warned.has(topic)) yield { type: "warning", text };
    this.#warned.add(topic);
  }

  #costOf({ usage, costUsd }: UsageMeter): number | null {
    return costUsd ?? (usage ? computeCost(usage, this.target.info) : null);
  }

  #replyOf({ content, stop }: WireReply, meter: UsageMeter): Reply {
    const kept = stop === "refusal" ? content.filter((part) => part.type !== "tool_call") : content;
    return {
      message: { role: "assistant", origin: this.target.name, content: kept },
      stop,
      usage: meter.usage ?? NO_USAGE,
      costUsd: this.#costOf(meter),
    };
  }
}
