import type { Key } from "node:readline";
import type { Project } from "../../agent/project.ts";
import type { RunResult } from "../../agent/result.ts";
import { messageOf } from "../../core/errors.ts";
import type { Question } from "../../core/events.ts";
import { colorsFor, complain } from "../terminal/text.ts";
import { askApproval } from "./approval.ts";
import { isCtrl, type Keyboard } from "./keyboard.ts";
import { Transcript } from "./transcript.ts";

export interface Turn {
  project: Project;
  session: string;
  /** The input of the `prompt` operation. */
  input: Record<string, unknown>;
  /** Absent when stdin is not a terminal, so that nobody can answer. */
  keyboard: Keyboard | undefined;
  /** Fires when the REPL is told to end. */
  quitting: AbortSignal;
}

/** Runs one prompt: shows it, puts its questions, and lets Esc or Ctrl+C interrupt it. */
export async function takeTurn({ project, session, input, keyboard, quitting }: Turn): Promise<RunResult> {
  const colors = colorsFor(process.stdout);
  const transcript = new Transcript(colors);
  const interrupt = new AbortController();
  const signal = AbortSignal.any([interrupt.signal, quitting]);
  let openQuestion = new AbortController();

  function otherKey(key: Key): void {
    if (key.name === "escape" || isCtrl(key, "c")) interrupt.abort();
    else keyboard?.addToDraft(key);
  }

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
