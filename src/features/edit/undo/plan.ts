// Works out which changes can be taken back, or made again, without losing anyone's work. It changes nothing.
import { dirname, join } from "node:path";
import { Interrupted } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import {
  ACCESS_ACL,
  type FileChange,
  type FileState,
  type FolderMove,
  getAttributes,
  getFileMode,
  hasSameContent,
  isSameInFull,
} from "../../../core/file-state.ts";
import { memoizeByKey } from "../../../core/memo.ts";
import { createYielder } from "../../../core/waiting.ts";
import { hasCacheMarker, isCacheFile, isCacheFolder } from "../../../workspace/caches.ts";
import {
  MAX_SNAPSHOT_BYTES,
  observe,
  requireSnapshots,
  stateOf,
  withFoldersResolvedOnce,
} from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { identityOf, namesIn, statsOf } from "./baseline/disk.ts";
import type { ChangeSet } from "./capsules.ts";
import { holdBackDatabases } from "./databases.ts";
import type { Left } from "./report.ts";

export interface Wanted {
  changes: FileChange[];
  moves: FolderMove[];
  /** The files that may be the only copy of something, should any part not come back. */
  mayBeOnlyCopy?: Set<string>;
  /** Something has been lost that is not among the changes. */
  hasLoss?: boolean;
}

export interface Reversal {
  /** In the order in which they can be made. */
  steps: FileChange[];
  moves: FolderMove[];
  /** The caches that are all that would keep a folder from going. */
  caches: string[];
  /** The paths that are as wanted already. */
  done: string[];
  left: Left[];
}

export interface Planner {
  workspace: Workspace;
  isLocal: boolean;
  session: Session;
  signal: AbortSignal;
}

/** What takes these changes back. */
export function inverseOf(set: Pick<ChangeSet, "changes" | "moved">): Wanted {
  return {
    changes: Array.from(set.changes.values(), ({ path, before, after }) => ({ path, before: after, after: before })),
    moves: Array.from(set.moved.values(), (move) => ({ ...move, path: move.target, target: move.path })).reverse(),
  };
}

/** The same for a whole prompt, in which what a command made may be all that is left of what it destroyed. */
export function undoingOf(set: ChangeSet): Wanted {
  const hasLoss = set.unsaved.values().some((how) => how === "deleted" || how === "shrunk");
  return { ...inverseOf(set), mayBeOnlyCopy: set.byCommand, hasLoss };
}

export async function planReversal(planner: Planner, wanted: Wanted): Promise<Reversal> {
  const { isLocal, session, signal } = planner;
  const workspace = withFoldersResolvedOnce(planner.workspace);
  const pause = createYielder(signal);
  const candidates: FileChange[] = [];
  const done: string[] = [];
  const conflicts: FileChange[] = [];
  for (const change of inWorkingOrder(wanted.changes)) {
    const node = await observe(workspace, change.path, MAX_SNAPSHOT_BYTES).catch(() => undefined);
    const present = node === undefined ? undefined : stateOf(node);
    const step = present === undefined ? undefined : { ...change, before: present, after: goalFor(change, present) };
    if (step && isSameInFull(step.before, step.after)) done.push(step.path);
    else if (step && hasSameContent(step.before, change.before)) candidates.push(step);
    else conflicts.push(change);
    await pause()?.catch(() => Promise.reject(new Interrupted("Interrupted. Nothing was changed.")));
  }

  const arrange = (steps: FileChange[]): Promise<Arrangement> => arrangeSteps(workspace, isLocal, steps, wanted.moves);
  let arrangement = await arrange(candidates);
  const failed = [...conflicts, ...arrangement.impossible];
  const blocked = failed.map(({ path }) => path);
  const held = await holdBackDatabases({ workspace, isLocal, steps: arrangement.steps, blocked, done });
  const staysLost = ({ before, after }: FileChange): boolean => before === null && after?.kind === "file";
  if (wanted.hasLoss || failed.some(staysLost)) {
    for (const { path, before, after } of arrangement.steps) {
      const isAtRisk = before?.kind === "file" && !after && wanted.mayBeOnlyCopy?.has(path);
      if (isAtRisk) held.push({ path, state: "kept", reason: "only_copy" });
    }
  }
  const heldPaths = new Set(held.map(({ path }) => path));
  if (held.length > 0) arrangement = await arrange(candidates.filter(({ path }) => !heldPaths.has(path)));

  const { steps, moves, caches, impossible, stuck } = arrangement;
  // Every snapshot must be there before the first file is touched.
  requireSnapshots(workspace, session, steps);
  const conflicting = [...conflicts, ...impossible, ...stuck].map(
    ({ path }): Left => ({ path, state: "kept", reason: "conflict" }),
  );
  return { steps, moves, caches, done, left: [...conflicting, ...held] };
}

