// Shows matching lines with the code around them, masked and within a budget. As in grep, a colon follows the number of
// a matching line, and a hyphen that of any other.
import { shorten } from "../../../../core/format.ts";
import type { FileHit } from "../../../../workspace/files.ts";
import { splitFileLines } from "../../../../workspace/lines.ts";
import { chooseEncoding } from "../../../../workspace/search.ts";
import { decodeForDisplay } from "../../../../workspace/text.ts";
import { mergeLineRanges } from "../context.ts";
import type { SearchReport, SearchScope } from "./scope.ts";

const MAX_SHOWN_WIDTH = 240;
const MAX_CHARACTERS = 20_000;
const MAX_UNASKED_CHARACTERS = 5000;
const MAX_CONTEXT = 200;
/** A file up to this size is scanned for secrets whole, with no time limit, before any of it is shown. */
const MAX_CONTEXT_FILE_BYTES = 8 * 1024 * 1024;

interface Margins {
  before: number;
  after: number;
}

const NO_MARGINS: Margins = { before: 0, after: 0 };
/** The first row that covers the number of matches says how many lines come with each, unasked. */
const UNASKED_MARGINS: (Margins & { matches: number })[] = [
  { matches: 3, before: 4, after: 16 },
  { matches: 10, before: 2, after: 5 },
];

interface MatchedFile {
  name: string;
  /** This maps the index of each matching line, counted from 0, to its text. */
  matches: Map<number, string>;
  /** The lines are absent if only the matches can be shown. */
  lines?: string[];
}

/** The hits are in order, and their files have been scanned for secrets. `count` says how many of them fitted. */
export async function reportExcerpts(
  hits: FileHit[],
  scope: SearchScope,
  context: number | undefined,
): Promise<{ report: SearchReport; count: number }> {
  // A line is masked before it is cut, which could otherwise leave half a secret.
  const present = (text: string): string => shorten(scope.mask.text(text), MAX_SHOWN_WIDTH);
  let length = 0;
  const fitting = hits.filter(({ text = "" }) => {
    length += Math.min(text.length, MAX_SHOWN_WIDTH);
    return length <= MAX_CHARACTERS;
  });
  let margins = chooseMargins(hits.length, context);
  const files: MatchedFile[] = [];
  for (const [path, own] of Map.groupBy(fitting, (hit) => hit.path)) {
    const matches = new Map(own.map(({ line = 1, text = "" }) => [line - 1, text]));
    const lines = margins.after > 0 ? await readAround(path, own, margins, scope) : undefined;
    files.push({ name: scope.show(path), matches, lines });
  }

  const format = (): string[] => files.flatMap((file) => formatFile(file, margins, present));
  let lines = format();
  while (margins.after > 0 && lines.join("\n").length > (context ? MAX_CHARACTERS : MAX_UNASKED_CHARACTERS)) {
    margins = { before: Math.floor(margins.before * 0.7), after: Math.floor(margins.after * 0.7) };
    lines = format();
  }
  const notes: string[] = [];
  const bare = files.filter((file) => !file.lines).map(({ name }) => name);
  if (context && margins.after < context) notes.push(`context was cut to ${margins.after} to fit.`);
  if (context && bare.length > 0) notes.push(`No context for ${bare.join(", ")}: secret, too large, or not text.`);
  return { report: { lines, notes }, count: fitting.length };
}

function chooseMargins(matches: number, context: number | undefined): Margins {
  if (context === undefined) return UNASKED_MARGINS.find((row) => matches <= row.matches) ?? NO_MARGINS;
  return { before: Math.min(context, MAX_CONTEXT), after: Math.min(context, MAX_CONTEXT) };
}

/** Reads the lines around a file's matches, masked, at their own indexes. Returns undefined if they may not be shown. */
async function readAround(
  path: string,
  hits: FileHit[],
  margins: Margins,
  { workspace, mask, encoding, query, isSecretFile }: SearchScope,
): Promise<string[] | undefined> {
  const status = await workspace.files.status(path).catch(() => undefined);
  if (status?.kind !== "file" || status.size > MAX_CONTEXT_FILE_BYTES || (await isSecretFile(path))) return undefined;
  const bytes = await workspace.files.read(path).catch(() => undefined);
  if (!bytes) return undefined;
  const name = chooseEncoding(workspace, { query, encoding }, path, bytes);
  const text = decodeForDisplay(bytes, name);
  if (text === undefined) return undefined;
  const lines = splitFileLines(text);
  // An editor's buffer, or a file that has just changed, is not the text that was searched.
  const isSame = hits.every((hit) => hit.isOmitted || hit.isGarbled || lines[(hit.line ?? 1) - 1] === hit.text);
  if (!isSame) return undefined;
  const around: string[] = [];
  // The mask holds only so many values, and those of the next file could displace this one's.
  for (const [from, to] of mergeLineRanges(hits.map(({ line = 1 }) => surround(line - 1, lines, margins)))) {
    for (let index = from; index < to; index++) around[index] = mask.text(lines[index] ?? "");
  }
  return around;
}

/** A file's name is given once: on its only line, or above its lines. */
function formatFile(file: MatchedFile, margins: Margins, present: (text: string) => string): string[] {
  const { name, matches, lines } = file;
  const hasContext = lines !== undefined && margins.after > 0;
  const ranges = [...matches.keys()].map((index): [number, number] =>
    hasContext ? surround(index, lines, margins) : [index, index + 1],
  );
  const rows = mergeLineRanges(ranges).flatMap(([from, to], position) => [
    ...(position > 0 && hasContext ? ["--"] : []),
    ...Array.from({ length: to - from }, (_, row) => {
      const match = matches.get(from + row);
      return `${from + row + 1}${match === undefined ? "-" : ":"}${present(match ?? lines?.[from + row] ?? "")}`;
    }),
  ]);
  return rows.length === 1 ? [`${name}:${rows[0]}`] : [name, ...rows];
}

/** Gives the range of lines to show for a match, up to but not including its end, with no blank line at either edge. */
function surround(index: number, lines: string[], { before, after }: Margins): [number, number] {
  let [from, to] = [Math.max(0, index - before), Math.max(index + 1, Math.min(lines.length, index + 1 + after))];
  while (from < index && !lines[from]?.trim()) from++;
  while (to > index + 1 && !lines[to - 1]?.trim()) to--;
  return [from, to];
}
