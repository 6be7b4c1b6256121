// Parses the input of `apply_patch`, and applies its hunks to a file's text.
import { Problem } from "../../core/errors.ts";
import { shorten } from "../../core/format.ts";
import type { Mask } from "../../core/mask.ts";
import { findPositions, splitFileLines, withLineFeeds } from "../lines.ts";
import type { FileText } from "../text.ts";
import {
  collapseWhitespace,
  findLines,
  findLoosely,
  formatCandidates,
  formatLineRange,
  formatNearestLines,
  reindent,
} from "./match.ts";
import { splice } from "./splice.ts";

const HEADER = /^\*\*\* (Add|Delete|Update) File: *(\S.*?)\s*$/;
const MOVE = /^\*\*\* Move to: *(\S.*?)\s*$/;

interface HunkLine {
  sign: " " | "-" | "+";
  text: string;
}

export interface Hunk {
  /** These lines, such as a function's header, come before the hunk in the file and narrow down where it goes. */
  anchors: string[];
  lines: HunkLine[];
  atEnd: boolean;
}

export type FilePatch =
  | { kind: "add"; path: string; content: string }
  | { kind: "delete"; path: string }
  /** Each round of hunks applies to the result of the one before. */
  | { kind: "update"; path: string; moveTo: string | undefined; rounds: Hunk[][] };

/** Lines `from` up to but not including `to` give way to `added`. */
interface LineChange {
  from: number;
  to: number;
  added: string[];
}

/** Reads the patch format that GPT models are trained to write. */
export function parsePatch(patch: string): FilePatch[] {
  const lines = patch.replaceAll("\r\n", "\n").split("\n");
  const isEnd = (line = ""): boolean => line.trimEnd() === "*** End Patch";
  const begin = lines.findIndex((line) => line.trim() === "*** Begin Patch");
  const end = lines.findLastIndex((line, index) => isEnd(line) && !isEnd(lines[index - 1]));
  if (begin < 0 || end < begin)
    throw explainMalformed('it must start with "*** Begin Patch" and end with "*** End Patch"');

  const sections: string[][] = [];
  for (const line of lines.slice(begin + 1, end)) {
    if (HEADER.test(line)) sections.push([]);
    if (sections.length === 0 && line.trim()) throw explainMalformed(`"${shorten(line, 60)}" is not a file's header`);
    sections.at(-1)?.push(line);
  }
  if (sections.length === 0)
    throw explainMalformed('it has no "*** Add File:", "*** Update File:" or "*** Delete File:"');
  return mergeSections(sections.map(parseSection));
}

/** Models rewrite a file by deleting and adding it, and may give one file several updates. */
function mergeSections(patches: FilePatch[]): FilePatch[] {
  const all: FilePatch[] = [];
  for (const patch of patches) {
    const at = all.findLastIndex((each) => each.path === patch.path);
    const earlier = all[at];
    if (earlier?.kind === "delete" && patch.kind === "add") all[at] = patch;
    else if (earlier?.kind === "update" && !earlier.moveTo && patch.kind === "update") {
      all[at] = { ...patch, rounds: [...earlier.rounds, ...patch.rounds] };
    } else all.push(patch);
  }
  return all;
}

function parseSection([header = "", ...rest]: string[]): FilePatch {
  const [, verb, path = ""] = HEADER.exec(header) ?? [];
  const body = rest.slice(0, rest.findLastIndex((line) => line !== "") + 1);
  if (verb === "Delete") return { kind: "delete", path };
  if (verb === "Add") {
    const stray = body.find((line) => line !== "" && !line.startsWith("+"));
    if (stray !== undefined)
      throw explainMalformed(`in the new file ${path}, "${shorten(stray, 60)}" does not start with +`);
    return { kind: "add", path, content: body.map((line) => `${line.slice(1)}\n`).join("") };
  }
  const moveTo = MOVE.exec(body[0] ?? "")?.[1];
  const hunks = parseHunks(body.slice(moveTo ? 1 : 0), path);
  if (!moveTo && hunks.length === 0) throw explainMalformed(`the update of ${path} has no lines`);
  return { kind: "update", path, moveTo: moveTo === path ? undefined : moveTo, rounds: [hunks] };
}

function parseHunks(body: string[], path: string): Hunk[] {
  const hunks: Hunk[] = [];
  for (const line of body) {
    const last = hunks.at(-1);
    const hunk =
      last && !(line.startsWith("@@") && last.lines.length > 0) ? last : { anchors: [], lines: [], atEnd: false };
    if (hunk !== last) hunks.push(hunk);
    // An empty line is context whose leading space was lost.
    const sign = line.charAt(0) || " ";
    if (line.startsWith("@@")) hunk.anchors.push(...parseAnchor(line));
    else if (line.trim() === "*** End of File") hunk.atEnd = true;
    else if (sign === " " || sign === "-" || sign === "+") hunk.lines.push({ sign, text: line.slice(1) });
    else throw explainMalformed(`in ${path}, "${shorten(line, 60)}" does not start with a space, - or +`);
  }
  return hunks.filter((hunk) => hunk.lines.length > 0);
}

