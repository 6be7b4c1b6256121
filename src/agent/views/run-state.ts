// The one view of a session's latest run: how it began, what it waits on, what it has cost and how it ended.
import { NotFound } from "../../core/errors.ts";
import {
  applyEvent,
  type Decision,
  type Event,
  type Events,
  type EventType,
  type RunStatus,
  type Session,
  type View,
} from "../../core/events.ts";
import { isAboutContent } from "../../core/file-state.ts";
import { excerptLine, plural, shorten } from "../../core/format.ts";
import { type Content, getText, getToolCalls } from "../../core/message.ts";
import { unlessAborted } from "../../core/waiting.ts";
import type { Log } from "../../store/log.ts";
import { addBill, type Bill, emptySpending, type Spending } from "./usage.ts";

declare module "../../core/events.ts" {
  interface Events {
    /** The model asked a question when nobody was there, and was told to decide for itself. */
    "question.missed": { text: string; options: string[] };
  }
}

/** The state keeps this many characters of each action or question. */
export const EXCERPT_WIDTH = 240;
const MAX_MISSED = 20;
/** A process that is killed logs nothing, so whoever waits for it looks at its lease this often. */
const LEASE_CHECK_MS = 1000;

/** The next holder of the lease ends a run like this if its process has died. */
export const CUT_OFF = { status: "interrupted", error: "bmo was killed or crashed during this run." } as const;

/** `bmo run --format json` prints this. */
export interface RunResult extends Spending {
  session_id: string | null;
  run_id: string | null;
  status: RunStatus;
  text: string;
  files_changed: string[];
  denied: { tool: string; action: string; rule: string }[];
  error: string | null;
}

export interface RefusedAction extends Decision {
  tool: string;
}

export interface RunState {
  /** This is how the run began, with its present mode and model. It is null until the session has had a run. */
  run: (Events["run.started"] & { id: string | null }) | null;
  /** The ending is null while the run is open. */
  ending: Events["run.ended"] | null;
  result: RunResult;
  requests: number;
  refusals: RefusedAction[];
  /** The latest reply broke off, so the next one goes on with the same answer. */
  answerWasCut: boolean;
  /** A plan that the run has made, and has not gone on to carry out, is part of its answer. */
  plan: string | undefined;

  // These four hold what is open, by id. Nothing in them outlives its run.
  approvals: Map<string, Event<"question.asked">>;
  questions: Map<string, Event<"question.posed">>;
  queued: Map<string, Content[]>;
  calls: Map<string, string>;

  // The rest carries over from one run to the next.
  /** The user last named this model for the session. */
  namedModel: string | undefined;
  turns: number;
  /** These actions were refused since the last prompt, because nobody could be asked. */
  unapproved: Set<string>;
  /** The model asked these questions since the last prompt, with nobody there. */
  unanswered: Set<string>;
}

export const runState: View<RunState> = {
  name: "runState",
  initial: () => ({
    ...createBlankRun(),
    run: null,
    namedModel: undefined,
    turns: 0,
    unapproved: new Set(),
    unanswered: new Set(),
  }),
  on: {
    "run.started": (state, started, { session_id, run_id }) => {
      Object.assign(state, createBlankRun(), { run: { ...started, id: run_id } });
      Object.assign(state.result, { session_id, run_id });
      if (started.modelWasNamed) state.namedModel = started.model;
    },
    "run.shifted": ({ run }, shift) => run && Object.assign(run, shift),
    "run.ended": (state, ending) => {
      const { result, plan } = state;
      if (plan && !result.text.includes(plan)) result.text = `${plan}\n\n${result.text}`.trimEnd();
      Object.assign(result, { status: ending.status, error: ending.error ?? null });
      state.ending = ending;
      for (const open of [state.approvals, state.questions, state.queued, state.calls]) open.clear();
    },

    "prompt.queued": ({ queued }, { id, content }) => queued.set(id, content),
    "user.prompted": (state, { queued }) => {
      if (queued) return void state.queued.delete(queued);
      state.turns++;
      state.unapproved.clear();
      state.unanswered.clear();
    },
    "question.asked": ({ approvals }, { id }, event) => approvals.set(id, event),
    "question.answered": ({ approvals }, { id }) => approvals.delete(id),
    "question.posed": ({ questions }, { id }, event) => questions.set(id, event),
    "question.replied": ({ questions }, { id }) => questions.delete(id),
    "question.missed": ({ unanswered }, question) => noteMissed(unanswered, formatQuestion(question)),
    "call.started": ({ calls }, { callId, tool, subject }) =>
      calls.set(callId, shorten(`${tool} ${subject}`, EXCERPT_WIDTH)),
    "call.finished": ({ calls }, { callId }) => calls.delete(callId),
    "permission.decided": ({ result, refusals, unapproved }, { tool, decisions, isOptional }) => {
      for (const decision of decisions.filter(({ allowed }) => !allowed)) {
        const { action, rule, needsApproval } = decision;
        if (needsApproval) noteMissed(unapproved, action);
        if (isOptional) continue;
        refusals.push({ ...decision, tool });
        result.denied.push({ tool, action, rule });
      }
    },

    "plan.proposed": (state, { plan }) => Object.assign(state, { plan }),
    "plan.approved": (state) => Object.assign(state, { plan: undefined }),
    "model.replied": (state, reply) => {
      state.result.text = (state.answerWasCut ? state.result.text : "") + getText(reply.message);
      state.answerWasCut = reply.stop !== "end" && getToolCalls(reply.message).length === 0;
      billRequest(state, reply);
    },
    "context.summarised": billRequest,
    "model.failed": ({ result }, bill) => addBill(result, bill),
    "child.billed": (state, bill) => (bill.isRequest ? billRequest(state, bill) : addBill(state.result, bill)),
    "files.changed": ({ result }, { changes, uncovered = [] }) => {
      const paths = changes.filter(isAboutContent).map((change) => change.path);
      result.files_changed = [...new Set([...result.files_changed, ...paths, ...uncovered])];
    },
  },
};

