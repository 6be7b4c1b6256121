// Opens and migrates the SQLite database, and explains its failures.
import { Database, SQLiteError } from "bun:sqlite";
import { closeSync, existsSync, mkdirSync, openSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { getErrorCode, getErrorMessage, Problem } from "../core/errors.ts";
import { MIGRATIONS, type Migration } from "./migrations.ts";

const BUSY_TIMEOUT_MS = 15_000;
const WAL_LIMIT_BYTES = 16 * 1024 * 1024;
/** These are NFS, SMB, SMB2, CIFS, 9P, AFS, Ceph and Lustre, as Linux numbers them. */
const NETWORK_FILE_SYSTEMS = [0x6969, 0x517b, 0xfe534d42, 0xff534d42, 0x01021997, 0x5346414f, 0x00c36400, 0x0bd00bd0];

/** The log cannot be read or written. A run does not go on without its record. */
export class StorageProblem extends Problem {
  readonly isDamage: boolean;

  constructor(file: string, cause: unknown) {
    const isDamage = cause instanceof SyntaxError || /^SQLITE_(CORRUPT|NOTADB)/.test(getErrorCode(cause) ?? "");
    const advice = isDamage
      ? "It is damaged: `bmo session recover` keeps it, and copies what can be read into a new one."
      : "Check its permissions and the free space, or set BMO_GLOBAL_DATA to another folder.";
    super(`bmo cannot use its database ${file}: ${getErrorMessage(cause)}. The file was left as it is. ${advice}`);
    this.isDamage = isDamage;
  }
}

/** Turns SQLite's failures, and stored JSON that does not parse, into a `StorageProblem`. */
export function catchStorageErrors<Result>(file: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof SQLiteError || error instanceof SyntaxError ? new StorageProblem(file, error) : error;
  }
}

export function openDatabase(file: string, migrations: Migration[] = MIGRATIONS): Database {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    // SQLite gives its journal files the mode of this one.
    if (!existsSync(file)) closeSync(openSync(file, "a", 0o600));
    const database = new Database(file, { strict: true });
    database.run(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    // Only a file without tables can be given this, and it lets a deletion return space to the disk.
    if (statSync(file).size === 0) patiently(database, "PRAGMA auto_vacuum = INCREMENTAL");
    patiently(database, `PRAGMA journal_mode = ${chooseJournalMode(statfsSync(file).type)}`);
    database.run(
      `PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = ${WAL_LIMIT_BYTES}`,
    );
    migrate(database, migrations);
    return database;
  } catch (error) {
    throw error instanceof Problem ? error : new StorageProblem(file, error);
  }
}

/** WAL relies on shared memory, which machines that share a folder over a network do not have. */
export function chooseJournalMode(fileSystemType: number): "WAL" | "TRUNCATE" {
  return isNetworkFileSystem(fileSystemType) ? "TRUNCATE" : "WAL";
}

export function isNetworkFileSystem(type: number): boolean {
  return NETWORK_FILE_SYSTEMS.includes(type >>> 0);
}

/** SQLite ignores the busy timeout for these settings when several processes attempt them at once. */
function patiently(database: Database, pragma: string): void {
  const deadline = Date.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      database.run(pragma);
      return;
    } catch (error) {
      if (!getErrorCode(error)?.startsWith("SQLITE_BUSY") || Date.now() > deadline) throw error;
      Bun.sleepSync(1 + Math.random() * 5);
    }
  }
}

function migrate(database: Database, migrations: Migration[]): void {
  const format = (): number => Number(database.query("PRAGMA user_version").values()[0]?.[0]);
  if (format() === migrations.length) return;

  const upgrade = database.transaction(() => {
    // Read again under the write lock: another process may have got here first.
    const current = format();
    if (current > migrations.length) {
      throw new Problem(`${database.filename} was written by a newer bmo (format ${current}). Upgrade bmo to open it.`);
    }
    for (const step of migrations.slice(current)) {
      if (typeof step === "string") database.run(step);
      else step(database);
    }
    database.run(`PRAGMA user_version = ${migrations.length}`);
  });
  upgrade.immediate();
}
