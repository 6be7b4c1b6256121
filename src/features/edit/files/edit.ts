// Defines the `edit` and `multiedit` tools, which replace strings in one file or in several, all or none.
import * as v from "valibot";
import { type Call, type Operation, operation, type PreparedCall } from "../../../agent/index.ts";
import { namesUtf8 } from "../../../core/charset.ts";
import type { Place } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session } from "../../../core/events.ts";
import { capList, plural } from "../../../core/format.ts";
import { sha256 } from "../../../core/hash.ts";
import { type EditInput, type FileEdit, listFileEdits, listNamedFiles } from "../../../workspace/edit/batch.ts";
import { applyEdit } from "../../../workspace/edit/replace.ts";
import { addEncodingNotice } from "../../../workspace/edit/splice.ts";
import { decodeForTool, readFile } from "../../../workspace/read.ts";
import { locateLoosely, type Workspace } from "../../../workspace/workspace.ts";
import { LOOSE_MATCH_NOTE, type PreparedChange, prepareRevision, toPreparedCall } from "./change.ts";
import {
  encodingName,
  type FileContext,
  fileContent,
  filePath,
  type GetFileContext,
  readSeenExtent,
} from "./context.ts";

const MAX_EDITS = 200;
const MAX_FAULTS_SHOWN = 5;

const editFields = { old_string: fileContent, new_string: fileContent, replace_all: v.optional(v.boolean()) };
const UNKNOWN_FIELD = "is not an argument of an edit";

const editInput = v.pipe(
  v.object({
    file_path: v.optional(v.string()),
    ...v.partial(v.object(editFields)).entries,
    encoding: encodingName,
    edits: v.optional(
      v.pipe(
        v.array(v.strictObject({ file_path: v.optional(v.string()), ...editFields }, UNKNOWN_FIELD)),
        v.check((edits) => edits.length <= MAX_EDITS, `must have at most ${MAX_EDITS} items`),
      ),
    ),
  }),
  v.rawCheck(({ dataset, addIssue }) => {
    if (!dataset.typed) return;
    const input = dataset.value;
    for (const key of listMissingArguments(input)) {
      addIssue({ message: "is missing", path: [{ type: "object", origin: "value", input, key, value: undefined }] });
    }
  }),
);

/** A list of edits stands in for the arguments of a single one, but half of a single one is a mistake. */
function listMissingArguments(input: EditInput): string[] {
  const needsTexts = !input.edits?.length || input.old_string || input.new_string;
  const texts = needsTexts ? (["old_string", "new_string"] as const).filter((key) => input[key] === undefined) : [];
  return [...(listFileEdits(input)[0]?.file_path ? [] : ["file_path"]), ...texts];
}

/** A target is one file, with the edits that a call makes to it. */
interface Target {
  place: Place;
  /** The call reaches the same file by these other names too, as through a link. */
  otherPlaces: Place[];
  /** Each edit has its number in the call, counted from 1. */
  edits: (FileEdit & { number: number })[];
}

/** A fault says why an edit cannot be made. One without a number concerns the whole file. */
interface Fault {
  name: string;
  number?: number;
  problem: Problem;
}

export function createEditTool(getContext: GetFileContext): Operation {
  return operation({
    summary:
      "Replace text. old_string must match one place, unless replace_all; leave out view's N| prefix. " +
      "Batch a whole change, across files, in edits: all or none.",
    input: editInput,
    names: { tool: "edit" },
    kind: "edit",
    listing: (model) => (model.prefersPatches ? "indexed" : "resident"),
    subject: (input) => listNamedFiles(input).join(", "),
    prepare: (input, call) => prepareEdits(getContext(call.session), listFileEdits(input), input.encoding, call),
    render: (report) => report,
  });
}

