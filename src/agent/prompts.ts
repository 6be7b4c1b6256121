import type { Events, View } from "../core/events.ts";
import { type Content, textOf } from "../core/message.ts";
import type { ActiveRun } from "./active-run.ts";

/** The prompts that wait for the run's next step, oldest first. None outlives its run. */
const queue: View<Map<string, Content[]>> = {
  name: "queuedPrompts",
  initial: () => new Map(),
  on: {
    "run.started": (queued) => queued.clear(),
    "prompt.queued": (queued, { id, content }) => queued.set(id, content),
    "user.prompted": (queued, prompt) => prompt.queued && queued.delete(prompt.queued),
  },
};

/** Adds a prompt to the conversation, unless a feature refuses it. */
export async function admit(run: ActiveRun, prompt: Events["user.prompted"]): Promise<void> {
  for (const feature of run.features) await feature.beforePrompt?.(run, textOf(prompt));
  run.session.append("user.prompted", prompt);
}

/** Call it only when every call has its result. */
export async function admitQueued(run: ActiveRun): Promise<void> {
  for (const [queued, content] of [...run.session.fold(queue)]) await admit(run, { content, queued });
}

export function isSteered({ session }: ActiveRun): boolean {
  return session.fold(queue).size > 0;
}
