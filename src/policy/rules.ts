import type { Dirs } from "../config/dirs.ts";
import type { Config } from "../config/schema.ts";
import type { Grant } from "../core/effect.ts";

/** What holds for a whole project. Every path has its links resolved. */
export interface Rules {
  /** The workspace. */
  root: string;
  /** The user's own workspace, when `root` is a sub-agent's worktree of it. */
  original?: string;
  dirs: Dirs;
  permissions: Config["permissions"];
  /** `-y` */
  autoApprove: boolean;
  /** The sandbox keeps commands inside the workspace, so those that name nothing outside it need no prompt. */
  contained: boolean;
  /** Edits are staged, and commands would go round that. */
  staged: boolean;

  // The rest is learnt by looking where commands run, before the first verdict that depends on it.

  /** The home and bmo's folders in the container or on the host. They are guarded like this machine's. */
  farDirs?: Dirs;
  /** Whether the `os` sandbox lets commands write at a path. */
  isInSandbox?(path: string): boolean;
  gitPlaces?: GitPlaces;
  /** Where the user's own skills really are, since they are often links. */
  ownSkills?: string[];
}

/** The places that git's settings make special. */
export interface GitPlaces {
  /** Files that the settings include. */
  included: string[];
  /** Where `core.hooksPath` leads. */
  hooks: string[];
  /** Files of settings that hold a password or token. */
  credentials: string[];
}

/** What holds for one tool call. */
export interface PolicyContext {
  tool: string;
  /** The mode, if it is one in which nothing may change. */
  readOnlyMode?: string;
  grants: readonly Grant[];
  /** The folder of this session's spill files. */
  spillFolder: string;
}
