import type { Dirs } from "../config/dirs.ts";
import type { Config } from "../config/schema.ts";
import type { Grant } from "../core/effect.ts";

/** What holds for a whole project. Every path has its links resolved. */
export interface Rules {
  /** The workspace. */
  root: string;
  dirs: Dirs;
  permissions: Config["permissions"];
  /** `-y` */
  autoApprove: boolean;
  /** The sandbox keeps commands inside the workspace, so those that name nothing outside it need no prompt. */
  contained: boolean;
  /** Edits are staged, and commands would go round that. */
  staged: boolean;
}

/** What holds for one tool call. */
export interface Standing {
  tool: string;
  /** The mode, if it is one in which nothing may change. */
  readOnlyMode?: string;
  grants: readonly Grant[];
  /** The folder of this session's spill files. */
  spillFolder: string;
}
