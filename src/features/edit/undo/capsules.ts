// The edit capsules of a session: for each prompt, the net effect of its changes, and how much of that is undone.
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

export type Changed = Events["files.changed"];

/** The net effect of a series of changes. */
export interface ChangeSet {
  changes: Map<string, FileChange>;
  /** What was renamed without a snapshot, by its identity. */
  moved: Map<string, FolderMove>;
  /** What changed without a snapshot. */
  unsaved: Map<string, UnsavedChange["how"]>;
  /** Paths that someone else changed between two of bmo's changes. Only what came after that can be undone. */
  interleaved: Set<string>;
  /** For each path with a disputed change, the net effect of that and the rest. */
  disputed: Map<string, FileChange>;
  /** Of those, the paths that changed while only an earlier prompt's job ran. */
  besideJob: Set<string>;
  /** The paths whose latest change a command made, and not a file tool. */
  byCommand: Set<string>;
}

/** Where the workspace and its repository stood when a prompt first changed something. */
export interface Setting {
  root: string;
  /** It tells the root folder from any other, under whichever name. */
  identity: string;
  /** The merge, rebase or the like that git was in the middle of. */
  operation: string | null;
}

/** What one prompt did to the files. */
export interface Capsule extends ChangeSet {
  id: string;
  title: string;
  isUndone: boolean;
  /** The user chose to have its disputed changes undone too. */
  isDisputeUndone: boolean;
  /** The part that has been undone while the rest stays, which is no longer among `changes` and `moved`. */
  takenBack: Pick<ChangeSet, "changes" | "moved">;
  /** The paths in that part that were named, as against those of a whole undo that could not finish. */
  chosen: Set<string>;
  /** The paths that its undo left as they were. */
  kept: Set<string>;
  /** The latest change of each path, if a command thereby deleted or replaced something. */
  destroyed: Map<string, FileChange>;
  /** The contents that file tools wrote or replaced, which their diffs are shown from. */
  edited: Set<string>;
  /** The positions in the session at which it last changed or was turned whole, and at which any part was turned. */
  changedAt: number;
  turnedAt: number;
  chosenAt: number;
  /** The commits that git's HEAD may be at without the user having moved it. */
  heads: (string | null)[];
  /** Where its commands left git's HEAD, if they moved it. */
  movedHead?: string;
  setting?: Setting;
  /** What its commands may have changed unseen. */
  unwatched: string[];
  /** It ran a program where the workspace as a whole is not watched. */
  isBlind?: boolean;
  hasJob?: boolean;
  byProgram?: boolean;
}

