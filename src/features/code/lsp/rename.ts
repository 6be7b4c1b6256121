// Implements lsp_rename. It checks a server's edits, and prepares them as one change that policy judges like any other.
import type { TextEdit, WorkspaceEdit } from "vscode-languageserver-protocol";
import type { PreparedCall } from "../../../agent/index.ts";
import { joinFileDiffs, type Place, type WriteEffect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import { capList, plural, shorten } from "../../../core/format.ts";
import { splice, type TextSpan } from "../../../workspace/edit/splice.ts";
import { formatHunks } from "../../../workspace/lines.ts";
import type { FileDraft } from "../../../workspace/nodes.ts";
import { describeNewSyntaxErrors, type TextChange } from "../../../workspace/syntax/new-errors.ts";
import { encodeFileText, type FileText } from "../../../workspace/text.ts";
import type { SourceFile } from "./file-view.ts";
import {
  askUntilInSync,
  type FilePosition,
  findDefinitions,
  getBareName,
  locateUri,
  openOverlooked,
  type SymbolMention,
  toPositionParams,
  withSymbol,
} from "./locations.ts";
import { type LspRequest, requireCapability } from "./request.ts";
import type { ServerHandle } from "./server.ts";

const MAX_LISTED = 50;

interface FileEdits {
  place: Place;
  edits: TextEdit[];
}

const refuse = (why: string): Problem => new Problem(`Nothing was renamed: ${why}`);

export async function prepareRename(
  request: LspRequest,
  input: SymbolMention & { new_name: string },
): Promise<PreparedCall<string>> {
  const { pool, view, call } = request;
  const [oldName, newName] = [getBareName(input.symbol), input.new_name];
  if (oldName === newName) throw refuse("the new name is the old one.");
  if (pool.agent.mask.addedBy("", newName)) throw refuse("the new name only stands for a secret.");
  const { files, matches } = await withSymbol(request, input, async (handle, point) => {
    requireCapability(handle, "renameProvider", "rename");
    const matches = await view.findFilesWith(oldName, handle.launch.root, handle.signal, true);
    await openOverlooked(handle, matches);
    if (handle.isIndexing) throw refuse(`the ${handle.name} language server is still indexing. Try again shortly.`);
    const params = { ...toPositionParams(await findDeclaration(handle, point, oldName)), newName };
    const ask = async (): Promise<FileEdits[]> =>
      groupEditsByFile(handle, await handle.connection.request("textDocument/rename", params, handle.signal));
    const files = await askUntilInSync(handle, ask, (answer) => answer.map(({ place }) => place));
    return { files, matches: matches.filter(handle.serves) };
  });
  if (files.length === 0) throw refuse(`the language server found no symbol ${oldName} there that it can rename.`);
  if (files.some(({ place }) => !view.canRead(place))) {
    throw refuse("it would change a file that is secret, denied or outside the workspace. Tell the user.");
  }

  const { commit, isStaged } = pool.agent.service("staging").getTarget(call.session);
  const effects: WriteEffect[] = [];
  const drafts: FileDraft[] = [];
  const rows: string[] = [];
  const revised: TextChange[] = [];
  for (const { place, edits } of files) {
    const name = view.workspace.show(place.path);
    const source = await view.read(place.path);
    const after = source && applyRenameEdits(source, edits, oldName);
    if (!source || !after) throw refuse(`the server's edits do not fit ${name}. Call lsp_restart, and try again.`);
    const bytes = encodeFileText(after.exact, after);
    effects.push({ kind: "write", ...place, diff: formatHunks(source.file.shown, after.shown), staged: isStaged });
    drafts.push({ path: place.path, before: { kind: "file", bytes: source.bytes }, after: { kind: "file", bytes } });
    revised.push({ name, before: source.file.shown, after: after.shown });
    rows.push(`${name} (${plural(edits.length, "edit")})`);
  }

  // A server sees no dynamic use, nor a file that is in no project of its own.
  const untouched = [...new Set(matches).difference(new Set(drafts.map(({ path }) => path)))].map(view.workspace.show);
  const caveat = `[${oldName} also occurs in ${plural(untouched.length, "unchanged file")}, perhaps in another sense: ${shorten(untouched.join(", "), 400)}]`;

  async function run(): Promise<string> {
    await commit(call.session, drafts, { diff: joinFileDiffs(effects, view.workspace.show) });
    return [
      `Renamed ${oldName} to ${newName} in ${plural(rows.length, "file")}:`,
      ...capList(rows, MAX_LISTED, (count) => `[${plural(count, "more file")}.]`),
      ...(untouched.length > 0 ? [caveat] : []),
      ...(isStaged ? ["This is staged, and not on disk until the user accepts it."] : []),
      ...(await describeNewSyntaxErrors(revised, pool.agent.mask, call.signal)),
    ].join("\n");
  }
  return { effects, run };
}

/** Moves to the declaration, since at the use of an imported name TypeScript would only give it an alias in that file. */
async function findDeclaration(handle: ServerHandle, point: FilePosition, name: string): Promise<FilePosition> {
  const canTell = handle.connection.capabilities.definitionProvider;
  const locations = canTell ? await findDefinitions(handle, point) : [];
  const [first] = locations;
  if (!first || locations.some(({ place }) => place.path === point.path)) return point;
  const { path } = first.place;
  const text =
    handle.serves(path) && !/[\\/]node_modules[\\/]/.test(path) ? await handle.view.readText(path) : undefined;
  if (text?.slice(first.range) !== name) return point;
  await handle.documents.sync(path, text, handle.signal);
  return { path, position: first.range.start };
}

async function groupEditsByFile(handle: ServerHandle, edit: WorkspaceEdit | null): Promise<FileEdits[]> {
  const listed = edit?.documentChanges?.map((change): [string, TextEdit[]] => {
    if ("kind" in change) throw refuse("it would move, create or delete files. Do that with commands and edits.");
    return [change.textDocument.uri, change.edits as TextEdit[]];
  });
  const files = new Map<string, FileEdits>();
  for (const [uri, edits] of listed ?? Object.entries(edit?.changes ?? {})) {
    const place = await locateUri(handle, uri);
    if (!place) throw refuse("it would change something that is not a file.");
    if (edits.length === 0) continue;
    const file = files.getOrInsert(place.path, { place, edits: [] });
    file.edits = file.edits.concat(edits);
  }
  return [...files.values()].sort((a, b) => a.place.path.localeCompare(b.place.path));
}

/** Applies a server's edits. Returns undefined if they overlap, or were plainly made for another text. */
export function applyRenameEdits(
  { file, text }: Pick<SourceFile, "file" | "text">,
  edits: TextEdit[],
  oldName: string,
): FileText | undefined {
  const spans = edits.map(({ range, newText }): TextSpan => {
    return { start: text.toOffset(range.start), end: text.toOffset(range.end), text: newText.replaceAll("\r\n", "\n") };
  });
  // A file that is reached by two paths, or belongs to two projects, may have each edit twice.
  const distinct = [...new Map(spans.map((span) => [JSON.stringify(span), span])).values()];
  distinct.sort((a, b) => a.start - b.start || a.end - b.end);
  const fits = ({ start, end }: TextSpan, index: number): boolean => {
    const old = text.content.slice(start, end);
    // Some servers replace whole lines, and others only the letters that differ.
    const isAtName =
      old.includes(oldName) ||
      text.content.slice(Math.max(0, end - oldName.length), start + oldName.length).includes(oldName);
    return start <= end && start >= (distinct[index - 1]?.end ?? 0) && isAtName;
  };
  return distinct.every(fits) ? splice(file, distinct) : undefined;
}
