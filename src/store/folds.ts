// Keeps the states of views, in memory and in the database, so that a log is not read twice.
import { deserialize, serialize } from "bun:jsc";
import type { Database } from "bun:sqlite";

export interface Fold {
  state: unknown;
  /** The state reflects the events up to this one. */
  seq: number;
  /** The stored copy reflects the events up to this one. */
  savedSeq: number;
}

/** A fold is stored this often, so that resuming a long session reads only its tail. */
export const EVENTS_BETWEEN_SAVES = 1000;

/** Of the sessions that this process is not running, so many keep their folds in memory. */
export const IDLE_SESSIONS_KEPT = 16;

/** The keys are views. */
export type Folds = Map<object, Fold>;

/**
 * Holds the folds in memory. Those of the idle session that was used longest ago go first, and are rebuilt on demand.
 */
export class FoldCache {
  readonly #pinned = new Map<string, Folds>();
  readonly #idle = new Map<string, Folds>();

  of(sessionId: string): Folds {
    return this.#pinned.get(sessionId) ?? this.#keep(sessionId, this.#idle.get(sessionId) ?? new Map());
  }

  /** Keeps the session's folds until the returned function is called. */
  pin(sessionId: string): () => void {
    const folds = this.of(sessionId);
    this.#idle.delete(sessionId);
    this.#pinned.set(sessionId, folds);
    return () => {
      this.#pinned.delete(sessionId);
      this.#keep(sessionId, folds);
    };
  }

  #keep(sessionId: string, folds: Folds): Folds {
    this.#idle.delete(sessionId);
    this.#idle.set(sessionId, folds);
    const [oldest = ""] = this.#idle.keys();
    if (this.#idle.size > IDLE_SESSIONS_KEPT) this.#idle.delete(oldest);
    return folds;
  }
}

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
