import { shorten } from "../../core/format.ts";

export const MAX_LINE_LENGTH = 2000;

/** Text as the model sees it: every line ends in LF. A lone CR ends a line only in a file that has no LF. */
export function withLineFeeds(text: string): string {
  return text.includes("\n") ? text.replaceAll("\r\n", "\n") : text.replaceAll("\r", "\n");
}

export function linesOf(text: string): string[] {
  const lines = withLineFeeds(text).split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

/** The gutter ends in a bar, so that a tab after it is plainly the file's own. */
export function numbered(line: string, number: number, width: number = MAX_LINE_LENGTH): string {
  const advice = width === MAX_LINE_LENGTH ? `; view with offset=${number} limit=1` : "";
  const cut = line.length > width ? ` [${line.length - width} more characters${advice}]` : "";
  return `${number}|${shorten(line, width)}${cut}`;
}

/** What is left of a line when whitespace does not count. */
export function squeezed(line: string): string {
  return line.trim().replace(/\s+/g, " ");
}

export function indentOf(line: string): string {
  return line.slice(0, line.length - line.trimStart().length);
}

/** Every position of `part`, overlapping ones too unless `step` says how far to move on after each. */
export function positionsOf(text: string, part: string, step: number = 1): number[] {
  const positions: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + step)) positions.push(at);
  return positions;
}

/** The line that each of these ascending positions is on, counted from 0. */
export function lineIndexes(text: string, positions: number[]): number[] {
  let line = 0;
  let nextBreak = text.indexOf("\n");
  return positions.map((position) => {
    for (; nextBreak >= 0 && nextBreak < position; nextBreak = text.indexOf("\n", nextBreak + 1)) line++;
    return line;
  });
}
