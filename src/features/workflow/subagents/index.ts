// This feature lets the model hand tasks to sub-agents, and lets the user list and choose agent profiles.
import * as v from "valibot";
import {
  type AgentRuntime,
  type Cue,
  defineFeature,
  type Feature,
  findProfile,
  listSubagents,
  type Operation,
  operation,
  type Run,
  readSubagents,
  renderSubagents,
} from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import type { Session } from "../../../core/events.ts";
import { plural } from "../../../core/format.ts";
import { createProposalOperations, isProposalOpen, listProposalCues, readProposals } from "./proposals.ts";
import { closeCutOffSubagents, sweepWorktrees } from "./recovery.ts";
import { createSubagentTools, reportOnSubagents, SUBAGENT_WAIT_SECONDS, SubagentPool } from "./tools.ts";

interface Profile {
  name: string;
  description: string;
  /** The model is null if the agent uses the session's. */
  model: string | null;
  /** The list is null if the agent has every tool. */
  tools: readonly string[] | null;
}

export const subagentsFeature = defineFeature({
  name: "subagents",
  scope: "tree",
  dataFiles: { "worktrees/ses_[0-9a-f]{12}": "folder" },
  help: { workstream: ["Work", 70] },
  events: {
    "proposal.submitted": {
      ledger: ({ id, changes, title }) => `proposal ${id} submitted, with ${plural(changes.length, "file")}: ${title}`,
      journal: ({ id, changes, title }) => [
        { kind: "proposal", lead: `Proposal ${id} submitted, with ${plural(changes.length, "file")}`, text: title },
      ],
    },
    "proposal.resolved": {
      ledger: ({ id, status }) => `proposal ${id} ${status}`,
      journal: ({ id, status, conflicts = [] }) => [
        { kind: "proposal", lead: `Proposal ${id} ${status}`, text: conflicts.join(", ") },
      ],
    },
  },
  create,
});

function create(agent: AgentRuntime): Feature {
  const pools = new WeakMap<Run, SubagentPool>();
  const getPool = (run: Run): SubagentPool => pools.getOrInsertComputed(run, () => new SubagentPool(agent, run));

  return {
    operations: [
      ...createSubagentTools(agent, getPool),
      ...createProfileOperations(agent),
      ...createProposalOperations(agent),
    ],
    cues: (session) => [...listSubagentCues(session), ...listProposalCues(session)],
    repair: (session) => closeCutOffSubagents(agent, session),

    async beforeRun({ session, parent }) {
      for (const text of parent ? [] : await sweepWorktrees(agent)) session.append("warning.raised", { text });
    },

    async beforeStop(run) {
      const pool = pools.get(run);
      const ids = pool?.unreported ?? [];
      if (!pool || ids.length === 0) return undefined;
      await pool.wait(ids, SUBAGENT_WAIT_SECONDS);
      const report = reportOnSubagents(pool, ids);
      return { block: `You had not heard from these sub-agents. Take them into account.\n\n${report}` };
    },

    async afterRun(run) {
      const pool = pools.get(run);
      if (!pool) return;
      await pool.close();
      const open = [...readProposals(run.session).values()].filter(isProposalOpen).length;
      const text = `${plural(open, "proposal")} not in your files yet. See /proposals, or \`bmo workstream proposals list\`.`;
      if (open > 0) run.session.append("notice.given", { text });
    },
  };
}

function listSubagentCues(session: Session): Cue[] {
  const running = [...readSubagents(session).values()].filter(({ status }) => status === "running" && session.isHeld);
  return running.map(({ id, agent, task }) => ({
    actor: "agent",
    kind: "sub_agent",
    text: `Sub-agent ${id} (${agent}) is working on: ${task}`,
    next: `Wait, or follow it with \`bmo debugger --session ${id}\`.`,
  }));
}

function createProfileOperations({ config, log }: AgentRuntime): Operation[] {
  function readProfile(name: string): Profile {
    const { description = "", model = null, tools } = findProfile(config, name);
    return { name, description, model, tools: tools.allowed ?? null };
  }
  const profiles = (): Profile[] => Object.keys(config.agents).map(readProfile);

  const list = operation({
    summary: "List the agents, and this session's sub-agents",
    input: v.object({}),
    names: { slash: "agents" },
    run: (_, { session }) => ({ agents: profiles(), children: listSubagents(log, session) }),
    render: ({ agents, children }) =>
      [formatProfiles(agents), children.length > 0 && `Sub-agents of this session:\n${renderSubagents(children)}`]
        .filter(Boolean)
        .join("\n\n"),
  });

  const choose = operation({
    summary: "Choose the agent for the prompts that follow",
    input: v.object({ name: v.optional(v.pipe(nonEmptyText, v.toLowerCase())) }),
    names: { slash: "agent [name]" },
    run: ({ name }) => ({ chosen: name, agents: name ? [readProfile(name)] : profiles() }),
    render: ({ chosen, agents }) => (chosen ? `The agent is now ${chosen}.` : formatProfiles(agents)),
    choices: async () => profiles().map(({ name, description }) => ({ value: name, hint: description })),
    sets: ({ chosen }) => (chosen ? { agent: chosen } : {}),
  });

  return [list, choose];
}

function formatProfiles(profiles: Profile[]): string {
  const lines = profiles.flatMap(({ name, description, model, tools }) => [
    description ? `${name}: ${description}` : name,
    `  model: ${model ?? "the session's"}`,
    `  tools: ${tools ? tools.join(", ") || "none" : "all"}`,
  ]);
  return lines.join("\n");
}
