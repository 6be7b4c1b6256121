// Defines the tools that start, message, wait for and close sub-agents, and the pool that tracks them during a run.
import * as v from "valibot";
import {
  type AgentRuntime,
  DELEGATING_DEPTH,
  emptyResult,
  findLiveRun,
  findReadOnlyMode,
  type Isolation,
  isSteered,
  type Operation,
  operation,
  type Run,
  type RunResult,
  readSubagents,
  requireModelRun,
  runState,
  type SubagentOptions,
  type SubagentRecord,
  saveToSpill,
  startSubagent,
  untilEvent,
} from "../../../agent/index.ts";
import { nonBlankText, nonEmptyText } from "../../../config/fields.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { capList, shorten } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import { text } from "../../../core/message.ts";
import type { StoredSession } from "../../../store/session.ts";
import { describeProposal, readProposals, summarizeProposal } from "./proposals.ts";

export const SUBAGENT_WAIT_SECONDS = 600;

/** All the answers in one result share this limit. */
const MAX_ANSWER_CHARACTERS = 40_000;
const MAX_LISTED = 20;

const subagentId = v.pipe(nonEmptyText, v.toLowerCase());

interface RunningSubagent {
  session: StoredSession;
  stop: AbortController;
  /** The parent has sent these messages meanwhile. Each key is the id of the queued prompt. */
  inputs: Map<string, string>;
  done: Promise<void>;
}

export function createSubagentTools(runtime: AgentRuntime, getPool: (run: Run) => SubagentPool): Operation[] {
  const shared = {
    listing: "indexed",
    maxDepth: DELEGATING_DEPTH,
    render: (report: string): string => report,
  } as const;
  const agents = Object.entries(runtime.config.agents).map(([name, { description }]) =>
    description ? `${name} (${description})` : name,
  );

  const spawn = operation({
    ...shared,
    summary:
      "Start a sub-agent on a task, and go on at once. It sees only the prompt. With worktree it edits a git " +
      "worktree of its own and returns a proposal: use that when several edit at once. " +
      `agent is one of: ${agents.join(", ")}.`,
    input: v.object({
      prompt: nonBlankText,
      agent: v.optional(v.pipe(nonEmptyText, v.toLowerCase()), "coder"),
      worktree: v.optional(v.boolean()),
    }),
    names: { tool: "spawn_agent" },
    subject: (input) => input.prompt,
    run: async ({ prompt, agent, worktree }, call) => {
      const run = requireModelRun(call);
      const pool = getPool(run);
      const id = pool.start({ prompt, agent, apart: worktree ? await requireIsolation(runtime, run) : undefined });
      return `Started ${id} (${agent}). wait_agent gives its result.`;
    },
  });

  const wait = operation({
    ...shared,
    summary: `Wait for sub-agents, by default all, and get their results. timeout is in seconds (${SUBAGENT_WAIT_SECONDS}).`,
    input: v.object({
      ids: v.optional(v.pipe(v.array(subagentId), v.maxLength(100)), []),
      timeout: v.optional(v.pipe(v.number(), v.minValue(0), v.maxValue(3600))),
    }),
    names: { tool: "wait_agent" },
    subject: (input) => input.ids.join(", "),
    run: async (input, call) => {
      const run = requireModelRun(call);
      const pool = getPool(run);
      const ids =
        input.ids.length > 0 ? [...new Set(input.ids)].map((id) => requireRecord(run, id).id) : pool.unreported;
      if (ids.length === 0) return `No sub-agent is running, or has a new result. ${describeKnown(run)}`;
      await pool.wait(ids, input.timeout ?? SUBAGENT_WAIT_SECONDS);
      return reportOnSubagents(pool, ids);
    },
  });

  const send = operation({
    ...shared,
    summary: "Send a sub-agent a message. A running one reads it at its next step, and an ended one goes on with it.",
    input: v.object({ id: subagentId, message: nonBlankText }),
    names: { tool: "send_input" },
    subject: ({ id, message }) => `${id} ${message}`,
    run: async ({ id, message }, call) => {
      const run = requireModelRun(call);
      const { agent, worktree } = requireRecord(run, id);
      const pool = getPool(run);
      const session = runtime.log.find(id);
      if (session?.openedBy !== run.session.id) {
        throw new Problem(`${id} was erased, or belongs to the session that this is a branch of. Spawn another.`);
      }
      const apart = worktree ? await requireIsolation(runtime, run) : undefined;
      if (pool.isRunning(id)) pool.send(id, message);
      else pool.start({ prompt: message, agent, session, apart });
      return `Sent to ${id}. wait_agent gives its result.`;
    },
  });

  const close = operation({
    ...shared,
    summary: "End a sub-agent now. What it has changed stays, or from a worktree becomes a proposal.",
    input: v.object({ id: subagentId }),
    names: { tool: "close_agent" },
    subject: (input) => input.id,
    run: async ({ id }, call) => {
      const run = requireModelRun(call);
      await getPool(run).close([requireRecord(run, id).id]);
      return reportOnSubagents(getPool(run), [id]);
    },
  });

  return [spawn, wait, send, close];
}

