import { NotFound } from "../core/errors.ts";
import type { Event, Events, EventType, Session, View } from "../core/events.ts";
import type { Log } from "../store/log.ts";
import { latestRun, type RunResult } from "./result.ts";
import { untilEvent } from "./until-event.ts";

/** A process that is killed logs nothing, so its lease is looked at this often. */
const LEASE_CHECK_MS = 1000;
export const CUT_OFF = {
  status: "interrupted",
  error: "bmo was killed or crashed during this run.",
  isCutOff: true,
} as const;

export interface LiveRun extends Pick<Events["run.started"], "model" | "agent" | "mode"> {
  id: string;
}

const openRun: View<{ run: LiveRun | null }> = {
  name: "unendedRun",
  initial: () => ({ run: null }),
  on: {
    "run.started": (state, { model, agent, mode }, { run_id }) => {
      state.run = { id: run_id ?? "", model, agent, mode };
    },
    "run.shifted": ({ run }, shift) => run && Object.assign(run, shift),
    "run.ended": (state) => {
      state.run = null;
    },
  },
};

/** The run that some process is working on. One that was cut off is not. */
export function liveRun(session: Session): LiveRun | null {
  const { run } = session.fold(openRun);
  return run && session.isHeld ? run : null;
}

/** Waits until the run has ended or been cut off. */
export async function outcomeOf(log: Log, runId: string, signal: AbortSignal): Promise<RunResult> {
  const start = log.findRun(runId);
  if (!start) throw new NotFound(`There is no run ${runId}. Check the id.`);
  while (liveRun(start.session)?.id === runId) await untilEvent(start.session, "run.ended", LEASE_CHECK_MS, signal);
  return resultFrom(start.session, start.seq);
}

/** Folded afresh, since a later run may have begun by now. */
function resultFrom(session: Session, startSeq: number): RunResult {
  const state = latestRun.initial();
  for (const event of session.read(Object.keys(latestRun.on) as EventType[], startSeq - 1)) {
    const handle = latestRun.on[event.type] as (state: unknown, data: unknown, event: Event) => void;
    handle(state, event.data, event);
    if (event.type === "run.ended") return state.result;
  }
  return { ...state.result, status: CUT_OFF.status, error: CUT_OFF.error };
}
