// The settings that turn traces on and say where they go.
import * as v from "valibot";
import { url } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";

const headerValue = v.pipe(v.string(), v.trim(), v.regex(/^[ -~]*$/, "must be one line of ASCII text"));

const OtelSettings = v.object({
  enabled: v.optional(v.boolean(), false),
  endpoint: v.optional(url),
  headers: v.optional(v.record(v.string(), headerValue), {}),
  capture_content: v.optional(v.boolean(), false),
});

export const TelemetrySettings = v.object({ otel: v.optional(OtelSettings, {}) });
export type TelemetrySettings = v.InferOutput<typeof TelemetrySettings>;

export const telemetrySetting = defineSetting({ key: "options.telemetry", schema: v.optional(TelemetrySettings, {}) });
