// This file runs one turn of the REPL, from a prompt to its result.
import type { RunResult } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import type { ApprovalRequest, Delta, Event, Question } from "../../core/events.ts";
import { createQueue } from "../../core/waiting.ts";
import { type Repl, withActivity } from "./context.ts";
import { askForAnswer, askForApproval, describeAnswer } from "./dialogs.ts";
import { parseReplCommand, unescapeSlash } from "./input/editor.ts";
import { TranscriptView } from "./transcript.ts";

interface UnsentLine {
  line: string;
  /** The run gives the line this id once it has queued it. */
  id?: string | null;
}

/** Runs one prompt: shows its events, asks its approvals and questions, and passes on what the user adds meanwhile. */
export async function runTurn(repl: Repl, input: object, session: string): Promise<RunResult> {
  const { client, ui } = repl;
  const { project } = client;
  const transcript = new TranscriptView(ui);
  const steering = createSteering(repl, session);
  const prompter = createPrompter(repl, session);
  const view = { rows: () => transcript.rows(), queued: steering.lines, accept: steering.accept };

  const stopFollowing = project.session(session).follow("now", (event) => {
    steering.onEvent(event);
    transcript.show(event);
    prompter.onEvent(event);
    const changesUsage = event.type === "model.replied" || event.type === "mode.set";
    if (changesUsage) client.refreshUsage().catch((error) => ui.printError(getErrorMessage(error)));
    ui.screen.refresh();
  });
  let wasCompleted = false;
  try {
    const result = await withActivity(repl, view, (signal) =>
      project.prompt(session, { ...input, attended: true }, { signal }),
    );
    wasCompleted = result.status === "completed";
    if (result.status === "interrupted") ui.print(ui.colors.dim("Interrupted."));
    else if (result.error && (result.status === "failed" || result.denied.length === 0)) ui.printError(result.error);
    return result;
  } finally {
    stopFollowing();
    transcript.endProse();
    prompter.withdraw();
    await steering.end(wasCompleted);
  }
}

/** Tracks the lines that are entered during a turn, until the model gets them. */
function createSteering({ client, ui }: Repl, session: string) {
  const unsent = new Set<UnsentLine>();
  const enqueue = createQueue();
  const lines = (): string[] => [...unsent].map(({ line }) => line);

  /** A command waits for the turn's end, and so does all that follows it. */
  function accept(line: string): boolean {
    if (parseReplCommand(line) || ui.waiting.length) return false;
    const entry: UnsentLine = { line };
    unsent.add(entry);
    void enqueue(async () => {
      try {
        const input = { text: unescapeSlash(line), attach: ui.attachments.findIn(line) };
        entry.id = await client.project.steer(session, input);
      } catch (error) {
        unsent.delete(entry);
        ui.printError(getErrorMessage(error));
        ui.restoreDraft([line]);
      }
    });
    return true;
  }

  function onEvent(event: Event | Delta): void {
    if (event.type !== "user.prompted" || !event.data.queued) return;
    const entry = [...unsent].find(({ id }) => id === event.data.queued);
    if (entry && unsent.delete(entry)) ui.echo(entry.line);
  }

  /** Makes the lines that came too late the next prompts. After a turn that went wrong, they go back in the draft. */
  async function end(wasCompleted: boolean): Promise<void> {
    await enqueue(async () => {});
    if (wasCompleted) ui.waiting.unshift(...lines());
    else ui.restoreDraft(lines());
  }
  return { lines, accept, onEvent, end };
}

/** Shows a run's approval requests and questions to the user, one at a time. */
function createPrompter({ client: { project }, ui }: Repl, session: string) {
  const pending = new Map<string, { request: ApprovalRequest | Question; settled: AbortController }>();
  const enqueue = createQueue();

  function onEvent(event: Event | Delta): void {
    if (event.type === "question.asked" || event.type === "question.posed") {
      const settled = new AbortController();
      pending.set(event.data.id, { request: event.data, settled });
      enqueue(() => ask(event, settled.signal)).catch((error) => ui.printError(getErrorMessage(error)));
    } else if (event.type === "question.answered" || event.type === "question.replied") {
      const open = pending.get(event.data.id);
      open?.settled.abort();
      // An event that another process added carries no run id.
      if (open && event.run_id === null) ui.print(describeAnswer(open.request, event.data));
    } else if (event.type === "run.ended") withdraw();
  }

  function withdraw(): void {
    for (const { settled } of pending.values()) settled.abort();
  }

  async function ask(event: Event<"question.asked" | "question.posed">, settled: AbortSignal): Promise<void> {
    const { id } = event.data;
    if (settled.aborted) return;
    if (event.type === "question.asked") {
      const answer = await askForApproval(ui, event.data, settled);
      if (answer && !settled.aborted) project.answerApproval(session, { id, ...answer });
    } else {
      const text = await askForAnswer(ui, event.data, settled);
      if (text !== undefined && !settled.aborted) project.answerQuestion(session, id, text);
    }
  }
  return { onEvent, withdraw };
}
