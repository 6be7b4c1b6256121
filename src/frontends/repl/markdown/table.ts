// This file lays out a Markdown table to fit the terminal.
import type { Colors } from "../../terminal/output.ts";
import {
  measureSpans,
  paintSpans,
  parseInline,
  type SpanStyle,
  type StyledSpan,
  splitSpansIntoWords,
  wrapSpans,
} from "./inline.ts";

/** A table is kept as the lines that were written. */
export type MarkdownTable = { header: string; divider: string; rows: string[] };

/** A cell is a list of lines, which `<br>` separates. */
type Cell = StyledSpan[][];

const GAP = "  ";

/** A column may be squeezed to its longest word, or to this if the word is longer. */
const LONG_WORD = 24;

/** Wrapped prose in a narrower column is hard to read. */
const MIN_COLUMN_WIDTH = 12;

export function isTableStart(header: string, divider: string): boolean {
  if (!divider.includes("|")) return false;
  const cells = splitCells(divider);
  return cells.length === splitCells(header).length && cells.every((cell) => /^:?-+:?$/.test(cell));
}

/** Renders aligned columns where they fit in `width`, and otherwise one record for each row. */
export function renderTable(table: MarkdownTable, width: number, colors: Colors): string[] {
  const header = parseCells(table.header, colors, ["bold"]);
  const rows = table.rows.map((row) => parseCells(row, colors, []));
  const widths = fitColumns([header, ...rows], width);
  if (!widths) return renderRecords(header, rows, width, colors);
  const alignments = splitCells(table.divider);
  const body = rows.map((row) => renderGridRow(row, widths, alignments, colors));
  const spaced = body.some((lines) => lines.length > 1);
  return [
    ...renderGridRow(header, widths, alignments, colors),
    colors.dim(widths.map((size) => "─".repeat(size)).join(GAP)),
    ...body.flatMap((lines, at) => (spaced && at > 0 ? ["", ...lines] : lines)),
  ];
}

function splitCells(line: string): string[] {
  const cells = [""];
  for (const [token] of line.trim().matchAll(/\\\||`[^`]{1,200}`|[^\\`|]+|./gs)) {
    if (token === "|") cells.push("");
    else cells[cells.length - 1] += token.replaceAll("\\|", "|");
  }
  if (cells[0] === "") cells.shift();
  if (cells.at(-1) === "") cells.pop();
  return cells.map((cell) => cell.trim());
}

function parseCells(line: string, colors: Colors, base: SpanStyle[]): Cell[] {
  return splitCells(line).map((cell) =>
    cell
      .split(/(?<!`)<br ?\/?>(?!`)/)
      .map((part) => parseInline(part.replaceAll("\t", " "), colors.isColorSupported, base)),
  );
}

function fitColumns(rows: Cell[][], width: number): number[] | undefined {
  const columns: { size: number; wanted: number }[] = [];
  for (const row of rows) {
    for (const [at, cell] of row.entries()) {
      const column = columns[at] ?? { size: 1, wanted: 1 };
      columns[at] = column;
      for (const line of cell) {
        column.wanted = Math.max(column.wanted, measureSpans(line));
        column.size = Math.max(column.size, Math.min(column.wanted, MIN_COLUMN_WIDTH));
        for (const { word } of splitSpansIntoWords(line))
          column.size = Math.max(column.size, Math.min(measureSpans(word), LONG_WORD));
      }
    }
  }
  let spare = columns.reduce((left, column) => left - column.size - GAP.length, width + GAP.length);
  if (spare < 0) return undefined;
  for (; spare > 0; spare--) {
    const [narrowest] = columns.filter((column) => column.size < column.wanted).sort((a, b) => a.size - b.size);
    if (!narrowest) break;
    narrowest.size++;
  }
  return columns.map((column) => column.size);
}

function renderGridRow(row: Cell[], widths: number[], alignments: string[], colors: Colors): string[] {
  const cells = widths.map((size, at) => (row[at] ?? []).flatMap((line) => wrapSpans(line, size, false)));
  const height = Math.max(...cells.map((lines) => lines.length));
  const lines = Array.from({ length: height }, (_, line) =>
    widths.map((size, at) => align(cells[at]?.[line] ?? [], size, alignments[at] ?? "", colors)).join(GAP),
  );
  return lines.map((line) => line.trimEnd()).filter(Boolean);
}

function align(spans: StyledSpan[], size: number, alignment: string, colors: Colors): string {
  const spare = Math.max(0, size - measureSpans(spans));
  const share = alignment.startsWith(":") ? 0.5 : 1;
  const left = alignment.endsWith(":") ? Math.floor(spare * share) : 0;
  return " ".repeat(left) + paintSpans(spans, colors) + " ".repeat(spare - left);
}

function renderRecords(header: Cell[], rows: Cell[][], width: number, colors: Colors): string[] {
  const field = (spans: StyledSpan[]): string[] =>
    wrapSpans(spans, Math.max(2, width - GAP.length), false).map(
      (line, at) => (at ? GAP : "") + paintSpans(line, colors),
    );
  const joined = (cell: Cell): StyledSpan[] => cell.flatMap((line) => [{ text: " ", styles: [] }, ...line]);
  if (rows.length === 0) return header.flatMap((cell) => field(joined(cell)));
  return rows.flatMap((row, number) => {
    const fields = Array.from({ length: Math.max(row.length, number ? 0 : header.length) }, (_, at) => {
      const name = header[at] ?? [];
      const label = name.flat().length > 0 ? [...joined(name), { text: ":", styles: [] }] : [];
      return field([...label, ...joined(row[at] ?? [])]);
    });
    return [...(number ? [""] : []), ...fields.flat().filter(Boolean)];
  });
}
