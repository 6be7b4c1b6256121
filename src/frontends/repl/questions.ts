import { messageOf } from "../../core/errors.ts";
import type { Delta, Event } from "../../core/events.ts";
import type { Repl } from "./activity.ts";
import { askApproval, askInquiry } from "./approval.ts";
import type { Desk } from "./desk.ts";

/** Puts a run's questions to the user, one at a time. */
export class Questions {
  readonly #repl: Repl;
  readonly #desk: Desk;
  readonly #session: string;
  readonly #open = new Map<string, AbortController>();
  #asking: Promise<void> = Promise.resolve();

  constructor(repl: Repl, desk: Desk, session: string) {
    this.#repl = repl;
    this.#desk = desk;
    this.#session = session;
  }

  notice(event: Event | Delta): void {
    // Another process may have answered.
    if (event.type === "question.answered" || event.type === "question.replied") this.#open.get(event.data.id)?.abort();
    if (event.type === "run.ended") this.withdraw();
    if (event.type !== "question.asked" && event.type !== "question.posed") return;
    const settled = new AbortController();
    this.#open.set(event.data.id, settled);
    this.#asking = this.#asking
      .then(() => this.#put(event, settled.signal))
      .catch((error) => this.#repl.paper.complain(messageOf(error)));
  }

  withdraw(): void {
    for (const question of this.#open.values()) question.abort();
  }

  async #put(event: Event<"question.asked" | "question.posed">, settled: AbortSignal): Promise<void> {
    const { project } = this.#repl.seat;
    const how = { session: this.#session };
    const { id } = event.data;
    if (settled.aborted) return;
    if (event.type === "question.asked") {
      const answer = await askApproval(this.#desk, event.data, settled);
      if (answer && !settled.aborted) await project.invoke(project.control.answer, { id, ...answer }, how);
    } else {
      const text = await askInquiry(this.#desk, event.data, settled);
      if (text !== undefined && !settled.aborted) await project.invoke(project.control.reply, { id, text }, how);
    }
  }
}
