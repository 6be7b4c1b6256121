import type { ProjectOptions } from "../../api/index.ts";

/** What the command line hands to another front end. */
export interface Launch {
  options: ProjectOptions;
  /** The run settings of every prompt that names none of its own. */
  settings: Record<string, unknown>;
  /** The flag for a setting, for errors. */
  spell(key: string): string;
}

export interface ReplLaunch extends Launch {
  firstPrompt: string;
}

export interface ServerLaunch extends Launch {
  /** `HOST:PORT` */
  address?: string;
  token?: string;
}
