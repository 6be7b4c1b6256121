// A watch is open while a command, a job, a hook or a check may be changing files. The log has each, so that other
// sessions know of it and a crash leaves a record.
import { dirname } from "node:path";
import type { Events, Session, View } from "../../../../core/events.ts";
import type { FileState } from "../../../../core/file-state.ts";

/** A path that the baseline does not hold, and what stood there. No state means that it could not be saved. */
export interface Named {
  path: string;
  state?: FileState;
}

/** A path that a command names for writing. */
export interface Target {
  path: string;
  /** All that a folder here holds may be the command's work too. That is not so for `mkdir` or `touch`. */
  isWhole: boolean;
  /** The baseline does not hold it, so it is compared with what `named` says. */
  isSavedByName?: boolean;
}

declare module "../../../../core/events.ts" {
  interface Events {
    /** Later ones for the same call add to the first. */
    "watch.opened": {
      callId: string;
      named: Named[];
      targets?: Target[];
      /** The workspace, once the command runs a program, which may write anywhere in it. */
      reach?: string;
      /** The command runs `mv` on something that is not covered, such as a scratch file. */
      moves?: boolean;
      /** The name of the baseline's store, and the latest change that it had seen, by the file system's clock. */
      store?: string;
      clock?: number;
      /** Where the log as a whole stood. */
      mark?: number;
      /** When the prompt began, in milliseconds since 1970. */
      promptAt?: number;
    };
    "watch.closed": { callId: string };
  }
}

export type Opening = Events["watch.opened"];

export interface Watch extends Omit<Opening, "named" | "targets"> {
  named: Map<string, FileState | undefined>;
  targets: Map<string, Target>;
  /** The folders above the targets. */
  above: Set<string>;
  startedAt: number;
  lastAt: number;
}

export interface SessionWatch extends Watch {
  session: Session;
  /** It is a job whose prompt has ended. */
  hasOutlivedPrompt?: boolean;
  /** After a crash, when bmo died. */
  diedAt?: number;
  /** What has been recorded for it that the model has not been told. */
  untold: Events["files.changed"][];
}

export function newWatch({ callId, store, clock, mark, promptAt }: Opening, time: number): Watch {
  const lists = { named: new Map(), targets: new Map(), above: new Set<string>() };
  return { callId, store, clock, mark, promptAt, ...lists, startedAt: time, lastAt: time };
}

export function extendWatch(watch: Watch, { named, targets = [], reach, moves }: Opening): void {
  watch.reach ??= reach;
  watch.moves ||= moves;
  for (const { path, state } of named) watch.named.set(path, state);
  for (const target of targets) {
    watch.targets.set(target.path, target);
    for (let path = dirname(target.path); !watch.above.has(path); path = dirname(path)) watch.above.add(path);
  }
}

/** The event that opens the same watch in another session. */
export function openingOf({ callId, named, targets, reach, moves, store, clock, mark, promptAt }: Watch): Opening {
  const lists = { named: Array.from(named, ([path, state]) => ({ path, state })), targets: [...targets.values()] };
  return { callId, ...lists, reach, moves, store, clock, mark, promptAt };
}

export const openWatches: View<Map<string, Watch>> = {
  name: "openWatches",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "watch.opened": (open, opening, { time }) => {
      const watch = open.getOrInsertComputed(opening.callId, () => newWatch(opening, time));
      watch.lastAt = time;
      extendWatch(watch, opening);
    },
    "watch.closed": (open, { callId }) => open.delete(callId),
  },
};
