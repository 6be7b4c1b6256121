import type { PreparedCall } from "../../../agent/index.ts";
import type { Effect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { hasSameContent } from "../../../core/file-state.ts";
import { plural } from "../../../core/format.ts";
import { newId } from "../../../core/hash.ts";
import { type Commit, diffOfChange, observe, recallDraft, stateOf } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { type StagedEdit, stagedEdits } from "./stage.ts";

export interface DiskParts {
  workspace: Workspace;
  /** Commits to the disk. */
  commit: Commit;
}

export interface Resolution {
  status: "accepted" | "rejected" | "reconciled";
  files: string[];
}

export function resolve(
  parts: DiskParts,
  session: Session,
  edits: StagedEdit[],
  status: Resolution["status"],
): Resolution {
  session.append("staged.resolved", { ids: edits.map((edit) => edit.id), status });
  return { status, files: edits.map((edit) => parts.workspace.show(edit.path)) };
}

async function onDisk({ workspace }: DiskParts, edits: StagedEdit[], side: "before" | "after"): Promise<StagedEdit[]> {
  const found: StagedEdit[] = [];
  for (const edit of edits) {
    const node = await observe(workspace, edit.path);
    if (node !== undefined && hasSameContent(stateOf(node), edit[side])) found.push(edit);
  }
  return found;
}

export async function planAccept(
  parts: DiskParts,
  session: Session,
  edits: StagedEdit[],
): Promise<PreparedCall<Resolution>> {
  const names = (some: StagedEdit[]): string => some.map((edit) => parts.workspace.show(edit.path)).join(", ");
  if (edits.length === 0) throw new Problem("No such edit is staged in this session. List the staged edits.");
  const written = await onDisk(parts, edits, "after");
  if (written.length > 0) {
    throw new Problem(
      `pending staged effect; use recovery_only=true for aftercare. Already on disk: ${names(written)}.`,
    );
  }
  const fitting = await onDisk(parts, edits, "before");
  if (fitting.length < edits.length) {
    const stale = names(edits.filter((edit) => !fitting.includes(edit)));
    throw new Problem(
      `${stale} changed on disk after it was staged, so nothing was accepted. Reject it and edit again.`,
    );
  }

  const writes = edits.map(
    (edit): Effect => ({ kind: "write", path: edit.path, diff: diffOfChange(parts.workspace, session, edit) }),
  );
  return {
    effects: [{ kind: "consent", text: `accept ${plural(edits.length, "staged edit")}` }, ...writes],
    async run() {
      const batch = newId("batch");
      session.append("staged.held", { edits: edits.map((edit) => ({ ...edit, batch })) });
      const drafts = edits.map((edit) => recallDraft(session, edit, parts.workspace.show(edit.path)));
      await parts.commit(session, drafts);
      return resolve(parts, session, edits, "accepted");
    },
  };
}

/** Settles the one batch among `edits` that is already on disk, and writes nothing. */
export async function planRecovery(
  parts: DiskParts,
  session: Session,
  edits: StagedEdit[],
): Promise<PreparedCall<Resolution>> {
  const batchOf = (edit: StagedEdit): string => edit.batch ?? edit.id;
  const batches = new Set((await onDisk(parts, edits, "after")).map(batchOf));
  if (batches.size !== 1) {
    const advice = batches.size > 1 ? "Recover each with staged_accept and an id." : "Accept without recovery_only.";
    throw new Problem(
      `invalid or stale effect observation: ${plural(batches.size, "batch", "batches")} on disk. ${advice}`,
    );
  }
  const members = [...session.fold(stagedEdits).values()].filter((edit) => batches.has(batchOf(edit)));
  const written = await onDisk(parts, members, "after");
  return { effects: [], run: async () => resolve(parts, session, written, "reconciled") };
}
