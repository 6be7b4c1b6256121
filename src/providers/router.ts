// Routes each request to the chosen model and recovers from its failures: first by retrying, then by falling back on
// the other models that the user named.
import type { RecoverySettings } from "../config/agent-settings.ts";
import type { ChosenModel, Chunk, Model, ModelRequest, RecoveryStep } from "../core/model.ts";
import { sleep } from "../core/waiting.ts";
import type { ProviderSources } from "./credentials.ts";
import { ProviderProblem } from "./failures.ts";
import { ModelClient } from "./model-client.ts";
import { chooseTarget, isPriced, type ModelTarget, prefersPatches, resolveFallbacks } from "./target.ts";

/** A route is a model to try. A fallback's route also has the step of recovery that leads to it. */
interface ModelRoute {
  client: ModelClient;
  step?: RecoveryStep;
}

/** This maps each `provider/model` that failed to the time, from `Date.now()`, until which it is avoided. */
type Cooldowns = Map<string, number>;

interface RetryPolicy {
  maxRetries?: number;
  firstDelayMs?: number;
}

export const DEFAULT_RETRIES = 4;
const MAX_BACKOFF_MS = 30_000;
const MAX_RETRY_AFTER_MS = 120_000;
const COOLDOWN_MS = { quota: 15 * 60_000, other: 60_000 };

/** Holds the models in use in one process, so that what one prompt learns of a server, the next still knows. */
export class ModelPool {
  readonly #sources: ProviderSources;
  readonly #recovery: RecoverySettings;
  readonly #clients = new Map<string, ModelClient>();
  readonly #chosen = new Map<string, ChosenModel>();
  readonly #unprepared = new Set<ModelClient>();
  readonly #cooldowns: Cooldowns = new Map();

  constructor(sources: ProviderSources, recovery: RecoverySettings) {
    this.#sources = sources;
    this.#recovery = recovery;
  }

  /** Returns a model with its fallbacks. Nothing is contacted until the model is prepared or asked. */
  choose(name: string | undefined): ChosenModel {
    const target = chooseTarget(name, this.#sources);
    const chosen = this.#chosen.getOrInsertComputed(target.name, () => this.#createModel(target));
    this.#unprepared.add(this.#getClient(target));
    return chosen;
  }

  async prepare(signal: AbortSignal): Promise<void> {
    for (const client of this.#unprepared) {
      this.#unprepared.delete(client);
      await client.prepare(signal);
    }
  }

  #getClient(target: ModelTarget): ModelClient {
    return this.#clients.getOrInsertComputed(target.name, () => new ModelClient(target));
  }