declare module "../../../core/events.ts" {
  interface Events {
    /** Something true of the current run's capsule. */
    "capsule.noted": { head?: string | null } & Partial<
      Pick<Capsule, "title" | "movedHead" | "setting" | "unwatched" | "isBlind" | "hasJob">
    >;
    /** The run is ending, so nothing can be rolled back by a single command any more. */
    "capsule.sealed": Record<string, never>;
    /** With `part`, only the changes and renames of those paths were undone. */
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

export function emptyChangeSet(): ChangeSet {
  const paths = { interleaved: new Set<string>(), besideJob: new Set<string>(), byCommand: new Set<string>() };
  return { changes: new Map(), moved: new Map(), unsaved: new Map(), disputed: new Map(), ...paths };
}

/** A file tool records only `changes`, and what a snapshot finds always has this list too. */
function isByCommand({ uncovered }: Changed): boolean {
  return uncovered !== undefined;
}

export function addChanges(set: ChangeSet, changed: Changed): void {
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
  for (const unsaved of unsavedIn(changed)) addUnsaved(set, unsaved);
  for (const change of changes.flatMap((each) => fromStart(set, each))) {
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

/** A huge file is first saved when it changes. If it was new or renamed before that, this goes back to the start. */
function fromStart({ unsaved, moved, changes }: ChangeSet, change: FileChange): FileChange[] {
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

/** Version 0.1.0 recorded only the paths. */
function unsavedIn({ unsaved, uncovered = [], disputed = [] }: Changed): UnsavedChange[] {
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

interface Capsules {
  byId: Map<string, Capsule>;
  /** The prompt that began the latest run, or else its call, which names its capsule. */
  title: string;
  /** That of the run in progress, once it has one. */
  currentId: string | undefined;
  /** What was seen beside earlier jobs during the run in progress. It joins a capsule when the run ends. */
  besideJobs: ChangeSet | undefined;
}

/** The capsule of the run in progress, if that has begun to change files. */
export function capsuleOf(session: Session): Capsule | undefined {
  const { byId, currentId } = session.fold(capsules);
  return currentId === undefined ? undefined : byId.get(currentId);
}

type Progress = "isUndone" | "isDisputeUndone" | "takenBack" | "chosen" | "kept" | "destroyed";

function blank(): Pick<Capsule, keyof ChangeSet | Progress> {
  return {
    ...emptyChangeSet(),
    chosen: new Set(),
    kept: new Set(),
    destroyed: new Map(),
    isUndone: false,
    isDisputeUndone: false,
    takenBack: emptyChangeSet(),
  };
}

function capsuleFor(state: Capsules, { run_id, seq }: { run_id: string | null; seq: number }): Capsule {
  const id = (run_id ?? "").replace(/^run/, "cap");
  state.currentId = id;
  return state.byId.getOrInsertComputed(id, () => {
    const history = { edited: new Set<string>(), changedAt: seq, turnedAt: 0, chosenAt: 0 };
    return { ...blank(), ...history, id, title: state.title, heads: [], unwatched: [] };
  });
}

function titleFrom(text: string): string {
  return shorten(text.trim().split("\n", 1)[0] ?? "", 60);
}

export function hasWork({ changes, moved, unsaved, disputed }: ChangeSet): boolean {
  return changes.size + moved.size + unsaved.size + disputed.size > 0;
}

/** What may be the user's own work joins the latest prompt that did something, so that it uses up no undo. */
function addBesideJob({ byId }: Capsules, changed: Changed): void {
  const capsule = [...byId.values()].findLast((each) => each.hasJob || (!each.isUndone && hasWork(each)));
  if (capsule) addChanges(Object.assign(capsule, { isDisputeUndone: false }), changed);
}

function addToCapsule(capsule: Capsule, changed: Changed): void {
  // The model can roll back its own run's capsule and then go on, which begins it afresh.
  if (capsule.isUndone) Object.assign(capsule, blank());
  addChanges(capsule, changed);
  capsule.byProgram ||= changed.byProgram;
  for (const change of changed.changes) {
    const { path, before } = change;
    capsule.takenBack.changes.delete(path);
    if (isByCommand(changed) && before) capsule.destroyed.set(path, change);
    else capsule.destroyed.delete(path);
  }
  for (const hash of isByCommand(changed) ? [] : collectHashes(changed.changes)) capsule.edited.add(hash);
}

type Turned = Events["capsule.turned"];

function turnPart(capsule: Capsule, { part = [], isChosen }: Turned, seq: number): void {
  const paths = new Set(part.map(({ path }) => path));
  capsule.turnedAt = seq;
  capsule.kept = capsule.kept.difference(paths);
  if (capsule.isUndone) return;
  if (isChosen) Object.assign(capsule, { chosen: capsule.chosen.union(paths), chosenAt: seq });
  transfer(capsule, capsule.takenBack, (path) => paths.has(path));
}

/** Redo goes back through the undos one by one, so a chosen part stays undone until a redo of its own. */
function turnWhole(capsule: Capsule, { isUndone, isDisputeUndone = false, kept = [] }: Turned, seq: number): void {
  const isPartRedone = !isUndone && !capsule.isUndone;
  if (isPartRedone) capsule.chosen.clear();
  transfer(capsule.takenBack, capsule, (path) => !capsule.chosen.has(path));
  const turnedAt = !isUndone && capsule.chosen.size > 0 ? capsule.chosenAt : seq;
  const left = new Set(kept.map(({ path }) => path));
  Object.assign(capsule, { isUndone, isDisputeUndone, changedAt: seq, turnedAt, kept: left });
}

function transfer(from: Capsule["takenBack"], to: Capsule["takenBack"], takes: (path: string) => boolean): void {
  for (const [path, change] of from.changes) if (takes(path) && from.changes.delete(path)) to.changes.set(path, change);
  for (const [id, move] of from.moved) if (takes(move.path) && from.moved.delete(id)) to.moved.set(id, move);
}

export const capsules: View<Capsules> = {
  name: "capsules",
  exactPaths: true,
  initial: () => ({ byId: new Map(), title: "", currentId: undefined, besideJobs: undefined }),
  on: {
    "run.started": (state) => Object.assign(state, { currentId: undefined, title: "", besideJobs: emptyChangeSet() }),
    "call.started": (state, { tool, subject }) => {
      state.title ||= titleFrom(`${tool} ${subject}`);
    },
    "user.prompted": (state, prompt) => {
      if (prompt.queued) return;
      state.title = titleFrom(getText(prompt));
    },
    "run.ended": (state) => {
      const { disputed, unsaved } = state.besideJobs ?? emptyChangeSet();
      const seen = { disputed: [...disputed.values()], unsaved: Array.from(unsaved, ([path, how]) => ({ path, how })) };
      if (disputed.size + unsaved.size > 0) addBesideJob(state, { changes: [], ...seen, besideJob: true });
      Object.assign(state, { title: "changes made outside a prompt", besideJobs: undefined });
    },
    "capsule.noted": (state, { head, ...facts }, event) => {
      const capsule = Object.assign(capsuleFor(state, event), facts);
      if (head !== undefined) capsule.heads.push(head);
    },
    "capsule.sealed": ({ byId, currentId = "" }) => byId.get(currentId)?.destroyed.clear(),
    "files.changed": (state, changed, event) => {
      if (changed.reverts) return;
      if (!changed.besideJob) addToCapsule(Object.assign(capsuleFor(state, event), { changedAt: event.seq }), changed);
      else if (state.besideJobs) addChanges(state.besideJobs, changed);
      else addBesideJob(state, changed);
    },
    "capsule.turned": ({ byId }, turned, { seq }) => {
      const capsule = byId.get(turned.id);
      if (capsule) (turned.part ? turnPart : turnWhole)(capsule, turned, seq);
    },
  },
};

/** Those that hold a change, or a part that can be redone. */
export function capsulesOf(session: Session): Capsule[] {
  return [...session.fold(capsules).byId.values()].filter((capsule) => hasWork(capsule) || isPartlyUndone(capsule));
}

export function isApplied(capsule: Capsule): boolean {
  return !capsule.isUndone && hasWork(capsule);
}

export function isPartlyUndone({ takenBack }: Capsule): boolean {
  return takenBack.changes.size + takenBack.moved.size > 0;
}

/** The hashes of the contents that undo, redo and the diffs of edits need. */
export function neededSnapshots(session: Session): Set<string> {
  const { byId, besideJobs } = session.fold(capsules);
  const needed = collectHashes(besideJobs?.disputed.values() ?? []);
  for (const { changes, disputed, takenBack, destroyed, edited } of byId.values()) {
    for (const each of [changes, disputed, takenBack.changes, destroyed]) collectHashes(each.values(), needed);
    for (const hash of edited) needed.add(hash);
  }
  return needed;
}
