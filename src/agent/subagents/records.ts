import type { Event, Events, RunStatus, Session, SubagentEventRef, View } from "../../core/events.ts";
import { collectHashes } from "../../core/file-state.ts";
import { formatTable, shorten } from "../../core/format.ts";
import type { Log } from "../../store/log.ts";
import { runState } from "../views/run-state.ts";
import { costs } from "../views/usage.ts";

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

/** How far each child's session has been copied. */
const progress: View<Map<string, number>> = {
  name: "relayProgress",
  initial: () => new Map(),
  on: { "child.billed": advance, "permission.decided": advance, "files.changed": advance },
};

/** Keeps the parent's log up with the child's, until the returned function is called. */
export function relayToParent(bond: ParentLink): () => void {
  const { parent, child } = bond;
  let reached = child.lastSeq;
  return child.follow("now", (update) => {
    if (update.type === "delta.child") parent.publish(update);
    if (update.type === "call.started") {
      const { tool, subject } = update.data;
      parent.publish({ type: "delta.child", data: { child: child.id, tool, subject } });
    }
    if (!("seq" in update) || !RELAYED.some((type) => type === update.type)) return;
    for (const event of child.read([...RELAYED], reached, true)) {
      copy(bond, event);
      reached = event.seq;
    }
  });
}

/** Copies what a crash kept from the parent. */
export function catchUpParent(bond: ParentLink): void {
  const reached = bond.parent.fold(progress).get(bond.child.id) ?? 0;
  for (const event of bond.child.read([...RELAYED], reached, true)) copy(bond, event);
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
