import { UNANSWERED } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import { warn } from "../terminal/text.ts";
import { NO } from "./approval.ts";
import { badParams, ERROR, hasCode } from "./editor.ts";
import { escaped } from "./markdown.ts";
import type { Thread } from "./thread.ts";
import { type Asked, answerIn, hintFor, inWords, LateAnswer, type Retry } from "./words.ts";

const MINUTE = 60_000;
const DIALOG_WAIT_MS = 24 * 60 * MINUTE;
/** A client that cannot show a dialog may have no way to answer at all. */
const FALLBACK_WAIT_MS = 10 * MINUTE;

export interface Response {
  answer: string;
  reason?: string;
  isUnanswered?: boolean;
}

interface Open {
  asked: Asked;
  /** The client has no dialog for it. */
  isInWords: boolean;
  /** Undefined withdraws it. */
  settle(response: Response | undefined): void;
}

export interface Terms {
  /** A client without a dialog is not waited for. */
  isOptional?: boolean;
  retry?: Retry;
}

export type Dialog = (signal: AbortSignal) => Promise<Response | undefined>;

/** A thread's open questions. Each waits on its dialog, or on an answer in words where the editor has none. */
export class Questions {
  readonly late: LateAnswer = new LateAnswer();
  readonly #thread: Thread;
  readonly #open = new Map<string, Open>();

  constructor(thread: Thread) {
    this.#thread = thread;
  }

  /** Withdraws a question that has had its answer, perhaps from another process. */
  close(id: string): void {
    this.#open.get(id)?.settle(undefined);
  }

  pending(): (Asked & { sessionId: string })[] {
    return [...this.#open.values()].map(({ asked }) => ({ ...asked, sessionId: this.#thread.id }));
  }

  /** False if it is not open here. */
  resolve(id: string, response: Response): boolean {
    const open = this.#open.get(id);
    if (open && !takes(open.asked, response.answer))
      throw badParams(`Answer one of: ${open.asked.options.join(", ")}.`);
    open?.settle(response);
    return open !== undefined;
  }

  /** While a question that had no dialog waits, a prompt is its answer or gets a hint. Undefined if none waits. */
  answerInWords(text: string | undefined): "answered" | "unfit" | undefined {
    const waiting = [...this.#open.values()].filter(({ isInWords }) => isInWords);
    if (!waiting[0]) return undefined;
    for (const { asked, settle } of waiting) {
      const answer = text && answerIn(text, asked);
      if (answer === undefined) continue;
      settle({ answer });
      return "answered";
    }
    this.#thread.say(escaped(hintFor(waiting[0].asked)));
    return "unfit";
  }

  withdraw(): void {
    for (const { settle } of this.#open.values()) settle(undefined);
  }

  /** Undefined if it was withdrawn, or its turn was cancelled. */
  async put(
    asked: Asked,
    dialog: Dialog | undefined,
    { isOptional, retry }: Terms = {},
  ): Promise<Response | undefined> {
    const { signal } = this.#thread;
    if (signal.aborted) return undefined;
    const given = retry && this.late.take(retry);
    if (given && takes(asked, given)) return { answer: given };
    const { promise, resolve: settle } = Promise.withResolvers<Response | undefined>();
    const open: Open = { asked, isInWords: false, settle };
    const over = new AbortController();
    const giveUpAfter = (wait: number): void => {
      const timer = setTimeout(() => settle(unanswered(asked)), wait);
      over.signal.addEventListener("abort", () => clearTimeout(timer));
    };
    const fallBack = (): void => {
      open.isInWords = true;
      this.#showInWords(asked);
      giveUpAfter(FALLBACK_WAIT_MS);
    };

    this.#open.set(asked.id, open);
    signal.addEventListener("abort", () => settle(undefined), { signal: over.signal });
    giveUpAfter(DIALOG_WAIT_MS);
    if (!dialog) fallBack();
    dialog?.(over.signal).then(settle, (error) => {
      if (over.signal.aborted) return;
      const hasNoDialog = hasCode(error, ERROR.noMethod);
      if (!hasNoDialog) warn(`The editor could not ask: ${getErrorMessage(error)}`);
      if (hasNoDialog && !isOptional) fallBack();
      else settle(unanswered(asked));
    });
    const response = await promise;
    this.#open.delete(asked.id);
    over.abort();
    if (signal.aborted && open.isInWords && retry) this.late.expect(asked, retry);
    return signal.aborted ? undefined : response;
  }

  /** Most clients drop an update that they do not know, so the user is told in a message as well. */
  #showInWords(asked: Asked): void {
    this.#thread.say(escaped(inWords(asked)));
    this.#thread.send({ sessionUpdate: "question", question: asked });
  }
}

export function takes({ kind, options }: Asked, answer: string): boolean {
  return kind === "input" || options.includes(answer);
}

export function unanswered({ kind }: Asked): Response {
  return { answer: kind === "permission" ? NO.optionId : "", reason: UNANSWERED.reason, isUnanswered: true };
}
