import { printable } from "../../terminal/text.ts";
import type { Span, Style } from "./spans.ts";

// Bun.markdown follows CommonMark, which drops characters from `__init__.py`, `2*3*4` and `C:\app\.git`.

/** A piece of a line. A marker that finds its partner turns a style on or off instead of showing. */
type Piece = { text: string; style?: Style; on?: Style; off?: Style };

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

const MARKER_STYLES: Record<string, Style> = {
  "*": "italic",
  _: "italic",
  "**": "bold",
  __: "bold",
  "~~": "strikethrough",
};

/** One line of prose. Unless it is `styled`, markers stay, since nothing else would show what they mean. */
export function inline(line: string, styled: boolean, base: Style[] = []): Span[] {
  const depths = new Map<Style, number>(base.map((style) => [style, 1]));
  const spans: Span[] = [];
  let styles = base;
  for (const { text, style, on, off } of pieces(line, styled)) {
    const changed = on ?? off;
    if (changed) {
      depths.set(changed, (depths.get(changed) ?? 0) + (on ? 1 : -1));
      styles = [...depths.keys()].filter((name) => depths.get(name));
    } else if (text) spans.push({ text, styles: style ? [...styles, style] : styles });
  }
  return spans;
}

function pieces(line: string, styled: boolean): Piece[] {
  const found: Piece[] = [];
  const tokens = new RegExp(TOKEN);
  const closers = closingTicks(line);
  const open = new Map<string, Piece[]>();
  let at = 0;
  for (let match = tokens.exec(line); match; match = tokens.exec(line)) {
    found.push({ text: line.slice(at, match.index) });
    const { ticks, marker } = match.groups ?? {};
    const closer = ticks && closers.get(match.index);
    if (ticks && closer) {
      const code = line.slice(tokens.lastIndex, closer);
      found.push({ text: styled && code.trim() ? unpadded(code) : ticks + code + ticks, style: "cyan" });
      tokens.lastIndex = closer + ticks.length;
    } else if (marker && styled) found.push(...emphasis(line, match.index, marker, open));
    else found.push(...literal(match, styled));
    at = tokens.lastIndex;
  }
  found.push({ text: line.slice(at) });
  return found;
}

/** For each run of backticks, where the next run of the same length starts. */
function closingTicks(line: string): Map<number, number> {
  const closers = new Map<number, number>();
  const latest = new Map<string, number>();
  for (const { 0: ticks, index } of line.matchAll(/`+/g)) {
    closers.set(latest.get(ticks) ?? -1, index);
    latest.set(ticks, index);
  }
  return closers;
}

function unpadded(code: string): string {
  return code.startsWith(" ") && code.endsWith(" ") ? code.slice(1, -1) : code;
}

function literal(match: RegExpExecArray, styled: boolean): Piece[] {
  const { escaped, label, target, title = "", url, entity } = match.groups ?? {};
  if (url) return [{ text: url, style: "underline" }];
  if (entity) return [{ text: decoded(entity) }];
  if (!label || !target) return [{ text: escaped ?? match[0] }];
  if (label === target && !title) return [{ text: target, style: "underline" }];
  // Such as `handlers[name](event)`.
  if (/[\w\])]/.test(match.input[match.index - 1] ?? "") && !target.includes("/")) return [{ text: match[0] }];
  return [
    { text: "", on: "underline" },
    ...pieces(label, styled),
    { text: "", off: "underline" },
    { text: ` (${target}${title})`, style: "dim" },
  ];
}

function decoded(entity: string): string {
  return printable(Bun.markdown.render(entity, { text: (text) => text })).replaceAll("\n", " ");
}

/** Pairs a run of markers with those that are `open`. One inside a word, a sum or a glob stays text. */
function emphasis(line: string, at: number, run: string, open: Map<string, Piece[]>): Piece[] {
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

/** Whether the markers start a name like `__init__`, or belong to a glob. */
function isCode(line: string, at: number, run: string): boolean {
  const ahead = line.slice(at, at + 64);
  if (run[0] === "_") return /^__\w+__/.test(ahead) || /[./\\]/.test(line[at - 1] ?? "");
  return line[at - 1] === "/" || /^(?:\*\.|\*\*\/\*)/.test(ahead);
}
