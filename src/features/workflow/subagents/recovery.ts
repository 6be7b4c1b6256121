// Cleans up the sub-agents and worktrees that a crash or another session has left.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import {
  type AgentRuntime,
  CUT_OFF,
  catchUpParent,
  type Repair,
  readSubagents,
  withLease,
} from "../../../agent/index.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { isSessionId } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import { SessionBusy } from "../../../store/session.ts";

/** Each worktree has a folder here, named after its sub-agent's session. */
export function getWorktreesFolder({ rules }: AgentRuntime): string {
  return join(rules.dirs.data, "worktrees");
}

/** Ends the sub-agents that a crash left open. What they had spent and changed becomes the parent's, or a proposal. */
export async function closeCutOffSubagents(agent: AgentRuntime, parent: Session): Promise<Repair[]> {
  const { log, features } = agent;
  const reports: Repair[] = [];
  for (const { id, status, worktree } of [...readSubagents(parent).values()]) {
    const session = status === "running" ? log.find(id) : undefined;
    if (!session || session.isHeld) continue;
    let recovered = "";
    if (worktree)
      recovered = await (await import("./isolation.ts")).recoverWorktree(agent, session).catch(getErrorMessage);
    else await withLease(session, features, async () => {});
    catchUpParent({ parent, child: session, sharesFiles: !worktree });
    parent.append("child.ended", { child: id, ...CUT_OFF });
    reports.push({ text: `Sub-agent ${id} of ${parent.id} was cut off. ${recovered}`.trim(), subagent: id });
  }
  return reports;
}

/** Deals with the worktrees that this project's other sessions have left, and says what became of them. */
export async function sweepWorktrees(agent: AgentRuntime): Promise<string[]> {
  const { log, features, workspace } = agent;
  const folder = getWorktreesFolder(agent);
  const reports: string[] = [];
  // A relocated data folder may have held a `worktrees` of the user's own.
  const ids = (existsSync(folder) ? readdirSync(folder) : []).filter(isSessionId);
  for (const id of ids) {
    const session = log.find(id);
    const top = session && log.findTopmost(session);
    if (top && (top.isHeld || !isWithin(workspace.root, top.folder))) continue;
    try {
      const repairs = top ? await withLease(top, features, async (made) => made) : [];
      reports.push(...repairs.filter(({ subagent }) => subagent).map(({ text }) => text));
      await (await import("./isolation.ts")).removeIdleWorktree(agent, id, top);
    } catch (error) {
      if (!(error instanceof SessionBusy))
        reports.push(`${join(folder, id)} could not be cleared: ${getErrorMessage(error)}`);
    }
  }
  return reports;
}
