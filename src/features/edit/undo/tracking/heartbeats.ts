import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Session } from "../../../../core/events.ts";

const HEARTBEAT_MS = 250;
/** How long after bmo's last heartbeat its command may still have been writing. */
const DYING_MS = 1000;

/** A file for each session whose command is running, which tells after a crash how long bmo lived. */
export class Heartbeats {
  readonly #folder: string;
  readonly #timers = new Map<Session, Timer>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  start(session: Session): void {
    this.#timers.getOrInsertComputed(session, () => setInterval(() => this.#beat(session), HEARTBEAT_MS));
  }

  stop(session: Session): void {
    clearInterval(this.#timers.get(session));
    this.#timers.delete(session);
    this.forget(session);
  }

  forget(session: Session): void {
    rmSync(this.#fileOf(session), { force: true });
  }

  timeOfDeath(session: Session, lastSeenAt: number): number {
    const lastBeat = statSync(this.#fileOf(session), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return Math.max(lastSeenAt, lastBeat) + DYING_MS;
  }

  #beat(session: Session): void {
    try {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      writeFileSync(this.#fileOf(session), String(Date.now()));
    } catch {
      // Without it, a crash would only leave more of the command's changes uncovered.
    }
  }

  #fileOf(session: Session): string {
    return join(this.#folder, `${session.id}.alive`);
  }
}
