// Runs a sub-agent in a worktree of its own, and collects what it changed there as a proposal.
import { mkdirSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { type AgentRuntime, type Isolation, withLease } from "../../../agent/index.ts";
import type { Session } from "../../../core/events.ts";
import { type FileChange, type FileState, hasSameContent, isAboutContent } from "../../../core/file-state.ts";
import { shorten } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import type { StoredSession } from "../../../store/session.ts";
import { hasCacheName } from "../../../workspace/caches.ts";
import type { FileNode } from "../../../workspace/files.ts";
import {
  loadNode,
  MAX_COMMIT_FILES,
  readNode,
  readPathState,
  storeNode,
  toFileState,
} from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { CONFLICT_MARKER, mergeProposal } from "./merge.ts";
import { isProposalOpen, type Proposal, type ProposalSubmission, readProposals } from "./proposals.ts";
import { getWorktreesFolder } from "./recovery.ts";
import { placeNode, Worktree } from "./worktree.ts";

const ADVICE =
  "You work in a git worktree of your own, which has the project's uncommitted changes but not its ignored files. " +
  "Use paths in it alone, and do not commit. What you change becomes a proposal.";

interface CollectedChanges {
  changes: FileChange[];
  /** This says what the worktree holds that the changes do not. */
  because?: string;
}

/** Makes a worktree for each of a sub-agent's runs, and turns it into a proposal at the end. */
export function createWorktreeIsolation(agent: AgentRuntime): Isolation {
  return {
    folder: (subagent) => findWorktree(agent, subagent.id).root,
    async during(subagent, signal, work) {
      const worktree = findWorktree(agent, subagent.id);
      const carried = await (worktree.isReady ? reuseWorktree : setUpWorktree)(agent, worktree, subagent);
      const worktreeAgent = openWorktreeAgent(agent, worktree);
      let outcome = "failed";
      try {
        const result = await work(worktreeAgent, `${ADVICE} ${carried}`.trim());
        outcome = result.status;
        return result;
      } finally {
        await submitProposal(agent, worktree, worktreeAgent, subagent, signal.aborted ? "interrupted" : outcome);
      }
    },
  };
}

/** Turns the worktree that a crash left into a proposal, and says what became of the work. */
export async function recoverWorktree(agent: AgentRuntime, subagent: StoredSession): Promise<string> {
  const worktree = findWorktree(agent, subagent.id);
  const worktreeAgent = worktree.isReady ? openWorktreeAgent(agent, worktree) : undefined;
  await withLease(subagent, worktreeAgent?.features ?? [], async () => {});
  const submitted = worktreeAgent && (await submitProposal(agent, worktree, worktreeAgent, subagent, "interrupted"));
  if (!worktreeAgent) await worktree.remove();
  return submitted ? `Its work so far is proposal ${submitted.id}.` : "";
}

/** Removes what is left of a worktree that the user has cleared, or whose session is gone, unless it holds work. */
export async function removeIdleWorktree(agent: AgentRuntime, id: string, top: Session | undefined): Promise<void> {
  const worktree = findWorktree(agent, id);
  const holdsWork = async (): Promise<boolean> =>
    !(await worktree.readChanges(await worktree.listCandidates([])).next()).done;
  if (top?.isHeld || (worktree.isReady && (top || (await holdsWork().catch(() => true))))) return;
  await worktree.remove();
}

function findWorktree(agent: AgentRuntime, id: string): Worktree {
  return new Worktree(join(getWorktreesFolder(agent), id), agent.ownFiles, agent.git);
}

function openWorktreeAgent(agent: AgentRuntime, { root, home }: Worktree): AgentRuntime {
  const { workspace } = agent;
  const cwd = join(root, relative(workspace.root, workspace.cwd));
  mkdirSync(cwd, { recursive: true });
  return agent.openWorktree({ root, cwd }, join(home, "snapshots"));
}

function findLatestProposal(agent: AgentRuntime, subagent: Session): Proposal | undefined {
  return [...readProposals(agent.log.findTopmost(subagent)).values()].findLast((each) => each.child === subagent.id);
}

/** A sub-agent that goes on finds the files as they are now, with its open proposal merged in. */
async function setUpWorktree(agent: AgentRuntime, worktree: Worktree, subagent: Session): Promise<string> {
  const { log, ownFiles } = agent;
  const workspace = { ...ownFiles, root: worktree.root };
  const earlier = findLatestProposal(agent, subagent);

  async function carryOver(): Promise<Worktree["conflicts"]> {
    if (!earlier || !isProposalOpen(earlier)) return {};
    const { drafts, conflicts } = await mergeProposal(workspace, agent.git, log.findTopmost(subagent), earlier);
    for (const { path, after } of drafts) await placeNode(path, after);
    const entries = conflicts.map(async (path) => [path, await readPathState(workspace, join(worktree.root, path))]);
    return Object.fromEntries(await Promise.all(entries));
  }

  try {
    await worktree.create(carryOver);
  } catch (error) {
    await worktree.remove();
    throw error;
  }
  if (!earlier || !isProposalOpen(earlier)) return "";
  const conflicts = Object.keys(worktree.conflicts).join(", ");
  const resolve = `Others have changed these meanwhile, so resolve the conflicts first: ${conflicts}.`;
  return `Your earlier changes are merged into the present files. ${conflicts && resolve}`;
}

/** A sub-agent whose worktree was kept goes on in it, and does not propose again what has been applied. */
async function reuseWorktree(agent: AgentRuntime, worktree: Worktree, subagent: Session): Promise<string> {
  const earlier = findLatestProposal(agent, subagent);
  const applied = earlier?.status === "applied" ? earlier.changes : [];
  await worktree.rebase(new Map(applied.map(({ path, after }) => [path, loadNode(subagent, after, path)])));
  return "";
}

/** Stores the worktree's changes as a proposal, and removes it unless it holds more. */
async function submitProposal(
  agent: AgentRuntime,
  worktree: Worktree,
  worktreeAgent: AgentRuntime,
  subagent: Session,
  outcome: string,
): Promise<ProposalSubmission | undefined> {
  const { log } = agent;
  const top = log.findTopmost(subagent);
  const checks = worktreeAgent.service("checks").listChecks(subagent);
  await worktreeAgent.closeFeatures();
  const latest = findLatestProposal(agent, subagent);
  const earlier = latest && isProposalOpen(latest) ? latest : undefined;
  const { changes, because } = await collectChanges(agent, worktree, subagent, earlier?.changes ?? []);
  const kept = because ? { folder: worktree.root, because } : undefined;
  const title = log.describe(subagent.id)?.title ?? "";
  const submission = { id: newId("prop"), child: subagent.id, title, changes, checks, outcome, kept };
  const isWork = changes.length > 0 || kept !== undefined;
  const successor = isWork ? submission.id : undefined;
  top.atomically(() => {
    if (earlier) top.append("proposal.resolved", { id: earlier.id, status: "rejected", successor });
    if (isWork) top.append("proposal.submitted", submission);
  });
  if (!kept) await worktree.remove();
  return isWork ? submission : undefined;
}

/** `carried` holds the changes of the sub-agent's open proposal, which was merged into the worktree. */
async function collectChanges(
  { ownFiles: disk, log }: AgentRuntime,
  worktree: Worktree,
  subagent: Session,
  carried: FileChange[],
): Promise<CollectedChanges> {
  const top = log.findTopmost(subagent);
  const changes = new Map<string, FileChange>();
  // A conflict that was left as it was is still the same change, to the same base, and so conflicts again.
  for (const change of carried) if (await isUnresolved(worktree, disk, change.path)) changes.set(change.path, change);

  const store = (node: FileNode | null): FileState => storeNode(top, node, "lasting");
  const unsupported: string[] = [];
  const written = new Set([...listWrittenPaths(subagent, worktree.root), ...carried.map(({ path }) => path)]);
  const candidates = await worktree.listCandidates([...written]);
  for await (const { path, draft } of worktree.readChanges(candidates.filter((each) => !changes.has(each)))) {
    const isCache = !draft?.before && !written.has(path) && hasCacheName(path);
    if (isCache) continue;
    if (draft) changes.set(path, { path, before: store(draft.before), after: store(draft.after) });
    else unsupported.push(path);
    if (changes.size > MAX_COMMIT_FILES) return { changes: [], because: `over ${MAX_COMMIT_FILES} files changed` };
  }
  const because = `these are too large, are repositories or have names that are not UTF-8: ${shorten(unsupported.join(", "), 300)}`;
  const inOrder = [...changes.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  return { changes: inOrder, because: unsupported.length > 0 ? because : undefined };
}

async function isUnresolved({ root, conflicts }: Worktree, disk: Workspace, path: string): Promise<boolean> {
  if (!Object.hasOwn(conflicts, path)) return false;
  const node = (await readNode(disk, join(root, path))) ?? null;
  const isMarked = node?.kind === "file" && Buffer.from(node.bytes).includes(CONFLICT_MARKER);
  return isMarked || hasSameContent(toFileState(node), conflicts[path] ?? null);
}

/** What the sub-agent wrote is work even where git ignores it. Caches are not among its changes. */
function listWrittenPaths(subagent: Session, root: string): string[] {
  const paths = [...subagent.read(["files.changed"], 0, true)].flatMap(({ data: { changes, uncovered = [] } }) => [
    ...changes.filter(isAboutContent).map(({ path }) => path),
    ...uncovered,
  ]);
  return paths.filter((path) => isWithin(root, path)).map((path) => relative(root, path).replaceAll(sep, "/"));
}
