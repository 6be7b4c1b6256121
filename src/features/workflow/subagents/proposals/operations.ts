import { join } from "node:path";
import * as v from "valibot";
import {
  type Call,
  DELEGATING_DEPTH,
  type Operation,
  operation,
  type PreparedCall,
  prepareForUser,
  readSubagents,
} from "../../../../agent/index.ts";
import { nonEmptyText } from "../../../../config/fields.ts";
import type { WriteEffect } from "../../../../core/effect.ts";
import { Conflict, EXIT, NotFound } from "../../../../core/errors.ts";
import type { Session } from "../../../../core/events.ts";
import { formatTable, plural, shorten } from "../../../../core/format.ts";
import { isConcealed } from "../../../../policy/paths.ts";
import { diffNodes, recall } from "../../../../workspace/nodes.ts";
import type { AgentsParts } from "../parts.ts";
import { sweepWorktrees } from "../recovery.ts";
import {
  describeProposal,
  isOpen,
  type Proposal,
  proposalsOf,
  type Resolution,
  type Summary,
  summaryOf,
} from "./proposal.ts";

const Input = v.object({ id: v.pipe(nonEmptyText, v.toLowerCase()) });
const ROUTE = "/v1/sessions/{id=session}/proposals";

const CONFLICTED =
  "Nothing was written. Change those files and apply it again, reject it, or have its sub-agent resolve the " +
  "conflict (send_input).";

interface Found {
  top: Session;
  proposal: Proposal;
}

export function proposalOperations(parts: AgentsParts): Operation[] {
  const { agent, git, placeFor } = parts;
  const { log, rules, mask, workspace } = agent;

  /** A sub-agent deals with its own children's proposals alone. */
  function isFor({ run }: Call, { child }: Proposal): boolean {
    return !run?.parent || readSubagents(run.session).has(child);
  }

  /** The user need not say which of the project's sessions a proposal is in. */
  function find(id: string, call: Call): Found {
    const isBound = call.run !== undefined || call.sessionName !== undefined;
    for (const top of isBound ? [log.topOf(call.session)] : log.parents(workspace.root)) {
      const proposal = proposalsOf(top).get(id);
      if (proposal && isFor(call, proposal)) return { top, proposal };
    }
    throw new NotFound(`There is no proposal ${shorten(id, 40)} here. List the proposals to see their ids.`);
  }

  function resolve({ top, proposal: { id } }: Found, resolution: Resolution): Summary {
    top.append("proposal.resolved", { id, ...resolution });
    return summaryOf(proposalsOf(top).get(id) as Proposal);
  }

  function planned(
    id: string,
    call: Call,
    plan: (session: Session) => Promise<PreparedCall<Summary>>,
  ): Promise<PreparedCall<Summary>> {
    const note = (summary: Summary): string => `The user has dealt with a proposal: ${describeProposal(summary)}`;
    return call.run ? plan(call.session) : prepareForUser(agent, find(id, call).top.id, plan, note);
  }

  async function planApplying(found: Found, session: Session, call: Call): Promise<PreparedCall<Summary>> {
    const { top, proposal } = found;
    if (proposal.kept && proposal.changes.length === 0) {
      throw new Conflict(`${proposal.id} holds no change. Its work is in ${proposal.kept.folder}: copy it from there.`);
    }
    const place = placeFor(session);
    await call.authorize(proposal.changes.map(({ path }) => ({ kind: "read", path: join(workspace.root, path) })));
    const { drafts, conflicts } = await (await import("./merge.ts")).mergeInto(place.workspace, git, top, proposal);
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
    async function run(): Promise<Summary> {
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
      if (!call.run) await sweepWorktrees(parts);
      const top = log.topOf(call.session);
      const others = call.sessionName ? [] : log.parents(workspace.root).filter((each) => each !== top);
      const waiting = others.flatMap((other) => [...proposalsOf(other).values()].filter(isOpen));
      const own = [...proposalsOf(top).values()].filter((proposal) => isFor(call, proposal));
      return [...new Map([...waiting, ...own].map((each) => [each.id, summaryOf(each)])).values()];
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
    run: ({ id }, call) => summaryOf(find(id, call).proposal),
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
          : diffNodes(path, recall(top, before, path), recall(top, after, path)),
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
      planned(id, call, (session) => {
        const found = find(id, call);
        if (call.run && found.proposal.status === "rejected") throw new Conflict(`${id} has been rejected.`);
        return planApplying(found, session, call);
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
      planned(id, call, async () => {
        const found = find(id, call);
        if (!isOpen(found.proposal)) throw new Conflict(`${id} is already ${found.proposal.status}.`);
        return { effects: [], run: async () => resolve(found, { status: "rejected" }) };
      }),
    render: (summary) => describeProposal(summary),
  });

  return [list, get, diff, apply, reject];
}