function createBlankRun(): Omit<RunState, "run" | "namedModel" | "turns" | "unapproved" | "unanswered"> {
  const open = { approvals: new Map(), questions: new Map(), queued: new Map(), calls: new Map() };
  return {
    ...open,
    ending: null,
    result: emptyResult(),
    requests: 0,
    refusals: [],
    answerWasCut: false,
    plan: undefined,
  };
}

export function emptyResult(): RunResult {
  return {
    session_id: null,
    run_id: null,
    status: "failed",
    text: "",
    files_changed: [],
    denied: [],
    ...emptySpending(),
    error: null,
  };
}

function noteMissed(missed: Set<string>, text: string): void {
  if (missed.size < MAX_MISSED) missed.add(excerptLine(text, EXCERPT_WIDTH));
}

function billRequest(state: RunState, bill: Bill): void {
  state.requests++;
  addBill(state.result, bill);
}

export function formatQuestion({ text, options }: Events["question.missed"]): string {
  return options.length > 0 ? `${text} (${options.join(" / ")})` : text;
}

/** Says whether a run has begun and not ended. Its process may have died. */
export function isRunOpen(session: Session): boolean {
  const { run, ending } = session.fold(runState);
  return run !== null && ending === null;
}

/** Says whether the user has typed a prompt that waits for the run's next step. */
export function isSteered({ session }: { session: Session }): boolean {
  return session.fold(runState).queued.size > 0;
}

/** Says how the session's run will end if nothing further goes wrong. */
export function predictEnding(session: Session): Events["run.ended"] {
  const { length } = session.fold(runState).refusals;
  return length === 0
    ? { status: "completed" }
    : { status: "stopped", error: `The run ended with ${plural(length, "action")} refused.` };
}

/** A `waiting` run waits for the user's answer. A run that is `cut_off` is open, and its process has died. */
export type SessionState = "empty" | "running" | "waiting" | "cut_off" | RunStatus;

/** Reads the run's state, and says what the session is doing or how it last ended. */
export function readActivity(session: Session): RunState & { state: SessionState } {
  const { lastSeq } = session;
  const seen = session.fold(runState);
  if (!seen.run || seen.ending) return { ...seen, state: seen.ending?.status ?? "empty" };
  if (session.isHeld) return { ...seen, state: seen.approvals.size + seen.questions.size > 0 ? "waiting" : "running" };
  // The run may have ended in good order since the fold.
  return session.lastSeq === lastSeq ? { ...seen, state: "cut_off" } : readActivity(session);
}

export interface LiveRun extends Pick<Events["run.started"], "model" | "agent" | "mode"> {
  id: string;
}

/**
 * Finds the run that some process is working on. The lease is looked at first, so that idle sessions are not folded.
 */
export function findLiveRun(session: Session): LiveRun | null {
  if (!session.isHeld) return null;
  const { run, ending } = session.fold(runState);
  return run && !ending ? { id: run.id ?? "", model: run.model, agent: run.agent, mode: run.mode } : null;
}

/** Waits until the run has ended or been cut off, whichever process holds it. */
export async function waitForResult(log: Log, runId: string, signal: AbortSignal): Promise<RunResult> {
  const start = log.findRun(runId);
  if (!start) throw new NotFound(`There is no run ${runId}. Check the id.`);
  const { session } = start;
  while (findLiveRun(session)?.id === runId) await untilEvent(session, "run.ended", LEASE_CHECK_MS, signal);

  // The run is folded afresh, since a later one may have begun by now.
  const state = runState.initial();
  for (const event of session.read(Object.keys(runState.on) as EventType[], start.seq - 1)) {
    applyEvent(runState, state, event);
    if (state.ending) return state.result;
  }
  return { ...state.result, ...CUT_OFF };
}

/** Waits for the session's next event of this type, for at most this long, or until `sooner` settles. */
export async function untilEvent(
  session: Session,
  type: EventType,
  milliseconds: number,
  signal: AbortSignal,
  ...sooner: Promise<unknown>[]
): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<unknown>();
  const timer = setTimeout(resolve, milliseconds);
  const stopFollowing = session.follow("now", (update) => update.type === type && resolve(type));
  try {
    await unlessAborted(Promise.race([promise, ...sooner]), signal);
  } finally {
    clearTimeout(timer);
    stopFollowing();
  }
}
