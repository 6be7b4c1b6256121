// Turns a symbol as the model names it into a position, and asks a server for definitions, references and declarations.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type {
  DocumentSymbol,
  Location,
  LocationLink,
  Position,
  Range,
  SymbolInformation,
} from "vscode-languageserver-protocol";
import type { Place } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import { capList } from "../../../core/format.ts";
import { listFoldersDown } from "../../../core/paths.ts";
import { type DocumentText, fromUri, toUri } from "./file-view.ts";
import { type LspRequest, requireCapability } from "./request.ts";
import type { ServerHandle } from "./server.ts";

/** Each round may bring files to light whose text the server has yet to be given. */
const MAX_ROUNDS = 3;
const MAX_OPENED = 40;
/** This many mentions of a name are looked up, to learn whether they mean one thing. */
const MAX_MENTIONS = 40;

/** The kinds are in the order of the protocol's numbers, from 1. */
export const SYMBOL_KINDS =
  `file module namespace package class method property field constructor enum interface function variable
  constant string number boolean array object key null member struct event operator type`.split(/\s+/);
/** What a symbol of these kinds holds is local to it, and is left out. */
const LEAF_KINDS = ["function", "method", "constructor", "variable", "constant", "property"];

export interface Declaration {
  name: string;
  kind: string;
  /** This range covers the whole declaration. */
  range: Range;
  nameRange: Range;
  members: Declaration[];
}

/** This is a symbol as the model names it. */
export interface SymbolMention {
  file_path: string;
  symbol: string;
  line?: number;
  occurrence?: number;
}

export interface FilePosition {
  path: string;
  position: Position;
}

/** This is a range of a file that a server has pointed to. */
export interface FileRange {
  place: Place;
  range: Range;
}

/** Has `work` done at the place that the model means. */
export async function withSymbol<Result>(
  request: LspRequest,
  mention: SymbolMention,
  work: (handle: ServerHandle, point: FilePosition) => Promise<Result>,
): Promise<Result> {
  const { source, launch } = await request.openFile(mention.file_path);
  const { path, text } = source;
  const candidates = findCandidates(mention, text);
  return request.withServer(launch, path, async (handle) =>
    work(handle, await chooseCandidate(handle, path, candidates, text)),
  );
}

/** Finds the occurrences of the name that the model may mean. */
function findCandidates({ file_path, symbol, line, occurrence }: SymbolMention, text: DocumentText): Position[] {
  const name = getBareName(symbol);
  const all = text.findOccurrences(name);
  if (all.length === 0) throw new Problem(`${name} is not in ${file_path}. Name a file that declares or uses it.`);
  const found = line === undefined ? all : all.filter((position) => text.toLineNumber(position) === line);
  if (found.length === 0)
    throw new Problem(`${name} is not on line ${line} of ${file_path}, but on ${formatLineNumbers(all, text)}.`);
  if (occurrence === undefined) return found;
  if (occurrence <= found.length) return found.slice(occurrence - 1, occurrence);
  throw new Problem(`occurrence must be at most ${found.length} for ${name} there.`);
}

/** Chooses one of the candidates. It passes over comments and strings, and never guesses between two things of one name. */
async function chooseCandidate(
  handle: ServerHandle,
  path: string,
  candidates: Position[],
  text: DocumentText,
): Promise<FilePosition> {
  const meanings = new Map<string, Position>();
  const standsFor = new Map<Position, FilePosition>();
  const usesByImport = new Map<string, Promise<FileRange[]>>();
  const canTell = handle.connection.capabilities.definitionProvider;
  for (const candidate of canTell ? candidates.slice(0, MAX_MENTIONS) : []) {
    // Some servers answer with an error where there is no symbol.
    const direct = await findDefinitions(handle, { path, position: candidate }).catch(() => []);
    const imported = await findImport(handle, { path, position: candidate }, direct, usesByImport);
    const locations = imported ? await findDefinitions(handle, imported) : direct;
    handle.signal.throwIfAborted();
    const keys = locations.map(({ place, range }) => `${place.path} ${range.start.line} ${range.start.character}`);
    const meaning = keys.map((key) => meanings.get(key)).find(Boolean) ?? candidate;
    if (imported) standsFor.set(candidate, imported);
    for (const key of keys) meanings.set(key, meaning);
  }
  const distinct = [...new Set(meanings.values())];
  const position = distinct[0] ?? candidates[0];
  if (position && distinct.length <= 1) return standsFor.get(position) ?? { path, position };
  const isOneLine = new Set(candidates.map((each) => text.toLineNumber(each))).size === 1;
  const advice = isOneLine ? `Give occurrence, from 1 to ${candidates.length}.` : "Give the line.";
  throw new Problem(
    `That name means ${distinct.length} different things, on ${formatLineNumbers(distinct, text)}. ${advice}`,
  );
}

/**
 * Finds the import that a mention stands for, where a server stops at it. TypeScript does at a shorthand property such as
 * `{ area }`, though it leads every other use to the declaration. A rename that is asked for there breaks the import.
 */
async function findImport(
  handle: ServerHandle,
  point: FilePosition,
  definitions: FileRange[],
  usesByImport: Map<string, Promise<FileRange[]>>,
): Promise<FilePosition | undefined> {
  const isAtPoint = ({ place, range }: FileRange): boolean =>
    place.path === point.path && Bun.deepEquals(range.start, point.position);
  for (const location of definitions.filter((each) => each.place.path === point.path && !isAtPoint(each))) {
    const near = { path: point.path, position: location.range.start };
    const uses = usesByImport.getOrInsertComputed(JSON.stringify(near), () =>
      findImportedUses(handle, near).catch(() => []),
    );
    // A destructured variable leads to another file too, but its uses are not those of the property there.
    if ((await uses).some(isAtPoint)) return near;
  }
  return undefined;
}

