import { basename } from "node:path";
import { describeShift, HOW_TO_APPROVE } from "../../api/index.ts";
import type { Delta, Event, Events, Todo } from "../../core/events.ts";
import { isAboutContent } from "../../core/file-state.ts";
import { formatTodo, plural, shorten, stripControlCodes } from "../../core/format.ts";
import { callLine, colorDiff, progressLine, splitFailure } from "../terminal/progress.ts";
import { type Colors, printable } from "../terminal/text.ts";
import type { Paper, Prose } from "./paper.ts";
import { cut } from "./screen.ts";

const MAX_DIFF_LINES = 40;
const TAIL_ROWS = 5;
/** Few, since a row that a resize pushes out of the window cannot be erased. */
const PREVIEW_ROWS = 5;
const CHILD_ROWS = 8;
const THOUGHT = { rows: 3, characters: 1000 };

interface OpenCall {
  line: string;
  /** Its line was printed early, above a question. */
  isPrinted: boolean;
  /** What goes under its line. */
  details: string[];
}

/** Turns a run's events into printed lines, and live rows for what is not over yet. */
export class Transcript {
  readonly #paper: Paper;
  readonly #calls = new Map<string, OpenCall>();
  /** What each sub-agent is at. */
  readonly #children = new Map<string, { task: string; call: string }>();
  #prose: Prose | undefined;
  /** One that this run has made, and that waits for approval. */
  #plan: { text: string; isPrinted: boolean } | undefined;
  #askingCall = "";
  #thought = "";
  #tail: string[] = [];
  /** A blank line parts prose from what surrounds it. */
  #last: "prose" | "other" | undefined;
  /** A diff that the user has just approved is not shown again. */
  #wasDiffShown = false;

  constructor(paper: Paper) {
    this.#paper = paper;
  }

