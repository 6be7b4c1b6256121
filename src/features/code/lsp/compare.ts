import type { Diagnostic } from "vscode-languageserver-protocol";
import { type Findings, introduced } from "./findings.ts";
import type { Turn } from "./server.ts";
import { Text } from "./text.ts";

/** How long a server has for the edited files as they were, and then for the others each time. */
const PATIENCE_MILLISECONDS = { originals: 10_000, neighbours: 1000 };
/** How many other files are looked at, for what the edit broke there. */
const MOST_NEIGHBOURS = 8;

/** What each file held before an edit. Undefined for a new one. */
export type Originals = Map<string, Text | undefined>;

/** By path. Undefined where the server has said nothing in time. */
type Diagnosed = Map<string, Diagnostic[] | undefined>;

/** The diagnostics of the old texts and their neighbours. What the server has already said of them is not asked again. */
export async function baseline(turn: Turn, originals: Originals): Promise<Diagnosed> {
  const { documents, sight, signal } = turn;
  const existing = [...originals.keys()].filter((path) => originals.get(path));
  const neighbours = neighboursOf(turn, originals);
  // The old texts go first: the disk may have the new ones by the time that the server checks a neighbour.
  for (const path of [...existing, ...neighbours]) {
    const text = originals.get(path) ?? (await sight.textOf(path));
    if (text) await documents.show(path, text, signal);
  }
  await turn.settle();
  await documents.refresh([...existing, ...neighbours], signal);
  const own = await diagnoseWithin(turn, existing, PATIENCE_MILLISECONDS.originals);
  return new Map([...own, ...(await diagnoseWithin(turn, neighbours, PATIENCE_MILLISECONDS.neighbours))]);
}

/** Shows the server the old texts and then the new, so that no record of earlier diagnostics can be out of date. */
export async function compare(turn: Turn, originals: Originals): Promise<Findings[]> {
  const { documents, sight, signal } = turn;
  const before = await baseline(turn, originals);
  const neighbours = [...before.keys()].filter((path) => !originals.has(path) && before.get(path));

  const edited: string[] = [];
  for (const path of originals.keys()) {
    const text = await sight.textOf(path);
    if (!text || !originals.get(path)) documents.overtake();
    if (text) await documents.show(path, text, signal);
    else documents.close(path);
    if (text) edited.push(path);
    if (text && !sight.staged.includes(path)) documents.saved(path);
  }

  await documents.refresh([...edited, ...neighbours], signal);
  const own = await Promise.all(edited.map(async (path) => [path, await documents.diagnose(path, signal)] as const));
  const others = await diagnoseWithin(turn, neighbours, PATIENCE_MILLISECONDS.neighbours);
  return [...own, ...others].flatMap(([path, diagnostics]) => {
    const text = documents.textOf(path);
    if (!text || !diagnostics) return [];
    const old = originals.has(path) ? originals.get(path) : text;
    const earlier = old ? { text: old, diagnostics: before.get(path) } : { text: new Text(""), diagnostics: [] };
    return introduced(earlier, { path, text, diagnostics });
  });
}

/** The files that the model has last read, and then those that the server has last been asked about. */
function neighboursOf({ documents, sight, serves }: Turn, originals: Originals): string[] {
  const latestFirst = new Set([...documents.paths, ...sight.seen].reverse());
  const isNeighbour = (path: string): boolean => !originals.has(path) && serves(path) && sight.isOpenToRead({ path });
  return [...latestFirst].filter(isNeighbour).slice(0, MOST_NEIGHBOURS);
}

async function diagnoseWithin({ documents, signal }: Turn, paths: string[], milliseconds: number): Promise<Diagnosed> {
  const patience = AbortSignal.any([signal, AbortSignal.timeout(milliseconds)]);
  const open = paths.filter((path) => documents.textOf(path));
  const all = await Promise.all(open.map((path) => documents.diagnose(path, patience).catch(() => undefined)));
  signal.throwIfAborted();
  return new Map(open.map((path, index) => [path, all[index]]));
}
