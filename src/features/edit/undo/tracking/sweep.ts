// A sweep compares the files with their last known state, and records the differences for the open watches. It also
// covers named paths that the baseline lacks: outside the workspace, on another machine, or too large to copy.
import { dirname, join } from "node:path";
import type { Session } from "../../../../core/events.ts";
import { collectHashes, type FileState, isSameInFull, isSameState } from "../../../../core/file-state.ts";
import { formatSize } from "../../../../core/format.ts";
import { sha256 } from "../../../../core/hash.ts";
import type { Log } from "../../../../store/log.ts";
import { hasCacheMarker, isCacheFile, isCacheFolder } from "../../../../workspace/caches.ts";
import { MAX_SNAPSHOT_BYTES, readNode, toFileState } from "../../../../workspace/nodes.ts";
import type { Workspace } from "../../../../workspace/workspace.ts";
import { createDifferences, type Differences, type KeepContent } from "../baseline/baseline.ts";
import { collectNeededHashes, type FilesChanged, findCurrentCapsule } from "../capsules.ts";
import { attributeAll, type OverlapFinder } from "./attribution.ts";
import type { BaselineManager } from "./baselines.ts";
import type { SavedPath, SessionWatch, Watch, WatchTarget } from "./watches.ts";

/** Each transaction is short, since every process shares the log. */
const BATCH = { snapshots: 4000, bytes: 8 * 1024 * 1024 };

/** At most this much is saved of one named folder. */
const LIMITS = { entries: 10_000, bytes: 512 * 1024 * 1024 };

interface SweepOptions {
  workspace: Workspace;
  log: Log;
  /** This is absent where the workspace as a whole is not watched. */
  baselines: BaselineManager | undefined;
  overlaps: OverlapFinder;
  watches: SessionWatch[];
  /** Says whether a file tool is writing this path, and so will record it itself. */
  isBeingEdited(path: string): boolean;
}

type Listing = { paths: string[] } | { obstacle: string };

/** Records what has changed since the last sweep. Returns whether any snapshot was released. */
export async function sweepWatches(options: SweepOptions): Promise<boolean> {
  const { workspace, log, baselines, overlaps, watches, isBeingEdited } = options;
  const seenMark = log.mark();
  const [first] = watches;
  if (!first) {
    await baselines?.catchUp();
    overlaps.advance(seenMark);
    return false;
  }
  const writer = new SnapshotWriter(first.session);
  let hasReleased = false;

  async function recordAll(inTree: Differences): Promise<void> {
    let all = inTree;
    for (const watch of watches.filter(({ named }) => named.size > 0)) {
      all = mergeDifferences(all, await compareNamed(workspace, watch, writer.keep));
    }
    writer.flush();
    if (all.changes.length + all.unsaved.length + all.moved.length === 0) return overlaps.advance(seenMark);

    const settled = { ...all, changes: all.changes.filter(({ path }) => !isBeingEdited(path)) };
    const overlap = overlaps.findOverlap(seenMark, watches);
    const shares = attributeAll(settled, { local: watches, overlap, root: workspace.root, log });
    // What an earlier command replaced at these paths is now two commands back, where no rollback reaches.
    const outdated = [...shares].flatMap(([{ session }, { changes }]) => {
      const destroyed = findCurrentCapsule(session)?.destroyed;
      return changes.flatMap(({ path }) => destroyed?.get(path) ?? []);
    });
    const records = Array.from(shares, ([{ session, unreported }, changed]) => {
      unreported.push(changed);
      return { session: session.id, seq: appendChanges(session, changed, writer) };
    });
    overlaps.advance(seenMark, records);
    const hashes = collectHashes(outdated, collectHashes(all.changes)).union(writer.hashes);
    for (const session of new Set([writer.session, ...shares.keys().map((watch) => watch.session)])) {
      hasReleased = releaseUnneeded(log, session, hashes, watches) || hasReleased;
    }
  }

  await (baselines ? baselines.compare({ keep: writer.keep, record: recordAll }) : recordAll(createDifferences()));
  return hasReleased;
}

