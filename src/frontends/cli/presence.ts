import { Database } from "bun:sqlite";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { findDirs, PRESENCE_FILE } from "../../api/index.ts";

/** Long enough for `bmo uninstall` to be done with its glance at the lock. */
const GLANCE_MS = 200;

/** Held until the process ends. */
const locks: Database[] = [];

/** Lets `bmo uninstall` see that the folders are in use. The lock is made in those named, and only joined in others. */
export function showPresence(...makesIn: ("data" | "cache")[]): void {
  const dirs = findDirs(process.env);
  for (const kind of ["data", "cache"] as const) {
    const mayMake = makesIn.includes(kind);
    try {
      if (mayMake) mkdirSync(dirs[kind], { recursive: true, mode: 0o700 });
      const lock = new Database(join(dirs[kind], PRESENCE_FILE), mayMake ? { create: true } : { readonly: true });
      locks.push(lock);
      lock.run(`PRAGMA busy_timeout = ${GLANCE_MS}; BEGIN; PRAGMA user_version`);
    } catch {
      // Whatever needs a folder that cannot be used says so, and in better words.
    }
  }
}
