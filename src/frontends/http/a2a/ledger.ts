import { formatActions } from "../../../api/index.ts";
import type { Event, Question, View } from "../../../core/events.ts";
import type { ToolKind } from "../../../core/message.ts";

/** A run that an A2A caller asked for, as its session's log has it. */
export interface Entry {
  run: string;
  updatedAt: number;
  hasEnded: boolean;
  /** Someone asked for it to end, as against bmo stopping under it. */
  wasCancelled: boolean;
  /** What the caller said, and the questions that it was asked. */
  history: { id: string; isCaller: boolean; text: string }[];
  /** The latest tool call. */
  call?: { id: string; tool: string; kind?: ToolKind; subject: string };
  /** The question that is the caller's to answer. */
  question?: Pick<Question, "id" | "text" | "options">;
  /** What only the server's operator may answer, by id. */
  approvals: Map<string, string>;
  /** The messages that the model has not been given. */
  unread: Set<string>;
  /** The titles of the proposals from its worktrees that are neither applied nor rejected, by id. */
  proposals: Map<string, string>;
}

type Ledger = { entries: Map<string, Entry>; latest?: Entry };

/** What another process appends names no run, so each event counts for the latest. */
function changing<Data>(change: (entry: Entry, data: Data) => unknown): (state: Ledger, data: Data, at: Event) => void {
  return ({ latest }, data, { time }) => {
    if (!latest || latest.hasEnded) return;
    latest.updatedAt = time;
    change(latest, data);
  };
}

export const ledger: View<Ledger> = {
  name: "a2aLedger",
  initial: () => ({ entries: new Map() }),
  on: {
    "run.started"(state, _, { run_id, time }) {
      const blank = {
        hasEnded: false,
        wasCancelled: false,
        history: [],
        approvals: new Map(),
        unread: new Set<string>(),
        proposals: new Map(),
      };
      state.latest = { run: run_id ?? "", updatedAt: time, ...blank };
      state.entries.set(state.latest.run, state.latest);
    },
    "a2a.received": ({ entries }, { run, messageId, text }) =>
      entries.get(run)?.history.push({ id: messageId, isCaller: true, text }),
    "prompt.queued": changing(({ unread }, { id }) => unread.add(id)),
    "user.prompted": changing(({ unread }, { queued = "" }) => unread.delete(queued)),
    "call.started": changing((entry, { callId, tool, kind, subject }) => {
      entry.call = { id: callId, tool, kind, subject: subject.slice(0, 1000) };
    }),
    "question.asked": changing(({ approvals }, question) => approvals.set(question.id, formatActions(question))),
    "question.answered": changing(({ approvals }, { id }) => approvals.delete(id)),
    "question.posed": changing((entry, { id, callId, asker, text, options }) => {
      // Another tool's question, such as an MCP server's, may be a request for consent.
      const isModels = !asker && entry.call?.id === callId && entry.call.kind === "ask";
      if (!isModels) return entry.approvals.set(id, text);
      entry.question = { id, text, options };
      return entry.history.push({ id, isCaller: false, text });
    }),
    "question.replied": changing((entry, { id }) => {
      entry.approvals.delete(id);
      if (entry.question?.id === id) entry.question = undefined;
    }),
    "proposal.submitted": changing(({ proposals }, { id, title }) => proposals.set(id, title)),
    "proposal.resolved"({ entries }, { id, status }) {
      if (status !== "conflicted") for (const { proposals } of entries.values()) proposals.delete(id);
    },
    "run.cancel_requested": changing((entry) => Object.assign(entry, { wasCancelled: true })),
    "run.ended": changing((entry) => Object.assign(entry, { hasEnded: true })),
  },
};
