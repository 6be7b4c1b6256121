import type { StreamParser } from "@codemirror/language";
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
import { yaml } from "./yaml.ts";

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

/** CodeMirror's tokenizers by the names that follow a fence. They read a line at a time and carry their state on. */
export const languages: Map<string, StreamParser<unknown>> = new Map(
  NAMES.flatMap(([names, parser]) => names.split(" ").map((name) => [name, parser] as const)),
);
