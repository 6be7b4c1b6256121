import type { Database } from "bun:sqlite";
import { Problem } from "../core/errors.ts";
import { hashOf } from "../core/hash.ts";

/** Stores content once, however many sessions hold it, and returns its hash. Call it inside a transaction. */
export function putBlob(database: Database, sessionId: string, bytes: Uint8Array): string {
  const hash = hashOf(bytes);
  database.query("INSERT OR IGNORE INTO blobs VALUES (?, ?)").run(hash, bytes);
  database.query("INSERT OR IGNORE INTO session_blobs VALUES (?, ?)").run(sessionId, hash);
  return hash;
}

export function getBlob(database: Database, hash: string): Uint8Array {
  const row = database.query<{ bytes: Uint8Array }, [string]>("SELECT bytes FROM blobs WHERE hash = ?").get(hash);
  if (row) return row.bytes;
  throw new Problem(`Stored content ${hash} is missing from ${database.filename}. Start a new session.`);
}
