import type { Events, RunStatus, Session, View } from "../../core/events.ts";
import { table } from "../../core/table.ts";
import { shorten } from "../../core/words.ts";
import type { Log } from "../../store/log.ts";
import { costs } from "../status.ts";
import { runState } from "../views/run-state.ts";

/** A sub-agent, as its parent's log has it. */
export interface SubagentRecord extends Omit<Events["child.started"], "child"> {
  id: string;
  /** Of its latest run. `running` may have been cut off, if nobody holds the parent. */
  status: RunStatus | "running";
  error?: string;
  /** The parent's run that last set it to work. */
  runId: string | null;
}

const children: View<Map<string, SubagentRecord>> = {
  name: "children",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "child.started": (all, { child: id, ...started }, { run_id: runId }) =>
      all.set(id, { ...started, id, runId, task: all.get(id)?.task ?? started.task, status: "running" }),
    "child.ended": (all, { child, status, error }) => Object.assign(all.get(child) ?? {}, { status, error }),
  },
};

/** By id, the eldest first. */
export function readSubagents(session: Session): ReadonlyMap<string, SubagentRecord> {
  return session.fold(children);
}

/** A sub-agent, as statuses show it. */
export interface SubagentInfo {
  session_id: string;
  parent_id: string;
  /** 1 for a child, 2 for a grandchild. */
  depth: number;
  /** Its latest, which the debugger can show. */
  run_id: string | null;
  agent: string;
  model: string;
  task: string;
  worktree: boolean;
  status: SubagentRecord["status"] | "cut_off";
  /** With that of its own sub-agents. */
  cost_usd: number | null;
}

/** The session's sub-agents, or those of one of its runs, each followed by its own. */
export function listSubagents(log: Log, parent: Session, runId?: string, depth: number = 1): SubagentInfo[] {
  const records = [...readSubagents(parent).values()].filter((record) => !runId || record.runId === runId);
  return records.flatMap(({ id, agent, model, task, worktree, status }) => {
    const child = log.find(id);
    if (!child) return [];
    const kin: SubagentInfo = {
      session_id: id,
      parent_id: parent.id,
      depth,
      run_id: child.fold(runState).result.run_id,
      agent,
      model,
      task: shorten(task, 80),
      worktree: worktree !== undefined,
      status: status === "running" && !parent.isHeld ? "cut_off" : status,
      cost_usd: child.fold(costs).total.cost_usd,
    };
    return [kin, ...listSubagents(log, child, undefined, depth + 1)];
  });
}

export function renderSubagents(family: SubagentInfo[]): string {
  const rows = family.map(({ session_id, depth, run_id, agent, worktree, status, cost_usd, task }) => [
    "  ".repeat(depth) + session_id,
    run_id ?? "",
    worktree ? `${agent}, in a worktree` : agent,
    status,
    cost_usd === null ? "" : `$${cost_usd.toFixed(4)}`,
    task,
  ]);
  return table(rows);
}
