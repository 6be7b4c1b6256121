// Stores content by its hash, and packs an event's data so that it is masked and its long strings lie in blobs.
import type { Database } from "bun:sqlite";
import type { BlobLifetime } from "../core/events.ts";
import { sha256 } from "../core/hash.ts";
import type { Mask } from "../core/mask.ts";

/** Stores content once, however many sessions hold it, and returns its hash. Call it inside a transaction. */
export function putBlob(database: Database, sessionId: string, bytes: Uint8Array, keeping: BlobLifetime): string {
  const hash = sha256(bytes);
  database.query("INSERT OR IGNORE INTO blobs VALUES (?, ?)").run(hash, bytes);
  hold(database, sessionId, hash, keeping);
  return hash;
}

/** Makes a session a holder of content that is already stored, if it still is. */
export function holdSnapshot(database: Database, sessionId: string, hash: string): void {
  if (hasBlob(database, hash)) hold(database, sessionId, hash, "snapshot");
}

export function hasBlob(database: Database, hash: string): boolean {
  return database.query("SELECT 1 FROM blobs WHERE hash = ?").values(hash).length > 0;
}

/** Takes a snapshot from a session, and erases it unless another session holds it. */
export function releaseSnapshot(database: Database, sessionId: string, hash: string): void {
  database
    .query("DELETE FROM session_blobs WHERE session_id = ? AND hash = ? AND snapshot_at IS NOT NULL")
    .run(sessionId, hash);
  database
    .query("DELETE FROM blobs WHERE hash = ?1 AND NOT EXISTS (SELECT 1 FROM session_blobs WHERE hash = ?1)")
    .run(hash);
}

function hold(database: Database, sessionId: string, hash: string, keeping: BlobLifetime): void {
  // SQLite's max() is null if either side is, so what is kept for good stays so.
  const sql = `INSERT INTO session_blobs VALUES (?1, ?2, ?3, (SELECT ifnull(max(seq), 0) FROM events WHERE session_id = ?1))
               ON CONFLICT DO UPDATE SET snapshot_at = max(snapshot_at, ?3)`;
  database.query(sql).run(sessionId, hash, keeping === "snapshot" ? Date.now() : null);
}

export function getBlob(database: Database, hash: string): Uint8Array | undefined {
  return database.query<{ bytes: Uint8Array }, [string]>("SELECT bytes FROM blobs WHERE hash = ?").get(hash)?.bytes;
}

/** Lets go of the snapshots older than `before`, and of the oldest of the rest beyond `maxBytes`. */
export function expireSnapshots(database: Database, before: number, maxBytes: number): void {
  database.query("DELETE FROM session_blobs WHERE snapshot_at < ?").run(before);
  database
    .query(
      `DELETE FROM session_blobs WHERE snapshot_at IS NOT NULL AND hash IN (
         SELECT hash FROM (
           SELECT hash, sum(length(bytes)) OVER (ORDER BY used DESC, hash) AS newer_bytes
           FROM (SELECT hash, max(snapshot_at) AS used FROM session_blobs WHERE snapshot_at IS NOT NULL GROUP BY hash)
           JOIN blobs USING (hash))
         WHERE newer_bytes > ?)`,
    )
    .run(maxBytes);
}

export function dropUnusedBlobs(database: Database): void {
  database.run("DELETE FROM blobs WHERE hash NOT IN (SELECT hash FROM session_blobs)");
}

const INLINE_LIMIT = 4096;
const HASH_LENGTH = 64;

/**
 * A blob's hash follows this. For a path that holds a secret, the blob is exact, and the masked path follows the hash.
 */
const REFERENCE = "\0blob:";
const REFERENCE_IN_JSON = JSON.stringify(REFERENCE).slice(0, -1);

/** Masking these would hide no secret, but might spoil them. */
const OPAQUE_KEYS = ["base64", "hash"];

/** A masked path would send an undo astray. */
const PATH_KEYS = ["path", "draft", "target", "folder"];

/** Gives an event's data as JSON, if it has nothing to mask, mend or move into a blob. */
export function plainPayload(data: unknown, mask: Mask): string | undefined {
  const json = JSON.stringify(data);
  return json.length <= INLINE_LIMIT && !json.includes("\\u") && !mask.mayBeIn(json) ? json : undefined;
}

/** Gives an event's data as JSON, with secrets masked and each long string moved into a blob. */
export function packPayload(data: unknown, mask: Mask, put: (bytes: Uint8Array) => string): string {
  return JSON.stringify(data, (key, value) => {
    if (typeof value !== "string") return value;
    const text = OPAQUE_KEYS.includes(key) ? value : mask.text(value).toWellFormed();
    if (text !== value && PATH_KEYS.includes(key)) return REFERENCE + put(Buffer.from(value)) + text;
    // Text that merely looks like a reference is stored as a blob too, so that every reference is a real one.
    return text.length > INLINE_LIMIT || text.startsWith(REFERENCE) ? REFERENCE + put(Buffer.from(text)) : text;
  });
}

export function unpackPayload(json: string, get: (hash: string) => Uint8Array, exactPaths: boolean): unknown {
  if (!json.includes(REFERENCE_IN_JSON)) return JSON.parse(json);
  return JSON.parse(json, (_, value) => {
    if (typeof value !== "string" || !value.startsWith(REFERENCE)) return value;
    const end = REFERENCE.length + HASH_LENGTH;
    if (value.length > end && !exactPaths) return value.slice(end);
    return Buffer.from(get(value.slice(REFERENCE.length, end))).toString();
  });
}

export function listNamedBlobs(json: string): string[] {
  return Array.from(json.matchAll(/(?<!\\)"\\u0000blob:([0-9a-f]{64})/g), ([, hash = ""]) => hash);
}
