import { join } from "node:path";
import { type Feature, findRootRun } from "../../agent/index.ts";
import { namesUtf8 } from "../../core/charset.ts";
import { Problem } from "../../core/errors.ts";
import type { Session, View } from "../../core/events.ts";
import { isWithin } from "../../core/paths.ts";
import type { Rules } from "../../policy/rules.ts";
import type { EditorBuffers } from "../../workspace/buffers.ts";
import type { Workspace } from "../../workspace/workspace.ts";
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

export interface Buffered {
  /** The workspace as the user sees it in their editor. */
  workspace: Workspace;
  feature: Feature;
}

export function openBuffers(workspace: Workspace, rules: Rules, buffers: EditorBuffers | undefined): Buffered {
  if (!buffers?.read) return { workspace, feature: {} };
  let current: Session | undefined;
  const historyOf = (path: string): History | undefined => current?.fold(histories).get(path);
  const hasOtherEncoding = (path: string): boolean => !namesUtf8(workspace.encodings.of(path) ?? "UTF-8");
  const files = new BufferedFiles(workspace, buffers, {
    // The editor is outside the sandbox, so it is never asked to write what the sandbox would not.
    // Nor can bmo know in which encoding it would save a file that the config names one for.
    covers: (path) => isWithin(workspace.cwd, path) && (rules.isInSandbox?.(path) ?? true) && !hasOtherEncoding(path),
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
      const copy = copyInto(join(rules.dirs.data, "spill", current.id), path, saved);
      const text = `The editor's text of ${name} was taken for your typing, and replaces lines on disk. The saved file is kept as ${copy}`;
      current.append("warning.raised", { text });
    },
  });
  return {
    workspace: {
      ...workspace,
      files: { ...workspace.files, read: (path) => files.read(path), replace: (order) => files.replace(order) },
    },
    feature: {
      ...timeCommands(),
      async beforeRun(run) {
        current = findRootRun(run).session;
      },
    },
  };
}
