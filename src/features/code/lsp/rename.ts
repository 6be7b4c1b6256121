import type { TextEdit, WorkspaceEdit } from "vscode-languageserver-protocol";
import type { PreparedCall } from "../../../agent/index.ts";
import type { Place, WriteEffect } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import { capList, plural, shorten } from "../../../core/format.ts";
import { diffOf } from "../../../workspace/diff.ts";
import { type Span, splice } from "../../../workspace/edit/splice.ts";
import type { Draft } from "../../../workspace/nodes.ts";
import { encodeText, type FileText } from "../../../workspace/text.ts";
import { type Errand, requireCapability } from "./errand.ts";
import { atMention } from "./navigation.ts";
import type { Turn } from "./server.ts";
import type { Source } from "./sight.ts";
import {
  definitionsAt,
  type Mention,
  nameIn,
  onTrueTexts,
  openOverlooked,
  type Point,
  paramsAt,
  placeOf,
} from "./spots.ts";

const MOST_LISTED = 50;

interface FileEdits {
  place: Place;
  edits: TextEdit[];
}

const unmade = (why: string): Problem => new Problem(`Nothing was renamed: ${why}`);

export async function planRename(errand: Errand, input: Mention & { new_name: string }): Promise<PreparedCall<string>> {
  const { hub, sight, call } = errand;
  const [oldName, newName] = [nameIn(input.symbol), input.new_name];
  if (oldName === newName) throw unmade("the new name is the old one.");
  if (hub.agent.mask.addedBy("", newName)) throw unmade("the new name only stands for a secret.");
  const { files, holders } = await atMention(errand, input, async (turn, point) => {
    requireCapability(turn, "renameProvider", "rename");
    const holders = await sight.holding(oldName, turn.launch.root, turn.signal, true);
    await openOverlooked(turn, holders);
    if (turn.isIndexing) throw unmade(`the ${turn.name} language server is still indexing. Try again shortly.`);
    const params = { ...paramsAt(await declarationOf(turn, point, oldName)), newName };
    const ask = async (): Promise<FileEdits[]> =>
      byFile(turn, await turn.connection.request("textDocument/rename", params, turn.signal));
    const files = await onTrueTexts(turn, ask, (answer) => answer.map(({ place }) => place));
    return { files, holders: holders.filter(turn.serves) };
  });
  if (files.length === 0) throw unmade(`the language server found no symbol ${oldName} there that it can rename.`);
  if (files.some(({ place }) => !sight.isOpenToRead(place))) {
    throw unmade("it would change a file that is secret, denied or outside the workspace. Tell the user.");
  }

  const { commit, isStaged } = hub.parts.placeFor(call.session);
  const effects: WriteEffect[] = [];
  const drafts: Draft[] = [];
  const rows: string[] = [];
  for (const { place, edits } of files) {
    const name = sight.workspace.show(place.path);
    const source = await sight.read(place.path);
    const after = source && renamed(source, edits, oldName);
    if (!source || !after) throw unmade(`the server's edits do not fit ${name}. Call lsp_restart, and try again.`);
    const bytes = encodeText(after.exact, after);
    effects.push({ kind: "write", ...place, diff: diffOf(source.file.shown, after.shown), staged: isStaged });
    drafts.push({ path: place.path, before: { kind: "file", bytes: source.bytes }, after: { kind: "file", bytes } });
    rows.push(`${name} (${plural(edits.length, "edit")})`);
  }

  // A server sees no dynamic use, nor a file that is in no project of its own.
  const untouched = [...new Set(holders).difference(new Set(drafts.map(({ path }) => path)))].map(sight.workspace.show);
  const caveat = `[${oldName} also occurs in ${plural(untouched.length, "unchanged file")}, perhaps in another sense: ${shorten(untouched.join(", "), 400)}]`;

  async function run(): Promise<string> {
    await commit(call.session, drafts, { diff: effects.map(({ diff }) => diff).join("") });
    return [
      `Renamed ${oldName} to ${newName} in ${plural(rows.length, "file")}:`,
      ...capList(rows, MOST_LISTED, (count) => `[${plural(count, "more file")}.]`),
      ...(untouched.length > 0 ? [caveat] : []),
      ...(isStaged ? ["This is staged, and not on disk until the user accepts it."] : []),
    ].join("\n");
  }
  return { effects, run };
}

/** Asked at the use of an imported name, TypeScript would only give it an alias in that file. */
async function declarationOf(turn: Turn, point: Point, name: string): Promise<Point> {
  const canTell = turn.connection.capabilities.definitionProvider;
  const spots = canTell ? await definitionsAt(turn, point) : [];
  const [first] = spots;
  if (!first || spots.some(({ place }) => place.path === point.path)) return point;
  const { path } = first.place;
  const text = turn.serves(path) && !/[\\/]node_modules[\\/]/.test(path) ? await turn.sight.textOf(path) : undefined;
  if (text?.slice(first.range) !== name) return point;
  await turn.documents.show(path, text, turn.signal);
  return { path, position: first.range.start };
}

async function byFile(turn: Turn, edit: WorkspaceEdit | null): Promise<FileEdits[]> {
  const listed = edit?.documentChanges?.map((change): [string, TextEdit[]] => {
    if ("kind" in change) throw unmade("it would move, create or delete files. Do that with commands and edits.");
    return [change.textDocument.uri, change.edits as TextEdit[]];
  });
  const files = new Map<string, FileEdits>();
  for (const [uri, edits] of listed ?? Object.entries(edit?.changes ?? {})) {
    const place = await placeOf(turn, uri);
    if (!place) throw unmade("it would change something that is not a file.");
    if (edits.length === 0) continue;
    const file = files.getOrInsert(place.path, { place, edits: [] });
    file.edits = file.edits.concat(edits);
  }
  return [...files.values()].sort((a, b) => a.place.path.localeCompare(b.place.path));
}

/** Undefined if the edits overlap, or were plainly made for another text. */
export function renamed(
  { file, text }: Pick<Source, "file" | "text">,
  edits: TextEdit[],
  oldName: string,
): FileText | undefined {
  const spans = edits.map(({ range, newText }): Span => {
    return { start: text.offsetOf(range.start), end: text.offsetOf(range.end), text: newText.replaceAll("\r\n", "\n") };
  });
  // A file that is reached by two paths, or belongs to two projects, may have each edit twice.
  const distinct = [...new Map(spans.map((span) => [JSON.stringify(span), span])).values()];
  distinct.sort((a, b) => a.start - b.start || a.end - b.end);
  const fits = ({ start, end }: Span, index: number): boolean => {
    const old = text.content.slice(start, end);
    // Some servers replace whole lines, and others only the letters that differ.
    const isAtName =
      old.includes(oldName) ||
      text.content.slice(Math.max(0, end - oldName.length), start + oldName.length).includes(oldName);
    return start <= end && start >= (distinct[index - 1]?.end ?? 0) && isAtName;
  };
  return distinct.every(fits) ? splice(file, distinct) : undefined;
}
