// This is the interface through which the rest of bmo runs scripts, wherever they run: here, in a sandbox or on another
// machine.
/**
 * An action is something that a script is about to do, after expansion. Paths are absolute, with links not yet
 * resolved.
 */
export type ShellAction =
  | {
      kind: "exec";
      argv: string[];
      /** This is the file that PATH led to. It is absent for a builtin, and for a command that was not found. */
      program?: string;
      cwd: string;
      /** These are the exported variables that differ from those the script started with. */
      changedEnv: Record<string, string>;
    }
  | { kind: "read" | "write"; path: string; truncates?: boolean };

/**
 * An allowed exec may be given other arguments and further variables. With `reportsFailure`, the script's outcome says
 * if the program failed. A refusal ends the whole script.
 */
export type Ruling =
  { allowed: true; argv?: string[]; env?: Record<string, string>; reportsFailure?: boolean } | { allowed: false };

/** A program failed or lost its reader, which the script's exit code need not show, as in `pytest | tail` or `make; echo done`. */
export interface ProgramFailure {
  argv: string[];
  exitCode: number;
  /** Its output went to `head`, so it may have failed only because its pipe was closed. */
  mayBeCutOff: boolean;
}

export interface ShellRequest {
  script: string;
  cwd: string;
  /** This is the script's whole environment. */
  env: Record<string, string>;
  judge(action: ShellAction): Promise<Ruling>;
  /** Receives standard output and error, in the order written. Background jobs go on calling it after `finished`. */
  onOutput(bytes: Uint8Array): void;
}

/** The shell's process exits with this status after a fault of its own, and gives the reason on standard error. */
export const SHELL_FAULT_STATUS = 70;

export interface ShellOutcome {
  exitCode: number;
  /** This says whether something that the script started is still running. */
  leftRunning: boolean;
  /** These programs failed, and did not succeed later with the same arguments. */
  failedPrograms?: ProgramFailure[];
  /** bmo itself could not start or follow the script, for this reason. The output gives the reason too. */
  failure?: string;
}

export interface RunningShell {
  /** This resolves when the script has ended or was killed, and what it printed has been delivered. */
  finished: Promise<ShellOutcome>;
  /** This resolves when nothing that the script started is running any more. */
  ended: Promise<void>;
  /** Ends the script and all that it started. */
  kill(): Promise<void>;
}

export interface Shell {
  start(request: ShellRequest): RunningShell;
  /** Ends every script and job. */
  close(): Promise<void>;
}
