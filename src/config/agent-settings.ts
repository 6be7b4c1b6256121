// The schemas of the agent's own settings: its context, its providers, encodings and the built-in agents.
import * as v from "valibot";
import { CHARSET_ADVICE, isCharset } from "../core/charset.ts";
import { toExactGlob } from "../core/paths.ts";
import { count, nonEmptyText, oneOf, seconds, textList, url } from "./fields.ts";
import { isUnder, type Setting, type Table } from "./settings.ts";

const on = v.optional(v.boolean(), true);

const Pruning = v.object({
  enabled: on,
  dedup_by_signature: on,
  supersede_writes: on,
  purge_errors: on,
  turn_protection_turns: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0)), 3),
  protected_tools: textList,
  protected_file_patterns: textList,
});

/** These settings stand in `[options]`. */
export const ContextSettings = v.object({ enable_auto_summarize: on, pruning: v.optional(Pruning, {}) });

export type ContextSettings = v.InferOutput<typeof ContextSettings>;

/** A price is in US dollars for a million tokens. */
const price = v.pipe(v.number(), v.minValue(0));

/** Such a name becomes part of a host name or a path. */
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

/** Each path pattern has the encoding of the files that it matches. */
export const EncodingSettings = v.record(v.string(), v.pipe(nonEmptyText, v.check(isCharset, CHARSET_ADVICE)));

/** A project's pattern holds from the folder of its file, given from the root, and never outside the project. */
export function anchorEncoding(setting: Setting, folder: string): Setting {
  const [, , pattern, ...deeper] = setting.path;
  if (!isUnder(setting.path, "options.encodings") || !pattern) return setting;
  if (!folder && !/^([\\/~]|\w:)/.test(pattern)) return setting;
  const prefix = toExactGlob(folder) || ".";
  const below = /\/./.test(pattern) ? pattern.replace(/^\.?\//, "") : `**/${pattern}`;
  return { ...setting, path: ["options", "encodings", `${prefix}/${below}`, ...deeper] };
}

/** These agents exist without any configuration, as the lowest layer of it. */
export const BUILT_IN_AGENTS: Table = {
  coder: { description: "Reads, changes and tests code" },
  task: {
    description: "Read-only research",
    prompt: "You research and report. Change nothing. Answer with what you found, citing paths and lines.",
    tools: { allowed: ["view", "search"] },
  },
};
