// A snapshot shows what differs, and not who did it. These decide whose each difference is.
import { dirname } from "node:path";
import type { Session } from "../../../../core/events.ts";
import { type FileChange, isSameInFull } from "../../../../core/file-state.ts";
import { isBelowAny } from "../../../../workspace/paths.ts";
import type { Differences } from "../baseline/differences.ts";
import { statsOf } from "../baseline/disk.ts";
import type { Overlap } from "./neighbours.ts";
import type { SessionWatch, Watch } from "./watches.ts";

/** How strong a claim to a path is. The lowest wins, and a folder that is named counts by how far above it lies. */
const CLAIM = { named: 0, aboveNamed: 0.5, program: 1000, earlierJob: 2000, none: Number.POSITIVE_INFINITY };
/** File times lag the clock by up to a tick. */
const TICK_MS = 20;

export interface Verdict {
  /** One watch for each session that must record the change. */
  watches: SessionWatch[];
  isDisputed: boolean;
}

export interface Contest {
  local: SessionWatch[];
  overlap: Overlap;
  root: string;
  /** A session and its sub-agents share one undo, so nothing is disputed among them. */
  topOf(session: Session): Session;
}

/** The change belongs to the strongest claim. Where several sessions have that, it is disputed. */
export function attribute(path: string, { local, overlap, root, topOf }: Contest): Verdict {
  const claims = local.map((watch) => ({ watch, claim: claimOf(watch, path, watch.hasOutlivedPrompt) }));
  const rivalClaims = overlap.rivals.map((rival) => {
    const claim = claimOf(rival, path);
    const isOutOfReach = claim === CLAIM.program && (rival.reach !== root || changedBefore(path, rival.clock));
    return isOutOfReach ? CLAIM.none : claim;
  });
  const isContested = overlap.disputed.has(path);
  const strongest = Math.min(...claims.map(({ claim }) => claim), ...(isContested ? [] : rivalClaims));
  const strongestClaims = claims.filter(({ claim }) => claim === strongest && claim !== CLAIM.none);
  const winners = new Map(strongestClaims.map(({ watch }) => [topOf(watch.session).id, watch]));
  return {
    watches: [...winners.values()],
    isDisputed: isContested || winners.size > 1 || rivalClaims.includes(strongest),
  };
}

function claimOf({ targets, above, reach }: Watch, path: string, isEarlierJob: boolean = false): number {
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

/** Whether a rival's baseline already had the change when its command began. A deletion goes by its folder's time. */
function changedBefore(path: string, clock: number | undefined): boolean {
  const stats = statsOf(path);
  if (!stats && path !== dirname(path)) return changedBefore(dirname(path), clock);
  return (stats?.ctimeMs ?? 0) <= (clock ?? -1);
}

/** Makes each change go on from what was last recorded of its path, and drops those that are on record already. */
export function withoutRecorded(changes: FileChange[], { recorded, overtaken }: Overlap): FileChange[] {
  return changes
    .map((change) => (recorded.has(change.path) ? { ...change, before: recorded.get(change.path) ?? null } : change))
    .filter(({ path, before, after }) => !overtaken.has(path) && !isSameInFull(before, after));
}

/** Of these new files, those older than the prompt: they were moved in from out of sight, and may be the only copy. */
export function movedIn(paths: string[], { inodes }: Differences, watch: Watch): Set<string> {
  const arrivals = paths.flatMap((path) => {
    const stats = statsOf(path);
    return stats ? [{ path, stats }] : [];
  });
  // The file system has a clock of its own. If all this seems older than the command, that clock is behind.
  const latest = arrivals.reduce((time, { stats }) => Math.max(time, stats.ctimeMs), 0);
  const lag = latest < watch.startedAt - TICK_MS ? Date.now() - latest : 0;
  const earlier = (watch.promptAt ?? watch.startedAt) - lag - TICK_MS;

  const strangers = arrivals.filter(({ stats }) => {
    if (!stats.isFile() || stats.nlink > 1 || inodes.has(stats.ino)) return false;
    // Between disks, `mv` makes a new file with the old one's time.
    return (stats.birthtimeMs > 0 && stats.birthtimeMs < earlier) || (watch.moves && stats.mtimeMs < earlier);
  });
  return new Set(strangers.map(({ path }) => path));
}

/**
 * What was made or changed after bmo had died. A moved folder takes its content along. A deletion has no time, and
 * stays the command's: to bring a file back destroys nothing.
 */
export function madeAfter(diedAt: number, changes: FileChange[]): FileChange[] {
  const late = changes.filter(({ path, after }) => after && (statsOf(path)?.ctimeMs ?? 0) > diedAt);
  const lateFolders = new Set(
    late.filter(({ before, after }) => !before && after?.kind === "folder").map(({ path }) => path),
  );
  return [...new Set([...late, ...changes.filter(({ path }) => isBelowAny(lateFolders, path))])];
}
