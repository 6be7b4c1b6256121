import type { Line } from "./prose.ts";

/** An open code block: its backticks or tildes, and the quotes and indentation that it stands in. */
export type Fence = { marks: string; language: string; quotes: number; indentation: string };

export function openingFence({ margin, marker, text }: Line): Fence | undefined {
  const marks = /^(?:`{3,}|~{3,})/.exec(text)?.[0];
  if (!marks) return undefined;
  const info = text.slice(marks.length).trim();
  if (info.includes("`") || info.endsWith("~~")) return undefined;
  const quotes = margin.split(">").length - 1;
  const indentation = (unquoted(margin, quotes) ?? "") + " ".repeat(marker.length);
  return { marks, language: /^[\w+#]*/.exec(info)?.[0] ?? "", quotes, indentation };
}

/** A line of the block without the margin of its fence, or nothing if the quote around the block has ended. */
export function codeIn(fence: Fence, source: string): string | undefined {
  const line = unquoted(source, fence.quotes);
  if (line === undefined) return undefined;
  const spaces = /^[ \t]*/.exec(line)?.[0] ?? "";
  let shared = 0;
  while (shared < spaces.length && spaces[shared] === fence.indentation[shared]) shared++;
  return line.slice(shared);
}

export function closes(fence: Fence, code: string): boolean {
  return /^ {0,3}(?:`+|~+)[ \t]*$/.test(code) && code.trimStart().startsWith(fence.marks);
}

function unquoted(source: string, quotes: number): string | undefined {
  let rest = source;
  for (let left = quotes; left > 0; left--) {
    const mark = /^[ \t]*> ?/.exec(rest)?.[0];
    if (!mark) return undefined;
    rest = rest.slice(mark.length);
  }
  return rest;
}
