// Condenses a program's output for the model. Lines are dropped whole, and only if they repeat what is still shown.
import { shorten } from "../../../core/format.ts";

/** Less than this is not worth the note that says where the original is. */
const MIN_SAVING = { characters: 600, share: 0.2 };
/** A repeated block must be this long to be replaced by a reference. */
const MIN_BLOCK = { lines: 3, characters: 160 };
/** A line of this length that comes this often, among others, is shown once with its count. */
const FREQUENT = { characters: 40, times: 20 };
const QUOTE_WIDTH = 60;
const MIN_BINARY = { characters: 200, share: 0.1 };

const RULE = /([=_*#~─━═█-] ?)\1{15,}/g;
/** Spaces that lead a line, or that put a caret under its column, are kept. */
const GAP = /(?<=\S) {16,}(?=[^\s^~-])/g;
const HUNK_HEADER = /^@@ -\d/;
const HUNK_LINE = /^(?:[ +\\-]|$)/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what tells binary data from text.
const CONTROL = /[\x01-\x06\x0e-\x1a]/;
const NOT_TEXT = new RegExp(`(?:${CONTROL.source}|\ufffd|␀␀)+`, "g");

/** Returns undefined if too little would be saved. The text must have no colour codes, and still have its returns. */
export function condenseOutput(text: string): string | undefined {
  if (text.length < MIN_SAVING.characters) return undefined;
  const condensed = splitAtHunks(text.split("\n"))
    .flatMap(({ lines, isHunk }) => (isHunk ? lines : countFrequentLines(foldRepeats(lines.map(tidyLine)))))
    .join("\n");
  const saving = text.length - condensed.length;
  return saving >= Math.max(MIN_SAVING.characters, text.length * MIN_SAVING.share) ? condensed : undefined;
}

/** If much of an output is binary data, this puts a count in the place of each run of lines that holds some. */
export function dropBinaryLines(text: string): string | undefined {
  if (text.length < MIN_BINARY.characters || !CONTROL.test(text)) return undefined;
  if (text.replace(NOT_TEXT, "").length > text.length * (1 - MIN_BINARY.share)) return undefined;
  const shown: (string | number)[] = [];
  for (const line of text.split("\n")) {
    const last = shown.at(-1);
    // Binary data has short stretches between its line feeds that are printable by chance.
    const isText = line.search(NOT_TEXT) < 0 && (typeof last !== "number" || line.length > 8);
    if (isText) shown.push(line);
    else if (typeof last === "number") shown[shown.length - 1] = last + line.length + 1;
    else shown.push(line.length);
  }
  return shown.map((each) => (typeof each === "number" ? `[${each} characters that are not text]` : each)).join("\n");
}

/** A diff stays exact, since the model edits from it. */
function splitAtHunks(lines: string[]): { lines: string[]; isHunk: boolean }[] {
  const parts: { lines: string[]; isHunk: boolean }[] = [];
  for (const line of lines) {
    const last = parts.at(-1);
    const isHunk = HUNK_HEADER.test(line) || (last?.isHunk === true && HUNK_LINE.test(line));
    if (last?.isHunk === isHunk) last.lines.push(line);
    else parts.push({ lines: [line], isHunk });
  }
  return parts;
}

/** Keeps a progress bar's last frame, and shortens padding. */
function tidyLine(line: string): string {
  const lastFrame = line.split("\r").findLast((frame) => frame.trim() !== "") ?? "";
  return lastFrame.trimEnd().replace(RULE, "$1$1$1").replace(GAP, "  ");
}

/** Replaces each run of lines that has been shown already, so what differs between near-identical blocks remains. */
function foldRepeats(lines: string[]): string[] {
  const shown: string[] = [];
  const firstSeen = new Map<string, number>();
  const lastSeen = new Map<string, number>();
  for (let index = 0; index < lines.length; ) {
    const line = lines[index] ?? "";
    const start = lines.slice(index, index + MIN_BLOCK.lines).join("\n");
    const fold = findCycle(lines, index, lastSeen.get(line)) ?? findBlock(lines, index, firstSeen.get(start));
    shown.push(fold?.note ?? line);
    if (fold) {
      // A cycle is told in terms of the lines just above it, so it cannot reach back over a fold.
      lastSeen.clear();
    } else {
      firstSeen.getOrInsert(start, index);
      lastSeen.set(line, index);
    }
    index += fold?.length ?? 1;
  }
  return shown;
}

interface Fold {
  /** The note stands for this many lines. */
  length: number;
  note: string;
}

/** Finds whole repetitions, at `index`, of the lines from `earlier` up to there. */
function findCycle(lines: string[], index: number, earlier: number | undefined): Fold | undefined {
  if (earlier === undefined) return undefined;
  const period = index - earlier;
  const times = Math.floor(countEqualLines(lines, index, earlier) / period);
  const length = times * period;
  if (countCharacters(lines, index, length) < MIN_BLOCK.characters) return undefined;
  const what = period === 1 ? "the line above" : `the ${period} lines above`;
  return { length, note: `[${what}, ${times === 1 ? "once more" : `${times} more times`}]` };
}

function findBlock(lines: string[], index: number, earlier: number | undefined): Fold | undefined {
  if (earlier === undefined) return undefined;
  const length = Math.min(countEqualLines(lines, index, earlier), index - earlier);
  if (length < MIN_BLOCK.lines || countCharacters(lines, index, length) < MIN_BLOCK.characters) return undefined;
  // A traceback ends with its cause, by which the reader can tell one block from another.
  const last = lines.slice(index, index + length).findLast((line) => line !== "") ?? "";
  return { length, note: `[${length} lines as above, to: ${shorten(last.trim(), QUOTE_WIDTH)}]` };
}

function countEqualLines(lines: string[], index: number, earlier: number): number {
  let count = 0;
  while (index + count < lines.length && lines[index + count] === lines[earlier + count]) count++;
  return count;
}

function countCharacters(lines: string[], index: number, length: number): number {
  return lines.slice(index, index + length).reduce((sum, line) => sum + line.length + 1, 0);
}

function countFrequentLines(lines: string[]): string[] {
  const groups = Map.groupBy(lines.keys(), (index) => lines[index]);
  return lines.flatMap((line, index) => {
    const places = groups.get(line) ?? [];
    if (places.length < FREQUENT.times || line.length < FREQUENT.characters) return line;
    return places[0] === index ? `${line} [and ${places.length - 1} more times below]` : [];
  });
}
