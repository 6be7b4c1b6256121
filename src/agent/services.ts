import type { Session } from "../core/events.ts";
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
