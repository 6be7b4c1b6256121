// The log holds every session of one data folder. It finds, lists, branches and erases them.
import type { Database } from "bun:sqlite";
import { existsSync, rmSync } from "node:fs";
import { join, sep } from "node:path";
import type { Grant } from "../core/effect.ts";
import type { EventType, Session } from "../core/events.ts";
import { newId } from "../core/hash.ts";
import type { Mask } from "../core/mask.ts";
import { dropUnusedBlobs, expireSnapshots } from "./blobs.ts";
import { catchStorageErrors, openDatabase } from "./database.ts";
import { Poll } from "./events.ts";
import { FoldCache } from "./folds.ts";
import { NEXT_RECENCY, type SessionIdentity, type Storage, StoredSession } from "./session.ts";

export interface SessionRow {
  id: string;
  folder: string;
  title: string | null;
  parent_id: string | null;
  opened_by: string | null;
  created_at: number;
  last_run_at: number;
}

const ROW = "SELECT id, folder, title, parent_id, opened_by, created_at, last_run_at FROM sessions";
const IN_FOLDER = "instr(folder || ?2, ?1 || ?2) = 1";
const NO_CHILD = "ifnull(opened_by, '') NOT GLOB 'ses_*'";
const NEWEST_FIRST = "recency DESC, rowid DESC";

/** The database is opened on first use, so a command that needs no session creates nothing. */
export class Log {
  readonly file: string;
  readonly #leaseFolder: string;
  readonly #mask: Mask;
  readonly #build: string;
  readonly #sessions = new Map<string, StoredSession>();
  #opened: Storage | undefined;

  /** `build` identifies this executable. By default it is unique, so that no stored fold is relied on. */
  constructor(dataFolder: string, mask: Mask, build: string = newId("build")) {
    this.file = join(dataFolder, "bmo.db");
    this.#leaseFolder = join(dataFolder, "leases");
    this.#mask = mask;
    this.#build = build;
  }

  /** A session that the user did not open is never its folder's latest. */
  create(folder: string, openedBy: string | null = null): StoredSession {
    return this.#session({ id: newId("ses"), folder, opened_by: openedBy });
  }

  find(id: string): StoredSession | undefined {
    const row = this.#sessions.has(id) ? undefined : this.describe(id);
    return row ? this.#session(row) : this.#sessions.get(id);
  }

  /** Finds where a run began. Its copies in branches came later. */
  findRun(runId: string): { session: StoredSession; seq: number } | undefined {
    const sql = "SELECT session_id, seq FROM events WHERE run_id = ? AND type = 'run.started' ORDER BY rowid LIMIT 1";
    const [start] = this.#all<{ session_id: string; seq: number }>(sql, runId);
    const session = start && this.find(start.session_id);
    return session && { session, seq: start.seq };
  }

  describe(id: string): SessionRow | undefined {
    return this.#all<SessionRow>(`${ROW} WHERE id = ?`, id)[0];
  }

  /** Finds the session whose sub-agent this one is. */
  findParent(session: Session): StoredSession | undefined {
    const openedBy = this.find(session.id)?.openedBy;
    return openedBy ? this.find(openedBy) : undefined;
  }

  /** Finds the session that the user began: this one, or the topmost above it. */
  findTopmost<Given extends Session>(session: Given): Given | StoredSession {
    const parent = this.findParent(session);
    return parent ? this.findTopmost(parent) : session;
  }

  /** Lists the sessions in this folder or below it that have had sub-agents, the latest first. */
  parents(folder: string): StoredSession[] {
    const sql = `${ROW} WHERE id IN (SELECT opened_by FROM sessions WHERE opened_by IS NOT NULL)
      AND ${NO_CHILD} AND ${IN_FOLDER} ORDER BY ${NEWEST_FIRST}`;
    return this.#select(sql, folder, sep);
  }

