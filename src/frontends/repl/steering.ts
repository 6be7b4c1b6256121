import { getErrorMessage } from "../../core/errors.ts";
import type { Delta, Event } from "../../core/events.ts";
import { createQueue } from "../../core/waiting.ts";
import type { Repl } from "./activity.ts";
import { echo } from "./echo.ts";
import { commandIn, promptIn } from "./input/literal.ts";

/** The lines that are entered during a turn, until the model gets them. */
export class Steering {
  readonly #repl: Repl;
  readonly #session: string;
  readonly #unsent = new Set<{ line: string; id?: string | null }>();
  readonly #inTurn = createQueue();

  constructor(repl: Repl, session: string) {
    this.#repl = repl;
    this.#session = session;
  }

  lines(): string[] {
    return [...this.#unsent].map(({ line }) => line);
  }

  /** A command waits for the turn's end, and so does all that follows it. */
  accept(line: string): boolean {
    const { seat, paper, desk } = this.#repl;
    if (commandIn(line) || desk.waiting.length) return false;
    const { project } = seat;
    const entry: { line: string; id?: string | null } = { line };
    this.#unsent.add(entry);
    void this.#inTurn(async () => {
      try {
        const input = { text: promptIn(line), attach: desk.attachments.of(line) };
        entry.id = await project.steer(this.#session, input);
      } catch (error) {
        this.#unsent.delete(entry);
        paper.complain(getErrorMessage(error));
        desk.giveBack([line]);
      }
    });
    return true;
  }

  notice(event: Event | Delta): void {
    if (event.type !== "user.prompted" || !event.data.queued) return;
    const entry = [...this.#unsent].find(({ id }) => id === event.data.queued);
    if (entry && this.#unsent.delete(entry)) echo(this.#repl.paper, entry.line);
  }

  /** What came too late is the next prompt. After a turn that went wrong, the user decides. */
  async end(wasCompleted: boolean): Promise<void> {
    await this.#inTurn(async () => {});
    const lines = this.lines();
    if (wasCompleted) this.#repl.desk.waiting.unshift(...lines);
    else this.#repl.desk.giveBack(lines);
  }
}
