// Records what the commands that a crash cut off had changed, by the store that their process left behind.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Session } from "../../../../core/events.ts";
import { SessionBusy } from "../../../../store/session.ts";
import type { Heartbeats } from "./heartbeats.ts";
import { Neighbours } from "./neighbours.ts";
import { Snapshots } from "./snapshots.ts";
import { sweep } from "./sweep.ts";
import type { TrackerParts } from "./tracker.ts";
import { openWatches, type SessionWatch } from "./watches.ts";

/**
 * Closes the watches of the workspace's crashed sessions, and of `held`, whose lease the caller has. Returns how many
 * changes that one had made.
 */
export async function recoverCrashed(parts: TrackerParts, heartbeats: Heartbeats, held?: Session): Promise<number> {
  const sessions = held ? [held] : [];
  using leases = new DisposableStack();
  for (const session of parts.log.unfinished(parts.workspace.root)) {
    if (session.isHeld || session.fold(openWatches).size === 0) continue;
    try {
      leases.defer(session.hold());
      sessions.push(session);
    } catch (error) {
      if (!(error instanceof SessionBusy)) throw error;
    }
  }
  const watches = sessions.flatMap((session) =>
    Array.from(session.fold(openWatches).values(), (watch): SessionWatch => {
      return { ...watch, session, untold: [], diedAt: heartbeats.timeOfDeath(session, watch.lastAt) };
    }),
  );
  for (const [store, group] of Map.groupBy(watches, (watch) => watch.store)) await recoverGroup(parts, store, group);
  for (const session of sessions) heartbeats.forget(session);
  return watches.flatMap(({ session, untold }) => (session === held ? untold : [])).flatMap((each) => each.changes)
    .length;
}

async function recoverGroup(parts: TrackerParts, store: string | undefined, watches: SessionWatch[]): Promise<void> {
  const { log, workspace, snapshotFolder, whyUnwatched } = parts;
  const names = store && existsSync(join(snapshotFolder, store)) ? [store] : [];
  const snapshots = whyUnwatched ? undefined : new Snapshots(parts, () => names);
  const neighbours = new Neighbours(log, workspace.root, Math.min(...watches.map(({ mark = log.mark() }) => mark)));
  try {
    await sweep({ workspace, log, snapshots, neighbours, watches, isBeingEdited: () => false });
  } finally {
    snapshots?.close();
  }
  for (const { session, callId } of watches) session.append("watch.closed", { callId });
}
