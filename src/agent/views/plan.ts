// A session's mode and its plan, which decide each other: a plan that waits keeps the session in plan mode.
import type { Events, Mode, Session, View } from "../../core/events.ts";
import type { Feature } from "../feature.ts";

declare module "../../core/events.ts" {
  interface Events {
    /** A choice lasts until the next of these. Any other holds for the run in progress, and ends the choice. */
    "mode.set": { mode: Mode; isChoice: boolean };
    /** From its next request on, the run is in another mode, and perhaps on another model. */
    "run.shifted": { mode: Mode; model: string };
  }
}

const settings: View<{ latest?: Events["mode.set"] & { seq: number } }> = {
  name: "modeSettings",
  initial: () => ({}),
  on: { "mode.set": (state, set, { seq }) => Object.assign(state, { latest: { ...set, seq } }) },
};

/** Reads the mode that the session is kept in, by the user or by a plan that waits for them. */
export function readChosenMode(session: Session): Mode | undefined {
  const { latest } = session.fold(settings);
  return latest?.isChoice ? latest.mode : undefined;
}

/** Reads the mode of a prompt that names none. */
export function readMode(session: Session, features: Feature[]): Mode {
  return readChosenMode(session) ?? features.map((feature) => feature.startingMode?.(session)).find(Boolean) ?? "code";
}

/** Reads the mode of a run that begins now. It follows the session, unless its prompt named a read-only one. */
export function followMode(session: Session, features: Feature[], named: Mode | undefined): () => Mode {
  if (named && named !== "code") return () => named;
  const start = session.lastSeq;
  const first = named ?? readMode(session, features);
  return () => {
    const { latest } = session.fold(settings);
    return latest && latest.seq > start ? latest.mode : first;
  };
}

export function describeShift({ mode, model }: Events["run.shifted"]): string {
  return `Now in ${mode} mode, on ${model}.`;
}

declare module "../../core/events.ts" {
  interface Events {
    "plan.proposed": { plan: string };
    /**
     * A plan is approved by the user's word, by a prompt of theirs in code mode, or by a config that requires no
     * approval.
     */
    "plan.approved": { by: "user" | "mode" | "config" };
    "plan.closed": { status: "done" | "rejected" };
  }
}

export const HOW_TO_APPROVE = "/approve carries out the plan, and /reject drops it. Or say what to change.";

export interface Plan {
  plan: string;
  /** The revision counts the session's plans, from 1. */
  revision: number;
  status: "waiting" | "approved" | Events["plan.closed"]["status"];
  approved_by: Events["plan.approved"]["by"] | null;
}

const plans: View<{ latest: Plan | null }> = {
  name: "plans",
  initial: () => ({ latest: null }),
  on: {
    "plan.proposed": (state, { plan }) => {
      state.latest = { plan, revision: (state.latest?.revision ?? 0) + 1, status: "waiting", approved_by: null };
    },
    "plan.approved": ({ latest }, { by }) => latest && Object.assign(latest, { status: "approved", approved_by: by }),
    "plan.closed": ({ latest }, { status }) => latest && Object.assign(latest, { status }),
    // To leave code mode is to take the approval back.
    "mode.set": ({ latest }, { mode }) => {
      if (mode === "code" || latest?.status !== "approved") return;
      Object.assign(latest, { status: "waiting", approved_by: null });
    },
  },
};

export function readPlan(session: Session): Plan | null {
  const { latest } = session.fold(plans);
  return latest && { ...latest };
}

/** Reads the plan that waits for approval, or is being carried out. */
export function readOpenPlan(session: Session): Plan | null {
  const latest = readPlan(session);
  return latest?.status === "waiting" || latest?.status === "approved" ? latest : null;
}

/** A plan that `waits` keeps its session in plan mode, however that is resumed. */
export function proposePlan(session: Session, plan: string, waits: boolean): void {
  session.atomically(() => {
    session.append("plan.proposed", { plan });
    if (waits) session.append("mode.set", { mode: "plan", isChoice: true });
  });
}

export function approvePlan(session: Session, by: Events["plan.approved"]["by"]): void {
  session.atomically(() => {
    session.append("plan.approved", { by });
    session.append("mode.set", { mode: "code", isChoice: false });
  });
}

/** Gives a successor the open plan, as it stands. */
export function handPlanOver(from: Session, to: Session): void {
  const open = readOpenPlan(from);
  if (open) proposePlan(to, open.plan, true);
  if (open?.approved_by) approvePlan(to, open.approved_by);
}
