import type { Events, RunStatus, Session, View } from "../core/events.ts";
import { textOf } from "../core/message.ts";
import { shorten } from "../core/words.ts";
import { lineExcerpt } from "./excerpt.ts";
import { actionsOf } from "./questions.ts";

const WIDTH = 240;
const MOST_MISSED = 20;

declare module "../core/events.ts" {
  interface Events {
    /** The model asked when nobody was there, and was told to decide for itself. */
    "question.missed": { text: string; options: string[] };
  }
}

/** `waiting` is for the user's answer. `cut_off` is a run whose process has died. */
export type SessionState = "empty" | "running" | "waiting" | "cut_off" | RunStatus;

export interface Activity {
  run: (Events["run.started"] & { id: string | null }) | null;
  /** Null while the run is open. */
  ending: Events["run.ended"] | null;
  turns: number;
  /** What is open in the run, in words, by id. */
  approvals: Map<string, string>;
  questions: Map<string, string>;
  queued: Map<string, string>;
  calls: Map<string, string>;
  /** What was refused since the last prompt because nobody could be asked. */
  unapproved: Set<string>;
  /** What the model asked in that time, with nobody there. */
  unanswered: Set<string>;
}

const activity: View<Activity> = {
  name: "activity",
  initial: () => ({
    run: null,
    ending: null,
    turns: 0,
    approvals: new Map(),
    questions: new Map(),
    queued: new Map(),
    calls: new Map(),
    unapproved: new Set(),
    unanswered: new Set(),
  }),
  on: {
    "run.started": (state, run, { run_id }) => Object.assign(state, { run: { ...run, id: run_id }, ending: null }),
    "run.shifted": ({ run }, shift) => run && Object.assign(run, shift),
    "run.ended": (state, ending) => {
      state.ending = ending;
      for (const open of [state.approvals, state.questions, state.queued, state.calls]) open.clear();
    },
    "prompt.queued": ({ queued }, prompt) => queued.set(prompt.id, lineExcerpt(textOf(prompt), WIDTH)),
    "user.prompted": (state, { queued }) => {
      if (queued) {
        state.queued.delete(queued);
        return;
      }
      state.turns++;
      state.unapproved.clear();
      state.unanswered.clear();
    },
    "question.asked": ({ approvals }, question) => approvals.set(question.id, lineExcerpt(actionsOf(question), WIDTH)),
    "question.answered": ({ approvals }, { id }) => approvals.delete(id),
    "question.posed": ({ questions }, { id, text }) => questions.set(id, lineExcerpt(text, WIDTH)),
    "question.replied": ({ questions }, { id }) => questions.delete(id),
    "question.missed": ({ unanswered }, question) =>
      unanswered.size < MOST_MISSED && unanswered.add(lineExcerpt(withOptions(question), WIDTH)),
    "call.started": ({ calls }, { callId, tool, subject }) => calls.set(callId, shorten(`${tool} ${subject}`, WIDTH)),
    "call.finished": ({ calls }, { callId }) => calls.delete(callId),
    "permission.decided": ({ unapproved }, { decisions }) => {
      for (const { needsApproval, action } of decisions) {
        const isWanted = needsApproval && unapproved.size < MOST_MISSED;
        if (isWanted) unapproved.add(lineExcerpt(action, WIDTH));
      }
    },
  },
};

export function withOptions({ text, options }: Events["question.missed"]): string {
  return options.length > 0 ? `${text} (${options.join(" / ")})` : text;
}

/** What a session is doing, or how it last ended. */
export function activityOf(session: Session): Activity & { state: SessionState } {
  const { lastSeq } = session;
  const seen = session.fold(activity);
  if (!seen.run || seen.ending) return { ...seen, state: seen.ending?.status ?? "empty" };
  if (session.isHeld) return { ...seen, state: seen.approvals.size + seen.questions.size > 0 ? "waiting" : "running" };
  // The run may have ended in good order since the fold.
  return session.lastSeq === lastSeq ? { ...seen, state: "cut_off" } : activityOf(session);
}
