import { type Cue, findLiveRun } from "../../../agent/index.ts";
import type { Session, View } from "../../../core/events.ts";

export type Stage = "working" | "input_required" | "auth_required" | "completed" | "failed" | "canceled" | "rejected";

/** A remote task, with all that it takes to go on with it. */
export interface Handoff {
  /** A peer's name, or the URL of another agent's card. */
  agent: string;
  task: string;
  context: string;
  stage: Stage;
}

declare module "../../../core/events.ts" {
  interface Events {
    /** A remote task has begun, or the wait for it is over. `summary` is one line, for people. */
    "a2a.handoff": Handoff & { callId: string; summary: string };
    /** An A2A caller's message to a run. `trail` is the bmo servers that it has come through, this one last. */
    "a2a.received": { run: string; messageId: string; text: string; trail: string[] };
  }
}

const handoffs: View<Map<string, Handoff>> = {
  name: "a2aHandoffs",
  initial: () => new Map(),
  on: {
    "a2a.handoff": (all, { agent, task, context, stage }) =>
      all.set(JSON.stringify([agent, task]), { agent, task, context, stage }),
  },
};

const latestCaller: View<{ run?: string; trail: string[] }> = {
  name: "a2aLatestCaller",
  initial: () => ({ trail: [] }),
  on: {
    "a2a.received": (state, { run, trail }) => state.run !== run && Object.assign(state, { run, trail }),
  },
};

/** The eldest first. */
export function handoffsOf(session: Session): Handoff[] {
  return [...session.fold(handoffs).values()];
}

/** Empty, unless the session's run works for an A2A caller. */
export function trailOf(session: Session): string[] {
  const { run, trail } = session.fold(latestCaller);
  return run === findLiveRun(session)?.id ? trail : [];
}

export function isOver(stage: Stage): boolean {
  return stage !== "working" && stage !== "input_required" && stage !== "auth_required";
}

export function handoffCues(session: Session): Cue[] {
  const open = handoffsOf(session).filter(({ stage }) => !isOver(stage));
  return open.map(({ agent, task, stage }) => ({
    actor: "agent",
    kind: "remote_task",
    text: `Task ${task} of the remote agent ${agent} was last seen ${stage.replace("_", " ")}.`,
    next: "Call invoke_a2a with its task_id, to answer it, wait for it or cancel it.",
  }));
}
