// Undo and redo of one capsule, or of a part of one.
import { join, relative } from "node:path";
import {
  type AgentRuntime,
  type Call,
  confirmChange,
  findSession,
  isRunOpen,
  withLease,
} from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { type FileChange, hasSameContent } from "../../../core/file-state.ts";
import { isWithin } from "../../../core/paths.ts";
import { SessionBusy, type StoredSession } from "../../../store/session.ts";
import type { Git } from "../../../workspace/git.ts";
import type { Commit } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { type Capsule, capsules, hasWork, isApplied, isPartlyUndone } from "./capsules.ts";
import { HEAD_MOVED, hasHeadMoved, leftInGit } from "./git-state.ts";
import { inverseOf, planReversal, type Reversal, undoingOf, type Wanted } from "./plan.ts";
import { type Left, leftOutOf, renderReversal, renderTurned, reportOn, type Turned, unseenAdvice } from "./report.ts";
import { carryOut } from "./restore.ts";
import { capsulesAcross, type Found, locateAll, partOf, relocated, requireAll } from "./selection.ts";

/** How many of a folder's sessions `bmo undo` looks through when it is given none. */
const RECENT_SESSIONS = 20;

export interface UndoParts {
  agent: AgentRuntime;
  /** With an editor's unsaved text, which is someone else's work like any other. */
  workspace: Workspace;
  commit: Commit;
  git: Git;
  /** Whether the workspace is on this machine's disk. */
  isLocal: boolean;
  /** Records what running jobs have changed so far. */
  lookAtJobs(): Promise<void>;
}

export type Direction = "undo" | "redo";

/** How a capsule is to be turned. */
export interface Turning {
  direction: Direction;
  /** Only what lies at or below these is undone. */
  paths?: Set<string>;
  /** Its disputed changes go with the rest. */
  withDisputed?: boolean;
  /** It counts as turned even if conflicts or files in use leave it unfinished. */
  skip?: boolean;
}

export interface TurnInput {
  paths?: string[];
  yes?: boolean;
  skip?: boolean;
  disputed?: boolean;
}

export async function turnLatest(
  parts: UndoParts,
  direction: Direction,
  call: Call,
  input: TurnInput,
): Promise<Turned> {
  const { workspace, git } = parts;
  const { log, features } = parts.agent;
  const sessions = call.sessionName
    ? [findSession(parts.agent, call.sessionName)]
    : log.recent(workspace.root, RECENT_SESSIONS);
  // Taking the lease closes a crashed run, and with it the capsule of the command that it was running.
  for (const session of sessions.filter(isRunOpen)) {
    await withLease(session, features, async () => {}).catch((error) => {
      if (!(error instanceof SessionBusy) || session === sessions[0]) throw error;
    });
  }
  await parts.lookAtJobs();
  const paths = input.paths?.length ? await locateAll(workspace, input.paths) : undefined;
  const found = findNext(parts, sessions, { direction, paths, withDisputed: input.disputed });
  const unseenLater = direction === "undo" && !paths ? blindSpotsAfter(parts, sessions, found) : [];
  if (!found) {
    const where = paths ? ` in ${[...paths].map(workspace.show).join(", ")}` : "";
    throw new Problem(`There is nothing to ${direction}${where}.${unseenAdvice(unseenLater)}`);
  }

  const { session } = found;
  return withLease(session, features, async () => {
    const capsule = relocated(workspace, session, found.capsule);
    if (paths) requireAll(workspace, capsule, paths);
    const withDisputed = direction === "undo" ? input.disputed : capsule.isDisputeUndone;
    const turning = { direction, paths, withDisputed, skip: input.skip };
    const reversal = await planTurn(parts, { session, signal: call.signal }, capsule, turning);
    if (!input.yes && reversal.steps.length + reversal.moves.length > 0) {
      const question = `${direction === "undo" ? "Undo" : "Redo"} "${capsule.title}"?`;
      const risk = (await hasHeadMoved(git, session, capsule)) ? HEAD_MOVED : undefined;
      await confirmChange(call, renderReversal(reportOn(workspace, reversal)), question, risk);
    }
    const turned = await turn(parts, { session, signal: call.signal }, capsule, reversal, turning);
    turned.unwatched = [...new Set([...turned.unwatched, ...unseenLater])];
    const note = `The user did this, so view those files before relying on them.\n${renderTurned(turned)}`;
    if (turned.files.length + turned.moved.length > 0) session.append("note.added", { text: note });
    return turned;
  });
}

function findNext(
  { agent, workspace }: UndoParts,
  sessions: StoredSession[],
  turning: Turning,
): Found<StoredSession> | undefined {
  const { direction, paths, withDisputed } = turning;
  const all = capsulesAcross(agent.log, sessions);
  if (direction === "redo") {
    const undone = all.filter(({ capsule }) => capsule.isUndone || isPartlyUndone(capsule));
    return undone.sort((a, b) => a.turnedAt - b.turnedAt).at(-1);
  }
  return all.findLast(({ session, capsule }) => {
    const hasDisputeLeft = withDisputed && capsule.disputed.size > 0 && !capsule.isDisputeUndone;
    const isOpen = isApplied(capsule) || hasDisputeLeft;
    if (!paths || (!isOpen && capsule.kept.size === 0)) return isOpen;
    const part = partOf(relocated(workspace, session, capsule), paths);
    return isOpen ? hasWork(part) : part.changes.keys().some((path) => part.kept.has(path));
  });
}

