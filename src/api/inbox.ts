// The HTTP routes for the approvals and questions that a project's runs wait on, in any session and process.
import * as v from "valibot";
import { type Operation, operation } from "../agent/operation.ts";
import { answerApproval, answerQuestion, formatActions, listChoices } from "../agent/questions.ts";
import type { AgentRuntime } from "../agent/runtime.ts";
import { runState } from "../agent/views/run-state.ts";
import { oneOf } from "../config/fields.ts";
import { NotFound, UsageProblem } from "../core/errors.ts";
import {
  APPROVAL_CHOICES,
  type ApprovalAnswer,
  type ApprovalRequest,
  type Event,
  type Session,
} from "../core/events.ts";

const ResolveInput = v.object({
  id: v.string(),
  choice: v.optional(v.pipe(oneOf(APPROVAL_CHOICES), v.description("For an approval: one of its choices"))),
  reason: v.optional(v.pipe(v.string(), v.description("For the model, after a no"))),
  text: v.optional(v.pipe(v.string(), v.trim(), v.description("For a question: the answer, or nothing to decline"))),
});
type ResolveInput = v.InferOutput<typeof ResolveInput>;

interface Origin {
  id: string;
  session_id: string;
  run_id: string | null;
  asked_at: number;
  /** This names the sub-agent that asks, if one does. */
  asker?: string;
  text: string;
}

interface Approval extends Origin, Pick<ApprovalRequest, "tool" | "subject" | "parts"> {
  kind: "approval";
  choices: ApprovalAnswer["choice"][];
  /** The choices `session` and `project` would allow these things from then on. */
  remembers: string[];
}

export type OpenQuestion = Approval | (Origin & { kind: "question"; options: string[] });

export function createInboxRoutes({ log, workspace }: AgentRuntime): Operation[] {
  function resolve(input: ResolveInput): Pick<Origin, "id" | "session_id"> {
    for (const session of log.running(workspace.root)) {
      const question = listOpenQuestions(session).find(({ id }) => id === input.id);
      if (!question) continue;
      if (question.kind === "approval") approve(session, question, input);
      else reply(session, input);
      return { id: input.id, session_id: session.id };
    }
    throw new NotFound(`No run is waiting on a question ${input.id}. It may have been answered: list them again.`);
  }

  return [
    operation({
      summary: "List the approvals and questions that runs are waiting on, the oldest first",
      input: v.object({}),
      names: { http: "GET /v1/questions" },
      run: () => {
        const all = log.running(workspace.root).flatMap(listOpenQuestions);
        return all.sort((a, b) => a.asked_at - b.asked_at);
      },
      render: (all) => all.map(({ id, text }) => `${id}  ${text}`).join("\n"),
    }),
    operation({
      summary: "Answer an approval with a choice, or a question with text",
      input: ResolveInput,
      names: { http: "POST /v1/questions/{id}/resolve" },
      run: (input) => resolve(input),
      render: () => "Answered.",
    }),
  ];
}

function listOpenQuestions(session: Session): OpenQuestion[] {
  const questions = [...session.fold(runState).questions.values()].map(
    (event): OpenQuestion => ({ kind: "question", ...toOrigin(event, event.data.text), options: event.data.options }),
  );
  return [...session.fold(runState).approvals.values().map(toApproval), ...questions];
}

function toApproval(event: Event<"question.asked">): Approval {
  const { tool, subject, parts, remember } = event.data;
  return {
    kind: "approval",
    ...toOrigin(event, `Allow: ${formatActions(event.data)}?`),
    tool,
    subject,
    parts,
    choices: listChoices(event.data),
    remembers: remember.map(({ label }) => label),
  };
}

function toOrigin(
  { data, session_id, run_id, time }: Event<"question.asked" | "question.posed">,
  text: string,
): Origin {
  return { id: data.id, session_id, run_id, asked_at: time, asker: data.asker, text };
}

function approve(session: Session, { choices }: Approval, { id, choice, reason, text }: ResolveInput): void {
  if (!choice || !choices.includes(choice) || text !== undefined) {
    throw new UsageProblem(`${id} is an approval. Give no text, and as its choice one of: ${choices.join(", ")}.`);
  }
  answerApproval(session, { id, choice, reason });
}

function reply(session: Session, { id, choice, text }: ResolveInput): void {
  if (text === undefined || choice)
    throw new UsageProblem(`${id} is a question. Give its answer as text, not a choice.`);
  answerQuestion(session, { id, text });
}
