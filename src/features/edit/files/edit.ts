// Defines the `edit`, `multiedit` and `write` tools.
import * as v from "valibot";
import { type Call, type Operation, operation, type PreparedCall } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import { sha256 } from "../../../core/hash.ts";
import { applyEdit, rewriteText, type StringEdit } from "../../../workspace/edit/replace.ts";
import { addEncodingNotice } from "../../../workspace/edit/splice.ts";
import { decodeForTool, readFile, readIfPresent } from "../../../workspace/read.ts";
import { locateLoosely } from "../../../workspace/workspace.ts";
import { checkDroppedLines, LOOSE_MATCH_NOTE, type PreparedChange, prepareRevision, toPreparedCall } from "./change.ts";
import {
  encodingName,
  type FileContext,
  fileContent,
  filePath,
  type GetFileContext,
  readSeenExtent,
} from "./context.ts";

const OVERWRITE_REFUSALS = {
  none: "exists, and you have not viewed it",
  stale: "has changed since you viewed it",
  part: "has lines that you have not viewed in full",
};

const editFields = { old_string: fileContent, new_string: fileContent, replace_all: v.optional(v.boolean()) };

interface Target {
  file_path: string;
  encoding?: string;
}

export function createEditTool(getContext: GetFileContext): Operation {
  return operation({
    summary: "Replace text in a file. old_string must match one place, unless replace_all; leave out view's N| prefix.",
    input: v.object({ file_path: filePath, ...editFields, encoding: encodingName }),
    names: { tool: "edit" },
    kind: "edit",
    listing: (model) => (model.prefersPatches ? "indexed" : "resident"),
    subject: (input) => input.file_path,
    prepare: (input, call) => prepareEdits(getContext(call.session), input, [input], call),
    render: (report) => report,
  });
}

export function createMultieditTool(getContext: GetFileContext): Operation {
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
    prepare: (input, call) => prepareEdits(getContext(call.session), input, input.edits, call),
    render: (report) => report,
  });
}

async function prepareEdits(
  context: FileContext,
  target: Target,
  edits: StringEdit[],
  call: Call,
): Promise<PreparedCall<string>> {
  const { workspace, mask } = context;
  const place = await locateLoosely(workspace, target.file_path);
  await call.authorize([{ kind: "read", ...place }]);
  const bytes = await readFile(workspace, place.path);
  const name = workspace.show(place.path);
  const before = decodeForTool(workspace, place.path, bytes, target.encoding);

  let after = before;
  const notes: string[] = [];
  for (const [index, edit] of edits.entries()) {
    const label = edits.length > 1 ? `Edit ${index + 1}: ` : "";
    try {
      const edited = applyEdit(after, edit, mask);
      after = edited.file;
      if (edited.replacements > 1) notes.push(`${label}Replaced ${edited.replacements} places.`);
      if (edited.loose) notes.push(label + LOOSE_MATCH_NOTE);
    } catch (error) {
      addEncodingNotice(error, before, name);
      if (!label || !(error instanceof Problem)) throw error;
      throw new Problem(`None of the ${edits.length} edits was applied. ${label}${error.message}`);
    }
  }
  const isKnown = readSeenExtent(call.session, place.path, sha256(bytes)) === "whole";
  const change = prepareRevision(context, { place, bytes, before, after, isKnown, notes });
  return toPreparedCall(context, call.session, [change]);
}

export function createWriteTool(getContext: GetFileContext): Operation {
  return operation({
    summary: "Create a file and its folders, or overwrite one that you have viewed in full.",
    input: v.object({ file_path: filePath, content: fileContent, encoding: encodingName }),
    names: { tool: "write" },
    kind: "edit",
    coversWholeFile: () => true,
    listing: "resident",
    subject: (input) => input.file_path,
    async prepare({ file_path, content, encoding }, call) {
      const context = getContext(call.session);
      return toPreparedCall(context, call.session, [await prepareWrite(context, file_path, content, call, encoding)]);
    },
    render: (report) => report,
  });
}

export async function prepareWrite(
  context: FileContext,
  named: string,
  content: string,
  call: Call,
  encoding?: string,
): Promise<PreparedChange> {
  const { workspace } = context;
  if (/[\\/]$/.test(named)) throw new Problem(`${named} names a folder. Write a file in it, which creates it too.`);
  const place = await locateLoosely(workspace, named);
  const name = workspace.show(place.path);
  const exists = await workspace.files.status(place.path).then(Boolean, () => false);
  if (exists) await call.authorize([{ kind: "read", ...place }]);
  const bytes = await readIfPresent(workspace, place.path);

  const before = decodeForTool(workspace, place.path, bytes ?? new Uint8Array(), encoding);
  const seen = bytes && before.shown ? readSeenExtent(call.session, place.path, sha256(bytes)) : "whole";
  if (seen !== "whole") {
    const reason = OVERWRITE_REFUSALS[seen];
    throw new Problem(`${name} ${reason}, so nothing was written. View it first, or change only a part.`);
  }
  const after = bytes ? rewriteText(before, content) : { ...before, exact: content, shown: content };
  const notes = before.shown ? checkDroppedLines(name, before.shown, after.shown) : [];
  return prepareRevision(context, { place, bytes, before, after, isKnown: true, notes });
}
