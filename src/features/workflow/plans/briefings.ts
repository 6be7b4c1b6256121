import { type Run, readOpenPlan } from "../../../agent/index.ts";
import type { PromptSection } from "../../../core/events.ts";

const PLANNING =
  'If the task needs changes, store your plan with set_plan_artifact {"plan": Markdown}: numbered steps, the files, ' +
  "and how to check the result. Another model may carry it out. Store it again whenever it changes. " +
  "A mere question needs no plan.";

const CARRY_OUT = "The plan is approved. Carry it out, and say where you had to depart from it.";

const APPROVED = {
  user: CARRY_OUT,
  config: CARRY_OUT,
  mode: "The user has switched to code mode. Follow the plan as far as their latest words ask for it.",
};

/** The plan is a briefing so that it outlasts compaction, and a topic of its own so that approval does not repeat it. */
export function briefingsFor({ session, mode }: Run): PromptSection[] {
  const open = readOpenPlan(session);
  const approval = mode === "code" && open?.approved_by && APPROVED[open.approved_by];
  const stage = mode === "plan" ? PLANNING : approval;
  return [
    ...(open ? [{ topic: "plan", text: `The plan:\n\n${open.plan}` }] : []),
    ...(stage ? [{ topic: "plan's stage", text: stage }] : []),
  ];
}
