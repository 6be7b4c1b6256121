// When bmo runs inside an editor, this feature has the file tools work on the editor's open buffers.
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type AgentRuntime, defineFeature, type Feature, findRootRun, type Services } from "../../../agent/index.ts";
import { namesUtf8 } from "../../../core/charset.ts";
import { mayChangeFiles } from "../../../core/effect.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { newId } from "../../../core/hash.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Files } from "../../../workspace/files.ts";
import { BufferedFiles } from "./buffered-files.ts";

const VERSIONS_KEPT = 4;

/** A file is stamped by a coarse clock, which may be this far behind. */
const CLOCK_LAG_MS = 20;

interface History {
  /** These are the hashes of the last few contents that were replaced. */
  replaced: string[];
  latest?: string;
}

/** This view holds what a session and its sub-agents have done to each file. */
const histories: View<Map<string, History>> = {
  name: "fileHistories",
  exactPaths: true,
  initial: () => new Map(),
  on: {
    "files.changed": (files, { changes }) => {
      for (const { path, before, after } of changes) {
        const replaced = [...(files.get(path)?.replaced ?? []), ...(before?.kind === "file" ? [before.hash] : [])];
        const latest = after?.kind === "file" ? after.hash : undefined;
        files.set(path, { replaced: replaced.slice(-VERSIONS_KEPT), latest });
      }
    },
  },
};

interface Interval {
  from: number;
  /** The end is absent while the command runs. */
  to?: number;
}

/** Commands ran at these times. All of an editor's sessions share its buffers, so they share this list too. */
const commandIntervals: Interval[] = [];

export const buffersFeature = defineFeature({
  name: "buffers",
  scope: "tree",
  create,
});

function create(agent: AgentRuntime): Feature & { service: Services["buffers"] } {
  const { workspace, rules } = agent;
  // An editor has only the user's own tree open, and only on this machine.
  const buffers = agent.service("sandbox").isLocal && !rules.original ? agent.options.buffers : undefined;
  if (!buffers?.read) return { service: { workspace } };
  let current: Session | undefined;
  const getHistory = (path: string): History | undefined => current?.fold(histories).get(path);
  const hasOtherEncoding = (path: string): boolean => !namesUtf8(workspace.encodings.of(path) ?? "UTF-8");
  const files = new BufferedFiles(workspace, buffers, {
    // The editor is outside the sandbox, so it is never asked to write what the sandbox would not.
    // Nor can bmo know in which encoding it would save a file that the config names one for.
    covers: (path) =>
      isWithin(workspace.cwd, path) && (rules.facts().isInSandbox?.(path) ?? true) && !hasOtherEncoding(path),
    listEarlierContents: (path) => getHistory(path)?.replaced.flatMap((hash) => current?.getBlob(hash) ?? []) ?? [],
    isRecorded(path, hash) {
      const history = getHistory(path);
      // Undo lets go of the versions between two commands, and the buffer may have started from one of those.
      return history?.latest === hash && history.replaced.every((earlier) => current?.hasBlob(earlier));
    },
    wasChangedByCommand,
    backUp(path, saved) {
      const name = workspace.show(path);
      if (!current) throw new Problem(`${name} has text on disk that differs from the editor's. Save or reload it.`);
      const copy = join(agent.spillFolder(current.id), `${newId("saved")}-${basename(path).slice(-60)}`);
      mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
      writeFileSync(copy, saved, { mode: 0o600, flush: true });
      const text = `The editor's text of ${name} was taken for your typing, and replaces lines on disk. The saved file is kept as ${copy}`;
      current.append("warning.raised", { text });
    },
  });
  const throughEditor: Files = {
    ...workspace.files,
    read: (path) => files.read(path),
    replace: (replacement) => files.replace(replacement),
  };
  return {
    service: { workspace: { ...workspace, files: throughEditor } },
    ...timeCommands(),
    async beforeRun(run) {
      current = findRootRun(run).session;
    },
  };
}

function wasChangedByCommand(path: string): boolean {
  const changed = Math.floor(statSync(path).ctimeMs);
  return commandIntervals.some(({ from, to = changed }) => from - CLOCK_LAG_MS <= changed && changed <= to);
}

function timeCommands(): Omit<Feature, "service"> {
  const running = new Map<string, Interval>();
  let lease: { session: Session; after: number; from: number } | undefined;
  return {
    async beforeEffects({ session }, { callId }, effects) {
      const key = `${session.id} ${callId}`;
      const mayWrite = effects.some((effect) => mayChangeFiles(effect) || effect.kind === "external");
      if (!mayWrite || running.has(key)) return;
      const interval = { from: Date.now() };
      running.set(key, interval);
      commandIntervals.push(interval);
    },

    async afterEffects({ session }, { callId }) {
      const key = `${session.id} ${callId}`;
      const interval = running.get(key);
      if (interval) interval.to = Date.now();
      running.delete(key);
      return undefined;
    },

    // The user's own command is no call. It takes the lease without beginning a run, and ends in a note.
    async repair(session) {
      const [next] = lease?.session.read(["run.started", "note.added"], lease.after) ?? [];
      if (lease && next?.type === "note.added") commandIntervals.push({ from: lease.from, to: next.time });
      lease = { session, after: session.lastSeq, from: Date.now() };
      return [];
    },
  };
}
