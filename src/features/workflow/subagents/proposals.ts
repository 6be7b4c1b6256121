// A proposal is the set of changes that a sub-agent made in a worktree. This file has its events, and the operations
// that review, apply and reject it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  type Cue,
  DELEGATING_DEPTH,
  type Operation,
  operation,
  type PreparedCall,
  prepareForUser,
  readSubagents,
} from "../../../agent/index.ts";
import { nonEmptyText } from "../../../config/fields.ts";
import type { WriteEffect } from "../../../core/effect.ts";
import { Conflict, EXIT, NotFound } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import type { FileChange } from "../../../core/file-state.ts";
import { capList, formatTable, plural, shorten } from "../../../core/format.ts";
import { isConcealed } from "../../../policy/paths.ts";
import { classifyFileChange, diffNodes, loadNode } from "../../../workspace/nodes.ts";
import { sweepWorktrees } from "./recovery.ts";

const MAX_FILES_NAMED = 20;

const CONFLICTED =
  "Nothing was written. Change those files and apply it again, reject it, or have its sub-agent resolve the " +
  "conflict (send_input).";

interface ProposalCheck {
  check: string;
  /** An `open` check was not run after the last change. */
  status: "open" | "passed" | "failed" | "waived";
}

export interface ProposalSubmission {
  id: string;
  child: string;
  title: string;
  /** The paths are from the repository's top. The contents are kept as long as the session. */
  changes: FileChange[];
  checks: ProposalCheck[];
  /** This says how the sub-agent's run ended. */
  outcome: string;
  /** The worktree is still there, because it holds more than a proposal can. */
  kept?: { folder: string; because: string };
}

interface ProposalResolution {
  status: "applied" | "rejected" | "conflicted";
  conflicts?: string[];
  /** This later proposal of the same sub-agent takes its place. */
  successor?: string;
}

export interface Proposal extends ProposalSubmission, Omit<ProposalResolution, "status"> {
  status: ProposalResolution["status"] | "submitted";
  time: number;
}

declare module "../../../core/events.ts" {
  interface Events {
    "proposal.submitted": ProposalSubmission;
    "proposal.resolved": ProposalResolution & { id: string };
  }
}

const proposals: View<Map<string, Proposal>> = {
  name: "proposals",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "proposal.submitted": (all, submission, { time }) =>
      all.set(submission.id, { ...submission, status: "submitted", time }),
    "proposal.resolved": (all, { id, status, conflicts, successor }) =>
      Object.assign(all.get(id) ?? {}, { status, conflicts, successor }),
  },
};

interface ProposalSummary extends Pick<Proposal, "id" | "status" | "title" | "checks"> {
  child_id: string;
  child_status: string;
  created_at: string;
  files: { path: string; change: string }[];
  conflicts: string[];
  superseded_by: string | null;
  kept_worktree: Proposal["kept"] | null;
}

const Input = v.object({ id: v.pipe(nonEmptyText, v.toLowerCase()) });
const ROUTE = "/v1/sessions/{id=session}/proposals";

interface Found {
  top: Session;
  proposal: Proposal;
}

/** Reads a workstream's proposals by id, the oldest first. They are all in the session at its top. */
export function readProposals(top: Session): ReadonlyMap<string, Proposal> {
  return top.fold(proposals);
}

export function isProposalOpen({ status }: Proposal): boolean {
  return status === "submitted" || status === "conflicted";
}

export function summarizeProposal(proposal: Proposal): ProposalSummary {
  const { id, status, title, checks, child, outcome, time, changes, conflicts = [], successor, kept } = proposal;
  return {
    id,
    status,
    title,
    child_id: child,
    child_status: outcome,
    created_at: new Date(time).toISOString(),
    files: changes.map((change) => ({ path: change.path, change: classifyFileChange(change) })),
    checks,
    conflicts,
    superseded_by: successor ?? null,
    kept_worktree: kept ?? null,
  };
}

