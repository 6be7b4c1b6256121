// The A2A feature, which delegates, and the HTTP server, which is a peer, agree on these names.
export const CARD_PATH = "/.well-known/agent-card.json";
export const RPC_PATH = "/a2a";

/** Under this key, a message's metadata lists the bmo servers that the work has come through. */
export const TRAIL_KEY = "bmo.trail";

/** A session that an A2A caller began has this as its `opened_by`. */
export const A2A_OPENER = "a2a";

/** These are the settings of `[options.a2a]`. Times are in seconds. */
export interface A2aServerSettings {
  enabled: boolean;
  description?: string;
  capabilities: string[];
  public_url?: string;
  approval_timeout?: number;
  input_timeout: number;
  max_tasks: number;
}
