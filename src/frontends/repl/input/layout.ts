// This file wraps the draft into rows, and maps between positions in the text and columns on the screen.
import { plural } from "../../../core/format.ts";
import { toPrintable } from "../../terminal/output.ts";
import { findLineEnd, findLineStart, snapToGrapheme, splitGraphemes } from "./draft.ts";

/** A longer line is wrapped in blocks of this size, so that only the blocks in sight need measuring. */
const BLOCK = 4096;
const MAX_COUNTED = 1024 * 1024;
const TAB = "    ";

interface Cell {
  /** The cell's grapheme begins at this position in the text. */
  at: number;
  shown: string;
  width: number;
}

interface LayoutRow {
  start: number;
  end: number;
  cells: Cell[];
}

function toDisplayText(grapheme: string): string {
  if (grapheme === "\t") return TAB;
  if (grapheme === "\n") return "↵";
  const shown = toPrintable(grapheme.toWellFormed());
  return Bun.stringWidth(shown) > 0 ? shown : `\\u${shown.codePointAt(0)?.toString(16).padStart(4, "0")}`;
}

function toCells(text: string, offset: number, maxWidth: number): Cell[] {
  return Array.from(splitGraphemes(text), ({ segment, index }) => {
    const shown = toDisplayText(segment);
    const width = Bun.stringWidth(shown);
    return width > maxWidth ? { at: offset + index, shown: "…", width: 1 } : { at: offset + index, shown, width };
  });
}

function measureCells(cells: Cell[]): number {
  return cells.reduce((sum, cell) => sum + cell.width, 0);
}

export function joinCells(cells: Cell[]): string {
  return cells.map((cell) => cell.shown).join("");
}

/** Renders any text as one harmless row of at most `maxWidth` columns. */
export function clipRow(text: string, maxWidth: number): string {
  if (maxWidth < 1) return "";
  const cells = toCells(text.slice(0, BLOCK), 0, maxWidth);
  if (measureCells(cells) <= maxWidth) return joinCells(cells);
  let used = 0;
  const fitting = cells.filter((cell) => {
    used += cell.width;
    return used < maxWidth;
  });
  return `${joinCells(fitting)}…`;
}

/** Wraps part of a line into rows, breaking after a space where there is one. */
function wrap(text: string, start: number, end: number, maxWidth: number): LayoutRow[] {
  const rows: LayoutRow[] = [];
  let row: LayoutRow = { start, end, cells: [] };
  let used = 0;
  for (const cell of toCells(text.slice(start, end), start, maxWidth)) {
    while (used + cell.width > maxWidth) {
      const carried = row.cells.splice(row.cells.findLastIndex(({ shown }) => shown === " ") + 1 || row.cells.length);
      const at = (carried[0] ?? cell).at;
      rows.push({ ...row, end: at });
      row = { start: at, end, cells: carried };
      used = measureCells(carried);
    }
    row.cells.push(cell);
    used += cell.width;
  }
  return [...rows, row];
}

/** Wraps the block in which a cursor at `at` is drawn. */
function wrapBlockAt(text: string, at: number, maxWidth: number): LayoutRow[] {
  const [start, end] = [findLineStart(text, at), findLineEnd(text, at)];
  const edge = (block: number): number =>
    block === 0 ? start : snapToGrapheme(text, Math.min(start + block * BLOCK, end));
  let block = Math.floor((at - start) / BLOCK);
  while (block > 0 && (edge(block) > at || edge(block) === end)) block--;
  return wrap(text, edge(block), edge(block + 1), maxWidth);
}

/** Returns the cursor's row, at `index`, with at least `reach` rows to each side where the text has them. */
export function wrapAroundCursor(
  text: string,
  cursor: number,
  maxWidth: number,
  reach: number,
): { rows: LayoutRow[]; index: number } {
  const rows = wrapBlockAt(text, cursor, maxWidth);
  let index = rows.findLastIndex((row) => row.start <= cursor);
  while (index < reach && rows[0]?.start) {
    const above = wrapBlockAt(text, rows[0].start - 1, maxWidth);
    rows.unshift(...above);
    index += above.length;
  }
  for (let last = rows.at(-1); last && last.end < text.length && rows.length <= index + reach; last = rows.at(-1)) {
    rows.push(...wrapBlockAt(text, text[last.end] === "\n" ? last.end + 1 : last.end, maxWidth));
  }
  return { rows, index };
}

export function findColumn(row: LayoutRow | undefined, cursor: number): number {
  return measureCells(row?.cells.filter((cell) => cell.at < cursor) ?? []);
}

export function findPosition(text: string, row: LayoutRow, column: number): number {
  let used = 0;
  for (const cell of row.cells) {
    used += cell.width;
    if (used > column) return cell.at;
  }
  // The end of a wrapped row is the start of the next.
  return row.end === findLineEnd(text, row.end) ? row.end : (row.cells.at(-1)?.at ?? row.start);
}

/** Says how much of the text lies outside the visible rows. */
export function describeHidden(text: string, rows: LayoutRow[]): string {
  const above = text.slice(0, rows[0]?.start);
  const below = text.slice(rows.at(-1)?.end);
  return [above && `↑ ${formatAmount(above)}`, below && `↓ ${formatAmount(below)}`].filter(Boolean).join("  ");
}

function formatAmount(hidden: string): string {
  const lines = hidden.length > MAX_COUNTED ? 0 : hidden.split("\n").length - 1;
  return lines > 0 ? plural(lines, "more line") : plural(hidden.length, "more character");
}
