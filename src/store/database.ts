import { Database } from "bun:sqlite";
import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, messageOf, Problem } from "../core/errors.ts";
import { MIGRATIONS } from "./migrations.ts";

const BUSY_TIMEOUT_MS = 15_000;
const WAL_LIMIT_BYTES = 16 * 1024 * 1024;

/** The log cannot be read or written. A run does not go on without its record. */
export class StorageProblem extends Problem {
  constructor(file: string, cause: unknown) {
    super(
      `bmo cannot use its database ${file}: ${messageOf(cause)}. The file was left as it is. ` +
        "Check its permissions and the free space, or set BMO_GLOBAL_DATA to another folder.",
    );
  }
}

export function openDatabase(file: string, migrations: string[] = MIGRATIONS): Database {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    // SQLite gives its journal files the mode of this one.
    if (!existsSync(file)) closeSync(openSync(file, "a", 0o600));
    const database = new Database(file, { strict: true });
    database.run(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    enterWalMode(database);
    database.run(
      `PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = ${WAL_LIMIT_BYTES}`,
    );
    migrate(database, migrations);
    return database;
  } catch (error) {
    throw error instanceof Problem ? error : new StorageProblem(file, error);
  }
}

/** SQLite ignores the busy timeout for this switch when several processes attempt it at once. */
function enterWalMode(database: Database): void {
  const deadline = Date.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      database.run("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!codeOf(error)?.startsWith("SQLITE_BUSY") || Date.now() > deadline) throw error;
      Bun.sleepSync(1 + Math.random() * 5);
    }
  }
}

function migrate(database: Database, migrations: string[]): void {
  const format = (): number => Number(database.query("PRAGMA user_version").values()[0]?.[0]);
  if (format() === migrations.length) return;

  const upgrade = database.transaction(() => {
    // Read again under the write lock: another process may have got here first.
    const current = format();
    if (current > migrations.length) {
      throw new Problem(`${database.filename} was written by a newer bmo (format ${current}). Upgrade bmo to open it.`);
    }
    for (const step of migrations.slice(current)) database.run(step);
    database.run(`PRAGMA user_version = ${migrations.length}`);
  });
  upgrade.immediate();
}
