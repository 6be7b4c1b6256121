import type { Chunk, Model, ModelRequest, RecoveryStep } from "../core/model.ts";
import type { ModelClient } from "./direct.ts";
import { ProviderProblem } from "./problem.ts";
import { withRetries } from "./retries.ts";

/** A model that the user named, and the step of recovery that leads to it. */
export interface ModelRoute {
  client: ModelClient;
  step?: RecoveryStep;
}

/** Until when each `provider/model` that failed is left alone, as a time from `Date.now()`. */
export type Cooldowns = Map<string, number>;

const COOLDOWN_MS = { quota: 15 * 60_000, other: 60_000 };

/** The routes in the order in which they would be tried now. A resting one is asked only if all others fail. */
export function orderRoutes(routes: ModelRoute[], rests: Cooldowns): ModelRoute[] {
  const isResting = (route: ModelRoute): boolean => (rests.get(getName(route)) ?? 0) > Date.now();
  return [...routes.filter((route) => !isResting(route)), ...routes.filter(isResting)];
}

/** Asks each model in turn, with its retries, until one answers. The first route is the chosen model. */
export function withRecovery(routes: ModelRoute[], rests: Cooldowns, unusable: string[]): Model {
  const lastAsked = new Map<string, ModelRoute>();

  return async function* (request, signal) {
    const queue = orderRoutes(routes, rests);
    const before = lastAsked.get(request.sessionId);
    if (!before) yield* unusable.map((text) => ({ type: "warning" as const, text }));
    yield* warnOfModelChange(before ?? routes[0], queue[0]);

    const failures: ProviderProblem[] = [];
    for (const [index, route] of queue.entries()) {
      lastAsked.set(request.sessionId, route);
      try {
        yield* streamWithRetries(route, request, signal);
        rests.delete(getName(route));
        return;
      } catch (error) {
        if (!(error instanceof ProviderProblem)) throw error;
        error.origin = getName(route);
        if (!canFallBack(error, route)) throw error;
        const rest = error.kind === "quota" ? COOLDOWN_MS.quota : COOLDOWN_MS.other;
        rests.set(getName(route), Date.now() + Math.max(rest, error.retryAfterMs ?? 0));
        failures.push(error);
        const next = queue[index + 1];
        if (!next) throw pickFinalFailure(failures, error, rests);
        yield createFallbackChunk(route, next, error, index + 1);
      }
    }
  };
}

function getName(route: ModelRoute): string {
  return route.client.target.name;
}

function* warnOfModelChange(before: ModelRoute | undefined, now: ModelRoute | undefined): Generator<Chunk> {
  if (!before || !now || before === now) return;
  const why = now.step ? "while the models before it are left alone after a failure" : "again";
  yield { type: "warning", text: `Asking ${getName(now)} ${why}.` };
}

async function* streamWithRetries(
  route: ModelRoute,
  request: ModelRequest,
  signal: AbortSignal,
): AsyncGenerator<Chunk> {
  if (route.step) await route.client.assertFits(request, signal);
  const maxRetries = route.client.target.provider.settings.max_retries;
  const retrying = withRetries(() => route.client.stream(request, signal), { maxRetries });
  for await (const chunk of retrying(request, signal)) {
    yield chunk.type === "retry" ? { ...chunk, model: getName(route) } : chunk;
  }
}

/** If a fallback was merely too small, the caller can shrink the request, and that one is asked next. */
function pickFinalFailure(failures: ProviderProblem[], last: ProviderProblem, rests: Cooldowns): ProviderProblem {
  const overflow = failures.findLast((failure) => failure.kind === "overflow");
  if (overflow?.origin) rests.delete(overflow.origin);
  return overflow ?? summaryOf(failures, last);
}

/** The chosen model's overflow is for the caller to mend, and a fault in its set-up must not be hidden. */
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

function summaryOf([first, ...others]: ProviderProblem[], last: ProviderProblem): ProviderProblem {
  if (!first || others.length === 0) return last;
  const reasons = others.map(({ reason }) => reason).join("; ");
  return first.withNote(`Every fallback failed too: ${reasons}`);
}
