import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import type { Session } from "../../../core/events.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Entry, Files, Inspection, SearchQuery, SearchResult } from "../../../workspace/files.ts";
import { recall } from "../../../workspace/nodes.ts";
import { type StagedEdit, stagedEdits } from "./stage.ts";

export interface OverlayParts {
  /** This machine's own files, and a private folder there in which staged content is laid out for a search. */
  disk: Files;
  scratchFolder: string;
}

/** `files` as they would be with the session's staged edits accepted. It is only for reading. */
export function overlay(files: Files, session: Session, { disk, scratchFolder }: OverlayParts): Files {
  const staged = (): ReadonlyMap<string, StagedEdit> => session.fold(stagedEdits);
  const below = (folder: string): StagedEdit[] => [...staged().values()].filter(({ path }) => isWithin(folder, path));

  function bytesOf({ after, path }: StagedEdit): Uint8Array {
    const node = recall(session, after, path);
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
      return { kind: "file", size: bytesOf(edit).length, mode, attributes };
    }
    return real ?? (below(path).some((each) => each.after) ? { ...invented, kind: "folder", size: 0 } : undefined);
  }

  async function list(folder: string): Promise<Entry[]> {
    const real = (await files.inspect(folder)) ? await files.list(folder) : [];
    const entries = new Map(real.map((entry) => [entry.name, entry]));
    for (const { path, after } of below(folder)) {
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
    const present = below(query.path).filter((edit) => edit.after?.kind === "file");
    if (present.length === 0) return { ...real, hits };

    mkdirSync(scratchFolder, { recursive: true, mode: 0o700 });
    const scratch = mkdtempSync(join(scratchFolder, "staged-"));
    const mirror = join(scratch, "mirror");
    try {
      for (const edit of present) {
        const copy = join(mirror, relative(query.path, edit.path));
        mkdirSync(dirname(copy), { recursive: true });
        writeFileSync(copy, bytesOf(edit));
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
      if (below(path).length === 0) return files.status(path);
      const found = await inspect(path);
      return found && { kind: found.kind, size: found.size };
    },
    async read(path) {
      const edit = staged().get(path);
      return edit ? bytesOf(edit) : files.read(path);
    },
  };
}
