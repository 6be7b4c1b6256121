import type { Answer, Question, Session, View } from "../core/events.ts";

/** The ids of the questions that wait for an answer. None outlives its run. */
export const openQuestions: View<Set<string>> = {
  name: "openQuestions",
  initial: () => new Set(),
  on: {
    "question.asked": (open, { id }) => open.add(id),
    "question.answered": (open, { id }) => open.delete(id),
    "run.ended": (open) => open.clear(),
  },
};

/** Logs the question and waits for its answer, which any process may give. */
export async function ask(session: Session, question: Question, signal: AbortSignal): Promise<Answer> {
  signal.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<Answer>();
  const onAbort = (): void => reject(signal.reason);
  signal.addEventListener("abort", onAbort);
  const stopFollowing = session.follow("now", (event) => {
    if (event.type === "question.answered" && event.data.id === question.id) resolve(event.data);
  });
  try {
    session.append("question.asked", question);
    return await promise;
  } finally {
    stopFollowing();
    signal.removeEventListener("abort", onAbort);
  }
}
