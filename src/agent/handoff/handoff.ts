// A handoff is what a successor needs in order to go on with a session's work. The docs call it the continuity capsule.
import type { Session, Todo } from "../../core/events.ts";
import { excerpt, excerptLine, formatTodo, takeWhileFits } from "../../core/format.ts";
import { displayPath } from "../../core/paths.ts";
import type { Cue, Feature } from "../feature.ts";
import { isLive, isPassing, listCues } from "../views/cues.ts";
import { handPlanOver, type Plan, readOpenPlan } from "../views/plan.ts";
import { type CheckOutcome, type InheritedPrompts, type WorkState, workState } from "./work-state.ts";

const MOST = { files: 40, todos: 40, steps: 10 };
/** All that the user has said since the first prompt of the first session gets this many characters. */
const ROOM_FOR_WORDS = 11_000;

/** A handoff is bounded, and no model writes it. */
export interface Handoff {
  source: "log";
  session_id: string;
  /** Relative paths begin in this folder. */
  folder: string;
  inherited: InheritedPrompts | null;
  goal: string | null;
  later_words: string[];
  /** This is the plan that waits, or is being carried out. */
  plan: Pick<Plan, "plan" | "status"> | null;
  decisions: { question: string; answer: string }[];
  files_changed: string[];
  todos: Todo[];
  checks: CheckOutcome[];
  failures: { call: string; output: string }[];
  last_answer: string | null;
  /** Required checks that have yet to pass are among these steps. */
  next_steps: Cue[];
  /** These count the entries that did not fit. */
  omitted: { later_words: number; files_changed: number; todos: number; next_steps: number };
}

/** A `successor` is another session. The session `itself` also keeps its running jobs. */
export function buildHandoff(
  session: Session,
  features: Feature[],
  reader: "successor" | "itself" = "successor",
): Handoff {
  const told = session.fold(workState);
  const steps = listCues(session, features).filter((cue) => !isPassing(cue) && (reader === "itself" || !isLive(cue)));
  const files = [...told.files].slice(-MOST.files);
  const isCrowded = told.todos.length > MOST.todos;
  const todos = told.todos.filter((todo) => !isCrowded || todo.status !== "completed").slice(0, MOST.todos);
  const open = readOpenPlan(session);
  return {
    source: "log",
    session_id: session.id,
    folder: session.folder,
    inherited: fitInherited(told, reader === "itself" ? [] : [told.goal ?? "", ...told.laterWords]),
    goal: told.goal,
    later_words: told.laterWords,
    plan: open && { plan: excerpt(open.plan, 4000), status: open.status },
    decisions: [...told.decisions.values()],
    files_changed: files.map((path) => excerptLine(displayPath(session.folder, path), 150)),
    todos: todos.map(({ content, status }) => ({ content: excerptLine(content, 160), status })),
    checks: Array.from(told.checks.values(), (check) => ({ ...check, command: excerptLine(check.command, 160) })),
    failures: Array.from(told.failures, ([call, output]) => ({
      call: excerptLine(call, 160),
      output: excerptLine(output, 600),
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
function fitInherited({ inherited }: WorkState, own: string[]): InheritedPrompts | null {
  if (!inherited) return null;
  const { later_words, omitted } = inherited;
  const kept = takeWhileFits(later_words.toReversed(), ROOM_FOR_WORDS - JSON.stringify(own).length).reverse();
  return { ...inherited, later_words: kept, omitted: omitted + later_words.length - kept.length };
}

/** Gives a successor the handoff as data, the todo list and the open plan. As text, handoffs would nest. */
export function handOver(from: Session, to: Session): void {
  const handoff = buildHandoff(from, []);
  const { inherited, goal, later_words, decisions, omitted } = handoff;
  const { files, checks, failures, todos } = from.fold(workState);
  const before = inherited ? [inherited.goal, ...inherited.later_words] : [];
  const [first, ...later] = [...before, ...(goal === null ? [] : [goal]), ...later_words];
  if (first !== undefined) {
    const lost = (inherited?.omitted ?? 0) + omitted.later_words;
    to.append("story.inherited", {
      said: { session_id: from.id, goal: first, later_words: later, omitted: lost },
      decisions,
      files: [...files].slice(files.size - handoff.files_changed.length),
      filesOmitted: omitted.files_changed,
      checks: [...checks.values()],
      failures: Array.from(failures, ([call, output]) => ({ call, output })),
      lastAnswer: handoff.last_answer,
    });
  }
  if (todos.length > 0) to.append("todos.set", { todos });
  handPlanOver(from, to);
}

/** Formats a handoff for people, and for the session that takes over. */
export function formatHandoff(handoff: Handoff): string {
  const { session_id, inherited, goal, later_words, plan, last_answer, omitted } = handoff;
  if (goal === null && !inherited) return "There is nothing to hand over yet.";
  return paragraphs([
    `Handed over from session ${session_id}.`,
    inheritedText("Before that session", inherited),
    section("Goal", [goal]),
    section("The user went on to say", later_words.map(bullet), omitted.later_words),
    plan ? section(`The plan (${plan.status})`, [plan.plan]) : "",
    workText(handoff),
    section("Last answer", [last_answer]),
  ]);
}

/** Formats what a compaction adds to its summary. This session's prompts and plan survive it anyway, and whole. */
export function formatWorkState(handoff: Handoff): string {
  return paragraphs([workText(handoff), inheritedText("Before this session", handoff.inherited)]);
}

function inheritedText(title: string, inherited: InheritedPrompts | null): string {
  if (!inherited) return "";
  const { goal, later_words, omitted } = inherited;
  return section(title, [
    section("First goal", [goal]),
    section("The user went on to say", later_words.map(bullet), omitted),
  ]);
}

function workText(handoff: Handoff): string {
  const { folder, files_changed, todos, decisions, checks, failures, next_steps, omitted } = handoff;
  const files = [...files_changed, ...more(omitted.files_changed)].join(", ");
  return paragraphs([
    files && `In ${folder}, these files were changed: ${files}`,
    section("Todos", todos.map(formatTodo), omitted.todos),
    section(
      "The user decided",
      decisions.map(({ question, answer }) => bullet(`${question} ${answer}`)),
    ),
    section(
      "Last commands and checks",
      checks.map(({ command, outcome }) => bullet(`${outcome}: ${command}`)),
    ),
    section(
      "Last failures",
      failures.map(({ call, output }) => bullet(`${call}: ${output}`)),
    ),
    section(
      "Next steps",
      next_steps.map(({ actor, text, next }) => bullet(`For the ${actor}: ${text}\n${next}`)),
      omitted.next_steps,
    ),
  ]);
}

function section(title: string, items: (string | null)[], omitted: number = 0): string {
  const body = [...items.filter(Boolean), ...more(omitted)].join("\n");
  return body && `${title}:\n${body.replace(/^(?=.)/gm, "  ")}`;
}

function bullet(text: string): string {
  return `- ${text.replaceAll("\n", "\n  ")}`;
}

function more(count: number): string[] {
  return count > 0 ? [`(${count} more left out)`] : [];
}

function paragraphs(parts: string[]): string {
  return parts.filter(Boolean).join("\n\n");
}
