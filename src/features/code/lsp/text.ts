import { fileURLToPath, pathToFileURL } from "node:url";
import type { Position, Range } from "vscode-languageserver-protocol";
import { positionsOf } from "../../../workspace/edit/lines.ts";

export function uriOf(path: string): string {
  return pathToFileURL(path).href;
}

/** Undefined for what is no file on this machine, such as a class in an archive. */
export function pathOf(uri: string): string | undefined {
  try {
    return fileURLToPath(uri);
  } catch {
    return undefined;
  }
}

/** A file's text as a server gets it: no BOM, and LF for CRLF. Columns count UTF-16 units, as strings do. */
export class Text {
  readonly content: string;
  /** Where the protocol's lines begin. To it a lone CR ends a line, and to `view` it does not. */
  readonly #starts: number[];
  readonly #feeds: number[];

  constructor(content: string) {
    this.content = content;
    this.#starts = [0, ...Array.from(content.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length)];
    this.#feeds = positionsOf(content, "\n");
  }

  /** A position past the end of its line, or of the text, means that end. */
  offsetOf({ line, character }: Position): number {
    const start = this.#starts[line] ?? this.content.length;
    const next = this.#starts[line + 1];
    return Math.min(start + character, next === undefined ? this.content.length : next - 1);
  }

  positionOf(offset: number): Position {
    const line = countBelow(this.#starts, offset + 1) - 1;
    return { line, character: offset - (this.#starts[line] ?? 0) };
  }

  slice({ start, end }: Range): string {
    return this.content.slice(this.offsetOf(start), this.offsetOf(end));
  }

  /** As `view` numbers it. */
  lineNumberOf(position: Position): number {
    return countBelow(this.#feeds, this.offsetOf(position)) + 1;
  }

  line(number: number): string {
    const start = number === 1 ? 0 : (this.#feeds[number - 2] ?? this.content.length) + 1;
    return this.content.slice(start, this.#feeds[number - 1]);
  }

  /** Where the name stands as a whole word. */
  occurrences(name: string): Position[] {
    const word = new RegExp(`(?<![\\p{ID_Continue}$])${RegExp.escape(name)}(?![\\p{ID_Continue}$])`, "gu");
    return Array.from(this.content.matchAll(word), ({ index }) => this.positionOf(index));
  }
}

function countBelow(ascending: number[], limit: number): number {
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((ascending[middle] ?? limit) < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}
