// All that policy knows when it judges an effect.
import type { Dirs } from "../config/dirs.ts";
import type { Config } from "../config/schema.ts";
import type { Grant } from "../core/effect.ts";

/** The rules hold for a whole tree, and are frozen. Every path has its links resolved. */
export interface Rules {
  /** The root is the workspace. */
  readonly root: string;
  /** This is the user's own workspace, when `root` is a sub-agent's worktree of it. */
  readonly original?: string;
  readonly dirs: Dirs;
  readonly permissions: Config["permissions"];
  /** The user has passed `-y`. */
  readonly autoApprove: boolean;
  /** Asks the features what they know by now. */
  facts(): PolicyFacts;
}

/**
 * Features supply these facts. Most are learnt by looking where commands run, before the first verdict that needs them.
 */
export interface PolicyFacts {
  /** The sandbox keeps commands inside the workspace, so those that name nothing outside it need no prompt. */
  readonly contained?: boolean;
  /** Edits are staged, and commands would go round that. */
  readonly staged?: boolean;
  /** These are the home and bmo's folders in the container or on the host. They are guarded like this machine's. */
  readonly remoteDirs?: Dirs;
  /** Says whether the `os` sandbox lets commands write at a path. */
  readonly isInSandbox?: (path: string) => boolean;
  readonly gitPlaces?: GitPlaces;
  /** The user's own skills really lie in these places, since they are often links. */
  readonly ownSkills?: string[];
}

/** Git's settings make these places special. */
export interface GitPlaces {
  /** The settings include these files. */
  included: string[];
  /** `core.hooksPath` leads to these. */
  hooks: string[];
  /** These files of settings hold a password or token. */
  credentials: string[];
}

/** This context holds for one tool call. */
export interface PolicyContext {
  tool: string;
  /** This is the mode, if it is one in which nothing may change. */
  readOnlyMode?: string;
  grants: readonly Grant[];
  /** This folder has the session's spill files. */
  spillFolder: string;
}
