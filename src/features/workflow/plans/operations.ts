// The user shows, approves and rejects a plan with these operations.
import * as v from "valibot";
import {
  approvePlan,
  HOW_TO_APPROVE,
  type Operation,
  operation,
  type Plan,
  proposePlan,
  readActivity,
  readOpenPlan,
  readPlan,
  recap,
} from "../../../agent/index.ts";
import { count, nonEmptyText } from "../../../config/fields.ts";
import { Conflict, NotFound } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";

const ROUTE = "/v1/sessions/{id=session}/plan";

const STATES: Record<Plan["status"], string> = {
  waiting: "waits for approval",
  approved: "is approved, and not finished",
  done: "has been carried out",
  rejected: "was rejected",
};

const show = operation({
  summary: "Show the session's latest plan, and whether it is approved",
  input: v.object({}),
  names: { cli: "plan show", http: `GET ${ROUTE}` },
  onSession: true,
  run: (_, { session }) => {
    const latest = readPlan(session);
    if (!latest) throw new NotFound(`Session ${session.id} has no plan. Give it a task in plan mode.`);
    return { session_id: session.id, ...latest };
  },
  render: ({ plan, revision, status }) => `${plan}\n\nPlan ${revision} ${STATES[status]}.`,
});

const backToPlanning = operation({
  summary: "Go to plan mode, and show the plan or plan a task",
  input: v.object({ task: v.optional(nonEmptyText) }),
  names: { slash: "plan [task]" },
  run: ({ task }, { session }) => ({ task, plan: task ? undefined : readOpenPlan(session)?.plan }),
  sets: () => ({ mode: "plan" }),
  prompts: ({ task }) => (task ? { text: task } : undefined),
  render: ({ plan }) => (plan ? `${plan}\n\nThe mode is now plan. ${HOW_TO_APPROVE}` : "The mode is now plan."),
});

const approve = operation({
  summary: "Approve the plan, and have it carried out",
  input: v.object({
    note: v.optional(v.pipe(nonEmptyText, v.description("More words for the model"))),
    revision: v.optional(v.pipe(count, v.description("Approve only if the plan is still this one"))),
  }),
  names: { slash: "approve [note]", cli: "plan approve [note]", http: `POST ${ROUTE}/approve` },
  onSession: true,
  taskMode: "code",
  run: ({ note, revision }, { session, withLease }) => {
    // The plan is checked before the lease too, since taking that would store a session that has had no prompt.
    requirePlanToApprove(session, revision);
    return withLease(async () => {
      const plan = requirePlanToApprove(session, revision);
      if (!readOpenPlan(session)) proposePlan(session, plan, true);
      approvePlan(session, "user");
      return { note };
    });
  },
  sets: () => ({ mode: undefined }),
  prompts: ({ note }) => ({ text: ["I approve the plan. Carry it out.", note].filter(Boolean).join("\n\n") }),
  render: () => "Approved.",
});

const reject = operation({
  summary: "Drop the plan",
  input: v.object({}),
  names: { slash: "reject", cli: "plan reject", http: `POST ${ROUTE}/reject` },
  onSession: true,
  run: (_, { session, withLease }) => {
    if (!readOpenPlan(session)) throw new Conflict("No plan is open, so there is none to drop.");
    return withLease(async () => {
      session.append("plan.closed", { status: "rejected" });
      session.append("note.added", { text: "The user has rejected the plan. Do not carry it out." });
      return { session_id: session.id, ...readPlan(session) };
    });
  },
  render: () => "The plan is dropped.",
});

export const planOperations: Operation[] = [show, backToPlanning, approve, reject];

/** Returns the text of the plan that an approval would be for. */
function requirePlanToApprove(session: Session, revision: number | undefined): string {
  const open = readOpenPlan(session);
  if (revision !== undefined && revision !== open?.revision) {
    throw new Conflict(`Plan ${revision} is not the open one, so nothing was approved. Read the plan again.`);
  }
  const plan = open?.plan ?? findAnswerInPlanMode(session);
  if (!plan) throw new Conflict("There is no plan to approve. Ask for one in plan mode first.");
  return plan;
}

/** A model may write its plan as an answer, and an agent may lack the tool. */
function findAnswerInPlanMode(session: Session): string | undefined {
  const { run, state } = readActivity(session);
  const last = session.fold(recap).at(-1);
  if (run?.mode !== "plan" || !["completed", "stopped"].includes(state) || last?.role !== "assistant") return undefined;
  // The words that closed a rejected plan's turn are no new plan.
  const since = [...session.read(["user.prompted", "plan.closed"])].at(-1);
  return since?.type === "user.prompted" ? last.text : undefined;
}