/** Adds the differences at named paths where the baseline found none, or had no copy. */
function mergeDifferences(known: Differences, named: Differences): Differences {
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

/** Appends the event, with a hold on its snapshots, and returns its position. */
function appendChanges(session: Session, changed: FilesChanged, writer: SnapshotWriter): number {
  const hashes = collectHashes([...changed.changes, ...(changed.disputed ?? [])]);
  return session.atomically(() => {
    for (const hash of hashes) if (session !== writer.session || !writer.hashes.has(hash)) session.holdSnapshot(hash);
    return session.append("files.changed", changed);
  });
}

/** Releases these snapshots in a session and its ancestors, unless undo, redo or an open watch needs them. */
export function releaseUnneeded(log: Log, session: Session, hashes: Set<string>, watches: SessionWatch[]): boolean {
  if (hashes.size === 0) return false;
  const needed = collectNeededHashes(session);
  for (const state of watches.flatMap(({ named }) => [...named.values()]))
    if (state?.kind === "file") needed.add(state.hash);
  const unneeded = [...hashes.difference(needed)];
  if (unneeded.length > 0) session.atomically(() => unneeded.map((hash) => session.releaseSnapshot(hash)));
  const parent = log.findParent(session);
  return (parent !== undefined && releaseUnneeded(log, parent, hashes, watches)) || unneeded.length > 0;
}

/** Lists a target's paths, without caches, or says why they cannot all be saved. It reads no content. */
export async function listTarget({ files }: Workspace, target: WatchTarget, signal?: AbortSignal): Promise<Listing> {
  const pending = [target.path];
  const paths: string[] = [];
  let bytes = 0;
  for (const path of pending) {
    signal?.throwIfAborted();
    const found = await files.inspect(path).catch(() => undefined);
    if (found?.kind === "other") continue;
    const entries = found?.kind === "folder" && target.isWhole ? await files.list(path).catch(() => undefined) : [];
    if (!entries) return { obstacle: "a folder in it cannot be read" };
    if (hasCacheMarker(entries.map(({ name }) => name))) continue;
    paths.push(path);
    for (const { name, kind } of entries) {
      if (!(kind === "folder" ? isCacheFolder(name) : isCacheFile(name))) pending.push(join(path, name));
    }
    const size = found?.kind === "file" ? found.size : 0;
    bytes += size;
    if (size > MAX_SNAPSHOT_BYTES) return { obstacle: `a file is over ${formatSize(MAX_SNAPSHOT_BYTES)}` };
    if (bytes > LIMITS.bytes) return { obstacle: `it holds over ${formatSize(LIMITS.bytes)}` };
    if (pending.length > LIMITS.entries) return { obstacle: `it holds over ${LIMITS.entries} files` };
  }
  return { paths };
}

/** Saves what stands at a target. `known` has states whose content need not be kept again. */
export async function saveTarget(
  workspace: Workspace,
  target: WatchTarget,
  keep: KeepContent,
  { signal, known }: { signal?: AbortSignal; known?: Watch["named"] },
): Promise<SavedPath[]> {
  const listing = await listTarget(workspace, target, signal);
  if ("obstacle" in listing) return [{ path: target.path }];
  const named: SavedPath[] = [];
  for (const path of listing.paths) {
    signal?.throwIfAborted();
    const node = await readNode(workspace, path, MAX_SNAPSHOT_BYTES).catch(() => undefined);
    const state = node === undefined ? undefined : toFileState(node);
    if (node?.kind === "file" && !isSameState(known?.get(path) ?? null, state ?? null)) keep(node.bytes);
    named.push({ path, state });
  }
  return named;
}

/** `mkdir -p` makes the folders above its target too, so the topmost missing one stands for it. */
export async function widenTarget({ files }: Workspace, target: WatchTarget): Promise<WatchTarget> {
  const isMissing = async (path: string): Promise<boolean> => !(await files.inspect(path).catch(() => true));
  let { path } = target;
  while (path !== dirname(path) && (await isMissing(dirname(path)))) path = dirname(path);
  return path === target.path ? target : { ...target, path, isWhole: true };
}

/** Finds what has changed at a watch's named paths. The watch then goes on from how they are now. */
async function compareNamed(workspace: Workspace, watch: Watch, keep: KeepContent): Promise<Differences> {
  const found = createDifferences();
  const now = new Map<string, FileState | undefined>();
  for (const target of watch.targets.values().filter((each) => each.isSavedByName)) {
    for (const { path, state } of await saveTarget(workspace, target, keep, { known: watch.named }))
      now.set(path, state);
  }
  const findState = (states: Watch["named"], path: string): FileState | undefined => {
    if (states.has(path)) return states.get(path);
    // Of what lies in a folder that could not be saved, nothing is known.
    return path === dirname(path) || findState(states, dirname(path)) !== undefined ? null : undefined;
  };
  for (const path of new Set([...watch.named.keys(), ...now.keys()])) {
    const [before, after] = [findState(watch.named, path), findState(now, path)];
    if (before !== undefined && after !== undefined) {
      if (!isSameInFull(before, after)) found.changes.push({ path, before, after });
    } else if (watch.targets.has(path) || (watch.named.has(path) && before === undefined && after === null)) {
      found.unsaved.push({ path, how: before === null ? "created" : after === null ? "deleted" : "changed" });
    }
  }
  watch.named = now;
  return found;
}
