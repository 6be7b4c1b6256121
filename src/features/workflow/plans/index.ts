// This feature has the model store a plan and wait for its approval. In the staged workflow every task begins with one.
import * as v from "valibot";
import {
  type AgentRuntime,
  approvePlan,
  type Cue,
  defineFeature,
  type Feature,
  operation,
  proposePlan,
  type Run,
  readChosenMode,
  readOpenPlan,
  readPlan,
} from "../../../agent/index.ts";
import { defineSetting, type SettingDeclaration } from "../../../config/schema.ts";
import { Problem } from "../../../core/errors.ts";
import type { PromptSection, Session, View } from "../../../core/events.ts";
import { planOperations } from "./operations.ts";

const MAX_PLAN_CHARACTERS = 40_000;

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

const StagedWorkflow = v.object({
  enabled: v.optional(v.boolean(), false),
  require_approval_before_execute: v.optional(v.boolean(), true),
});

const stagedWorkflowSetting: SettingDeclaration<v.InferOutput<typeof StagedWorkflow>> = defineSetting({
  key: "options.staged_workflow",
  schema: v.optional(StagedWorkflow, {}),
  traits: { "options.staged_workflow": ["safety"] },
  // Where the workflow is off, no setting of it can ask for less.
  tightens: ({ value }, inForce) => value === true || !stagedWorkflowSetting.read(inForce).enabled,
});

const PlanInput = v.object({
  plan: v.pipe(
    v.string(),
    v.trim(),
    v.nonEmpty("must not be blank"),
    v.maxLength(MAX_PLAN_CHARACTERS, `must be at most ${MAX_PLAN_CHARACTERS} characters`),
  ),
});

/** This view holds signs that the model has answered without having finished the approved plan. */
const unfinishedWork: View<{ wasRefused: boolean; hasOpenTodos: boolean; proposals: Set<string> }> = {
  name: "planLooseEnds",
  initial: () => ({ wasRefused: false, hasOpenTodos: false, proposals: new Set() }),
  on: {
    "plan.approved": (state) => Object.assign(state, { wasRefused: false, hasOpenTodos: false, proposals: new Set() }),
    "proposal.submitted": ({ proposals }, { id }) => proposals.add(id),
    "proposal.resolved": ({ proposals }, { id, status }) => status !== "conflicted" && proposals.delete(id),
    "run.started": (state) => Object.assign(state, { wasRefused: false, hasOpenTodos: false }),
    "permission.decided": (state, { decisions, isOptional }) => {
      state.wasRefused ||= !isOptional && decisions.some(({ allowed }) => !allowed);
    },
    "todos.set": (state, { todos }) => {
      state.hasOpenTodos = todos.some(({ status }) => status !== "completed");
    },
  },
};

export const plansFeature = defineFeature({
  name: "plans",
  scope: "project",
  settings: [stagedWorkflowSetting],
  help: { plan: ["Work", 50] },
  create,
});

function create({ config }: AgentRuntime): Feature {
  const staged = stagedWorkflowSetting.read(config);
  const needsNoApproval = staged.enabled && !staged.require_approval_before_execute;
  const skipsApproval = (run: Run): boolean => needsNoApproval && !run.isModeNamed && !readChosenMode(run.session);
  const isWaiting = (session: Session): boolean => readPlan(session)?.status === "waiting";

  const setPlan = operation({
    summary: "In plan mode, store your whole plan, in Markdown, and show it to the user. It replaces any earlier one.",
    input: PlanInput,
    names: { tool: "set_plan_artifact" },
    kind: "think",
    // The tool works only in plan mode, whose own prompt section names it, so the index leaves it out.
    maxDepth: 0,
    run: ({ plan }, { run }) => {
      if (run?.mode !== "plan") throw new Problem("Plans are stored in plan mode only. Say it in your answer.");
      const waits = !skipsApproval(run);
      proposePlan(run.session, plan, waits);
      return { waits };
    },
    render: ({ waits }) =>
      waits
        ? "The plan is stored, and the user sees it. Only they can approve it: end your turn in a sentence."
        : "The plan is stored, and needs no approval. Carry it out now.",
  });

  return {
    operations: [setPlan, ...planOperations],
    cues,
    startingMode: (session) => (staged.enabled && readPlan(session)?.status !== "approved" ? "plan" : undefined),
    promptSections: async (run) => (run.parent ? [] : buildPromptSections(run)),

    async beforeRequest(run) {
      if (run.parent || !isWaiting(run.session)) return;
      if (run.mode === "code") approvePlan(run.session, "mode");
      else if (skipsApproval(run)) approvePlan(run.session, "config");
    },

    async afterAnswer(run) {
      const { session, mode, isAttended } = run;
      const { wasRefused, hasOpenTodos, proposals } = session.fold(unfinishedWork);
      const isUnfinished = wasRefused || hasOpenTodos || proposals.size > 0;
      const isDone = mode === "code" && readPlan(session)?.status === "approved" && !isUnfinished;
      if (isDone) session.append("plan.closed", { status: "done" });
      if (mode !== "plan") return undefined;
      const command = formatApprovalCommand(session);
      if (isWaiting(session)) {
        const block =
          `The plan waits for approval, which -y does not give. Carry it out with ${command}, ` +
          "adding -y to allow its edits and commands, or say what to change with `bmo run -c`.";
        return { block };
      }
      if (staged.enabled && !run.isModeNamed && !isAttended) {
        const text = `No plan was stored, so nothing was changed. If the answer is one, carry it out with ${command}.`;
        session.append("warning.raised", { text });
      }
      return undefined;
    },
  };
}

function formatApprovalCommand(session: Session): string {
  return `\`bmo plan approve --session ${session.id}\``;
}

function cues(session: Session): Cue[] {
  const open = readOpenPlan(session);
  if (!open) return [];
  const [title] = open.plan.replace(/^#+ */, "").split("\n", 1);
  const how = `/approve, or ${formatApprovalCommand(session)}`;
  if (open.status === "waiting") {
    return [
      { actor: "user", kind: "plan", text: `A plan waits for approval: ${title}`, next: `Carry it out with ${how}.` },
    ];
  }
  const text = `The approved plan is not finished: ${title}`;
  return [{ actor: "agent", kind: "plan", text, next: "A prompt to go on takes it up. /plan goes back to planning." }];
}

/** The plan is a section so that it outlasts compaction. Its stage is another, so approval does not repeat it. */
function buildPromptSections({ session, mode }: Run): PromptSection[] {
  const open = readOpenPlan(session);
  const approval = mode === "code" && open?.approved_by && APPROVED[open.approved_by];
  const stage = mode === "plan" ? PLANNING : approval;
  return [
    ...(open ? [{ topic: "plan", text: `The plan:\n\n${open.plan}` }] : []),
    ...(stage ? [{ topic: "plan's stage", text: stage }] : []),
  ];
}
