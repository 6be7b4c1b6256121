// One stored session: its events, folds, followers and blobs, and the lease that lets one process run it.
import { Database } from "bun:sqlite";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { Conflict, getErrorCode } from "../core/errors.ts";
import type { BlobLifetime, Delta, Event, Events, EventType, Follower, Session, View } from "../core/events.ts";
import { shorten } from "../core/format.ts";
import { newId } from "../core/hash.ts";
import type { Mask } from "../core/mask.ts";
import {
  getBlob,
  hasBlob,
  holdSnapshot,
  packPayload,
  plainPayload,
  putBlob,
  releaseSnapshot,
  unpackPayload,
} from "./blobs.ts";
import { catchStorageErrors, StorageProblem } from "./database.ts";
import { type EventRow, EventRows, type Poll } from "./events.ts";
import { EVENTS_BETWEEN_SAVES, type Fold, type FoldCache, type FoldKey, loadFold, saveFold } from "./folds.ts";

const UNTITLED = "(no prompt yet)";

/** This is the SQL for the `recency` of a session that runs now. */
export const NEXT_RECENCY = "(SELECT ifnull(max(recency), 0) + 1 FROM sessions)";

export interface Storage {
  database: Database;
  mask: Mask;
  leaseFolder: string;
  build: string;
  folds: FoldCache;
  poll: Poll;
}

export interface SessionIdentity {
  id: string;
  folder: string;
  opened_by: string | null;
}

export class StoredSession implements Session {
  readonly id: string;
  readonly folder: string;
  readonly openedBy: string | null;
  readonly #storage: Storage;
  readonly #rows: EventRows;
  /** This has each follower, and the position that it has reached. */
  readonly #followers = new Map<Follower, number>();
  readonly #catchUp = (): void => this.#deliver();
  #delivering = false;
  #runId: string | null = null;

  constructor(storage: Storage, { id, folder, opened_by }: SessionIdentity) {
    this.#storage = storage;
    this.#rows = new EventRows(storage.database, id);
    this.id = id;
    this.folder = folder;
    this.openedBy = opened_by;
  }

  /**
   * Takes the session's lease, until the returned function is called. Until `beginRun`, what is appended belongs
   * to the run before, which may need repair.
   */
  hold(): () => void {
    const { database, leaseFolder, folds } = this.#storage;
    const last = "SELECT run_id FROM events WHERE session_id = ? AND run_id IS NOT NULL ORDER BY seq DESC LIMIT 1";
    const row = this.#guard(() => database.query<Pick<EventRow, "run_id">, [string]>(last).get(this.id));
    const release = lockSession(leaseFolder, this.id);
    const unpin = folds.pin(this.id);
    this.#runId = row?.run_id ?? null;
    this.#rows.isRunHere = true;
    return () => {
      this.#runId = null;
      this.#rows.isRunHere = false;
      unpin();
      release();
    };
  }

  get isHeld(): boolean {
    return this.#rows.isRunHere || isLeased(this.#storage.leaseFolder, this.id);
  }

  /** Groups what follows under a new run id: the work on one prompt, or one act of the user's such as an undo. */
  beginRun(): void {
    this.#runId = newId("run");
  }

  /** Makes this its folder's latest session. A session is stored from the first time on, and keeps its first title. */
  touch(title: string = UNTITLED): void {
    const sql = `INSERT INTO sessions (id, folder, title, created_at, last_run_at, opened_by, recency)
                 VALUES (?1, ?2, ?3, ?4, ?4, ?5, ${NEXT_RECENCY})
                 ON CONFLICT DO UPDATE
                 SET last_run_at = ?4, recency = excluded.recency, title = iif(title = '${UNTITLED}', ?3, title)`;
    const { database, mask } = this.#storage;
    const shown = shorten(mask.text(title), 80);
    this.atomically(() => database.query(sql).run(this.id, this.folder, shown, Date.now(), this.openedBy));
  }

  append<T extends EventType>(type: T, data: Events[T]): number {
    const { database, mask } = this.#storage;
    const add = (payload: string): number => this.#rows.add(this.#runId, type, payload);
    const plain = plainPayload(data, mask);
    if (plain === undefined || database.inTransaction) {
      const put = (bytes: Uint8Array): string => putBlob(database, this.id, bytes, "lasting");
      return this.atomically(() => add(plain ?? packPayload(data, mask, put)));
    }
    const seq = add(plain);
    this.#deliver();
    return seq;
  }

  atomically<Result>(work: () => Result): Result {
    const { database } = this.#storage;
    if (database.inTransaction) return work();
    this.#rows.refresh();
    let result: Result;
    try {
      result = this.#guard(() => database.transaction(work).immediate());
    } catch (error) {
      this.#rows.forget();
      throw error;
    }
    this.#deliver();
    return result;
  }