export function describeProposal(summary: ProposalSummary, most: number = MAX_FILES_NAMED): string {
  const { id, status, title, child_id, child_status, files, checks, conflicts, superseded_by, kept_worktree } = summary;
  const changes = files.map(({ path, change }) => `${change} ${path}`);
  const details = [
    `by ${child_id}, whose run ${child_status === "completed" ? "completed" : `did not complete (${child_status})`}`,
    ...capList(changes, most, (count) => `and ${plural(count, "more file")}`),
    ...checks.map(({ check, status }) => `check \`${check}\`: ${status === "open" ? "not run" : status}`),
    ...conflicts.slice(0, most).map((path) => `conflict in ${path}`),
    superseded_by && `replaced by ${superseded_by}`,
    kept_worktree && `its worktree is kept at ${kept_worktree.folder}, because ${kept_worktree.because}`,
  ];
  return [`${id} is ${status}: ${title}`, ...details.filter(Boolean)].join("\n  ");
}

export function listProposalCues(session: Session): Cue[] {
  const all = [...readProposals(session).values()];
  const kept = new Map(
    all.flatMap(({ kept }) => (kept && existsSync(kept.folder) ? [[kept.folder, kept.because]] : [])),
  );
  const toClear = Array.from(
    kept,
    ([folder, because]): Cue => ({
      actor: "user",
      kind: "proposal",
      text: `A worktree is kept, because ${because}`,
      next: `Take what you need, then use \`git worktree remove --force\` on ${folder}`,
    }),
  );
  const toReview = all.filter(isProposalOpen).map(
    ({ id, status, title, changes }): Cue => ({
      actor: "user",
      kind: "proposal",
      text: `Proposal ${id} is ${status}, with ${plural(changes.length, "file")}: ${title}`,
      next: `Review it with \`bmo workstream proposals diff ${id}\`, then apply or reject it.`,
    }),
  );
  return [...toReview, ...toClear];
}

