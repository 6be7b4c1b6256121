// A watch is open while a command, a job, a hook or a check may be changing files. The log has each, so that other
// sessions know of it and a crash leaves a record.
import { dirname } from "node:path";
import type { AgentRuntime } from "../../../../agent/index.ts";
import type { Events, Session, View } from "../../../../core/events.ts";
import type { FileState } from "../../../../core/file-state.ts";
import { isWithin } from "../../../../core/paths.ts";
import type { FilesChanged } from "../capsules.ts";

/** This is what stood at a path that the baseline does not hold. No state means that it could not be saved. */
export interface SavedPath {
  path: string;
  state?: FileState;
}

/** A target is a path that a command names for writing. */
export interface WatchTarget {
  path: string;
  /** All that a folder here holds may be the command's work too. That is not so for `mkdir` or `touch`. */
  isWhole: boolean;
  /** The baseline does not hold the path, so it is compared with what `named` says. */
  isSavedByName?: boolean;
}

declare module "../../../../core/events.ts" {
  interface Events {
    /** Opens a call's watch. Later events for the same call add to the first. */
    "watch.opened": {
      callId: string;
      named: SavedPath[];
      targets?: WatchTarget[];
      /** This is the workspace's root once the command runs a program, which may write anywhere in it. */
      reach?: string;
      /** The command runs `mv` on something that is not covered, such as a scratch file. */
      moves?: boolean;
      /** These are the baseline's store, and the file system's time of the latest change that it had seen. */
      store?: string;
      clock?: number;
      /** The log as a whole stood at this position. */
      mark?: number;
      /** The prompt began at this time, in milliseconds since 1970. */
      promptAt?: number;
    };
    "watch.closed": { callId: string };
  }
}

export type WatchOpened = Events["watch.opened"];

export interface Watch extends Omit<WatchOpened, "named" | "targets"> {
  named: Map<string, FileState | undefined>;
  targets: Map<string, WatchTarget>;
  /** These folders lie above the targets. */
  above: Set<string>;
  startedAt: number;
  lastAt: number;
}

export interface SessionWatch extends Watch {
  session: Session;
  /** The watch is that of a job whose prompt has ended. */
  hasOutlivedPrompt?: boolean;
  /** After a crash, this is when bmo died. */
  diedAt?: number;
  /** These changes have been recorded for the watch, and the model has not been told of them. */
  unreported: FilesChanged[];
}

export const openWatches: View<Map<string, Watch>> = {
  name: "openWatches",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "watch.opened": (open, opening, { time }) => {
      const watch = open.getOrInsertComputed(opening.callId, () => createWatch(opening, time));
      watch.lastAt = time;
      extendWatch(watch, opening);
    },
    "watch.closed": (open, { callId }) => open.delete(callId),
  },
};

export function createWatch({ callId, store, clock, mark, promptAt }: WatchOpened, time: number): Watch {
  const lists = { named: new Map(), targets: new Map(), above: new Set<string>() };
  return { callId, store, clock, mark, promptAt, ...lists, startedAt: time, lastAt: time };
}

export function extendWatch(watch: Watch, { named, targets = [], reach, moves }: WatchOpened): void {
  watch.reach ??= reach;
  watch.moves ||= moves;
  for (const { path, state } of named) watch.named.set(path, state);
  for (const target of targets) {
    watch.targets.set(target.path, target);
    for (let path = dirname(target.path); !watch.above.has(path); path = dirname(path)) watch.above.add(path);
  }
}

/** Builds the event that opens the same watch in another session. */
export function toWatchOpened({
  callId,
  named,
  targets,
  reach,
  moves,
  store,
  clock,
  mark,
  promptAt,
}: Watch): WatchOpened {
  const lists = { named: Array.from(named, ([path, state]) => ({ path, state })), targets: [...targets.values()] };
  return { callId, ...lists, reach, moves, store, clock, mark, promptAt };
}

/** Says why the workspace as a whole is not watched, if it is not. */
export function explainUnwatched({ workspace, dirs, service }: AgentRuntime): string | undefined {
  if (!service("sandbox").isLocal) return "it is on another machine";
  return isWithin(workspace.root, dirs.home) ? "it holds your home folder" : undefined;
}
