// Keeps the questions that wait for the user, and takes answers in plain messages from a client without dialogs.
import type { PermissionOption } from "@agentclientprotocol/sdk";
import { UNANSWERED } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { ApprovalAnswer } from "../../core/events.ts";
import { warn } from "../terminal/output.ts";
import { badParams, escapeMarkdown, hasCode, RPC_ERROR } from "./editor.ts";
import type { AcpSession } from "./session.ts";

export type ApprovalOption = PermissionOption & { optionId: ApprovalAnswer["choice"] };

export const YES: ApprovalOption = { optionId: "once", kind: "allow_once", name: "Allow once" };
export const NO: ApprovalOption = { optionId: "no", kind: "reject_once", name: "Reject" };

const MINUTE = 60_000;
const DIALOG_WAIT_MS = 24 * 60 * MINUTE;
/** A client that cannot show a dialog may have no way to answer at all. */
const FALLBACK_WAIT_MS = 10 * MINUTE;

export interface EditorAnswer {
  answer: string;
  reason?: string;
  isUnanswered?: boolean;
}

interface PendingQuestion {
  question: EditorQuestion;
  /** The client has no dialog for the question, so a message must answer it. */
  isByMessage: boolean;
  /** An undefined answer withdraws the question. */
  settle(reply: EditorAnswer | undefined): void;
}

export interface AskOptions {
  /** A client without a dialog is not waited for. */
  isOptional?: boolean;
  retry?: PermissionRetry;
}

export type EditorDialog = (signal: AbortSignal) => Promise<EditorAnswer | undefined>;

export interface EditorQuestion {
  id: string;
  /** A `permission` takes one of its options, and an `input` any words. */
  kind: "permission" | "input";
  text: string;
  options: string[];
}

/** Says how a permission comes to be asked again, once its turn has been stopped. */
interface PermissionRetry {
  /** Two questions have the same key only if they are about the very same action. */
  key: string;
  prompt: string;
}

const SYNONYMS = new Map([
  ["yes", YES.optionId],
  ["y", YES.optionId],
  ["n", NO.optionId],
]);

/** Holds a session's open questions. Each waits on its dialog, or on a message where the editor has none. */
export class PendingQuestions {
  readonly late: LateAnswer = new LateAnswer();
  readonly #session: AcpSession;
  readonly #open = new Map<string, PendingQuestion>();

  constructor(session: AcpSession) {
    this.#session = session;
  }

  /** Withdraws a question that has had its answer, perhaps from another process. */
  close(id: string): void {
    this.#open.get(id)?.settle(undefined);
  }

