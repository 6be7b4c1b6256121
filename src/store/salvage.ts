import { Database } from "bun:sqlite";
import { existsSync, renameSync } from "node:fs";
import { codeOf } from "../core/errors.ts";
import { openDatabase, StorageProblem } from "./database.ts";
import { blobsNamedIn } from "./payload.ts";

type Row = Record<string, string | number | Uint8Array | null>;

export interface Salvage {
  /** Where the damaged file now lies, or null if there was no damage. */
  kept_as: string | null;
  sessions: number;
  events: number;
}

/** Moves a damaged database aside, and fills a new one with all that can still be read of each session. */
export function salvage(file: string): Salvage {
  if (!existsSync(file) || isSound(file)) return { kept_as: null, sessions: 0, events: 0 };
  const keptAs = `${file}.damaged-${Date.now()}`;
  for (const suffix of ["-wal", "-shm", ""]) if (existsSync(file + suffix)) renameSync(file + suffix, keptAs + suffix);

  using damaged = new Database(keptAs, { readonly: true });
  using fresh = openDatabase(file);
  const insert = (table: string, row: Row): unknown =>
    fresh.query(`INSERT OR IGNORE INTO ${table} VALUES (${Object.keys(row).fill("?")})`).run(...Object.values(row));

  function copyBlob(holding: Row): boolean {
    const [blob] = readable(damaged, "SELECT * FROM blobs WHERE hash = ?", String(holding.hash));
    if (blob)
      for (const [table, row] of [["blobs", blob] as const, ["session_blobs", holding] as const]) insert(table, row);
    return blob !== undefined;
  }

  const total = { kept_as: keptAs, sessions: 0, events: 0 };
  fresh.transaction(() => {
    for (const session of readable(damaged, "SELECT * FROM sessions")) {
      const id = String(session.id);
      insert("sessions", session);
      total.sessions++;
      for (const holding of readable(damaged, "SELECT * FROM session_blobs WHERE session_id = ?", id))
        copyBlob(holding);
      // A history is valid only without gaps, so it ends at the first event that is lost.
      let next = 1;
      for (const event of readable(damaged, "SELECT * FROM events WHERE session_id = ? ORDER BY seq", id)) {
        const hasBlobs = blobsNamedIn(String(event.data)).every((hash) =>
          copyBlob({ id, hash, snapshot_at: null, after_seq: 0 }),
        );
        if (event.seq !== next++ || !hasBlobs) break;
        insert("events", event);
        total.events++;
      }
    }
    for (const grant of readable(damaged, "SELECT * FROM project_grants")) insert("project_grants", grant);
  })();
  return total;
}

function isSound(file: string): boolean {
  try {
    using database = new Database(file, { readonly: true });
    return database.query("PRAGMA integrity_check(1)").values()[0]?.[0] === "ok";
  } catch (error) {
    if (/^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? "")) return false;
    throw new StorageProblem(file, error);
  }
}

/** The rows up to the first that cannot be read. */
function* readable(database: Database, sql: string, ...values: string[]): Generator<Row> {
  try {
    using statement = database.prepare<Row, string[]>(sql);
    yield* statement.iterate(...values);
  } catch {
    // That is the damage.
  }
}