/** Finds the uses of the declaration in another file that a possible import leads to. */
async function findImportedUses(handle: ServerHandle, near: FilePosition): Promise<FileRange[]> {
  const [far] = await findDefinitions(handle, near);
  if (!far || far.place.path === near.path) return [];
  const { path } = far.place;
  if (handle.serves(path)) await handle.open(path);
  return findReferences(handle, { path, position: far.range.start }, false);
}

function formatLineNumbers(positions: Position[], text: DocumentText): string {
  const lines = [...new Set(positions.map((position) => text.toLineNumber(position)))];
  return `line${lines.length > 1 ? "s" : ""} ${capList(lines.map(String), 20, () => "…").join(", ")}`;
}

export function toPositionParams({ path, position }: FilePosition): object {
  return { textDocument: { uri: toUri(path) }, position };
}

/** Of `Store.open` or `Store::open()`, the name is `open`. */
export function getBareName(symbol: string): string {
  const steps = symbol.replace(/\(\)$/, "").split(/\.|::|->/);
  return steps.at(-1) || symbol;
}

export async function locateUri({ view }: ServerHandle, uri: string): Promise<Place | undefined> {
  const path = fromUri(uri);
  return path === undefined ? undefined : view.workspace.locate(path);
}

/**
 * Asks until the answer rests on the texts that the model sees. A server reads other files from the disk, where there
 * may be a BOM, another encoding, or less than an editor holds, and its positions would then be wrong.
 */
export async function askUntilInSync<Answer>(
  handle: ServerHandle,
  ask: () => Promise<Answer>,
  listPlaces: (answer: Answer) => Place[],
): Promise<Answer> {
  const { documents, view, signal } = handle;
  for (let round = 1; ; round++) {
    const answer = await ask();
    const unopened = listPlaces(answer).filter((place) => view.canRead(place) && !documents.getText(place.path));
    let isSound = true;
    for (const path of new Set(unopened.map((place) => place.path))) {
      const text = await view.readText(path);
      if (!text || (await view.isAsOnDisk(path))) continue;
      await documents.sync(path, text, signal);
      isSound = false;
    }
    if (isSound || round === MAX_ROUNDS) return answer;
  }
}

/**
 * Opens those of these files that the server might overlook. Some know only the projects that have a file open, and
 * some take a while to count a new file in.
 */
export async function openOverlooked(handle: ServerHandle, paths: string[]): Promise<void> {
  const { launch, documents } = handle;
  const isProject = (folder: string): boolean =>
    launch.definition.markers.some((each) => existsSync(join(folder, each)));
  const findProject = (path: string): string =>
    listFoldersDown(launch.root, dirname(path)).findLast(isProject) ?? launch.root;
  const loaded = new Set(documents.paths.map(findProject));
  const others = [...Map.groupBy(paths.filter(handle.serves), findProject)].filter(([project]) => !loaded.has(project));
  const createdFiles = paths.filter((path) => handle.serves(path) && handle.createdFiles.has(path));
  for (const path of [...others.flatMap(([, files]) => files.slice(0, 1)), ...createdFiles].slice(0, MAX_OPENED)) {
    await handle.open(path);
  }
  await handle.waitForIndexing();
}

/** Requests locations, and leaves out those in secret or denied files. */
function requestLocations(handle: ServerHandle, method: string, params: object): Promise<FileRange[]> {
  const { connection, view, signal } = handle;
  async function ask(): Promise<FileRange[]> {
    const answer = await connection.request<Location | (Location | LocationLink)[]>(method, params, signal);
    const places = new Map<string, Promise<Place | undefined>>();
    const locations: FileRange[] = [];
    for (const each of [answer ?? []].flat()) {
      const { uri, range } = "targetUri" in each ? { uri: each.targetUri, range: each.targetSelectionRange } : each;
      const place = await places.getOrInsertComputed(uri, () => locateUri(handle, uri));
      if (place && !view.isConcealed(place)) locations.push({ place, range });
    }
    return locations;
  }
  return askUntilInSync(handle, ask, (locations) => locations.map(({ place }) => place));
}

export function findDefinitions(handle: ServerHandle, point: FilePosition): Promise<FileRange[]> {
  requireCapability(handle, "definitionProvider", "find definitions");
  return requestLocations(handle, "textDocument/definition", toPositionParams(point));
}

export function findReferences(
  handle: ServerHandle,
  point: FilePosition,
  includeDeclaration: boolean,
): Promise<FileRange[]> {
  const params = { ...toPositionParams(point), context: { includeDeclaration } };
  return requestLocations(handle, "textDocument/references", params);
}

/** Lists the declarations of an open file, in the order in which they stand. */
export async function listDeclarations(handle: ServerHandle, path: string): Promise<Declaration[]> {
  requireCapability(handle, "documentSymbolProvider", "list a file's symbols");
  const params = { textDocument: { uri: toUri(path) } };
  const { connection, signal } = handle;
  return toDeclarations(await connection.request("textDocument/documentSymbol", params, signal));
}

function toDeclarations(symbols: (DocumentSymbol | SymbolInformation)[] | null | undefined): Declaration[] {
  const declarations = (symbols ?? []).map((symbol): Declaration => {
    const [name, kind] = [symbol.name, SYMBOL_KINDS[symbol.kind - 1] ?? "symbol"];
    if ("location" in symbol)
      return { name, kind, range: symbol.location.range, nameRange: symbol.location.range, members: [] };
    const members = LEAF_KINDS.includes(kind) ? [] : toDeclarations(symbol.children);
    return { name, kind, range: symbol.range, nameRange: symbol.selectionRange, members };
  });
  return declarations.sort((a, b) => a.range.start.line - b.range.start.line);
}
