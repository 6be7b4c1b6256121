import type { Model } from "../core/model.ts";
import { ProviderProblem } from "./failures.ts";

export interface RetryPolicy {
  maxRetries?: number;
  firstDelayMs?: number;
}

const LONGEST_BACKOFF_MS = 30_000;
const LONGEST_RETRY_AFTER_MS = 120_000;

/** Asks again after a failure that waiting may cure. The default waits add up to at most 15 seconds. */
export function withRetries(model: Model, { maxRetries = 4, firstDelayMs = 1000 }: RetryPolicy = {}): Model {
  return async function* (request, signal) {
    for (let attempt = 1; ; attempt++) {
      try {
        yield* model(request, signal);
        return;
      } catch (error) {
        if (!(error instanceof ProviderProblem) || error.kind !== "transient") throw error;
        const delayMs = error.retryAfterMs ?? backoffMs(firstDelayMs, attempt);
        if (delayMs > LONGEST_RETRY_AFTER_MS) throw noted(error, `It asks for a wait of ${duration(delayMs)}`);
        if (attempt > maxRetries) throw attempt === 1 ? error : noted(error, `bmo tried ${attempt} times`);
        yield { type: "retry", attempt, delayMs, reason: error.reason };
        await pause(delayMs, signal);
      }
    }
  };
}

/** Doubles each time, and varies so that agents that failed together do not return together. */
function backoffMs(firstDelayMs: number, attempt: number): number {
  const longest = Math.min(firstDelayMs * 2 ** (attempt - 1), LONGEST_BACKOFF_MS);
  return Math.round(longest * (1 - Math.random() / 4));
}

function noted(problem: ProviderProblem, note: string): ProviderProblem {
  return new ProviderProblem(problem.kind, `${problem.reason}. ${note}`, problem.advice, problem);
}

function duration(milliseconds: number): string {
  const minutes = Math.round(milliseconds / 60_000);
  return minutes < 120 ? `${minutes} minutes` : `${Math.round(minutes / 60)} hours`;
}

async function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  const { setTimeout: sleep } = await import("node:timers/promises");
  await sleep(milliseconds, undefined, { signal }).catch(() => signal.throwIfAborted());
}
