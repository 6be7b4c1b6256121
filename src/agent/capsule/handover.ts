import type { Session } from "../../core/events.ts";
import { handPlanOver } from "../plan.ts";
import { buildHandoff } from "./capsule.ts";
import { story } from "./story.ts";

/** Gives a successor the capsule as data, the todo list and the open plan. As text, capsules would nest. */
export function handOver(from: Session, to: Session): void {
  const capsule = buildHandoff(from, []);
  const { inherited, goal, later_words, decisions, omitted } = capsule;
  const { files, checks, failures, todos } = from.fold(story);
  const before = inherited ? [inherited.goal, ...inherited.later_words] : [];
  const [first, ...later] = [...before, ...(goal === null ? [] : [goal]), ...later_words];
  if (first !== undefined) {
    const lost = (inherited?.omitted ?? 0) + omitted.later_words;
    to.append("story.inherited", {
      said: { session_id: from.id, goal: first, later_words: later, omitted: lost },
      decisions,
      files: [...files].slice(files.size - capsule.files_changed.length),
      filesOmitted: omitted.files_changed,
      checks: [...checks.values()],
      failures: Array.from(failures, ([call, output]) => ({ call, output })),
      lastAnswer: capsule.last_answer,
    });
  }
  if (todos.length > 0) to.append("todos.set", { todos });
  handPlanOver(from, to);
}
