import { printLine } from "../terminal/output.ts";
import { type Colors, colorsFor, complain, errorLine, printable } from "../terminal/text.ts";
import type { Desk } from "./desk.ts";
import { MarkdownStream } from "./markdown/stream.ts";

export type Prose = Pick<MarkdownStream, "push" | "preview" | "end">;

/** Where the REPL's finished lines go: a terminal, or a pipe. */
export interface Paper {
  colors: Colors;
  columns(): number;
  print(text: string): void;
  complain(message: string): void;
  openProse(): Prose;
}

export function terminalPaper({ screen, colors }: Desk): Paper {
  return {
    colors,
    columns: () => screen.columns,
    print: (text) => screen.print(text),
    complain: (message) => screen.print(errorLine(message, colors)),
    openProse: () => new MarkdownStream(colors, () => screen.columns),
  };
}

export function pipePaper(): Paper {
  return {
    colors: colorsFor("stdout"),
    columns: () => 200,
    print: (text) => printLine("stdout", text),
    complain,
    openProse: verbatimProse,
  };
}

/** A program that reads the answer gets the Markdown as it was written. */
function verbatimProse(): Prose {
  let unfinished = "";
  const finish = (line: string): string => printable(line.replace(/\r$/, ""));
  return {
    push(text) {
      const [first, ...rest] = text.split("\n");
      const lines = [unfinished + first, ...rest];
      unfinished = lines.pop() ?? "";
      return lines.map(finish);
    },
    preview: () => [],
    end: () => (unfinished ? [finish(unfinished)] : []),
  };
}
