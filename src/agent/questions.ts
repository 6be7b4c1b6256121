// A run waits here for an approval or an answer. Both go through the log, so any process can give them.
import { Conflict } from "../core/errors.ts";
import {
  APPROVAL_CHOICES,
  type ApprovalAnswer,
  type ApprovalRequest,
  type Event,
  type Events,
  type Question,
  type Session,
} from "../core/events.ts";
import { shorten } from "../core/format.ts";
import { unlessAborted } from "../core/waiting.ts";
import { findRootRun } from "./feature.ts";
import type { Run } from "./run.ts";
import { readSubagents } from "./subagents/records.ts";
import { runState } from "./views/run-state.ts";

/** A front end gives this answer when the user could not be reached, or kept silent. */
export const UNANSWERED = { choice: "no", reason: "No answer came.", isUnanswered: true } as const;

/** Says in a line what an approval is for. */
export function formatActions({ parts }: ApprovalRequest): string {
  return parts.map((part) => part.action).join("; ");
}

export function listChoices({ remember, offersAllEdits }: ApprovalRequest): ApprovalAnswer["choice"][] {
  const canRemember = remember.length > 0;
  const isOffered = { once: true, session: canRemember, project: canRemember, all_edits: offersAllEdits, no: true };
  return APPROVAL_CHOICES.filter((choice) => isOffered[choice]);
}

/** Of two processes that answer at once, one is refused. */
export function answerApproval(session: Session, answer: Events["question.answered"]): void {
  session.atomically(() => {
    if (!session.fold(runState).approvals.has(answer.id)) throw new Conflict(`Question ${answer.id} is not open.`);
    session.append("question.answered", answer);
  });
}

export function answerQuestion(session: Session, reply: Events["question.replied"]): void {
  session.atomically(() => {
    if (!session.fold(runState).questions.has(reply.id)) throw new Conflict(`Question ${reply.id} is not open.`);
    session.append("question.replied", reply);
  });
}

/** Logs the question and waits for its answer, which any process may give. A sub-agent's goes to the user's session. */
export function requestApproval(run: Run, question: ApprovalRequest): Promise<ApprovalAnswer> {
  const { id } = question;
  return exchange(run, run.signal, {
    put: (session) => session.append("question.asked", { ...question, asker: describeAsker(run) }),
    withdraw: (session) =>
      session.append("question.answered", { id, choice: "no", reason: "The sub-agent has ended." }),
    readResponse: ({ type, data }) => (type === "question.answered" && data.id === id ? data : undefined),
  });
}

/** Asks in the same way a question that is answered in words. */
export function askQuestion(run: Run, question: Question, signal: AbortSignal = run.signal): Promise<string> {
  const { id } = question;
  return exchange(run, signal, {
    put: (session) => session.append("question.posed", { ...question, asker: describeAsker(run) }),
    withdraw: (session) => session.append("question.replied", { id, text: "" }),
    readResponse: ({ type, data }) => (type === "question.replied" && data.id === id ? data.text : undefined),
  });
}

function describeAsker({ parent, session }: Run): string | undefined {
  const record = parent && readSubagents(parent.session).get(session.id);
  return record && `sub-agent ${session.id} (${record.agent}, on "${shorten(record.task, 40)}")`;
}

interface Exchange<Response> {
  put(session: Session): void;
  /** Closes the question when its asker stops waiting and the user's run goes on. */
  withdraw(session: Session): void;
  readResponse(event: Event): Response | undefined;
}

async function exchange<Response>(run: Run, signal: AbortSignal, how: Exchange<Response>): Promise<Response> {
  const { put, withdraw, readResponse } = how;
  const top = findRootRun(run);
  const { session } = top;
  signal.throwIfAborted();
  const { promise, resolve } = Promise.withResolvers<Response>();
  const stopFollowing = session.follow("now", (update) => {
    const response = "seq" in update ? readResponse(update) : undefined;
    if (response !== undefined) resolve(response);
  });
  try {
    put(session);
    return await unlessAborted(promise, signal);
  } catch (error) {
    if (signal.aborted && !top.signal.aborted) withdraw(session);
    throw error;
  } finally {
    stopFollowing();
  }
}
