import { type Context, createTraceState, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import type { Environment } from "../../../config/dirs.ts";
import type { Session, View } from "../../../core/events.ts";
import { Collector, type Destination } from "./collector.ts";
import { RunTrace } from "./run-trace.ts";

const TRACEPARENT = /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:-|$)/;

/** The span of each session's latest run in this process, under which its child sessions go. */
const latestRuns = new Map<string, Context>();

const latestStart: View<{ seq: number }> = {
  name: "latestStart",
  initial: () => ({ seq: 0 }),
  on: {
    "run.started": (state, _, { seq }) => {
      state.seq = seq;
    },
  },
};

export interface TracingSettings extends Destination {
  capturesContent: boolean;
}

/** Turns the runs that it follows into traces. */
export class Tracing extends Collector {
  readonly #capturesContent: boolean;
  readonly #incoming: Context;
  /** For each session with a run under way, how to stop following it. */
  readonly #following = new Map<string, () => void>();

  constructor(settings: TracingSettings, env: Environment) {
    super(settings);
    this.#capturesContent = settings.capturesContent;
    this.#incoming = incomingContext(env);
  }

  /** Traces the session's present run, from its first event to its last. */
  follow(session: Session, openedBy: string | null | undefined): void {
    if (this.#following.has(session.id)) return;
    const parent = latestRuns.get(openedBy ?? "") ?? this.#incoming;
    let run: RunTrace | undefined;
    const stop = session.follow(session.fold(latestStart).seq - 1, (event) => {
      if (!("seq" in event)) return;
      if (event.type === "run.started") {
        run = new RunTrace(this.tracer, parent, event, this.#capturesContent);
        latestRuns.set(session.id, run.context);
      }
      run?.take(event);
      if (event.type !== "run.ended") return;
      stop();
      this.#following.delete(session.id);
    });
    this.#following.set(session.id, stop);
  }

  override close(): Promise<void> {
    for (const stop of this.#following.values()) stop();
    return super.close();
  }
}

/** The W3C trace context that whoever started bmo has passed on. */
function incomingContext(env: Environment): Context {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(env.TRACEPARENT?.trim().toLowerCase() ?? "") ?? [];
  if (!traceId || !spanId || !flags) return ROOT_CONTEXT;
  const traceState = createTraceState(env.TRACESTATE);
  const traceFlags = Number.parseInt(flags, 16);
  return trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags, traceState, isRemote: true });
}
