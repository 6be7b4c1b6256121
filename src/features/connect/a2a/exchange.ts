// The A2A requests of one call about one task: sending, streaming, polling and cancelling.
import { SendMessageRequest, type StreamResponse } from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import { A2AError, TaskNotFoundError } from "@a2a-js/sdk/errors";
import { TRAIL_KEY } from "../../../core/a2a.ts";
import { Problem, Refusal } from "../../../core/errors.ts";
import { sleep } from "../../../core/waiting.ts";
import { isOver, type TaskRecord } from "./plan.ts";
import { RemoteTask } from "./remote-task.ts";

const FIRST_POLL_MS = 50;
const SLOWEST_POLL_MS = 2000;
/** At most this many polls in a row may fail, as while an agent restarts. */
const POLL_FAILURES = 5;

export interface ExchangeOptions {
  client: Client;
  streams: boolean;
  /** The work has come through these bmo servers, by which a loop is noticed. */
  trail: string[];
  /** This is called each time more is known of the task. */
  onUpdate(task: RemoteTask): void;
}

export class TaskExchange {
  task = new RemoteTask();
  readonly #options: ExchangeOptions;

  constructor(parts: ExchangeOptions) {
    this.#options = parts;
  }

  /** Sends a message, and waits until the task ends or needs something. */
  async send(text: string, earlier: TaskRecord | undefined, signal: AbortSignal): Promise<void> {
    const { client, streams, trail, onUpdate } = this.#options;
    const place = earlier ? await this.#findFollowUpIds(earlier, signal) : {};
    const metadata = trail.length > 0 ? { [TRAIL_KEY]: trail } : undefined;
    const request = SendMessageRequest.fromJSON({
      message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }], metadata, ...place },
      // A new task's id is needed at once, to cancel it by. An old task's first answer would be its old state.
      configuration: { returnImmediately: !this.task.id },
    });
    if (streams) await this.#listen(client.sendMessageStream(request, { signal }), signal);
    else {
      this.task.applySnapshot(await client.sendMessage(request, { signal }));
      onUpdate(this.task);
    }
    await this.#poll(() => this.task.stage === "working", signal);
  }

  /** Waits for an earlier task, also through an authorisation that someone else has to give. */
  async wait({ task: id }: TaskRecord, signal: AbortSignal): Promise<void> {
    await this.#refresh(id, signal);
    await this.#poll(() => this.task.stage === "working" || this.task.stage === "auth_required", signal);
  }

  async cancel(id: string, signal: AbortSignal): Promise<void> {
    this.task.applySnapshot(await this.#options.client.cancelTask({ tenant: "", id, metadata: undefined }, { signal }));
  }

  /** A task that is over or forgotten takes no more messages, so a new one follows it in its context. */
  async #findFollowUpIds(earlier: TaskRecord, signal: AbortSignal): Promise<object> {
    const { task: id, context, stage } = earlier;
    if (isOver(stage)) return { contextId: context };
    const now = new RemoteTask();
    try {
      now.applySnapshot(await this.#options.client.getTask({ tenant: "", id, historyLength: 0 }, { signal }));
    } catch (error) {
      if (error instanceof TaskNotFoundError && context) return { contextId: context };
      throw error;
    }
    if (isOver(now.stage)) return { contextId: now.context, referenceTaskIds: [id] };
    this.task = Object.assign(now, { stage: "working", message: undefined });
    return { contextId: now.context, taskId: id };
  }

  /** A stream that ends early or breaks leaves the task to be polled. */
  async #listen(events: AsyncIterable<StreamResponse>, signal: AbortSignal): Promise<void> {
    const continues = Boolean(this.task.id);
    let hasBegun = false;
    try {
      for await (const event of events) {
        this.task.applyEvent(event);
        // An old task's stream begins with the state that the message has just answered.
        const isStale = continues && !hasBegun && event.payload?.$case === "task" && !isOver(this.task.stage);
        if (isStale) this.task.stage = "working";
        hasBegun = true;
        this.#options.onUpdate(this.task);
        if (this.task.stage !== "working") return;
      }
    } catch (error) {
      if (!hasBegun || signal.aborted) throw error;
    }
    if (!hasBegun) throw new Problem("It closed its stream without an answer.");
  }

  async #poll(goesOn: () => boolean, signal: AbortSignal): Promise<void> {
    let failures = 0;
    for (let delay = FIRST_POLL_MS; goesOn(); delay = Math.min(delay * 2, SLOWEST_POLL_MS)) {
      await sleep(delay, signal);
      try {
        await this.#refresh(this.task.id, signal);
        failures = 0;
      } catch (error) {
        const isFinal = signal.aborted || error instanceof A2AError || error instanceof Refusal;
        if (isFinal || ++failures >= POLL_FAILURES) throw error;
      }
    }
  }

  async #refresh(id: string, signal: AbortSignal): Promise<void> {
    this.task.applySnapshot(await this.#options.client.getTask({ tenant: "", id, historyLength: 1 }, { signal }));
    this.#options.onUpdate(this.task);
  }
}
