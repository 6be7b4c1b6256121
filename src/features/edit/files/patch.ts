// Defines the `apply_patch` tool, which adds, changes, moves and deletes several files in one call.
import { basename, dirname, join } from "node:path";
import * as v from "valibot";
import { type Call, type Operation, operation } from "../../../agent/index.ts";
import type { Place } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import { getAttributes } from "../../../core/file-state.ts";
import { sha256 } from "../../../core/hash.ts";
import { MASK_SHAPE } from "../../../core/mask.ts";
import { applyHunks, type FilePatch, parsePatch } from "../../../workspace/edit/patch.ts";
import { addEncodingNotice } from "../../../workspace/edit/splice.ts";
import { formatHunks } from "../../../workspace/lines.ts";
import { readNode } from "../../../workspace/nodes.ts";
import { decodeForTool, readFile } from "../../../workspace/read.ts";
import { decodeForDisplay } from "../../../workspace/text.ts";
import { locateLoosely, resolveLookalikes, type Workspace } from "../../../workspace/workspace.ts";
import { LOOSE_MATCH_NOTE, type PreparedChange, prepareRevision, toPreparedCall } from "./change.ts";
import { type FileContext, fileContent, type GetFileContext, readSeenExtent } from "./context.ts";
import { prepareWrite } from "./write.ts";

const MAX_FILES = 200;

export function createPatchTool(getContext: GetFileContext): Operation {
  return operation({
    summary:
      "Change files. input: *** Begin Patch, then sections *** Add File: p (+ lines), *** Delete File: p or " +
      "*** Update File: p (optional *** Move to: q; hunks of @@, context, - and + lines), then *** End Patch.",
    input: v.object({ input: fileContent }),
    names: { tool: "apply_patch" },
    kind: "edit",
    listing: (model) => (model.prefersPatches ? "resident" : "indexed"),
    subject: ({ input }) => Array.from(input.matchAll(/^\*\*\* \w+ File: *(.*)/gm), ([, path]) => path).join(", "),
    async prepare({ input }, call) {
      const context = getContext(call.session);
      const patches = parsePatch(input);
      await checkTargets(context.workspace, patches);
      const changes: PreparedChange[] = [];
      for (const patch of patches) {
        try {
          changes.push(...(await prepareSection(context, patch, call)));
        } catch (error) {
          if (error instanceof Problem) error.message = `No file was changed. ${patch.path}: ${error.message}`;
          throw error;
        }
      }
      return toPreparedCall(context, call, changes);
    },
    render: (report) => report,
  });
}

/** Each section is prepared against the disk as it is, so two may not touch one file. */
async function checkTargets(workspace: Workspace, patches: FilePatch[]): Promise<void> {
  if (patches.length > MAX_FILES) throw new Problem(`A patch may touch ${MAX_FILES} files. Send several.`);
  const names = patches.flatMap((patch) => [
    patch.path,
    ...(patch.kind === "update" && patch.moveTo ? [patch.moveTo] : []),
  ]);
  const paths = await Promise.all(names.map(async (name) => (await locateLoosely(workspace, name)).path));
  const repeated = names.find((_, index) => paths.indexOf(paths[index] ?? "") < index);
  if (repeated) throw new Problem(`The patch names ${repeated} twice, so it was not applied. Use one section for it.`);
}

async function prepareSection(context: FileContext, patch: FilePatch, call: Call): Promise<PreparedChange[]> {
  const { workspace, mask } = context;
  if (patch.kind === "add") return [await prepareWrite(context, patch.path, patch.content, call)];

  const place = await locateLoosely(workspace, patch.path);
  const encoding = workspace.encodings.of(place.path);
  await call.authorize([{ kind: "read", ...place }]);
  const bytes = await readFile(workspace, place.path);
  if (patch.kind === "delete") {
    return [await prepareRemoval(workspace, patch.path, formatHunks(decodeForDisplay(bytes, encoding) ?? "", ""))];
  }
  if (patch.moveTo && patch.rounds.flat().length === 0)
    return prepareMove(workspace, patch.path, patch.moveTo, undefined);

  const before = decodeForTool(workspace, place.path, bytes);
  let after = before;
  let loose = false;
  for (const hunks of patch.rounds) {
    try {
      const applied = applyHunks(after, hunks, mask);
      after = applied.file;
      loose ||= applied.loose;
    } catch (error) {
      addEncodingNotice(error, before, workspace.show(place.path));
      const [masked] = JSON.stringify(hunks).match(MASK_SHAPE) ?? [];
      if (masked && error instanceof Problem)
        error.message += `\n${masked} only stands for a secret. Leave its line out of the hunk, or use edit.`;
      throw error;
    }
  }
  const isKnown = readSeenExtent(call.session, place.path, sha256(bytes)) === "whole";
  const notes = loose ? [LOOSE_MATCH_NOTE] : [];
  const revised = prepareRevision(context, { place, bytes, before, after, isKnown, notes });
  return patch.moveTo ? prepareMove(workspace, patch.path, patch.moveTo, revised) : [revised];
}

/** Finds the entry itself, since to delete or move a link leaves its target alone. */
async function locateEntry(workspace: Workspace, name: string): Promise<Place> {
  const folder = await locateLoosely(workspace, dirname(name));
  const path = await resolveLookalikes(workspace.files, join(folder.path, basename(name)));
  return { path, alias: folder.alias && join(folder.alias, basename(path)) };
}

async function prepareRemoval(workspace: Workspace, name: string, diff?: string): Promise<PreparedChange> {
  const place = await locateEntry(workspace, name);
  const draft = { path: place.path, before: (await readNode(workspace, place.path)) ?? null, after: null };
  return { write: { place, draft, diff }, report: `Deleted ${workspace.show(place.path)}.` };
}

/** The new file comes first, so that a kill in between loses nothing. */
async function prepareMove(
  workspace: Workspace,
  name: string,
  newName: string,
  revised: PreparedChange | undefined,
): Promise<PreparedChange[]> {
  const place = await locateEntry(workspace, newName);
  const shown = workspace.show(place.path);
  if (await workspace.files.inspect(place.path))
    throw new Problem(`${shown} exists. Delete it first, or move elsewhere.`);
  const old = await prepareRemoval(workspace, name);
  const original = old.write?.draft.before ?? null;
  const edited = revised?.write?.draft.after;
  if (edited && original?.kind !== "file") throw new Problem("It is a link. Move it and change it in two patches.");

  const after =
    original?.kind === "file"
      ? { ...original, attributes: getAttributes(original), bytes: (edited?.kind === "file" ? edited : original).bytes }
      : original;
  const draft = { path: place.path, before: null, after, movedFrom: old.write?.place.path };
  const write = { ...revised?.write, place, draft };
  const report = `${revised?.report ?? ""} Moved ${name} to ${shown}.`.trim();
  return [
    { write, report, isKnown: revised?.isKnown },
    { ...old, report: "" },
  ];
}
