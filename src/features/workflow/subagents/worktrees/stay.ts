import { mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import { type AgentRuntime, type Isolation, withLease } from "../../../../agent/index.ts";
import type { Session } from "../../../../core/events.ts";
import type { FileState } from "../../../../core/file-state.ts";
import { newId } from "../../../../core/hash.ts";
import type { StoredSession } from "../../../../store/session.ts";
import { observe, recall, stateOf } from "../../../../workspace/nodes.ts";
import type { AgentsParts } from "../parts.ts";
import { mergeInto } from "../proposals/merge.ts";
import { isOpen, type Proposal, proposalsOf, type Submission } from "../proposals/proposal.ts";
import { worktreesFolder } from "../recovery.ts";
import { place } from "./files.ts";
import { harvest } from "./harvest.ts";
import { Worktree } from "./worktree.ts";

const ADVICE =
  "You work in a git worktree of your own, which has the project's uncommitted changes but not its ignored files. " +
  "Use paths in it alone, and do not commit. What you change becomes a proposal.";

/** A sub-agent's stay in a worktree: it is made for each run, and gives way to a proposal at the end. */
export function inWorktree(parts: AgentsParts): Isolation {
  return {
    folder: (child) => worktreeOf(parts, child.id).root,
    async during(child, signal, work) {
      const worktree = worktreeOf(parts, child.id);
      const carried = await (worktree.isReady ? reuse : setUp)(parts, worktree, child);
      const furnished = furnish(parts, worktree);
      let outcome = "failed";
      try {
        const result = await work(furnished, `${ADVICE} ${carried}`.trim());
        outcome = result.status;
        return result;
      } finally {
        await moveOut(parts, worktree, furnished, child, signal.aborted ? "interrupted" : outcome);
      }
    },
  };
}

/** Turns the worktree that a crash left into a proposal, and says what became of the work. */
export async function salvage(parts: AgentsParts, child: StoredSession): Promise<string> {
  const worktree = worktreeOf(parts, child.id);
  const furnished = worktree.isReady ? furnish(parts, worktree) : undefined;
  await withLease(child, furnished?.features ?? [], async () => {});
  const submitted = furnished && (await moveOut(parts, worktree, furnished, child, "interrupted"));
  if (!furnished) await worktree.remove();
  return submitted ? `Its work so far is proposal ${submitted.id}.` : "";
}

/** Removes what is left of a worktree that the user has cleared, or whose session is gone, unless it holds work. */
export async function dropIfIdle(parts: AgentsParts, id: string, top: Session | undefined): Promise<void> {
  const worktree = worktreeOf(parts, id);
  const holdsWork = async (): Promise<boolean> => !(await worktree.changes(await worktree.suspects([])).next()).done;
  if (top?.isHeld || (worktree.isReady && (top || (await holdsWork().catch(() => true))))) return;
  await worktree.remove();
}

function worktreeOf({ agent, git }: AgentsParts, id: string): Worktree {
  return new Worktree(join(worktreesFolder(agent), id), agent.ownFiles, git);
}

function furnish(parts: AgentsParts, { root, home }: Worktree): AgentRuntime {
  const { workspace } = parts.agent;
  const cwd = join(root, relative(workspace.root, workspace.cwd));
  mkdirSync(cwd, { recursive: true });
  return parts.agent.openWorktree({ root, cwd }, join(home, "snapshots"));
}

function latestProposalOf({ agent }: AgentsParts, child: Session): Proposal | undefined {
  return [...proposalsOf(agent.log.topOf(child)).values()].findLast((each) => each.child === child.id);
}

/** A sub-agent that goes on finds the files as they are now, with its open proposal merged in. */
async function setUp(parts: AgentsParts, worktree: Worktree, child: Session): Promise<string> {
  const { log, ownFiles } = parts.agent;
  const workspace = { ...ownFiles, root: worktree.root };
  const earlier = latestProposalOf(parts, child);

  async function carryOver(): Promise<Worktree["conflicts"]> {
    if (!earlier || !isOpen(earlier)) return {};
    const { drafts, conflicts } = await mergeInto(workspace, parts.git, log.topOf(child), earlier);
    for (const { path, after } of drafts) await place(path, after);
    const stateAt = async (path: string): Promise<FileState> =>
      stateOf((await observe(workspace, join(worktree.root, path))) ?? null);
    return Object.fromEntries(await Promise.all(conflicts.map(async (path) => [path, await stateAt(path)])));
  }

  try {
    await worktree.create(carryOver);
  } catch (error) {
    await worktree.remove();
    throw error;
  }
  if (!earlier || !isOpen(earlier)) return "";
  const conflicts = Object.keys(worktree.conflicts).join(", ");
  const resolve = `Others have changed these meanwhile, so resolve the conflicts first: ${conflicts}.`;
  return `Your earlier changes are merged into the present files. ${conflicts && resolve}`;
}

/** One whose worktree was kept goes on in it, and does not propose again what has been applied. */
async function reuse(parts: AgentsParts, worktree: Worktree, child: Session): Promise<string> {
  const earlier = latestProposalOf(parts, child);
  const applied = earlier?.status === "applied" ? earlier.changes : [];
  await worktree.rebase(new Map(applied.map(({ path, after }) => [path, recall(child, after, path)])));
  return "";
}

/** Stores the worktree's changes as a proposal, and removes it unless it holds more. */
async function moveOut(
  parts: AgentsParts,
  worktree: Worktree,
  furnished: AgentRuntime,
  child: Session,
  outcome: string,
): Promise<Submission | undefined> {
  const { log } = parts.agent;
  const top = log.topOf(child);
  const checks = furnished.service("checks").listChecks(child);
  await furnished.closeFeatures();
  const latest = latestProposalOf(parts, child);
  const earlier = latest && isOpen(latest) ? latest : undefined;
  const { changes, because } = await harvest(worktree, parts.agent.ownFiles, { top, child, earlier });
  const kept = because ? { folder: worktree.root, because } : undefined;
  const title = log.describe(child.id)?.title ?? "";
  const submission = { id: newId("prop"), child: child.id, title, changes, checks, outcome, kept };
  const isWork = changes.length > 0 || kept !== undefined;
  const successor = isWork ? submission.id : undefined;
  top.atomically(() => {
    if (earlier) top.append("proposal.resolved", { id: earlier.id, status: "rejected", successor });
    if (isWork) top.append("proposal.submitted", submission);
  });
  if (!kept) await worktree.remove();
  return isWork ? submission : undefined;
}
