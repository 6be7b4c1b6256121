import * as v from "valibot";
import { textList } from "./fields.ts";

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

/** These stand in `[options]`. */
export const ContextSettings = v.object({ enable_auto_summarize: on, pruning: v.optional(Pruning, {}) });

export type ContextSettings = v.InferOutput<typeof ContextSettings>;
