import * as v from "valibot";
import {
  type AgentRuntime,
  DELEGATING_DEPTH,
  type Isolation,
  type Operation,
  operation,
  type Run,
  readSubagents,
  requireModelRun,
  type SubagentRecord,
} from "../../../agent/index.ts";
import { nonBlankText, nonEmptyText } from "../../../config/fields.ts";
import { Problem } from "../../../core/errors.ts";
import { shorten } from "../../../core/format.ts";
import type { Brood } from "./brood.ts";
import { reportOn } from "./report.ts";

export const WAIT_SECONDS = 600;

const childId = v.pipe(nonEmptyText, v.toLowerCase());

export interface ToolParts {
  agent: AgentRuntime;
  broodOf(run: Run): Brood;
  /** Throws if this run cannot have one. */
  worktreeFor(run: Run): Promise<Isolation>;
}

export function subAgentTools({ agent: parts, broodOf, worktreeFor }: ToolParts): Operation[] {
  const shared = {
    listing: "indexed",
    maxDepth: DELEGATING_DEPTH,
    render: (report: string): string => report,
  } as const;
  const agents = Object.entries(parts.config.agents).map(([name, { description }]) =>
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
      const id = broodOf(run).start({ prompt, agent, apart: worktree ? await worktreeFor(run) : undefined });
      return `Started ${id} (${agent}). wait_agent gives its result.`;
    },
  });

  const wait = operation({
    ...shared,
    summary: `Wait for sub-agents, by default all, and get their results. timeout is in seconds (${WAIT_SECONDS}).`,
    input: v.object({
      ids: v.optional(v.pipe(v.array(childId), v.maxLength(100)), []),
      timeout: v.optional(v.pipe(v.number(), v.minValue(0), v.maxValue(3600))),
    }),
    names: { tool: "wait_agent" },
    subject: (input) => input.ids.join(", "),
    run: async (input, call) => {
      const run = requireModelRun(call);
      const brood = broodOf(run);
      const ids = input.ids.length > 0 ? [...new Set(input.ids)].map((id) => recordOf(run, id).id) : brood.unheard;
      if (ids.length === 0) return `No sub-agent is running, or has a new result. ${knownTo(run)}`;
      await brood.wait(ids, input.timeout ?? WAIT_SECONDS);
      return reportOn(brood, ids);
    },
  });

  const send = operation({
    ...shared,
    summary: "Send a sub-agent a message. A running one reads it at its next step, and an ended one goes on with it.",
    input: v.object({ id: childId, message: nonBlankText }),
    names: { tool: "send_input" },
    subject: ({ id, message }) => `${id} ${message}`,
    run: async ({ id, message }, call) => {
      const run = requireModelRun(call);
      const { agent, worktree } = recordOf(run, id);
      const brood = broodOf(run);
      const session = parts.log.find(id);
      if (session?.openedBy !== run.session.id) {
        throw new Problem(`${id} was erased, or belongs to the session that this is a branch of. Spawn another.`);
      }
      const apart = worktree ? await worktreeFor(run) : undefined;
      if (brood.isWorking(id)) brood.send(id, message);
      else brood.start({ prompt: message, agent, session, apart });
      return `Sent to ${id}. wait_agent gives its result.`;
    },
  });

  const close = operation({
    ...shared,
    summary: "End a sub-agent now. What it has changed stays, or from a worktree becomes a proposal.",
    input: v.object({ id: childId }),
    names: { tool: "close_agent" },
    subject: (input) => input.id,
    run: async ({ id }, call) => {
      const run = requireModelRun(call);
      await broodOf(run).close([recordOf(run, id).id]);
      return reportOn(broodOf(run), [id]);
    },
  });

  return [spawn, wait, send, close];
}

function recordOf(run: Run, id: string): SubagentRecord {
  const record = readSubagents(run.session).get(id);
  if (!record) throw new Problem(`You have no sub-agent ${shorten(id, 40)}. ${knownTo(run)}`);
  return record;
}

function knownTo({ session }: Run): string {
  const latest = [...readSubagents(session).values()].slice(-20).map(({ id, status }) => `${id} (${status})`);
  return latest.length > 0 ? `Yours are: ${latest.join(", ")}.` : "Start one with spawn_agent.";
}