/** The line numbers of a unified diff's header are not trusted, and neither is what follows them. */
function parseAnchor(header: string): string[] {
  const anchor = header.slice(2).trim();
  return anchor === "" || /^-\d+(,\d+)? \+\d+(,\d+)? @@/.test(anchor) ? [] : [anchor];
}

function explainMalformed(why: string): Problem {
  return new Problem(`The patch was not applied: ${why}. Fix that and send the whole patch again.`);
}

/** Applies hunks in order. Context lines only locate a hunk: like all else outside a change, they are not touched. */
export function applyHunks(
  file: FileText,
  hunks: Hunk[],
  mask: Pick<Mask, "text">,
): { file: FileText; loose: boolean } {
  const lines = splitFileLines(file.shown);
  const changes: LineChange[] = [];
  let cursor = 0;
  let loose = false;

  for (const [index, hunk] of hunks.entries()) {
    const fault = (why: string, shown?: string): Problem =>
      new Problem(`Hunk ${index + 1} ${why}${shown ? `\n${shown}` : ""}`);
    const safeLines = (): string[] => lines.map(mask.text);
    const wanted = listOldLines(hunk);
    const from = findAnchors(lines, hunk.anchors, cursor);
    if (from === undefined) throw fault("names a line after @@ that is not there. View the file, and copy it exactly.");

    const starts = findHunkStarts(lines, hunk, wanted, from);
    const [start] = starts;
    if (start === undefined) {
      const nearest = formatNearestLines(safeLines(), wanted);
      throw fault("was not found. Copy its lines exactly, in the file's order.", nearest);
    }
    // As many like hunks as there are places leave no doubt which is which.
    const alike = hunks.slice(index).filter((later) => Bun.deepEquals(listOldLines(later), wanted)).length;
    if (starts.length > alike && hunk.anchors.length === 0) {
      const places = starts.slice(0, 10).map((line) => line + 1);
      const advice = `fits at lines ${places.join(", ")}. Add more context, or name the enclosing line after @@.`;
      throw fault(advice, formatCandidates(safeLines(), starts, wanted.length));
    }

    const found = lines.slice(start, start + wanted.length);
    const isExact = found.every((line, offset) => line === wanted[offset]);
    const written = hunk.lines.filter((line) => line.sign === "+").map((line) => line.text);
    const added = isExact ? written : reindent(written, wanted, found);
    if (!added) {
      const actual = formatLineRange(safeLines(), start, found.length);
      throw fault("differs in its tabs or spaces. Copy these lines exactly:", actual);
    }
    changes.push(...toLineChanges(hunk, start, added));
    cursor = start + wanted.length;
    loose ||= !isExact;
  }
  return { file: applyLineChanges(file, changes), loose };
}

function listOldLines(hunk: Hunk): string[] {
  return hunk.lines.filter((line) => line.sign !== "+").map((line) => line.text);
}

/** Finds the line of the last anchor. Each anchor is looked for after the one before. */
function findAnchors(lines: string[], anchors: string[], cursor: number): number | undefined {
  let at: number | undefined;
  for (const anchor of anchors.map(collapseWhitespace)) {
    const from = at === undefined ? 0 : at + 1;
    const find = (fits: (line: string) => boolean, start: number): number | undefined => {
      const found = lines.findIndex((line, index) => index >= start && fits(collapseWhitespace(line)));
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

function findHunkStarts(lines: string[], hunk: Hunk, wanted: string[], from: number): number[] {
  if (wanted.length === 0)
    return [hunk.anchors.length > 0 && !hunk.atEnd ? Math.min(from + 1, lines.length) : lines.length];
  const isPossible = (start: number): boolean =>
    start >= from && (!hunk.atEnd || start + wanted.length === lines.length);
  const exact = findLines(lines, wanted).filter(isPossible);
  return exact.length > 0 ? exact : findLoosely(lines, wanted).filter(isPossible);
}

function toLineChanges(hunk: Hunk, start: number, added: string[]): LineChange[] {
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
function applyLineChanges(file: FileText, changes: LineChange[]): FileText {
  const { length } = withLineFeeds(file.shown);
  const isOpenEnded = length > 0 && !withLineFeeds(file.shown).endsWith("\n");
  const closed = isOpenEnded ? splice(file, [{ start: length, end: length, text: "\n" }]) : file;
  const starts = [0, ...findPositions(withLineFeeds(closed.shown), "\n").map((position) => position + 1)];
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
