import { Database } from "bun:sqlite";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { codeOf, Problem } from "../core/errors.ts";
import { StorageProblem } from "./database.ts";

export class SessionBusy extends Problem {}

/**
 * Takes the sole right to run a session, until the returned function is called. The lease is a lock on an empty
 * file, so the system frees it the moment its holder dies, with no process ids to go stale.
 */
export function takeLease(folder: string, sessionId: string): () => void {
  const file = join(folder, sessionId);
  let lock: Database | undefined;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    lock = new Database(file);
    lock.run("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return () => lock?.close();
  } catch (error) {
    lock?.close();
    if (codeOf(error) !== "SQLITE_BUSY") throw new StorageProblem(file, error);
    throw new SessionBusy(`Session ${sessionId} is busy in another run. Wait for it to end, or start a new session.`);
  }
}
