// The presence lock lets `bmo uninstall` see that the data and cache folders are in use.
import { Database } from "bun:sqlite";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { findDirs, PRESENCE_FILE } from "../../api/index.ts";

/** This wait is long enough for `bmo uninstall` to finish testing the lock. */
const BUSY_TIMEOUT_MS = 200;

/** The locks are held until the process ends. */
const locks: Database[] = [];

/** Takes a shared lock in each folder. The lock file is created in the named folders, and only opened in the others. */
export function holdPresenceLock(...createIn: ("data" | "cache")[]): void {
  const dirs = findDirs(process.env);
  for (const kind of ["data", "cache"] as const) {
    const canCreate = createIn.includes(kind);
    try {
      if (canCreate) mkdirSync(dirs[kind], { recursive: true, mode: 0o700 });
      const lock = new Database(join(dirs[kind], PRESENCE_FILE), canCreate ? { create: true } : { readonly: true });
      locks.push(lock);
      lock.run(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; BEGIN; PRAGMA user_version`);
    } catch {
      // The code that needs an unusable folder reports it with a better message.
    }
  }
}
