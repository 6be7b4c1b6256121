import type { Colors } from "../../terminal/text.ts";
import { closes, codeIn, type Fence, openingFence } from "./fence.ts";
import { type Highlight, highlighter } from "./highlight.ts";
import { isHeading, type Line, parseLine, proseLines, shownMargin } from "./prose.ts";
import { startsTable, type Table, tableLines } from "./table.ts";

/** A header may be repeated for every row, so a longer line is prose. It is also what a preview reads of a row. */
const LONGEST_HEADER = 2000;

/** Turns whole lines of Markdown into lines for the terminal, and knows which block is open. */
export class Blocks {
  readonly #colors: Colors;
  readonly #width: () => number;
  #ready: string[] = [];
  #started = false;
  /** Blank lines wait for something to follow them. */
  #blanks: string[] = [];
  #inList = false;
  #inIndentedCode = false;
  #code: { fence: Fence; highlight: Highlight } | undefined;
  /** A line with a bar in it, which the next line may make the header of a table. */
  #held: Line | undefined;
  #table: (Table & { margin: string }) | undefined;

  constructor(colors: Colors, width: () => number) {
    this.#colors = colors;
    this.#width = width;
  }

  get inTable(): boolean {
    return this.#table !== undefined;
  }

  add(source: string): void {
    if (this.#addCode(source)) return;
    const line = parseLine(source);
    if (this.#addTableLine(line)) return;
    this.flush();
    if (!line.text && !line.margin.includes(">")) this.#blanks = [""];
    else this.#addText(source, line);
  }

  /** Gives up waiting for more of a table. */
  flush(): void {
    if (this.#held) this.#emit(this.#prose(this.#held));
    if (this.#table) this.#emit(this.#tableLines(this.#table, this.#table.margin));
    this.#held = undefined;
    this.#table = undefined;
  }

  take(): string[] {
    return this.#ready.splice(0);
  }

  /** What is held back, and then the `unfinished` line. Of a table, it shows the last `maxRows` rows. */
  draft(unfinished: string, maxRows: number): string[] {
    const lines = [...this.#heldLines(maxRows), ...this.#unfinishedLines(unfinished)];
    return lines.length > 0 && this.#started ? [...this.#blanks.slice(-maxRows), ...lines] : lines;
  }

  #heldLines(maxRows: number): string[] {
    if (!this.#table) return this.#held ? this.#prose(this.#held) : [];
    const rows = this.#table.rows.slice(-maxRows).map((row) => row.slice(0, LONGEST_HEADER));
    return this.#tableLines({ ...this.#table, rows }, this.#table.margin);
  }

  #unfinishedLines(source: string): string[] {
    if (!source.trim()) return [];
    if (this.#code) return [codeIn(this.#code.fence, source) ?? source];
    return this.#prose(parseLine(source));
  }

  #addCode(source: string): boolean {
    if (!this.#code) return false;
    const { fence, highlight } = this.#code;
    const code = codeIn(fence, source);
    if (code === undefined || closes(fence, code)) {
      this.#code = undefined;
      this.#emit([this.#colors.dim(fence.marks)]);
    } else if (code.trim()) this.#emit([highlight(code)]);
    else {
      highlight(code);
      this.#blanks.push(code);
    }
    return code !== undefined;
  }

  #addTableLine(line: Line): boolean {
    if (this.#table && mayBeRow(line)) {
      this.#table.rows.push(line.text);
      return true;
    }
    if (!this.#held || line.text.length > LONGEST_HEADER) return false;
    const divider = line.marker + line.text;
    if (!startsTable(this.#held.text, divider)) return false;
    this.#table = { margin: this.#held.margin, header: this.#held.text, divider, rows: [] };
    this.#held = undefined;
    return true;
  }

  #addText(source: string, line: Line): void {
    const fence = openingFence(line);
    const mayBeCode = this.#inIndentedCode || (!this.#inList && (this.#blanks.length > 0 || !this.#started));
    const isCode = mayBeCode && /^(?: {4}|\t)/.test(source);
    this.#inIndentedCode = isCode && (this.#inIndentedCode || !(fence || line.marker));
    if (this.#inIndentedCode) {
      this.#emit([source]);
      return;
    }
    if (line.marker || !line.margin) this.#inList = Boolean(line.marker);
    if (isHeading(line) && !line.margin) this.#blanks = [""];
    if (fence) this.#openCode(fence, line);
    else if (mayBeRow(line) && line.text.length <= LONGEST_HEADER) this.#held = line;
    else this.#emit(this.#prose(line));
  }

  #openCode(fence: Fence, line: Line): void {
    this.#code = { fence, highlight: highlighter(fence.language, this.#colors) };
    this.#emit([this.#colors.dim(line.marker + line.text)]);
  }

  #prose(line: Line): string[] {
    return proseLines(line, this.#width(), this.#colors);
  }

  #tableLines(table: Table, margin: string): string[] {
    const shown = shownMargin(margin, this.#width(), this.#colors);
    const lines = tableLines(table, this.#width() - Bun.stringWidth(shown), this.#colors);
    return lines.map((line) => (shown + line).trimEnd());
  }

  #emit(lines: string[]): void {
    for (const line of lines) {
      if (!line) {
        this.#blanks = [""];
        continue;
      }
      if (this.#started) for (const blank of this.#blanks) this.#ready.push(blank);
      this.#ready.push(line);
      this.#blanks = [];
      this.#started = true;
    }
  }
}

function mayBeRow(line: Line): boolean {
  return line.text.includes("|") && !line.marker && !isHeading(line) && !openingFence(line);
}
