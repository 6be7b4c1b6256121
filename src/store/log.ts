import type { Database } from "bun:sqlite";
import { join } from "node:path";
import type { Grant } from "../core/effect.ts";
import { newId } from "../core/hash.ts";
import type { Mask } from "../core/mask.ts";
import { openDatabase } from "./database.ts";
import { StoredSession } from "./session.ts";

/** The database of one data folder. It is opened on first use, so a command that needs no session creates nothing. */
export class Log {
  readonly #folder: string;
  readonly #mask: Mask;
  readonly #sessions = new Map<string, StoredSession>();
  #opened: Database | undefined;

  constructor(dataFolder: string, mask: Mask) {
    this.#folder = dataFolder;
    this.#mask = mask;
  }

  create(folder: string): StoredSession {
    return this.#session(newId("ses"), folder);
  }

  find(id: string): StoredSession | undefined {
    return this.#sessions.get(id) ?? this.#first("WHERE id = ?", id);
  }

  /** The session started in this folder that ran last. */
  latest(folder: string): StoredSession | undefined {
    return this.#first("WHERE folder = ? ORDER BY last_run_at DESC, rowid DESC", folder);
  }

  projectGrants(root: string): Grant[] {
    const rows = this.#database.query<{ data: string }, [string]>("SELECT data FROM project_grants WHERE root = ?");
    return rows.all(root).map((row) => JSON.parse(row.data));
  }

  addProjectGrant(root: string, grant: Grant): void {
    this.#database.query("INSERT OR IGNORE INTO project_grants VALUES (?, ?)").run(root, JSON.stringify(grant));
  }

  clearProjectGrants(root: string): number {
    return this.#database.query("DELETE FROM project_grants WHERE root = ?").run(root).changes;
  }

  close(): void {
    this.#opened?.close();
  }

  get #database(): Database {
    this.#opened ??= openDatabase(join(this.#folder, "bmo.db"));
    return this.#opened;
  }

  #first(condition: string, value: string): StoredSession | undefined {
    const sql = `SELECT id, folder FROM sessions ${condition} LIMIT 1`;
    const row = this.#database.query<{ id: string; folder: string }, [string]>(sql).get(value);
    return row ? this.#session(row.id, row.folder) : undefined;
  }

  #session(id: string, folder: string): StoredSession {
    const storage = { database: this.#database, mask: this.#mask, leaseFolder: join(this.#folder, "leases") };
    const session = this.#sessions.get(id) ?? new StoredSession(storage, id, folder);
    this.#sessions.set(id, session);
    return session;
  }
}
