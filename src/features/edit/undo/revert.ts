// Reverts an edit capsule, which is to undo it or to redo it. It chooses the capsule and the part of it that the user
// named, has the files restored, and records the outcome.
import { existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import {
  type AgentRuntime,
  type Call,
  confirmChange,
  findSession,
  isRunOpen,
  withLease,
} from "../../../agent/index.ts";
import { Problem, UsageProblem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { type FileChange, hasSameContent } from "../../../core/file-state.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Log } from "../../../store/log.ts";
import { SessionBusy, type StoredSession } from "../../../store/session.ts";
import { isBelowAny } from "../../../workspace/paths.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import {
  type ChangeSet,
  capsuleView,
  type EditCapsule,
  hasWork,
  isApplied,
  isPartlyUndone,
  listCapsules,
  type Restorable,
} from "./capsules.ts";
import { describeGitState, HEAD_MOVED, hasHeadMoved, readOrigin } from "./git-state.ts";
import {
  formatBlindSpots,
  listSkipped,
  type RevertReport,
  renderRestore,
  renderRevert,
  type SkippedPath,
  toRestoreReport,
} from "./report.ts";
import {
  applyRestore,
  countSteps,
  invertChanges,
  invertPrompt,
  planRestore,
  type RestoreContext,
  type RestoreGoal,
  type RestorePlan,
  toDatabasePath,
} from "./restore.ts";

/** Without a session's name, `bmo undo` looks through this many of the folder's sessions. */
const RECENT_SESSIONS = 20;

export interface UndoContext extends Pick<RestoreContext, "workspace" | "isLocal" | "commit"> {
  agent: AgentRuntime;
  /** Records what running jobs have changed so far. */
  sweepJobs(): Promise<void>;
}

/** Planning a revert gives its plan, and the function that carries that out and records it. */
interface PlannedRevert {
  plan: RestorePlan;
  apply(): Promise<RevertReport>;
}

export type Direction = "undo" | "redo";

/** To revert a capsule is to undo it, or to redo it after an undo. */
interface RevertOptions {
  direction: Direction;
  /** Only what lies at or below these is undone. */
  paths?: Set<string>;
  /** The capsule's disputed changes go with the rest. */
  withDisputed?: boolean;
  /** The capsule counts as reverted even if conflicts or files in use leave it unfinished. */
  skip?: boolean;
}

interface RevertInput {
  paths?: string[];
  yes?: boolean;
  skip?: boolean;
  disputed?: boolean;
}

interface CapsuleRef<Holder extends Session = Session> {
  session: Holder;
  capsule: EditCapsule;
  /** These are the positions in the whole log at which the capsule last changed, and was last reverted. */
  changedAt: number;
  revertedAt: number;
}

export async function revertLatest(
  context: UndoContext,
  direction: Direction,
  call: Call,
  input: RevertInput,
): Promise<RevertReport> {
  const { workspace } = context;
  const { log, features, git } = context.agent;
  const sessions = call.sessionName
    ? [findSession(context.agent, call.sessionName)]
    : log.recent(workspace.root, RECENT_SESSIONS);
  // Taking the lease closes a crashed run, and with it the capsule of the command that it was running.
  for (const session of sessions.filter(isRunOpen)) {
    await withLease(session, features, async () => {}).catch((error) => {
      if (!(error instanceof SessionBusy) || session === sessions[0]) throw error;
    });
  }
  await context.sweepJobs();
  const paths = input.paths?.length ? await locateAll(workspace, input.paths) : undefined;
  const found = findNext(context, sessions, { direction, paths, withDisputed: input.disputed });
  const unseenLater = direction === "undo" && !paths ? listLaterBlindSpots(context, sessions, found) : [];
  if (!found) {
    const where = paths ? ` in ${[...paths].map(workspace.show).join(", ")}` : "";
    throw new Problem(`There is nothing to ${direction}${where}.${formatBlindSpots(unseenLater)}`);
  }

  const { session } = found;
  return withLease(session, features, async () => {
    const capsule = relocate(workspace, session, found.capsule);
    const withDisputed = direction === "undo" ? input.disputed : capsule.isDisputeUndone;
    const options = { direction, paths, withDisputed, skip: input.skip };
    const { plan, apply } = await planRevert(context, { session, signal: call.signal }, capsule, options);
    if (!input.yes && countSteps(plan) > 0) {
      const question = `${direction === "undo" ? "Undo" : "Redo"} "${capsule.title}"?`;
      const risk = (await hasHeadMoved(git, session, capsule)) ? HEAD_MOVED : undefined;
      await confirmChange(call, renderRestore(toRestoreReport(workspace, plan)), question, risk);
    }
    const report = await apply();
    report.unwatched = [...new Set([...report.unwatched, ...unseenLater])];
    const note = `The user did this, so view those files before relying on them.\n${renderRevert(report)}`;
    if (report.files.length + report.moved.length > 0) session.append("note.added", { text: note });
    return report;
  });
}

function findNext(
  { agent, workspace }: UndoContext,
  sessions: StoredSession[],
  options: RevertOptions,
): CapsuleRef<StoredSession> | undefined {
  const { direction, paths, withDisputed } = options;
  const all = listCapsulesAcross(agent.log, sessions);
  if (direction === "redo") {
    const undone = all.filter(({ capsule }) => capsule.isUndone || isPartlyUndone(capsule));
    return undone.sort((a, b) => a.revertedAt - b.revertedAt).at(-1);
  }
  return all.findLast(({ session, capsule }) => {
    const hasDisputeLeft = withDisputed && capsule.disputed.size > 0 && !capsule.isDisputeUndone;
    const isOpen = isApplied(capsule) || hasDisputeLeft;
    if (!paths || (!isOpen && capsule.kept.size === 0)) return isOpen;
    const part = selectPaths(relocate(workspace, session, capsule), paths);
    return isOpen ? hasWork(part) : part.changes.keys().some((path) => part.kept.has(path));
  });
}

export async function planRevert(
  undo: UndoContext,
  { session, signal }: Pick<Call, "session" | "signal">,
  whole: EditCapsule,
  options: RevertOptions,
): Promise<PlannedRevert> {
  const context = { ...undo, session, signal, reverts: true };
  const capsule = options.paths ? selectPaths(whole, options.paths) : whole;
  if (options.paths) requireChanged(undo.workspace, whole, options.paths);
  const planned = await planRestore(context, toGoal(capsule, options));
  const isFirstUndo = options.direction === "undo" && !capsule.isUndone;
  const leftOut = isFirstUndo ? await listSkipped(undo.workspace, capsule, options.withDisputed === true) : [];
  // A file that a job has gone on writing is disputed, and no conflict that would hold up the undo.
  const isDisputed = ({ path, reason }: SkippedPath): boolean =>
    reason === "conflict" && isFirstUndo && !options.withDisputed && capsule.disputed.has(path);
  const plan = { ...planned, left: [...planned.left.filter((each) => !isDisputed(each)), ...leftOut] };
  return { plan, apply: () => applyRevert(context, whole, plan, options) };
}

function toGoal(capsule: EditCapsule, { direction, paths, withDisputed }: RevertOptions): RestoreGoal {
  const { changes, disputed, isUndone, kept } = capsule;
  const all = { ...capsule, changes: withDisputed ? new Map([...changes, ...disputed]) : changes };
  if (direction === "redo") {
    const undone = isUndone ? all : capsule.undonePart;
    return {
      changes: [...undone.changes.values()].filter(({ path }) => !kept.has(path)),
      moves: [...undone.moved.values()],
    };
  }
  // Whoever names a file has decided about it.
  if (!isUndone) return paths ? invertChanges(all) : invertPrompt(all);
  if (!withDisputed)
    return invertChanges({ changes: new Map([...changes].filter(([path]) => kept.has(path))), moved: new Map() });
  // Only the disputed part is left, and the undo of the rest may have taken a file part of the way back.
  const steps = invertChanges({ changes: disputed, moved: new Map() }).changes.map((step) => {
    const own = changes.get(step.path);
    return own && hasSameContent(own.after, step.before) ? { ...step, before: own.before } : step;
  });
  return { changes: steps, moves: [] };
}

/** Lists the places where the commands of later prompts may have worked unseen. */
function listLaterBlindSpots({ agent }: UndoContext, sessions: Session[], found: CapsuleRef | undefined): string[] {
  const later = sessions.flatMap((session) =>
    [...session.fold(capsuleView).byId.values()].filter(({ isUndone, unwatched, changedAt }) => {
      if (isUndone || unwatched.length === 0) return false;
      return (agent.log.findPosition(session.id, changedAt) ?? 0) > (found?.changedAt ?? 0);
    }),
  );
  return [...new Set(later.flatMap((capsule) => capsule.unwatched))];
}

async function applyRevert(
  context: UndoContext & RestoreContext,
  capsule: EditCapsule,
  plan: RestorePlan,
  { direction, paths, withDisputed = false, skip = false }: RevertOptions,
): Promise<RevertReport> {
  const { workspace, session } = context;
  const { git } = context.agent;
  const { id, title, unwatched, setting } = capsule;
  const isUndo = direction === "undo";
  const made = await applyRestore(context, plan);
  const remaining = countSteps(plan) - countSteps(made);
  const hasMadeNone = countSteps(made) === 0;
  const isHeldUp = plan.left.some(({ reason }) => reason === "in_use" || (reason === "conflict" && hasMadeNone));
  const turned = remaining === 0 && (skip || !isHeldUp);

  const toRecorded = (path: string): { path: string } => ({
    path: setting && isWithin(workspace.root, path) ? join(setting.root, relative(workspace.root, path)) : path,
  });
  if (turned && !paths) {
    const back = new Set([...made.steps.map(({ path }) => path), ...plan.done]);
    const left = capsule.isUndone ? capsule.kept : capsule.changes;
    const kept = isUndo ? [...left.keys()].filter((path) => !back.has(path)).map(toRecorded) : [];
    session.append("capsule.turned", { id, isUndone: isUndo, isDisputeUndone: isUndo && withDisputed, kept });
  } else if (isUndo) {
    const back = [...made.steps.map(({ path }) => path), ...made.moves.map(({ target }) => target), ...plan.done];
    const part = { part: back.map(toRecorded), isChosen: paths !== undefined };
    if (!hasMadeNone || turned) session.append("capsule.turned", { id, isUndone: true, ...part });
  }
  const isWhole = isUndo && !paths;
  const mayBeUsers = ({ path, before }: FileChange): boolean => before?.kind === "file" && capsule.byCommand.has(path);
  return {
    capsule: id,
    title,
    direction,
    turned,
    remaining,
    ...toRestoreReport(workspace, made),
    unwatched: isWhole ? unwatched : [],
    git: isWhole && remaining === 0 ? await describeGitState({ git, session, capsule, steps: made.steps }) : [],
    blind: isWhole && capsule.isBlind === true,
    by_command: isUndo && capsule.byProgram === true && made.steps.some(mayBeUsers),
  };
}

/** Lists the sessions' capsules, the oldest first. Of a branch's copy and its original, the last touched counts. */
function listCapsulesAcross<Holder extends Session>(log: Log, sessions: Holder[]): CapsuleRef<Holder>[] {
  const all = sessions.toReversed().flatMap((session) =>
    listCapsules(session).map((capsule) => {
      const [changedAt = 0, revertedAt = 0] = [capsule.changedAt, capsule.revertedAt].map((seq) =>
        log.findPosition(session.id, seq),
      );
      return { session, capsule, changedAt, revertedAt };
    }),
  );
  const getLastTouch = ({ changedAt, revertedAt }: CapsuleRef): number => Math.max(changedAt, revertedAt);
  const current = new Map(all.sort((a, b) => getLastTouch(a) - getLastTouch(b)).map((each) => [each.capsule.id, each]));
  return [...current.values()].sort((a, b) => a.changedAt - b.changedAt);
}

/** Resolves names to paths. A link stands for itself, and not for what it leads to. */
export async function locateAll(workspace: Workspace, names: string[]): Promise<Set<string>> {
  async function locate(name: string): Promise<string> {
    if (/(^|[\\/])(\.{1,2}|~)[\\/]?$/.test(name)) return (await workspace.locate(name)).path;
    return join((await workspace.locate(dirname(name))).path, basename(name));
  }
  return new Set(await Promise.all(names.map(locate)));
}

/** Selects what lies at or below these paths, the folders that came or went above them, and a database's journal. */
export function selectPaths<Whole extends ChangeSet>(set: Whole, paths: Set<string>): Whole {
  const databases = new Set(paths.values().map(toDatabasePath));
  const isNamed = (path: string): boolean => databases.has(toDatabasePath(path)) || isBelowAny(paths, path);
  const isAbove = ({ path, before, after }: FileChange): boolean =>
    (before?.kind === "folder") !== (after?.kind === "folder") && paths.values().some((each) => isWithin(path, each));
  const named = [...set.changes.values()].filter(({ path }) => isNamed(path));
  const moved = [...set.moved].filter(([, { path, target }]) => isNamed(path) || isNamed(target));
  const above = named.length + moved.length > 0 ? set.changes.values().filter(isAbove) : [];
  return {
    ...set,
    changes: new Map([...named, ...above].map((change) => [change.path, change])),
    moved: new Map(moved),
    unsaved: new Map([...set.unsaved].filter(([path]) => isNamed(path))),
    disputed: new Map([...set.disputed].filter(([path]) => isNamed(path))),
    interleaved: new Set([...set.interleaved].filter(isNamed)),
  };
}

/** Refuses if one of the paths has no change in this capsule. */
function requireChanged(workspace: Workspace, capsule: EditCapsule, paths: Set<string>): void {
  const missing = [...paths].filter((path) => !hasWork(selectPaths(capsule, new Set([path])))).map(workspace.show);
  if (missing.length === 0) return;
  throw new UsageProblem(
    `"${capsule.title}" did not change ${missing.join(", ")}, so nothing was changed. Name the paths of one prompt at a time.`,
  );
}

/** Moves a capsule's paths to the workspace's present folder, if that has been renamed since. */
export function relocate(workspace: Workspace, session: Session, capsule: EditCapsule): EditCapsule {
  const { root: from = session.folder, identity } = capsule.setting ?? {};
  if (from === workspace.root || (isWithin(workspace.root, from) && existsSync(from))) return capsule;
  if (identity !== readOrigin(workspace.root).identity) {
    if (existsSync(from)) return capsule;
    throw new Problem(
      `These changes were made in ${from}, which is gone, and bmo cannot tell that ${workspace.root} is the same ` +
        "folder. Nothing was changed. Give the folder its old name, and try again there.",
    );
  }
  const move = (path: string): string => (isWithin(from, path) ? join(workspace.root, relative(from, path)) : path);
  const changes = (some: Map<string, FileChange>): Map<string, FileChange> =>
    new Map(some.values().map((change) => [move(change.path), { ...change, path: move(change.path) }]));
  const relocatePart = (set: Restorable): Restorable => ({
    changes: changes(set.changes),
    moved: new Map(
      set.moved.entries().map(([id, each]) => [id, { ...each, path: move(each.path), target: move(each.target) }]),
    ),
  });
  return {
    ...capsule,
    ...relocatePart(capsule),
    undonePart: relocatePart(capsule.undonePart),
    disputed: changes(capsule.disputed),
    unsaved: new Map(capsule.unsaved.entries().map(([path, how]) => [move(path), how])),
    interleaved: new Set(capsule.interleaved.values().map(move)),
    besideJob: new Set(capsule.besideJob.values().map(move)),
    byCommand: new Set(capsule.byCommand.values().map(move)),
    kept: new Set(capsule.kept.values().map(move)),
  };
}
