import { join } from "node:path";
import * as v from "valibot";
import {
  type AgentRuntime,
  type Call,
  type Cue,
  defineFeature,
  type Feature,
  type Operation,
  operation,
  type PreparedCall,
  prepareForUser,
  type Services,
} from "../../../agent/index.ts";
import { flag, oneOf } from "../../../config/fields.ts";
import { defineSetting } from "../../../config/schema.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { plural } from "../../../core/format.ts";
import { displayPath } from "../../../core/paths.ts";
import { diffOfChange, verbFor } from "../../../workspace/nodes.ts";
import { type DiskParts, planAccept, planRecovery, type Resolution, resolve } from "./accept.ts";
import { overlay } from "./overlay.ts";
import { type StagedEdit, stage, stagedEdits } from "./stage.ts";

const BRIEFING =
  "Your edits are staged: view and search see them, but commands and the disk do not until the user accepts them. " +
  "Tools: staged_list, staged_accept, staged_accept_all, staged_reject.";

const modeSetting = defineSetting({
  key: "options.sandbox_mode",
  schema: v.optional(oneOf(["direct", "staged"]), "direct"),
  traits: { "options.sandbox_mode": ["safety"] },
  tightens: ({ value }) => String(value).toLowerCase() === "staged" || undefined,
});

export const stagingFeature = defineFeature({
  name: "staging",
  scope: "tree",
  settings: [modeSetting],
  conditionalTools: ["staged_list", "staged_accept", "staged_accept_all", "staged_reject"],
  dataFiles: { "spill/staged-\\w{6}/mirror": "anything" },
  help: { staged: ["Work", 60] },
  events: {
    "staged.resolved": {
      journal: ({ ids, status }) => [{ kind: "staged", lead: `${plural(ids.length, "staged edit")} ${status}` }],
    },
  },
  create,
});

function create(agent: AgentRuntime): Feature & { service: Services["staging"] } {
  const { workspace } = agent.service("buffers");
  const { commit } = agent.service("tickets");
  const parts = { workspace, commit, disk: agent.ownFiles.files, scratchFolder: join(agent.dirs.data, "spill") };
  const staged = modeSetting.read(agent.config) === "staged";
  // A proposal is reviewed anyway, so a worktree stages nothing.
  const isStaged = staged && !agent.rules.original;
  /** A sub-agent shares the stage of the user's session. */
  const keeperOf = (session: Session): Session => agent.log.topOf(session);

  function placeFor(session: Session): DiskParts & { isStaged: boolean } {
    if (!isStaged) return { workspace: parts.workspace, commit: parts.commit, isStaged };
    const keeper = keeperOf(session);
    const workspace = { ...parts.workspace, files: overlay(parts.workspace.files, keeper, parts) };
    return { workspace, commit: (_, drafts) => stage(workspace, keeper, drafts), isStaged };
  }

  const hasStaged = (session: Session): boolean => isStaged && keeperOf(session).fold(stagedEdits).size > 0;
  const always = { service: { placeFor, hasStaged }, policyFacts: () => ({ staged }), cues };
  const declared = stagingOperations(parts, agent);
  // The user can still deal with what was staged before the mode was turned off.
  const forUser = declared.map((each) => ({ ...each, names: { ...each.names, tool: undefined } }));
  const tools = declared.map((each) => {
    const render = each.changesWork ? (output: unknown): string => JSON.stringify(output, null, 2) : each.render;
    return { ...each, names: { tool: each.names.tool }, maxDepth: 0, render };
  });
  if (!isStaged) return { ...always, operations: forUser };
  return {
    ...always,
    operations: [...forUser, ...tools],
    promptSections: async () => [{ topic: "staging", text: BRIEFING }],
    async afterCall({ session }, { kind }) {
      const { size } = keeperOf(session).fold(stagedEdits);
      return kind === "execute" && size > 0
        ? { note: `[Staged edits are not on disk, so this did not see ${size} of them.]` }
        : undefined;
    },
    async afterRun({ session }) {
      const { size } = session.fold(stagedEdits);
      const text = `${plural(size, "staged edit")} not on disk yet. See /staged, or \`bmo staged list --session ${session.id}\`.`;
      if (size > 0) session.append("warning.raised", { text });
    },
  };
}

