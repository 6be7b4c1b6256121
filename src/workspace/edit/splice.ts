// Every edit ends here, as spans of new text that are put into a file without changing any other byte.
import { Problem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import { diffByLine, findPositions, toLineIndexes, withLineFeeds } from "../lines.ts";
import { describeUnknownEncoding, ENCODING_ADVICE, type FileText, UNKNOWN_ENCODING } from "../text.ts";

/**
 * In a file of unknown encoding only the ASCII is understood. The rest comes in opaque runs, which an edit may keep,
 * move or delete, but may neither cut nor add to. A run is characters outside ASCII, each with the next byte if that
 * may be a part of it: one from `@` to `~` in Shift-JIS, GBK, Big5 and CP949, or a digit in the four-byte form of
 * GB18030.
 */
const OPAQUE_RUN = /(?:\P{ASCII}(?:[@-~]|\d(?=\P{ASCII}\d)|(?<=\P{ASCII}\d\P{ASCII})\d)?)+/gu;
/** The characters this near to a position decide whether it is inside a run. */
const BOUNDARY_CONTEXT = 4;

/** A span gives new text for a range. Both refer to the form of the file that `withLineFeeds` gives. */
export interface TextSpan {
  start: number;
  end: number;
  text: string;
}

interface Piece extends TextSpan {
  /** This is `text` in the file's own bytes, where the two differ. */
  exact?: string;
}

/** Maps each run in some old text from how it is shown to its bytes. */
type OpaqueRuns = Map<string, string>;

class UnknownEncodingProblem extends Problem {}

/**
 * Replaces spans, which ascend and do not overlap. All else keeps its exact form, and so does whatever the new text
 * repeats of the old. New lines end as the line that they replace does.
 */
export function splice(file: FileText, spans: TextSpan[]): FileText {
  const plain = withLineFeeds(file.shown);
  const toExact = createPositionMapper(file.shown);
  const endingAt = createEndingFinder(file.shown);
  const exact: string[] = [];
  const shown: string[] = [];
  let copiedTo = 0;

  const pieces =
    file.encoding === UNKNOWN_ENCODING ? toOpaquePieces(spans, plain, withLineFeeds(file.exact)) : undefined;
  for (const span of pieces ?? spans.flatMap((each): Piece[] => splitByChangedLines(each, plain))) {
    const ending = endingAt(toExact(span.start));
    const { start, end, text } = trimUnchanged(span, plain);
    const from = toExact(start);
    const added = text.replaceAll("\n", ending);
    const spelt = span.exact?.slice(start - span.start, start - span.start + text.length).replaceAll("\n", ending);
    exact.push(file.exact.slice(copiedTo, from), spelt ?? added);
    shown.push(file.shown.slice(copiedTo, from), added);
    copiedTo = toExact(end);
  }
  exact.push(file.exact.slice(copiedTo));
  shown.push(file.shown.slice(copiedTo));
  return { ...file, exact: exact.join(""), shown: shown.join("") };
}

/** Splits spans for a file of unknown encoding. A change that would be wrong in some encoding is refused. */
function toOpaquePieces(spans: TextSpan[], plain: string, exact: string): Piece[] {
  const findRuns = ({ start, end }: TextSpan): OpaqueRuns =>
    findOpaqueRuns(plain.slice(start, end), exact.slice(start, end));
  return spans.flatMap((span) => {
    requireBoundary(plain, span.start);
    requireBoundary(plain, span.end);
    const replaced = findRuns(span);
    return splitByChangedLines(span, plain).map((piece) => ({
      ...piece,
      exact: restoreOpaqueRuns(piece.text, findRuns(piece), replaced),
    }));
  });
}

function splitByChangedLines(span: TextSpan, plain: string): TextSpan[] {
  const old = plain.slice(span.start, span.end);
  if (!old.includes("\n") || !span.text.includes("\n")) return [span];
  const spans: TextSpan[] = [];
  let at = span.start;
  for (const { value, added, removed } of diffByLine(old, span.text)) {
    const end = added ? at : at + value.length;
    if (added || removed) {
      const open = spans.at(-1)?.end === at ? spans.pop() : undefined;
      spans.push({ start: open?.start ?? at, end, text: (open?.text ?? "") + (added ? value : "") });
    }
    at = end;
  }
  return spans;
}

function trimUnchanged({ start, end, text }: TextSpan, plain: string): TextSpan {
  const shorter = Math.min(end - start, text.length);
  let head = 0;
  while (head < shorter && plain[start + head] === text[head]) head++;
  let tail = 0;
  while (head + tail < shorter && plain[end - 1 - tail] === text[text.length - 1 - tail]) tail++;
  return { start: start + head, end: end - tail, text: text.slice(head, text.length - tail) };
}

/** Maps ascending positions in the LF form of `text` to positions in `text`. A CRLF is never split. */
function createPositionMapper(text: string): (position: number) => number {
  const returns = findPositions(text, "\r\n");
  let passed = 0;
  return (position) => {
    while ((returns[passed] ?? Number.POSITIVE_INFINITY) - passed < position) passed++;
    return position + passed;
  };
}

/** Finds the line ending at each of some ascending positions. A last line without one takes that of the line before. */
function createEndingFinder(text: string): (position: number) => string {
  const lastFeed = text.lastIndexOf("\n");
  if (lastFeed < 0) {
    const ending = text.includes("\r") ? "\r" : "\n";
    return () => ending;
  }
  let feed = -1;
  return (position) => {
    if (feed < position) feed = position > lastFeed ? lastFeed : text.indexOf("\n", position);
    return text[feed - 1] === "\r" ? "\r\n" : "\n";
  };
}

export function findOpaqueRuns(shown: string, exact: string): OpaqueRuns {
  return new Map(shown.matchAll(OPAQUE_RUN).map(({ 0: run, index }) => [run, exact.slice(index, index + run.length)]));
}

function requireBoundary(shown: string, position: number): void {
  const from = Math.max(0, position - BOUNDARY_CONTEXT);
  const nearby = shown.slice(from, position + BOUNDARY_CONTEXT).matchAll(OPAQUE_RUN);
  if (!nearby.some(({ 0: run, index }) => from + index < position && position < from + index + run.length)) return;
  const [line = 0] = toLineIndexes(shown, [position]);
  throw explainRefusal(`the match on line ${line + 1} may begin or end inside a character of several bytes`);
}

/** Gives new text in the file's own bytes, index for index. Each of its runs must be one of the old ones. */
export function restoreOpaqueRuns(text: string, ...old: OpaqueRuns[]): string {
  const find = (run: string): string | undefined => old.find((runs) => runs.has(run))?.get(run);
  return text.replace(OPAQUE_RUN, (run) => {
    // An old run ends where a character does, so any ASCII may follow it.
    const stem = run.replace(/\p{ASCII}$/u, "");
    const exact = find(run) ?? find(stem)?.concat(run.slice(stem.length));
    if (exact === undefined) throw explainRefusal(`bmo cannot tell which bytes stand for "${shorten(stem, 20)}"`);
    return exact;
  });
}

/** Adds to a failed edit's message that its text may have been garbled, unless that is the message already. */
export function addEncodingNotice(error: unknown, file: FileText, name: string): void {
  if (file.encoding !== UNKNOWN_ENCODING || !(error instanceof Problem) || error instanceof UnknownEncodingProblem)
    return;
  error.message += `\n${describeUnknownEncoding(name)}`;
}

function explainRefusal(consequence: string): Problem {
  return new UnknownEncodingProblem(
    `The file is not UTF-8 and its encoding is unknown, so ${consequence}. Nothing was written. ${ENCODING_ADVICE}`,
  );
}
