// Copies what can still be read of a damaged database into a new one.
import { Database } from "bun:sqlite";
import { copyFileSync, existsSync, renameSync, rmSync, statSync, truncateSync } from "node:fs";
import { getErrorCode } from "../core/errors.ts";
import { listNamedBlobs } from "./blobs.ts";
import { openDatabase, StorageProblem } from "./database.ts";
import { addEventDetails } from "./migrations.ts";

const SUFFIXES = ["-wal", "-shm", ""];

type Row = Record<string, string | number | Uint8Array | null>;

export interface Salvage {
  /** The damaged file now lies here. This is null if there was no damage. */
  kept_as: string | null;
  sessions: number;
  events: number;
}

/** Moves a damaged database aside, and fills a new one with all that can still be read of each session. */
export async function salvage(file: string): Promise<Salvage> {
  if (!existsSync(file) || isSound(file)) return { kept_as: null, sessions: 0, events: 0 };
  const keptAs = `${file}.damaged-${Date.now()}`;
  const working = `${keptAs}.copy`;
  try {
    const present = SUFFIXES.filter((suffix) => existsSync(file + suffix));
    for (const suffix of present) copyFileSync(file + suffix, working + suffix);
    await padToStatedLength(working);
    for (const suffix of present) renameSync(file + suffix, keptAs + suffix);

    using damaged = new Database(working);
    using fresh = openDatabase(file);
    return { kept_as: keptAs, ...fresh.transaction(() => copyAll(damaged, fresh))() };
  } finally {
    for (const suffix of SUFFIXES) rmSync(working + suffix, { force: true });
  }
}

function isSound(file: string): boolean {
  try {
    using database = new Database(file, { readonly: true });
    return database.query("PRAGMA integrity_check(1)").values()[0]?.[0] === "ok";
  } catch (error) {
    if (/^SQLITE_(CORRUPT|NOTADB)/.test(getErrorCode(error) ?? "")) return false;
    throw new StorageProblem(file, error);
  }
}

/** SQLite reads nothing of a file that is shorter than its header says. */
async function padToStatedLength(file: string): Promise<void> {
  const header = Buffer.from(await Bun.file(file).slice(0, 32).bytes());
  if (header.length < 32 || !header.toString("latin1").startsWith("SQLite format 3")) return;
  const [pageSize, pages] = [header.readUInt16BE(16), header.readUInt32BE(28)];
  truncateSync(file, Math.max(statSync(file).size, pageSize * pages));
}

function copyAll(damaged: Database, fresh: Database): Omit<Salvage, "kept_as"> {
  const total = { sessions: 0, events: 0 };

  function insert(table: string, row: Row): void {
    fresh
      .query(`INSERT OR IGNORE INTO ${table} (${Object.keys(row)}) VALUES (${Object.keys(row).fill("?")})`)
      .run(...Object.values(row));
  }

  function copyBlob(holding: Row): boolean {
    const [blob] = readable(damaged, "SELECT * FROM blobs WHERE hash = ?", String(holding.hash));
    if (!blob) return false;
    insert("blobs", blob);
    insert("session_blobs", holding);
    return true;
  }

  /** A history is valid only without gaps, so it ends at the first event that is lost. */
  function copyEvents(id: string): void {
    let next = 1;
    for (const event of readable(damaged, "SELECT * FROM events WHERE session_id = ? ORDER BY seq", id)) {
      const holdings = listNamedBlobs(String(event.data)).map((hash) => ({
        session_id: id,
        hash,
        snapshot_at: null,
        after_seq: 0,
      }));
      if (event.seq !== next++ || !holdings.every(copyBlob)) return;
      insert("events", event);
      total.events++;
    }
  }

  for (const session of readable(damaged, "SELECT * FROM sessions")) {
    const id = String(session.id);
    insert("sessions", session);
    total.sessions++;
    for (const holding of readable(damaged, "SELECT * FROM session_blobs WHERE session_id = ?", id)) copyBlob(holding);
    copyEvents(id);
  }
  for (const grant of readable(damaged, "SELECT * FROM project_grants")) insert("project_grants", grant);
  // The damaged file may be of an older format.
  addEventDetails(fresh);
  return total;
}

/** Yields the rows up to the first that cannot be read. */
function* readable(database: Database, sql: string, ...values: string[]): Generator<Row> {
  try {
    using statement = database.prepare<Row, string[]>(sql);
    yield* statement.iterate(...values);
  } catch {
    // That is the damage.
  }
}
