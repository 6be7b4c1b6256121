// Puts files into an earlier state. `planRestore` works out what can be done without losing anyone's work or corrupting
// a database, and `applyRestore` does it.
import { mkdirSync, readlinkSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Interrupted, Problem, tryOrUndefined } from "../../../core/errors.ts";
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
import { isWithin } from "../../../core/paths.ts";
import { createYielder, NEVER_ABORTED } from "../../../core/waiting.ts";
import { hasCacheMarker, isCacheFile, isCacheFolder } from "../../../workspace/caches.ts";
import {
  type Commit,
  type FileDraft,
  loadNode,
  MAX_SNAPSHOT_BYTES,
  readNode,
  requireSnapshots,
  toFileState,
  withFoldersResolvedOnce,
} from "../../../workspace/nodes.ts";
import { realPath } from "../../../workspace/paths.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import type { ChangeSet, Restorable } from "./capsules.ts";
import { listNamesIn, readFirstBytes, readStats, toInodeIdentity } from "./disk.ts";
import { type SkippedPath, toKept } from "./report.ts";

const OWNER_ALL = 0o700;
const FILES_IN_A_BATCH = 500;
const BYTES_IN_A_BATCH = 64 * 1024 * 1024;

const JOURNAL = /-(wal|journal)$/;
const SQLITE_HEADER = "SQLite format 3";

const OWNER_WRITES = 0o200;
const LSOF_MS = 10_000;

export interface RestoreGoal {
  changes: FileChange[];
  moves: FolderMove[];
  /** These files may be the only copy of something, should any part not come back. */
  mayBeOnlyCopy?: Set<string>;
  /** Something has been lost that is not among the changes. */
  hasLoss?: boolean;
}

export interface RestorePlan {
  /** The steps are in the order in which they can be made. */
  steps: FileChange[];
  moves: FolderMove[];
  /** These caches are all that would keep a folder from being removed. */
  caches: string[];
  /** These paths are as wanted already. */
  done: string[];
  left: SkippedPath[];
}

export interface RestoreContext {
  /** This workspace includes an editor's unsaved text, which is someone else's work like any other. */
  workspace: Workspace;
  /** The workspace is on this machine's disk. */
  isLocal: boolean;
  commit: Commit;
  session: Session;
  signal: AbortSignal;
  /** The restore is an undo or a redo, and so counts as no new work. */
  reverts: boolean;
}

interface Arrangement extends Pick<RestorePlan, "steps" | "moves" | "caches"> {
  impossible: FileChange[];
  /** These renames cannot be made. */
  stuck: FolderMove[];
}

interface OpenFile {
  path: string;
  writes: boolean;
  isByBmo: boolean;
}

/** Works out which changes can be made without losing anyone's work. It changes nothing. */
export async function planRestore(given: RestoreContext, goal: RestoreGoal): Promise<RestorePlan> {
  const context = { ...given, workspace: withFoldersResolvedOnce(given.workspace) };
  const { workspace, session, signal } = context;
  const pause = createYielder(signal);
  const candidates: FileChange[] = [];
  const done: string[] = [];
  const conflicts: FileChange[] = [];
  for (const change of sortForApplying(goal.changes)) {
    const node = await readNode(workspace, change.path, MAX_SNAPSHOT_BYTES).catch(() => undefined);
    const present = node === undefined ? undefined : toFileState(node);
    const step =
      present === undefined ? undefined : { ...change, before: present, after: mergeMetadata(change, present) };
    if (step && isSameInFull(step.before, step.after)) done.push(step.path);
    else if (step && hasSameContent(step.before, change.before)) candidates.push(step);
    else conflicts.push(change);
    await pause()?.catch(() => Promise.reject(new Interrupted("Interrupted. Nothing was changed.")));
  }

  let arrangement = await arrangeSteps(context, candidates, goal);
  const failed = [...conflicts, ...arrangement.impossible];
  const blocked = failed.map(({ path }) => path);
  const held = await holdBackDatabases(context, arrangement.steps, { blocked, done });
  const staysLost = ({ before, after }: FileChange): boolean => before === null && after?.kind === "file";
  if (goal.hasLoss || failed.some(staysLost)) {
    for (const { path, before, after } of arrangement.steps) {
      const isAtRisk = before?.kind === "file" && !after && goal.mayBeOnlyCopy?.has(path);
      if (isAtRisk) held.push(toKept(path, "only_copy"));
    }
  }
  const heldPaths = new Set(held.map(({ path }) => path));
  const free = candidates.filter(({ path }) => !heldPaths.has(path));
  if (held.length > 0) arrangement = await arrangeSteps(context, free, goal);

  const { steps, moves, caches, impossible, stuck } = arrangement;
  // Every snapshot must be there before the first file is touched.
  requireSnapshots(workspace, session, steps);
  const conflicting = [...conflicts, ...impossible, ...stuck].map(({ path }) => toKept(path, "conflict"));
  return { steps, moves, caches, done, left: [...conflicting, ...held] };
}

