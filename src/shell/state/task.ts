import { abortable } from "../io/channel.ts";
import { isFatalByDefault, SIGINT, SIGKILL, SIGNAL_NAMES } from "../io/signals.ts";
import type { Program } from "../io/system.ts";
import { Killed } from "./flow.ts";

/** What stands in for the process of a shell or subshell: it has a pid, takes signals and can be interrupted. */
export class Task {
  /** Trap texts by signal name, or by EXIT, ERR, DEBUG or RETURN. An empty one ignores its signal. */
  readonly traps = new Map<string, string>();
  /** The names of signals whose traps have yet to run. */
  readonly caught: string[] = [];
  /** What it is waiting for. */
  readonly foreground = new Set<Program | Task>();
  /** The program that it has become, by `exec` or by running its last command. */
  replacement: Program | undefined;
  /** The stages of the pipeline that is its last command. */
  stages: Task[] | undefined;
  /** The ruling that it is waiting for. */
  question: Promise<unknown> | undefined;
  killedBy: number | undefined;
  /** Ctrl+C came while a program ran. It ends the shell only if it ends the program, which may have a use for it. */
  wasInterrupted = false;
  /** Lets `wait` return when a trap is due. */
  onCaught: (() => void) | undefined;
  private controller: AbortController | undefined;

  constructor(readonly pid: number) {}

  /** Aborts with `Killed` when a signal ends the task. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.killedBy !== undefined) this.controller.abort(new Killed(this.killedBy));
    return this.controller.signal;
  }

  /** Whether it may have something to run after its last command. */
  get hasTraps(): boolean {
    return [...this.traps.values()].some((text) => text !== "");
  }

  assertAlive(): void {
    if (this.killedBy !== undefined) throw new Killed(this.killedBy);
  }

  /** Lets the EXIT trap run after a signal that allows it. */
  revive(): void {
    if (this.killedBy === SIGKILL) return;
    this.killedBy = undefined;
    this.controller = undefined;
  }

  async waitFor<T>(children: (Program | Task)[], ended: Promise<T>): Promise<T> {
    for (const child of children) this.foreground.add(child);
    try {
      return await abortable(ended, this.signal);
    } finally {
      for (const child of children) this.foreground.delete(child);
      if (this.traps.get("CHLD")) this.caught.push(...children.map(() => "CHLD"));
    }
  }

  /** Delivers a signal. One that ends the task also goes to what it is waiting for, unless it is to go `alone`. */
  kill(signal: number, alone = false): void {
    if (this.replacement) {
      this.replacement.kill(signal);
      return;
    }
    const name = SIGNAL_NAMES.get(signal) ?? "";
    const trap = signal === SIGKILL ? undefined : this.traps.get(name);
    if (trap) {
      this.caught.push(name);
      this.onCaught?.();
    } else if (signal === SIGINT && alone && [...this.foreground].some((child) => !(child instanceof Task))) {
      this.wasInterrupted = trap === undefined;
    } else if (trap === undefined && isFatalByDefault(signal)) {
      for (const child of alone ? [] : this.foreground) child.kill(signal);
      this.end(signal);
    }
  }

  end(signal: number): void {
    if (this.killedBy !== SIGKILL) this.killedBy = signal;
    this.controller?.abort(new Killed(signal));
  }
}
