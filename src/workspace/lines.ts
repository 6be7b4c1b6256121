// Splits, numbers and compares text by its lines.
import { shorten } from "../core/format.ts";

export const MAX_LINE_LENGTH = 2000;

interface LineRun {
  value: string;
  added: boolean;
  removed: boolean;
}

/** Bun has this built in, but bun-types does not declare it. */
const { diff } = Bun as unknown as {
  diff: { createPatch(before: string, after: string): string; lines(before: string, after: string): LineRun[] };
};

/** Gives text as the model sees it: every line ends in LF. A lone CR ends a line only in a file that has no LF. */
export function withLineFeeds(text: string): string {
  return text.includes("\n") ? text.replaceAll("\r\n", "\n") : text.replaceAll("\r", "\n");
}

export function splitFileLines(text: string): string[] {
  const lines = withLineFeeds(text).split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

/** The gutter ends in a bar, so that a tab after it is plainly the file's own. */
export function numberLine(line: string, number: number, width: number = MAX_LINE_LENGTH): string {
  const advice = width === MAX_LINE_LENGTH ? `; view with offset=${number} limit=1` : "";
  const cut = line.length > width ? ` [${line.length - width} more characters${advice}]` : "";
  return `${number}|${shorten(line, width)}${cut}`;
}

/** Finds every position of `part`, overlapping ones too unless `step` says how far to move on after each. */
export function findPositions(text: string, part: string, step: number = 1): number[] {
  const positions: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + step)) positions.push(at);
  return positions;
}

/** Finds the line that each of these ascending positions is on, counted from 0. */
export function toLineIndexes(text: string, positions: number[]): number[] {
  let line = 0;
  let nextBreak = text.indexOf("\n");
  return positions.map((position) => {
    for (; nextBreak >= 0 && nextBreak < position; nextBreak = text.indexOf("\n", nextBreak + 1)) line++;
    return line;
  });
}

/** Gives the lines of both texts, in runs that are the same, added or removed. */
export function diffByLine(before: string, after: string): LineRun[] {
  return diff.lines(before, after);
}

/** Gives the hunks of a unified diff, for people to read. Line ends do not count as changes. */
export function formatHunks(before: string, after: string): string {
  return diff.createPatch(withLineFeeds(before), withLineFeeds(after));
}

export function countChanges(hunks: string): { added: number; removed: number } {
  return { added: hunks.match(/^\+/gm)?.length ?? 0, removed: hunks.match(/^-/gm)?.length ?? 0 };
}
