// Sends each run as an OpenTelemetry trace, if the config asks for that.
import * as v from "valibot";
import { type AgentRuntime, defineFeature, type Feature, type Run } from "../../../agent/index.ts";
import { url } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import type { Tracing } from "./tracing.ts";

const headerValue = v.pipe(v.string(), v.trim(), v.regex(/^[ -~]*$/, "must be one line of ASCII text"));

const OtelSettings = v.object({
  enabled: v.optional(v.boolean(), false),
  endpoint: v.optional(url),
  headers: v.optional(v.record(v.string(), headerValue), {}),
  capture_content: v.optional(v.boolean(), false),
});

const telemetrySetting = defineSetting({
  key: "options.telemetry",
  schema: v.optional(v.object({ otel: v.optional(OtelSettings, {}) }), {}),
});

export const telemetryFeature = defineFeature({
  name: "telemetry",
  scope: "project",
  settings: [telemetrySetting],
  create,
});

function create({ config, log, options: { env } }: AgentRuntime): Feature {
  const { enabled, endpoint, headers, capture_content: capturesContent } = telemetrySetting.read(config).otel;
  if (!enabled) return {};
  let opening: Promise<Tracing> | undefined;
  let hasWarned = false;

  async function trace({ session }: Run): Promise<Tracing | undefined> {
    if (!endpoint) return undefined;
    opening ??= import("./tracing.ts").then(({ Tracing }) => new Tracing({ endpoint, headers, capturesContent }, env));
    const tracing = await opening;
    tracing.follow(session, log.find(session.id)?.openedBy);
    return tracing;
  }

  function warnOnce(fault: string | undefined, warn: (text: string) => void): void {
    if (!fault || hasWarned) return;
    hasWarned = true;
    warn(`Traces are not being delivered: ${fault}. Check [options.telemetry.otel] in the config.`);
  }

  return {
    async beforeRun(run) {
      await trace(run);
    },
    async afterRun(run) {
      // A run without a prompt, or one that a hook stopped at once, is traced from here.
      const tracing = await trace(run);
      warnOnce(tracing ? tracing.fault : "there is no endpoint", (text) =>
        run.session.append("warning.raised", { text }),
      );
    },
    async close() {
      const tracing = await opening;
      await tracing?.close();
      // By now nobody follows a session.
      warnOnce(tracing?.fault, (text) => process.stderr.write(`warning: ${text}\n`));
    },
  };
}
