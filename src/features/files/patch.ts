import { basename, dirname, join } from "node:path";
import * as v from "valibot";
import type { Place } from "../../core/effect.ts";
import { Problem } from "../../core/errors.ts";
import { hashOf } from "../../core/hash.ts";
import { type Call, type Operation, operation, type Plan } from "../../core/operation.ts";
import { diffOf } from "../../workspace/diff.ts";
import { applyHunks } from "../../workspace/patch/apply.ts";
import { type FilePatch, parsePatch } from "../../workspace/patch/parse.ts";
import { explainFileError, readFile, requireText } from "../../workspace/read.ts";
import { decodeText } from "../../workspace/text.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { type FileParts, LOOSE_MATCH, planRevision, renderChange } from "./change.ts";
import { fileContent } from "./fields.ts";
import { knowledgeOf } from "./seen.ts";
import { planWrite } from "./write.ts";

const MAX_FILES = 200;

export function patchTool(parts: FileParts): Operation {
  return operation({
    summary:
      "Change files. input: *** Begin Patch, then sections *** Add File: p (+ lines), *** Delete File: p or " +
      "*** Update File: p (optional *** Move to: q; hunks of @@, context, - and + lines), then *** End Patch.",
    input: v.object({ input: fileContent }),
    names: { tool: "apply_patch" },
    listing: (model) => (model.prefersPatches ? "resident" : "indexed"),
    subject: ({ input }) => Array.from(input.matchAll(/^\*\*\* \w+ File: *(.*)/gm), ([, path]) => path).join(", "),
    async prepare({ input }, call) {
      const patches = parsePatch(input);
      await checkTargets(parts.workspace, patches);
      const plans: Plan<string>[] = [];
      for (const patch of patches) {
        try {
          plans.push(...(await plansFor(parts, patch, call)));
        } catch (error) {
          if (error instanceof Problem) error.message = `No file was changed. ${patch.path}: ${error.message}`;
          throw error;
        }
      }
      return { effects: plans.flatMap((plan) => plan.effects), run: () => runAll(plans) };
    },
    render: (reports) => reports.join("\n"),
  });
}

/** Each section is planned against the disk as it is, so two may not touch one file. */
async function checkTargets(workspace: Workspace, patches: FilePatch[]): Promise<void> {
  if (patches.length > MAX_FILES) throw new Problem(`A patch may touch ${MAX_FILES} files. Send several.`);
  const names = patches.flatMap((patch) => [
    patch.path,
    ...(patch.kind === "update" && patch.moveTo ? [patch.moveTo] : []),
  ]);
  const paths = await Promise.all(names.map(async (name) => (await workspace.locate(name)).path));
  const repeated = names.find((_, index) => paths.indexOf(paths[index] ?? "") < index);
  if (repeated) throw new Problem(`The patch names ${repeated} twice, so it was not applied. Use one section for it.`);
}

async function runAll(plans: Plan<string>[]): Promise<string[]> {
  const reports: string[] = [];
  for (const plan of plans) {
    try {
      reports.push(await plan.run());
    } catch (error) {
      if (error instanceof Problem)
        error.message = [...reports, `${error.message} The rest was not applied.`].join("\n");
      throw error;
    }
  }
  return reports;
}

async function plansFor(parts: FileParts, patch: FilePatch, call: Call): Promise<Plan<string>[]> {
  const { workspace, mask } = parts;
  if (patch.kind === "add") return [reported(await planWrite(parts, patch.path, patch.content, call))];

  const place = await workspace.locate(patch.path);
  await call.authorize([{ kind: "read", ...place }]);
  const bytes = await readFile(workspace, place.path);
  if (patch.kind === "delete") return [await planDelete(workspace, patch.path, bytes, call)];

  const move = patch.moveTo ? [await planMove(workspace, patch.path, patch.moveTo, call)] : [];
  if (patch.hunks.length === 0) return move;
  const before = requireText(bytes, workspace.show(place.path));
  const { file: after, loose } = applyHunks(before, patch.hunks, mask);
  const isKnown = knowledgeOf(call.session, place.path, hashOf(bytes)) === "whole";
  const revision = { place, bytes, before, after, isKnown, remarks: loose ? [LOOSE_MATCH] : [] };
  return [reported(planRevision(parts, revision, call)), ...move];
}

function reported({ effects, run }: ReturnType<typeof planRevision>): Plan<string> {
  return { effects, run: async () => renderChange(await run()) };
}

/** The entry itself: to delete or move a link leaves its target alone. */
async function entryAt(workspace: Workspace, name: string): Promise<Place> {
  const folder = await workspace.locate(dirname(name));
  return { path: join(folder.path, basename(name)), alias: folder.alias && join(folder.alias, basename(name)) };
}

async function planDelete(workspace: Workspace, name: string, bytes: Uint8Array, call: Call): Promise<Plan<string>> {
  const entry = await entryAt(workspace, name);
  const shown = workspace.show(entry.path);
  const diff = diffOf(decodeText(bytes)?.shown ?? "", "");
  return {
    effects: [{ kind: "write", ...entry, diff }],
    async run() {
      if (hashOf(await readFile(workspace, entry.path)) !== hashOf(bytes)) {
        throw new Problem(`${shown} has changed since it was read, so it was not deleted. View it and try again.`);
      }
      await workspace.files.remove(entry.path).catch((error) => Promise.reject(explainFileError(error, shown)));
      call.session.append("file.changed", { path: entry.path, diff });
      return `Deleted ${shown}.`;
    },
  };
}

async function planMove(workspace: Workspace, name: string, newName: string, call: Call): Promise<Plan<string>> {
  const [from, to] = [await entryAt(workspace, name), await entryAt(workspace, newName)];
  const shown = workspace.show(to.path);
  const requireFree = async (): Promise<void> => {
    if (await workspace.files.status(to.path))
      throw new Problem(`${shown} exists. Delete it first, or move elsewhere.`);
  };
  await requireFree();
  return {
    effects: [from, to].map((place) => ({ kind: "write", ...place })),
    async run() {
      await requireFree();
      await workspace.files.move(from.path, to.path).catch((error) => Promise.reject(explainFileError(error, shown)));
      for (const { path } of [from, to]) call.session.append("file.changed", { path });
      return `Moved ${workspace.show(from.path)} to ${shown}.`;
    },
  };
}
