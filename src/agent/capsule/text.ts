import { todoLine } from "../../core/words.ts";
import type { Handoff } from "./capsule.ts";
import type { Inherited } from "./story.ts";

/** For people, and for the session that takes over. */
export function formatHandoff(capsule: Handoff): string {
  const { session_id, inherited, goal, later_words, plan, last_answer, omitted } = capsule;
  if (goal === null && !inherited) return "There is nothing to hand over yet.";
  return paragraphs([
    `Handed over from session ${session_id}.`,
    inheritedText("Before that session", inherited),
    section("Goal", [goal]),
    section("The user went on to say", later_words.map(bullet), omitted.later_words),
    plan ? section(`The plan (${plan.status})`, [plan.plan]) : "",
    workText(capsule),
    section("Last answer", [last_answer]),
  ]);
}

/** What a compaction adds to its summary. This session's prompts and plan survive it anyway, and whole. */
export function formatWorkState(capsule: Handoff): string {
  return paragraphs([workText(capsule), inheritedText("Before this session", capsule.inherited)]);
}

function inheritedText(title: string, inherited: Inherited | null): string {
  if (!inherited) return "";
  const { goal, later_words, omitted } = inherited;
  return section(title, [
    section("First goal", [goal]),
    section("The user went on to say", later_words.map(bullet), omitted),
  ]);
}

function workText(capsule: Handoff): string {
  const { folder, files_changed, todos, decisions, checks, failures, next_steps, omitted } = capsule;
  const files = [...files_changed, ...more(omitted.files_changed)].join(", ");
  return paragraphs([
    files && `In ${folder}, these files were changed: ${files}`,
    section("Todos", todos.map(todoLine), omitted.todos),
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