export function countSteps({ steps, moves }: RestorePlan): number {
  return steps.length + moves.length;
}

/** Builds the goal that takes these changes back. */
export function invertChanges(set: Restorable): RestoreGoal {
  return {
    changes: Array.from(set.changes.values(), ({ path, before, after }) => ({ path, before: after, after: before })),
    moves: Array.from(set.moved.values(), (move) => ({ ...move, path: move.target, target: move.path })).reverse(),
  };
}

/** Inverts a whole prompt's changes. What a command made may be all that is left of what it destroyed. */
export function invertPrompt(set: ChangeSet): RestoreGoal {
  const hasLoss = set.unsaved.values().some((how) => how === "deleted" || how === "shrunk");
  return { ...invertChanges(set), mayBeOnlyCopy: set.byCommand, hasLoss };
}

/** Keeps the possible steps: a folder goes only once it is empty, and nothing is made below a file or a link. */
async function arrangeSteps(
  context: RestoreContext,
  candidates: FileChange[],
  goal: RestoreGoal,
): Promise<Arrangement> {
  const { files } = context.workspace;
  const steps = new Map<string, FileChange>();
  const impossible: FileChange[] = [];
  const caches: string[] = [];
  const getKind = memoizeByKey(async (path: string) => (await files.inspect(path))?.kind);
  const comingFolders = new Set(candidates.flatMap(({ path, after }) => (after?.kind === "folder" ? path : [])));
  const isAt = (path: string, { identity }: FolderMove): boolean => {
    const stats = readStats(path);
    return stats !== undefined && toInodeIdentity(path, stats) === identity;
  };
  const hasRoom = ({ target, isCache }: FolderMove): boolean => {
    const folder = dirname(target);
    return !readStats(target) && (comingFolders.has(folder) || (readStats(folder)?.isDirectory() ?? !isCache));
  };
  const moves = goal.moves.filter((move) => isAt(move.path, move) && hasRoom(move));
  const stuck = goal.moves.filter((move) => !moves.includes(move) && !move.isCache && !isAt(move.target, move));
  const leaving = new Set(moves.map(({ path }) => path));

  async function isEmptied({ path, after }: FileChange): Promise<boolean> {
    const entries = (await files.list(path)).map(({ name, kind }) => ({ name, kind, path: join(path, name) }));
    const staying = entries.filter(
      (entry) => steps.get(entry.path)?.after !== null && (after || !leaving.has(entry.path)),
    );
    const isCache = ({ name, kind, path }: (typeof entries)[number]): boolean =>
      kind === "folder" ? isCacheFolder(name) || hasCacheMarker(listNamesIn(path)) : isCacheFile(name);
    if (!staying.every((entry) => context.isLocal && !leaving.has(entry.path) && isCache(entry))) return false;
    caches.push(...staying.map((entry) => entry.path));
    return true;
  }

  async function hasPlace(path: string): Promise<boolean> {
    const folder = dirname(path);
    const planned = steps.get(folder)?.after?.kind;
    const kind = planned ?? (await getKind(folder));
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

/** Sorts the removals first, from the deepest up, and then all else from the top down. */
function sortForApplying(changes: FileChange[]): FileChange[] {
  const topDown = changes.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  return [...topDown.filter((change) => !change.after).reverse(), ...topDown.filter((change) => change.after)];
}

/** A mode or an attribute that someone else has set since is kept. An ACL of theirs keeps the mode, which is its mask. */
function mergeMetadata({ before, after }: FileChange, present: FileState): FileState {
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

/** Carries out a plan, and returns the part that was done. An interruption stops it between two batches. */
export async function applyRestore(context: RestoreContext, plan: RestorePlan): Promise<RestorePlan> {
  const { steps, moves, caches } = plan;
  // A folder is open to its owner while its content changes, and gets its own mode last.
  const isLocked = (state: FileState): boolean =>
    state?.kind === "folder" && ((state.mode ?? OWNER_ALL) & OWNER_ALL) !== OWNER_ALL;
  const unlock = (state: FileState): FileState =>
    state?.kind === "folder" && isLocked(state) ? { ...state, mode: (state.mode ?? 0) | OWNER_ALL } : state;
  const sortTopDown = (some: FileChange[]): FileChange[] => some.toSorted((a, b) => a.path.length - b.path.length);
  const wasLocked = sortTopDown(steps.filter(({ before }) => isLocked(before)));
  const endsLocked = sortTopDown(steps.filter(({ after }) => isLocked(after)));
  const unlocking = wasLocked.map((step) => ({ ...step, after: unlock(step.before) }));
  const locking = endsLocked.map((step) => ({ ...step, before: unlock(step.after) }));
  const waitsForMove = ({ path, after }: FileChange): boolean =>
    !after && moves.some((move) => isWithin(path, move.path));
  const { early = [], late = [] } = Object.groupBy(steps, (step) => (waitsForMove(step) ? "late" : "early"));

  await commitInBatches(context, unlocking);
  for (const path of caches) rmSync(requireRealParent(path), { recursive: true, force: true });
  const unlocked = early.map((step) => ({ ...step, after: unlock(step.after) }));
  const made = await commitInBatches(context, unlocked);
  if (made < early.length) return { ...plan, steps: early.slice(0, made), moves: [] };
  applyMoves(context, moves);
  const uninterruptible = { ...context, signal: NEVER_ABORTED };
  for (const phase of [late, locking.reverse()]) await commitInBatches(uninterruptible, phase);
  return plan;
}

/** Commits the steps a batch at a time, and returns how many it has made. */
async function commitInBatches(context: RestoreContext, steps: FileChange[]): Promise<number> {
  const { commit, session, signal, reverts } = context;
  let batch: FileDraft[] = [];
  let bytes = 0;
  for (const [index, { path, before, after }] of steps.entries()) {
    if (batch.length === 0 && signal.aborted) return index;
    const draft = { path, before: loadNode(session, before, path), after: loadNode(session, after, path) };
    batch.push(draft);
    for (const node of [draft.before, draft.after]) bytes += node?.kind === "file" ? node.bytes.length : 0;
    if (batch.length < FILES_IN_A_BATCH && bytes < BYTES_IN_A_BATCH && index < steps.length - 1) continue;
    await commit(session, batch, { reverts, restores: true });
    await new Promise(setImmediate);
    batch = [];
    bytes = 0;
  }
  return steps.length;
}

function applyMoves({ session, reverts }: RestoreContext, moves: FolderMove[]): void {
  for (const move of moves) {
    mkdirSync(dirname(requireRealParent(move.target)), { recursive: true });
    renameSync(requireRealParent(move.path), move.target);
    const uncovered = move.isCache ? [] : [move.path, move.target];
    session.append("files.changed", { changes: [], uncovered, unsaved: [], moved: [move], reverts });
  }
}

/** Refuses a path that a link above it would lead elsewhere. */
function requireRealParent(path: string): string {
  if (realPath(dirname(path)) === dirname(path)) return path;
  throw new Problem(`A folder above ${path} has become a link, so the rest was left as it is.`);
}

/** Returns the database that a journal belongs to, or the path itself for any other file. */
export function toDatabasePath(path: string): string {
  return path.replace(JOURNAL, "");
}

/**
 * Finds the steps that would corrupt a database, because it is in use or cannot go back together with its journal.
 * The `blocked` paths should go back too but cannot, and those that are `done` are back already.
 */
async function holdBackDatabases(
  { workspace, isLocal }: RestoreContext,
  steps: FileChange[],
  { blocked, done }: Record<"blocked" | "done", string[]>,
): Promise<SkippedPath[]> {
  const paths = new Set(steps.flatMap(({ path, before, after }) => ((before ?? after)?.kind === "file" ? path : [])));
  const inUse = new Set<string>();
  for (const [path, writes] of isLocal && paths.size > 0 ? await findOpenFiles() : []) {
    const database = toDatabasePath(path);
    if (![database, `${database}-wal`].some((each) => paths.has(each))) continue;
    if (writes || readFirstBytes(database, SQLITE_HEADER.length).toString() === SQLITE_HEADER) inUse.add(database);
  }

  const journals = [...paths, ...blocked].filter((path) => JOURNAL.test(path));
  const incomplete = new Set(
    blocked.map(toDatabasePath).filter((path) => journals.some((each) => toDatabasePath(each) === path)),
  );
  for (const folder of new Set(paths.values().map(dirname))) {
    for (const { name } of await workspace.files.list(folder).catch(() => [])) {
      const path = JOURNAL.test(name) ? join(folder, name) : undefined;
      if (!path || paths.has(path) || !paths.has(toDatabasePath(path))) continue;
      if ((await workspace.files.inspect(path))?.size) incomplete.add(toDatabasePath(path));
    }
  }

  const left = [...paths].flatMap((path): SkippedPath[] => {
    if (inUse.has(toDatabasePath(path))) return [toKept(path, "in_use")];
    return incomplete.has(toDatabasePath(path)) ? [toKept(path, "database")] : [];
  });
  // A `-wal` that has gone by itself was written into its database, where its rows now are.
  const accounted = new Set([...paths, ...blocked, ...done]);
  const absorbed = done.filter((path) => basename(path).endsWith("-wal") && !accounted.has(toDatabasePath(path)));
  return [...left, ...absorbed.map((path) => toKept(toDatabasePath(path), "database"))];
}

/**
 * Maps each file that another process has open to whether it writes there. A file that is replaced under its writer
 * loses what is written next. Windows has no such list, and refuses the write instead.
 */
async function findOpenFiles(): Promise<Map<string, boolean>> {
  const open = new Map<string, boolean>();
  for (const { path, writes, isByBmo } of process.platform === "linux" ? listFromProc() : await listFromLsof()) {
    // A bmo that has a file open for reading has only pinned it.
    if (writes || !isByBmo) open.set(path, open.get(path) || writes);
  }
  return open;
}

function* listFromProc(): Generator<OpenFile> {
  for (const pid of listNamesIn("/proc").filter((name) => /^\d+$/.test(name) && Number(name) !== process.pid)) {
    const isByBmo = tryOrUndefined(() => readlinkSync(`/proc/${pid}/exe`)) === process.execPath;
    for (const descriptor of listNamesIn(`/proc/${pid}/fd`)) {
      const link = `/proc/${pid}/fd/${descriptor}`;
      const path = tryOrUndefined(() => readlinkSync(link));
      // The link has the mode that the file was opened in.
      if (path?.startsWith("/")) yield { path, writes: ((readStats(link)?.mode ?? 0) & OWNER_WRITES) > 0, isByBmo };
    }
  }
}

/** Each line of lsof's output for programs is one field: `p` a process, `c` its command, `a` the access, `n` the name. */
async function listFromLsof(): Promise<OpenFile[]> {
  const lsof = process.platform === "win32" ? null : Bun.which("lsof", { PATH: "/usr/sbin:/usr/bin" });
  if (!lsof) return [];
  const child = Bun.spawn([lsof, "-nP", "-Fcan", "-p", `^${process.pid}`], { stderr: "ignore", timeout: LSOF_MS });
  const fields = new Map<string, string>();
  return (await child.stdout.text()).split("\n").flatMap((line) => {
    fields.set(line.slice(0, 1), line.slice(1));
    if (!line.startsWith("n/")) return [];
    return { path: line.slice(1), writes: /[wu]/.test(fields.get("a") ?? ""), isByBmo: fields.get("c") === "bmo" };
  });
}
