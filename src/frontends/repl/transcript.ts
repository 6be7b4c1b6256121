// This file shows a run as it happens: the model's text, its tool calls, diffs and sub-agents.
import { basename } from "node:path";
import { describeShift, HOW_TO_APPROVE } from "../../api/index.ts";
import type { Delta, Event, Events, Todo } from "../../core/events.ts";
import { isAboutContent } from "../../core/file-state.ts";
import { formatTodo, plural, shorten, stripControlCodes } from "../../core/format.ts";
import { type Colors, toPrintable } from "../terminal/output.ts";
import { colorDiff, formatCallLine, formatProgress, splitFailure } from "../terminal/progress.ts";
import type { MarkdownStream } from "./markdown/stream.ts";
import { truncateRow } from "./screen.ts";
import type { TerminalUi } from "./ui.ts";

const MAX_DIFF_LINES = 40;
const TAIL_ROWS = 5;
/** The preview is short, since a row that a resize pushes out of the window cannot be erased. */
const PREVIEW_ROWS = 5;
const SUBAGENT_ROWS = 8;
const REASONING = { rows: 3, characters: 1000 };

interface OpenCall {
  line: string;
  /** This is set once the line is printed, which happens early if the call needs approval. */
  isPrinted: boolean;
  /** The details are printed under the line. */
  details: string[];
}

/** Turns a run's events into printed lines, and live rows for what is not over yet. */
export class TranscriptView {
  readonly #ui: TerminalUi;
  readonly #calls = new Map<string, OpenCall>();
  /** This holds each running sub-agent's task and latest call. */
  readonly #subagents = new Map<string, { task: string; call: string }>();
  #prose: MarkdownStream | undefined;
  /** This is the plan that the run has proposed, while it waits for approval. */
  #plan: { text: string; isPrinted: boolean } | undefined;
  #askingCall = "";
  #reasoning = "";
  #tail: string[] = [];
  /** This is the kind of output printed last. A blank line separates prose from other output. */
  #last: "prose" | "other" | undefined;
  /** The user has just approved the diffs of these files, so they are not shown again. */
  readonly #shownDiffs = new Set<string>();

  constructor(ui: TerminalUi) {
    this.#ui = ui;
  }