  /** Finds the session started in this folder that ran last. */
  latest(folder: string): StoredSession | undefined {
    const sql = `${ROW} WHERE folder = ? AND opened_by IS NULL ORDER BY ${NEWEST_FIRST} LIMIT 1`;
    return this.#select(sql, folder)[0];
  }

  /** Lists the latest sessions that were started in this folder or below it, without sub-agents. */
  recent(folder: string, limit: number): StoredSession[] {
    return this.within(folder, limit).map((row) => this.#session(row));
  }

  /** Gives the rows of those sessions, a page at a time. */
  within(folder: string, limit: number, offset: number = 0): SessionRow[] {
    const sql = `${ROW} WHERE ${IN_FOLDER} AND ${NO_CHILD} ORDER BY ${NEWEST_FIRST} LIMIT ?3 OFFSET ?4`;
    return this.#all(sql, folder, sep, limit, offset);
  }

  /** Lists the sessions whose run has begun and not ended, in whichever live process. */
  running(folder: string): StoredSession[] {
    return this.unfinished(folder).filter((session) => session.isHeld);
  }

  /** Lists the sessions whose run has begun and not ended, including the ones that a crash cut off. */
  unfinished(folder: string): StoredSession[] {
    const sql = `${ROW} WHERE ${IN_FOLDER} AND 'run.started' = (
      SELECT type FROM events INDEXED BY run_bounds
      WHERE session_id = id AND type IN ('run.started', 'run.ended') ORDER BY seq DESC LIMIT 1)`;
    return this.#select(sql, folder, sep);
  }

  /** Lists the session with all that it was branched from, and all of their branches. */
  family(id: string): StoredSession[] {
    const sql = `WITH RECURSIVE kin (id) AS (
        VALUES (?) UNION SELECT parent_id FROM sessions JOIN kin USING (id) WHERE parent_id IS NOT NULL
        UNION SELECT sessions.id FROM sessions JOIN kin ON parent_id = kin.id)
      ${ROW} WHERE id IN kin`;
    return this.#select(sql, id);
  }

  /** Gives a position in the log as a whole, for `activeSince`. */
  mark(): number {
    return this.#all<{ mark: number }>("SELECT ifnull(max(rowid), 0) AS mark FROM events")[0]?.mark ?? 0;
  }

  /**
   * Says where an event stands in the log as a whole, whatever the clock said. A branch's copy stands where its
   * original does.
   */
  findPosition(sessionId: string, seq: number): number | undefined {
    const sql = `SELECT events.rowid AS position, iif(seq <= parent_seq, parent_id, NULL) AS copiedFrom
      FROM events JOIN sessions ON id = session_id WHERE session_id = ? AND seq = ?`;
    const [row] = this.#all<{ position: number; copiedFrom: string | null }>(sql, sessionId, seq);
    return (row?.copiedFrom ? this.findPosition(row.copiedFrom, seq) : undefined) ?? row?.position;
  }

  /**
   * Lists the sessions with events of this type since a mark, and the position before the first. A branch's copies are
   * old.
   */
  activeSince(mark: number, type: EventType): { session: string; after: number }[] {
    const sql = `SELECT id AS session, min(seq) - 1 AS after FROM events NOT INDEXED CROSS JOIN sessions ON id = session_id
      WHERE events.rowid > ? AND type = ? AND seq > ifnull(parent_seq, 0) GROUP BY id`;
    return this.#all(sql, mark, type);
  }

  /** Lists every session but those of sub-agents: this folder's and then the others, each newest first. */
  list(folder: string): SessionRow[] {
    return this.#all(`${ROW} WHERE ${NO_CHILD} ORDER BY folder = ? DESC, ${NEWEST_FIRST}`, folder);
  }

  rename(id: string, title: string): void {
    this.#all("UPDATE sessions SET title = ? WHERE id = ?", this.#mask.text(title), id);
  }

  /** Makes a new session with the parent's events up to and including `seq`. */
  branch(parent: StoredSession, seq: number): StoredSession {
    const id = newId("ses");
    const copies = [
      `INSERT INTO sessions SELECT ?1, folder, title, id, ?3, ${Date.now()}, ${Date.now()}, NULL, ${NEXT_RECENCY}
       FROM sessions WHERE id = ?2`,
      "INSERT INTO events SELECT ?1, seq, run_id, time, type, data FROM events WHERE session_id = ?2 AND seq <= ?3",
      `INSERT INTO session_blobs SELECT ?1, hash, snapshot_at, after_seq FROM session_blobs
       WHERE session_id = ?2 AND after_seq < ?3`,
      "INSERT INTO folds SELECT ?1, view, build, seq, state FROM folds WHERE session_id = ?2 AND seq <= ?3",
    ];
    this.#transact(() => {
      for (const sql of copies) this.#all(sql, id, parent.id, seq);
    });
    return this.#session({ id, folder: parent.folder, opened_by: null });
  }

  /** Erases the session with its sub-agents, and the blobs that no other holds. Hold its lease meanwhile. */
  delete(id: string): string[] {
    const sql = `WITH RECURSIVE kin (id) AS (VALUES (?) UNION SELECT sessions.id FROM sessions JOIN kin ON opened_by = kin.id)
      DELETE FROM sessions WHERE id IN kin RETURNING id`;
    const erased = new Set([id]);
    this.#all("PRAGMA secure_delete = ON");
    this.#free(() => this.#all<{ id: string }>(sql, id).map((row) => erased.add(row.id)));
    this.#all("PRAGMA wal_checkpoint(TRUNCATE)");
    for (const each of erased) {
      this.#sessions.delete(each);
      rmSync(join(this.#leaseFolder, each), { force: true });
    }
    return [...erased];
  }

  /** Gives the disk the space of snapshots that have been released. */
  shrink(): void {
    this.#all("PRAGMA incremental_vacuum");
  }

  expireSnapshots(before: number, maxBytes: number): void {
    this.#free(() => expireSnapshots(this.#database, before, maxBytes));
  }

  projectGrants(root: string): Grant[] {
    const rows = this.#all<{ data: string }>("SELECT data FROM project_grants WHERE root = ?", root);
    return rows.map((row) => JSON.parse(row.data));
  }

  addProjectGrant(root: string, grant: Grant): void {
    this.#all("INSERT OR IGNORE INTO project_grants VALUES (?, ?)", root, JSON.stringify(grant));
  }

  clearProjectGrants(root: string): number {
    return this.#all("DELETE FROM project_grants WHERE root = ? RETURNING root", root).length;
  }

  close(): void {
    this.#opened?.database.close();
  }

  get #storage(): Storage {
    if (this.#opened) return this.#opened;
    const database = openDatabase(this.file);
    const shared = { mask: this.#mask, leaseFolder: this.#leaseFolder, build: this.#build };
    this.#opened = { ...shared, database, folds: new FoldCache(), poll: new Poll(database) };
    return this.#opened;
  }

  get #database(): Database {
    return this.#storage.database;
  }

  #all<Row>(sql: string, ...values: (string | number)[]): Row[] {
    // To look in a log that does not exist would create it.
    if (!this.#opened && sql.startsWith("SELECT") && !existsSync(this.file)) return [];
    return catchStorageErrors(this.file, () => this.#database.query<Row, (string | number)[]>(sql).all(...values));
  }

  #transact(work: () => unknown): void {
    catchStorageErrors(this.file, () => this.#database.transaction(work).immediate());
  }

  #free(release: () => unknown): void {
    this.#transact(() => {
      release();
      dropUnusedBlobs(this.#database);
    });
    this.shrink();
  }

  #select(sql: string, ...values: string[]): StoredSession[] {
    return this.#all<SessionRow>(sql, ...values).map((row) => this.#session(row));
  }

  #session(row: SessionIdentity): StoredSession {
    return this.#sessions.getOrInsertComputed(row.id, () => new StoredSession(this.#storage, row));
  }
}