/** Throws if this run cannot give a sub-agent a worktree. */
async function requireIsolation(agent: AgentRuntime, run: Run): Promise<Isolation> {
  const advice = "Spawn it without worktree.";
  const readOnly = findReadOnlyMode(run);
  if (readOnly) throw new Problem(`A worktree is for changes, and ${readOnly} mode makes none. ${advice}`);
  if (!agent.service("sandbox").isLocal)
    throw new Problem(`Worktrees are made on this machine, and the files are not here. ${advice}`);
  if (agent.service("staging").hasStaged(run.session))
    throw new Problem(`A worktree would lack the staged edits. ${advice}`);
  if (!(await agent.git.head())) throw new Problem(`A worktree needs a git repository with a commit. ${advice}`);
  return (await import("./isolation.ts")).createWorktreeIsolation(agent);
}

function requireRecord(run: Run, id: string): SubagentRecord {
  const record = readSubagents(run.session).get(id);
  if (!record) throw new Problem(`You have no sub-agent ${shorten(id, 40)}. ${describeKnown(run)}`);
  return record;
}

function describeKnown({ session }: Run): string {
  const latest = [...readSubagents(session).values()].slice(-20).map(({ id, status }) => `${id} (${status})`);
  return latest.length > 0 ? `Yours are: ${latest.join(", ")}.` : "Start one with spawn_agent.";
}

/** Tells the model what has become of these sub-agents. */
export function reportOnSubagents(pool: SubagentPool, ids: string[]): string {
  const { log, workspace } = pool.agent;
  const run = pool.parent;
  const proposals = [...readProposals(log.findTopmost(run.session)).values()];

  function fitAnswer(answer: string): string {
    const limit = Math.floor(MAX_ANSWER_CHARACTERS / ids.length);
    return answer.length > limit ? `${shorten(answer, limit)}\n[All of it is in ${saveToSpill(run, answer)}]` : answer;
  }

  /** Reads the result of a sub-agent that ended in an earlier run. */
  function readLoggedResult(id: string): RunResult {
    const { status, error = null } = readSubagents(run.session).get(id) ?? {};
    const logged = log.find(id)?.fold(runState).result ?? emptyResult();
    return { ...logged, status: status && status !== "running" ? status : "interrupted", error };
  }

  const reports = ids.map((id) => {
    const { agent, worktree } = readSubagents(run.session).get(id) ?? {};
    if (pool.isRunning(id)) return `${id} (${agent}) is still running. Use wait_agent again, or close_agent.`;
    const { status, error, text, files_changed, denied } = pool.takeResult(id) ?? readLoggedResult(id);
    const proposal = proposals.findLast(({ child, status }) => child === id && status !== "rejected");
    const changed = worktree ? [] : files_changed.map(workspace.show);
    const lines = [
      `${id} (${agent}) ${status}.${error ? ` ${error}` : ""}`,
      fitAnswer(text.trim()),
      changed.length > 0 && `It changed: ${formatList(changed)}`,
      denied.length > 0 &&
        `It was refused: ${formatList(denied.map(({ action, rule }) => `${shorten(action, 200)} (${rule})`))}`,
      worktree && !proposal && "It proposes no change.",
      proposal && `Proposal ${describeProposal(summarizeProposal(proposal))}`,
      proposal?.status === "submitted" &&
        "It is not in your files until you use proposal_apply. proposal_diff shows it.",
    ];
    return lines.filter(Boolean).join("\n");
  });
  return reports.join("\n\n");
}

