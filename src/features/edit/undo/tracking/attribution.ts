// A sweep shows what differs, and not who did it. This file decides which watch each difference belongs to, given what
// other sessions and processes have recorded meanwhile.
import { dirname } from "node:path";
import {
  type FileChange,
  type FileState,
  type FolderMove,
  isSameInFull,
  type UnsavedChange,
} from "../../../../core/file-state.ts";
import type { Log } from "../../../../store/log.ts";
import { isBelowAny } from "../../../../workspace/paths.ts";
import type { Differences } from "../baseline/baseline.ts";
import type { FilesChanged } from "../capsules.ts";
import { readStats } from "../disk.ts";
import { openWatches, type SessionWatch, type Watch } from "./watches.ts";

/** These rank the claims to a path. The lowest wins, and a folder that is named counts by how far above it lies. */
const CLAIM = { named: 0, aboveNamed: 0.5, program: 1000, earlierJob: 2000, none: Number.POSITIVE_INFINITY };
/** File times lag the clock by up to a tick. */
const TICK_MS = 20;

interface Attribution {
  /** This has one watch for each session that must record the change. */
  watches: SessionWatch[];
  isDisputed: boolean;
}

interface Claimants {
  local: SessionWatch[];
  overlap: Overlap;
  root: string;
  log: Log;
}

interface Share {
  changes: FileChange[];
  disputed: FileChange[];
  unsaved: UnsavedChange[];
  moved: FolderMove[];
}

interface Overlap {
  /** This has the state in which each path was last recorded since the previous sweep. */
  recorded: Map<string, FileState>;
  /** These are the identities of what was recorded as renamed. */
  moved: Set<string>;
  /** These paths have been recorded since this sweep began, so what it saw of them is out of date. */
  overtaken: Set<string>;
  /** Commands that have ended meanwhile could not be shown to have changed these paths, or to have left them alone. */
  disputed: Set<string>;
  /** These watches are open in other processes. */
  foreignWatches: Watch[];
}

/** Shares the differences out among the watches, and builds the event that each one's session gets. */
export function attributeAll(differences: Differences, claimants: Claimants): Map<SessionWatch, FilesChanged> {
  const { overlap } = claimants;
  const shares = new Map<SessionWatch, Share>();
  const getShare = (watch: SessionWatch): Share =>
    shares.getOrInsertComputed(watch, () => ({ changes: [], disputed: [], unsaved: [], moved: [] }));

  for (const change of dropRecorded(differences.changes, overlap)) {
    const { watches, isDisputed } = attributePath(change.path, claimants);
    for (const watch of watches)
      getShare(watch)[isDisputed || watch.hasOutlivedPrompt ? "disputed" : "changes"].push(change);
  }
  for (const unsaved of differences.unsaved.filter(({ path }) => !overlap.recorded.has(path))) {
    for (const watch of attributePath(unsaved.path, claimants).watches) getShare(watch).unsaved.push(unsaved);
  }
  for (const move of differences.moved.filter(({ identity }) => !overlap.moved.has(identity))) {
    const { watches, isDisputed } = attributePath(move.path, claimants);
    for (const watch of watches) {
      if (!isDisputed && !watch.hasOutlivedPrompt) getShare(watch).moved.push(move);
      else if (!move.isCache) getShare(watch).unsaved.push({ path: move.target, how: "arrived" });
    }
  }
  return new Map(Array.from(shares, ([watch, share]) => [watch, toEvent(watch, share, differences)]));
}

