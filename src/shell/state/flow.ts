// These are the errors that a script can cause, and the jumps that are thrown to leave commands early.
/**
 * The extent says how much an error ends when no builtin or test takes it as its own failure: the rest of the `line`,
 * all the text that was given as `input` with `-c` or to `eval`, or the `shell`.
 */
export type ErrorExtent = "line" | "input" | "shell";

/** This is an error in a script. The message is in bytes and has not been printed yet. */
export class ShellError extends Error {
  constructor(
    message: string,
    readonly extent: ErrorExtent = "line",
    readonly status = 1,
  ) {
    super(message);
  }
}

/** Unlike other errors, this one does not trigger `set -e` by itself, and `(( ))` and `[[ ]]` take it as false. */
export class ArithmeticError extends ShellError {}

export class IdentifierError extends ShellError {
  constructor(text: string) {
    super(`\`${text}': not a valid identifier`);
  }
}

/* The jumps below are thrown to leave commands early. None is an `Error`, whose stack would slow every `continue`. */

export class LoopJump {
  constructor(
    readonly kind: "break" | "continue",
    public levels: number,
    readonly status = 0,
  ) {}
}

export class ReturnJump {
  constructor(readonly status: number) {}
}

export class ExitJump {
  constructor(readonly status: number) {}
}

/** This is thrown in place of a `ShellError` that has been printed. */
export class AbortJump {
  constructor(
    readonly extent: ErrorExtent,
    readonly status: number,
  ) {}
}

export class KillJump {
  constructor(readonly signal: number) {}
}
