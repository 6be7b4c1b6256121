import type { Position } from "vscode-languageserver-protocol";
import { Problem } from "../../../core/errors.ts";
import { capList } from "../../../core/format.ts";
import { Imports } from "./imports.ts";
import type { Turn } from "./server.ts";
import { definitionsAt, type Mention, nameIn, type Point } from "./spots.ts";
import type { Text } from "./text.ts";

/** How many mentions of a name are looked up, to learn whether they mean one thing. */
const MOST_MENTIONS = 40;

/** Where the name stands that the model may mean. */
export function candidatesFor({ file_path, symbol, line, occurrence }: Mention, text: Text): Position[] {
  const name = nameIn(symbol);
  const all = text.occurrences(name);
  if (all.length === 0) throw new Problem(`${name} is not in ${file_path}. Name a file that declares or uses it.`);
  const found = line === undefined ? all : all.filter((position) => text.lineNumberOf(position) === line);
  if (found.length === 0)
    throw new Problem(`${name} is not on line ${line} of ${file_path}, but on ${linesAt(all, text)}.`);
  if (occurrence === undefined) return found;
  if (occurrence <= found.length) return found.slice(occurrence - 1, occurrence);
  throw new Problem(`occurrence must be at most ${found.length} for ${name} there.`);
}

/** Passes over comments and strings, and never guesses between two things of one name. */
export async function pointAmong(turn: Turn, path: string, candidates: Position[], text: Text): Promise<Point> {
  const meanings = new Map<string, Position>();
  const standsFor = new Map<Position, Point>();
  const imports = new Imports(turn);
  const canTell = turn.connection.capabilities.definitionProvider;
  for (const candidate of canTell ? candidates.slice(0, MOST_MENTIONS) : []) {
    // Some servers answer with an error where there is no symbol.
    const direct = await definitionsAt(turn, { path, position: candidate }).catch(() => []);
    const imported = await imports.behind({ path, position: candidate }, direct);
    const spots = imported ? await definitionsAt(turn, imported) : direct;
    turn.signal.throwIfAborted();
    const keys = spots.map(({ place, range }) => `${place.path} ${range.start.line} ${range.start.character}`);
    const meaning = keys.map((key) => meanings.get(key)).find(Boolean) ?? candidate;
    if (imported) standsFor.set(candidate, imported);
    for (const key of keys) meanings.set(key, meaning);
  }
  const distinct = [...new Set(meanings.values())];
  const position = distinct[0] ?? candidates[0];
  if (position && distinct.length <= 1) return standsFor.get(position) ?? { path, position };
  const isOneLine = new Set(candidates.map((each) => text.lineNumberOf(each))).size === 1;
  const advice = isOneLine ? `Give occurrence, from 1 to ${candidates.length}.` : "Give the line.";
  throw new Problem(`That name means ${distinct.length} different things, on ${linesAt(distinct, text)}. ${advice}`);
}

function linesAt(positions: Position[], text: Text): string {
  const lines = [...new Set(positions.map((position) => text.lineNumberOf(position)))];
  return `line${lines.length > 1 ? "s" : ""} ${capList(lines.map(String), 20, () => "…").join(", ")}`;
}
