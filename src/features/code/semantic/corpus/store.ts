// Stores a project's chunks and their words in SQLite. Any number of processes may read and write it.
import type { Database } from "bun:sqlite";
import { statSync } from "node:fs";
import { join } from "node:path";
import { getErrorCode } from "../../../../core/errors.ts";
import { sha256 } from "../../../../core/hash.ts";
import type { Rules } from "../../../../policy/rules.ts";
import { openDatabase, StorageProblem } from "../../../../store/database.ts";
import { splitWords } from "../words.ts";
import type { SourceChunk } from "./chunks.ts";

/** The format is part of an index's name. Raise it when the schema, the chunks or the words change. */
const FORMAT = 2;

/** A chunk's id is never used again, so the sidecar can follow by the last one that it has seen. */
const SCHEMA = `
  CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, hash TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL,
    hash INTEGER NOT NULL
  );
  CREATE INDEX chunks_by_path ON chunks (path);
  CREATE VIRTUAL TABLE words USING fts5(title, body, tokenize = 'porter unicode61');`;

const TITLE_WEIGHT = 3;

interface FileVersion {
  /** The path is relative to the workspace's top. */
  path: string;
  /** While the stamp is the same, the file need not be read. */
  stamp: string;
  hash: string;
}

/** This says where a chunk is, and which hash its file had. */
export interface ChunkLocation {
  path: string;
  start: number;
  end: number;
  hash: string;
}

/** Maps each chunk's id to its score. */
export type ChunkScores = Map<number, number>;

export function getIndexFolder({ dirs, root }: Rules): string {
  return join(dirs.cache, "semantic", `${sha256(root).slice(0, 24)}-${FORMAT}`);
}

export const getWordsFile = (folder: string): string => join(folder, "words.db");

export function isDamage(error: unknown): boolean {
  return error instanceof StorageProblem ? error.isDamage : /^SQLITE_(CORRUPT|NOTADB)/.test(getErrorCode(error) ?? "");
}

export class ChunkStore {
  readonly #database: Database;
  readonly #inode: number;

  constructor(folder: string) {
    this.#database = openDatabase(getWordsFile(folder), [SCHEMA]);
    this.#database.run("PRAGMA secure_delete = ON");
    this.#inode = statSync(getWordsFile(folder)).ino;
  }

  /** Says whether the cache has been cleared under the open database. */
  get isOrphaned(): boolean {
    return statSync(this.#database.filename, { throwIfNoEntry: false })?.ino !== this.#inode;
  }

  #all<Row>(sql: string, ...values: (string | number)[]): Row[] {
    return this.#database.query<Row, (string | number)[]>(sql).all(...values);
  }

  #count(rows: string, ...values: (string | number)[]): number {
    return this.#all<{ count: number }>(`SELECT count(*) AS count FROM ${rows}`, ...values)[0]?.count ?? 0;
  }

  fileCount(): number {
    return this.#count("files");
  }

  chunkCount(): number {
    return this.#count("chunks");
  }

  chunkCountUpTo(id: number): number {
    return this.#count("chunks WHERE id <= ?", id);
  }

  readStamps(): Map<string, string> {
    return new Map(this.#database.query("SELECT path, stamp FROM files").values() as [string, string][]);
  }

  atomically(work: () => void): void {
    this.#database.transaction(work).immediate();
  }

  /** Records the stamp and returns true, if the content is what is indexed. */
  confirm({ path, stamp, hash }: FileVersion): boolean {
    return (
      this.#all("UPDATE files SET stamp = ? WHERE path = ? AND hash = ? RETURNING 1", stamp, path, hash).length > 0
    );
  }

  /** Has the next scan read the file, whatever its stamp. */
  invalidate(path: string): void {
    this.#all("UPDATE files SET stamp = '' WHERE path = ?", path);
  }

  clear(): void {
    this.atomically(() => this.#database.run("DELETE FROM files; DELETE FROM chunks; DELETE FROM words"));
  }

  /** Returns how many chunks the file had. */
  remove(path: string): number {
    const removed = this.#all<{ id: number }>("DELETE FROM chunks WHERE path = ? RETURNING id", path);
    for (const { id } of removed) this.#all("DELETE FROM words WHERE rowid = ?", id);
    this.#all("DELETE FROM files WHERE path = ?", path);
    return removed.length;
  }

  /** Leaves nothing of these files in the index, its free pages or its journal. */
  erase(paths: string[]): void {
    this.atomically(() => {
      for (const path of paths) this.remove(path);
      this.#all("INSERT INTO words (words) VALUES ('optimize')");
    });
    this.#all("PRAGMA wal_checkpoint(TRUNCATE)");
  }

  add({ path, stamp, hash }: FileVersion, chunks: SourceChunk[]): void {
    this.#all("INSERT INTO files VALUES (?, ?, ?)", path, stamp, hash);
    const addChunk = this.#database.query("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)");
    for (const { start, end, scope, text } of chunks) {
      const names = [path.replace(/\.\w+$/, ""), ...scope.map(stripParameters)];
      const [title, body] = [splitWords(names.join(" ")).join(" "), splitWords(text).join(" ")];
      const id = addChunk.run(path, start, end, Number(Bun.hash(`${title}\n${body}`) >> 11n)).lastInsertRowid;
      this.#all("INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)", Number(id), title, body);
    }
  }

  /** The words hold only letters and digits, and are quoted, so none is read as FTS5's syntax. */
  match(words: string[], limit: number): ChunkScores {
    const sql = `SELECT rowid, -bm25(words, ${TITLE_WEIGHT}, 1) AS score FROM words(?) ORDER BY score DESC LIMIT ?`;
    const anyOf = words.map((word) => `"${word}"`).join(" OR ");
    return new Map(this.#database.query(sql).values(anyOf, limit) as [number, number][]);
  }

  countChunksWith(word: string): number {
    return this.#count("words(?)", `"${word}"`);
  }

  locateChunk(id: number): ChunkLocation | undefined {
    return this.#all<ChunkLocation>(
      "SELECT path, start, end, files.hash FROM chunks JOIN files USING (path) WHERE id = ?",
      id,
    )[0];
  }

  readWords(id: number): { title: string[]; body: string[] } | undefined {
    const [row] = this.#all<{ title: string; body: string }>("SELECT title, body FROM words WHERE rowid = ?", id);
    return row && { title: row.title.split(" "), body: row.body.split(" ") };
  }

  listChunksAfter(id: number, limit: number): { id: number; hash: number }[] {
    return this.#all("SELECT id, hash FROM chunks WHERE id > ? ORDER BY id LIMIT ?", id, limit);
  }

  column(name: "id" | "hash"): Set<number> {
    return new Set(this.#database.query(`SELECT ${name} FROM chunks`).values().flat() as number[]);
  }

  close(): void {
    this.#database.close();
  }
}

/** Takes the parameters off a definition's first line. Go puts a receiver before the name. */
function stripParameters(heading: string): string {
  return heading.replace(/^func \((.*?)\)/, "$1").replace(/\(.*/, "");
}
