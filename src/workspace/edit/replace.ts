// Replaces a string in a file's text, or the whole of that text, as the edit and write tools do.
import { Problem } from "../../core/errors.ts";
import { MASK_SHAPE, type Mask } from "../../core/mask.ts";
import { findPositions, toLineIndexes, withLineFeeds } from "../lines.ts";
import { type FileText, UNKNOWN_ENCODING } from "../text.ts";
import { findLoosely, formatCandidates, formatLineRange, formatNearestLines, reindent } from "./match.ts";
import { findOpaqueRuns, restoreOpaqueRuns, splice, type TextSpan } from "./splice.ts";

const MAX_RESULT_LENGTH = 64 * 1024 * 1024;

export interface StringEdit {
  old_string: string;
  new_string: string;
  replace_all?: boolean;
}

export interface StringEditResult {
  file: FileText;
  replacements: number;
  /** The old text was found only when whitespace was ignored. */
  loose: boolean;
}

/** Matches exactly, then ignoring whitespace, and never by similarity. `mask` guards the lines that a miss shows. */
export function applyEdit(file: FileText, edit: StringEdit, mask: Pick<Mask, "text">): StringEditResult {
  const plain = withLineFeeds(file.shown);
  const texts = [edit.old_string, edit.new_string].map((text) => stripBom(text).replaceAll("\r\n", "\n"));
  const [before = "", after = ""] = unmask(texts, plain, mask);
  if (before === "") throw new Problem("old_string is empty. Give the text to replace, or use write for a new file.");
  if (before === after) {
    throw new Problem("old_string and new_string are the same, line ends aside. Give the text that you want there.");
  }

  const starts = findPositions(plain, before, edit.replace_all ? before.length : 1);
  if (!edit.replace_all)
    requireOneMatch(plain, toLineIndexes(plain, starts), before.replace(/\n$/, "").split("\n").length, mask);
  const exact = starts.map((start) => ({ start, end: start + before.length, text: after }));
  const spans =
    exact.length > 0 ? exact : findLooseSpans(plain, { ...edit, old_string: before, new_string: after }, mask);
  if (plain.length + spans.length * (after.length - before.length) > MAX_RESULT_LENGTH) {
    throw new Problem("The result would pass the limit of 64 MiB. Make old_string more specific.");
  }
  return { file: splice(file, spans), replacements: spans.length, loose: exact.length === 0 };
}

/** Gives a file wholly new content in its own encoding. It keeps its line ends, unless the content spells out CRs. */
export function rewriteText(file: FileText, content: string): FileText {
  const text = stripBom(content);
  if (!text.includes("\r")) return splice(file, [{ start: 0, end: withLineFeeds(file.shown).length, text }]);
  const exact =
    file.encoding === UNKNOWN_ENCODING ? restoreOpaqueRuns(text, findOpaqueRuns(file.shown, file.exact)) : text;
  return { ...file, exact, shown: text };
}

/** The model copies a secret as its mask. Where the old text fits the file that way, both texts get the true values. */
function unmask([before = "", after = ""]: string[], plain: string, mask: Pick<Mask, "text">): string[] {
  const masks = before.match(MASK_SHAPE);
  if (!masks || plain.includes(before)) return [before, after];
  const pattern = new RegExp(before.split(MASK_SHAPE).map(RegExp.escape).join("(\\S+)"), "g");
  const fits = (match: string[]): boolean => masks.every((each, index) => mask.text(match[index + 1] ?? "") === each);
  const [match, other] = plain.matchAll(pattern).filter(fits);
  if (!match || other) {
    throw new Problem(`old_string holds ${masks[0]}, and does not fit one place. Copy whole lines, or edit around it.`);
  }
  const values = Map.groupBy(match.slice(1), (value) => mask.text(value));
  return [match[0], after.replace(MASK_SHAPE, (each) => values.get(each)?.shift() ?? each)];
}

function stripBom(text: string): string {
  return text.replace(/^\ufeff/, "");
}

function requireOneMatch(plain: string, matchedLines: number[], length: number, mask: Pick<Mask, "text">): void {
  if (matchedLines.length <= 1) return;
  const first = matchedLines.slice(0, 10).map((line) => line + 1);
  throw new Problem(
    `old_string matches ${matchedLines.length} places, at lines ${first.join(", ")}${matchedLines[10] ? ", …" : ""}. ` +
      "Add neighbouring lines to make it unique, or set replace_all.\n" +
      formatCandidates(plain.split("\n").map(mask.text), matchedLines, length),
  );
}

function findLooseSpans(plain: string, edit: StringEdit, mask: Pick<Mask, "text">): TextSpan[] {
  const lines = plain.split("\n");
  const { wanted, replacement } = splitEdit(edit);
  const firstLines = wanted.some((line) => line.trim()) ? findLoosely(lines, wanted) : [];
  if (firstLines.length === 0) throw explainMiss(mask.text(plain), edit, wanted);
  if (!edit.replace_all) requireOneMatch(plain, firstLines, wanted.length, mask);

  const lineStarts = [0, ...findPositions(plain, "\n").map((position) => position + 1)];
  const spans: TextSpan[] = [];
  for (const first of firstLines) {
    const start = lineStarts[first] ?? 0;
    if (start < (spans.at(-1)?.end ?? 0)) continue;
    const found = lines.slice(first, first + wanted.length);
    const fitted = reindent(replacement, wanted, found);
    if (!fitted) {
      throw new Problem(
        "old_string differs from the file in its tabs or spaces, and it is not clear how to space new_string. " +
          `Copy these lines exactly:\n${formatLineRange(mask.text(plain).split("\n"), first, wanted.length)}`,
      );
    }
    // Lines that are deleted take their line end with them.
    const end = Math.min(plain.length, start + found.join("\n").length + (fitted.length === 0 ? 1 : 0));
    spans.push({ start, end, text: fitted.join("\n") });
  }
  return spans;
}

/** Splits both texts into lines, without the line ends that they share at either edge. */
function splitEdit(edit: StringEdit): { wanted: string[]; replacement: string[] } {
  const wanted = edit.old_string.split("\n");
  const replacement = edit.new_string.split("\n");
  while (wanted.length > 1 && wanted.at(-1)?.trim() === "" && replacement.at(-1)?.trim() === "") {
    wanted.pop();
    replacement.pop();
  }
  while (wanted.length > 1 && wanted[0]?.trim() === "" && replacement[0]?.trim() === "") {
    wanted.shift();
    replacement.shift();
  }
  return { wanted, replacement };
}

function explainMiss(plain: string, edit: StringEdit, wanted: string[]): Problem {
  const advice = ["old_string was not found, so nothing changed."];
  if (/^\d+\|/.test(edit.old_string)) advice.push("Leave out the line numbers that view adds.");
  if (edit.new_string.trim().length > 10 && plain.includes(edit.new_string)) {
    advice.push("new_string is in the file already, so this edit may have been made.");
  }
  const closest = formatNearestLines(plain.split("\n"), wanted);
  advice.push(closest ? `Copy the text exactly. The nearest lines:\n${closest}` : "View the file, then copy its text.");
  return new Problem(advice.join(" "));
}