function toEvent(watch: SessionWatch, share: Share, differences: Differences): FilesChanged {
  const late = new Set(watch.diedAt === undefined ? [] : findMadeAfter(watch.diedAt, share.changes));
  const timely = share.changes.filter((change) => !late.has(change));
  const saved = new Set(differences.changes.map(({ before }) => (before?.kind === "file" ? before.hash : undefined)));
  const created = [
    ...timely.filter(({ before, after }) => !before && !(after?.kind === "file" && saved.has(after.hash))),
    ...share.unsaved.filter(({ how }) => how === "created"),
  ].map(({ path }) => path);
  const movedIn = findMovedIn(created, differences, watch);
  const unsaved = [
    ...share.unsaved.filter(({ path }) => !movedIn.has(path)),
    ...Array.from(movedIn, (path): UnsavedChange => ({ path, how: "arrived" })),
  ];
  const { disputed, moved } = share;
  const renamed = moved.flatMap(({ path, target, isCache }) => (isCache ? [] : [path, target]));
  return {
    changes: timely.filter(({ path }) => !movedIn.has(path)),
    uncovered: [...new Set([...[...unsaved, ...disputed].map(({ path }) => path), ...renamed])],
    unsaved,
    moved,
    disputed,
    contested: Array.from(late, ({ path }) => path),
    besideJob: watch.hasOutlivedPrompt,
    byProgram: watch.reach !== undefined,
  };
}

/** The change belongs to the strongest claim. Where several sessions have that, it is disputed. */
function attributePath(path: string, { local, overlap, root, log }: Claimants): Attribution {
  const claims = local.map((watch) => ({ watch, claim: rankClaim(watch, path, watch.hasOutlivedPrompt) }));
  const foreignClaims = overlap.foreignWatches.map((foreign) => {
    const claim = rankClaim(foreign, path);
    const isOutOfReach = claim === CLAIM.program && (foreign.reach !== root || hasChangedBefore(path, foreign.clock));
    return isOutOfReach ? CLAIM.none : claim;
  });
  const isContested = overlap.disputed.has(path);
  const strongest = Math.min(...claims.map(({ claim }) => claim), ...(isContested ? [] : foreignClaims));
  const strongestClaims = claims.filter(({ claim }) => claim === strongest && claim !== CLAIM.none);
  // A session and its sub-agents share one undo, so nothing is disputed among them.
  const winners = new Map(strongestClaims.map(({ watch }) => [log.findTopmost(watch.session).id, watch]));
  return {
    watches: [...winners.values()],
    isDisputed: isContested || winners.size > 1 || foreignClaims.includes(strongest),
  };
}

function rankClaim({ targets, above, reach }: Watch, path: string, isEarlierJob: boolean = false): number {
  if (targets.has(path)) return CLAIM.named;
  if (above.has(path)) return CLAIM.aboveNamed;
  for (let [folder, depth] = [dirname(path), 1]; targets.size > 0 && folder !== dirname(folder); depth++) {
    if (targets.get(folder)?.isWhole) return depth;
    folder = dirname(folder);
  }
  const isBackup = (target: string): boolean => path.startsWith(target) && dirname(path) === dirname(target);
  if (reach === undefined && !targets.keys().some(isBackup)) return CLAIM.none;
  return isEarlierJob ? CLAIM.earlierJob : CLAIM.program;
}

/** Says whether a path had changed by this time of the file system's clock. A deletion goes by its folder's time. */
function hasChangedBefore(path: string, clock: number | undefined): boolean {
  const stats = readStats(path);
  if (!stats && path !== dirname(path)) return hasChangedBefore(dirname(path), clock);
  return (stats?.ctimeMs ?? 0) <= (clock ?? -1);
}

/** Makes each change go on from what was last recorded of its path, and drops those that are on record already. */
function dropRecorded(changes: FileChange[], { recorded, overtaken }: Overlap): FileChange[] {
  return changes
    .map((change) => (recorded.has(change.path) ? { ...change, before: recorded.get(change.path) ?? null } : change))
    .filter(({ path, before, after }) => !overtaken.has(path) && !isSameInFull(before, after));
}

/** Finds new files that are older than the prompt. They came from out of sight, and may be the only copy. */
function findMovedIn(paths: string[], { inodes }: Differences, watch: Watch): Set<string> {
  const arrivals = paths.flatMap((path) => {
    const stats = readStats(path);
    return stats ? [{ path, stats }] : [];
  });
  // The file system has a clock of its own. If all this seems older than the command, that clock is behind.
  const latest = arrivals.reduce((time, { stats }) => Math.max(time, stats.ctimeMs), 0);
  const lag = latest < watch.startedAt - TICK_MS ? Date.now() - latest : 0;
  const earlier = (watch.promptAt ?? watch.startedAt) - lag - TICK_MS;

  const movedIn = arrivals.filter(({ stats }) => {
    if (!stats.isFile() || stats.nlink > 1 || inodes.has(stats.ino)) return false;
    // Between disks, `mv` makes a new file with the old one's time.
    return (stats.birthtimeMs > 0 && stats.birthtimeMs < earlier) || (watch.moves && stats.mtimeMs < earlier);
  });
  return new Set(movedIn.map(({ path }) => path));
}