export function createMultieditTool(getContext: GetFileContext): Operation {
  return operation({
    summary: "Make several edits to one file, in order, each on the result of the last. All apply or none does.",
    input: v.object({
      file_path: filePath,
      edits: v.pipe(v.array(v.strictObject(editFields, UNKNOWN_FIELD)), v.minLength(1), v.maxLength(MAX_EDITS)),
      encoding: encodingName,
    }),
    names: { tool: "multiedit" },
    kind: "edit",
    listing: "indexed",
    subject: (input) => input.file_path,
    prepare: (input, call) => prepareEdits(getContext(call.session), listFileEdits(input), input.encoding, call),
    render: (report) => report,
  });
}

/** Tries every edit, even after one has failed, so that the model can mend them all in one step. */
async function prepareEdits(
  context: FileContext,
  edits: FileEdit[],
  encoding: string | undefined,
  call: Call,
): Promise<PreparedCall<string>> {
  const targets = await groupByFile(context.workspace, edits);
  if (targets.length > 1 && encoding && !namesUtf8(encoding)) {
    throw new Problem("Nothing was written: encoding describes one file. Edit that file in a call of its own.");
  }
  const places = targets.flatMap(({ place, otherPlaces }) => [place, ...otherPlaces]);
  await call.authorize(places.map((place) => ({ kind: "read", ...place })));

  const changes: PreparedChange[] = [];
  const faults: Fault[] = [];
  for (const target of targets) {
    call.signal.throwIfAborted();
    try {
      const outcome = await prepareTarget(context, call.session, target, encoding, edits.length > 1);
      if (Array.isArray(outcome)) faults.push(...outcome);
      else changes.push(outcome);
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      faults.push({ name: context.workspace.show(target.place.path), problem });
    }
  }
  const [fault] = faults;
  if (fault) throw edits.length > 1 ? explainFaults(faults, edits.length, targets.length > 1) : fault.problem;
  return toPreparedCall(context, call, changes);
}

async function groupByFile(workspace: Workspace, edits: FileEdit[]): Promise<Target[]> {
  const targets = new Map<string, Target>();
  for (const [index, edit] of edits.entries()) {
    const place = await locateLoosely(workspace, edit.file_path);
    const target = targets.getOrInsert(place.path, { place, otherPlaces: [], edits: [] });
    if (![target.place, ...target.otherPlaces].some(({ alias }) => alias === place.alias))
      target.otherPlaces.push(place);
    target.edits.push({ ...edit, number: index + 1 });
  }
  return [...targets.values()];
}

/** Makes one file's edits in memory, each on the result of the last. */
async function prepareTarget(
  context: FileContext,
  session: Session,
  { place, otherPlaces, edits }: Target,
  encoding: string | undefined,
  isBatch: boolean,
): Promise<PreparedChange | Fault[]> {
  const { workspace, mask } = context;
  const bytes = await readFile(workspace, place.path);
  const name = workspace.show(place.path);
  const before = decodeForTool(workspace, place.path, bytes, encoding);

  let after = before;
  const notes: string[] = [];
  const faults: Fault[] = [];
  for (const edit of edits) {
    const label = isBatch ? `Edit ${edit.number}: ` : "";
    try {
      const edited = applyEdit(after, edit, mask);
      after = edited.file;
      if (edited.replacements > 1) notes.push(`${label}Replaced ${edited.replacements} places.`);
      if (edited.loose) notes.push(label + LOOSE_MATCH_NOTE);
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      if (faults.length === 0) addEncodingNotice(problem, before, name);
      faults.push({ name, number: edit.number, problem });
    }
  }
  if (faults.length > 0) return faults;
  const isKnown = readSeenExtent(session, place.path, sha256(bytes)) === "whole";
  return { ...prepareRevision(context, { place, bytes, before, after, isKnown, notes }), otherPlaces };
}

function explainFaults(faults: Fault[], editCount: number, namesFiles: boolean): Problem {
  const lines = faults.map(({ name, number, problem }) => {
    const label = number ? `Edit ${number}${namesFiles ? `, in ${name}` : ""}` : `In ${name}`;
    return `${label}: ${problem.message}`;
  });
  const shown = capList(lines, MAX_FAULTS_SHOWN, (count) => `[${plural(count, "more fault")}.]`);
  return new Problem(`None of the ${editCount} edits was applied. ${shown.join("\n")}`);
}
