import { type Cue, type Feature, isLive, listCues, readActivity, type SessionState } from "../../../agent/index.ts";
import type { Session } from "../../../core/events.ts";

const MOST_CUES = 60;
const HEADINGS = { user: "Waiting on you", agent: "With the agent" };

export interface CueLedger {
  /** `live` when it holds something that only this process knows. */
  source: "log" | "live";
  session_id: string;
  state: SessionState;
  next_actor: Cue["actor"] | null;
  cues: Cue[];
  omitted: number;
}

export function cueLedger(session: Session, features: Feature[]): CueLedger {
  const { state } = readActivity(session);
  const cues = listCues(session, features);
  // Between runs, what is the agent's to do still waits for the user's word.
  const whenIdle = cues.length > 0 ? "user" : null;
  return {
    source: cues.some(isLive) ? "live" : "log",
    session_id: session.id,
    state,
    next_actor: state === "running" ? "agent" : whenIdle,
    cues: cues.slice(0, MOST_CUES),
    omitted: Math.max(0, cues.length - MOST_CUES),
  };
}

export function renderCueLedger({ cues, omitted }: CueLedger): string {
  const groups = Array.from(
    Map.groupBy(cues, (cue) => cue.actor),
    ([actor, own]) => [`${HEADINGS[actor]}:`, ...own.map(({ text, next }) => `  - ${text}\n    ${next}`)].join("\n"),
  );
  return [...groups, ...(omitted > 0 ? [`And ${omitted} more.`] : [])].join("\n\n") || "Nothing is waiting.";
}
