// Finds a model's lines in a file, exactly or with whitespace ignored, and shows the nearest lines after a miss.
import { findPositions, numberLine, toLineIndexes } from "../lines.ts";

const MAX_LINES_SHOWN = 30;
const MAX_CANDIDATES = 5;
const MAX_CANDIDATE_CONTEXT = 4;
const MAX_CANDIDATE_WIDTH = 200;

/** Finds the first line of each place where `wanted` stands in `lines`. */
export function findLines(lines: string[], wanted: string[]): number[] {
  const haystack = `\n${lines.join("\n")}\n`;
  return toLineIndexes(haystack, findPositions(haystack, `\n${wanted.join("\n")}\n`));
}

/** Finds lines as `findLines` does, but whitespace does not count. */
export function findLoosely(lines: string[], wanted: string[]): number[] {
  return findLines(lines.map(collapseWhitespace), wanted.map(collapseWhitespace));
}

/**
 * Gives `replacement` in the file's own whitespace, learnt from how `found` differs from `wanted`. Returns undefined if
 * that would take a guess, since a wrong indent changes the meaning of Python, YAML and Makefiles.
 */
export function reindent(replacement: string[], wanted: string[], found: string[]): string[] | undefined {
  const keptLines = new Map<string, string>();
  const indents = new Map<string, string>();
  for (const [index, line] of wanted.entries()) {
    const real = found[index] ?? "";
    if (line.trim() === "") continue;
    if ((indents.get(getIndent(line)) ?? getIndent(real)) !== getIndent(real)) return undefined;
    // Spaces inside a string are content, which a changed line would lose.
    if (line.trim() !== real.trim() && /["'`]/.test(real) && !replacement.includes(line)) return undefined;
    indents.set(getIndent(line), getIndent(real));
    keptLines.set(line, real);
  }

  const lines: string[] = [];
  for (const line of replacement) {
    const indent = line.trim() === "" ? "" : translateIndent(getIndent(line), indents);
    if (indent === undefined) return undefined;
    lines.push(keptLines.get(line) ?? indent + line.trimStart());
  }
  return lines;
}

/** An indent that the old text did not have is placed on the line through those that it had. */
function translateIndent(indent: string, indents: Map<string, string>): string | undefined {
  const pairs = [...indents].sort(([a], [b]) => a.length - b.length);
  if (indents.has(indent)) return indents.get(indent);
  if (pairs.every(([written, real]) => written === real)) return indent;

  const [written = "", real = ""] = pairs.at(-1) ?? [];
  const unit = real[0] ?? written[0] ?? " ";
  const changesUnit = written !== "" && written[0] !== unit;
  const origin = changesUnit ? ["", ""] : [`${written} `, `${real} `];
  const [otherWritten = "", otherReal = ""] = pairs.at(-2) ?? origin;
  const slope = (real.length - otherReal.length) / (written.length - otherWritten.length);
  const length = real.length + (indent.length - written.length) * slope;

  const isMixed = (text: string): boolean => text.includes(" ") && text.includes("\t");
  if (!Number.isInteger(length) || length < 0 || slope <= 0 || isMixed(real) || isMixed(written + indent)) {
    return undefined;
  }
  // With nothing to show how many spaces make a tab, spaces cannot be turned into tabs.
  return written === "" && indent[0] !== unit ? undefined : unit.repeat(length);
}

/** Numbers the lines most like `wanted`, to show after a miss. They are never used to make an edit. */
export function formatNearestLines(lines: string[], wanted: string[]): string | undefined {
  const start = alignByLines(lines, wanted) ?? alignByWords(lines, wanted);
  return start === undefined ? undefined : formatLineRange(lines, start - 2, wanted.length + 4);
}

export function formatLineRange(lines: string[], start: number, count: number): string {
  const from = Math.max(0, start);
  const shown = lines.slice(from, from + Math.min(count, MAX_LINES_SHOWN));
  return shown.map((line, index) => numberLine(line, from + index + 1)).join("\n");
}

/**
 * Numbers the lines around each place where a text of `length` lines stands, with as few neighbours as tell the places
 * apart. The middle of a long text is left out, since the model has just written it.
 */
export function formatCandidates(lines: string[], starts: number[], length: number): string {
  const distinct = [...new Set(starts)];
  const shown = distinct.slice(0, MAX_CANDIDATES);
  const differWithin = (reach: number): boolean =>
    new Set(shown.map((start) => lines.slice(Math.max(0, start - reach), start + length + reach).join("\n"))).size ===
    shown.length;
  let reach = 1;
  while (reach < MAX_CANDIDATE_CONTEXT && !differWithin(reach)) reach++;

  const indexes = new Set<number>();
  const end = lines.at(-1) === "" ? lines.length - 1 : lines.length;
  for (const start of shown) {
    for (let step = 0; step <= reach; step++) indexes.add(start - step).add(start + length - 1 + step);
  }
  const sorted = [...indexes].filter((index) => index >= 0 && index < end).sort((a, b) => a - b);
  const rows = sorted.flatMap((index, at) => [
    ...(at > 0 && sorted[at - 1] !== index - 1 ? ["…"] : []),
    numberLine(lines[index] ?? "", index + 1, MAX_CANDIDATE_WIDTH),
  ]);
  return rows.join("\n");
}

/** Each line that both have votes, by its length, for the start that would align them. */
function alignByLines(lines: string[], wanted: string[]): number | undefined {
  const offsets = new Map(wanted.map((line, offset) => [collapseWhitespace(line), offset]));
  const votes = new Map<number, number>();
  for (const [index, line] of lines.entries()) {
    const key = collapseWhitespace(line);
    const offset = offsets.get(key);
    if (offset === undefined || key.length < 4) continue;
    votes.set(index - offset, (votes.get(index - offset) ?? 0) + key.length);
  }
  return findBest(votes);
}

function alignByWords(lines: string[], wanted: string[]): number | undefined {
  const toWords = (line: string): Set<string> => new Set(line.toLowerCase().match(/[\p{L}\p{N}]+/gu));
  const words = toWords(wanted.find((line) => toWords(line).size > 0) ?? "");
  const scores = lines.entries().map(([index, line]): [number, number] => {
    const own = toWords(line);
    const shared = own.intersection(words).size;
    return [index, shared / (own.size + words.size - shared)];
  });
  return findBest(scores);
}

function findBest(scores: Iterable<[number, number]>): number | undefined {
  let best: [number | undefined, number] = [undefined, 0];
  for (const entry of scores) if (entry[1] > best[1]) best = entry;
  return best[0];
}

export function collapseWhitespace(line: string): string {
  return line.trim().replace(/\s+/g, " ");
}

function getIndent(line: string): string {
  return line.slice(0, line.length - line.trimStart().length);
}
