// Stores staged edits in the session, and lays them over the real files for the tools that read.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { type FileChange, hasSameContent } from "../../../core/file-state.ts";
import { newId } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Files, FolderEntry, Inspection, SearchQuery, SearchResult } from "../../../workspace/files.ts";
import { type FileDraft, loadNode, readPathState, storeNode, toFileState } from "../../../workspace/nodes.ts";
import type { Workspace } from "../../../workspace/workspace.ts";

/** This is all that is staged for one file: from what is on disk to what would be. */
export interface StagedEdit extends FileChange {
  id: string;
  /** Edits whose acceptance was begun together share a batch. */
  batch?: string;
}

declare module "../../../core/events.ts" {
  interface Events {
    "staged.held": { edits: StagedEdit[] };
    "staged.resolved": { ids: string[]; status: "accepted" | "rejected" | "reconciled" };
  }
}

/** This view holds the staged edits by path. */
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
export async function stageDrafts(overlaid: Workspace, session: Session, drafts: FileDraft[]): Promise<void> {
  for (const { path, before } of drafts) {
    if (hasSameContent(await readPathState(overlaid, path), toFileState(before))) continue;
    throw new Problem(`${overlaid.show(path)} has changed since it was read. View it and try again.`);
  }
  const staged = session.fold(stagedEdits);
  session.atomically(() => {
    const edits = drafts.map(({ path, before, after }) => {
      const earlier = staged.get(path) ?? { id: newId("stg"), before: storeNode(session, before, "lasting") };
      const held = staged.get(path)?.after;
      // An edit of a file that was moved here keeps the mode and attributes that came with it.
      const isEdit = held?.kind === "file" && after?.kind === "file" && after.mode === undefined;
      const node = isEdit ? { ...after, mode: held.mode, attributes: held.attributes } : after;
      return { id: earlier.id, path, before: earlier.before, after: storeNode(session, node, "lasting") };
    });
    session.append("staged.held", { edits });
  });
}

/** Shows `files` as they would be with the session's staged edits accepted. The result is only for reading. */
export function createOverlay(files: Files, session: Session, agent: AgentRuntime): Files {
  // For a search, staged content is laid out in a private folder on this machine.
  const [disk, scratchFolder] = [agent.ownFiles.files, join(agent.dirs.data, "spill")];
  const staged = (): ReadonlyMap<string, StagedEdit> => session.fold(stagedEdits);
  const listBelow = (folder: string): StagedEdit[] =>
    [...staged().values()].filter(({ path }) => isWithin(folder, path));

  function readStaged({ after, path }: StagedEdit): Uint8Array {
    const node = loadNode(session, after, path);
    return node?.kind === "file" ? node.bytes : new Uint8Array();
  }

  async function inspect(path: string, withAttributes?: boolean): Promise<Inspection | undefined> {
    const edit = staged().get(path);
    const real = await files.inspect(path, withAttributes);
    const invented = { mode: real?.mode ?? 0o644 };
    if (edit?.after?.kind === "link") return { ...invented, ...edit.after, size: 0 };
    if (edit) {
      if (!edit.after) return undefined;
      const { mode = invented.mode, attributes = real?.attributes } = edit.after;
      return { kind: "file", size: readStaged(edit).length, mode, attributes };
    }
    return real ?? (listBelow(path).some((each) => each.after) ? { ...invented, kind: "folder", size: 0 } : undefined);
  }

  async function list(folder: string): Promise<FolderEntry[]> {
    const real = (await files.inspect(folder)) ? await files.list(folder) : [];
    const entries = new Map(real.map((entry) => [entry.name, entry]));
    for (const { path, after } of listBelow(folder)) {
      const [name = "", ...deeper] = relative(folder, path).split(sep);
      if (after) entries.set(name, { name, kind: deeper.length > 0 ? "folder" : after.kind });
      else if (deeper.length === 0) entries.delete(name);
    }
    return [...entries.values()];
  }

  async function search(query: SearchQuery, signal: AbortSignal): Promise<SearchResult> {
    if (query.text !== undefined) return disk.search(query, signal);
    const real = (await files.inspect(query.path)) ? await files.search(query, signal) : { hits: [], complete: true };
    const hits = real.hits.filter((hit) => !staged().has(hit.path));
    const present = listBelow(query.path).filter((edit) => edit.after?.kind === "file");
    if (present.length === 0) return { ...real, hits };

    mkdirSync(scratchFolder, { recursive: true, mode: 0o700 });
    const scratch = mkdtempSync(join(scratchFolder, "staged-"));
    const mirror = join(scratch, "mirror");
    try {
      for (const edit of present) {
        const copy = join(mirror, relative(query.path, edit.path));
        mkdirSync(dirname(copy), { recursive: true });
        writeFileSync(copy, readStaged(edit));
      }
      const found = await disk.search({ ...query, path: mirror, ignoresNothing: true }, signal);
      const moved = found.hits.map((hit) => ({ ...hit, path: join(query.path, relative(mirror, hit.path)) }));
      return { hits: [...hits, ...moved], complete: real.complete && found.complete };
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }

  return {
    ...files,
    inspect,
    list,
    search,
    async status(path) {
      if (listBelow(path).length === 0) return files.status(path);
      const found = await inspect(path);
      return found && { kind: found.kind, size: found.size };
    },
    async read(path) {
      const edit = staged().get(path);
      return edit ? readStaged(edit) : files.read(path);
    },
  };
}