  #createModel(chosen: ModelTarget): ChosenModel {
    const fallbacks = resolveFallbacks(chosen, this.#recovery, this.#sources);
    const first: ModelRoute = { client: this.#getClient(chosen) };
    const others = fallbacks.flatMap(({ target, step }) => (target ? [{ client: this.#getClient(target), step }] : []));
    const routes = [first, ...others];
    const warnings = fallbacks.flatMap(({ name, fault }) =>
      fault ? [`The fallback ${name} cannot be used. ${fault}`] : [],
    );
    const unpriced = routes.map(({ client }) => client.target).find((target) => !isPriced(target));
    const next = (): ModelClient => (orderRoutes(routes, this.#cooldowns)[0] ?? first).client;
    return {
      name: chosen.name,
      unpriced: unpriced?.name,
      prefersPatches: prefersPatches(chosen),
      get contextWindow() {
        return next().limits.contextWindow;
      },
      get maxOutputTokens() {
        return next().target.info.maxOutputTokens;
      },
      stream: withRecovery(routes, this.#cooldowns, warnings),
    };
  }
}

/** Asks each model in turn, with its retries, until one answers. The first route is the chosen model. */
function withRecovery(routes: ModelRoute[], cooldowns: Cooldowns, warnings: string[]): Model {
  const lastAsked = new Map<string, ModelRoute>();

  return async function* (request, signal) {
    const queue = orderRoutes(routes, cooldowns);
    const before = lastAsked.get(request.sessionId);
    if (!before) yield* warnings.map((text) => ({ type: "warning" as const, text }));
    yield* warnOfModelChange(before ?? routes[0], queue[0]);

    const failures: ProviderProblem[] = [];
    for (const [index, route] of queue.entries()) {
      lastAsked.set(request.sessionId, route);
      try {
        yield* streamWithRetries(route, request, signal);
        cooldowns.delete(getName(route));
        return;
      } catch (error) {
        if (!(error instanceof ProviderProblem)) throw error;
        error.origin = getName(route);
        if (!canFallBack(error, route)) throw error;
        const cooldownMs = error.kind === "quota" ? COOLDOWN_MS.quota : COOLDOWN_MS.other;
        cooldowns.set(getName(route), Date.now() + Math.max(cooldownMs, error.retryAfterMs ?? 0));
        failures.push(error);
        const next = queue[index + 1];
        if (!next) throw pickFinalFailure(failures, error, cooldowns);
        yield createFallbackChunk(route, next, error, index + 1);
      }
    }
  };
}

/** Puts the routes in the order in which to try them now. One that is cooling down is tried only if all others fail. */
function orderRoutes(routes: ModelRoute[], cooldowns: Cooldowns): ModelRoute[] {
  const isCoolingDown = (route: ModelRoute): boolean => (cooldowns.get(getName(route)) ?? 0) > Date.now();
  return [...routes.filter((route) => !isCoolingDown(route)), ...routes.filter(isCoolingDown)];
}

function getName(route: ModelRoute): string {
  return route.client.target.name;
}

function* warnOfModelChange(before: ModelRoute | undefined, now: ModelRoute | undefined): Generator<Chunk> {
  if (!before || !now || before === now) return;
  const why = now.step ? "while the models before it are left alone after a failure" : "again";
  yield { type: "warning", text: `Asking ${getName(now)} ${why}.` };
}

/** The chosen model's overflow is for the caller to fix, and a fault in its set-up must not be hidden. */
function canFallBack({ kind, isDown }: ProviderProblem, route: ModelRoute): boolean {
  if (kind === "overflow") return route.step !== undefined;
  return kind !== "fatal" || isDown === true || route.step !== undefined;
}

function createFallbackChunk(from: ModelRoute, to: ModelRoute, problem: ProviderProblem, attempt: number): Chunk {
  const reason = `${problem.reason}. Switching from ${getName(from)} to ${getName(to)}`;
  return {
    type: "retry",
    attempt,
    delayMs: 0,
    reason,
    step: to.step ?? "retry",
    model: getName(from),
    next: getName(to),
  };
}

/**
 * Picks what to throw when every model has failed. If a fallback was merely too small, the caller can shrink the
 * request, and that fallback is tried next.
 */
function pickFinalFailure(failures: ProviderProblem[], last: ProviderProblem, cooldowns: Cooldowns): ProviderProblem {
  const overflow = failures.findLast((failure) => failure.kind === "overflow");
  if (overflow?.origin) cooldowns.delete(overflow.origin);
  if (overflow) return overflow;
  const [first, ...others] = failures;
  if (!first || others.length === 0) return last;
  return first.withNote(`Every fallback failed too: ${others.map(({ reason }) => reason).join("; ")}`);
}

async function* streamWithRetries(
  route: ModelRoute,
  request: ModelRequest,
  signal: AbortSignal,
): AsyncGenerator<Chunk> {
  if (route.step) await route.client.assertFits(request, signal);
  const maxRetries = route.client.target.provider.settings.max_retries;
  for await (const chunk of withRetries(() => route.client.stream(request, signal), signal, { maxRetries })) {
    yield chunk.type === "retry" ? { ...chunk, model: getName(route) } : chunk;
  }
}

/** Asks again after a failure that waiting may cure. The default waits add up to at most 15 seconds. */
export async function* withRetries(
  stream: () => AsyncIterable<Chunk>,
  signal: AbortSignal,
  { maxRetries = DEFAULT_RETRIES, firstDelayMs = 1000 }: RetryPolicy,
): AsyncGenerator<Chunk> {
  for (let attempt = 1; ; attempt++) {
    try {
      yield* stream();
      return;
    } catch (error) {
      if (!(error instanceof ProviderProblem) || error.kind !== "transient") throw error;
      const delayMs = error.retryAfterMs ?? computeBackoffMs(firstDelayMs, attempt);
      if (delayMs > MAX_RETRY_AFTER_MS) throw error.withNote(`It asks for a wait of ${formatWait(delayMs)}`);
      if (attempt > maxRetries) throw attempt === 1 ? error : error.withNote(`bmo tried ${attempt} times`);
      yield {
        type: "retry",
        attempt,
        delayMs,
        reason: error.reason,
        step: error.lowersOutputLimit ? "lower_output_cap" : "retry",
      };
      await sleep(delayMs, signal);
    }
  }
}

/** The delay doubles each time, and varies so that agents that failed together do not return together. */
function computeBackoffMs(firstDelayMs: number, attempt: number): number {
  const longest = Math.min(firstDelayMs * 2 ** (attempt - 1), MAX_BACKOFF_MS);
  return Math.round(longest * (1 - Math.random() / 4));
}

function formatWait(milliseconds: number): string {
  const minutes = Math.round(milliseconds / 60_000);
  return minutes < 120 ? `${minutes} minutes` : `${Math.round(minutes / 60)} hours`;
}
