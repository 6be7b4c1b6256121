// This file parses inline Markdown into styled spans, and wraps and paints them. It does not use Bun.markdown, which
// follows CommonMark and so drops characters from `__init__.py`, `2*3*4` and `C:\app\.git`.
import { type Colors, toPrintable } from "../../terminal/output.ts";
import { splitGraphemes } from "../input/draft.ts";

/** A piece is part of a line. A marker that finds its partner turns a style on or off instead of showing. */
type Piece = { text: string; style?: SpanStyle; on?: SpanStyle; off?: SpanStyle };

const TOKEN = new RegExp(
  [
    /(?<ticks>`+)/,
    /(?<path>(?:\b[A-Za-z]:|(?<![^\s("'])(?:\.{1,2}|~|%\w+%|\\(?=\\\w)))\\[^\s`*]*|(?<=[\w\])])\\[*_~[#$](?=[\w.]))/,
    /\\(?<escaped>[*_`~|[\]<>#$])/,
    /!?\[(?<label>(?:[^[\]]|\[[^[\]]*\]){1,500})\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2000})(?<title> "[^"]{0,200}")?\)/,
    /(?<url>\bhttps?:\/\/[^\s<>`*]*[^\s<>`*_~.,;:!?)\]"'])/,
    /(?<entity>&#?\w{1,32};)/,
    /(?<marker>\*+|_+|~+)/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

const MARKER_STYLES: Record<string, SpanStyle> = {
  "*": "italic",
  _: "italic",
  "**": "bold",
  __: "bold",
  "~~": "strikethrough",
};

export type SpanStyle = Exclude<keyof Colors, "isColorSupported">;

/** A span is text in one style. It holds no escape code, so it can be measured and cut. */
export type StyledSpan = { text: string; styles: readonly SpanStyle[] };

const WORDS_AND_GAPS = /[ \t]+|[^ \t]+/g;

/** Parses one line of prose. Unless it is `styled`, markers stay, since nothing else would show what they mean. */
export function parseInline(line: string, styled: boolean, base: SpanStyle[] = []): StyledSpan[] {
  const depths = new Map<SpanStyle, number>(base.map((style) => [style, 1]));
  const spans: StyledSpan[] = [];
  let styles = base;
  for (const { text, style, on, off } of tokenize(line, styled)) {
    const changed = on ?? off;
    if (changed) {
      depths.set(changed, (depths.get(changed) ?? 0) + (on ? 1 : -1));
      styles = [...depths.keys()].filter((name) => depths.get(name));
    } else if (text) spans.push({ text, styles: style ? [...styles, style] : styles });
  }
  return spans;
}

function tokenize(line: string, styled: boolean): Piece[] {
  const found: Piece[] = [];
  const tokens = new RegExp(TOKEN);
  const closers = findClosingTicks(line);
  const open = new Map<string, Piece[]>();
  let at = 0;
  for (let match = tokens.exec(line); match; match = tokens.exec(line)) {
    found.push({ text: line.slice(at, match.index) });
    const { ticks, marker } = match.groups ?? {};
    const closer = ticks && closers.get(match.index);
    if (ticks && closer) {
      const code = line.slice(tokens.lastIndex, closer);
      found.push({ text: styled && code.trim() ? stripPadding(code) : ticks + code + ticks, style: "cyan" });
      tokens.lastIndex = closer + ticks.length;
    } else if (marker && styled) found.push(...pairEmphasis(line, match.index, marker, open));
    else found.push(...parseLiteral(match, styled));
    at = tokens.lastIndex;
  }
  found.push({ text: line.slice(at) });
  return found;
}

/** Maps each run of backticks to the start of the next run of the same length. */
function findClosingTicks(line: string): Map<number, number> {
  const closers = new Map<number, number>();
  const latest = new Map<string, number>();
  for (const { 0: ticks, index } of line.matchAll(/`+/g)) {
    closers.set(latest.get(ticks) ?? -1, index);
    latest.set(ticks, index);
  }
  return closers;
}

function stripPadding(code: string): string {
  return code.startsWith(" ") && code.endsWith(" ") ? code.slice(1, -1) : code;
}

function parseLiteral(match: RegExpExecArray, styled: boolean): Piece[] {
  const { escaped, label, target, title = "", url, entity } = match.groups ?? {};
  if (url) return [{ text: url, style: "underline" }];
  if (entity) return [{ text: decodeEntity(entity) }];
  if (!label || !target) return [{ text: escaped ?? match[0] }];
  if (label === target && !title) return [{ text: target, style: "underline" }];
  // Code such as `handlers[name](event)` is not a link.
  if (/[\w\])]/.test(match.input[match.index - 1] ?? "") && !target.includes("/")) return [{ text: match[0] }];
  return [
    { text: "", on: "underline" },
    ...tokenize(label, styled),
    { text: "", off: "underline" },
    { text: ` (${target}${title})`, style: "dim" },
  ];
}

