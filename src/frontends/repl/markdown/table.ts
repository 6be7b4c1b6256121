import type { Colors } from "../../terminal/text.ts";
import { inline } from "./inline.ts";
import { paint, type Span, type Style, widthOf, words, wrap } from "./spans.ts";

/** The lines of a table as they were written. */
export type Table = { header: string; divider: string; rows: string[] };

/** A cell's lines, which `<br>` separates. */
type Cell = Span[][];

const GAP = "  ";

/** A column may be squeezed to its longest word, or to this if the word is longer. */
const LONG_WORD = 24;

/** Wrapped prose in a narrower column is hard to read. */
const NARROWEST = 12;

export function startsTable(header: string, divider: string): boolean {
  if (!divider.includes("|")) return false;
  const cells = split(divider);
  return cells.length === split(header).length && cells.every((cell) => /^:?-+:?$/.test(cell));
}

/** Aligned columns where they fit in `width`, and otherwise one record for each row. */
export function tableLines(table: Table, width: number, colors: Colors): string[] {
  const header = cellsOf(table.header, colors, ["bold"]);
  const rows = table.rows.map((row) => cellsOf(row, colors, []));
  const widths = columnWidths([header, ...rows], width);
  if (!widths) return records(header, rows, width, colors);
  const alignments = split(table.divider);
  const body = rows.map((row) => gridRow(row, widths, alignments, colors));
  const spaced = body.some((lines) => lines.length > 1);
  return [
    ...gridRow(header, widths, alignments, colors),
    colors.dim(widths.map((size) => "─".repeat(size)).join(GAP)),
    ...body.flatMap((lines, at) => (spaced && at > 0 ? ["", ...lines] : lines)),
  ];
}

function split(line: string): string[] {
  const cells = [""];
  for (const [token] of line.trim().matchAll(/\\\||`[^`]{1,200}`|[^\\`|]+|./gs)) {
    if (token === "|") cells.push("");
    else cells[cells.length - 1] += token.replaceAll("\\|", "|");
  }
  if (cells[0] === "") cells.shift();
  if (cells.at(-1) === "") cells.pop();
  return cells.map((cell) => cell.trim());
}

function cellsOf(line: string, colors: Colors, base: Style[]): Cell[] {
  return split(line).map((cell) =>
    cell.split(/(?<!`)<br ?\/?>(?!`)/).map((part) => inline(part.replaceAll("\t", " "), colors.isColorSupported, base)),
  );
}

function columnWidths(rows: Cell[][], width: number): number[] | undefined {
  const columns: { size: number; wanted: number }[] = [];
  for (const row of rows) {
    for (const [at, cell] of row.entries()) {
      const column = columns[at] ?? { size: 1, wanted: 1 };
      columns[at] = column;
      for (const line of cell) {
        column.wanted = Math.max(column.wanted, widthOf(line));
        column.size = Math.max(column.size, Math.min(column.wanted, NARROWEST));
        for (const { word } of words(line)) column.size = Math.max(column.size, Math.min(widthOf(word), LONG_WORD));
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

function gridRow(row: Cell[], widths: number[], alignments: string[], colors: Colors): string[] {
  const cells = widths.map((size, at) => (row[at] ?? []).flatMap((line) => wrap(line, size, false)));
  const height = Math.max(...cells.map((lines) => lines.length));
  const lines = Array.from({ length: height }, (_, line) =>
    widths.map((size, at) => aligned(cells[at]?.[line] ?? [], size, alignments[at] ?? "", colors)).join(GAP),
  );
  return lines.map((line) => line.trimEnd()).filter(Boolean);
}

function aligned(spans: Span[], size: number, alignment: string, colors: Colors): string {
  const spare = Math.max(0, size - widthOf(spans));
  const share = alignment.startsWith(":") ? 0.5 : 1;
  const left = alignment.endsWith(":") ? Math.floor(spare * share) : 0;
  return " ".repeat(left) + paint(spans, colors) + " ".repeat(spare - left);
}

function records(header: Cell[], rows: Cell[][], width: number, colors: Colors): string[] {
  const field = (spans: Span[]): string[] =>
    wrap(spans, Math.max(2, width - GAP.length), false).map((line, at) => (at ? GAP : "") + paint(line, colors));
  const joined = (cell: Cell): Span[] => cell.flatMap((line) => [{ text: " ", styles: [] }, ...line]);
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
