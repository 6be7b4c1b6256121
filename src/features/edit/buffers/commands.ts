import { statSync } from "node:fs";
import type { Feature } from "../../../agent/index.ts";
import { mayChangeFiles } from "../../../core/effect.ts";
import type { Session } from "../../../core/events.ts";

/** A file is stamped by a coarse clock, which may be this far behind. */
const CLOCK_LAG_MS = 20;

interface Spell {
  from: number;
  /** Absent while it goes on. */
  to?: number;
}

/** When commands ran. All of an editor's sessions share its buffers, so they share this too. */
const spells: Spell[] = [];

/** Whether the file last changed while a command ran. */
export function wasChangedByCommand(path: string): boolean {
  const changed = Math.floor(statSync(path).ctimeMs);
  return spells.some(({ from, to = changed }) => from - CLOCK_LAG_MS <= changed && changed <= to);
}

/** Whether the file has changed since the editor started bmo. */
export function wasChangedSinceStart(path: string): boolean {
  return statSync(path).ctimeMs >= performance.timeOrigin;
}

export function timeCommands(): Omit<Feature, "service"> {
  const running = new Map<string, Spell>();
  let lease: { session: Session; after: number; from: number } | undefined;
  return {
    async beforeEffects({ session }, { callId }, effects) {
      const key = `${session.id} ${callId}`;
      const mayWrite = effects.some((effect) => mayChangeFiles(effect) || effect.kind === "external");
      if (!mayWrite || running.has(key)) return;
      const spell = { from: Date.now() };
      running.set(key, spell);
      spells.push(spell);
    },

    async afterEffects({ session }, { callId }) {
      const key = `${session.id} ${callId}`;
      const spell = running.get(key);
      if (spell) spell.to = Date.now();
      running.delete(key);
      return undefined;
    },

    // The user's own command is no call. It takes the lease without beginning a run, and ends in a note.
    async repair(session) {
      const [next] = lease?.session.read(["run.started", "note.added"], lease.after) ?? [];
      if (lease && next?.type === "note.added") spells.push({ from: lease.from, to: next.time });
      lease = { session, after: session.lastSeq, from: Date.now() };
      return [];
    },
  };
}
