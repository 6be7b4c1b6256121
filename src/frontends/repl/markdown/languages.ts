// This file lists the tokenizer for each language. It is large once bundled, so it loads only at the first code block.
import type { StreamParser, StringStream } from "@codemirror/language";
import { c, cpp, csharp, dart, java, kotlin, scala } from "@codemirror/legacy-modes/mode/clike";
import { css, sCSS } from "@codemirror/legacy-modes/mode/css";
import { diff } from "@codemirror/legacy-modes/mode/diff";
import { dockerFile } from "@codemirror/legacy-modes/mode/dockerfile";
import { go } from "@codemirror/legacy-modes/mode/go";
import { javascript, json, typescript } from "@codemirror/legacy-modes/mode/javascript";
import { lua } from "@codemirror/legacy-modes/mode/lua";
import { python } from "@codemirror/legacy-modes/mode/python";
import { ruby } from "@codemirror/legacy-modes/mode/ruby";
import { rust } from "@codemirror/legacy-modes/mode/rust";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { standardSQL } from "@codemirror/legacy-modes/mode/sql";
import { swift } from "@codemirror/legacy-modes/mode/swift";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { html, xml } from "@codemirror/legacy-modes/mode/xml";

/** In a block of text that `|` or `>` began, the lines are indented beyond `blockColumn`. */
type YamlState = { keyColumn: number; blockColumn?: number };

const KEY = /^(?:"[^"]*"|'[^']*'|[^\s"'#:,[\]{}](?:[^#:,[\]{}]|:(?=\S))*):(?=\s|$)/;
const QUOTED = /^(?:"(?:[^"\\]|\\.)*"|'[^']*')/;
const CONSTANT = /^(?:-?\d[\d_.]*|true|false|null|~)(?=\s*(?:$|[#,\]}]))/i;

/** This tokenizer replaces CodeMirror's, which takes minutes over a line of spaces. */
const yaml: StreamParser<YamlState> = {
  startState: (): YamlState => ({ keyColumn: 0 }),
  token(stream: StringStream, state: YamlState): string | null {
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

export { StringStream } from "@codemirror/language";

const NAMES: [string, StreamParser<unknown>][] = [
  ["c h", c],
  ["cpp c++ cc cxx hpp", cpp],
  ["csharp cs c#", csharp],
  ["css", css],
  ["dart", dart],
  ["diff patch", diff],
  ["dockerfile docker", dockerFile],
  ["go golang", go],
  ["html htm vue svelte", html],
  ["java", java],
  ["javascript js jsx mjs cjs", javascript],
  ["json jsonc json5 jsonl", json],
  ["kotlin kt kts", kotlin],
  ["lua", lua],
  ["python python3 py", python],
  ["ruby rb", ruby],
  ["rust rs", rust],
  ["scala", scala],
  ["scss less", sCSS],
  ["shell sh bash zsh", shell],
  ["sql mysql postgres postgresql sqlite", standardSQL],
  ["swift", swift],
  ["toml", toml],
  ["typescript ts tsx mts cts", typescript],
  ["xml svg", xml],
  ["yaml yml", yaml],
];

/** The tokenizers are keyed by the names that follow a fence. They read a line at a time and carry their state on. */
export const languages: Map<string, StreamParser<unknown>> = new Map(
  NAMES.flatMap(([names, parser]) => names.split(" ").map((name) => [name, parser] as const)),
);
