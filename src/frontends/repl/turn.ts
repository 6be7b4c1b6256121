import type { RunResult } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import { asActivity, type Repl } from "./activity.ts";
import { Questions } from "./questions.ts";
import { Steering } from "./steering.ts";
import { Transcript } from "./transcript.ts";

/** Runs one prompt: shows it, puts its questions, and passes on what the user adds meanwhile. */
export async function takeTurn(repl: Repl, input: object, session: string): Promise<RunResult> {
  const { seat, paper, desk } = repl;
  const { project } = seat;
  const transcript = new Transcript(paper);
  const steering = new Steering(repl, session);
  const questions = new Questions(repl, desk, session);
  const showing = {
    rows: () => transcript.rows(),
    queued: () => steering.lines(),
    accept: (line: string) => steering.accept(line),
  };

  const stopFollowing = project.session(session).follow("now", (event) => {
    steering.notice(event);
    transcript.show(event);
    questions.notice(event);
    const movesGauges = event.type === "model.replied" || event.type === "mode.set";
    if (movesGauges) seat.readGauges().catch((error) => paper.complain(getErrorMessage(error)));
    desk.screen.refresh();
  });
  let wasCompleted = false;
  try {
    const order = { ...input, attended: true };
    const result = await asActivity(repl, showing, (signal) => project.prompt(session, order, { signal }));
    wasCompleted = result.status === "completed";
    if (result.status === "interrupted") paper.print(paper.colors.dim("Interrupted."));
    else if (result.error && (result.status === "failed" || result.denied.length === 0)) paper.complain(result.error);
    return result;
  } finally {
    stopFollowing();
    transcript.endProse();
    questions.withdraw();
    await steering.end(wasCompleted);
  }
}
