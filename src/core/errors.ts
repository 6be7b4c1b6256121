// The failures that bmo foresees, and the exit code of each.
export const EXIT = { completed: 0, failed: 1, usage: 2, stopped: 3, interrupted: 130 } as const;

/**
 * A problem is a failure that bmo foresaw. Its message says what happened and what to do next, to the user or the
 * model.
 */
export class Problem extends Error {
  readonly exitCode: number = EXIT.failed;
}

/** The command line or the configuration is wrong. */
export class UsageProblem extends Problem {
  override readonly exitCode: number = EXIT.usage;
}

/** What was named, such as a session or a run, does not exist. */
export class NotFound extends UsageProblem {}

/** It cannot be done in the state that things are in now. */
export class Conflict extends Problem {}

/** Policy, a hook or the user said no. Thrown in a tool call it ends that call; elsewhere it stops the run. */
export class Refusal extends Problem {
  override readonly exitCode: number = EXIT.stopped;
}

/** The user stopped it. */
export class Interrupted extends Problem {
  override readonly exitCode: number = EXIT.interrupted;
}

/** The run has used up its turns or its money. */
export class LimitReached extends Refusal {}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Gives the system's name for an error, such as `ENOENT`. */
export function getErrorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

/** Gives what `look` returns, or undefined if it throws, as it may for a file that has gone or is closed to bmo. */
export function tryOrUndefined<Value>(look: () => Value): Value | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