function formatList(items: string[]): string {
  return capList(items, MAX_LISTED).join(", ");
}

/** Holds the sub-agents that one run has started. None outlives the run. */
export class SubagentPool {
  readonly agent: AgentRuntime;
  readonly parent: Run;
  readonly #running = new Map<string, RunningSubagent>();
  readonly #results = new Map<string, RunResult>();
  readonly #unreported = new Set<string>();

  constructor(agent: AgentRuntime, parent: Run) {
    this.agent = agent;
    this.parent = parent;
  }

  /** Lists the sub-agents whose result the model has yet to get. */
  get unreported(): string[] {
    return [...this.#unreported];
  }

  isRunning(id: string): boolean {
    return this.#running.has(id);
  }

  /** Returns the sub-agent's id. */
  start(options: SubagentOptions): string {
    const stop = new AbortController();
    const { session, result } = startSubagent(this.agent, this.parent, { ...options, signal: stop.signal });
    const inputs = new Map<string, string>();
    const done = result
      .then((outcome) => this.#finish({ ...options, session }, outcome, inputs))
      .catch((error) => void this.#results.set(session.id, { ...emptyResult(), error: getErrorMessage(error) }))
      .finally(() => this.#running.get(session.id)?.stop === stop && this.#running.delete(session.id));
    this.#running.set(session.id, { session, stop, inputs, done });
    this.#unreported.add(session.id);
    return session.id;
  }

  /** Queues a message for a running sub-agent's next step. */
  send(id: string, message: string): void {
    const running = this.#running.get(id);
    const queued = newId("prompt");
    running?.inputs.set(queued, message);
    if (running && findLiveRun(running.session))
      running.session.append("prompt.queued", { id: queued, content: [text(message)] });
  }

  /** Waits until these sub-agents have ended, the time is up, or the user steers the parent. */
  async wait(ids: string[], seconds: number): Promise<void> {
    const { session, signal } = this.parent;
    if (isSteered(this.parent)) return;
    await untilEvent(session, "prompt.queued", seconds * 1000, signal, this.#waitForEnd(ids));
  }

  /** Gives the result of a sub-agent that has ended in this run, and counts it as reported. */
  takeResult(id: string): RunResult | undefined {
    this.#unreported.delete(id);
    return this.#results.get(id);
  }

  async close(ids: string[] = [...this.#running.keys()]): Promise<void> {
    for (const id of ids) {
      this.#running.get(id)?.inputs.clear();
      this.#running.get(id)?.stop.abort();
    }
    await this.#waitForEnd(ids);
  }

  async #waitForEnd(ids: string[]): Promise<void> {
    for (const id of ids) while (this.#running.has(id)) await this.#running.get(id)?.done;
  }

  /** Messages that came too early or too late for the sub-agent's run begin another. */
  #finish(options: SubagentOptions & { session: StoredSession }, result: RunResult, inputs: Map<string, string>): void {
    this.#results.set(options.session.id, result);
    if (inputs.size === 0 || result.status === "interrupted" || result.status === "failed") return;
    for (const { data } of options.session.read(["user.prompted"])) inputs.delete(data.queued ?? "");
    if (inputs.size > 0) this.start({ ...options, prompt: [...inputs.values()].join("\n\n") });
  }
}
