import type { Project } from "../../agent/project.ts";
import type { RunResult } from "../../agent/result.ts";
import { messageOf } from "../../core/errors.ts";
import type { Question } from "../../core/events.ts";
import { colorsFor, complain } from "../terminal/text.ts";
import { askApproval } from "./approval.ts";
import { isCtrl, type Keyboard, type KeyHandler } from "./keyboard.ts";
import { Transcript } from "./transcript.ts";

/** What a line of the REPL is carried out with. */
export interface Seat {
  project: Project;
  session: string;
  /** Absent when stdin is not a terminal, so that nobody can answer. */
  keyboard: Keyboard | undefined;
  /** Fires when the REPL is told to end. */
  quitting: AbortSignal;
}

/** A signal for work in progress, and the key handler that fires it on Esc or Ctrl+C and keeps all else as a draft. */
export function interruptible(
  keyboard: Keyboard | undefined,
  quitting: AbortSignal,
): { signal: AbortSignal; otherKey: KeyHandler } {
  const interrupt = new AbortController();
  return {
    signal: AbortSignal.any([interrupt.signal, quitting]),
    otherKey: (key) => (key.name === "escape" || isCtrl(key, "c") ? interrupt.abort() : keyboard?.addToDraft(key)),
  };
}

/** Runs one prompt: shows it, puts its questions, and lets Esc or Ctrl+C interrupt it. */
export async function takeTurn(
  { project, session, keyboard, quitting }: Seat,
  input: Record<string, unknown>,
): Promise<RunResult> {
  const colors = colorsFor("stdout");
  const transcript = new Transcript(colors);
  const { signal, otherKey } = interruptible(keyboard, quitting);
  let openQuestion = new AbortController();

  async function put(question: Question): Promise<void> {
    if (!keyboard) return;
    openQuestion = new AbortController();
    const settled = AbortSignal.any([signal, openQuestion.signal]);
    const answer = await askApproval(question, { keyboard, colors, otherKey, signal: settled });
    if (answer && !settled.aborted)
      await project.invoke(project.control.answer, { id: question.id, ...answer }, { session });
  }

  const stopListening = keyboard?.listen(otherKey);
  const stopFollowing = project.follow(session, "now", (event) => {
    transcript.show(event);
    if (event.type === "question.asked") put(event.data).catch((error) => complain(messageOf(error)));
    // Another process may have answered it.
    if (event.type === "question.answered" || event.type === "run.ended") openQuestion.abort();
  });
  try {
    const attended = keyboard !== undefined;
    const result = await project.invoke(project.control.prompt, { ...input, attended }, { session, signal });
    if (result.status === "interrupted") process.stdout.write(`${colors.dim("Interrupted.")}\n`);
    else if (result.error && (result.status === "failed" || result.denied.length === 0)) complain(result.error);
    return result;
  } finally {
    stopFollowing();
    stopListening?.();
  }
}
