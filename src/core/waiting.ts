// Waits that can be cancelled, queues, and deadlines.
import { Problem } from "./errors.ts";

export async function sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
  const { setTimeout: wait } = await import("node:timers/promises");
  await wait(milliseconds, undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** Stops waiting for work that takes no signal, such as a keychain's or a credential chain's. */
export async function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  const abort = (): void => reject(signal.reason);
  if (signal.aborted) abort();
  signal.addEventListener("abort", abort);
  try {
    return await Promise.race([aborted, work]);
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(), { once: true }));
}

/** A stretch of work goes on for this long before keys, streams and signals get their turn. */
const SLICE_MS = 8;

/**
 * Returns a function for a long loop to call often. That gives a promise when a pause is due, which rejects once the
 * signal has fired.
 */
export function createYielder(signal: AbortSignal): () => Promise<void> | undefined {
  let sliceEnd = performance.now() + SLICE_MS;
  async function rest(): Promise<void> {
    await new Promise(setImmediate);
    signal.throwIfAborted();
    sliceEnd = performance.now() + SLICE_MS;
  }
  return () => (performance.now() < sliceEnd ? undefined : rest());
}

/** This is the signal for work that nobody can cancel. */
export const NEVER_ABORTED: AbortSignal = new AbortController().signal;

type Queue = <Result>(work: () => Promise<Result>) => Promise<Result>;

/** Does each piece of work once those before it have ended, however they did. */
export function createQueue(): Queue {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const turn = last.then(work);
    last = turn.catch(() => {});
    return turn;
  };
}

/** A countdown is a timeout that stands still while the user is being asked. */
export class Countdown {
  readonly #onExpiry: () => void;
  #remainingMs: number;
  #runningSince = 0;
  #pauses = 0;
  #timer: Timer | undefined;

  constructor(ms: number, onExpiry: () => void) {
    this.#remainingMs = ms;
    this.#onExpiry = onExpiry;
    this.#resume();
  }

  async pausedFor<Result>(wait: () => Promise<Result>): Promise<Result> {
    if (this.#pauses++ === 0) {
      clearTimeout(this.#timer);
      this.#remainingMs -= performance.now() - this.#runningSince;
    }
    try {
      return await wait();
    } finally {
      if (--this.#pauses === 0) this.#resume();
    }
  }

  stop(): void {
    this.#pauses = Number.POSITIVE_INFINITY;
    clearTimeout(this.#timer);
  }

  #resume(): void {
    this.#runningSince = performance.now();
    if (this.#remainingMs <= 0) this.#onExpiry();
    else this.#timer = setTimeout(this.#onExpiry, this.#remainingMs);
  }
}

export interface Deadline {
  signal: AbortSignal;
  pausedFor: Countdown["pausedFor"];
}

export class DeadlineExceeded extends Problem {}

/**
 * Gives `work` a signal that fires when the time is up or `outer` does, and then throws why. It never fires once `work`
 * is over: a client would then tell its server to cancel a request that has been answered.
 */
export async function withDeadline<Result>(
  seconds: number,
  whenLate: string,
  outer: AbortSignal | undefined,
  work: (deadline: Deadline) => Promise<Result>,
): Promise<Result> {
  outer?.throwIfAborted();
  const limit = new AbortController();
  const countdown = new Countdown(seconds * 1000, () => limit.abort(new DeadlineExceeded(whenLate)));
  const abort = (): void => limit.abort(outer?.reason);
  outer?.addEventListener("abort", abort);
  try {
    return await work({ signal: limit.signal, pausedFor: (wait) => countdown.pausedFor(wait) });
  } catch (error) {
    throw limit.signal.aborted ? limit.signal.reason : error;
  } finally {
    countdown.stop();
    outer?.removeEventListener("abort", abort);
  }
}
