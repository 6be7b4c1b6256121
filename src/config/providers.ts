import * as v from "valibot";
import { count, nonEmptyText, oneOf, seconds, textList, url } from "./fields.ts";

/** US dollars for a million tokens. */
const price = v.pipe(v.number(), v.minValue(0));

/** It becomes part of a host name or a path. */
const cloudName = v.pipe(nonEmptyText, v.regex(/^[\w.:-]+$/, "must hold only letters, digits and . : _ -"));

const ModelSettings = v.object({
  context_window: v.optional(count),
  max_output_tokens: v.optional(count),
  input_price: v.optional(price),
  output_price: v.optional(price),
  cache_read_price: v.optional(price),
  cache_write_price: v.optional(price),
});

export const ProviderSettings = v.object({
  type: v.optional(oneOf(["anthropic", "openai", "gemini", "vertex", "bedrock", "azure", "openai-compat"])),
  api_key: v.optional(v.string()),
  base_url: v.optional(url),
  headers: v.optional(v.record(nonEmptyText, v.string())),
  project: v.optional(cloudName),
  region: v.optional(cloudName),
  profile: v.optional(nonEmptyText),
  large_model_fallback: v.optional(nonEmptyText),
  first_byte_timeout: v.optional(seconds),
  idle_timeout: v.optional(seconds),
  max_retries: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(20))),
  models: v.optional(v.record(v.string(), ModelSettings), {}),
});

export type ProviderSettings = v.InferOutput<typeof ProviderSettings>;

export const RecoverySettings = v.object({
  provider_model_fallback: textList,
  max_provider_fallback_hops: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.maxValue(20)), 2),
  allow_local_last_resort: v.optional(v.boolean(), false),
  local_model: v.optional(nonEmptyText),
});

export type RecoverySettings = v.InferOutput<typeof RecoverySettings>;
