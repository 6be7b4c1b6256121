import type { Decision, Events, RunStatus, Session, View } from "../core/events.ts";
import { isAboutContent } from "../core/file-state.ts";
import { callsOf, textOf } from "../core/message.ts";
import type { Reply, Usage } from "../core/model.ts";
import { plural } from "../core/words.ts";

export interface Spending {
  usage: Usage;
  /** Null once a price is unknown. */
  cost_usd: number | null;
}

export function noSpending(): Spending {
  return { usage: { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0 }, cost_usd: 0 };
}

/** What `bmo run --format json` prints. */
export interface RunResult extends Spending {
  session_id: string | null;
  run_id: string | null;
  status: RunStatus;
  text: string;
  files_changed: string[];
  denied: { tool: string; action: string; rule: string }[];
  error: string | null;
}

export function emptyResult(): RunResult {
  return {
    session_id: null,
    run_id: null,
    status: "failed",
    text: "",
    files_changed: [],
    denied: [],
    ...noSpending(),
    error: null,
  };
}

export interface RefusedAction extends Decision {
  tool: string;
}

interface LatestRun {
  refusals: RefusedAction[];
  result: RunResult;
  requests: number;
  answerWasCut: boolean;
  /** A plan that the run has made and not gone on to carry out is its answer. */
  plan?: string;
}

/** The session's latest run, so far. */
export const latestRun: View<LatestRun> = {
  name: "latestRun",
  initial: () => ({ result: emptyResult(), refusals: [], requests: 0, answerWasCut: false }),
  on: {
    "run.started": (state, _, { session_id, run_id }) => {
      state.result = { ...emptyResult(), session_id, run_id };
      state.requests = 0;
      state.refusals = [];
      state.answerWasCut = false;
      state.plan = undefined;
    },
    "plan.proposed": (state, { plan }) => Object.assign(state, { plan }),
    "plan.approved": (state) => Object.assign(state, { plan: undefined }),
    "model.replied": (state, reply) => {
      state.result.text = (state.answerWasCut ? state.result.text : "") + textOf(reply.message);
      state.answerWasCut = reply.stop !== "end" && callsOf(reply.message).length === 0;
      billRequest(state, reply);
    },
    "context.summarised": billRequest,
    "model.failed": ({ result }, bill) => addBill(result, bill),
    "child.billed": (state, bill) => (bill.isRequest ? billRequest(state, bill) : addBill(state.result, bill)),
    "files.changed": ({ result }, { changes, uncovered = [] }) => {
      const paths = changes.filter(isAboutContent).map((change) => change.path);
      result.files_changed = [...new Set([...result.files_changed, ...paths, ...uncovered])];
    },
    "permission.decided": ({ result, refusals }, { tool, decisions, isOptional }) => {
      if (isOptional) return;
      refusals.push(...decisions.filter(({ allowed }) => !allowed).map((decision) => ({ ...decision, tool })));
      for (const { allowed, action, rule } of decisions) if (!allowed) result.denied.push({ tool, action, rule });
    },
    "run.ended": ({ result, plan }, { status, error }) => {
      if (plan && !result.text.includes(plan)) result.text = `${plan}\n\n${result.text}`.trimEnd();
      Object.assign(result, { status, error: error ?? null });
    },
  },
};

/** How the session's run ends if nothing further goes wrong. */
export function endingOf(session: Session): Events["run.ended"] {
  const { denied } = session.fold(latestRun).result;
  if (denied.length === 0) return { status: "completed" };
  return { status: "stopped", error: `The run ended with ${plural(denied.length, "action")} refused.` };
}

export type Bill = Pick<Reply, "usage" | "costUsd">;

function billRequest(state: { result: RunResult; requests: number }, charge: Bill): void {
  state.requests++;
  addBill(state.result, charge);
}

export function addBill(spent: Spending, { usage, costUsd }: Bill): void {
  for (const key of Object.keys(spent.usage) as (keyof Usage)[]) spent.usage[key] += usage[key];
  spent.cost_usd = spent.cost_usd === null || costUsd === null ? null : spent.cost_usd + costUsd;
}
