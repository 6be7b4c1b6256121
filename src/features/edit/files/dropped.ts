// A model that rewrites a long file is tempted to put a comment in the place of the lines that it leaves alone.
import { Problem } from "../../../core/errors.ts";
import { plural, shorten } from "../../../core/format.ts";
import { countChanges, lineRuns } from "../../../workspace/diff.ts";
import { linesOf } from "../../../workspace/edit/lines.ts";

/** A loss of this many lines, if they are most of the file, is spelt out whatever stands in their place. */
const MANY_LINES = 20;
const MOST_RANGES = 5;

const COMMENT = /^(?:\/\/+|\{?\/\*+|#+|<!--|--|;+|%+|\(\*|'|"""|rem\b)\s*(.*?)\s*(?:\*+\/\}?|-->|\*\)|""")?$/i;
const ASIDE = /^[[(<]?(?:\.{3}|…)\s|^[[(]\w+ [\w\s.…]+[\])]$/;
const ELLIPSIS = /^[[(<]?(?:\.{3}|…)|(?:\.{3}|…)[\])>]?$/;
const OLD_TEXT =
  /\b(?:rest|remain\w*|existing|unchanged|same|previous|original|other|omitted|before|more|etc)\b|^[\s.…]+$|省略|不变|其余/i;
const SAYS_SO = new RegExp(
  [
    String.raw`^\W*(?:the |all )?(?:rest|remainder) of (?:the |your )?\w+\W*$`,
    String.raw`^\W*(?:the |all |keep )?(?:rest|remainder|remaining|existing|previous|original|other|everything else)\b[\w\s]{0,40}\b(?:unchanged|same|omitted|here|as before|as is)\W*$`,
    String.raw`^\W*(?:unchanged|same as before|no changes (?:below|above|here))\W*$`,
    String.raw`\b(?:omitted|truncated) for brevity\b`,
  ].join("|"),
  "i",
);

function isPlaceholder(line: string): boolean {
  const words = line.length > 160 ? undefined : (COMMENT.exec(line)?.[1] ?? (ASIDE.test(line) ? line : undefined));
  return words !== undefined && ((ELLIPSIS.test(words) && OLD_TEXT.test(words)) || SAYS_SO.test(words));
}

/** An edit spells out what it removes, and may be meant to shorten an example, so it is made and remarked on. */
export function remarkOnPlaceholder(hunks: string): string[] {
  const { added, removed } = countChanges(hunks);
  const lines = removed > added ? (hunks.match(/(?<=^\+).*/gm) ?? []) : [];
  const placeholder = lines.map((line) => line.trim()).find(isPlaceholder);
  if (!placeholder) return [];
  const loss = `dropped ${plural(removed, "line")}, and wrote the placeholder "${shorten(placeholder, 80)}" as it is`;
  return [`This ${loss}. If any should have stayed, put them back.`];
}

/** Refuses new content that has a placeholder where old lines were. Otherwise it returns a remark on any large loss. */
export function checkDropped(name: string, before: string, after: string): string[] {
  const [oldLines, newLines] = [linesOf(before), linesOf(after)];
  const ranges: [number, number][] = [];
  const added: string[] = [];
  let line = 1;
  const runs = lineRuns(`${oldLines.join("\n")}\n`, `${newLines.join("\n")}\n`);
  for (const [index, run] of runs.entries()) {
    const lines = linesOf(run.value);
    // In a file that does not shrink, a comment can stand only for the lines that it replaces.
    const mayStandIn = newLines.length < oldLines.length || runs[index - 1]?.removed || runs[index + 1]?.removed;
    if (run.added && mayStandIn) for (const each of lines) added.push(each.trim());
    if (!run.added) line += lines.length;
    if (run.removed) ranges.push([line - lines.length, line - 1]);
  }
  const count = ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const listed = ranges.slice(0, MOST_RANGES).map(([first, last]) => (first === last ? first : `${first}-${last}`));
  const loss = `${plural(count, "line")} of ${oldLines.length} (${listed.join(", ")}${ranges[MOST_RANGES] ? ", …" : ""})`;

  const known = new Set(oldLines.map((each) => each.trim()));
  const placeholder = count > 1 && added.find((each) => !known.has(each) && isPlaceholder(each));
  if (placeholder) {
    throw new Problem(
      `Nothing was written: "${shorten(placeholder, 80)}" is a placeholder, and ${name} would have dropped ${loss}. ` +
        "Write every line that should stay, or use edit to change a part.",
    );
  }
  const isLarge = oldLines.length - newLines.length >= Math.max(MANY_LINES, oldLines.length / 2);
  return isLarge ? [`This dropped ${loss}. If any should have stayed, put them back.`] : [];
}
