import type { A2aServerSettings } from "../config/a2a.ts";
import type { Session } from "../core/events.ts";
import type { Choice } from "../core/words.ts";
import type { ProviderOffer } from "../providers/status.ts";
import type { SessionRow } from "../store/log.ts";
/** A crash left this file in a state that repair cannot account for. */
export interface UnresolvedWrite {
  path: string;
  diff: string;
}

/** Deals with what a repair has left to the user. Both methods are used under the session's lease. */
export interface Reconciler {
  unresolved(session: Session): Promise<UnresolvedWrite[]>;
  /** Accepts the files as they are now. */
  reconcile(session: Session): void;
}

/** Front ends call these operations of their own accord. Each id is listed with what its operation gives. */
export interface OperationOutputs {
  trustProject: unknown;
  connectProvider: ProviderSetUp;
  explainScript: unknown;
  createSession: unknown;
  listSessions: SessionRow[];
  renameSession: SessionRow;
  deleteSession: unknown;
  mode: unknown;
  model: unknown;
  effort: unknown;
  a2aSettings: A2aServerSettings;
  createA2aContext: { id: string };
}

export type OperationId = keyof OperationOutputs;

/** The first run's guide reads this in the output of `bmo config connect`. */
export interface ProviderSetUp {
  has_model?: boolean;
  offers?: ProviderOffer[];
  /** These are the server's models, if one has yet to be chosen. */
  models?: Choice[];
}