  list(): (EditorQuestion & { sessionId: string })[] {
    return [...this.#open.values()].map(({ question }) => ({ ...question, sessionId: this.#session.id }));
  }

  /** Answers a question, and returns false if it is not open here. */
  resolve(id: string, reply: EditorAnswer): boolean {
    const open = this.#open.get(id);
    if (!open) return false;
    const { question, settle } = open;
    if (!isValidAnswer(question, reply.answer)) throw badParams(`Answer one of: ${question.options.join(", ")}.`);
    settle(reply);
    return true;
  }

  /** Offers a prompt as the answer to a question that had no dialog. It returns undefined if none waits. */
  answerByMessage(text: string | undefined): "answered" | "unfit" | undefined {
    const waiting = [...this.#open.values()].filter(({ isByMessage }) => isByMessage);
    if (!waiting[0]) return undefined;
    for (const { question, settle } of waiting) {
      const answer = text ? matchAnswer(text, question) : undefined;
      if (answer === undefined) continue;
      settle({ answer });
      return "answered";
    }
    this.#session.say(escapeMarkdown(formatHint(waiting[0].question)));
    return "unfit";
  }

  withdrawAll(): void {
    for (const { settle } of this.#open.values()) settle(undefined);
  }

  /** Asks the user. It returns undefined if the question was withdrawn, or its turn was cancelled. */
  async ask(
    question: EditorQuestion,
    dialog: EditorDialog | undefined,
    { isOptional, retry }: AskOptions = {},
  ): Promise<EditorAnswer | undefined> {
    const { signal } = this.#session;
    if (signal.aborted) return undefined;
    const given = retry && this.late.take(retry);
    if (given && isValidAnswer(question, given)) return { answer: given };
    const { promise, resolve: settle } = Promise.withResolvers<EditorAnswer | undefined>();
    const open: PendingQuestion = { question, isByMessage: false, settle };
    const settled = new AbortController();
    const giveUpAfter = (wait: number): void => {
      const timer = setTimeout(() => settle(toUnanswered(question)), wait);
      settled.signal.addEventListener("abort", () => clearTimeout(timer));
    };
    const fallBack = (): void => {
      open.isByMessage = true;
      // Most clients drop an update that they do not know, so the user is told in a message as well.
      this.#session.say(escapeMarkdown(formatAsMessage(question)));
      this.#session.send({ sessionUpdate: "question", question });
      giveUpAfter(FALLBACK_WAIT_MS);
    };

    this.#open.set(question.id, open);
    signal.addEventListener("abort", () => settle(undefined), { signal: settled.signal });
    giveUpAfter(DIALOG_WAIT_MS);
    if (!dialog) fallBack();
    dialog?.(settled.signal).then(settle, (error) => {
      if (settled.signal.aborted) return;
      const hasNoDialog = hasCode(error, RPC_ERROR.noMethod);
      if (!hasNoDialog) warn(`The editor could not ask: ${getErrorMessage(error)}`);
      if (hasNoDialog && !isOptional) fallBack();
      else settle(toUnanswered(question));
    });
    const reply = await promise;
    this.#open.delete(question.id);
    settled.abort();
    if (signal.aborted && open.isByMessage && retry) this.late.expect(question, retry);
    return signal.aborted ? undefined : reply;
  }
}

export function isValidAnswer({ kind, options }: EditorQuestion, answer: string): boolean {
  return kind === "input" || options.includes(answer);
}

export function toUnanswered({ kind }: EditorQuestion): EditorAnswer {
  return { answer: kind === "permission" ? NO.optionId : "", reason: UNANSWERED.reason, isUnanswered: true };
}

function formatAsMessage({ text, options }: EditorQuestion): string {
  const advice = "Answer in your next message. Stop this turn first if you must.";
  return [text, "", ...options.map((option) => `- ${option}`), "", advice].join("\n");
}

function formatHint({ kind, options }: EditorQuestion): string {
  const how = kind === "permission" ? `Answer one of: ${options.join(", ")}` : "Answer it in words alone";
  return `A question is waiting, so that message was not passed on. ${how}. Or stop the turn, and send it again.`;
}

/** Returns undefined if the message is no answer to the question. */
function matchAnswer(message: string, { kind, options }: EditorQuestion): string | undefined {
  if (kind === "input") return message.trim();
  const word = message.trim().toLowerCase().replace(/[.!]$/, "");
  return options.includes(word) ? word : SYNONYMS.get(word);
}

/** Carries an answer into the next turn, since many editors can send a message only by stopping the current one. */
class LateAnswer {
  #stopped: { question: EditorQuestion; retry: PermissionRetry } | undefined;
  #given: { key: string; answer: string } | undefined;

  expect(question: EditorQuestion, retry: PermissionRetry): void {
    this.#stopped = { question, retry };
  }

  /** Reads each prompt as its turn begins. If the prompt answers the stopped question, this says how to go on. */
  readPrompt(message: string): { isRefused: boolean; prompt: string } | undefined {
    const stopped = this.#stopped;
    const answer = stopped && matchAnswer(message, stopped.question);
    this.#stopped = undefined;
    this.#given = answer ? { key: stopped.retry.key, answer } : undefined;
    return answer ? { isRefused: answer === NO.optionId, prompt: stopped.retry.prompt } : undefined;
  }

  /** Returns the answer that this turn began with, if it was to this question. The answer holds only once. */
  take({ key }: PermissionRetry): string | undefined {
    if (this.#given?.key !== key) return undefined;
    const { answer } = this.#given;
    this.#given = undefined;
    return answer;
  }
}
