// Shares out what a look at the files found among the open watches, and writes it to their sessions.
import type { Session } from "../../../../core/events.ts";
import { collectHashes, type FileChange, type FolderMove, type UnsavedChange } from "../../../../core/file-state.ts";
import { sha256 } from "../../../../core/hash.ts";
import type { Log } from "../../../../store/log.ts";
import type { Differences } from "../baseline/differences.ts";
import { type Changed, neededSnapshots } from "../capsules.ts";
import { attribute, type Contest, madeAfter, movedIn, withoutRecorded } from "./attribution.ts";
import type { SessionWatch } from "./watches.ts";

/** Each transaction is short, since every process shares the log. */
const BATCH = { snapshots: 4000, bytes: 8 * 1024 * 1024 };

/** Puts contents into a session, a batch at a time. */
export class SnapshotWriter {
  readonly session: Session;
  readonly hashes = new Set<string>();
  #waiting: Uint8Array[] = [];
  #bytes = 0;

  constructor(session: Session) {
    this.session = session;
  }

  readonly keep = (bytes: Uint8Array): string => {
    const hash = sha256(bytes);
    if (this.hashes.has(hash)) return hash;
    this.hashes.add(hash);
    this.#bytes += bytes.length;
    if (this.#waiting.push(bytes) >= BATCH.snapshots || this.#bytes >= BATCH.bytes) this.flush();
    return hash;
  };

  flush(): void {
    const waiting = this.#waiting.splice(0);
    this.#bytes = 0;
    if (waiting.length > 0)
      this.session.atomically(() => waiting.map((bytes) => this.session.putBlob(bytes, "snapshot")));
  }
}

interface Share {
  changes: FileChange[];
  disputed: FileChange[];
  unsaved: UnsavedChange[];
  moved: FolderMove[];
}

/** The event that each watch's session gets. */
export function shareOut(differences: Differences, contest: Contest): Map<SessionWatch, Changed> {
  const { overlap } = contest;
  const shares = new Map<SessionWatch, Share>();
  const shareOf = (watch: SessionWatch): Share =>
    shares.getOrInsertComputed(watch, () => ({ changes: [], disputed: [], unsaved: [], moved: [] }));

  for (const change of withoutRecorded(differences.changes, overlap)) {
    const { watches, isDisputed } = attribute(change.path, contest);
    for (const watch of watches)
      shareOf(watch)[isDisputed || watch.hasOutlivedPrompt ? "disputed" : "changes"].push(change);
  }
  for (const unsaved of differences.unsaved.filter(({ path }) => !overlap.recorded.has(path))) {
    for (const watch of attribute(unsaved.path, contest).watches) shareOf(watch).unsaved.push(unsaved);
  }
  for (const move of differences.moved.filter(({ identity }) => !overlap.moved.has(identity))) {
    const { watches, isDisputed } = attribute(move.path, contest);
    for (const watch of watches) {
      if (!isDisputed && !watch.hasOutlivedPrompt) shareOf(watch).moved.push(move);
      else if (!move.isCache) shareOf(watch).unsaved.push({ path: move.target, how: "arrived" });
    }
  }
  return new Map(Array.from(shares, ([watch, share]) => [watch, eventFor(watch, share, differences)]));
}

function eventFor(watch: SessionWatch, share: Share, differences: Differences): Changed {
  const late = new Set(watch.diedAt === undefined ? [] : madeAfter(watch.diedAt, share.changes));
  const timely = share.changes.filter((change) => !late.has(change));
  const saved = new Set(differences.changes.map(({ before }) => (before?.kind === "file" ? before.hash : undefined)));
  const created = [
    ...timely.filter(({ before, after }) => !before && !(after?.kind === "file" && saved.has(after.hash))),
    ...share.unsaved.filter(({ how }) => how === "created"),
  ].map(({ path }) => path);
  const strangers = movedIn(created, differences, watch);
  const unsaved = [
    ...share.unsaved.filter(({ path }) => !strangers.has(path)),
    ...Array.from(strangers, (path): UnsavedChange => ({ path, how: "arrived" })),
  ];
  const { disputed, moved } = share;
  const renamed = moved.flatMap(({ path, target, isCache }) => (isCache ? [] : [path, target]));
  return {
    changes: timely.filter(({ path }) => !strangers.has(path)),
    uncovered: [...new Set([...[...unsaved, ...disputed].map(({ path }) => path), ...renamed])],
    unsaved,
    moved,
    disputed,
    contested: Array.from(late, ({ path }) => path),
    besideJob: watch.hasOutlivedPrompt,
    byProgram: watch.reach !== undefined,
  };
}

/** Returns the event's position. */
export function record(session: Session, changed: Changed, writer: SnapshotWriter): number {
  const hashes = collectHashes([...changed.changes, ...(changed.disputed ?? [])]);
  return session.atomically(() => {
    for (const hash of hashes) if (session !== writer.session || !writer.hashes.has(hash)) session.holdSnapshot(hash);
    return session.append("files.changed", changed);
  });
}

/** Lets a session and those above it go of these snapshots, unless undo, redo or an open watch needs them. */
export function releaseUnneeded(log: Log, session: Session, hashes: Set<string>, watches: SessionWatch[]): boolean {
  if (hashes.size === 0) return false;
  const needed = neededSnapshots(session);
  for (const state of watches.flatMap(({ named }) => [...named.values()]))
    if (state?.kind === "file") needed.add(state.hash);
  const unneeded = [...hashes.difference(needed)];
  if (unneeded.length > 0) session.atomically(() => unneeded.map((hash) => session.releaseSnapshot(hash)));
  const parent = log.parentOf(session);
  return (parent !== undefined && releaseUnneeded(log, parent, hashes, watches)) || unneeded.length > 0;
}
