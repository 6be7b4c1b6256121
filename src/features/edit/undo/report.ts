// Reports what a restore did and what it left, as data and in words, and tells the model what a command changed.
import { basename, dirname } from "node:path";
import { EXIT } from "../../../core/errors.ts";
import { type FileChange, isAboutContent, isNew } from "../../../core/file-state.ts";
import { capList, plural, quoteIfOdd, shorten } from "../../../core/format.ts";
import { classifyFileChange } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { addChanges, type ChangeSet, createChangeSet, type FilesChanged } from "./capsules.ts";
import type { RestorePlan } from "./restore.ts";

const MAX_LISTED = 50;
const ACTIONS = { created: "bring back", deleted: "remove", changed: "restore" };

const BY_OTHER_SESSION = "another session may have done this";
const BY_JOB = "an earlier prompt's job or you may have done this";

/** Each reason to skip a path has a label and an explanation. */
const REASONS = {
  conflict: ["conflict", "someone else changed it meanwhile, and that is kept"],
  disputed: ["disputed", `${BY_OTHER_SESSION}, so it is kept as it is`, `${BY_OTHER_SESSION}, so it stays gone`],
  beside_job: ["disputed", `${BY_JOB}, so it is kept as it is`, `${BY_JOB}, so it stays gone`],
  in_use: ["in use", "kept: a process has it open. End that, and undo again"],
  database: ["database", "kept: it cannot go back together with its -wal or -journal file"],
  only_copy: [
    "only copy",
    "kept: it may be the only copy of what cannot be brought back. Undo it by name to remove it",
  ],
  unsaved_new: ["not covered", "kept: it is huge or came from out of sight, and may be the only copy"],
  new_repository: ["not covered", "kept: undo never touches a git repository"],
  unsaved_change: ["not covered", "kept as it is now: there is no copy of what it held before"],
  unsaved_deletion: ["not covered", "gone: there is no copy of it"],
} satisfies Record<string, Reason>;

/** Deletions matter most, so more of them are named. */
const MAX_NAMED = { deleted: 10, changed: 5, created: 5 };
const MAX_NAME_LENGTH = 120;

type Reason = [label: string, words: string, wordsIfGone?: string];

export interface SkippedPath {
  path: string;
  state: "gone" | "kept";
  reason: keyof typeof REASONS;
}

export interface RestoreReport {
  files: { path: string; action: keyof typeof ACTIONS }[];
  moved: { from: string; to: string }[];
  /** This lists all that was not put back. `conflicts`, `uncovered` and `disputed` are parts of it. */
  left: SkippedPath[];
  conflicts: string[];
  uncovered: string[];
  disputed: string[];
}

export interface RevertReport extends RestoreReport {
  capsule: string;
  title: string;
  direction: "undo" | "redo";
  unwatched: string[];
  /** Each sentence says what is left in git, and what to do about it. */
  git: string[];
  /** This is false while the capsule is still the next in line. */
  turned: boolean;
  /** An interruption left this many changes unmade. */
  remaining: number;
  /** A program ran where only named files are covered, so nobody knows what is left. */
  blind: boolean;
  /** A file that the user saved while a command ran would be among those that were put back. */
  by_command: boolean;
}

interface ChangeSummary {
  /** The summary tells the model what has changed. */
  summary: string | undefined;
  hasDeletion: boolean;
  /** The warning tells the model and the user what undo cannot take back. */
  warning: string | undefined;
}

/** Lists the paths that an undo of these changes must leave, however the files stand. */
export async function listSkipped({ files }: Workspace, set: ChangeSet, withDisputed: boolean): Promise<SkippedPath[]> {
  const left = Array.from(set.interleaved, (path) => toKept(path, "conflict"));
  for (const { path, after } of withDisputed ? [] : set.disputed.values()) {
    left.push({ path, state: after ? "kept" : "gone", reason: set.besideJob.has(path) ? "beside_job" : "disputed" });
  }
  for (const [path, how] of set.unsaved) {
    const isThere = how !== "deleted" && (set.changes.has(path) || (await files.inspect(path).catch(() => true)));
    const asNew = basename(path) === ".git" ? "new_repository" : "unsaved_new";
    if (isThere) left.push(toKept(path, isNew(how) ? asNew : "unsaved_change"));
    else if (!isNew(how)) left.push({ path, state: "gone", reason: "unsaved_deletion" });
  }
  return left;
}

export function toKept(path: string, reason: SkippedPath["reason"]): SkippedPath {
  return { path, state: "kept", reason };
}

export function toRestoreReport({ show }: Workspace, plan: RestorePlan): RestoreReport {
  const showStep = ({ path, before, after }: FileChange): string =>
    show(path) + ((after ?? before)?.kind === "folder" ? "/" : "");
  const left = [...new Map(plan.left.map((each) => [each.path, { ...each, path: show(each.path) }])).values()];
  const listLabelled = (label: string): string[] =>
    left.flatMap(({ path, reason }) => (REASONS[reason][0] === label ? path : []));
  return {
    files: plan.steps.map((step) => ({ path: showStep(step), action: classifyFileChange(step) })),
    moved: plan.moves.map(({ path, target }) => ({ from: show(path), to: show(target) })),
    left,
    conflicts: listLabelled("conflict"),
    uncovered: listLabelled("not covered"),
    disputed: listLabelled("disputed"),
  };
}