  putBlob(bytes: Uint8Array, keeping: BlobLifetime): string {
    return this.atomically(() => putBlob(this.#storage.database, this.id, bytes, keeping));
  }

  hasBlob(hash: string): boolean {
    return this.#guard(() => hasBlob(this.#storage.database, hash));
  }

  holdSnapshot(hash: string): void {
    this.atomically(() => holdSnapshot(this.#storage.database, this.id, hash));
  }

  releaseSnapshot(hash: string): void {
    this.atomically(() => releaseSnapshot(this.#storage.database, this.id, hash));
  }

  getBlob(hash: string): Uint8Array | undefined {
    return this.#guard(() => getBlob(this.#storage.database, hash));
  }

  fold<State>(view: View<State>): Readonly<State> {
    const end = this.lastSeq;
    const folds = this.#storage.folds.of(this.id);
    const fold = folds.get(view) ?? folds.getOrInsert(view, this.#startingFold(view, end));
    if (fold.seq >= end) return fold.state as State;
    for (const row of this.#rows.between(fold.seq, end, Object.keys(view.on))) {
      const event = this.#unpack(row, view.exactPaths);
      const handle = view.on[event.type] as (state: unknown, data: unknown, event: Event) => void;
      handle(fold.state, event.data, event);
      fold.seq = event.seq;
    }
    fold.seq = end;
    if (end - fold.savedSeq >= EVENTS_BETWEEN_SAVES) saveFold(this.#storage.database, this.#toFoldKey(view), fold);
    return fold.state as State;
  }

  #startingFold<State>(view: View<State>, end: number): Fold {
    const load = (): Fold | undefined => loadFold(this.#storage.database, this.#toFoldKey(view));
    const stored = end < EVENTS_BETWEEN_SAVES ? undefined : this.#guard(load);
    return stored ?? { state: view.initial(), seq: 0, savedSeq: 0 };
  }

  #toFoldKey({ name }: Pick<View<unknown>, "name">): FoldKey {
    return { sessionId: this.id, view: name, build: this.#storage.build };
  }

  read<T extends EventType>(types?: T[], after: number = 0, exactPaths?: boolean): Iterable<Event<T>> {
    return this.#events(after, this.lastSeq, types, exactPaths) as Iterable<Event> as Iterable<Event<T>>;
  }

  follow(after: number | "now", follower: Follower): () => void {
    this.#followers.set(follower, after === "now" ? this.lastSeq : after);
    this.#storage.poll.add(this.#catchUp);
    // Not at once: the follower may need the function that is being returned.
    queueMicrotask(this.#catchUp);
    return () => {
      this.#followers.delete(follower);
      if (this.#followers.size === 0) this.#storage.poll.remove(this.#catchUp);
    };
  }

  publish(delta: Delta): void {
    for (const follower of this.#followers.keys()) follower(delta);
  }

  /** Followers read the stored rows, so each sees exactly what was committed, in order, whoever wrote it. */
  #deliver(): void {
    if (this.#delivering) return;
    this.#delivering = true;
    try {
      const slowest = (): number => Math.min(...this.#followers.values());
      while (this.#followers.size > 0 && slowest() < this.lastSeq) {
        for (const event of this.#events(slowest(), this.lastSeq)) this.#announce(event);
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

  *#events(after: number, end: number, types?: string[], exactPaths?: boolean): Generator<Event> {
    for (const row of this.#rows.between(after, end, types)) yield this.#unpack(row, exactPaths);
  }

  get lastSeq(): number {
    return this.#rows.last;
  }

  #unpack(row: EventRow, exactPaths: boolean = false): Event {
    const blob = (hash: string): Uint8Array => {
      const bytes = this.getBlob(hash);
      if (!bytes) throw new SyntaxError(`event ${row.seq} of ${this.id} has lost a part of its content`);
      return bytes;
    };
    return { ...row, data: this.#guard(() => unpackPayload(row.data, blob, exactPaths)) } as Event;
  }

  #guard<Result>(work: () => Result): Result {
    return catchStorageErrors(this.#storage.database.filename, work);
  }
}

/** This is long enough for `isLeased` in another process to be done with the file. */
const GLANCE_MS = 20;

export class SessionBusy extends Conflict {}

/**
 * Takes the sole right to run a session, until the returned function is called. The lease is a lock on an empty
 * file, so the system frees it the moment its holder dies, with no process ids to go stale.
 */
export function lockSession(folder: string, sessionId: string): () => void {
  const file = join(folder, sessionId);
  let lock: Database | undefined;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    lock = new Database(file);
    lock.run(`PRAGMA busy_timeout = ${GLANCE_MS}; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE`);
    return () => lock?.close();
  } catch (error) {
    lock?.close();
    if (getErrorCode(error) !== "SQLITE_BUSY") throw new StorageProblem(file, error);
    throw new SessionBusy(`Session ${sessionId} is busy in another run. Wait for it to end, or start a new session.`);
  }
}

function isLeased(folder: string, sessionId: string): boolean {
  const file = join(folder, sessionId);
  if (!existsSync(file)) return false;
  try {
    using glance = new Database(file, { readonly: true });
    glance.run("PRAGMA user_version");
    return false;
  } catch (error) {
    if (getErrorCode(error) !== "SQLITE_BUSY") throw new StorageProblem(file, error);
    return true;
  }
}
