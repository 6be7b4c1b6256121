import { Problem } from "../../core/errors.ts";
import type { Mask } from "../../core/mask.ts";
import { lineIndexes, linesOf, positionsOf, squeezed, withLineFeeds } from "../edit/lines.ts";
import { findLoosely, inFileWhitespace } from "../edit/loose.ts";
import { excerpt, nearestLines } from "../edit/nearest.ts";
import { splice } from "../edit/splice.ts";
import type { FileText } from "../text.ts";
import type { Hunk } from "./parse.ts";

/** Lines `from` up to but not including `to` give way to `added`. */
interface LineChange {
  from: number;
  to: number;
  added: string[];
}

/** Applies hunks in order. Context lines only locate a hunk: like all else outside a change, they are not touched. */
export function applyHunks(
  file: FileText,
  hunks: Hunk[],
  mask: Pick<Mask, "text">,
): { file: FileText; loose: boolean } {
  const lines = linesOf(file.shown);
  const changes: LineChange[] = [];
  let cursor = 0;
  let loose = false;

  for (const [index, hunk] of hunks.entries()) {
    const fault = (why: string, shown?: string): Problem =>
      new Problem(`Hunk ${index + 1} ${why}${shown ? `\n${shown}` : ""}`);
    const safeLines = (): string[] => lines.map(mask.text);
    const wanted = wantedBy(hunk);
    const from = afterAnchors(lines, hunk.anchors, cursor);
    if (from === undefined) throw fault("names a line after @@ that is not there. View the file, and copy it exactly.");

    const starts = candidates(lines, hunk, wanted, from);
    const [start] = starts;
    if (start === undefined) {
      throw fault("was not found. Copy its lines exactly, in the file's order.", nearestLines(safeLines(), wanted));
    }
    // As many like hunks as there are places leave no doubt which is which.
    const alike = hunks.slice(index).filter((later) => Bun.deepEquals(wantedBy(later), wanted)).length;
    if (starts.length > alike && hunk.anchors.length === 0) {
      const places = starts.slice(0, 10).map((line) => line + 1);
      throw fault(`fits at lines ${places.join(", ")}. Add more context, or name the enclosing line after @@.`);
    }

    const found = lines.slice(start, start + wanted.length);
    const isExact = found.every((line, offset) => line === wanted[offset]);
    const written = hunk.lines.filter((line) => line.sign === "+").map((line) => line.text);
    const added = isExact ? written : inFileWhitespace(written, wanted, found);
    if (!added)
      throw fault(
        "differs in its tabs or spaces. Copy these lines exactly:",
        excerpt(safeLines(), start, found.length),
      );
    changes.push(...changesOf(hunk, start, added));
    cursor = start + wanted.length;
    loose ||= !isExact;
  }
  return { file: withChanges(file, changes), loose };
}

function wantedBy(hunk: Hunk): string[] {
  return hunk.lines.filter((line) => line.sign !== "+").map((line) => line.text);
}

/** The line of the last anchor, each being looked for after the one before. */
function afterAnchors(lines: string[], anchors: string[], cursor: number): number | undefined {
  let at: number | undefined;
  for (const anchor of anchors.map(squeezed)) {
    const from = at === undefined ? 0 : at + 1;
    const find = (fits: (line: string) => boolean, start: number): number | undefined => {
      const found = lines.findIndex((line, index) => index >= start && fits(squeezed(line)));
      return found < 0 ? undefined : found;
    };
    // Two hunks in one function name the same line, which is behind the cursor by the second.
    const first = (fits: (line: string) => boolean): number | undefined =>
      find(fits, Math.max(from, cursor)) ?? find(fits, from);
    at = first((line) => line === anchor) ?? first((line) => line.startsWith(anchor));
    if (at === undefined) return undefined;
  }
  return Math.max(at ?? 0, cursor);
}

function candidates(lines: string[], hunk: Hunk, wanted: string[], from: number): number[] {
  if (wanted.length === 0)
    return [hunk.anchors.length > 0 && !hunk.atEnd ? Math.min(from + 1, lines.length) : lines.length];
  const isPossible = (start: number): boolean =>
    start >= from && (!hunk.atEnd || start + wanted.length === lines.length);
  const haystack = `\n${lines.join("\n")}\n`;
  const exact = lineIndexes(haystack, positionsOf(haystack, `\n${wanted.join("\n")}\n`)).filter(isPossible);
  return exact.length > 0 ? exact : findLoosely(lines, wanted).filter(isPossible);
}

function changesOf(hunk: Hunk, start: number, added: string[]): LineChange[] {
  const changes: LineChange[] = [];
  const additions = added.values();
  let line = start;
  let open: LineChange | undefined;
  for (const { sign } of hunk.lines) {
    if (sign === " ") open = undefined;
    else if (!open) {
      open = { from: line, to: line, added: [] };
      changes.push(open);
    }
    if (sign !== "+") line++;
    if (open) open.to = line;
    if (sign === "+") open?.added.push(additions.next().value ?? "");
  }
  return changes;
}

/** A file without a final line end has one while its lines are changed, and none again afterwards. */
function withChanges(file: FileText, changes: LineChange[]): FileText {
  const { length } = withLineFeeds(file.shown);
  const isOpenEnded = length > 0 && !withLineFeeds(file.shown).endsWith("\n");
  const closed = isOpenEnded ? splice(file, [{ start: length, end: length, text: "\n" }]) : file;
  const starts = [0, ...positionsOf(withLineFeeds(closed.shown), "\n").map((position) => position + 1)];
  const spans = changes.map(({ from, to, added }) => ({
    start: starts[from] ?? 0,
    end: starts[to] ?? 0,
    text: added.map((line) => `${line}\n`).join(""),
  }));
  const changed = splice(closed, spans);
  if (!isOpenEnded) return changed;
  const touchesEnd = changes.at(-1)?.to === starts.length - 1;
  const lastEnding = changed.exact.endsWith("\r\n") ? 2 : 1;
  const lent = touchesEnd ? lastEnding : closed.exact.length - file.exact.length;
  return { ...changed, exact: changed.exact.slice(0, -lent), shown: changed.shown.slice(0, -lent) };
}
