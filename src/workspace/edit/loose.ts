import { indentOf, lineIndexes, positionsOf, squeezed } from "./lines.ts";

/** The first line of each place where `wanted` stands in `lines` when whitespace does not count. */
export function findLoosely(lines: string[], wanted: string[]): number[] {
  const enclose = (some: string[]): string => `\n${some.map(squeezed).join("\n")}\n`;
  const haystack = enclose(lines);
  return lineIndexes(haystack, positionsOf(haystack, enclose(wanted)));
}

/**
 * `replacement` in the file's own whitespace, learnt from how `found` differs from `wanted`. Undefined if that would
 * take a guess, since a wrong indent changes the meaning of Python, YAML and Makefiles.
 */
export function inFileWhitespace(replacement: string[], wanted: string[], found: string[]): string[] | undefined {
  const keptLines = new Map<string, string>();
  const indents = new Map<string, string>();
  for (const [index, line] of wanted.entries()) {
    const real = found[index] ?? "";
    if (line.trim() === "") continue;
    if ((indents.get(indentOf(line)) ?? indentOf(real)) !== indentOf(real)) return undefined;
    // Spaces inside a string are content, which a changed line would lose.
    if (line.trim() !== real.trim() && /["'`]/.test(real) && !replacement.includes(line)) return undefined;
    indents.set(indentOf(line), indentOf(real));
    keptLines.set(line, real);
  }

  const lines: string[] = [];
  for (const line of replacement) {
    const indent = line.trim() === "" ? "" : translate(indentOf(line), indents);
    if (indent === undefined) return undefined;
    lines.push(keptLines.get(line) ?? indent + line.trimStart());
  }
  return lines;
}

/** An indent that the old text did not have is placed on the line through those that it had. */
function translate(indent: string, indents: Map<string, string>): string | undefined {
  const pairs = [...indents].sort(([a], [b]) => a.length - b.length);
  if (indents.has(indent)) return indents.get(indent);
  if (pairs.every(([written, real]) => written === real)) return indent;

  const [written = "", real = ""] = pairs.at(-1) ?? [];
  const unit = real[0] ?? written[0] ?? " ";
  const changesUnit = written !== "" && written[0] !== unit;
  const origin = changesUnit ? ["", ""] : [`${written} `, `${real} `];
  const [otherWritten = "", otherReal = ""] = pairs.at(-2) ?? origin;
  const slope = (real.length - otherReal.length) / (written.length - otherWritten.length);
  const length = real.length + (indent.length - written.length) * slope;

  const isMixed = (text: string): boolean => text.includes(" ") && text.includes("\t");
  if (!Number.isInteger(length) || length < 0 || slope <= 0 || isMixed(real) || isMixed(written + indent)) {
    return undefined;
  }
  // With nothing to show how many spaces make a tab, spaces cannot be turned into tabs.
  return written === "" && indent[0] !== unit ? undefined : unit.repeat(length);
}
