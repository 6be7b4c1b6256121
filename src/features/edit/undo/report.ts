// What an undo, a redo or the return to a checkpoint did and what it left, as data and in words.
import { basename } from "node:path";
import { EXIT } from "../../../core/errors.ts";
import { type FileChange, isNew } from "../../../core/file-state.ts";
import { capList, plural, quoteIfOdd } from "../../../core/format.ts";
import { verbFor } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import type { ChangeSet } from "./capsules.ts";
import type { Reversal } from "./plan.ts";

const MAX_LISTED = 50;
const ACTIONS = { created: "bring back", deleted: "remove", changed: "restore" };

/** For each reason to leave something, its label and its explanation. */
const REASONS = {
  conflict: ["conflict", "someone else changed it meanwhile, and that is kept"],
  disputed: ["disputed", "another session may have done this, so it is kept as it is"],
  beside_job: ["disputed", "an earlier prompt's job or you may have done this, so it is kept as it is"],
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
} satisfies Record<string, [string, string]>;

export interface Left {
  path: string;
  state: "gone" | "kept";
  reason: keyof typeof REASONS;
}

export interface ReversalReport {
  files: { path: string; action: keyof typeof ACTIONS }[];
  moved: { from: string; to: string }[];
  /** All that was not put back. The three lists that follow are parts of it. */
  left: Left[];
  conflicts: string[];
  uncovered: string[];
  disputed: string[];
}

export interface Turned extends ReversalReport {
  capsule: string;
  title: string;
  direction: "undo" | "redo";
  unwatched: string[];
  /** What is left in git, each with what to do about it. */
  git: string[];
  /** False when it is still the next in line. */
  turned: boolean;
  /** How many changes an interruption left unmade. */
  remaining: number;
  /** A program ran where only named files are covered, so nobody knows what is left. */
  blind: boolean;
  /** A file that the user saved while a command ran would be among those that were put back. */
  by_command: boolean;
}

/** What an undo of these changes must leave, however the files stand. */
export async function leftOutOf({ files }: Workspace, set: ChangeSet, withDisputed: boolean): Promise<Left[]> {
  const left = Array.from(set.interleaved, (path): Left => ({ path, state: "kept", reason: "conflict" }));
  for (const { path, after } of withDisputed ? [] : set.disputed.values()) {
    left.push({ path, state: after ? "kept" : "gone", reason: set.besideJob.has(path) ? "beside_job" : "disputed" });
  }
  for (const [path, how] of set.unsaved) {
    const isThere = how !== "deleted" && (set.changes.has(path) || (await files.inspect(path).catch(() => true)));
    const asNew = basename(path) === ".git" ? "new_repository" : "unsaved_new";
    if (isThere) left.push({ path, state: "kept", reason: isNew(how) ? asNew : "unsaved_change" });
    else if (!isNew(how)) left.push({ path, state: "gone", reason: "unsaved_deletion" });
  }
  return left;
}

export function reportOn(workspace: Workspace, reversal: Pick<Reversal, "steps" | "moves" | "left">): ReversalReport {
  const { show } = workspace;
  const nameOf = ({ path, before, after }: FileChange): string =>
    show(path) + ((after ?? before)?.kind === "folder" ? "/" : "");
  const left = [...new Map(reversal.left.map((each) => [each.path, { ...each, path: show(each.path) }])).values()];
  const labelled = (label: string): string[] =>
    left.flatMap(({ path, reason }) => (REASONS[reason][0] === label ? path : []));
  return {
    files: reversal.steps.map((step) => ({ path: nameOf(step), action: verbFor(step) })),
    moved: reversal.moves.map(({ path, target }) => ({ from: show(path), to: show(target) })),
    left,
    conflicts: labelled("conflict"),
    uncovered: labelled("not covered"),
    disputed: labelled("disputed"),
  };
}

export function renderReversal({ files, moved, left }: ReversalReport): string {
  const line = (label: string, text: string): string => `${label.padEnd(10)} ${text}`;
  const explain = ({ path, state, reason }: Left): string => {
    const [label, words] = REASONS[reason];
    return line(
      label,
      `${quoteIfOdd(path)} (${state === "gone" ? words.replace("it is kept as it is", "it stays gone") : words})`,
    );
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

export function exitCodeOf({ left }: ReversalReport): number {
  return left.length > 0 ? EXIT.stopped : EXIT.completed;
}

export function exitCodeOfTurn(report: Turned): number {
  if (report.remaining > 0) return EXIT.interrupted;
  return report.blind || report.git.length > 0 ? EXIT.stopped : exitCodeOf(report);
}

export function renderTurned(report: Turned): string {
  const { unwatched, disputed, git, by_command } = report;
  const advice = [
    ...git,
    ...(disputed.length > 0 ? ["To take back what is disputed too, undo again with --disputed."] : []),
    ...(by_command ? ["If you saved one of these files while a command ran, `redo` brings that back."] : []),
  ];
  return [headingOf(report), renderReversal(report), ...advice].join("\n") + unseenAdvice(unwatched);
}

function headingOf({ direction, title, files, moved, left, turned, remaining }: Turned): string {
  const count = files.length + moved.length;
  const did = `${direction === "undo" ? "Undid" : "Redid"}${turned ? "" : " part of"} "${title}" (${plural(count, "change")})`;
  if (remaining > 0) return `Interrupted. ${did}, with ${remaining} left. Run ${direction} again to finish:`;
  if (turned) return count === 0 && left.length > 0 ? `Could not ${direction} any of "${title}":` : `${did}:`;
  return `${count > 0 ? did : `Could not ${direction} "${title}"`}. It stays next in line, and --skip passes over it.`;
}

export function unseenAdvice(unwatched: string[]): string {
  return unwatched.length > 0 ? `\nWhatever commands did in ${unwatched.join(", ")} is not covered.` : "";
}