export function createProposalOperations(agent: AgentRuntime): Operation[] {
  const { getTarget } = agent.service("staging");
  const { git, log, rules, mask, workspace } = agent;

  /** A sub-agent deals only with the proposals of its own sub-agents. */
  function isVisibleTo({ run }: Call, { child }: Proposal): boolean {
    return !run?.parent || readSubagents(run.session).has(child);
  }

  /** The user need not say which of the project's sessions a proposal is in. */
  function find(id: string, call: Call): Found {
    const isBound = call.run !== undefined || call.sessionName !== undefined;
    for (const top of isBound ? [log.findTopmost(call.session)] : log.parents(workspace.root)) {
      const proposal = readProposals(top).get(id);
      if (proposal && isVisibleTo(call, proposal)) return { top, proposal };
    }
    throw new NotFound(`There is no proposal ${shorten(id, 40)} here. List the proposals to see their ids.`);
  }

  function resolve({ top, proposal: { id } }: Found, resolution: ProposalResolution): ProposalSummary {
    top.append("proposal.resolved", { id, ...resolution });
    return summarizeProposal(readProposals(top).get(id) as Proposal);
  }

  function prepareResolution(
    id: string,
    call: Call,
    prepare: (session: Session) => Promise<PreparedCall<ProposalSummary>>,
  ): Promise<PreparedCall<ProposalSummary>> {
    const note = (summary: ProposalSummary): string =>
      `The user has dealt with a proposal: ${describeProposal(summary)}`;
    return call.run ? prepare(call.session) : prepareForUser(agent, find(id, call).top.id, prepare, note);
  }

  async function prepareApply(found: Found, session: Session, call: Call): Promise<PreparedCall<ProposalSummary>> {
    const { top, proposal } = found;
    if (proposal.kept && proposal.changes.length === 0) {
      throw new Conflict(`${proposal.id} holds no change. Its work is in ${proposal.kept.folder}: copy it from there.`);
    }
    const place = getTarget(session);
    await call.authorize(proposal.changes.map(({ path }) => ({ kind: "read", path: join(workspace.root, path) })));
    const { drafts, conflicts } = await (await import("./merge.ts")).mergeProposal(place.workspace, git, top, proposal);
    if (conflicts.length > 0)
      return { effects: [], run: async () => resolve(found, { status: "conflicted", conflicts }) };
    const effects = drafts.map(({ path, before, after }): WriteEffect => {
      return {
        kind: "write",
        path,
        diff: diffNodes(workspace.show(path), before, after, workspace.encodings.of(path)),
        staged: place.isStaged,
      };
    });
    async function run(): Promise<ProposalSummary> {
      if (!call.run) session.append("capsule.noted", { title: `apply ${proposal.id}`, head: await git.head() });
      if (drafts.length > 0) await place.commit(session, drafts, { diff: effects.map(({ diff }) => diff).join("") });
      return resolve(found, { status: "applied" });
    }
    return { effects, run };
  }

  const shared = {
    input: Input,
    onSession: true,
    maxDepth: DELEGATING_DEPTH,
    subject: ({ id }: { id: string }): string => id,
  };

  const list = operation({
    summary: "List the proposals that sub-agents have made in worktrees.",
    input: v.object({}),
    names: { tool: "proposal_list", cli: "workstream proposals list", slash: "proposals", http: `GET ${ROUTE}` },
    onSession: true,
    maxDepth: DELEGATING_DEPTH,
    readOnly: true,
    run: async (_, call) => {
      if (!call.run) await sweepWorktrees(agent);
      const top = log.findTopmost(call.session);
      const others = call.sessionName ? [] : log.parents(workspace.root).filter((each) => each !== top);
      const waiting = others.flatMap((other) => [...readProposals(other).values()].filter(isProposalOpen));
      const own = [...readProposals(top).values()].filter((proposal) => isVisibleTo(call, proposal));
      return [...new Map([...waiting, ...own].map((each) => [each.id, summarizeProposal(each)])).values()];
    },
    render: (all) =>
      formatTable(
        all.map(({ id, status, files, title }) => [id, status, plural(files.length, "file"), shorten(title, 80)]),
      ) || "This session has no proposals.",
  });

  const get = operation({
    ...shared,
    summary: "Show a proposal's status, files and checks",
    names: { cli: "workstream proposals get <id>", slash: "proposals get <id>", http: `GET ${ROUTE}/{proposal=id}` },
    run: ({ id }, call) => summarizeProposal(find(id, call).proposal),
    render: (summary) => describeProposal(summary, Number.POSITIVE_INFINITY),
  });

  const diff = operation({
    ...shared,
    summary: "Show what a sub-agent's proposal changes.",
    names: {
      tool: "proposal_diff",
      cli: "workstream proposals diff <id>",
      slash: "proposals diff <id>",
      http: `GET ${ROUTE}/{proposal=id}/diff`,
    },
    readOnly: true,
    run: ({ id }, call) => {
      const { top, proposal } = find(id, call);
      const diffs = proposal.changes.map(({ path, before, after }) =>
        isConcealed({ path: join(workspace.root, path) }, rules)
          ? `# ${path} changes too. It is secret or denied, and is not shown.\n`
          : diffNodes(path, loadNode(top, before, path), loadNode(top, after, path)),
      );
      return { id, diff: mask.text(diffs.join("")) };
    },
    render: (shown) => shown.diff.trimEnd(),
  });

  const apply = operation({
    ...shared,
    changesWork: true,
    summary: "Merge a sub-agent's proposal into the files. After a conflict nothing is written.",
    names: {
      tool: "proposal_apply",
      cli: "workstream proposals apply <id>",
      slash: "proposals apply <id>",
      http: `POST ${ROUTE}/{proposal=id}/apply`,
    },
    prepare: ({ id }, call) =>
      prepareResolution(id, call, (session) => {
        const found = find(id, call);
        if (call.run && found.proposal.status === "rejected") throw new Conflict(`${id} has been rejected.`);
        return prepareApply(found, session, call);
      }),
    render: (summary) =>
      [describeProposal(summary), ...(summary.status === "conflicted" ? [CONFLICTED] : [])].join("\n"),
    exitCode: ({ status }) => (status === "conflicted" ? EXIT.stopped : EXIT.completed),
  });

  const reject = operation({
    ...shared,
    changesWork: true,
    summary: "Turn down a sub-agent's proposal.",
    names: {
      tool: "proposal_reject",
      cli: "workstream proposals reject <id>",
      slash: "proposals reject <id>",
      http: `POST ${ROUTE}/{proposal=id}/reject`,
    },
    prepare: ({ id }, call) =>
      prepareResolution(id, call, async () => {
        const found = find(id, call);
        if (!isProposalOpen(found.proposal)) throw new Conflict(`${id} is already ${found.proposal.status}.`);
        return { effects: [], run: async () => resolve(found, { status: "rejected" }) };
      }),
    render: (summary) => describeProposal(summary),
  });

  return [list, get, diff, apply, reject];
}
