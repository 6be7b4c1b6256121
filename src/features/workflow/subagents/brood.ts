import {
  type AgentRuntime,
  emptyResult,
  findLiveRun,
  isSteered,
  type Run,
  type RunResult,
  type SubagentOptions,
  startSubagent,
  untilEvent,
} from "../../../agent/index.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import { newId } from "../../../core/hash.ts";
import { text } from "../../../core/message.ts";
import type { StoredSession } from "../../../store/session.ts";

interface Working {
  session: StoredSession;
  stop: AbortController;
  /** What the parent has sent it meanwhile, by the id of the queued prompt. */
  inputs: Map<string, string>;
  done: Promise<void>;
}

/** The sub-agents that one run has at work. None outlives the run. */
export class Brood {
  readonly parts: AgentRuntime;
  readonly parent: Run;
  readonly #working = new Map<string, Working>();
  readonly #results = new Map<string, RunResult>();
  readonly #unheard = new Set<string>();

  constructor(parts: AgentRuntime, parent: Run) {
    this.parts = parts;
    this.parent = parent;
  }

  /** Those whose result the model has yet to get. */
  get unheard(): string[] {
    return [...this.#unheard];
  }

  isWorking(id: string): boolean {
    return this.#working.has(id);
  }

  /** Returns the child's id. */
  start(order: SubagentOptions): string {
    const stop = new AbortController();
    const { session, result } = startSubagent(this.parts, this.parent, { ...order, signal: stop.signal });
    const inputs = new Map<string, string>();
    const done = result
      .then((outcome) => this.#finish({ ...order, session }, outcome, inputs))
      .catch((error) => void this.#results.set(session.id, { ...emptyResult(), error: getErrorMessage(error) }))
      .finally(() => this.#working.get(session.id)?.stop === stop && this.#working.delete(session.id));
    this.#working.set(session.id, { session, stop, inputs, done });
    this.#unheard.add(session.id);
    return session.id;
  }

  /** For a working child's next step. */
  send(id: string, words: string): void {
    const child = this.#working.get(id);
    const queued = newId("prompt");
    child?.inputs.set(queued, words);
    if (child && findLiveRun(child.session))
      child.session.append("prompt.queued", { id: queued, content: [text(words)] });
  }

  /** Until these have ended, the time is up, or the parent is given new words. */
  async wait(ids: string[], seconds: number): Promise<void> {
    const { session, signal } = this.parent;
    if (isSteered(this.parent)) return;
    await untilEvent(session, "prompt.queued", seconds * 1000, signal, this.#ended(ids));
  }

  /** The result of a child that has ended in this run, which the model is about to get. */
  hear(id: string): RunResult | undefined {
    this.#unheard.delete(id);
    return this.#results.get(id);
  }

  async close(ids: string[] = [...this.#working.keys()]): Promise<void> {
    for (const id of ids) {
      this.#working.get(id)?.inputs.clear();
      this.#working.get(id)?.stop.abort();
    }
    await this.#ended(ids);
  }

  async #ended(ids: string[]): Promise<void> {
    for (const id of ids) while (this.#working.has(id)) await this.#working.get(id)?.done;
  }

  /** Words that came too early or too late for the child's run begin another. */
  #finish(order: SubagentOptions & { session: StoredSession }, result: RunResult, inputs: Map<string, string>): void {
    this.#results.set(order.session.id, result);
    if (inputs.size === 0 || result.status === "interrupted" || result.status === "failed") return;
    for (const { data } of order.session.read(["user.prompted"])) inputs.delete(data.queued ?? "");
    if (inputs.size > 0) this.start({ ...order, prompt: [...inputs.values()].join("\n\n") });
  }
}
