// Cuts a file into the chunks that semantic search indexes and returns.
const MAX_LINES = 50;
const MAX_CHARACTERS = 3000;
/** Code that is nested deeper is cut by size alone. */
const MAX_DEPTH = 6;
/** At a file's top level, any longer block is a chunk of its own. */
const STANDALONE_LINES = 6;

/** Matches a comment or decorator, which belongs with what follows it. */
const LEAD = /^\s*(\/\/|\/\*|\*|#|@|--|;;)/;
const CONTINUATION = /^\s*([)\]{}]|(end|else|elif|elsif|except|finally|catch|fi|done|esac|where)\b)/;
const DEFINITION =
  /^\s*(\w+(\(\w+\))? +){0,4}(function|def|fn|func|fun|sub|class|struct|enum|trait|impl|interface|module)\b[ *<(]|^\s*(?!(if|for|while|switch|return|with|match)\b)[\w$#<>[\]*&:., ]+(= *(async *)?(function\b *\w* *)?)?\((.*\).*\{|)\s*$/;
/** Matches as much as a chunk holds, cut at a space if there is one near its end. */
const PIECE = new RegExp(
  `.{1,${MAX_CHARACTERS}}$|.{${MAX_CHARACTERS - 100},${MAX_CHARACTERS - 1}}\\s|.{${MAX_CHARACTERS}}`,
  "gs",
);
const PROSE_FILE = /\.(md|mdx|markdown)$/i;

export interface SourceChunk {
  /** Lines are counted from 1. */
  start: number;
  end: number;
  /** These are the first lines of the definitions that the chunk is, or is part of, from the outermost. */
  scope: string[];
  text: string;
}

/** A span has the lines from `from` up to but not including `to`. */
interface Span {
  from: number;
  to: number;
}

/** Cuts a file along its definitions, told by indentation in any language, or along its headings. */
export function splitIntoChunks(path: string, text: string): SourceChunk[] {
  const lines = text.split(/\r?\n/);
  const indents = lines.map((line) => line.search(/\S/));
  const offsets = [0];
  for (const line of lines) offsets.push((offsets.at(-1) ?? 0) + line.length + 1);
  const chunks: SourceChunk[] = [];

  const lineAt = (index: number): string => (lines[index] ?? "").slice(0, 200);
  const indentAt = (index: number): number => indents[index] ?? -1;
  const fits = ({ from, to }: Span): boolean =>
    to - from <= MAX_LINES && (offsets[to] ?? 0) - (offsets[from] ?? 0) <= MAX_CHARACTERS;

  function emit({ from, to }: Span, scope: string[]): void {
    while (from < to && indentAt(from) < 0) from++;
    while (from < to && indentAt(to - 1) < 0) to--;
    // Only a single line can be too long for one chunk.
    for (const piece of lines.slice(from, to).join("\n").match(PIECE) ?? []) {
      if (/[\p{L}\p{N}]/u.test(piece)) chunks.push({ start: from + 1, end: to, scope, text: piece.toWellFormed() });
    }
  }

  function cutBySize({ from, to }: Span, scope: string[]): void {
    while (from < to) {
      let end = from + 1;
      while (end < to && fits({ from, to: end + 1 })) end++;
      const gap = end < to ? indents.slice(from, end).lastIndexOf(-1) : -1;
      if (gap > (end - from) / 2) end = from + gap;
      emit({ from, to: end }, scope);
      from = end;
    }
  }

  function cutAt({ from, to }: Span, isStart: (index: number) => boolean): Span[] {
    const starts = [from];
    for (let index = from + 1; index < to; index++) if (isStart(index)) starts.push(index);
    return starts.map((start, position) => ({ from: start, to: starts[position + 1] ?? to }));
  }

  function cutCode(span: Span, outer: number, scope: string[], depth: number): void {
    let level = Number.POSITIVE_INFINITY;
    for (let index = span.from; index < span.to; index++) {
      if (indentAt(index) > outer && !LEAD.test(lineAt(index))) level = Math.min(level, indentAt(index));
    }
    if (depth > MAX_DEPTH || !Number.isFinite(level)) {
      cutBySize(span, scope);
      return;
    }
    const isStart = (index: number): boolean =>
      indentAt(index) === level && !CONTINUATION.test(lineAt(index)) && !LEAD.test(lineAt(index - 1));

    let loose: Span = { from: span.from, to: span.from };
    for (const block of cutAt(span, isStart)) {
      let head = block.from;
      while (head < block.to && (indentAt(head) !== level || LEAD.test(lineAt(head)))) head++;
      const heading = head < block.to ? lineAt(head).trim() : "";
      const isDefinition = block.to - head > 1 && DEFINITION.test(heading);
      const standsAlone = isDefinition || (depth === 0 && heading !== "" && block.to - head > STANDALONE_LINES);
      if (standsAlone || !fits({ from: loose.from, to: block.to })) {
        // A lone opening line says little without what it opens.
        const opens = depth > 0 && loose.from === span.from && loose.to - loose.from <= 2;
        if (opens) block.from = loose.from;
        else emit(loose, scope);
        loose = { from: block.from, to: block.from };
      }
      if (!standsAlone && fits(block)) {
        loose.to = block.to;
        continue;
      }
      const inner = standsAlone ? [...scope, heading] : scope;
      if (fits(block)) emit(block, inner);
      else cutCode(block, level, inner, depth + 1);
      loose = { from: block.to, to: block.to };
    }
    emit(loose, scope);
  }

  function cutProse(span: Span): void {
    let isInFence = false;
    const isHeading = (index: number): boolean => {
      if (/^\s*(```|~~~)/.test(lineAt(index - 1))) isInFence = !isInFence;
      return !isInFence && /^#{1,6} /.test(lineAt(index));
    };
    for (const section of cutAt(span, isHeading)) {
      cutBySize(section, lineAt(section.from).startsWith("#") ? [lineAt(section.from)] : []);
    }
  }

  const whole = { from: 0, to: lines.length };
  if (PROSE_FILE.test(path)) cutProse(whole);
  else cutCode(whole, -1, [], 0);
  return chunks;
}
