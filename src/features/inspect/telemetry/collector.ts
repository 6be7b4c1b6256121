import type { Tracer } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, type SpanExporter, TracerProvider } from "@opentelemetry/sdk-trace";
import { ATTR_SERVICE_NAME, ATTR_SERVICE_VERSION } from "@opentelemetry/semantic-conventions";
import { version } from "../../../../package.json";
import { getErrorCode } from "../../../core/errors.ts";
import { unlessAborted, withDeadline } from "../../../core/waiting.ts";

/** For one export with its retries, and so for the last one, which holds up the exit. */
const PATIENCE_MS = 2000;
const BATCH = { scheduledDelayMillis: 2000, maxExportBatchSize: 128 };
const HEADER_VARIABLES = ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"];
const NO_ANSWER = "did not take them in time";

export interface Destination {
  endpoint: string;
  headers: Record<string, string>;
}

/** Where spans go, in batches and in the background. */
export class Collector {
  readonly tracer: Tracer;
  /** Why spans were first lost. It quotes neither the collector nor the secret parts of its address. */
  fault: string | undefined;
  readonly #origin: string;
  readonly #provider: TracerProvider;

  constructor(destination: Destination) {
    const otlp = exporterFor(destination);
    const exporter: SpanExporter = {
      export: (spans, done) =>
        otlp.export(spans, (result) => {
          if (result.error) this.#fail(reasonFor(result.error));
          done(result);
        }),
      shutdown: () => otlp.shutdown(),
    };
    const resource = defaultResource()
      .merge(resourceFromAttributes({ [ATTR_SERVICE_NAME]: "bmo", [ATTR_SERVICE_VERSION]: version }))
      .merge(detectResources({ detectors: [envDetector] }));
    this.#origin = new URL(destination.endpoint).origin;
    this.#provider = new TracerProvider({ resource, spanProcessors: [new BatchSpanProcessor({ exporter, ...BATCH })] });
    this.tracer = this.#provider.getTracer("bmo", version);
  }

  /** Sends what is left, or gives up. */
  async close(): Promise<void> {
    await withDeadline(PATIENCE_MS / 1000, NO_ANSWER, undefined, ({ signal }) =>
      unlessAborted(this.#provider.shutdown(), signal),
    ).catch(() => this.#fail(NO_ANSWER));
  }

  #fail(reason: string): void {
    this.fault ??= `${this.#origin} ${reason}`;
  }
}

function exporterFor({ endpoint, headers }: Destination): OTLPTraceExporter {
  const url = new URL(endpoint);
  url.pathname = url.pathname.replace(/(\/v1\/traces)?\/*$/, "/v1/traces");
  // The exporter cannot be told to ignore these, and they may hold the key to some other collector.
  const hidden = Object.entries(process.env).filter(([name]) => HEADER_VARIABLES.includes(name));
  for (const [name] of hidden) delete process.env[name];
  try {
    return new OTLPTraceExporter({ url: url.href, headers, timeoutMillis: PATIENCE_MS });
  } finally {
    for (const [name, value] of hidden) process.env[name] = value;
  }
}

function reasonFor(error: Error): string {
  const code = getErrorCode(error) ?? "";
  if (/^\d+$/.test(code)) return `answered HTTP ${code}`;
  return /^[A-Z_]+$/.test(code) ? `could not be reached (${code})` : NO_ANSWER;
}
