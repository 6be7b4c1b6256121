// The settings for being an A2A peer, and for the peers that tasks go to.
import * as v from "valibot";
import { count, nonEmptyText, seconds, textList, textTable, url } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import type { A2aServerSettings } from "../../../core/a2a.ts";

const Server = v.object({
  enabled: v.optional(v.boolean(), false),
  description: v.optional(nonEmptyText),
  capabilities: textList,
  public_url: v.optional(url),
  approval_timeout: v.optional(seconds),
  input_timeout: v.optional(seconds, 3600),
  max_tasks: v.optional(count, 16),
});

const Peer = v.object({ agent_card_url: url, headers: textTable });
export type Peers = Record<string, v.InferOutput<typeof Peer>>;

export const a2aServerSetting = defineSetting<A2aServerSettings>({
  key: "options.a2a",
  schema: v.optional(Server, {}),
});

export const peersSetting = defineSetting({
  key: "options.mesh.peers",
  schema: v.optional(v.record(v.string(), Peer), {}),
  traits: { "options.mesh.peers.*.headers": ["mayBeUnset"] },
});
