// The edit capsules of a session, folded from its events: for each prompt, the net effect of its changes, and how much
// of that is undone.
import type { Events, Session, View } from "../../../core/events.ts";
import {
  collectHashes,
  type FileChange,
  type FolderMove,
  hasSameContent,
  isAboutContent,
  isNew,
  isSameInFull,
  type UnsavedChange,
} from "../../../core/file-state.ts";
import { shorten } from "../../../core/format.ts";
import { getText } from "../../../core/message.ts";

export type FilesChanged = Events["files.changed"];

/** A change set is the net effect of a series of changes. */
export interface ChangeSet {
  changes: Map<string, FileChange>;
  /** These were renamed without a snapshot. The key is the identity of the file or folder. */
  moved: Map<string, FolderMove>;
  /** These paths changed without a snapshot. */
  unsaved: Map<string, UnsavedChange["how"]>;
  /** Someone else changed these paths between two of bmo's changes. Only what came after that can be undone. */
  interleaved: Set<string>;
  /** This has the net effect of all changes, for each path that has a disputed one. */
  disputed: Map<string, FileChange>;
  /** These disputed paths changed while only an earlier prompt's job ran. */
  besideJob: Set<string>;
  /** A command, and not a file tool, made the latest change of these paths. */
  byCommand: Set<string>;
}

/** This is the part of a change set that undo can always take back. */
export type Restorable = Pick<ChangeSet, "changes" | "moved">;

/** Says where the workspace and its repository stood when a prompt first changed something. */
export interface WorkspaceOrigin {
  root: string;
  /** The identity tells the root folder from any other, even after a rename. */
  identity: string;
  /** This is the merge, rebase or the like that git was in the middle of. */
  operation: string | null;
}

/** An edit capsule is what one prompt did to the files. */
export interface EditCapsule extends ChangeSet {
  id: string;
  title: string;
  isUndone: boolean;
  /** The user chose to have its disputed changes undone too. */
  isDisputeUndone: boolean;
  /** This part has been undone while the rest stays. It is no longer among `changes` and `moved`. */
  undonePart: Restorable;
  /** These paths of `undonePart` were undone by name, and not by a whole undo that could not finish. */
  chosen: Set<string>;
  /** The capsule's undo left these paths as they were. */
  kept: Set<string>;
  /** This has the latest change of each path at which a command deleted or replaced something. */
  destroyed: Map<string, FileChange>;
  /** These are the hashes of what file tools wrote or replaced, from which their diffs are shown. */
  edited: Set<string>;
  /** These are positions in the session: of the last change or whole revert, of any revert, and of an undo by name. */
  changedAt: number;
  revertedAt: number;
  chosenAt: number;
  /** Git's HEAD may be at any of these commits without the user having moved it. */
  heads: (string | null)[];
  /** The prompt's commands left git's HEAD here, if they moved it. */
  movedHead?: string;
  setting?: WorkspaceOrigin;
  /** The prompt's commands may have changed these places unseen. */
  unwatched: string[];
  /** The prompt ran a program where the workspace as a whole is not watched. */
  isBlind?: boolean;
  hasJob?: boolean;
  byProgram?: boolean;
}

declare module "../../../core/events.ts" {
  interface Events {
    /** Records a fact about the current run's capsule. */
    "capsule.noted": { head?: string | null } & Partial<
      Pick<EditCapsule, "title" | "movedHead" | "setting" | "unwatched" | "isBlind" | "hasJob">
    >;
    /** The run is ending, so nothing can be rolled back by a single command any more. */
    "capsule.sealed": Record<string, never>;
    /** Records an undo or a redo. With `part`, only the changes and renames of those paths were undone. */
    "capsule.turned": {
      id: string;
      isUndone: boolean;
      isDisputeUndone?: boolean;
      part?: { path: string }[];
      isChosen?: boolean;
      kept?: { path: string }[];
    };
  }
}

interface CapsuleState {
  byId: Map<string, EditCapsule>;
  /** The prompt that began the latest run, or else its first call, gives the capsule this title. */
  title: string;
  /** This is the id of the current run's capsule, once it has one. */
  currentId: string | undefined;
  /** These changes were seen beside earlier jobs during the current run. They join a capsule when the run ends. */
  besideJobs: ChangeSet | undefined;
}

type Progress = "isUndone" | "isDisputeUndone" | "undonePart" | "chosen" | "kept" | "destroyed";

type RevertEvent = Events["capsule.turned"];

