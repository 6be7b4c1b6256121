// Lists what waits in a session, and says who must act on it.
import type { Session } from "../../core/events.ts";
import { excerptLine } from "../../core/format.ts";
import { getText } from "../../core/message.ts";
import type { Cue, Feature } from "../feature.ts";
import { formatActions } from "../questions.ts";
import { EXCERPT_WIDTH, readActivity } from "./run-state.ts";

const WIDTH = 300;

/** Lists all that waits in a session, the user's part first. */
export function listCues(session: Session, features: Feature[]): Cue[] {
  const cues = [...listRunCues(session), ...features.flatMap((feature) => feature.cues?.(session) ?? [])];
  return cues
    .map((cue) => ({ ...cue, text: excerptLine(cue.text, WIDTH), next: excerptLine(cue.next, WIDTH) }))
    .sort((a, b) => Number(a.actor === "agent") - Number(b.actor === "agent"));
}

/** Only the process that runs a job knows of it, and the job ends when the user leaves the session. */
export function isLive(cue: Cue): boolean {
  return cue.kind === "job";
}

/** Says whether a cue is about the run in progress, and so means nothing once that is over. */
export function isPassing(cue: Cue): boolean {
  return ["approval", "question", "queued_prompt", "call", "reply", "sub_agent"].includes(cue.kind);
}

function listRunCues(session: Session): Cue[] {
  const { state, ending, approvals, questions, queued, calls, unapproved, unanswered } = readActivity(session);
  const resume = `\`bmo --session ${session.id}\``;
  const askAgain = `Ask again in ${resume}, where you can approve it.`;
  const overrule = `The agent was told to decide for itself. Give your answer in ${resume}.`;
  const missed = [
    ...Array.from(unapproved, (action) => cue("user", "refusal", `Nobody was there to approve: ${action}`, askAgain)),
    ...Array.from(unanswered, (text) =>
      cue("user", "missed_question", `Nobody was there to answer: ${text}`, overrule),
    ),
  ];
  if (state === "cut_off") {
    const during = calls.size > 0 ? ` during: ${[...calls.values()].join("; ")}` : ".";
    const next = `Repair it with \`bmo session resume ${session.id}\`.`;
    return [cue("user", "cut_off", `bmo was killed or crashed${during}`, next), ...missed];
  }
  if (ending) {
    if (ending.status === "completed") return missed;
    const text = ending.error ?? `The run ended as ${ending.status}.`;
    return [cue("user", `${ending.status}_run`, text, `Say how to go on, in ${resume}.`), ...missed];
  }

  const answer = (id: string): string => `Answer where the run was started, or by POST /v1/questions/${id}/resolve.`;
  const brief = (text: string): string => excerptLine(text, EXCERPT_WIDTH);
  const isThinking = state === "running" && calls.size === 0;
  const wait = "Wait, or cancel the run.";
  return [
    ...Array.from(approvals, ([id, { data }]) =>
      cue("user", "approval", `Allow this? ${brief(formatActions(data))}`, answer(id)),
    ),
    ...Array.from(questions, ([id, { data }]) => cue("user", "question", brief(data.text), answer(id))),
    ...missed,
    ...Array.from(state === "waiting" ? [] : calls.values(), (call) => cue("agent", "call", `Running ${call}`, wait)),
    ...(isThinking ? [cue("agent", "reply", "Working on its next step.", wait)] : []),
    ...Array.from(queued.values(), (content) =>
      cue("agent", "queued_prompt", brief(getText({ content })), "Wait: it is read at the next step."),
    ),
  ];
}

function cue(actor: Cue["actor"], kind: string, text: string, next: string): Cue {
  return { actor, kind, text, next };
}
