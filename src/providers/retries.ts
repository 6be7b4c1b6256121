import type { Model } from "../core/model.ts";
import { pause } from "../core/waiting.ts";
import { ProviderProblem } from "./problem.ts";

export interface RetryPolicy {
  maxRetries?: number;
  firstDelayMs?: number;
}

export const DEFAULT_RETRIES = 4;

const MAX_BACKOFF_MS = 30_000;
const MAX_RETRY_AFTER_MS = 120_000;

/** Asks again after a failure that waiting may cure. The default waits add up to at most 15 seconds. */
export function withRetries(
  model: Model,
  { maxRetries = DEFAULT_RETRIES, firstDelayMs = 1000 }: RetryPolicy = {},
): Model {
  return async function* (request, signal) {
    for (let attempt = 1; ; attempt++) {
      try {
        yield* model(request, signal);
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
        await pause(delayMs, signal);
      }
    }
  };
}

/** Doubles each time, and varies so that agents that failed together do not return together. */
function computeBackoffMs(firstDelayMs: number, attempt: number): number {
  const longest = Math.min(firstDelayMs * 2 ** (attempt - 1), MAX_BACKOFF_MS);
  return Math.round(longest * (1 - Math.random() / 4));
}

function formatWait(milliseconds: number): string {
  const minutes = Math.round(milliseconds / 60_000);
  return minutes < 120 ? `${minutes} minutes` : `${Math.round(minutes / 60)} hours`;
}
