import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Location, LocationLink, Position, Range } from "vscode-languageserver-protocol";
import type { Place } from "../../../core/effect.ts";
import { listFoldersDown } from "../../../core/paths.ts";
import { requireCapability } from "./errand.ts";
import type { Turn } from "./server.ts";
import { pathOf, uriOf } from "./text.ts";

/** Each round may bring files to light whose text the server has yet to be given. */
const MOST_ROUNDS = 3;
const MOST_OPENED = 40;

/** A symbol as the model names it. */
export interface Mention {
  file_path: string;
  symbol: string;
  line?: number;
  occurrence?: number;
}

export interface Point {
  path: string;
  position: Position;
}

/** A range of a file that a server has pointed to. */
export interface Spot {
  place: Place;
  range: Range;
}

export function paramsAt({ path, position }: Point): { textDocument: { uri: string }; position: Position } {
  return { textDocument: { uri: uriOf(path) }, position };
}

/** Of `Store.open` or `Store::open()`, the name is `open`. */
export function nameIn(symbol: string): string {
  return (
    symbol
      .replace(/\(\)$/, "")
      .split(/\.|::|->/)
      .at(-1) || symbol
  );
}

export async function placeOf({ sight }: Turn, uri: string): Promise<Place | undefined> {
  const path = pathOf(uri);
  return path === undefined ? undefined : sight.workspace.locate(path);
}

/**
 * Asks until the answer rests on the texts that the model sees. A server reads other files from the disk, where there
 * may be a BOM, another encoding, or less than an editor holds, and its positions would then be wrong.
 */
export async function onTrueTexts<Answer>(
  turn: Turn,
  ask: () => Promise<Answer>,
  placesIn: (answer: Answer) => Place[],
): Promise<Answer> {
  const { documents, sight, signal } = turn;
  for (let round = 1; ; round++) {
    const answer = await ask();
    const unopened = placesIn(answer).filter((place) => sight.isOpenToRead(place) && !documents.textOf(place.path));
    let isSound = true;
    for (const path of new Set(unopened.map((place) => place.path))) {
      const text = await sight.textOf(path);
      if (!text || (await sight.isAsOnDisk(path))) continue;
      await documents.show(path, text, signal);
      isSound = false;
    }
    if (isSound || round === MOST_ROUNDS) return answer;
  }
}

/**
 * Opens those of these files that the server might overlook. Some know only the projects that have a file open, and
 * some take a while to count a new file in.
 */
export async function openOverlooked(turn: Turn, paths: string[]): Promise<void> {
  const { launch, documents } = turn;
  const isProject = (folder: string): boolean =>
    launch.definition.markers.some((each) => existsSync(join(folder, each)));
  const projectOf = (path: string): string =>
    listFoldersDown(launch.root, dirname(path)).findLast(isProject) ?? launch.root;
  const loaded = new Set(documents.paths.map(projectOf));
  const others = [...Map.groupBy(paths.filter(turn.serves), projectOf)].filter(([project]) => !loaded.has(project));
  const newcomers = paths.filter((path) => turn.serves(path) && turn.newcomers.has(path));
  for (const path of [...others.flatMap(([, files]) => files.slice(0, 1)), ...newcomers].slice(0, MOST_OPENED)) {
    await turn.open(path);
  }
  await turn.settle();
}

/** The locations that a request gives, but for those in secret or denied files. */
export function locations(turn: Turn, method: string, params: object): Promise<Spot[]> {
  async function ask(): Promise<Spot[]> {
    const answer = await turn.connection.request<Location | (Location | LocationLink)[]>(method, params, turn.signal);
    const places = new Map<string, Promise<Place | undefined>>();
    const spots: Spot[] = [];
    for (const each of [answer ?? []].flat()) {
      const { uri, range } = "targetUri" in each ? { uri: each.targetUri, range: each.targetSelectionRange } : each;
      const place = await places.getOrInsertComputed(uri, () => placeOf(turn, uri));
      if (place && !turn.sight.conceals(place)) spots.push({ place, range });
    }
    return spots;
  }
  return onTrueTexts(turn, ask, (spots) => spots.map(({ place }) => place));
}

export function definitionsAt(turn: Turn, point: Point): Promise<Spot[]> {
  requireCapability(turn, "definitionProvider", "find definitions");
  return locations(turn, "textDocument/definition", paramsAt(point));
}

/** `path:line`, and the line itself unless reading it would need approval. */
export async function describeSpot({ sight }: Turn, { place, range }: Spot): Promise<string> {
  const name = sight.workspace.show(place.path);
  const text = await sight.textOf(place.path);
  if (!text) return `${name}:${range.start.line + 1}`;
  const line = text.lineNumberOf(range.start);
  return `${name}:${line}: ${sight.quote(text.line(line))}`;
}
