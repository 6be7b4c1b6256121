import { plural } from "../../../core/format.ts";
import { printable } from "../../terminal/text.ts";
import { graphemes, lineEnd, lineStart, settle } from "./boundaries.ts";

/** A longer line is wrapped in blocks of this size, so that only the blocks in sight need measuring. */
const BLOCK = 4096;
const MAX_COUNTED = 1024 * 1024;
const TAB = "    ";

interface Cell {
  /** Where its grapheme begins in the text. */
  at: number;
  shown: string;
  width: number;
}

export interface Row {
  start: number;
  end: number;
  cells: Cell[];
}

function harmless(grapheme: string): string {
  if (grapheme === "\t") return TAB;
  if (grapheme === "\n") return "↵";
  const shown = printable(grapheme.toWellFormed());
  return Bun.stringWidth(shown) > 0 ? shown : `\\u${shown.codePointAt(0)?.toString(16).padStart(4, "0")}`;
}

function cellsOf(text: string, offset: number, room: number): Cell[] {
  return Array.from(graphemes(text), ({ segment, index }) => {
    const shown = harmless(segment);
    const width = Bun.stringWidth(shown);
    return width > room ? { at: offset + index, shown: "…", width: 1 } : { at: offset + index, shown, width };
  });
}

function widthOf(cells: Cell[]): number {
  return cells.reduce((sum, cell) => sum + cell.width, 0);
}

export function shownText(cells: Cell[]): string {
  return cells.map((cell) => cell.shown).join("");
}

/** Any text as one harmless row of at most `room` columns. */
export function clip(text: string, room: number): string {
  if (room < 1) return "";
  const cells = cellsOf(text.slice(0, BLOCK), 0, room);
  if (widthOf(cells) <= room) return shownText(cells);
  let used = 0;
  const fitting = cells.filter((cell) => {
    used += cell.width;
    return used < room;
  });
  return `${shownText(fitting)}…`;
}

/** Breaks after a space where there is one. */
function wrap(text: string, start: number, end: number, room: number): Row[] {
  const rows: Row[] = [];
  let row: Row = { start, end, cells: [] };
  let used = 0;
  for (const cell of cellsOf(text.slice(start, end), start, room)) {
    while (used + cell.width > room) {
      const carried = row.cells.splice(row.cells.findLastIndex(({ shown }) => shown === " ") + 1 || row.cells.length);
      const at = (carried[0] ?? cell).at;
      rows.push({ ...row, end: at });
      row = { start: at, end, cells: carried };
      used = widthOf(carried);
    }
    row.cells.push(cell);
    used += cell.width;
  }
  return [...rows, row];
}

/** The rows of the block in which a cursor at `at` is drawn. */
function blockAt(text: string, at: number, room: number): Row[] {
  const [start, end] = [lineStart(text, at), lineEnd(text, at)];
  const edge = (block: number): number => (block === 0 ? start : settle(text, Math.min(start + block * BLOCK, end)));
  let block = Math.floor((at - start) / BLOCK);
  while (block > 0 && (edge(block) > at || edge(block) === end)) block--;
  return wrap(text, edge(block), edge(block + 1), room);
}

/** The cursor's row, at `index`, with at least `reach` rows to each side where the text has them. */
export function rowsAround(text: string, cursor: number, room: number, reach: number): { rows: Row[]; index: number } {
  const rows = blockAt(text, cursor, room);
  let index = rows.findLastIndex((row) => row.start <= cursor);
  while (index < reach && rows[0]?.start) {
    const above = blockAt(text, rows[0].start - 1, room);
    rows.unshift(...above);
    index += above.length;
  }
  for (let last = rows.at(-1); last && last.end < text.length && rows.length <= index + reach; last = rows.at(-1)) {
    rows.push(...blockAt(text, text[last.end] === "\n" ? last.end + 1 : last.end, room));
  }
  return { rows, index };
}

export function columnOf(row: Row | undefined, cursor: number): number {
  return widthOf(row?.cells.filter((cell) => cell.at < cursor) ?? []);
}

export function positionAt(text: string, row: Row, column: number): number {
  let used = 0;
  for (const cell of row.cells) {
    used += cell.width;
    if (used > column) return cell.at;
  }
  // The end of a wrapped row is the start of the next.
  return row.end === lineEnd(text, row.end) ? row.end : (row.cells.at(-1)?.at ?? row.start);
}

/** How much of the text lies outside the rows in sight. */
export function hiddenNote(text: string, rows: Row[]): string {
  const above = text.slice(0, rows[0]?.start);
  const below = text.slice(rows.at(-1)?.end);
  return [above && `↑ ${amount(above)}`, below && `↓ ${amount(below)}`].filter(Boolean).join("  ");
}

function amount(hidden: string): string {
  const lines = hidden.length > MAX_COUNTED ? 0 : hidden.split("\n").length - 1;
  return lines > 0 ? plural(lines, "more line") : plural(hidden.length, "more character");
}
