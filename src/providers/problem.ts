import { Problem } from "../core/errors.ts";

/** What could help: waiting, another account or provider, a smaller request, or only the user. */
export type FailureKind = "transient" | "quota" | "overflow" | "fatal";

type Details = Partial<Omit<ProviderProblem, keyof Problem | "kind" | "reason" | "advice" | "noted">>;

export class ProviderProblem extends Problem {
  readonly kind: FailureKind;
  /** What happened, without the advice. */
  readonly reason: string;
  readonly advice: string;
  /** How long the server asked to be left alone. */
  declare readonly retryAfterMs?: number;
  /** The server's words, when it found fault with the request itself. */
  declare readonly rejection?: string;
  /** Nothing listens at its address. Waiting will not help, but another provider may. */
  declare readonly isDown?: boolean;
  /** The next attempt will ask for a shorter reply. */
  declare readonly lowersOutputLimit?: boolean;
  /** Of an overflow, where the server states them: the most that it takes, and the size of the prompt. */
  declare readonly limitTokens?: number;
  declare readonly promptTokens?: number;
  /** The prompt and the output limit together. */
  declare readonly requestedTokens?: number;
  /** The limit is the account's tokens a minute, not the model's window. */
  declare readonly isPerMinute?: boolean;
  /** The `provider/model` that it came from, which may be a fallback. */
  declare origin?: string;

  constructor(kind: FailureKind, reason: string, advice: string, details: Details = {}) {
    super(`${reason}. ${advice}`);
    Object.assign(this, details);
    this.kind = kind;
    this.reason = reason;
    this.advice = advice;
  }

  /** The same problem, with one more sentence on what happened. */
  withNote(note: string, details: Details = {}): ProviderProblem {
    return new ProviderProblem(this.kind, `${this.reason}. ${note}`, this.advice, { ...this, ...details });
  }
}