export async function planTurn(
  { workspace, isLocal }: UndoParts,
  { session, signal }: Pick<Call, "session" | "signal">,
  whole: Capsule,
  turning: Turning,
): Promise<Reversal> {
  const capsule = turning.paths ? partOf(whole, turning.paths) : whole;
  const reversal = await planReversal({ workspace, isLocal, session, signal }, wantedOf(capsule, turning));
  const isFirstUndo = turning.direction === "undo" && !capsule.isUndone;
  const leftOut = isFirstUndo ? await leftOutOf(workspace, capsule, turning.withDisputed === true) : [];
  // A file that a job has gone on writing is disputed, and no conflict that would hold up the undo.
  const isDisputed = ({ path, reason }: Left): boolean =>
    reason === "conflict" && isFirstUndo && !turning.withDisputed && capsule.disputed.has(path);
  return { ...reversal, left: [...reversal.left.filter((each) => !isDisputed(each)), ...leftOut] };
}

function wantedOf(capsule: Capsule, { direction, paths, withDisputed }: Turning): Wanted {
  const { changes, disputed, isUndone, kept } = capsule;
  const all = { ...capsule, changes: withDisputed ? new Map([...changes, ...disputed]) : changes };
  if (direction === "redo") {
    const undone = isUndone ? all : capsule.takenBack;
    return {
      changes: [...undone.changes.values()].filter(({ path }) => !kept.has(path)),
      moves: [...undone.moved.values()],
    };
  }
  // Whoever names a file has decided about it.
  if (!isUndone) return paths ? inverseOf(all) : undoingOf(all);
  if (!withDisputed)
    return inverseOf({ changes: new Map([...changes].filter(([path]) => kept.has(path))), moved: new Map() });
  // Only the disputed part is left, and the undo of the rest may have taken a file part of the way back.
  const steps = inverseOf({ changes: disputed, moved: new Map() }).changes.map((step) => {
    const own = changes.get(step.path);
    return own && hasSameContent(own.after, step.before) ? { ...step, before: own.before } : step;
  });
  return { changes: steps, moves: [] };
}

/** Where the commands of later prompts may have worked unseen. */
function blindSpotsAfter({ agent }: UndoParts, sessions: Session[], found: Found | undefined): string[] {
  const later = sessions.flatMap((session) =>
    [...session.fold(capsules).byId.values()].filter(({ isUndone, unwatched, changedAt }) => {
      if (isUndone || unwatched.length === 0) return false;
      return (agent.log.positionOf(session.id, changedAt) ?? 0) > (found?.changedAt ?? 0);
    }),
  );
  return [...new Set(later.flatMap((capsule) => capsule.unwatched))];
}

export async function turn(
  { commit, workspace, git }: UndoParts,
  { session, signal }: Pick<Call, "session" | "signal">,
  capsule: Capsule,
  reversal: Reversal,
  { direction, paths, withDisputed = false, skip = false }: Turning,
): Promise<Turned> {
  const { id, title, unwatched, setting } = capsule;
  const isUndo = direction === "undo";
  const made = await carryOut({ commit, session, signal, reverts: true }, reversal);
  const countOf = ({ steps, moves }: typeof made): number => steps.length + moves.length;
  const remaining = countOf(reversal) - countOf(made);
  const isHeldUp = reversal.left.some(
    ({ reason }) => reason === "in_use" || (reason === "conflict" && countOf(made) === 0),
  );
  const turned = remaining === 0 && (skip || !isHeldUp);

  const asRecorded = (path: string): { path: string } => ({
    path: setting && isWithin(workspace.root, path) ? join(setting.root, relative(workspace.root, path)) : path,
  });
  if (turned && !paths) {
    const back = new Set([...made.steps.map(({ path }) => path), ...reversal.done]);
    const left = capsule.isUndone ? capsule.kept : capsule.changes;
    const kept = isUndo ? [...left.keys()].filter((path) => !back.has(path)).map(asRecorded) : [];
    session.append("capsule.turned", { id, isUndone: isUndo, isDisputeUndone: isUndo && withDisputed, kept });
  } else if (isUndo) {
    const back = [...made.steps.map(({ path }) => path), ...made.moves.map(({ target }) => target), ...reversal.done];
    const part = { part: back.map(asRecorded), isChosen: paths !== undefined };
    if (countOf(made) > 0 || turned) session.append("capsule.turned", { id, isUndone: true, ...part });
  }
  const isWhole = isUndo && !paths;
  const mayBeUsers = ({ path, before }: FileChange): boolean => before?.kind === "file" && capsule.byCommand.has(path);
  return {
    capsule: id,
    title,
    direction,
    turned,
    remaining,
    ...reportOn(workspace, { ...made, left: reversal.left }),
    unwatched: isWhole ? unwatched : [],
    git: isWhole && remaining === 0 ? await leftInGit(git, session, capsule, made.steps) : [],
    blind: isWhole && capsule.isBlind === true,
    by_command: isUndo && capsule.byProgram === true && made.steps.some(mayBeUsers),
  };
}