function decodeEntity(entity: string): string {
  return toPrintable(Bun.markdown.render(entity, { text: (text) => text })).replaceAll("\n", " ");
}

/** Pairs a run of markers with those that are `open`. A marker inside a word, a sum or a glob stays text. */
function pairEmphasis(line: string, at: number, run: string, open: Map<string, Piece[]>): Piece[] {
  if (run !== "***" && !MARKER_STYLES[run]) return [{ text: run }];
  const before = line[at - 1] ?? " ";
  const after = line[at + run.length] ?? " ";
  const inWord = run === "**" || run === "~~" ? /[A-Za-z\d]/ : /[\p{L}\p{N}]/u;
  const isSuffix = run === "**" && /[a-z]/i.test(after);
  const closes = !/\s/.test(before) && (isSuffix || !inWord.test(after)) && !(before === "/" && run[0] === "*");
  const opens = !/[\s,;)]/.test(after) && !inWord.test(before) && !isCode(line, at, run);
  const markers = run === "***" ? ["**", "*"] : [run];
  return markers.map((marker) => {
    const piece: Piece = { text: marker };
    const waiting = open.get(marker) ?? [];
    open.set(marker, waiting);
    const opener = closes ? waiting.pop() : undefined;
    if (opener) {
      opener.on = MARKER_STYLES[marker];
      piece.off = opener.on;
    } else if (opens) waiting.push(piece);
    return piece;
  });
}

/** Tells whether the markers start a name like `__init__`, or belong to a glob. */
function isCode(line: string, at: number, run: string): boolean {
  const ahead = line.slice(at, at + 64);
  if (run[0] === "_") return /^__\w+__/.test(ahead) || /[./\\]/.test(line[at - 1] ?? "");
  return line[at - 1] === "/" || /^(?:\*\.|\*\*\/\*)/.test(ahead);
}

export function paintSpans(spans: StyledSpan[], colors: Colors): string {
  const runs: StyledSpan[] = [];
  for (const { text, styles } of spans) {
    const last = runs.at(-1);
    if (last?.styles === styles) last.text += text;
    else if (text) runs.push({ text, styles });
  }
  return runs.map(({ text, styles }) => styles.reduce((painted, style) => colors[style](painted), text)).join("");
}

export function measureSpans(spans: StyledSpan[]): number {
  return spans.reduce((width, span) => width + Bun.stringWidth(span.text), 0);
}

/**
 * Wraps spans at `width` columns. Bun.wrapAnsi would split joined emoji and leave nested styles open.
 * With `wholePaths`, a longer path or URL overflows instead, so that it can be copied and clicked.
 */
export function wrapSpans(spans: StyledSpan[], width: number, wholePaths: boolean): StyledSpan[][] {
  const rows: StyledSpan[][] = [];
  let row: StyledSpan[] = [];
  let used = 0;
  const place = (gap: StyledSpan[], word: StyledSpan[], size: number): void => {
    if (used > 0 && used + measureSpans(gap) + size > width) {
      rows.push(row);
      row = [];
      used = 0;
    }
    for (const span of row.length > 0 ? [...gap, ...word] : word) row.push(span);
    used += size + (row.length > word.length ? measureSpans(gap) : 0);
  };
  for (const { gap, word } of splitSpansIntoWords(spans)) {
    const size = measureSpans(word);
    if (size <= width || (wholePaths && isPath(word))) place(gap, word, size);
    else
      for (const [at, letter] of splitLetters(word).entries()) place(at ? [] : gap, [letter], measureSpans([letter]));
  }
  return [...rows, row];
}

export function* splitSpansIntoWords(spans: StyledSpan[]): Generator<{ gap: StyledSpan[]; word: StyledSpan[] }> {
  let gap: StyledSpan[] = [];
  let word: StyledSpan[] = [];
  for (const { text, styles } of spans) {
    for (const piece of text.match(WORDS_AND_GAPS) ?? []) {
      if (piece[0] !== " " && piece[0] !== "\t") {
        word.push({ text: piece, styles });
        continue;
      }
      if (word.length > 0) {
        yield { gap, word };
        gap = [];
        word = [];
      }
      gap.push({ text: piece.replaceAll("\t", " "), styles });
    }
  }
  if (word.length > 0) yield { gap, word };
}

function isPath(word: StyledSpan[]): boolean {
  const text = word.map((span) => span.text).join("");
  return /[/\\]/.test(text) && Bun.stringWidth(text) === text.length;
}

function splitLetters(word: StyledSpan[]): StyledSpan[] {
  return word.flatMap(({ text, styles }) => {
    const pieces = /^[!-~]*$/.test(text) ? [...text] : Array.from(splitGraphemes(text), (part) => part.segment);
    return pieces.map((piece) => ({ text: piece, styles }));
  });
}