  show(event: Event | Delta): void {
    const { colors } = this.#paper;
    switch (event.type) {
      case "delta.text":
        this.#thought = "";
        this.#prose ??= this.#paper.openProse();
        this.#print("prose", this.#prose.push(event.data.text));
        return;
      case "delta.reasoning":
        this.#thought = (this.#thought + event.data.text).slice(-THOUGHT.characters);
        return;
      case "delta.output":
        this.#tail = tailOf(event.data.text, colors);
        return;
      case "child.started":
        this.#children.set(event.data.child, { task: shorten(event.data.task, 40), call: "" });
        this.#addDetail(colors.dim(`  ${event.data.child}`));
        return;
      case "delta.child":
        Object.assign(this.#children.get(event.data.child) ?? {}, { call: callLine(event.data, colors) });
        return;
      case "child.ended":
        this.#children.delete(event.data.child);
        break;
      case "user.prompted":
        this.#last = undefined;
        return;
      case "call.started":
        this.#wasDiffShown = false;
        this.#calls.set(event.data.callId, { line: callLine(event.data, colors), isPrinted: false, details: [] });
        return;
      case "question.asked":
        this.#askingCall = event.data.asker ? "" : event.data.callId;
        if (event.data.asker) return;
        this.#wasDiffShown = event.data.parts.some(({ effect }) => effect.kind === "write" && effect.diff);
        this.#printLineOf(event.data.callId);
        return;
      case "question.posed":
        // The question stands for its call.
        if (!event.data.asker) this.#calls.delete(event.data.callId);
        this.#last = "other";
        return;
      case "question.answered":
        // The user needs no telling that they said no.
        if (event.data.choice === "no") this.#calls.delete(this.#askingCall);
        return;
      case "files.changed":
        if (event.data.from) this.#print("other", childChanges(event.data, colors));
        else this.#addDetail(this.#wasDiffShown ? "" : shortDiff(event.data.diff ?? "", colors));
        return;
      case "todos.set":
        this.#addDetail(checklist(event.data.todos, colors));
        return;
      case "plan.proposed":
        this.#plan = { text: event.data.plan, isPrinted: false };
        return;
      case "plan.approved":
        this.#plan = undefined;
        return;
      case "run.shifted":
        this.#print("other", [colors.dim(printable(describeShift(event.data)))]);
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
    const line = progressLine(event, "stdout");
    if (line) this.#print("other", [line]);
  }

  rows(): string[] {
    const { colors, columns } = this.#paper;
    const preview = this.#prose?.preview(PREVIEW_ROWS) ?? [];
    if (preview.length > 0) return this.#last === "prose" ? preview : ["", ...preview];
    const thought = Bun.wrapAnsi(printable(this.#thought).replace(/\s+/g, " "), columns() - 3).split("\n");
    const running = [...this.#calls.values()].filter((call) => !call.isPrinted).map((call) => call.line);
    const rows = this.#thought ? thought.slice(-THOUGHT.rows).map((row) => colors.dim(`  ${row}`)) : running;
    const children = [...this.#children.values()]
      .slice(0, CHILD_ROWS)
      .map(({ task, call }) => `  ${colors.dim(printable(task))} ${call}`);
    return [...(rows.length > 0 && this.#last !== "other" ? [""] : []), ...rows, ...this.#tail, ...children];
  }

  endProse(): void {
    this.#print("prose", this.#prose?.end() ?? []);
    this.#prose = undefined;
    this.#thought = "";
  }

  #printPlan(): void {
    if (!this.#plan || this.#plan.isPrinted) return;
    this.#plan.isPrinted = true;
    const prose = this.#paper.openProse();
    this.#print("prose", [...prose.push(this.#plan.text), ...prose.end()]);
    // The model's next words are a new paragraph.
    this.#last = undefined;
  }

  #printLineOf(callId: string): void {
    const call = this.#calls.get(callId);
    if (!call || call.isPrinted) return;
    call.isPrinted = true;
    this.#print("other", [cut(call.line, this.#paper.columns() - 1)]);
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
    this.#printLineOf(callId);
    const printed = isError ? splitFailure(event.data).output : "";
    const tail = tailOf(printed, this.#paper.colors).map((row) => cut(row, this.#paper.columns() - 1));
    const failure = progressLine(event, "stdout");
    this.#print("other", [...call.details, ...tail, ...(failure ? [failure] : [])]);
    this.#calls.delete(callId);
  }

  #print(kind: "prose" | "other", lines: string[]): void {
    if (lines.length === 0) return;
    this.#paper.print([...(this.#last === kind ? [] : [""]), ...lines].join("\n"));
    this.#last = kind;
  }
}

export function tailOf(output: string, colors: Colors): string[] {
  const lines = stripControlCodes(output).split("\n");
  const tail = lines.filter((line) => line.trim()).slice(-TAIL_ROWS);
  return tail.map((line) => colors.dim(`  ${printable(line.slice(0, 500)).replaceAll("\t", "  ")}`));
}

function childChanges({ changes, from }: Events["files.changed"], colors: Colors): string[] {
  const names = changes.filter(isAboutContent).map(({ path }) => basename(path));
  return names.length > 0 ? [colors.dim(`  ${from?.child} changed ${printable(shorten(names.join(", "), 120))}`)] : [];
}

function shortDiff(diff: string, colors: Colors): string {
  const lines = diff.trimEnd().split("\n");
  const hidden = lines.length - MAX_DIFF_LINES;
  const more = hidden > 0 ? colors.dim(`\n… ${plural(hidden, "more line")} in /diff`) : "";
  return colorDiff(lines.slice(0, MAX_DIFF_LINES).join("\n"), colors) + more;
}

function checklist(todos: Todo[], colors: Colors): string {
  const inks = { pending: String, in_progress: colors.bold, completed: colors.dim };
  return todos.map((todo) => inks[todo.status](`  ${printable(formatTodo(todo))}`)).join("\n");
}
