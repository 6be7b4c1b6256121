// Formats text for people and models: counts, sizes, times, lists, tables, excerpts and suggestions.
import type { Todo } from "./events.ts";

export function plural(count: number, noun: string, nouns: string = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : nouns}`;
}

export function formatSize(bytes: number): string {
  const units = ["KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), units.length);
  if (power < 1) return plural(bytes, "byte");
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power - 1]}`;
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length).toWellFormed()}…`;
}

/**
 * Formats a file's name for a list. One with a line end or the like in it stands in quotes, so that it reads as one
 * name.
 */
export function quoteIfOdd(name: string): string {
  return /\p{Cc}/u.test(name) ? JSON.stringify(name) : name;
}

/** Finds the candidate that takes the fewest keystrokes to reach from `word`, and how many. */
export function findNearest(word: string, candidates: string[]): { name: string; distance: number } | undefined {
  const typed = word.toLowerCase().slice(0, 100);
  const ranked = candidates.map((name) => ({ name, distance: editDistance(typed, name.toLowerCase()) }));
  const gap = (name: string): number => Math.abs(name.length - typed.length);
  return ranked.sort((a, b) => a.distance - b.distance || gap(a.name) - gap(b.name))[0];
}

/** Finds the candidate that `word` is probably a misspelling of, if there is one. */
export function findMisspelt(word: string, candidates: string[]): string | undefined {
  const closest = findNearest(word, candidates);
  return closest && closest.distance <= 2 ? closest.name : undefined;
}

/** Swapping two neighbours counts as one slip. */
function editDistance(from: string, to: string): number {
  let twoAbove: number[] = [];
  let above = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let row = 1; row <= from.length; row++) {
    const current = [row];
    for (let column = 1; column <= to.length; column++) {
      const replace = (above[column - 1] ?? 0) + (from[row - 1] === to[column - 1] ? 0 : 1);
      const isSwap = row > 1 && column > 1 && from[row - 1] === to[column - 2] && from[row - 2] === to[column - 1];
      const swap = isSwap ? (twoAbove[column - 2] ?? 0) + 1 : replace;
      current.push(Math.min(replace, swap, (above[column] ?? 0) + 1, (current[column - 1] ?? 0) + 1));
    }
    twoAbove = above;
    above = current;
  }
  return above[to.length] ?? 0;
}

/** Formats local time, as in `2026-12-31 09:05`. */
export function formatTime(time: number): string {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 16).replace("T", " ");
}

/** This matches only whole sequences: one that is never closed must not swallow the output after it. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: escape sequences are made of them.
const ESCAPE_SEQUENCE = /\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|\(B)/g;

/** Gives a program's output without its colour codes, and with the returns of progress bars as line ends. */
export function stripControlCodes(output: string): string {
  return stripEscapes(output).replace(/\r\n?/g, "\n");
}

/** Gives a program's output without its colour codes, and with each NUL made visible. */
export function stripEscapes(output: string): string {
  return output.replace(ESCAPE_SEQUENCE, "").replaceAll("\0", "␀");
}

const TODO_MARKS = { pending: "[ ]", in_progress: "[>]", completed: "[x]" };

export function formatTodo({ status, content }: Todo): string {
  return `${TODO_MARKS[status]} ${content}`;
}

/** A choice is one entry of a picker or of a list of completions. */
export interface Choice {
  value: string;
  /** The label is shown in place of the value. */
  label?: string;
  hint?: string;
}

/** Keeps the first `most` items, and then one that says how many were left out. */
export function capList(
  items: string[],
  most: number,
  rest = (count: number): string => `and ${count} more`,
): string[] {
  return items.length > most ? [...items.slice(0, most), rest(items.length - most)] : items;
}

/** Takes as many of the first items as fit in so many characters of JSON. */
export function takeWhileFits<Item>(items: Item[], characters: number): Item[] {
  let room = characters;
  return items.filter((item) => {
    room -= JSON.stringify(item).length + 1;
    return room >= 0;
  });
}

/** Formats rows as lines, with each column as wide as its widest cell. */
export function formatTable(rows: string[][]): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = (rows[0] ?? []).map((_, column) => widthOf(column));
  const lineOf = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return rows.map((row) => lineOf(row).trimEnd()).join("\n");
}

/**
 * Gives the start of a text, without control characters. Even as JSON it is no longer than `length`, give or take a
 * mark.
 */
export function excerpt(text: string, length: number): string {
  const plain = stripControlCodes(shorten(text.trim(), length * 2)).replace(/[^\P{Cc}\n\t]/gu, " ");
  const start = shorten(plain, length);
  const escapes = JSON.stringify(start).length - start.length - 2;
  return shorten(plain, Math.max(length - escapes, length / 2));
}

/** Gives an excerpt on one line. */
export function excerptLine(text: string, length: number): string {
  return excerpt(shorten(text, length * 8).replace(/\s+/g, " "), length);
}

/** Puts text in a Markdown fence that nothing in the text can close. */
export function formatCodeBlock(text: string, language: string = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** Puts text in single quotes, so that a POSIX shell reads it as one literal word. */
export function quoteForShell(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
