import type { Session, Todo } from "../../core/events.ts";
import { fitting } from "../../core/lists.ts";
import { displayPath } from "../../core/paths.ts";
import { isLive, isPassing, listCues } from "../cues.ts";
import { excerpt, lineExcerpt } from "../excerpt.ts";
import type { Cue, Feature } from "../feature.ts";
import { type Plan, readOpenPlan } from "../plan.ts";
import { type Check, type Inherited, type Story, story } from "./story.ts";

const MOST = { files: 40, todos: 40, steps: 10 };
/** In characters, for all that the user has said since the first prompt of the first session. */
const ROOM_FOR_WORDS = 11_000;

/** What a successor needs in order to go on. It is bounded, and no model writes it. */
export interface Handoff {
  source: "log";
  session_id: string;
  /** Where relative paths begin. */
  folder: string;
  inherited: Inherited | null;
  goal: string | null;
  later_words: string[];
  /** The plan that waits, or is being carried out. */
  plan: Pick<Plan, "plan" | "status"> | null;
  decisions: { question: string; answer: string }[];
  files_changed: string[];
  todos: Todo[];
  checks: Check[];
  failures: { call: string; output: string }[];
  last_answer: string | null;
  /** Open obligations are among them. */
  next_steps: Cue[];
  /** How many did not fit. */
  omitted: { later_words: number; files_changed: number; todos: number; next_steps: number };
}

/** A `successor` is another session. The session `itself` also keeps its running jobs. */
export function buildHandoff(
  session: Session,
  features: Feature[],
  reader: "successor" | "itself" = "successor",
): Handoff {
  const told = session.fold(story);
  const steps = listCues(session, features).filter((cue) => !isPassing(cue) && (reader === "itself" || !isLive(cue)));
  const files = [...told.files].slice(-MOST.files);
  const isCrowded = told.todos.length > MOST.todos;
  const todos = told.todos.filter((todo) => !isCrowded || todo.status !== "completed").slice(0, MOST.todos);
  const open = readOpenPlan(session);
  return {
    source: "log",
    session_id: session.id,
    folder: session.folder,
    inherited: inheritedOf(told, reader === "itself" ? [] : [told.goal ?? "", ...told.laterWords]),
    goal: told.goal,
    later_words: told.laterWords,
    plan: open && { plan: excerpt(open.plan, 4000), status: open.status },
    decisions: [...told.decisions.values()],
    files_changed: files.map((path) => lineExcerpt(displayPath(session.folder, path), 150)),
    todos: todos.map(({ content, status }) => ({ content: lineExcerpt(content, 160), status })),
    checks: Array.from(told.checks.values(), (check) => ({ ...check, command: lineExcerpt(check.command, 160) })),
    failures: Array.from(told.failures, ([call, output]) => ({
      call: lineExcerpt(call, 160),
      output: lineExcerpt(output, 600),
    })),
    last_answer: told.lastAnswer,
    next_steps: steps.slice(0, MOST.steps),
    omitted: {
      later_words: told.laterCount - told.laterWords.length,
      files_changed: told.filesOmitted + told.files.size - files.length,
      todos: told.todos.length - todos.length,
      next_steps: Math.max(0, steps.length - MOST.steps),
    },
  };
}

/** The oldest words give way to this session's `own`. */
function inheritedOf({ inherited }: Story, own: string[]): Inherited | null {
  if (!inherited) return null;
  const { later_words, omitted } = inherited;
  const kept = fitting(later_words.toReversed(), ROOM_FOR_WORDS - JSON.stringify(own).length).reverse();
  return { ...inherited, later_words: kept, omitted: omitted + later_words.length - kept.length };
}