export const capsuleView: View<CapsuleState> = {
  name: "capsules",
  exactPaths: true,
  initial: () => ({ byId: new Map(), title: "", currentId: undefined, besideJobs: undefined }),
  on: {
    "run.started": (state) => Object.assign(state, { currentId: undefined, title: "", besideJobs: createChangeSet() }),
    "call.started": (state, { tool, subject }) => {
      state.title ||= toTitle(`${tool} ${subject}`);
    },
    "user.prompted": (state, prompt) => {
      if (prompt.queued) return;
      state.title = toTitle(getText(prompt));
    },
    "run.ended": (state) => {
      const { disputed, unsaved } = state.besideJobs ?? createChangeSet();
      const seen = { disputed: [...disputed.values()], unsaved: Array.from(unsaved, ([path, how]) => ({ path, how })) };
      if (disputed.size + unsaved.size > 0) addBesideJob(state, { changes: [], ...seen, besideJob: true });
      Object.assign(state, { title: "changes made outside a prompt", besideJobs: undefined });
    },
    "capsule.noted": (state, { head, ...facts }, event) => {
      const capsule = Object.assign(ensureCapsule(state, event), facts);
      if (head !== undefined) capsule.heads.push(head);
    },
    "capsule.sealed": ({ byId, currentId = "" }) => byId.get(currentId)?.destroyed.clear(),
    "files.changed": (state, changed, event) => {
      if (changed.reverts) return;
      if (!changed.besideJob)
        addToCapsule(Object.assign(ensureCapsule(state, event), { changedAt: event.seq }), changed);
      else if (state.besideJobs) addChanges(state.besideJobs, changed);
      else addBesideJob(state, changed);
    },
    "capsule.turned": ({ byId }, revert, { seq }) => {
      const capsule = byId.get(revert.id);
      if (capsule) (revert.part ? notePartialUndo : noteWholeRevert)(capsule, revert, seq);
    },
  },
};

/** Finds the capsule of the run in progress, if that has begun to change files. */
export function findCurrentCapsule(session: Session): EditCapsule | undefined {
  const { byId, currentId } = session.fold(capsuleView);
  return currentId === undefined ? undefined : byId.get(currentId);
}

/** Lists the capsules that hold a change, or a part that can be redone. */
export function listCapsules(session: Session): EditCapsule[] {
  return [...session.fold(capsuleView).byId.values()].filter((capsule) => hasWork(capsule) || isPartlyUndone(capsule));
}

export function isApplied(capsule: EditCapsule): boolean {
  return !capsule.isUndone && hasWork(capsule);
}

export function isPartlyUndone({ undonePart }: EditCapsule): boolean {
  return undonePart.changes.size + undonePart.moved.size > 0;
}

export function hasWork({ changes, moved, unsaved, disputed }: ChangeSet): boolean {
  return changes.size + moved.size + unsaved.size + disputed.size > 0;
}

/** Collects the hashes of the contents that undo, redo and the diffs of edits need. */
export function collectNeededHashes(session: Session): Set<string> {
  const { byId, besideJobs } = session.fold(capsuleView);
  const needed = collectHashes(besideJobs?.disputed.values() ?? []);
  for (const { changes, disputed, undonePart, destroyed, edited } of byId.values()) {
    for (const each of [changes, disputed, undonePart.changes, destroyed]) collectHashes(each.values(), needed);
    for (const hash of edited) needed.add(hash);
  }
  return needed;
}

export function createChangeSet(): ChangeSet {
  const paths = { interleaved: new Set<string>(), besideJob: new Set<string>(), byCommand: new Set<string>() };
  return { changes: new Map(), moved: new Map(), unsaved: new Map(), disputed: new Map(), ...paths };
}

/** A file tool records only `changes`, and what a sweep finds always has `uncovered` too. */
function isByCommand({ uncovered }: FilesChanged): boolean {
  return uncovered !== undefined;
}

export function addChanges(set: ChangeSet, changed: FilesChanged): void {
  const { changes, contested = [], disputed = [], moved = [] } = changed;
  for (const change of [...changes.filter(({ path }) => set.disputed.has(path)), ...disputed]) {
    const earlier = set.disputed.get(change.path) ?? set.changes.get(change.path);
    // Two sub-agents may each have seen the one change.
    const follows = earlier && [change.before, change.after].some((state) => hasSameContent(earlier.after, state));
    set.disputed.set(change.path, follows ? { ...change, before: earlier.before } : change);
  }
  for (const { path } of changed.besideJob ? disputed : []) set.besideJob.add(path);
  for (const path of contested) set.interleaved.add(path);
  for (const move of moved) addMove(set, move);
  for (const unsaved of listUnsaved(changed)) addUnsaved(set, unsaved);
  for (const change of changes.flatMap((each) => traceToStart(set, each))) {
    const earlier = set.changes.get(change.path);
    const follows = earlier && hasSameContent(earlier.after, change.before);
    if (earlier && !follows && [earlier, change].some(isAboutContent)) set.interleaved.add(change.path);
    const net = follows ? { ...change, before: earlier.before } : change;
    if (isSameInFull(net.before, net.after)) set.changes.delete(net.path);
    else set.changes.set(net.path, net);
    if (isByCommand(changed)) set.byCommand.add(net.path);
    else set.byCommand.delete(net.path);
  }
}

/** A huge file is first saved when it changes. If it was new or renamed before, the change is traced back to that. */
function traceToStart({ unsaved, moved, changes }: ChangeSet, change: FileChange): FileChange[] {
  const { path, before } = change;
  if (before?.kind !== "file") return [change];
  if (unsaved.get(path) === "created" && unsaved.delete(path)) return [{ ...change, before: null }];
  const move = moved.values().find(({ target }) => target === path);
  if (!move) return [change];
  moved.delete(move.identity);
  const after = changes.get(move.path)?.after ?? null;
  changes.delete(move.path);
  return [
    { path: move.path, before, after },
    { ...change, before: null },
  ];
}

