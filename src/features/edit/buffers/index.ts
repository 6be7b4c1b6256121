import { type AgentRuntime, defineFeature, type Feature, findRootRun, type Services } from "../../../agent/index.ts";
import { namesUtf8 } from "../../../core/charset.ts";
import { Problem } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { isWithin } from "../../../core/paths.ts";
import type { Files } from "../../../workspace/files.ts";
import { timeCommands, wasChangedByCommand, wasChangedSinceStart } from "./commands.ts";
import { BufferedFiles } from "./files.ts";
import { copyInto, versionsInGit } from "./versions.ts";

const VERSIONS_KEPT = 4;

interface History {
  /** The hashes of the last few contents that were replaced. */
  replaced: string[];
  latest?: string;
}

/** What a session and its sub-agents have done to each file. */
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
  const historyOf = (path: string): History | undefined => current?.fold(histories).get(path);
  const hasOtherEncoding = (path: string): boolean => !namesUtf8(workspace.encodings.of(path) ?? "UTF-8");
  const files = new BufferedFiles(workspace, buffers, {
    // The editor is outside the sandbox, so it is never asked to write what the sandbox would not.
    // Nor can bmo know in which encoding it would save a file that the config names one for.
    covers: (path) =>
      isWithin(workspace.cwd, path) && (rules.facts().isInSandbox?.(path) ?? true) && !hasOtherEncoding(path),
    earlierContents: (path) => historyOf(path)?.replaced.flatMap((hash) => current?.getBlob(hash) ?? []) ?? [],
    isRecorded(path, hash) {
      const history = historyOf(path);
      // Undo lets go of the versions between two commands, and the buffer may have started from one of those.
      return history?.latest === hash && history.replaced.every((earlier) => current?.hasBlob(earlier));
    },
    wasChangedByCommand,
    wasChangedSinceStart,
    versionsInGit: (path) => versionsInGit(workspace.root, path),
    setAside(path, saved) {
      const name = workspace.show(path);
      if (!current) throw new Problem(`${name} has text on disk that differs from the editor's. Save or reload it.`);
      const copy = copyInto(agent.spillFolder(current.id), path, saved);
      const text = `The editor's text of ${name} was taken for your typing, and replaces lines on disk. The saved file is kept as ${copy}`;
      current.append("warning.raised", { text });
    },
  });
  const throughEditor: Files = {
    ...workspace.files,
    read: (path) => files.read(path),
    replace: (order) => files.replace(order),
  };
  return {
    service: { workspace: { ...workspace, files: throughEditor } },
    ...timeCommands(),
    async beforeRun(run) {
      current = findRootRun(run).session;
    },
  };
}
