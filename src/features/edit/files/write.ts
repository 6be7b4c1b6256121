import * as v from "valibot";
import { type Call, type Operation, operation } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import { sha256 } from "../../../core/hash.ts";
import { rewrite } from "../../../workspace/edit/edit.ts";
import { locateMeant } from "../../../workspace/names.ts";
import { readIfPresent, textToWorkOn } from "../../../workspace/read.ts";
import { type Change, type FileParts, type PartsFor, planChanges, revise } from "./change.ts";
import { checkDropped } from "./dropped.ts";
import { encodingName, fileContent, filePath } from "./fields.ts";
import { knowledgeOf } from "./seen.ts";

const WHY_NOT = {
  none: "exists, and you have not viewed it",
  stale: "has changed since you viewed it",
  part: "has lines that you have not viewed in full",
};

export function writeTool(partsFor: PartsFor): Operation {
  return operation({
    summary: "Create a file and its folders, or overwrite one that you have viewed in full.",
    input: v.object({ file_path: filePath, content: fileContent, encoding: encodingName }),
    names: { tool: "write" },
    kind: "edit",
    coversWholeFile: () => true,
    listing: "resident",
    subject: (input) => input.file_path,
    async prepare({ file_path, content, encoding }, call) {
      const parts = partsFor(call.session);
      return planChanges(parts, call.session, [await wholeChange(parts, file_path, content, call, encoding)]);
    },
    render: (report) => report,
  });
}

export async function wholeChange(
  parts: FileParts,
  named: string,
  content: string,
  call: Call,
  encoding?: string,
): Promise<Change> {
  const { workspace } = parts;
  if (/[\\/]$/.test(named)) throw new Problem(`${named} names a folder. Write a file in it, which creates it too.`);
  const place = await locateMeant(workspace, named);
  const name = workspace.show(place.path);
  const exists = await workspace.files.status(place.path).then(Boolean, () => false);
  if (exists) await call.authorize([{ kind: "read", ...place }]);
  const bytes = await readIfPresent(workspace, place.path);

  const before = textToWorkOn(workspace, place.path, bytes ?? new Uint8Array(), encoding);
  const knowledge = bytes && before.shown ? knowledgeOf(call.session, place.path, sha256(bytes)) : "whole";
  if (knowledge !== "whole") {
    throw new Problem(`${name} ${WHY_NOT[knowledge]}, so nothing was written. View it first, or change only a part.`);
  }
  const after = bytes ? rewrite(before, content) : { ...before, exact: content, shown: content };
  const remarks = before.shown ? checkDropped(name, before.shown, after.shown) : [];
  return revise(parts, { place, bytes, before, after, isKnown: true, remarks });
}
