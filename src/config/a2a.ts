import * as v from "valibot";
import { count, nonEmptyText, seconds, textList, textTable, url } from "./fields.ts";

export const CARD_PATH = "/.well-known/agent-card.json";
export const RPC_PATH = "/a2a";

/** In a message's metadata: the bmo servers that the work has come through. */
export const TRAIL_KEY = "bmo.trail";

/** What the sessions of A2A callers are opened by. */
export const A2A_OPENER = "a2a";

const A2aServerSettings = v.object({
  enabled: v.optional(v.boolean(), false),
  description: v.optional(nonEmptyText),
  capabilities: textList,
  public_url: v.optional(url),
  approval_timeout: v.optional(seconds),
  input_timeout: v.optional(seconds, 3600),
  max_tasks: v.optional(count, 16),
});
export type A2aServerSettings = v.InferOutput<typeof A2aServerSettings>;

const Peer = v.object({ agent_card_url: url, headers: textTable });
export type Peers = Record<string, v.InferOutput<typeof Peer>>;

/** These stand in `[options]`. */
export const A2aSettings = v.object({
  a2a: v.optional(A2aServerSettings, {}),
  mesh: v.optional(v.object({ peers: v.optional(v.record(v.string(), Peer), {}) }), {}),
});
