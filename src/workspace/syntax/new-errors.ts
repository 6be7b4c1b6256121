// Tells the model of the syntax errors that a change introduced, and of none that were there before it.
import { shorten } from "../../core/format.ts";
import type { Mask } from "../../core/mask.ts";
import { diffByLine, numberLine, splitFileLines, withLineFeeds } from "../lines.ts";
import { findSyntaxErrors, type ParseFault } from "./errors.ts";
import { detectLanguage } from "./languages.ts";

/** The parsers of the data formats cannot be interrupted, so this limit bounds their time too. */
const MAX_CHARACTERS = 500_000;
/** All the files of one call share this time. */
const TIME_LIMIT_MS = 3000;
const MAX_ERRORS_PER_FILE = 3;
const MAX_WIDTH = 160;

/** This matches the tags of Jinja, Go templates and ERB, but not an expression of GitHub Actions. */
const TEMPLATE_TAG = /(?<!\$)\{\{.{0,400}\}\}|\{%.{0,400}%\}|<%.{0,400}%>/;
const TEMPLATED_LANGUAGES: unknown[] = ["json", "toml", "yaml"];

export interface TextChange {
  /** The name is the file's path as the model knows it. */
  name: string;
  before: string;
  after: string;
}

/** A range runs from one line up to but not including another, counted from 0. */
type LineRange = [from: number, to: number];

interface ChangedLines {
  old: LineRange;
  fresh: LineRange;
}

/** Gives a note on each new error, and one on the files that could not be checked. It never throws. */
export async function describeNewSyntaxErrors(
  changes: TextChange[],
  mask: Pick<Mask, "text">,
  signal: AbortSignal,
): Promise<string[]> {
  const deadline = performance.now() + TIME_LIMIT_MS;
  const notes: string[] = [];
  const unchecked: string[] = [];
  for (const change of changes.filter(({ name }) => detectLanguage(name))) {
    const isTooLarge = Math.max(change.before.length, change.after.length) > MAX_CHARACTERS;
    const isSkipped = isTooLarge || signal.aborted || performance.now() > deadline;
    const faults = isSkipped ? undefined : await findNewSyntaxErrors(change, deadline).catch(() => undefined);
    if (!faults) unchecked.push(change.name);
    else notes.push(...faults.slice(0, MAX_ERRORS_PER_FILE).map((fault) => describeFault(change, fault, mask)));
  }
  return unchecked.length > 0 ? [...notes, `Syntax not checked: ${shorten(unchecked.join(", "), 400)}.`] : notes;
}

/** A parser may not know the newest syntax or the project's dialect, so the note claims no certainty. */
function describeFault({ name, after }: TextChange, { line, message }: ParseFault, mask: Pick<Mask, "text">): string {
  const lines = splitFileLines(after);
  const at = Math.max(0, Math.min(line, lines.length - 1));
  const why = message ? `: ${shorten(mask.text(message), MAX_WIDTH)}` : "";
  return `Likely new syntax error near ${name}:${at + 1}${why}\n${numberLine(mask.text(lines[at] ?? ""), at + 1, MAX_WIDTH)}`;
}

/** Lists at most one error for each run of changed lines, since one slip makes a parser stumble several times. */
export async function findNewSyntaxErrors(change: TextChange, deadline: number): Promise<ParseFault[]> {
  const [before, after] = [withLineFeeds(change.before), withLineFeeds(change.after)];
  const faults = await findSyntaxErrors(change.name, after, deadline);
  const [first] = faults;
  if (!first) return [];
  const oldFaults = await findSyntaxErrors(change.name, before, deadline);
  const runs = listChangedLines(before, after);
  const lines = after.split("\n");
  if (TEMPLATED_LANGUAGES.includes(detectLanguage(change.name))) {
    // A template is not meant to parse until it is filled in.
    const suspects = oldFaults.length > 0 ? lines : runs.flatMap(({ fresh }) => lines.slice(...fresh));
    if (suspects.some((line) => TEMPLATE_TAG.test(line))) return [];
  }

  // In a file that had errors, a change can move them or bring others to light. So there an error counts only if it is
  // at changed lines that had none.
  const cleanRuns = runs.filter(({ old }) => !oldFaults.some((fault) => touches(fault, old)));
  const found = new Map<ChangedLines | undefined, ParseFault>();
  for (const fault of faults) {
    const run = cleanRuns.find(({ fresh }) => touches(fault, fresh));
    const isNew = oldFaults.length > 0 ? run && !isLongerThanItsRun(fault, run) : run || fault === first;
    if (isNew && !found.has(run)) found.set(run, run ? narrowTo(run.fresh, fault) : fault);
  }
  return [...found.values()];
}

/** A parser often notices a fault only on the line after it, or blames the line before. */
function touches({ line, lastLine = line }: ParseFault, [from, to]: LineRange): boolean {
  return line <= to && lastLine >= from - 1;
}

function isLongerThanItsRun({ line, lastLine = line }: ParseFault, { fresh: [from, to] }: ChangedLines): boolean {
  return line < from - 1 && lastLine > to;
}

/** Of the lines that a fault spans, the first changed one is the likeliest to hold it. */
function narrowTo([from]: LineRange, fault: ParseFault): ParseFault {
  return { ...fault, line: Math.min(Math.max(fault.line, from), fault.lastLine ?? fault.line) };
}

function listChangedLines(before: string, after: string): ChangedLines[] {
  const runs: ChangedLines[] = [];
  let [old, fresh] = [0, 0];
  for (const { value, added, removed } of diffByLine(before, after)) {
    const start = runs.at(-1)?.old[1] === old && (added || removed) ? runs.pop() : undefined;
    const [oldFrom, freshFrom] = [start?.old[0] ?? old, start?.fresh[0] ?? fresh];
    const count = splitFileLines(value).length;
    if (!added) old += count;
    if (!removed) fresh += count;
    if (added || removed) runs.push({ old: [oldFrom, old], fresh: [freshFrom, fresh] });
  }
  return runs;
}
