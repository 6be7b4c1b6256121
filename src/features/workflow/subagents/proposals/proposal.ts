import { existsSync } from "node:fs";
import type { Cue } from "../../../../agent/index.ts";
import type { Session, View } from "../../../../core/events.ts";
import type { FileChange } from "../../../../core/file-state.ts";
import { capList, plural } from "../../../../core/format.ts";
import { verbFor } from "../../../../workspace/nodes.ts";

const MOST_NAMED = 20;

export interface Check {
  check: string;
  /** `open` was not run after the last change. */
  status: "open" | "passed" | "failed" | "waived";
}

export interface Submission {
  id: string;
  child: string;
  title: string;
  /** With paths from the repository's top. The contents are kept as long as the session. */
  changes: FileChange[];
  checks: Check[];
  /** How the sub-agent's run ended. */
  outcome: string;
  /** Its worktree is still there, because it holds more than a proposal can. */
  kept?: { folder: string; because: string };
}

export interface Resolution {
  status: "applied" | "rejected" | "conflicted";
  conflicts?: string[];
  /** The later proposal of the same sub-agent that takes its place. */
  successor?: string;
}

export interface Proposal extends Submission, Omit<Resolution, "status"> {
  status: Resolution["status"] | "submitted";
  time: number;
}

declare module "../../../../core/events.ts" {
  interface Events {
    "proposal.submitted": Submission;
    "proposal.resolved": Resolution & { id: string };
  }
}

const proposals: View<Map<string, Proposal>> = {
  name: "proposals",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "proposal.submitted": (all, submission, { time }) =>
      all.set(submission.id, { ...submission, status: "submitted", time }),
    "proposal.resolved": (all, { id, status, conflicts, successor }) =>
      Object.assign(all.get(id) ?? {}, { status, conflicts, successor }),
  },
};

/** Those of a workstream, which are all in the session at its top. By id, the oldest first. */
export function proposalsOf(top: Session): ReadonlyMap<string, Proposal> {
  return top.fold(proposals);
}

export function isOpen({ status }: Proposal): boolean {
  return status === "submitted" || status === "conflicted";
}

export interface Summary extends Pick<Proposal, "id" | "status" | "title" | "checks"> {
  child_id: string;
  child_status: string;
  created_at: string;
  files: { path: string; change: string }[];
  conflicts: string[];
  superseded_by: string | null;
  kept_worktree: Proposal["kept"] | null;
}

export function summaryOf(proposal: Proposal): Summary {
  const { id, status, title, checks, child, outcome, time, changes, conflicts = [], successor, kept } = proposal;
  return {
    id,
    status,
    title,
    child_id: child,
    child_status: outcome,
    created_at: new Date(time).toISOString(),
    files: changes.map((change) => ({ path: change.path, change: verbFor(change) })),
    checks,
    conflicts,
    superseded_by: successor ?? null,
    kept_worktree: kept ?? null,
  };
}

export function describeProposal(summary: Summary, most: number = MOST_NAMED): string {
  const { id, status, title, child_id, child_status, files, checks, conflicts, superseded_by, kept_worktree } = summary;
  const changes = files.map(({ path, change }) => `${change} ${path}`);
  const details = [
    `by ${child_id}, whose run ${child_status === "completed" ? "completed" : `did not complete (${child_status})`}`,
    ...capList(changes, most, (count) => `and ${plural(count, "more file")}`),
    ...checks.map(({ check, status }) => `check \`${check}\`: ${status === "open" ? "not run" : status}`),
    ...conflicts.slice(0, most).map((path) => `conflict in ${path}`),
    superseded_by && `replaced by ${superseded_by}`,
    kept_worktree && `its worktree is kept at ${kept_worktree.folder}, because ${kept_worktree.because}`,
  ];
  return [`${id} is ${status}: ${title}`, ...details.filter(Boolean)].join("\n  ");
}

export function proposalCues(session: Session): Cue[] {
  const all = [...proposalsOf(session).values()];
  const kept = new Map(
    all.flatMap(({ kept }) => (kept && existsSync(kept.folder) ? [[kept.folder, kept.because]] : [])),
  );
  const toClear = Array.from(
    kept,
    ([folder, because]): Cue => ({
      actor: "user",
      kind: "proposal",
      text: `A worktree is kept, because ${because}`,
      next: `Take what you need, then use \`git worktree remove --force\` on ${folder}`,
    }),
  );
  const toReview = all.filter(isOpen).map(
    ({ id, status, title, changes }): Cue => ({
      actor: "user",
      kind: "proposal",
      text: `Proposal ${id} is ${status}, with ${plural(changes.length, "file")}: ${title}`,
      next: `Review it with \`bmo workstream proposals diff ${id}\`, then apply or reject it.`,
    }),
  );
  return [...toReview, ...toClear];
}
