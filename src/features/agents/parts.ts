import type { AgentRuntime } from "../../agent/index.ts";
import type { Session } from "../../core/events.ts";
import type { Git } from "../../workspace/git.ts";
import type { Commit } from "../../workspace/nodes.ts";
import type { Folders, Workspace } from "../../workspace/workspace.ts";
import type { Check } from "./proposals/proposal.ts";

export interface AgentsParts {
  agent: AgentRuntime;
  git: Git;
  /** Whether the workspace is on this machine's disk. */
  isLocal: boolean;
  /** The files as a session's tools see and change them. */
  placeFor(session: Session): { workspace: Workspace; commit: Commit; isStaged: boolean };
  /** Whether it has edits that are not on the disk yet. */
  hasStaged(session: Session): boolean;
  /** The same project, with the same config, in a worktree. */
  furnish(folders: Folders, snapshotFolder: string): Furnished;
}

export interface Furnished {
  agent: AgentRuntime;
  /** The contracts' checks that a session's changes there call for. */
  checksOf(session: Session): Check[];
  close(): Promise<void>;
}
