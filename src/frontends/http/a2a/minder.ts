import { type Project, runState, UNANSWERED } from "../../../api/index.ts";
import type { A2aServerSettings } from "../../../core/a2a.ts";
import { Conflict, getErrorMessage } from "../../../core/errors.ts";
import { complain } from "../../terminal/text.ts";
import type { ServedTask } from "./tasks.ts";

/** Sees that no question holds a task for ever, until the returned function is called. */
export function mind(
  project: Project,
  served: ServedTask,
  { approval_timeout = 0, input_timeout }: A2aServerSettings,
): () => void {
  const session = served.session.id;
  const timers = new Map<string, Timer>();

  async function giveUp(id: string): Promise<void> {
    const { question, approvals } = served.entry;
    // To let the model guess would have it act for a caller who has gone.
    if (question?.id === id) project.cancel(session);
    else if (served.session.fold(runState).approvals.has(id)) {
      project.answerApproval(session, { id, ...UNANSWERED });
    } else if (approvals.has(id)) project.answerQuestion(session, id, "");
  }

  function limit(id: string, seconds: number): void {
    const report = (error: unknown): unknown =>
      error instanceof Conflict || complain(project.mask(getErrorMessage(error)));
    const expire = (): unknown => giveUp(id).catch(report);
    timers.getOrInsertComputed(id, () => setTimeout(expire, seconds * 1000));
  }

  function look(): void {
    const { question, approvals } = served.entry;
    if (question) limit(question.id, input_timeout);
    for (const id of approvals.keys()) limit(id, approval_timeout);
  }

  const stopFollowing = served.session.follow("now", ({ type }) => type.startsWith("question.") && look());
  look();
  return () => {
    stopFollowing();
    for (const timer of timers.values()) clearTimeout(timer);
  };
}