/**
 * Finds what was made or changed after bmo had died. A moved folder takes its content along. A deletion has no time,
 * and stays the command's: to bring a file back destroys nothing.
 */
function findMadeAfter(diedAt: number, changes: FileChange[]): FileChange[] {
  const late = changes.filter(({ path, after }) => after && (readStats(path)?.ctimeMs ?? 0) > diedAt);
  const lateFolders = new Set(
    late.filter(({ before, after }) => !before && after?.kind === "folder").map(({ path }) => path),
  );
  return [...new Set([...late, ...changes.filter(({ path }) => isBelowAny(lateFolders, path))])];
}

/** Follows what the rest of the log says of a tree: the changes recorded meanwhile, and other processes' watches. */
export class OverlapFinder {
  readonly #log: Log;
  /** These sessions may have a watch open. */
  readonly #sessions: Set<string>;
  /** This process appended these events in the last sweep. Each is given as its session and position. */
  readonly #own = new Set<string>();
  #mark: number;
  #watchMark: number;

  constructor(log: Log, root: string, mark: number = log.mark()) {
    this.#log = log;
    this.#mark = mark;
    this.#watchMark = mark;
    this.#sessions = new Set(log.running(root).map(({ id }) => id));
  }

  /** Notes that the tree has been swept as of this mark, and that `records` were made of what was found. */
  advance(mark: number, records: { session: string; seq: number }[] = []): void {
    this.#mark = mark;
    this.#own.clear();
    for (const { session, seq } of records) this.#own.add(`${session} ${seq}`);
  }

  findOverlap(seenMark: number, local: SessionWatch[]): Overlap {
    const foreignWatches = this.#listForeignWatches(local);
    const overlap = { recorded: new Map<string, FileState>(), moved: new Set<string>(), disputed: new Set<string>() };
    for (const { changes, disputed = [], moved = [], besideJob } of this.#readChangesSince(this.#mark)) {
      for (const { path, after } of changes) overlap.recorded.set(path, after);
      for (const { identity } of moved) overlap.moved.add(identity);
      for (const { path } of besideJob ? [] : disputed) overlap.disputed.add(path);
    }
    const overtaken = this.#readChangesSince(seenMark).flatMap(({ changes }) => changes.map(({ path }) => path));
    return { ...overlap, foreignWatches, overtaken: new Set(overtaken) };
  }

  #listForeignWatches(local: SessionWatch[]): Watch[] {
    const mark = this.#log.mark();
    for (const { session } of this.#log.activeSince(this.#watchMark, "watch.opened")) this.#sessions.add(session);
    this.#watchMark = mark;
    for (const { session, hasOutlivedPrompt } of local) if (!hasOutlivedPrompt) this.#sessions.delete(session.id);
    return [...this.#sessions].flatMap((id) => {
      const session = this.#log.find(id);
      const watches = session?.isHeld ? [...session.fold(openWatches).values()] : [];
      if (watches.length === 0) this.#sessions.delete(id);
      return watches;
    });
  }

  /** A sub-agent's records are copied to its parent, and count once. */
  #readChangesSince(mark: number): FilesChanged[] {
    const log = this.#log;
    return log
      .activeSince(mark, "files.changed")
      .flatMap(({ session, after }) => {
        let seq = after;
        while (this.#own.has(`${session} ${seq + 1}`)) seq++;
        return [...(log.find(session)?.read(["files.changed"], seq, true) ?? [])];
      })
      .filter(({ session_id, seq, data }) => !data.from && !this.#own.has(`${session_id} ${seq}`))
      .map(({ session_id, seq, data }) => ({ data, position: log.findPosition(session_id, seq) ?? 0 }))
      .sort((a, b) => a.position - b.position)
      .map(({ data }) => data);
  }
}
