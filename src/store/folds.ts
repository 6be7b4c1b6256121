import { deserialize, serialize } from "bun:jsc";
import type { Database } from "bun:sqlite";

export interface Fold {
  state: unknown;
  /** The last event that the state reflects. */
  seq: number;
  /** Where the stored copy stands. */
  savedSeq: number;
}

/** A fold is stored this often, so that resuming a long session reads only its tail. */
export const EVENTS_BETWEEN_SAVES = 1000;

export interface FoldKey {
  sessionId: string;
  view: string;
  /** Another build may fold differently, so it starts from the events. */
  build: string;
}

export function loadFold(database: Database, { sessionId, view, build }: FoldKey): Fold | undefined {
  const sql = "SELECT seq, state FROM folds WHERE session_id = ? AND view = ? AND build = ?";
  const row = database.query<{ seq: number; state: Uint8Array }, string[]>(sql).get(sessionId, view, build);
  return row ? { state: deserialize(row.state), seq: row.seq, savedSeq: row.seq } : undefined;
}

export function saveFold(database: Database, { sessionId, view, build }: FoldKey, fold: Fold): void {
  fold.savedSeq = fold.seq;
  try {
    const state = serialize(fold.state, { binaryType: "nodebuffer" });
    database.query("INSERT OR REPLACE INTO folds VALUES (?, ?, ?, ?, ?)").run(sessionId, view, build, fold.seq, state);
  } catch {
    // It is only a cache. If the database cannot be written, the next event will say so.
  }
}
