import { getErrorMessage } from "../../core/errors.ts";
import type { ApprovalRequest, Delta, Event, Question } from "../../core/events.ts";
import { createQueue } from "../../core/waiting.ts";
import type { Repl } from "./activity.ts";
import { askApproval, askInquiry, describeAnswer } from "./approval.ts";
import type { Desk } from "./desk.ts";

/** Puts a run's questions to the user, one at a time. */
export class Questions {
  readonly #repl: Repl;
  readonly #desk: Desk;
  readonly #session: string;
  readonly #open = new Map<string, { question: ApprovalRequest | Question; settled: AbortController }>();
  readonly #inTurn = createQueue();

  constructor(repl: Repl, desk: Desk, session: string) {
    this.#repl = repl;
    this.#desk = desk;
    this.#session = session;
  }

  notice(event: Event | Delta): void {
    if (event.type === "question.answered" || event.type === "question.replied") this.#settle(event);
    if (event.type === "run.ended") this.withdraw();
    if (event.type !== "question.asked" && event.type !== "question.posed") return;
    const settled = new AbortController();
    this.#open.set(event.data.id, { question: event.data, settled });
    this.#inTurn(() => this.#put(event, settled.signal)).catch((error) =>
      this.#repl.paper.complain(getErrorMessage(error)),
    );
  }

  withdraw(): void {
    for (const { settled } of this.#open.values()) settled.abort();
  }

  #settle({ data, run_id }: Event<"question.answered" | "question.replied">): void {
    const open = this.#open.get(data.id);
    open?.settled.abort();
    // What another process adds carries no run id.
    if (open && run_id === null) this.#desk.screen.print(describeAnswer(open.question, data));
  }

  async #put(event: Event<"question.asked" | "question.posed">, settled: AbortSignal): Promise<void> {
    const { project } = this.#repl.seat;
    const { id } = event.data;
    if (settled.aborted) return;
    if (event.type === "question.asked") {
      const answer = await askApproval(this.#desk, event.data, settled);
      if (answer && !settled.aborted) project.answerApproval(this.#session, { id, ...answer });
    } else {
      const text = await askInquiry(this.#desk, event.data, settled);
      if (text !== undefined && !settled.aborted) project.answerQuestion(this.#session, id, text);
    }
  }
}
