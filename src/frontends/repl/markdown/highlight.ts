import type { StreamParser, StringStream } from "@codemirror/language";
import type { Colors } from "../../terminal/text.ts";
import type * as Languages from "./languages.ts";
import { paint, type Span, type Style } from "./spans.ts";

/** Colours the lines of one code block, which it must be given in order. */
export type Highlight = (line: string) => string;

/** Tokenizers look ahead within a line, so a longer one is left plain. */
const LONGEST_LINE = 1000;

/** Tokenizers search their open scopes, so they start afresh once they have read this many tokens of code. */
const MOST_TOKENS = 20_000;

/** A tokenizer may change its state without reading, but not for ever. */
const MOST_STALLS = 10;

const INDENT = 4;
const PLAIN: Style[] = [];
const TOKEN_STYLES: Record<string, Style[]> = {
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

export function highlighter(language: string, colors: Colors): Highlight {
  if (!colors.isColorSupported || !language) return (line) => line;
  // Loaded at the first fence, and not by import(), since lines are rendered as they arrive.
  const { languages, StringStream }: typeof Languages = require("./languages.ts");
  const parser = languages.get(language.toLowerCase());
  if (!parser) return (line) => line;
  let state: unknown;
  let tokens = 0;
  return (line) => {
    if (line.length > LONGEST_LINE) return line;
    state ??= parser.startState?.(INDENT) ?? {};
    if (!line) parser.blankLine?.(state, INDENT);
    const spans = tokenize(parser, new StringStream(line, INDENT, INDENT), state);
    tokens += spans?.length ?? 0;
    if (!spans || (tokens > MOST_TOKENS && (spans.at(-1)?.styles === PLAIN || tokens > 2 * MOST_TOKENS))) {
      state = undefined;
      tokens = 0;
    }
    return spans ? paint(spans, colors) : line;
  };
}

/** Nothing, if the tokenizer fails on this line. */
function tokenize(parser: StreamParser<unknown>, stream: StringStream, state: unknown): Span[] | undefined {
  const spans: Span[] = [];
  try {
    for (let stalls = 0; !stream.eol(); ) {
      const start = stream.pos;
      stream.start = start;
      const kind = parser.token(stream, state) ?? "";
      stalls = stream.pos > start ? 0 : stalls + 1;
      if (stalls > MOST_STALLS || stream.pos < start) return undefined;
      const styles = TOKEN_STYLES[kind] ?? TOKEN_STYLES[kind.split(/[. ]/)[0] ?? ""] ?? PLAIN;
      spans.push({ text: stream.string.slice(start, stream.pos), styles });
    }
  } catch {
    return undefined;
  }
  return spans;
}