  show(event: Event | Delta): void {
    const { colors } = this.#ui;
    switch (event.type) {
      case "delta.text":
        this.#reasoning = "";
        this.#prose ??= this.#ui.openMarkdown();
        this.#print("prose", this.#prose.push(event.data.text));
        return;
      case "delta.reasoning":
        this.#reasoning = (this.#reasoning + event.data.text).slice(-REASONING.characters);
        return;
      case "delta.output":
        this.#tail = formatOutputTail(event.data.text, colors);
        return;
      case "child.started":
        this.#subagents.set(event.data.child, { task: shorten(event.data.task, 40), call: "" });
        this.#addDetail(colors.dim(`  ${event.data.child}`));
        return;
      case "delta.child":
        Object.assign(this.#subagents.get(event.data.child) ?? {}, { call: formatCallLine(event.data, colors) });
        return;
      case "child.ended":
        this.#subagents.delete(event.data.child);
        break;
      case "user.prompted":
        this.#last = undefined;
        return;
      case "call.started":
        this.#shownDiffs.clear();
        this.#calls.set(event.data.callId, { line: formatCallLine(event.data, colors), isPrinted: false, details: [] });
        return;
      case "question.asked":
        this.#askingCall = event.data.asker ? "" : event.data.callId;
        if (event.data.asker) return;
        for (const { effect } of event.data.parts) {
          if (effect.kind === "write") this.#shownDiffs.add(effect.path);
        }
        this.#printCallLine(event.data.callId);
        return;
      case "question.posed":
        // The question is shown in place of its call.
        if (!event.data.asker) this.#calls.delete(event.data.callId);
        this.#last = "other";
        return;
      case "question.answered":
        // The user does not need to be told that they said no.
        if (event.data.choice === "no") this.#calls.delete(this.#askingCall);
        return;
      case "files.changed":
        if (event.data.from) this.#print("other", formatSubagentChanges(event.data, colors));
        else this.#addDetail(this.#wereShown(event.data) ? "" : formatShortDiff(event.data.diff ?? "", colors));
        return;
      case "todos.set":
        this.#addDetail(formatChecklist(event.data.todos, colors));
        return;
      case "plan.proposed":
        this.#plan = { text: event.data.plan, isPrinted: false };
        return;
      case "plan.approved":
        this.#plan = undefined;
        return;
      case "run.shifted":
        this.#print("other", [colors.dim(toPrintable(describeShift(event.data)))]);
        return;
      case "call.finished":
        this.#finish(event);
        this.#printPlan();
        return;
      case "run.ended":
        this.endProse();
        if (this.#plan) this.#print("other", [colors.cyan(HOW_TO_APPROVE)]);
        return;
      case "model.replied":
      case "model.retried":
        this.endProse();
    }
    const line = formatProgress(event, "stdout");
    if (line) this.#print("other", [line]);
  }

  rows(): string[] {
    const { colors, screen } = this.#ui;
    const preview = this.#prose?.preview(PREVIEW_ROWS) ?? [];
    if (preview.length > 0) return this.#last === "prose" ? preview : ["", ...preview];
    const reasoning = Bun.wrapAnsi(toPrintable(this.#reasoning).replace(/\s+/g, " "), screen.columns - 3).split("\n");
    const running = [...this.#calls.values()].filter((call) => !call.isPrinted).map((call) => call.line);
    const rows = this.#reasoning ? reasoning.slice(-REASONING.rows).map((row) => colors.dim(`  ${row}`)) : running;
    const subagents = [...this.#subagents.values()]
      .slice(0, SUBAGENT_ROWS)
      .map(({ task, call }) => `  ${colors.dim(toPrintable(task))} ${call}`);
    return [...(rows.length > 0 && this.#last !== "other" ? [""] : []), ...rows, ...this.#tail, ...subagents];
  }

  endProse(): void {
    this.#print("prose", this.#prose?.end() ?? []);
    this.#prose = undefined;
    this.#reasoning = "";
  }

  #printPlan(): void {
    if (!this.#plan || this.#plan.isPrinted) return;
    this.#plan.isPrinted = true;
    this.#print("prose", this.#ui.renderMarkdown(this.#plan.text));
    // The model's next words are a new paragraph.
    this.#last = undefined;
  }

  #printCallLine(callId: string): void {
    const call = this.#calls.get(callId);
    if (!call || call.isPrinted) return;
    call.isPrinted = true;
    this.#print("other", [truncateRow(call.line, this.#ui.screen.columns - 1)]);
  }

  #wereShown({ changes }: Events["files.changed"]): boolean {
    return changes.filter(isAboutContent).every(({ path }) => this.#shownDiffs.has(path));
  }

  #addDetail(detail: string): void {
    const call = [...this.#calls.values()].at(-1);
    if (detail && call) call.details.push(detail);
    else if (detail) this.#print("other", [detail]);
  }

  #finish(event: Event<"call.finished">): void {
    const { callId, isError } = event.data;
    const call = this.#calls.get(callId);
    this.#tail = [];
    if (!call) return;
    this.#printCallLine(callId);
    const printed = isError ? splitFailure(event.data).output : "";
    const tail = formatOutputTail(printed, this.#ui.colors).map((row) => truncateRow(row, this.#ui.screen.columns - 1));
    const failure = formatProgress(event, "stdout");
    this.#print("other", [...call.details, ...tail, ...(failure ? [failure] : [])]);
    this.#calls.delete(callId);
  }

  #print(kind: "prose" | "other", lines: string[]): void {
    if (lines.length === 0) return;
    this.#ui.print([...(this.#last === kind ? [] : [""]), ...lines].join("\n"));
    this.#last = kind;
  }
}

export function formatOutputTail(output: string, colors: Colors): string[] {
  const lines = stripControlCodes(output).split("\n");
  const tail = lines.filter((line) => line.trim()).slice(-TAIL_ROWS);
  return tail.map((line) => colors.dim(`  ${toPrintable(line.slice(0, 500)).replaceAll("\t", "  ")}`));
}

function formatSubagentChanges({ changes, from }: Events["files.changed"], colors: Colors): string[] {
  const names = changes.filter(isAboutContent).map(({ path }) => basename(path));
  return names.length > 0
    ? [colors.dim(`  ${from?.child} changed ${toPrintable(shorten(names.join(", "), 120))}`)]
    : [];
}

function formatShortDiff(diff: string, colors: Colors): string {
  const lines = diff.trimEnd().split("\n");
  const hidden = lines.length - MAX_DIFF_LINES;
  const more = hidden > 0 ? colors.dim(`\n… ${plural(hidden, "more line")} in /diff`) : "";
  return colorDiff(lines.slice(0, MAX_DIFF_LINES).join("\n"), colors) + more;
}

function formatChecklist(todos: Todo[], colors: Colors): string {
  const styles = { pending: String, in_progress: colors.bold, completed: colors.dim };
  return todos.map((todo) => styles[todo.status](`  ${toPrintable(formatTodo(todo))}`)).join("\n");
}
