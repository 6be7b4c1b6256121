import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type AgentRuntime, CUT_OFF, catchUpParent, readSubagents, withLease } from "../../../agent/index.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { isSessionId } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import { SessionBusy } from "../../../store/session.ts";
import type { AgentsParts } from "./parts.ts";

/** Each worktree has a folder here, named after its sub-agent's session. */
export function worktreesFolder({ rules }: AgentRuntime): string {
  return join(rules.dirs.data, "worktrees");
}

/** Ends the sub-agents that a crash left open. What they had spent and changed becomes the parent's, or a proposal. */
export async function closeCutOff(parts: AgentsParts, parent: Session): Promise<string[]> {
  const { log, features } = parts.agent;
  const reports: string[] = [];
  for (const { id, status, worktree } of [...readSubagents(parent).values()]) {
    const child = status === "running" ? log.find(id) : undefined;
    if (!child || child.isHeld) continue;
    let salvaged = "";
    if (worktree) salvaged = await (await import("./worktrees/stay.ts")).salvage(parts, child).catch(getErrorMessage);
    else await withLease(child, features, async () => {});
    catchUpParent({ parent, child, sharesFiles: !worktree });
    parent.append("child.ended", { child: id, ...CUT_OFF });
    reports.push(`Sub-agent ${id} of ${parent.id} was cut off. ${salvaged}`.trim());
  }
  return reports;
}

/** Deals with the worktrees that this project's other sessions have left, and says what became of them. */
export async function sweepWorktrees(parts: AgentsParts): Promise<string[]> {
  const { log, features, workspace } = parts.agent;
  const folder = worktreesFolder(parts.agent);
  const reports: string[] = [];
  // A relocated data folder may have held a `worktrees` of the user's own.
  const ids = (existsSync(folder) ? readdirSync(folder) : []).filter(isSessionId);
  for (const id of ids) {
    const child = log.find(id);
    const top = child && log.topOf(child);
    if (top && (top.isHeld || !isWithin(workspace.root, top.folder))) continue;
    try {
      const repairs = top ? await withLease(top, features, async (made) => made) : [];
      reports.push(...repairs.filter((line) => line.includes(id)));
      await (await import("./worktrees/stay.ts")).dropIfIdle(parts, id, top);
    } catch (error) {
      if (!(error instanceof SessionBusy))
        reports.push(`${join(folder, id)} could not be cleared: ${getErrorMessage(error)}`);
    }
  }
  return reports;
}
