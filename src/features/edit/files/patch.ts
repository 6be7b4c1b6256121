import { basename, dirname, join } from "node:path";
import * as v from "valibot";
import { type Call, type Operation, operation } from "../../../agent/index.ts";
import type { Place } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import { getAttributes } from "../../../core/file-state.ts";
import { sha256 } from "../../../core/hash.ts";
import { MASK_SHAPE } from "../../../core/mask.ts";
import { diffOf } from "../../../workspace/diff.ts";
import { noteIfUnknown } from "../../../workspace/edit/opaque.ts";
import { asStored, locateMeant } from "../../../workspace/names.ts";
import { observe } from "../../../workspace/nodes.ts";
import { applyHunks } from "../../../workspace/patch/apply.ts";
import { type FilePatch, parsePatch } from "../../../workspace/patch/parse.ts";
import { readFile, textToWorkOn } from "../../../workspace/read.ts";
import { shownText } from "../../../workspace/text.ts";
import type { Workspace } from "../../../workspace/workspace.ts";
import { type Change, type FileParts, LOOSE_MATCH, type PartsFor, planChanges, revise } from "./change.ts";
import { fileContent } from "./fields.ts";
import { knowledgeOf } from "./seen.ts";
import { wholeChange } from "./write.ts";

const MAX_FILES = 200;

export function patchTool(partsFor: PartsFor): Operation {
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
      const parts = partsFor(call.session);
      const patches = parsePatch(input);
      await checkTargets(parts.workspace, patches);
      const changes: Change[] = [];
      for (const patch of patches) {
        try {
          changes.push(...(await changesFor(parts, patch, call)));
        } catch (error) {
          if (error instanceof Problem) error.message = `No file was changed. ${patch.path}: ${error.message}`;
          throw error;
        }
      }
      return planChanges(parts, call.session, changes);
    },
    render: (report) => report,
  });
}

/** Each section is planned against the disk as it is, so two may not touch one file. */
async function checkTargets(workspace: Workspace, patches: FilePatch[]): Promise<void> {
  if (patches.length > MAX_FILES) throw new Problem(`A patch may touch ${MAX_FILES} files. Send several.`);
  const names = patches.flatMap((patch) => [
    patch.path,
    ...(patch.kind === "update" && patch.moveTo ? [patch.moveTo] : []),
  ]);
  const paths = await Promise.all(names.map(async (name) => (await locateMeant(workspace, name)).path));
  const repeated = names.find((_, index) => paths.indexOf(paths[index] ?? "") < index);
  if (repeated) throw new Problem(`The patch names ${repeated} twice, so it was not applied. Use one section for it.`);
}

async function changesFor(parts: FileParts, patch: FilePatch, call: Call): Promise<Change[]> {
  const { workspace, mask } = parts;
  if (patch.kind === "add") return [await wholeChange(parts, patch.path, patch.content, call)];

  const place = await locateMeant(workspace, patch.path);
  const encoding = workspace.encodings.of(place.path);
  await call.authorize([{ kind: "read", ...place }]);
  const bytes = await readFile(workspace, place.path);
  if (patch.kind === "delete") {
    return [await removal(workspace, patch.path, diffOf(shownText(bytes, encoding) ?? "", ""))];
  }
  if (patch.moveTo && patch.rounds.flat().length === 0) return move(workspace, patch.path, patch.moveTo, undefined);

  const before = textToWorkOn(workspace, place.path, bytes);
  let after = before;
  let loose = false;
  for (const hunks of patch.rounds) {
    try {
      const applied = applyHunks(after, hunks, mask);
      after = applied.file;
      loose ||= applied.loose;
    } catch (error) {
      noteIfUnknown(error, before, workspace.show(place.path));
      const [masked] = JSON.stringify(hunks).match(MASK_SHAPE) ?? [];
      if (masked && error instanceof Problem)
        error.message += `\n${masked} only stands for a secret. Leave its line out of the hunk, or use edit.`;
      throw error;
    }
  }
  const isKnown = knowledgeOf(call.session, place.path, sha256(bytes)) === "whole";
  const revised = revise(parts, { place, bytes, before, after, isKnown, remarks: loose ? [LOOSE_MATCH] : [] });
  return patch.moveTo ? move(workspace, patch.path, patch.moveTo, revised) : [revised];
}

/** The entry itself: to delete or move a link leaves its target alone. */
async function entryAt(workspace: Workspace, name: string): Promise<Place> {
  const folder = await locateMeant(workspace, dirname(name));
  const path = await asStored(workspace.files, join(folder.path, basename(name)));
  return { path, alias: folder.alias && join(folder.alias, basename(path)) };
}

async function removal(workspace: Workspace, name: string, diff?: string): Promise<Change> {
  const place = await entryAt(workspace, name);
  const draft = { path: place.path, before: (await observe(workspace, place.path)) ?? null, after: null };
  return { write: { place, draft, diff }, report: `Deleted ${workspace.show(place.path)}.` };
}

/** The new file comes first, so that a kill in between loses nothing. */
async function move(
  workspace: Workspace,
  name: string,
  newName: string,
  revised: Change | undefined,
): Promise<Change[]> {
  const place = await entryAt(workspace, newName);
  const shown = workspace.show(place.path);
  if (await workspace.files.inspect(place.path))
    throw new Problem(`${shown} exists. Delete it first, or move elsewhere.`);
  const old = await removal(workspace, name);
  const original = old.write?.draft.before ?? null;
  const edited = revised?.write?.draft.after;
  if (edited && original?.kind !== "file") throw new Problem("It is a link. Move it and change it in two patches.");

  const after =
    original?.kind === "file"
      ? { ...original, attributes: getAttributes(original), bytes: (edited?.kind === "file" ? edited : original).bytes }
      : original;
  const draft = { path: place.path, before: null, after, movedFrom: old.write?.place.path };
  const write = { place, draft, diff: revised?.write?.diff };
  const report = `${revised?.report ?? ""} Moved ${name} to ${shown}.`.trim();
  return [
    { write, report, isKnown: revised?.isKnown },
    { ...old, report: "" },
  ];
}
