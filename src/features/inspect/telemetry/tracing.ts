// Follows sessions' runs, and exports their spans to an OTLP collector.
import { type Context, createTraceState, ROOT_CONTEXT, type Tracer, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, type SpanExporter, TracerProvider } from "@opentelemetry/sdk-trace";
import { ATTR_SERVICE_NAME, ATTR_SERVICE_VERSION } from "@opentelemetry/semantic-conventions";
import { version } from "../../../../package.json";
import type { Environment } from "../../../config/dirs.ts";
import { getErrorCode } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { unlessAborted, withDeadline } from "../../../core/waiting.ts";
import { RunTrace } from "./run-trace.ts";

interface TracingSettings {
  endpoint: string;
  headers: Record<string, string>;
  capturesContent: boolean;
}

/** The timeout covers one export with its retries, and so bounds how long the last one holds up the exit. */
const EXPORT_TIMEOUT_MS = 2000;
const BATCH = { scheduledDelayMillis: 2000, maxExportBatchSize: 128 };
const HEADER_VARIABLES = ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"];
const NO_ANSWER = "did not take them in time";
const TRACEPARENT = /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:-|$)/;

/** This holds the span of each session's latest run in this process. Its sub-agents' spans go under it. */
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

/** Turns the runs that it follows into traces, which it sends in batches and in the background. */
export class Tracing {
  /** This says why spans were first lost. It quotes neither the collector nor the secret parts of its address. */
  fault: string | undefined;
  readonly #origin: string;
  readonly #provider: TracerProvider;
  readonly #tracer: Tracer;
  readonly #capturesContent: boolean;
  readonly #incoming: Context;
  /** Each session with a run under way has a function here that stops following it. */
  readonly #following = new Map<string, () => void>();

  constructor(settings: TracingSettings, env: Environment) {
    this.#capturesContent = settings.capturesContent;
    this.#incoming = readIncomingContext(env);
    const otlp = createExporter(settings);
    const exporter: SpanExporter = {
      export: (spans, done) =>
        otlp.export(spans, (result) => {
          if (result.error) this.#fail(describeExportError(result.error));
          done(result);
        }),
      shutdown: () => otlp.shutdown(),
    };
    const resource = defaultResource()
      .merge(resourceFromAttributes({ [ATTR_SERVICE_NAME]: "bmo", [ATTR_SERVICE_VERSION]: version }))
      .merge(detectResources({ detectors: [envDetector] }));
    this.#origin = new URL(settings.endpoint).origin;
    this.#provider = new TracerProvider({ resource, spanProcessors: [new BatchSpanProcessor({ exporter, ...BATCH })] });
    this.#tracer = this.#provider.getTracer("bmo", version);
  }

  /** Traces the session's present run, from its first event to its last. */
  follow(session: Session, openedBy: string | null | undefined): void {
    if (this.#following.has(session.id)) return;
    const parent = latestRuns.get(openedBy ?? "") ?? this.#incoming;
    let run: RunTrace | undefined;
    const stop = session.follow(session.fold(latestStart).seq - 1, (event) => {
      if (!("seq" in event)) return;
      if (event.type === "run.started") {
        run = new RunTrace(this.#tracer, parent, event, this.#capturesContent);
        latestRuns.set(session.id, run.context);
      }
      run?.record(event);
      if (event.type !== "run.ended") return;
      stop();
      this.#following.delete(session.id);
    });
    this.#following.set(session.id, stop);
  }

  /** Sends what is left, or gives up. */
  async close(): Promise<void> {
    for (const stop of this.#following.values()) stop();
    await withDeadline(EXPORT_TIMEOUT_MS / 1000, NO_ANSWER, undefined, ({ signal }) =>
      unlessAborted(this.#provider.shutdown(), signal),
    ).catch(() => this.#fail(NO_ANSWER));
  }

  #fail(reason: string): void {
    this.fault ??= `${this.#origin} ${reason}`;
  }
}

function createExporter({ endpoint, headers }: TracingSettings): OTLPTraceExporter {
  const url = new URL(endpoint);
  url.pathname = url.pathname.replace(/(\/v1\/traces)?\/*$/, "/v1/traces");
  // The exporter cannot be told to ignore these, and they may hold the key to some other collector.
  const hidden = Object.entries(process.env).filter(([name]) => HEADER_VARIABLES.includes(name));
  for (const [name] of hidden) delete process.env[name];
  try {
    return new OTLPTraceExporter({ url: url.href, headers, timeoutMillis: EXPORT_TIMEOUT_MS });
  } finally {
    for (const [name, value] of hidden) process.env[name] = value;
  }
}

function describeExportError(error: Error): string {
  const code = getErrorCode(error) ?? "";
  if (/^\d+$/.test(code)) return `answered HTTP ${code}`;
  return /^[A-Z_]+$/.test(code) ? `could not be reached (${code})` : NO_ANSWER;
}

/** Reads the W3C trace context that whoever started bmo has passed on. */
function readIncomingContext(env: Environment): Context {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(env.TRACEPARENT?.trim().toLowerCase() ?? "") ?? [];
  if (!traceId || !spanId || !flags) return ROOT_CONTEXT;
  const traceState = createTraceState(env.TRACESTATE);
  const traceFlags = Number.parseInt(flags, 16);
  return trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags, traceState, isRemote: true });
}
