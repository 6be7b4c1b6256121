import {
  type AgentRuntime,
  type Cue,
  defineFeature,
  type Feature,
  findReadOnlyMode,
  type Isolation,
  type Run,
  readSubagents,
} from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { plural } from "../../../core/format.ts";
import { Brood } from "./brood.ts";
import { proposalOperations } from "./proposals/operations.ts";
import { isOpen, proposalCues, proposalsOf } from "./proposals/proposal.ts";
import { closeCutOff, sweepWorktrees } from "./recovery.ts";
import { reportOn } from "./report.ts";
import { rosterOperations } from "./roster.ts";
import { subAgentTools, WAIT_SECONDS } from "./tools.ts";

/** Sub-agents, their worktrees and their proposals. */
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
  const parts = { agent, git: agent.git, ...agent.service("staging") };
  const broods = new WeakMap<Run, Brood>();
  const broodOf = (run: Run): Brood => broods.getOrInsertComputed(run, () => new Brood(agent, run));

  async function worktreeFor(run: Run): Promise<Isolation> {
    const advice = "Spawn it without worktree.";
    const readOnly = findReadOnlyMode(run);
    if (readOnly) throw new Problem(`A worktree is for changes, and ${readOnly} mode makes none. ${advice}`);
    if (!agent.service("sandbox").isLocal)
      throw new Problem(`Worktrees are made on this machine, and the files are not here. ${advice}`);
    if (parts.hasStaged(run.session)) throw new Problem(`A worktree would lack the staged edits. ${advice}`);
    if (!(await parts.git.head())) throw new Problem(`A worktree needs a git repository with a commit. ${advice}`);
    return (await import("./worktrees/stay.ts")).inWorktree(parts);
  }

  return {
    operations: [
      ...subAgentTools({ agent, broodOf, worktreeFor }),
      ...rosterOperations(agent),
      ...proposalOperations(parts),
    ],
    cues: (session) => [...childCues(session), ...proposalCues(session)],
    repair: (session) => closeCutOff(parts, session),

    async beforeRun({ session, parent }) {
      for (const text of parent ? [] : await sweepWorktrees(parts)) session.append("warning.raised", { text });
    },

    async beforeStop(run) {
      const brood = broods.get(run);
      const ids = brood?.unheard ?? [];
      if (!brood || ids.length === 0) return undefined;
      await brood.wait(ids, WAIT_SECONDS);
      return { block: `You had not heard from these sub-agents. Take them into account.\n\n${reportOn(brood, ids)}` };
    },

    async afterRun(run) {
      const brood = broods.get(run);
      if (!brood) return;
      await brood.close();
      const open = [...proposalsOf(run.session).values()].filter(isOpen).length;
      const text = `${plural(open, "proposal")} not in your files yet. See /proposals, or \`bmo workstream proposals list\`.`;
      if (open > 0) run.session.append("notice.given", { text });
    },
  };
}

function childCues(session: Session): Cue[] {
  const running = [...readSubagents(session).values()].filter(({ status }) => status === "running" && session.isHeld);
  return running.map(({ id, agent, task }) => ({
    actor: "agent",
    kind: "sub_agent",
    text: `Sub-agent ${id} (${agent}) is working on: ${task}`,
    next: `Wait, or follow it with \`bmo debugger --session ${id}\`.`,
  }));
}
