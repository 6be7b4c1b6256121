// Chooses the capsule that an undo or a redo is about, and the part of it that some paths name.
import { existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { Problem, UsageProblem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import type { FileChange } from "../../../core/file-state.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Log } from "../../../store/log.ts";
import { isBelowAny } from "../../../workspace/paths.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { type Capsule, type ChangeSet, capsulesOf, hasWork } from "./capsules.ts";
import { databaseOf } from "./databases.ts";
import { settingOf } from "./git-state.ts";

export interface Found<Holder extends Session = Session> {
  session: Holder;
  capsule: Capsule;
  /** Where in the log as a whole it last changed, and was last turned. */
  changedAt: number;
  turnedAt: number;
}

/** The sessions' capsules, the oldest first. A branch has copies of its parent's, and the one last touched counts. */
export function capsulesAcross<Holder extends Session>(log: Log, sessions: Holder[]): Found<Holder>[] {
  const all = sessions.toReversed().flatMap((session) =>
    capsulesOf(session).map((capsule) => {
      const [changedAt = 0, turnedAt = 0] = [capsule.changedAt, capsule.turnedAt].map((seq) =>
        log.positionOf(session.id, seq),
      );
      return { session, capsule, changedAt, turnedAt };
    }),
  );
  const touchedAt = ({ changedAt, turnedAt }: Found): number => Math.max(changedAt, turnedAt);
  const current = new Map(all.sort((a, b) => touchedAt(a) - touchedAt(b)).map((each) => [each.capsule.id, each]));
  return [...current.values()].sort((a, b) => a.changedAt - b.changedAt);
}

/** The paths that these names stand for. A link is itself meant, and not what it leads to. */
export async function locateAll(workspace: Workspace, names: string[]): Promise<Set<string>> {
  async function locate(name: string): Promise<string> {
    if (/(^|[\\/])(\.{1,2}|~)[\\/]?$/.test(name)) return (await workspace.locate(name)).path;
    return join((await workspace.locate(dirname(name))).path, basename(name));
  }
  return new Set(await Promise.all(names.map(locate)));
}

/** What a set holds at or below these paths, with the folders that came or went above them and a database's journal. */
export function partOf<Whole extends ChangeSet>(set: Whole, paths: Set<string>): Whole {
  const databases = new Set(paths.values().map(databaseOf));
  const isNamed = (path: string): boolean => databases.has(databaseOf(path)) || isBelowAny(paths, path);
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
export function requireAll(workspace: Workspace, capsule: Capsule, paths: Set<string>): void {
  const missing = [...paths].filter((path) => !hasWork(partOf(capsule, new Set([path])))).map(workspace.show);
  if (missing.length === 0) return;
  throw new UsageProblem(
    `"${capsule.title}" did not change ${missing.join(", ")}, so nothing was changed. Name the paths of one prompt at a time.`,
  );
}

/** The capsule with its paths in the workspace's present folder, if that has been renamed since. */
export function relocated(workspace: Workspace, session: Session, capsule: Capsule): Capsule {
  const { root: from = session.folder, identity } = capsule.setting ?? {};
  if (from === workspace.root || (isWithin(workspace.root, from) && existsSync(from))) return capsule;
  if (identity !== settingOf(workspace.root).identity) {
    if (existsSync(from)) return capsule;
    throw new Problem(
      `These changes were made in ${from}, which is gone, and bmo cannot tell that ${workspace.root} is the same ` +
        "folder. Nothing was changed. Give the folder its old name, and try again there.",
    );
  }
  const move = (path: string): string => (isWithin(from, path) ? join(workspace.root, relative(from, path)) : path);
  const changes = (some: Map<string, FileChange>): Map<string, FileChange> =>
    new Map(some.values().map((change) => [move(change.path), { ...change, path: move(change.path) }]));
  const inNewPlace = (set: Capsule["takenBack"]): Capsule["takenBack"] => ({
    changes: changes(set.changes),
    moved: new Map(
      set.moved.entries().map(([id, each]) => [id, { ...each, path: move(each.path), target: move(each.target) }]),
    ),
  });
  return {
    ...capsule,
    ...inNewPlace(capsule),
    takenBack: inNewPlace(capsule.takenBack),
    disputed: changes(capsule.disputed),
    unsaved: new Map(capsule.unsaved.entries().map(([path, how]) => [move(path), how])),
    interleaved: new Set(capsule.interleaved.values().map(move)),
    besideJob: new Set(capsule.besideJob.values().map(move)),
    byCommand: new Set(capsule.byCommand.values().map(move)),
    kept: new Set(capsule.kept.values().map(move)),
  };
}
