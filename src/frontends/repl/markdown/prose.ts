import type { Colors } from "../../terminal/text.ts";
import { inline } from "./inline.ts";
import { paint, type Span, type Style, wrap } from "./spans.ts";

/** A line, taken apart: the quote marks and spaces in front, the marker of a list item, and the rest. */
export type Line = { margin: string; marker: string; text: string };

const MARGIN = /^(?:[ \t]*>(?![=>]\S|=) ?){0,8}[ \t]*/;
const MARKER = /^(?:[-*+]|\d{1,9}[.)])[ \t]+(?:\[[ xX]\] +)?(?=\S)/;
const HEADING = /^(#{1,6})[ \t]+(?=\S)/;
const TASK_BOXES: Record<string, string> = { "[ ]": "☐", "[x]": "☑", "[X]": "☑" };

export function parseLine(source: string): Line {
  const margin = MARGIN.exec(source)?.[0] ?? "";
  const rest = source.slice(margin.length).trimEnd();
  const marker = isRule(rest) ? "" : (MARKER.exec(rest)?.[0] ?? "");
  return { margin, marker, text: rest.slice(marker.length) };
}

export function isHeading(line: Line): boolean {
  return !line.marker && HEADING.test(line.text);
}

function isRule(text: string): boolean {
  return /^(?:-{3,}|\*{3,}|_{3,})$/.test(text.replaceAll(" ", ""));
}

/** The margin as it is shown. However deep the nesting, half of the width is left for text. */
export function shownMargin(margin: string, width: number, colors: Colors): string {
  const spaces = margin.replaceAll("\t", "    ").slice(0, width >> 1);
  return colors.isColorSupported ? spaces.replaceAll(">", colors.dim("│")) : spaces;
}

export function proseLines(line: Line, width: number, colors: Colors): string[] {
  const margin = shownMargin(line.margin, width, colors);
  const marker = shownMarker(line, colors);
  const hang = " ".repeat(Bun.stringWidth(marker));
  const room = Math.max(2, width - Bun.stringWidth(margin) - hang.length);
  if (!marker && isRule(line.text)) return [margin + colors.dim("─".repeat(room))];
  return wrap(spansOf(line.text, colors.isColorSupported), room, true).map((row, at) =>
    (margin + (at ? hang : marker) + paint(row, colors)).trimEnd(),
  );
}

function shownMarker({ marker, margin }: Line, colors: Colors): string {
  const written = marker.replace(/[ \t]+/g, " ");
  if (!colors.isColorSupported) return written;
  const boxed = written.replace(/(?:[-*+] )?(\[.\])/, (_, box: string) => TASK_BOXES[box] ?? box);
  // A plus may be a sign or a line of a diff, so it stays.
  return boxed.replace(/^[-*]/, /(?: {2}|\t)$/.test(margin) ? "◦" : "•");
}

function spansOf(text: string, styled: boolean): Span[] {
  const [opening, hashes] = HEADING.exec(text) ?? [];
  if (!styled || !opening || !hashes) return inline(text, styled);
  const styles: Style[] = hashes.length <= 2 ? ["bold", "magenta"] : ["bold"];
  return inline(text.slice(opening.length), styled, hashes.length === 1 ? [...styles, "underline"] : styles);
}