export function renderRestore({ files, moved, left }: RestoreReport): string {
  const line = (label: string, text: string): string => `${label.padEnd(10)} ${text}`;
  const explain = ({ path, state, reason }: SkippedPath): string => {
    const [label, words, wordsIfGone]: Reason = REASONS[reason];
    const explanation = state === "gone" ? (wordsIfGone ?? words) : words;
    return line(label, `${quoteIfOdd(path)} (${explanation})`);
  };
  const groups = [
    files.map(({ path, action }) => line(ACTIONS[action], quoteIfOdd(path))),
    moved.map(({ from, to }) => line("move", `${quoteIfOdd(from)} to ${quoteIfOdd(to)}`)),
    ...Map.groupBy(left, ({ reason }) => reason)
      .values()
      .map((group) => group.map(explain)),
  ];
  return `  ${groups.flatMap((lines) => capList(lines, MAX_LISTED)).join("\n  ") || "No file needs to change."}`;
}

export function getRestoreExitCode({ left }: RestoreReport): number {
  return left.length > 0 ? EXIT.stopped : EXIT.completed;
}

export function getRevertExitCode(report: RevertReport): number {
  if (report.remaining > 0) return EXIT.interrupted;
  return report.blind || report.git.length > 0 ? EXIT.stopped : getRestoreExitCode(report);
}

export function renderRevert(report: RevertReport): string {
  const { unwatched, disputed, git, by_command } = report;
  const advice = [
    ...git,
    ...(disputed.length > 0 ? ["To take back what is disputed too, undo again with --disputed."] : []),
    ...(by_command ? ["If you saved one of these files while a command ran, `redo` brings that back."] : []),
  ];
  return [formatHeading(report), renderRestore(report), ...advice].join("\n") + formatBlindSpots(unwatched);
}

function formatHeading({ direction, title, files, moved, left, turned, remaining }: RevertReport): string {
  const count = files.length + moved.length;
  const did = `${direction === "undo" ? "Undid" : "Redid"}${turned ? "" : " part of"} "${title}" (${plural(count, "change")})`;
  if (remaining > 0) return `Interrupted. ${did}, with ${remaining} left. Run ${direction} again to finish:`;
  if (turned) return count === 0 && left.length > 0 ? `Could not ${direction} any of "${title}":` : `${did}:`;
  return `${count > 0 ? did : `Could not ${direction} "${title}"`}. It stays next in line, and --skip passes over it.`;
}

export function formatBlindSpots(unwatched: string[]): string {
  return unwatched.length > 0 ? `\nWhatever commands did in ${unwatched.join(", ")} is not covered.` : "";
}

/** Describes what a command changed. `showPath` gives a path as the model may see it. */
export function summarizeChanges(records: FilesChanged[], showPath: (path: string) => string): ChangeSummary {
  const set = createChangeSet();
  for (const changed of records) addChanges(set, changed);
  const show = (path: string): string => shorten(quoteIfOdd(showPath(path)), MAX_NAME_LENGTH);
  function formatList(lead: string, paths: string[], most: number): string[] {
    if (paths.length <= most) return paths.length > 0 ? [`${lead} ${paths.map(show).sort().join(", ")}.`] : [];
    const names = capList(spreadByFolder(paths), most).map((path, index) => (index < most ? show(path) : path));
    return [`${lead} ${names.join(", ")}.`];
  }

  const byVerb = Map.groupBy([...set.changes.values()].filter(isAboutContent), classifyFileChange);
  const listPaths = (verb: keyof typeof MAX_NAMED): string[] => (byVerb.get(verb) ?? []).map(({ path }) => path);
  const hasDeletion = byVerb.has("deleted");
  const renamed = [...set.moved.values()].filter(({ isCache }) => !isCache);
  const summary = [
    ...formatList("Deleted", listPaths("deleted"), MAX_NAMED.deleted),
    ...formatList("Changed", listPaths("changed"), MAX_NAMED.changed),
    ...formatList("Created", listPaths("created"), MAX_NAMED.created),
    ...renamed.slice(0, MAX_NAMED.changed).map(({ path, target }) => `Moved ${show(path)} to ${show(target)}.`),
    ...formatList("This or another session changed", [...set.disputed.keys()], MAX_NAMED.changed),
    ...(hasDeletion ? ["capsule_rollback with paths brings a file back."] : []),
  ];

  const unsaved = (...hows: string[]): string[] =>
    [...set.unsaved].flatMap(([path, how]) => (hows.includes(how) ? path : []));
  const warning = [
    ...formatList("Undo has no copy to bring back the deleted", unsaved("deleted"), MAX_NAMED.deleted),
    ...formatList("Undo has no copy to restore the changed", unsaved("changed", "shrunk"), MAX_NAMED.changed),
    ...formatList("Undo will not remove", unsaved("created", "arrived"), MAX_NAMED.created),
  ];
  return { summary: summary.join(" ") || undefined, hasDeletion, warning: warning.join(" ") || undefined };
}

/** Orders paths so that a mass of files in one folder does not hide the few that lie elsewhere. */
function spreadByFolder(paths: string[]): string[] {
  const byFolder = [...Map.groupBy(paths.sort(), dirname)];
  const getDepth = (folder: string): number => folder.split(/[\\/]/).length;
  byFolder.sort(([a, inA], [b, inB]) => getDepth(a) - getDepth(b) || inA.length - inB.length);
  return [...byFolder.flatMap(([, names]) => names.slice(0, 3)), ...byFolder.flatMap(([, names]) => names.slice(3))];
}
