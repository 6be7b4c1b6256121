import type { Call } from "../../../agent/index.ts";
import type { Deadline } from "../../../core/waiting.ts";
import { DECLINED, elicit } from "./elicitation.ts";
import type { Elicited } from "./link/link.ts";

/** The calls that wait for a server's answer, and so the users whom it can ask. */
export class Callers {
  readonly #waiting: { call: Call; deadline: Deadline }[] = [];

  async during<Answer>(call: Call, deadline: Deadline, request: () => Promise<Answer>): Promise<Answer> {
    const waiting = { call, deadline };
    this.#waiting.push(waiting);
    try {
      return await request();
    } finally {
      this.#waiting.splice(this.#waiting.indexOf(waiting), 1);
    }
  }

  /** The protocol does not always say which call a question belongs to, so it goes only where there is no doubt. */
  async ask(server: string, params: unknown, withdrawn: AbortSignal): Promise<Elicited> {
    const { call, deadline } = this.#waiting.at(-1) ?? {};
    if (!deadline || !call?.run?.isAttended) return DECLINED;
    if (this.#waiting.some((other) => other.call.session.id !== call.session.id)) return DECLINED;
    return deadline.pausedFor(() => elicit(server, params, call, AbortSignal.any([withdrawn, deadline.signal])));
  }
}
