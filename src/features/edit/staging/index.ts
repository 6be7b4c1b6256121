// In staged mode, edits wait in the session until they are accepted. This file has the operations that list, accept and
// reject them.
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
import type { Effect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { hasSameContent } from "../../../core/file-state.ts";
import { plural } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import { displayPath } from "../../../core/paths.ts";
import {
  type Commit,
  classifyFileChange,
  diffFileChange,
  loadFileDraft,
  readNode,
  toFileState,
} from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { createOverlay, type StagedEdit, stageDrafts, stagedEdits } from "./stage.ts";

const STAGING_PROMPT =
  "Your edits are staged: view and search see them, but commands and the disk do not until the user accepts them. " +
  "Tools: staged_list, staged_accept, staged_accept_all, staged_reject.";

const NOT_STAGED = "No such edit is staged in this session. List the staged edits.";

const modeSetting = defineSetting({
  key: "options.sandbox_mode",
  schema: v.optional(oneOf(["direct", "staged"]), "direct"),
  traits: { "options.sandbox_mode": ["safety"] },
  tightens: ({ value }) => String(value).toLowerCase() === "staged" || undefined,
});

interface DiskTarget {
  workspace: Workspace;
  commit: Commit;
}

interface Resolution {
  status: "accepted" | "rejected" | "reconciled";
  files: string[];
}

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
  const disk = { workspace: agent.service("buffers").workspace, commit: agent.service("tickets").commit };
  const staged = modeSetting.read(agent.config) === "staged";
  // A proposal is reviewed anyway, so a worktree stages nothing.
  const isStaged = staged && !agent.rules.original;
  /** A sub-agent shares the stage of the user's session. */
  const countStaged = (session: Session): number => agent.log.findTopmost(session).fold(stagedEdits).size;

  function getTarget(session: Session): DiskTarget & { isStaged: boolean } {
    if (!isStaged) return { ...disk, isStaged };
    const top = agent.log.findTopmost(session);
    const workspace = { ...disk.workspace, files: createOverlay(disk.workspace.files, top, agent) };
    return { workspace, commit: (_, drafts) => stageDrafts(workspace, top, drafts), isStaged };
  }

  const hasStaged = (session: Session): boolean => isStaged && countStaged(session) > 0;
  const always = { service: { getTarget, hasStaged }, policyFacts: () => ({ staged }), cues };
  const declared = createOperations(disk, agent);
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
    promptSections: async () => [{ topic: "staging", text: STAGING_PROMPT }],
    async afterCall({ session }, { kind }) {
      const size = countStaged(session);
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

function createOperations(disk: DiskTarget, agent: AgentRuntime): Operation[] {
  const { workspace } = disk;
  const recovery_only = flag("Only settle what is already on disk");

  async function findEdits(session: Session, id: string): Promise<StagedEdit[]> {
    const { path } = await workspace.locate(id);
    return listEdits(session).filter((edit) => edit.id === id || edit.path === path);
  }

  function prepareResolution(
    call: Call,
    prepare: (session: Session) => Promise<PreparedCall<Resolution>>,
  ): Promise<PreparedCall<Resolution>> {
    const note = ({ status, files }: Resolution): string => `The user ${status} the edits to ${files.join(", ")}.`;
    const prepareTitled = (session: Session): Promise<PreparedCall<Resolution>> => {
      session.append("capsule.noted", { title: "accept staged edits" });
      return prepare(session);
    };
    return call.run ? prepare(call.session) : prepareForUser(agent, call.session.id, prepareTitled, note);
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
        listEdits(session).map((edit) => ({
          id: edit.id,
          path: workspace.show(edit.path),
          change: classifyFileChange(edit),
          diff: diffFileChange(workspace, session, edit),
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
        prepareResolution(call, async (session) =>
          (input.recovery_only ? prepareRecovery : prepareAccept)(disk, session, await findEdits(session, input.id)),
        ),
    }),
    operation({
      ...shared,
      summary: "Write every staged edit to disk.",
      input: v.object({ recovery_only }),
      names: { tool: "staged_accept_all", slash: "staged accept-all", cli: "staged accept-all" },
      prepare: (input, call) =>
        prepareResolution(call, (session) =>
          (input.recovery_only ? prepareRecovery : prepareAccept)(disk, session, listEdits(session)),
        ),
    }),
    operation({
      ...shared,
      summary: "Drop a staged edit. id is its id, its path, or all.",
      input: v.object({ id: v.string() }),
      names: { tool: "staged_reject", slash: "staged reject <id>", cli: "staged reject <id>" },
      subject: (input) => input.id,
      prepare: ({ id }, call) =>
        prepareResolution(call, async (session) => {
          const edits = id === "all" ? listEdits(session) : await findEdits(session, id);
          if (edits.length === 0) throw new Problem(NOT_STAGED);
          return { effects: [], run: async () => resolveEdits(disk, session, edits, "rejected") };
        }),
    }),
  ];
}

function listEdits(session: Session): StagedEdit[] {
  return [...session.fold(stagedEdits).values()];
}

function resolveEdits(
  disk: DiskTarget,
  session: Session,
  edits: StagedEdit[],
  status: Resolution["status"],
): Resolution {
  session.append("staged.resolved", { ids: edits.map((edit) => edit.id), status });
  return { status, files: edits.map((edit) => disk.workspace.show(edit.path)) };
}

async function filterOnDisk(disk: DiskTarget, edits: StagedEdit[], side: "before" | "after"): Promise<StagedEdit[]> {
  const found: StagedEdit[] = [];
  for (const edit of edits) {
    const node = await readNode(disk.workspace, edit.path);
    if (node !== undefined && hasSameContent(toFileState(node), edit[side])) found.push(edit);
  }
  return found;
}

async function prepareAccept(
  disk: DiskTarget,
  session: Session,
  edits: StagedEdit[],
): Promise<PreparedCall<Resolution>> {
  const names = (some: StagedEdit[]): string => some.map((edit) => disk.workspace.show(edit.path)).join(", ");
  if (edits.length === 0) throw new Problem(NOT_STAGED);
  const written = await filterOnDisk(disk, edits, "after");
  if (written.length > 0) {
    throw new Problem(
      `pending staged effect; use recovery_only=true for aftercare. Already on disk: ${names(written)}.`,
    );
  }
  const fitting = await filterOnDisk(disk, edits, "before");
  if (fitting.length < edits.length) {
    const stale = names(edits.filter((edit) => !fitting.includes(edit)));
    throw new Problem(
      `${stale} changed on disk after it was staged, so nothing was accepted. Reject it and edit again.`,
    );
  }

  const writes = edits.map(
    (edit): Effect => ({ kind: "write", path: edit.path, diff: diffFileChange(disk.workspace, session, edit) }),
  );
  return {
    effects: [{ kind: "consent", text: `accept ${plural(edits.length, "staged edit")}` }, ...writes],
    async run() {
      const batch = newId("batch");
      session.append("staged.held", { edits: edits.map((edit) => ({ ...edit, batch })) });
      const drafts = edits.map((edit) => loadFileDraft(session, edit, disk.workspace.show(edit.path)));
      await disk.commit(session, drafts);
      return resolveEdits(disk, session, edits, "accepted");
    },
  };
}

/** Settles the one batch among `edits` that is already on disk, and writes nothing. */
async function prepareRecovery(
  disk: DiskTarget,
  session: Session,
  edits: StagedEdit[],
): Promise<PreparedCall<Resolution>> {
  const getBatch = (edit: StagedEdit): string => edit.batch ?? edit.id;
  const batches = new Set((await filterOnDisk(disk, edits, "after")).map(getBatch));
  if (batches.size !== 1) {
    const advice = batches.size > 1 ? "Recover each with staged_accept and an id." : "Accept without recovery_only.";
    throw new Problem(
      `invalid or stale effect observation: ${plural(batches.size, "batch", "batches")} on disk. ${advice}`,
    );
  }
  const members = listEdits(session).filter((edit) => batches.has(getBatch(edit)));
  const written = await filterOnDisk(disk, members, "after");
  return { effects: [], run: async () => resolveEdits(disk, session, written, "reconciled") };
}
