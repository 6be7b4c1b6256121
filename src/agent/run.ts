import { messageOf, Refusal } from "../core/errors.ts";
import type { Events } from "../core/events.ts";
import { type Content, textOf } from "../core/message.ts";
import { plural } from "../core/words.ts";
import type { StoredSession } from "../store/session.ts";
import type { ActiveRun } from "./active-run.ts";
import { conversation } from "./conversation.ts";
import { closeUnanswered } from "./dispatch.ts";
import { converse } from "./loop.ts";
import { latestRun, type RunResult } from "./result.ts";

export interface RunOrder {
  session: StoredSession;
  /** `answering` a prompt, or some other work that needs the lease. */
  work(run: ActiveRun): Promise<void>;
  started: Events["run.started"];
  signal: AbortSignal;
  /** Given the signal that every way of cancelling fires. */
  equip(signal: AbortSignal): ActiveRun;
}

/** One run from lease to result. However it ends, the log is left with a valid history. */
export async function conduct({ session, work, started, signal, equip }: RunOrder): Promise<RunResult> {
  const cancel = new AbortController();
  const run = equip(AbortSignal.any([signal, cancel.signal]));
  const release = session.beginRun(() => closeCrashedRun(run));
  const stopFollowing = session.follow("now", (event) => event.type === "run.cancel_requested" && cancel.abort());
  try {
    session.append("run.started", started);
    const ending = await work(run).then(
      () => endingOf(run),
      (error) => endingAfter(error, run),
    );
    closeUnanswered(run, `The run was ${ending.status === "interrupted" ? "cancelled" : "ended"} first.`);
    for (const feature of run.features) await feature.afterRun?.(run, ending.status);
    session.append("run.ended", ending);
    return structuredClone(session.fold(latestRun).result);
  } finally {
    stopFollowing();
    release();
  }
}

function closeCrashedRun(run: ActiveRun): void {
  if (!run.session.fold(conversation).isRunOpen) return;
  closeUnanswered(run, "bmo was killed or crashed.");
  run.session.append("run.ended", { status: "interrupted", error: "bmo was killed or crashed during this run." });
}

export async function answering(run: ActiveRun, content: Content[]): Promise<void> {
  for (const feature of run.features) await feature.beforeRun?.(run, textOf({ content }));
  run.session.append("user.prompted", { content });
  await converse(run);
}

function endingOf(run: ActiveRun): Events["run.ended"] {
  const { denied } = run.session.fold(latestRun).result;
  if (denied.length === 0) return { status: "completed" };
  return { status: "stopped", error: `The run ended with ${plural(denied.length, "action")} refused.` };
}

function endingAfter(error: unknown, run: ActiveRun): Events["run.ended"] {
  if (run.signal.aborted) return { status: "interrupted", error: "The run was interrupted." };
  return { status: error instanceof Refusal ? "stopped" : "failed", error: messageOf(error) };
}
