// What the rest of the log says of a tree: the changes that were recorded meanwhile, and other processes' watches.
import type { FileState } from "../../../../core/file-state.ts";
import type { Log } from "../../../../store/log.ts";
import type { Changed } from "../capsules.ts";
import { openWatches, type SessionWatch, type Watch } from "./watches.ts";

export interface Overlap {
  /** The state in which each path was last recorded since the tree was last seen. */
  recorded: Map<string, FileState>;
  /** The identities of what was recorded as renamed. */
  moved: Set<string>;
  /** What has been recorded since the tree was seen this time, so that the sight of it is out of date. */
  overtaken: Set<string>;
  /** What commands that have ended meanwhile could not be shown to have changed, or to have left alone. */
  disputed: Set<string>;
  /** The watches that are open in other processes. */
  rivals: Watch[];
}

export class Neighbours {
  readonly #log: Log;
  /** The sessions that may have a watch open. */
  readonly #sessions: Set<string>;
  /** The records that this process made of the last sight, each as its session and position. */
  readonly #own = new Set<string>();
  #mark: number;
  #watchMark: number;

  constructor(log: Log, root: string, mark: number = log.mark()) {
    this.#log = log;
    this.#mark = mark;
    this.#watchMark = mark;
    this.#sessions = new Set(log.running(root).map(({ id }) => id));
  }

  /** The tree has been seen as of this mark, and `records` were made of what was found. */
  advance(mark: number, records: { session: string; seq: number }[] = []): void {
    this.#mark = mark;
    this.#own.clear();
    for (const { session, seq } of records) this.#own.add(`${session} ${seq}`);
  }

  overlapAt(seenMark: number, local: SessionWatch[]): Overlap {
    const rivals = this.#rivalsOf(local);
    const overlap: Overlap = {
      recorded: new Map(),
      moved: new Set(),
      overtaken: new Set(),
      disputed: new Set(),
      rivals,
    };
    for (const { changes, disputed = [], moved = [], besideJob } of this.#recordsSince(this.#mark)) {
      for (const { path, after } of changes) overlap.recorded.set(path, after);
      for (const { identity } of moved) overlap.moved.add(identity);
      for (const { path } of besideJob ? [] : disputed) overlap.disputed.add(path);
    }
    for (const { path } of this.#recordsSince(seenMark).flatMap(({ changes }) => changes)) overlap.overtaken.add(path);
    return overlap;
  }

  #rivalsOf(local: SessionWatch[]): Watch[] {
    const mark = this.#log.mark();
    for (const { session } of this.#log.activeSince(this.#watchMark, "watch.opened")) this.#sessions.add(session);
    this.#watchMark = mark;
    for (const { session, hasOutlivedPrompt } of local) if (!hasOutlivedPrompt) this.#sessions.delete(session.id);
    return [...this.#sessions].flatMap((id) => {
      const session = this.#log.find(id);
      const watches = session?.isHeld ? [...session.fold(openWatches).values()] : [];
      if (watches.length === 0) this.#sessions.delete(id);
      return watches;
    });
  }

  /** A sub-agent's records are copied to its parent, and count once. */
  #recordsSince(mark: number): Changed[] {
    const log = this.#log;
    return log
      .activeSince(mark, "files.changed")
      .flatMap(({ session, after }) => {
        let seq = after;
        while (this.#own.has(`${session} ${seq + 1}`)) seq++;
        return [...(log.find(session)?.read(["files.changed"], seq, true) ?? [])];
      })
      .filter(({ session_id, seq, data }) => !data.from && !this.#own.has(`${session_id} ${seq}`))
      .map(({ session_id, seq, data }) => ({ data, position: log.positionOf(session_id, seq) ?? 0 }))
      .sort((a, b) => a.position - b.position)
      .map(({ data }) => data);
  }
}
