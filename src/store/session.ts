import { type Database, SQLiteError } from "bun:sqlite";
import type { Delta, Event, Events, EventType, Follower, Session, View } from "../core/events.ts";
import { newId } from "../core/hash.ts";
import type { Mask } from "../core/mask.ts";
import { getBlob, putBlob } from "./blobs.ts";
import { StorageProblem } from "./database.ts";
import { takeLease } from "./lease.ts";
import { packPayload, unpackPayload } from "./payload.ts";

/** How soon a follower sees what another process appended. */
const POLL_MS = 100;
const PAGE = 500;

type Row = Omit<Event, "data"> & { data: string };

export interface Storage {
  database: Database;
  mask: Mask;
  leaseFolder: string;
}

export class StoredSession implements Session {
  readonly id: string;
  readonly folder: string;
  readonly #storage: Storage;
  readonly #folds = new Map<object, { state: unknown; seq: number }>();
  /** Each follower, and the position that it has reached. */
  readonly #followers = new Map<Follower, number>();
  #poll: Timer | undefined;
  #delivering = false;
  #runId: string | null = null;

  constructor(storage: Storage, id: string, folder: string) {
    this.#storage = storage;
    this.id = id;
    this.folder = folder;
  }

  /**
   * Takes the run lease, until the returned function is called. A session is stored from its first run on.
   * What `tidy` appends belongs to the run before.
   */
  beginRun(tidy: () => void): () => void {
    const release = takeLease(this.#storage.leaseFolder, this.id);
    try {
      this.#write((database) =>
        database
          .query("INSERT INTO sessions VALUES (?1, ?2, ?3, ?3) ON CONFLICT DO UPDATE SET last_run_at = ?3")
          .run(this.id, this.folder, Date.now()),
      );
      const end = this.#lastSeq();
      this.#runId = this.#events(Math.max(0, end - 1), end).next().value?.run_id ?? null;
      tidy();
    } catch (error) {
      release();
      throw error;
    }
    this.#runId = newId("run");
    return () => {
      this.#runId = null;
      release();
    };
  }

  append<T extends EventType>(type: T, data: Events[T]): number {
    const seq = this.#write((database) => {
      const payload = packPayload(data, this.#storage.mask, (bytes) => putBlob(database, this.id, bytes));
      const next = this.#lastSeq() + 1;
      database
        .query("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)")
        .run(this.id, next, this.#runId, Date.now(), type, payload);
      return next;
    });
    this.#deliver();
    return seq;
  }

  putBlob(bytes: Uint8Array): string {
    return this.#write((database) => putBlob(database, this.id, bytes));
  }

  getBlob(hash: string): Uint8Array {
    return getBlob(this.#storage.database, hash);
  }

  fold<State>(view: View<State>): Readonly<State> {
    const fold = this.#folds.get(view) ?? { state: view.initial(), seq: 0 };
    this.#folds.set(view, fold);
    const end = this.#lastSeq();
    for (const event of this.#events(fold.seq, end, Object.keys(view.on))) {
      const handle = view.on[event.type] as (state: unknown, data: unknown, event: Event) => void;
      handle(fold.state, event.data, event);
      fold.seq = event.seq;
    }
    fold.seq = end;
    return fold.state as State;
  }

  follow(after: number | "now", follower: Follower): () => void {
    this.#followers.set(follower, after === "now" ? this.#lastSeq() : after);
    this.#poll ??= setInterval(() => this.#deliver(), POLL_MS);
    // Not at once: the follower may need the function that is being returned.
    queueMicrotask(() => this.#deliver());
    return () => {
      this.#followers.delete(follower);
      if (this.#followers.size > 0) return;
      clearInterval(this.#poll);
      this.#poll = undefined;
    };
  }

  publish(delta: Delta): void {
    for (const follower of this.#followers.keys()) follower(delta);
  }

  /** Followers read from the table, so each sees exactly what was committed, in order, whoever wrote it. */
  #deliver(): void {
    if (this.#delivering) return;
    this.#delivering = true;
    try {
      const slowest = (): number => Math.min(...this.#followers.values());
      while (this.#followers.size > 0 && slowest() < this.#lastSeq()) {
        for (const event of this.#events(slowest(), this.#lastSeq())) this.#announce(event);
      }
    } finally {
      this.#delivering = false;
    }
  }

  #announce(event: Event): void {
    for (const [follower, seq] of this.#followers) {
      if (seq !== event.seq - 1) continue;
      this.#followers.set(follower, event.seq);
      follower(event);
    }
  }

  *#events(after: number, end: number, types?: string[]): Generator<Event> {
    const page = this.#storage.database.query<Row, [string, number, number, string | null]>(
      `SELECT session_id, run_id, seq, time, type, data FROM events
       WHERE session_id = ?1 AND seq > ?2 AND seq <= ?3 AND (?4 IS NULL OR type IN (SELECT value FROM json_each(?4)))
       ORDER BY seq LIMIT ${PAGE}`,
    );
    for (let seq = after; seq < end; ) {
      const rows = this.#guard(() => page.all(this.id, seq, end, types ? JSON.stringify(types) : null));
      for (const row of rows) yield { ...row, data: unpackPayload(row.data, (hash) => this.getBlob(hash)) } as Event;
      seq = rows[PAGE - 1]?.seq ?? end;
    }
  }

  #lastSeq(): number {
    const last = this.#storage.database.query("SELECT max(seq) FROM events WHERE session_id = ?");
    return Number(this.#guard(() => last.values(this.id))[0]?.[0]);
  }

  #write<Result>(work: (database: Database) => Result): Result {
    const { database } = this.#storage;
    return this.#guard(() => database.transaction(work).immediate(database));
  }

  #guard<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      throw error instanceof SQLiteError ? new StorageProblem(this.#storage.database.filename, error) : error;
    }
  }
}
