import * as v from "valibot";
import { type Call, type Operation, operation, type PreparedCall } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import { sha256 } from "../../../core/hash.ts";
import { applyEdit, type Edit, type Edited } from "../../../workspace/edit/edit.ts";
import { noteIfUnknown } from "../../../workspace/edit/opaque.ts";
import { locateMeant } from "../../../workspace/names.ts";
import { readFile, textToWorkOn } from "../../../workspace/read.ts";
import { type FileParts, LOOSE_MATCH, type PartsFor, planChanges, revise } from "./change.ts";
import { encodingName, fileContent, filePath } from "./fields.ts";
import { knowledgeOf } from "./seen.ts";

const editFields = { old_string: fileContent, new_string: fileContent, replace_all: v.optional(v.boolean()) };

export function editTool(partsFor: PartsFor): Operation {
  return operation({
    summary: "Replace text in a file. old_string must match one place, unless replace_all; leave out view's N| prefix.",
    input: v.object({ file_path: filePath, ...editFields, encoding: encodingName }),
    names: { tool: "edit" },
    kind: "edit",
    listing: (model) => (model.prefersPatches ? "indexed" : "resident"),
    subject: (input) => input.file_path,
    prepare: (input, call) => planEdits(partsFor(call.session), input, [input], call),
    render: (report) => report,
  });
}

export function multieditTool(partsFor: PartsFor): Operation {
  return operation({
    summary: "Make several edits to one file, in order, each on the result of the last. All apply or none does.",
    input: v.object({
      file_path: filePath,
      edits: v.pipe(
        v.array(v.strictObject(editFields, "is not an argument of an edit")),
        v.minLength(1),
        v.maxLength(200),
      ),
      encoding: encodingName,
    }),
    names: { tool: "multiedit" },
    kind: "edit",
    listing: "indexed",
    subject: (input) => input.file_path,
    prepare: (input, call) => planEdits(partsFor(call.session), input, input.edits, call),
    render: (report) => report,
  });
}

interface Target {
  file_path: string;
  encoding?: string;
}

async function planEdits(parts: FileParts, target: Target, edits: Edit[], call: Call): Promise<PreparedCall<string>> {
  const { workspace, mask } = parts;
  const place = await locateMeant(workspace, target.file_path);
  await call.authorize([{ kind: "read", ...place }]);
  const bytes = await readFile(workspace, place.path);
  const name = workspace.show(place.path);
  const before = textToWorkOn(workspace, place.path, bytes, target.encoding);

  let after = before;
  const remarks: string[] = [];
  for (const [index, edit] of edits.entries()) {
    const label = edits.length > 1 ? `Edit ${index + 1}: ` : "";
    try {
      const edited = applyEdit(after, edit, mask);
      after = edited.file;
      remarks.push(...remarksOn(edited).map((remark) => label + remark));
    } catch (error) {
      noteIfUnknown(error, before, name);
      if (!label || !(error instanceof Problem)) throw error;
      throw new Problem(`None of the ${edits.length} edits was applied. ${label}${error.message}`);
    }
  }
  const isKnown = knowledgeOf(call.session, place.path, sha256(bytes)) === "whole";
  return planChanges(parts, call.session, [revise(parts, { place, bytes, before, after, isKnown, remarks })]);
}

function remarksOn({ replacements, loose }: Edited): string[] {
  const remarks = replacements > 1 ? [`Replaced ${replacements} places.`] : [];
  if (loose) remarks.push(LOOSE_MATCH);
  return remarks;
}