/** Lists an event's changes that have no snapshot. Version 0.1.0 recorded only their paths. */
function listUnsaved({ unsaved, uncovered = [], disputed = [] }: FilesChanged): UnsavedChange[] {
  const isDisputed = new Set(unsaved ? [] : disputed.map(({ path }) => path));
  return unsaved ?? uncovered.filter((path) => !isDisputed.has(path)).map((path) => ({ path, how: "changed" }));
}

function addUnsaved(set: ChangeSet, { path, how }: UnsavedChange): void {
  const earlier = set.unsaved.get(path);
  if (earlier === "created" && how === "deleted") set.unsaved.delete(path);
  else if (!earlier || (earlier !== "created" && (how === "deleted" || how === "shrunk"))) set.unsaved.set(path, how);
}

function addMove(set: ChangeSet, move: FolderMove): void {
  const path = set.moved.get(move.identity)?.path ?? move.path;
  const how = set.unsaved.get(path);
  if (how && isNew(how)) {
    set.unsaved.delete(path);
    set.unsaved.set(move.target, how);
  } else if (path === move.target) set.moved.delete(move.identity);
  else set.moved.set(move.identity, { ...move, path });
}

function createBlankState(): Pick<EditCapsule, keyof ChangeSet | Progress> {
  const paths = { chosen: new Set<string>(), kept: new Set<string>(), destroyed: new Map() };
  return { ...createChangeSet(), ...paths, isUndone: false, isDisputeUndone: false, undonePart: createChangeSet() };
}

function ensureCapsule(state: CapsuleState, { run_id, seq }: { run_id: string | null; seq: number }): EditCapsule {
  const id = (run_id ?? "").replace(/^run/, "cap");
  state.currentId = id;
  return state.byId.getOrInsertComputed(id, () => {
    const history = { edited: new Set<string>(), changedAt: seq, revertedAt: 0, chosenAt: 0 };
    return { ...createBlankState(), ...history, id, title: state.title, heads: [], unwatched: [] };
  });
}

function toTitle(text: string): string {
  return shorten(text.trim().split("\n", 1)[0] ?? "", 60);
}

/** What may be the user's own work joins the latest prompt that did something, so that it uses up no undo. */
function addBesideJob({ byId }: CapsuleState, changed: FilesChanged): void {
  const capsule = [...byId.values()].findLast((each) => each.hasJob || (!each.isUndone && hasWork(each)));
  if (capsule) addChanges(Object.assign(capsule, { isDisputeUndone: false }), changed);
}

function addToCapsule(capsule: EditCapsule, changed: FilesChanged): void {
  // The model can roll back its own run's capsule and then go on, which begins it afresh.
  if (capsule.isUndone) Object.assign(capsule, createBlankState());
  addChanges(capsule, changed);
  capsule.byProgram ||= changed.byProgram;
  for (const change of changed.changes) {
    const { path, before } = change;
    capsule.undonePart.changes.delete(path);
    if (isByCommand(changed) && before) capsule.destroyed.set(path, change);
    else capsule.destroyed.delete(path);
  }
  for (const hash of isByCommand(changed) ? [] : collectHashes(changed.changes)) capsule.edited.add(hash);
}

function notePartialUndo(capsule: EditCapsule, { part = [], isChosen }: RevertEvent, seq: number): void {
  const paths = new Set(part.map(({ path }) => path));
  capsule.revertedAt = seq;
  capsule.kept = capsule.kept.difference(paths);
  if (capsule.isUndone) return;
  if (isChosen) Object.assign(capsule, { chosen: capsule.chosen.union(paths), chosenAt: seq });
  transfer(capsule, capsule.undonePart, (path) => paths.has(path));
}

/** Redo goes back through the undos one by one, so a chosen part stays undone until a redo of its own. */
function noteWholeRevert(capsule: EditCapsule, revert: RevertEvent, seq: number): void {
  const { isUndone, isDisputeUndone = false, kept = [] } = revert;
  const isPartRedone = !isUndone && !capsule.isUndone;
  if (isPartRedone) capsule.chosen.clear();
  transfer(capsule.undonePart, capsule, (path) => !capsule.chosen.has(path));
  const revertedAt = !isUndone && capsule.chosen.size > 0 ? capsule.chosenAt : seq;
  const left = new Set(kept.map(({ path }) => path));
  Object.assign(capsule, { isUndone, isDisputeUndone, changedAt: seq, revertedAt, kept: left });
}

function transfer(from: Restorable, to: Restorable, takes: (path: string) => boolean): void {
  for (const [path, change] of from.changes) if (takes(path) && from.changes.delete(path)) to.changes.set(path, change);
  for (const [id, move] of from.moved) if (takes(move.path) && from.moved.delete(id)) to.moved.set(id, move);
}
