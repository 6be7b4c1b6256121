// This file says what a front end is started with, and which signals end it.
import type { ProjectOptions } from "../../api/index.ts";
import { EXIT } from "../../core/errors.ts";

/** The command line hands this to the front end that it starts. */
export interface FrontendLaunch {
  options: ProjectOptions;
  /** These run settings apply to every prompt that names none of its own. */
  settings: Record<string, unknown>;
  /** Returns the flag for a setting, to be named in errors. */
  spell(key: string): string;
}

export interface ReplLaunch extends FrontendLaunch {
  firstPrompt: string;
}

export interface ServerLaunch extends FrontendLaunch {
  /** The address has the form `HOST:PORT`. */
  address?: string;
  token?: string;
}

export const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/**
 * Returns a signal that fires at the first ending signal, so that work stops in good order. A second one exits at once.
 */
export function createInterruptSignal(): AbortSignal {
  const interrupt = new AbortController();
  for (const name of ENDING_SIGNALS) {
    process.on(name, () => (interrupt.signal.aborted ? process.exit(EXIT.interrupted) : interrupt.abort()));
  }
  return interrupt.signal;
}
