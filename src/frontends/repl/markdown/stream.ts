import { type Colors, printable } from "../../terminal/text.ts";
import { Blocks } from "./blocks.ts";

/** A preview reads between one and two times this much of the end of a longer line. */
const TAIL = 2048;

/** Where a preview is costly, it is redone only after this many more characters. */
const STRIDE = 256;

/** Renders one reply as it arrives. The lines that it gives do not depend on how the text was cut up. */
export class MarkdownStream {
  readonly #width: () => number;
  readonly #blocks: Blocks;
  /** The unfinished line is in two parts, so that a preview never has to read all of a huge one. */
  #head = "";
  #tail = "";
  #lines = 0;
  #previewed = { key: "", rows: [] as string[] };

  constructor(colors: Colors, columns: () => number) {
    this.#width = () => Math.max(2, columns() - 1);
    this.#blocks = new Blocks(colors, this.#width);
  }

  /** Lines that are now final. Each is printed once, and never redrawn. */
  push(text: string): string[] {
    for (const [at, part] of text.split("\n").entries()) {
      if (at > 0) this.#endLine();
      this.#tail += part;
    }
    if (this.#tail.length > 2 * TAIL) {
      this.#head += this.#tail.slice(0, -TAIL);
      this.#tail = this.#tail.slice(-TAIL);
    }
    return this.#blocks.take();
  }

  /** What is not final yet, as rows narrower than the columns: at most `maxRows`, the last ones. */
  preview(maxRows: number): string[] {
    if (maxRows < 1) return [];
    // A table grows by whole rows, so that its columns do not shift with every letter.
    const unfinished = this.#blocks.inTable && /^[\s>]*\|/.test(this.#tail) ? "" : this.#tail;
    const progress = this.#head ? Math.floor((this.#head.length + unfinished.length) / STRIDE) : unfinished.length;
    const width = this.#width();
    const key = [this.#lines, this.#head.length, progress, width, maxRows].join();
    if (key !== this.#previewed.key) {
      const lines = this.#blocks.draft(cleaned(unfinished), maxRows).slice(-maxRows);
      this.#previewed = { key, rows: lines.flatMap((line) => rowsOf(line, width)).slice(-maxRows) };
    }
    return [...this.#previewed.rows];
  }

  /** The remaining lines. */
  end(): string[] {
    if (this.#tail) this.#endLine();
    this.#blocks.flush();
    this.#previewed.key = "";
    return this.#blocks.take();
  }

  #endLine(): void {
    this.#blocks.add(cleaned(this.#head + this.#tail));
    this.#head = "";
    this.#tail = "";
    this.#lines++;
  }
}

function cleaned(line: string): string {
  return printable(line.replace(/^\ufeff|\r$/g, "").toWellFormed());
}

/** Cuts up what the terminal would wrap by itself: a line of code, or a long URL. */
function rowsOf(line: string, width: number): string[] {
  const text = line.replaceAll("\t", "    ");
  if (Bun.stringWidth(text) <= width) return [text];
  const rows: string[] = [];
  for (let at = 0, total = Bun.stringWidth(text); at < total; ) {
    // One column is spare for a wide character at the edge.
    const row = Bun.sliceAnsi(text, at, at + width - 1);
    rows.push(row);
    at += Math.max(1, Bun.stringWidth(row));
  }
  return rows;
}
