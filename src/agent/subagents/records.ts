// What a parent's log holds of its sub-agents. Their costs, decisions and changes are copied into it, so limits, audit
// and undo need no code for them.
import type { Event, Events, RunStatus, Session, SubagentEventRef, View } from "../../core/events.ts";
import { collectHashes } from "../../core/file-state.ts";
import { formatTable, shorten } from "../../core/format.ts";
import type { Log } from "../../store/log.ts";
import { runState } from "../views/run-state.ts";
import { costs } from "../views/usage.ts";

/** A record is a sub-agent as its parent's log has it. */
export interface SubagentRecord extends Omit<Events["child.started"], "child"> {
  id: string;
  /** This is the status of its latest run. One that is `running` may have been cut off, if nobody holds the parent. */
  status: RunStatus | "running";
  error?: string;
  /** This run of the parent last set it to work. */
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

/** Reads the session's sub-agents by id, the eldest first. */
export function readSubagents(session: Session): ReadonlyMap<string, SubagentRecord> {
  return session.fold(children);
}

/** Statuses show a sub-agent in this form. */
export interface SubagentInfo {
  session_id: string;
  parent_id: string;
  /** The depth is 1 for a child, and 2 for a grandchild. */
  depth: number;
  /** This is its latest run, which the debugger can show. */
  run_id: string | null;
  agent: string;
  model: string;
  task: string;
  worktree: boolean;
  status: SubagentRecord["status"] | "cut_off";
  /** The cost includes that of its own sub-agents. */
  cost_usd: number | null;
}

/** Lists the session's sub-agents, or those of one of its runs, each followed by its own. */
export function listSubagents(log: Log, parent: Session, runId?: string, depth: number = 1): SubagentInfo[] {
  const records = [...readSubagents(parent).values()].filter((record) => !runId || record.runId === runId);
  return records.flatMap(({ id, agent, model, task, worktree, status }) => {
    const child = log.find(id);
    if (!child) return [];
    const info: SubagentInfo = {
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
    return [info, ...listSubagents(log, child, undefined, depth + 1)];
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
  return formatTable(rows);
}

const RELAYED = [
  "model.replied",
  "model.failed",
  "context.summarised",
  "child.billed",
  "permission.decided",
  "files.changed",
] as const;

type Relayed = Event<(typeof RELAYED)[number]>;

interface ParentLink {
  parent: Session;
  child: Session;
  /** The child works in the parent's files, so that its changes are the parent's too. */
  sharesFiles: boolean;
}

const advance = (reached: Map<string, number>, { from }: { from?: SubagentEventRef }): unknown =>
  from && reached.set(from.child, from.seq);

/** This view says how far each sub-agent's session has been copied. */
const progress: View<Map<string, number>> = {
  name: "relayProgress",
  initial: () => new Map(),
  on: { "child.billed": advance, "permission.decided": advance, "files.changed": advance },
};

/** Keeps the parent's log up with the child's, until the returned function is called. */
export function relayToParent(link: ParentLink): () => void {
  const { parent, child } = link;
  let reached = child.lastSeq;
  return child.follow("now", (update) => {
    if (update.type === "delta.child") parent.publish(update);
    if (update.type === "call.started") {
      const { tool, subject } = update.data;
      parent.publish({ type: "delta.child", data: { child: child.id, tool, subject } });
    }
    if (!("seq" in update) || !RELAYED.some((type) => type === update.type)) return;
    for (const event of child.read([...RELAYED], reached, true)) {
      copy(link, event);
      reached = event.seq;
    }
  });
}

/** Copies what a crash kept from the parent. */
export function catchUpParent(link: ParentLink): void {
  const reached = link.parent.fold(progress).get(link.child.id) ?? 0;
  for (const event of link.child.read([...RELAYED], reached, true)) copy(link, event);
}

/** What the child spent, was allowed and changed counts as the parent's: for its limits, its audit and its undo. */
function copy({ parent, child, sharesFiles }: ParentLink, { type, data, seq }: Relayed): void {
  const from = { child: child.id, seq };
  if (type === "permission.decided" || type === "child.billed") {
    parent.append(type, { ...data, from });
  } else if (type === "files.changed") {
    if (sharesFiles) copyChanges(parent, { ...data, from });
  } else {
    const { usage, costUsd } = data;
    const answerer = type === "model.replied" ? data.message.origin : child.fold(costs).asked;
    const model = type === "context.summarised" ? data.model : answerer;
    parent.append("child.billed", { model, usage, costUsd, isRequest: type !== "model.failed", from });
  }
}

function copyChanges(parent: Session, changed: Events["files.changed"]): void {
  parent.atomically(() => {
    for (const hash of collectHashes([...changed.changes, ...(changed.disputed ?? [])])) parent.holdSnapshot(hash);
    // The child's own rollback is, to the parent, one more change.
    parent.append("files.changed", { ...changed, reverts: undefined });
  });
}