interface Arrangement extends Pick<Reversal, "steps" | "moves" | "caches"> {
  impossible: FileChange[];
  /** The renames that cannot be made. */
  stuck: FolderMove[];
}

/** A folder goes only once it is empty, and nothing is made below what is not a plain folder. */
async function arrangeSteps(
  { files }: Workspace,
  isLocal: boolean,
  candidates: FileChange[],
  wantedMoves: FolderMove[],
): Promise<Arrangement> {
  const steps = new Map<string, FileChange>();
  const impossible: FileChange[] = [];
  const caches: string[] = [];
  const kindAt = memoizeByKey(async (path: string) => (await files.inspect(path))?.kind);
  const comingFolders = new Set(candidates.flatMap(({ path, after }) => (after?.kind === "folder" ? path : [])));
  const isAt = (path: string, { identity }: FolderMove): boolean => {
    const stats = statsOf(path);
    return stats !== undefined && identityOf(path, stats) === identity;
  };
  const hasRoom = ({ target, isCache }: FolderMove): boolean => {
    const folder = dirname(target);
    return !statsOf(target) && (comingFolders.has(folder) || (statsOf(folder)?.isDirectory() ?? !isCache));
  };
  const moves = wantedMoves.filter((move) => isAt(move.path, move) && hasRoom(move));
  const stuck = wantedMoves.filter((move) => !moves.includes(move) && !move.isCache && !isAt(move.target, move));
  const leaving = new Set(moves.map(({ path }) => path));

  async function isEmptied({ path, after }: FileChange): Promise<boolean> {
    const entries = (await files.list(path)).map(({ name, kind }) => ({ name, kind, path: join(path, name) }));
    const staying = entries.filter(
      (entry) => steps.get(entry.path)?.after !== null && (after || !leaving.has(entry.path)),
    );
    const isCache = ({ name, kind, path }: (typeof entries)[number]): boolean =>
      kind === "folder" ? isCacheFolder(name) || hasCacheMarker(namesIn(path)) : isCacheFile(name);
    if (!staying.every((entry) => isLocal && !leaving.has(entry.path) && isCache(entry))) return false;
    caches.push(...staying.map((entry) => entry.path));
    return true;
  }

  async function hasPlace(path: string): Promise<boolean> {
    const folder = dirname(path);
    const planned = steps.get(folder)?.after?.kind;
    const kind = planned ?? (await kindAt(folder));
    if (planned === "folder" || folder === dirname(folder)) return true;
    return (!kind || kind === "folder") && hasPlace(folder);
  }

  for (const step of candidates) {
    const losesFolder = step.before?.kind === "folder" && step.after?.kind !== "folder";
    if ((!step.after || (await hasPlace(step.path))) && (!losesFolder || (await isEmptied(step))))
      steps.set(step.path, step);
    // A folder that stays for the sake of what is in it is no conflict of its own.
    else if (!losesFolder || step.after) impossible.push(step);
  }
  return { steps: [...steps.values()], moves, caches, impossible, stuck };
}

/** Removals from the deepest up, then all else from the top down. */
function inWorkingOrder(changes: FileChange[]): FileChange[] {
  const topDown = changes.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  return [...topDown.filter((change) => !change.after).reverse(), ...topDown.filter((change) => change.after)];
}

/** A mode or an attribute that someone else has set since is kept. An ACL of theirs keeps the mode, which is its mask. */
function goalFor({ before, after }: FileChange, present: FileState): FileState {
  if (!after || after.kind === "link") return after;
  const attributes = { ...after.attributes };
  if (after.kind !== present?.kind || after.kind !== before?.kind) return { ...after, attributes };
  const [left, found] = [getAttributes(before), getAttributes(present)];
  for (const name of Object.keys(left)) if (!(name in found)) delete attributes[name];
  for (const [name, value] of Object.entries(found)) if (value !== left[name]) attributes[name] = value;
  const isOthersMode = getFileMode(before) !== undefined && getFileMode(present) !== getFileMode(before);
  const isOthers = isOthersMode || left[ACCESS_ACL] !== found[ACCESS_ACL];
  return { ...after, mode: isOthers ? getFileMode(present) : after.mode, attributes };
}
