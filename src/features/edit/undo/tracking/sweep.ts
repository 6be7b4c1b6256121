// One look at the files on behalf of the watches that are open, from the comparison to the records.
import { collectHashes } from "../../../../core/file-state.ts";
import type { Log } from "../../../../store/log.ts";
import type { Workspace } from "../../../../workspace/workspace.ts";
import { type Differences, noDifferences } from "../baseline/differences.ts";
import { capsuleOf } from "../capsules.ts";
import { compareNamed } from "./named.ts";
import type { Neighbours } from "./neighbours.ts";
import { record, releaseUnneeded, SnapshotWriter, shareOut } from "./record.ts";
import type { Snapshots } from "./snapshots.ts";
import type { SessionWatch } from "./watches.ts";

export interface Sweep {
  workspace: Workspace;
  log: Log;
  /** Absent where the workspace as a whole is not watched. */
  snapshots: Snapshots | undefined;
  neighbours: Neighbours;
  watches: SessionWatch[];
  /** Whether a file tool is writing this path, and so will record it itself. */
  isBeingEdited(path: string): boolean;
}

/** Records what has changed since the last look. Returns whether any snapshot was let go. */
export async function sweep({
  workspace,
  log,
  snapshots,
  neighbours,
  watches,
  isBeingEdited,
}: Sweep): Promise<boolean> {
  const seenMark = log.mark();
  const [first] = watches;
  if (!first) {
    await snapshots?.catchUp();
    neighbours.advance(seenMark);
    return false;
  }
  const writer = new SnapshotWriter(first.session);
  let hasReleased = false;

  async function recordAll(inTree: Differences): Promise<void> {
    let all = inTree;
    for (const watch of watches.filter(({ named }) => named.size > 0)) {
      all = merge(all, await compareNamed(workspace, watch, writer.keep));
    }
    writer.flush();
    if (all.changes.length + all.unsaved.length + all.moved.length === 0) return neighbours.advance(seenMark);

    const settled = { ...all, changes: all.changes.filter(({ path }) => !isBeingEdited(path)) };
    const overlap = neighbours.overlapAt(seenMark, watches);
    const shares = shareOut(settled, { local: watches, overlap, root: workspace.root, topOf: (of) => log.topOf(of) });
    // What an earlier command replaced at these paths is now two commands back, where no rollback reaches.
    const outdated = [...shares].flatMap(([{ session }, { changes }]) => {
      const destroyed = capsuleOf(session)?.destroyed;
      return changes.flatMap(({ path }) => destroyed?.get(path) ?? []);
    });
    const records = Array.from(shares, ([{ session, untold }, changed]) => {
      untold.push(changed);
      return { session: session.id, seq: record(session, changed, writer) };
    });
    neighbours.advance(seenMark, records);
    const hashes = collectHashes(outdated, collectHashes(all.changes)).union(writer.hashes);
    for (const session of new Set([writer.session, ...shares.keys().map((watch) => watch.session)])) {
      hasReleased = releaseUnneeded(log, session, hashes, watches) || hasReleased;
    }
  }

  await (snapshots ? snapshots.compare({ keep: writer.keep, record: recordAll }) : recordAll(noDifferences()));
  return hasReleased;
}

/** What was saved by name fills in where the baseline has no word, or had no copy. */
function merge(known: Differences, named: Differences): Differences {
  const settled = new Set([
    ...known.changes.map(({ path }) => path),
    ...known.moved.flatMap(({ path, target }) => [path, target]),
  ]);
  const changes = named.changes.filter(({ path }) => !settled.has(path));
  for (const { path } of changes) settled.add(path);
  const unsaved = new Map([...named.unsaved, ...known.unsaved].map((each) => [each.path, each]));
  return {
    ...known,
    changes: [...known.changes, ...changes],
    unsaved: [...unsaved.values()].filter(({ path }) => !settled.has(path)),
  };
}
