import type { ProjectOptions } from "../../agent/project.ts";

/** What the command line hands to the REPL. */
export interface ReplLaunch {
  options: ProjectOptions;
  /** The input of the `open` and `prompt` operations. */
  settings: Record<string, unknown>;
  firstPrompt: string;
  spell(key: string): string;
}
