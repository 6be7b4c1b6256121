import type { Event, Events, Session, SubagentEventRef, View } from "../../core/events.ts";
import { hashesIn } from "../../core/file-state.ts";
import { costs } from "../status.ts";

const RELAYED = [
  "model.replied",
  "model.failed",
  "context.summarised",
  "child.billed",
  "permission.decided",
  "files.changed",
] as const;

type Relayed = Event<(typeof RELAYED)[number]>;

export interface ParentLink {
  parent: Session;
  child: Session;
  /** The child works in the parent's files, so that its changes are the parent's too. */
  sharesFiles: boolean;
}

const advance = (reached: Map<string, number>, { from }: { from?: SubagentEventRef }): unknown =>
  from && reached.set(from.child, from.seq);

/** How far each child's session has been copied. */
const progress: View<Map<string, number>> = {
  name: "relayProgress",
  initial: () => new Map(),
  on: { "child.billed": advance, "permission.decided": advance, "files.changed": advance },
};

/** Keeps the parent's log up with the child's, until the returned function is called. */
export function relay(bond: ParentLink): () => void {
  const { parent, child } = bond;
  let reached = child.lastSeq;
  return child.follow("now", (update) => {
    if (update.type === "delta.child") parent.publish(update);
    if (update.type === "call.started") {
      const { tool, subject } = update.data;
      parent.publish({ type: "delta.child", data: { child: child.id, tool, subject } });
    }
    if (!("seq" in update) || !RELAYED.some((type) => type === update.type)) return;
    for (const event of child.read([...RELAYED], reached, true)) {
      copy(bond, event);
      reached = event.seq;
    }
  });
}

/** Copies what a crash kept from the parent. */
export function catchUp(bond: ParentLink): void {
  const reached = bond.parent.fold(progress).get(bond.child.id) ?? 0;
  for (const event of bond.child.read([...RELAYED], reached, true)) copy(bond, event);
}

/** What the child spent, was allowed and changed counts as the parent's: for its limits, its audit and its undo. */
function copy({ parent, child, sharesFiles }: ParentLink, { type, data, seq }: Relayed): void {
  const from = { child: child.id, seq };
  if (type === "permission.decided" || type === "child.billed") {
    parent.append(type, { ...data, from });
  } else if (type === "files.changed") {
    if (sharesFiles) copyChanges(parent, { ...data, from });
  } else {
    const { usage, costUsd } = data;
    const answerer = type === "model.replied" ? data.message.origin : child.fold(costs).asked;
    const model = type === "context.summarised" ? data.model : answerer;
    parent.append("child.billed", { model, usage, costUsd, isRequest: type !== "model.failed", from });
  }
}

function copyChanges(parent: Session, changed: Events["files.changed"]): void {
  parent.atomically(() => {
    for (const hash of hashesIn([...changed.changes, ...(changed.disputed ?? [])])) parent.holdSnapshot(hash);
    // The child's own rollback is, to the parent, one more change.
    parent.append("files.changed", { ...changed, reverts: undefined });
  });
}
