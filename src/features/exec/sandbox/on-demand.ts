import { getErrorMessage, Problem } from "../../../core/errors.ts";
import type { Backend } from "./backend.ts";

/** A back end that starts when it is first needed, and again after it has failed or been lost. */
export class OnDemand {
  readonly #name: string;
  readonly #start: (signal: AbortSignal) => Promise<Backend>;
  readonly #lifetime = new AbortController();
  #starting: Promise<Backend> | undefined;
  #started: Backend | undefined;

  constructor(name: string, start: (signal: AbortSignal) => Promise<Backend>) {
    this.#name = name;
    this.#start = start;
  }

  async get(signal: AbortSignal = this.#lifetime.signal): Promise<Backend> {
    if (this.#started?.isAlive()) return this.#started;
    this.#starting ??= this.#restart(AbortSignal.any([signal, this.#lifetime.signal])).finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  async close(): Promise<void> {
    this.#lifetime.abort();
    await this.#starting?.catch(() => {});
    await this.#stop();
  }

  async #restart(signal: AbortSignal): Promise<Backend> {
    await this.#stop();
    try {
      signal.throwIfAborted();
      this.#started = await this.#start(signal);
      return this.#started;
    } catch (error) {
      signal.throwIfAborted();
      throw new Problem(`The ${this.#name} sandbox cannot start. ${getErrorMessage(error)}`);
    }
  }

  async #stop(): Promise<void> {
    const started = this.#started;
    this.#started = undefined;
    await started?.close();
  }
}