function cues(session: Session): Cue[] {
  const names = Array.from(session.fold(stagedEdits).keys(), (path) => displayPath(session.folder, path));
  if (names.length === 0) return [];
  const text = `${plural(names.length, "staged edit")} not on disk yet: ${names.join(", ")}`;
  const next = `Review with \`bmo staged list --session ${session.id}\`, then use staged accept-all or staged reject.`;
  return [{ actor: "user", kind: "staged_edits", text, next }];
}

function stagingOperations(parts: DiskParts, agent: AgentRuntime): Operation[] {
  const { workspace } = parts;
  const recovery_only = flag("Only settle what is already on disk");
  const all = (session: Session): StagedEdit[] => [...session.fold(stagedEdits).values()];

  async function named(session: Session, id: string): Promise<StagedEdit[]> {
    const { path } = await workspace.locate(id);
    return all(session).filter((edit) => edit.id === id || edit.path === path);
  }

  function planned(
    call: Call,
    plan: (session: Session) => Promise<PreparedCall<Resolution>>,
  ): Promise<PreparedCall<Resolution>> {
    const note = ({ status, files }: Resolution): string => `The user ${status} the edits to ${files.join(", ")}.`;
    const titled = (session: Session): Promise<PreparedCall<Resolution>> => {
      session.append("capsule.noted", { title: "accept staged edits" });
      return plan(session);
    };
    return call.run ? plan(call.session) : prepareForUser(agent, call.session.id, titled, note);
  }

  const shared = {
    onSession: true,
    changesWork: true,
    render: ({ status, files }: Resolution): string => `${plural(files.length, "edit")} ${status}: ${files.join(", ")}`,
  };
  return [
    operation({
      summary: "List the staged edits, with their diffs.",
      input: v.object({}),
      names: { tool: "staged_list", slash: "staged", cli: "staged list" },
      onSession: true,
      readOnly: true,
      run: (_, { session }) =>
        all(session).map((edit) => ({
          id: edit.id,
          path: workspace.show(edit.path),
          change: verbFor(edit),
          diff: diffOfChange(workspace, session, edit),
        })),
      render: (rows) =>
        rows
          .map(({ id, path, diff }) => `${id}  ${path}\n${diff}`)
          .join("\n")
          .trimEnd() || "Nothing is staged in this session.",
    }),
    operation({
      ...shared,
      summary: "Write one staged edit to disk. id is its id or its path.",
      input: v.object({ id: v.string(), recovery_only }),
      names: { tool: "staged_accept", slash: "staged accept <id>", cli: "staged accept <id>" },
      subject: (input) => input.id,
      prepare: (input, call) =>
        planned(call, async (session) =>
          (input.recovery_only ? planRecovery : planAccept)(parts, session, await named(session, input.id)),
        ),
    }),
    operation({
      ...shared,
      summary: "Write every staged edit to disk.",
      input: v.object({ recovery_only }),
      names: { tool: "staged_accept_all", slash: "staged accept-all", cli: "staged accept-all" },
      prepare: (input, call) =>
        planned(call, (session) => (input.recovery_only ? planRecovery : planAccept)(parts, session, all(session))),
    }),
    operation({
      ...shared,
      summary: "Drop a staged edit. id is its id, its path, or all.",
      input: v.object({ id: v.string() }),
      names: { tool: "staged_reject", slash: "staged reject <id>", cli: "staged reject <id>" },
      subject: (input) => input.id,
      prepare: ({ id }, call) =>
        planned(call, async (session) => {
          const edits = id === "all" ? all(session) : await named(session, id);
          if (edits.length === 0) throw new Problem("No such edit is staged in this session. List the staged edits.");
          return { effects: [], run: async () => resolve(parts, session, edits, "rejected") };
        }),
    }),
  ];
}
