// This file stores past prompts, and searches them for Ctrl+R.
import { appendFileSync, chmodSync, closeSync, mkdirSync, openSync, readSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { formatHistoryEntry, listHistoryFiles, parseHistoryEntry } from "../../../api/index.ts";
import { DraftBuffer, stepBack } from "./draft.ts";

const MAX_FILE_BYTES = 1024 * 1024;
/** A longer entry can be recalled until bmo ends, but is not saved. */
const MAX_LINE_BYTES = 128 * 1024;
const MAX_ENTRIES = 5000;

const MAX_QUERY = 1000;

/**
 * The history file holds past prompts, one a line. A full file is renamed, since a rewrite would lose another process's
 * line.
 */
export class History {
  readonly #file: string | undefined;
  #entries: string[] | undefined;

  constructor(file: string | undefined) {
    this.#file = file;
  }

  /** Lists the entries, oldest first. */
  entries(): string[] {
    this.#entries ??= (this.#file ? listHistoryFiles(this.#file) : [])
      .flatMap((file) => readTail(file, MAX_FILE_BYTES + MAX_LINE_BYTES).split("\n"))
      .flatMap((line) => parseHistoryEntry(line)?.text ?? [])
      .filter((entry, index, all) => entry !== all[index - 1])
      .slice(-MAX_ENTRIES);
    return this.#entries;
  }

  add(text: string, session?: string): void {
    if (!text.trim() || text === this.entries().at(-1)) return;
    this.#entries = [...this.entries(), text].slice(-MAX_ENTRIES);
    const line = `${formatHistoryEntry({ text, session })}\n`;
    if (!this.#file || Buffer.byteLength(line) > MAX_LINE_BYTES) return;
    try {
      append(this.#file, line);
    } catch {
      // A full or read-only disk must not stand in the way of the prompt.
    }
  }
}

function append(file: string, line: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const status = statSync(file, { throwIfNoEntry: false });
  if (status && !status.isFile()) return;
  if (status && status.mode & 0o077) chmodSync(file, 0o600);
  if (status && status.size >= MAX_FILE_BYTES) renameSync(file, listHistoryFiles(file)[0]);
  const isTorn = !["", "\n"].includes(readTail(file, 1));
  appendFileSync(file, isTorn ? `\n${line}` : line, { mode: 0o600 });
}

function readTail(file: string, length: number): string {
  let descriptor: number | undefined;
  try {
    const { size } = statSync(file);
    if (size === 0) return "";
    const bytes = Buffer.alloc(Math.min(size, length));
    descriptor = openSync(file, "r");
    readSync(descriptor, bytes, 0, bytes.length, size - bytes.length);
    return new TextDecoder().decode(bytes);
  } catch {
    return "";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Searches back through past prompts, in either letter case, as the query is typed. */
export class HistorySearch {
  /** This is the entry found last, with the cursor on the match. */
  match: DraftBuffer | undefined;
  readonly #newestFirst: string[];
  #query = "";
  #index = -1;
  #hasFailed = false;

  constructor(entries: string[]) {
    this.#newestFirst = [...new Set(entries.toReversed())];
  }

  get line(): string {
    return `${this.#hasFailed ? "no match in" : "search"} history: ${this.#query}`;
  }

  extend(text: string): void {
    this.#query = (this.#query + text).slice(0, MAX_QUERY);
    this.#find(Math.max(this.#index, 0));
  }

  shorten(): void {
    this.#query = this.#query.slice(0, stepBack(this.#query, this.#query.length));
    this.#find(0);
  }

  older(): void {
    this.#find(this.#index + 1);
  }

  #find(from: number): void {
    const pattern = new RegExp(RegExp.escape(this.#query), "iu");
    const index = this.#newestFirst.findIndex((entry, at) => at >= from && pattern.test(entry));
    this.#hasFailed = index < 0;
    if (this.#hasFailed) return;
    this.#index = index;
    this.match = new DraftBuffer(this.#newestFirst[index]);
    this.match.moveTo(Math.max(this.match.text.search(pattern), 0));
  }
}
