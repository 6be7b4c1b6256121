import { Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { type FileChange, hasSameContent } from "../../../core/file-state.ts";
import { newId } from "../../../core/hash.ts";
import { type Draft, keep, observe, stateOf } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

/** All that is staged for one file: from what is on disk to what would be. */
export interface StagedEdit extends FileChange {
  id: string;
  /** Names the edits whose acceptance was begun together. */
  batch?: string;
}

declare module "../../../core/events.ts" {
  interface Events {
    "staged.held": { edits: StagedEdit[] };
    "staged.resolved": { ids: string[]; status: "accepted" | "rejected" | "reconciled" };
  }
}

/** By path. */
export const stagedEdits: View<Map<string, StagedEdit>> = {
  name: "stagedEdits",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "staged.held": (staged, { edits }) => {
      for (const edit of edits) {
        if (hasSameContent(edit.before, edit.after)) staged.delete(edit.path);
        else staged.set(edit.path, edit);
      }
    },
    "staged.resolved": (staged, { ids }) => {
      for (const [path, { id }] of staged) if (ids.includes(id)) staged.delete(path);
    },
  },
};

/** Commits to the stage. `overlaid` is the workspace with the session's staged edits in it. */
export async function stage(overlaid: Workspace, session: Session, drafts: Draft[]): Promise<void> {
  for (const { path, before } of drafts) {
    if (hasSameContent(stateOf((await observe(overlaid, path)) ?? null), stateOf(before))) continue;
    throw new Problem(`${overlaid.show(path)} has changed since it was read. View it and try again.`);
  }
  const staged = session.fold(stagedEdits);
  session.atomically(() => {
    const edits = drafts.map(({ path, before, after }) => {
      const earlier = staged.get(path) ?? { id: newId("stg"), before: keep(session, before, "lasting") };
      const held = staged.get(path)?.after;
      // An edit of a file that was moved here keeps the mode and attributes that came with it.
      const isEdit = held?.kind === "file" && after?.kind === "file" && after.mode === undefined;
      const node = isEdit ? { ...after, mode: held.mode, attributes: held.attributes } : after;
      return { id: earlier.id, path, before: earlier.before, after: keep(session, node, "lasting") };
    });
    session.append("staged.held", { edits });
  });
}
