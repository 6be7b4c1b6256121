import type { StreamParser, StringStream } from "@codemirror/language";

/** In a block of text that `|` or `>` began, the column that its lines are indented beyond. */
type State = { keyColumn: number; blockColumn?: number };

const KEY = /^(?:"[^"]*"|'[^']*'|[^\s"'#:,[\]{}](?:[^#:,[\]{}]|:(?=\S))*):(?=\s|$)/;
const QUOTED = /^(?:"(?:[^"\\]|\\.)*"|'[^']*')/;
const CONSTANT = /^(?:-?\d[\d_.]*|true|false|null|~)(?=\s*(?:$|[#,\]}]))/i;

/** CodeMirror's tokenizer for YAML takes minutes over a line of spaces. */
export const yaml: StreamParser<State> = {
  startState: (): State => ({ keyColumn: 0 }),
  token(stream: StringStream, state: State): string | null {
    if (stream.eatSpace()) return null;
    if (stream.indentation() > (state.blockColumn ?? Number.POSITIVE_INFINITY)) {
      stream.skipToEnd();
      return "string";
    }
    state.blockColumn = undefined;
    if (stream.match(/^#.*/)) return "comment";
    const isItem = stream.match(/^-(?=\s|$)/);
    if (isItem || stream.match(KEY)) {
      state.keyColumn = stream.start;
      return isItem ? null : "attribute";
    }
    if (stream.match(QUOTED)) return "string";
    if (stream.match(CONSTANT)) return "atom";
    if (stream.match(/^[|>][-+\d]*(?=\s*(?:$|#))/)) state.blockColumn = state.keyColumn;
    else stream.match(/^(?:[^\s,[\]{}](?:[^\s,\]}]| (?!#))*|.)/s);
    return null;
  },
};
