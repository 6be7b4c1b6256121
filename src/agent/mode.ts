import type { Events, Mode, Session, View } from "../core/events.ts";
import type { Feature } from "./feature.ts";

declare module "../core/events.ts" {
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

/** The mode that the session is kept in, by the user or by a plan that waits for them. */
export function readChosenMode(session: Session): Mode | undefined {
  const { latest } = session.fold(settings);
  return latest?.isChoice ? latest.mode : undefined;
}

/** The mode of a prompt that names none. */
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
