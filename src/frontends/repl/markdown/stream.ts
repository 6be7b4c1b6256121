// This file renders streamed Markdown for the terminal, a line at a time: prose, lists, quotes, code blocks and tables.
import type { StreamParser, StringStream } from "@codemirror/language";
import { type Colors, toPrintable } from "../../terminal/output.ts";
import { paintSpans, parseInline, type SpanStyle, type StyledSpan, wrapSpans } from "./inline.ts";
import type * as Languages from "./languages.ts";
import { isTableStart, type MarkdownTable, renderTable } from "./table.ts";

/** A preview reads between one and two times this much of the end of a longer line. */
const TAIL = 2048;

/** Where a preview is costly, it is redone only after this many more characters. */
const STRIDE = 256;

/** A header may be repeated for every row, so a longer line is prose. It is also what a preview reads of a row. */
const MAX_HEADER_LENGTH = 2000;

/** A line has three parts: the quote marks and spaces in front, the marker of a list item, and the rest. */
type ParsedLine = { margin: string; marker: string; text: string };

const MARGIN = /^(?:[ \t]*>(?![=>]\S|=) ?){0,8}[ \t]*/;
const MARKER = /^(?:[-*+]|\d{1,9}[.)])[ \t]+(?:\[[ xX]\] +)?(?=\S)/;
const HEADING = /^(#{1,6})[ \t]+(?=\S)/;
const TASK_BOXES: Record<string, string> = { "[ ]": "☐", "[x]": "☑", "[X]": "☑" };

/** A fence opens a code block. It records its backticks or tildes, and the quotes and indentation that it stands in. */
type Fence = { marks: string; language: string; quotes: number; indentation: string };

/** Colours the lines of one code block, which it must be given in order. */
type Highlight = (line: string) => string;

/** Tokenizers look ahead within a line, so a longer one is left plain. */
const MAX_HIGHLIGHTED_LENGTH = 1000;

/** Tokenizers search their open scopes, so they start afresh once they have read this many tokens of code. */
const MAX_TOKENS = 20_000;

/** A tokenizer may change its state without reading, but not for ever. */
const MAX_STALLS = 10;

const INDENT = 4;
const PLAIN: SpanStyle[] = [];
const TOKEN_STYLES: Record<string, SpanStyle[]> = {
  atom: ["yellow"],
  attribute: ["cyan"],
  bool: ["yellow"],
  builtin: ["cyan"],
  comment: ["dim"],
  def: ["blue"],
  deleted: ["red"],
  inserted: ["green"],
  keyword: ["magenta"],
  meta: ["cyan"],
  number: ["yellow"],
  string: ["green"],
  "string property": ["cyan"],
  tag: ["blue"],
  type: ["cyan"],
  typeName: ["cyan"],
};

/** Renders one reply as it arrives. The lines that it gives do not depend on how the text was cut up. */
export class MarkdownStream {
  readonly #width: () => number;
  readonly #blocks: BlockRenderer;
  /** The unfinished line is in two parts, so that a preview never has to read all of a huge one. */
  #head = "";
  #tail = "";
  #lines = 0;
  #previewed = { key: "", rows: [] as string[] };

  constructor(colors: Colors, columns: () => number) {
    this.#width = () => Math.max(2, columns() - 1);
    this.#blocks = new BlockRenderer(colors, this.#width);
  }

  /** Adds text, and returns the lines that are now final. Each is printed once, and never redrawn. */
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

  /** Renders the last `maxRows` rows of what is not final yet. Each row is narrower than the window. */
  preview(maxRows: number): string[] {
    if (maxRows < 1) return [];
    // A table grows by whole rows, so that its columns do not shift with every letter.
    const unfinished = this.#blocks.inTable && /^[\s>]*\|/.test(this.#tail) ? "" : this.#tail;
    const progress = this.#head ? Math.floor((this.#head.length + unfinished.length) / STRIDE) : unfinished.length;
    const width = this.#width();
    const key = [this.#lines, this.#head.length, progress, width, maxRows].join();
    if (key !== this.#previewed.key) {
      const lines = this.#blocks.preview(cleanLine(unfinished), maxRows).slice(-maxRows);
      this.#previewed = { key, rows: lines.flatMap((line) => splitIntoRows(line, width)).slice(-maxRows) };
    }
    return [...this.#previewed.rows];
  }

  /** Ends the reply, and returns the remaining lines. */
  end(): string[] {
    if (this.#tail) this.#endLine();
    this.#blocks.flush();
    this.#previewed.key = "";
    return this.#blocks.take();
  }

  #endLine(): void {
    this.#blocks.add(cleanLine(this.#head + this.#tail));
    this.#head = "";
    this.#tail = "";
    this.#lines++;
  }
}

function cleanLine(line: string): string {
  return toPrintable(line.replace(/^\ufeff|\r$/g, "").toWellFormed());
}

/** Cuts up what the terminal would wrap by itself: a line of code, or a long URL. */
function splitIntoRows(line: string, width: number): string[] {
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

/** Turns whole lines of Markdown into lines for the terminal, and knows which block is open. */
class BlockRenderer {
  readonly #colors: Colors;
  readonly #width: () => number;
  #ready: string[] = [];
  #started = false;
  /** Blank lines wait for something to follow them. */
  #blanks: string[] = [];
  #inList = false;
  #inIndentedCode = false;
  #code: { fence: Fence; highlight: Highlight } | undefined;
  /** This line has a bar in it, so the next line may make it the header of a table. */
  #held: ParsedLine | undefined;
  #table: (MarkdownTable & { margin: string }) | undefined;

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

  /** Renders what is held back, and then the `unfinished` line. Only the last `maxRows` rows of a table are shown. */
  preview(unfinished: string, maxRows: number): string[] {
    const lines = [...this.#heldLines(maxRows), ...this.#unfinishedLines(unfinished)];
    return lines.length > 0 && this.#started ? [...this.#blanks.slice(-maxRows), ...lines] : lines;
  }

  #heldLines(maxRows: number): string[] {
    if (!this.#table) return this.#held ? this.#prose(this.#held) : [];
    const rows = this.#table.rows.slice(-maxRows).map((row) => row.slice(0, MAX_HEADER_LENGTH));
    return this.#tableLines({ ...this.#table, rows }, this.#table.margin);
  }

  #unfinishedLines(source: string): string[] {
    if (!source.trim()) return [];
    if (this.#code) return [stripFenceMargin(this.#code.fence, source) ?? source];
    return this.#prose(parseLine(source));
  }

  #addCode(source: string): boolean {
    if (!this.#code) return false;
    const { fence, highlight } = this.#code;
    const code = stripFenceMargin(fence, source);
    if (code === undefined || isClosingFence(fence, code)) {
      this.#code = undefined;
      this.#emit([this.#colors.dim(fence.marks)]);
    } else if (code.trim()) this.#emit([highlight(code)]);
    else {
      highlight(code);
      this.#blanks.push(code);
    }
    return code !== undefined;
  }

  #addTableLine(line: ParsedLine): boolean {
    if (this.#table && canBeRow(line)) {
      this.#table.rows.push(line.text);
      return true;
    }
    if (!this.#held || line.text.length > MAX_HEADER_LENGTH) return false;
    const divider = line.marker + line.text;
    if (!isTableStart(this.#held.text, divider)) return false;
    this.#table = { margin: this.#held.margin, header: this.#held.text, divider, rows: [] };
    this.#held = undefined;
    return true;
  }

  #addText(source: string, line: ParsedLine): void {
    const fence = parseFence(line);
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
    else if (canBeRow(line) && line.text.length <= MAX_HEADER_LENGTH) this.#held = line;
    else this.#emit(this.#prose(line));
  }

  #openCode(fence: Fence, line: ParsedLine): void {
    this.#code = { fence, highlight: createHighlighter(fence.language, this.#colors) };
    this.#emit([this.#colors.dim(line.marker + line.text)]);
  }

  #prose(line: ParsedLine): string[] {
    return renderProse(line, this.#width(), this.#colors);
  }

  #tableLines(table: MarkdownTable, margin: string): string[] {
    const shown = renderMargin(margin, this.#width(), this.#colors);
    const lines = renderTable(table, this.#width() - Bun.stringWidth(shown), this.#colors);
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

function canBeRow(line: ParsedLine): boolean {
  return line.text.includes("|") && !line.marker && !isHeading(line) && !parseFence(line);
}

function parseLine(source: string): ParsedLine {
  const margin = MARGIN.exec(source)?.[0] ?? "";
  const rest = source.slice(margin.length).trimEnd();
  const marker = isRule(rest) ? "" : (MARKER.exec(rest)?.[0] ?? "");
  return { margin, marker, text: rest.slice(marker.length) };
}

function isHeading(line: ParsedLine): boolean {
  return !line.marker && HEADING.test(line.text);
}

function isRule(text: string): boolean {
  return /^(?:-{3,}|\*{3,}|_{3,})$/.test(text.replaceAll(" ", ""));
}

/** However deep the nesting, the margin leaves half of the width for text. */
function renderMargin(margin: string, width: number, colors: Colors): string {
  const spaces = margin.replaceAll("\t", "    ").slice(0, width >> 1);
  return colors.isColorSupported ? spaces.replaceAll(">", colors.dim("│")) : spaces;
}

function renderProse(line: ParsedLine, width: number, colors: Colors): string[] {
  const margin = renderMargin(line.margin, width, colors);
  const marker = renderMarker(line, colors);
  const hang = " ".repeat(Bun.stringWidth(marker));
  const textWidth = Math.max(2, width - Bun.stringWidth(margin) - hang.length);
  if (!marker && isRule(line.text)) return [margin + colors.dim("─".repeat(textWidth))];
  return wrapSpans(parseText(line.text, colors.isColorSupported), textWidth, true).map((row, at) =>
    (margin + (at ? hang : marker) + paintSpans(row, colors)).trimEnd(),
  );
}

function renderMarker({ marker, margin }: ParsedLine, colors: Colors): string {
  const written = marker.replace(/[ \t]+/g, " ");
  if (!colors.isColorSupported) return written;
  const boxed = written.replace(/(?:[-*+] )?(\[.\])/, (_, box: string) => TASK_BOXES[box] ?? box);
  // A plus may be a sign or a line of a diff, so it stays.
  return boxed.replace(/^[-*]/, /(?: {2}|\t)$/.test(margin) ? "◦" : "•");
}

function parseText(text: string, styled: boolean): StyledSpan[] {
  const [opening, hashes] = HEADING.exec(text) ?? [];
  if (!styled || !opening || !hashes) return parseInline(text, styled);
  const styles: SpanStyle[] = hashes.length <= 2 ? ["bold", "magenta"] : ["bold"];
  return parseInline(text.slice(opening.length), styled, hashes.length === 1 ? [...styles, "underline"] : styles);
}

function parseFence({ margin, marker, text }: ParsedLine): Fence | undefined {
  const marks = /^(?:`{3,}|~{3,})/.exec(text)?.[0];
  if (!marks) return undefined;
  const info = text.slice(marks.length).trim();
  if (info.includes("`") || info.endsWith("~~")) return undefined;
  const quotes = margin.split(">").length - 1;
  const indentation = (stripQuotes(margin, quotes) ?? "") + " ".repeat(marker.length);
  return { marks, language: /^[\w+#]*/.exec(info)?.[0] ?? "", quotes, indentation };
}

/** Removes the fence's margin from a line of code. Returns undefined if the quote around the block has ended. */
function stripFenceMargin(fence: Fence, source: string): string | undefined {
  const line = stripQuotes(source, fence.quotes);
  if (line === undefined) return undefined;
  const spaces = /^[ \t]*/.exec(line)?.[0] ?? "";
  let shared = 0;
  while (shared < spaces.length && spaces[shared] === fence.indentation[shared]) shared++;
  return line.slice(shared);
}

function isClosingFence(fence: Fence, code: string): boolean {
  return /^ {0,3}(?:`+|~+)[ \t]*$/.test(code) && code.trimStart().startsWith(fence.marks);
}

function stripQuotes(source: string, quotes: number): string | undefined {
  let rest = source;
  for (let left = quotes; left > 0; left--) {
    const mark = /^[ \t]*> ?/.exec(rest)?.[0];
    if (!mark) return undefined;
    rest = rest.slice(mark.length);
  }
  return rest;
}

function createHighlighter(language: string, colors: Colors): Highlight {
  if (!colors.isColorSupported || !language) return (line) => line;
  // The tokenizers load at the first fence. They cannot use import(), since lines are rendered as they arrive.
  const { languages, StringStream }: typeof Languages = require("./languages.ts");
  const parser = languages.get(language.toLowerCase());
  if (!parser) return (line) => line;
  let state: unknown;
  let tokens = 0;
  return (line) => {
    if (line.length > MAX_HIGHLIGHTED_LENGTH) return line;
    state ??= parser.startState?.(INDENT) ?? {};
    if (!line) parser.blankLine?.(state, INDENT);
    const spans = tokenize(parser, new StringStream(line, INDENT, INDENT), state);
    tokens += spans?.length ?? 0;
    if (!spans || (tokens > MAX_TOKENS && (spans.at(-1)?.styles === PLAIN || tokens > 2 * MAX_TOKENS))) {
      state = undefined;
      tokens = 0;
    }
    return spans ? paintSpans(spans, colors) : line;
  };
}

/** Returns undefined if the tokenizer fails on this line. */
function tokenize(parser: StreamParser<unknown>, stream: StringStream, state: unknown): StyledSpan[] | undefined {
  const spans: StyledSpan[] = [];
  try {
    for (let stalls = 0; !stream.eol(); ) {
      const start = stream.pos;
      stream.start = start;
      const kind = parser.token(stream, state) ?? "";
      stalls = stream.pos > start ? 0 : stalls + 1;
      if (stalls > MAX_STALLS || stream.pos < start) return undefined;
      const styles = TOKEN_STYLES[kind] ?? TOKEN_STYLES[kind.split(/[. ]/)[0] ?? ""] ?? PLAIN;
      spans.push({ text: stream.string.slice(start, stream.pos), styles });
    }
  } catch {
    return undefined;
  }
  return spans;
}
