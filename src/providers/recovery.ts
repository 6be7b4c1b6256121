import type { Chunk, Model, ModelRequest, RecoveryStep } from "../core/model.ts";
import type { DirectModel } from "./direct.ts";
import { ProviderProblem } from "./problem.ts";
import { withRetries } from "./retries.ts";

/** A model that the user named, and the step of recovery that leads to it. */
export interface Route {
  model: DirectModel;
  step?: RecoveryStep;
}

/** Until when each `provider/model` that failed is left alone, as a time from `Date.now()`. */
export type Rests = Map<string, number>;

const REST_MS = { quota: 15 * 60_000, other: 60_000 };

/** The routes in the order in which they would be tried now. A resting one is asked only if all others fail. */
export function inTurn(routes: Route[], rests: Rests): Route[] {
  const isResting = (route: Route): boolean => (rests.get(nameOf(route)) ?? 0) > Date.now();
  return [...routes.filter((route) => !isResting(route)), ...routes.filter(isResting)];
}

/** Asks each model in turn, with its retries, until one answers. The first route is the chosen model. */
export function withRecovery(routes: Route[], rests: Rests, unusable: string[]): Model {
  const lastAsked = new Map<string, Route>();

  return async function* (request, signal) {
    const queue = inTurn(routes, rests);
    const before = lastAsked.get(request.sessionId);
    if (!before) yield* unusable.map((text) => ({ type: "warning" as const, text }));
    yield* changeOfModel(before ?? routes[0], queue[0]);

    const failures: ProviderProblem[] = [];
    for (const [index, route] of queue.entries()) {
      lastAsked.set(request.sessionId, route);
      try {
        yield* askWithRetries(route, request, signal);
        rests.delete(nameOf(route));
        return;
      } catch (error) {
        if (!(error instanceof ProviderProblem)) throw error;
        error.origin = nameOf(route);
        if (!anotherMayHelp(error, route)) throw error;
        const rest = error.kind === "quota" ? REST_MS.quota : REST_MS.other;
        rests.set(nameOf(route), Date.now() + Math.max(rest, error.retryAfterMs ?? 0));
        failures.push(error);
        const next = queue[index + 1];
        if (!next) throw lastWord(failures, error, rests);
        yield handOver(route, next, error, index + 1);
      }
    }
  };
}

function nameOf(route: Route): string {
  return route.model.target.name;
}

function* changeOfModel(before: Route | undefined, now: Route | undefined): Generator<Chunk> {
  if (!before || !now || before === now) return;
  const why = now.step ? "while the models before it are left alone after a failure" : "again";
  yield { type: "warning", text: `Asking ${nameOf(now)} ${why}.` };
}

async function* askWithRetries(route: Route, request: ModelRequest, signal: AbortSignal): AsyncGenerator<Chunk> {
  if (route.step) await route.model.requireRoom(request, signal);
  const maxRetries = route.model.target.provider.settings.max_retries;
  const retrying = withRetries(() => route.model.ask(request, signal), { maxRetries });
  for await (const chunk of retrying(request, signal)) {
    yield chunk.type === "retry" ? { ...chunk, model: nameOf(route) } : chunk;
  }
}

/** If a fallback was merely too small, the caller can shrink the request, and that one is asked next. */
function lastWord(failures: ProviderProblem[], last: ProviderProblem, rests: Rests): ProviderProblem {
  const overflow = failures.findLast((failure) => failure.kind === "overflow");
  if (overflow?.origin) rests.delete(overflow.origin);
  return overflow ?? summaryOf(failures, last);
}

/** The chosen model's overflow is for the caller to mend, and a fault in its set-up must not be hidden. */
function anotherMayHelp({ kind, isDown }: ProviderProblem, route: Route): boolean {
  if (kind === "overflow") return route.step !== undefined;
  return kind !== "fatal" || isDown === true || route.step !== undefined;
}

function handOver(from: Route, to: Route, problem: ProviderProblem, attempt: number): Chunk {
  const reason = `${problem.reason}. Switching from ${nameOf(from)} to ${nameOf(to)}`;
  return {
    type: "retry",
    attempt,
    delayMs: 0,
    reason,
    step: to.step ?? "retry",
    model: nameOf(from),
    next: nameOf(to),
  };
}

function summaryOf([first, ...others]: ProviderProblem[], last: ProviderProblem): ProviderProblem {
  if (!first || others.length === 0) return last;
  const reasons = others.map(({ reason }) => reason).join("; ");
  return first.noted(`Every fallback failed too: ${reasons}`);
}
