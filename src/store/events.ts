// Reads and writes the rows of the events table, and notices those that other processes add.
import type { Database } from "bun:sqlite";
import type { Event } from "../core/events.ts";
import { catchStorageErrors } from "./database.ts";

const PAGE = 500;
const TAIL = { rows: 64, characters: 64 * 1024 };

export type EventRow = Omit<Event, "data"> & { data: string };

const LAST = "SELECT max(seq) FROM events WHERE session_id = ?";
const INSERT = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
const SELECT = `SELECT session_id, run_id, seq, time, type, data FROM events
  WHERE session_id = ?1 AND seq > ?2 AND seq <= ?3 AND (?4 IS NULL OR type IN (SELECT value FROM json_each(?4)))
  ORDER BY seq LIMIT ${PAGE}`;

/**
 * Holds one session's rows of the events table. A run reads back all that it writes, so its latest rows are kept at
 * hand.
 */
export class EventRows {
  readonly #database: Database;
  readonly #sessionId: string;
  /** This process wrote these consecutive rows. They are undefined unless it is running the session. */
  #tail: EventRow[] | undefined;
  /** This is the last position, which is relied on until the event loop next turns. */
  #last: number | undefined;

  constructor(database: Database, sessionId: string) {
    this.#database = database;
    this.#sessionId = sessionId;
  }

  get isRunHere(): boolean {
    return this.#tail !== undefined;
  }

  set isRunHere(isRunHere: boolean) {
    this.#tail = isRunHere ? [] : undefined;
    this.#last = undefined;
  }

  get last(): number {
    if (this.#last !== undefined) return this.#last;
    const last = Number(this.#guard(() => this.#database.query(LAST).values(this.#sessionId))[0]?.[0]);
    if (!this.#tail) return last;
    setImmediate(() => this.refresh());
    this.#last = last;
    return last;
  }

  /** Returns the new row's position. */
  add(run_id: string | null, type: EventRow["type"], data: string): number {
    const row = { session_id: this.#sessionId, run_id, seq: this.last + 1, time: Date.now(), type, data };
    const { session_id, seq, time } = row;
    const { changes } = this.#guard(() => this.#database.query(INSERT).run(session_id, seq, run_id, time, type, data));
    if (changes === 0) {
      // Another process has taken that position.
      this.refresh();
      return this.add(run_id, type, data);
    }
    if (!this.#tail) return seq;
    this.#last = seq;
    if (this.#tail.at(-1)?.seq !== seq - 1 || data.length > TAIL.characters) this.#tail.length = 0;
    if (this.#tail.push(row) > 2 * TAIL.rows) this.#tail.splice(0, TAIL.rows);
    return seq;
  }

  /** Looks again for what other processes have added. */
  refresh(): void {
    this.#last = undefined;
  }

  /** Call this when what was added has been rolled back. */
  forget(): void {
    this.#tail &&= [];
    this.refresh();
  }

  between(after: number, end: number, types?: readonly string[]): Iterable<EventRow> {
    const tail = this.#tail ?? [];
    const first = tail[0]?.seq ?? Number.POSITIVE_INFINITY;
    if (after + 1 < first || end >= first + tail.length) return this.#stored(after, end, types);
    const rows = tail.slice(after + 1 - first, end + 1 - first);
    return types ? rows.filter(({ type }) => types.includes(type)) : rows;
  }

  *#stored(after: number, end: number, types?: readonly string[]): Generator<EventRow> {
    const page = this.#database.query<EventRow, [string, number, number, string | null]>(SELECT);
    for (let seq = after; seq < end; ) {
      const rows = this.#guard(() => page.all(this.#sessionId, seq, end, types ? JSON.stringify(types) : null));
      yield* rows;
      seq = rows[PAGE - 1]?.seq ?? end;
    }
  }

  #guard<Result>(work: () => Result): Result {
    return catchStorageErrors(this.#database.filename, work);
  }
}

/** A follower sees this soon what another process has appended. */
const POLL_MS = 100;

/** Notices other processes' commits, with one timer and one query however many sessions are followed. */
export class Poll {
  readonly #database: Database;
  readonly #listeners = new Set<() => void>();
  #timer: Timer | undefined;
  #version: unknown;

  constructor(database: Database) {
    this.#database = database;
  }

  add(listener: () => void): void {
    this.#listeners.add(listener);
    this.#timer ??= setInterval(() => this.#look(), POLL_MS);
  }

  remove(listener: () => void): void {
    this.#listeners.delete(listener);
    if (this.#listeners.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #look(): void {
    const database = this.#database;
    const version = catchStorageErrors(database.filename, () => database.query("PRAGMA data_version").values()[0]?.[0]);
    if (version === this.#version) return;
    this.#version = version;
    for (const listener of this.#listeners) listener();
  }
}
