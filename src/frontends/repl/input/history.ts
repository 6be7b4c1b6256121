import { appendFileSync, chmodSync, closeSync, mkdirSync, openSync, readSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { formatHistoryEntry, listHistoryFiles, parseHistoryEntry } from "../../../api/index.ts";

const MAX_FILE_BYTES = 1024 * 1024;
/** A longer entry can be recalled until bmo ends, but is not saved. */
const MAX_LINE_BYTES = 128 * 1024;
const MAX_ENTRIES = 5000;

/** Past prompts, one a line. A full file is renamed, since rewriting it would lose another process's line. */
export class History {
  readonly #file: string | undefined;
  #entries: string[] | undefined;

  constructor(file: string | undefined) {
    this.#file = file;
  }

  /** Oldest first. */
  entries(): string[] {
    this.#entries ??= (this.#file ? listHistoryFiles(this.#file) : [])
      .flatMap((file) => tail(file, MAX_FILE_BYTES + MAX_LINE_BYTES).split("\n"))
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
  const isTorn = !["", "\n"].includes(tail(file, 1));
  appendFileSync(file, isTorn ? `\n${line}` : line, { mode: 0o600 });
}

function tail(file: string, length: number): string {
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
