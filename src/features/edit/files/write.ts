// Defines the `write` tool.
import * as v from "valibot";
import { type Call, type Operation, operation } from "../../../agent/index.ts";
import { Problem } from "../../../core/errors.ts";
import { sha256 } from "../../../core/hash.ts";
import { rewriteText } from "../../../workspace/edit/replace.ts";
import { decodeForTool, readIfPresent } from "../../../workspace/read.ts";
import { locateLoosely } from "../../../workspace/workspace.ts";
import { checkDroppedLines, type PreparedChange, prepareRevision, toPreparedCall } from "./change.ts";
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
      return toPreparedCall(context, call, [await prepareWrite(context, file_path, content, call, encoding)]);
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
