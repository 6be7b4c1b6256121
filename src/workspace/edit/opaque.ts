// In a file of unknown encoding, only the ASCII has a meaning that bmo can be sure of. The rest comes in opaque runs,
// which an edit may keep, move or delete, but may neither cut nor add to.
import { Problem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { type FileText, HOW_TO_NAME, UNKNOWN, unknownNotice } from "../text.ts";
import { lineIndexes } from "./lines.ts";

/**
 * Characters outside ASCII, each with the next byte if that may be a part of it: one from `@` to `~` in Shift-JIS, GBK,
 * Big5 and CP949, or a digit in the four-byte form of GB18030.
 */
const RUN = /(?:\P{ASCII}(?:[@-~]|\d(?=\P{ASCII}\d)|(?<=\P{ASCII}\d\P{ASCII})\d)?)+/gu;
/** How far from a position the characters lie that decide whether it is inside a run. */
const REACH = 4;

/** The bytes of the runs in some old text, by how each is shown. */
export type Runs = Map<string, string>;

export function runsIn(shown: string, exact: string): Runs {
  return new Map(shown.matchAll(RUN).map(({ 0: run, index }) => [run, exact.slice(index, index + run.length)]));
}

export function requireBoundary(shown: string, position: number): void {
  const from = Math.max(0, position - REACH);
  const nearby = shown.slice(from, position + REACH).matchAll(RUN);
  if (!nearby.some(({ 0: run, index }) => from + index < position && position < from + index + run.length)) return;
  const [line = 0] = lineIndexes(shown, [position]);
  throw refusal(`the match on line ${line + 1} may begin or end inside a character of several bytes`);
}

/** New text in the file's own bytes, index for index. Each of its runs must be one of the old ones. */
export function respell(text: string, ...old: Runs[]): string {
  const find = (run: string): string | undefined => old.find((runs) => runs.has(run))?.get(run);
  return text.replace(RUN, (run) => {
    // An old run ends where a character does, so any ASCII may follow it.
    const stem = run.replace(/\p{ASCII}$/u, "");
    const exact = find(run) ?? find(stem)?.concat(run.slice(stem.length));
    if (exact === undefined) throw refusal(`bmo cannot tell which bytes stand for "${shorten(stem, 20)}"`);
    return exact;
  });
}

class UnknownEncoding extends Problem {}

/** Adds to a failed edit's message that its text may have been garbled, unless that is the message already. */
export function noteIfUnknown(error: unknown, file: FileText, name: string): void {
  if (file.encoding !== UNKNOWN || !(error instanceof Problem) || error instanceof UnknownEncoding) return;
  error.message += `\n${unknownNotice(name)}`;
}

function refusal(consequence: string): Problem {
  return new UnknownEncoding(
    `The file is not UTF-8 and its encoding is unknown, so ${consequence}. Nothing was written. ${HOW_TO_NAME}`,
  );
}
