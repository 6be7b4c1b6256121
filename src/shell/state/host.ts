import type { Ruling, ShellAction } from "../contract.ts";
import type { Channel } from "../io/channel.ts";
import { descendantsOf, signalIfAlive } from "../io/process-tree.ts";
import { SIGKILL, SIGNAL_NAMES } from "../io/signals.ts";
import type { Ending, System } from "../io/system.ts";
import { Task } from "./task.ts";

/** Above any pid that Linux or macOS gives out, so a subshell's is never that of a real process. */
export const FIRST_SUBSHELL_PID = 5_000_001;

/** What one script and all its subshells have in common. */
export class Host {
  readonly root = new Task(process.pid);
  /** The environment that the script started with, in bytes. */
  startEnv: Record<string, string> = {};
  /** Every living subshell, by pid. */
  readonly subshells = new Map<number, { task: Task; ended: Promise<Ending> }>();
  /** Its standard input, which background jobs do not get. */
  stdin: Channel | undefined;
  /** Files that stand in for pipes, which are no concern of the judge. */
  readonly ownFiles = new Set<string>();
  private halted = false;
  private nextPid = FIRST_SUBSHELL_PID;
  private readonly listeners = new Map<string, () => void>();
  private changed = Promise.withResolvers<void>();

  /** `judge` settles only if it allows the action. Without one, everything is allowed. */
  constructor(
    readonly system: System,
    readonly judge?: (action: ShellAction) => Promise<Ruling>,
  ) {}

  newTask(): Task {
    const task = new Task(this.nextPid++);
    if (this.halted) task.end(SIGKILL);
    return task;
  }

  track(task: Task, ended: Promise<Ending>): void {
    this.subshells.set(task.pid, { task, ended });
    void ended.then(() => {
      this.subshells.delete(task.pid);
      this.announce();
    });
  }

  /** Counts other work that a background program depends on as a subshell. */
  keepAliveFor(work: Promise<void>): void {
    const ended = work.then(() => ({ status: 0 }));
    this.track(this.newTask(), ended);
  }

  /** Says that a subshell has ended or has become a program. */
  announce(): void {
    this.changed.resolve();
    this.changed = Promise.withResolvers();
  }

  /** Waits until no subshell is left, apart from those for which `canOutliveHost` holds. */
  async subshellsEnded(canOutliveHost: (task: Task) => boolean = () => false): Promise<void> {
    while (![...this.subshells.values()].every(({ task }) => canOutliveHost(task))) await this.changed.promise;
  }

  /** Passes a real signal to the script from now on. */
  listenFor(signal: number): void {
    const name = `SIG${SIGNAL_NAMES.get(signal)}`;
    if (this.listeners.has(name) || /KILL|STOP|RTM|SEGV|BUS|ILL|FPE|PIPE|CHLD/.test(name)) return;
    const listener = (): void => this.root.kill(signal, true);
    this.listeners.set(name, listener);
    process.on(name, listener);
  }

  /** `kill 0`. The agent's child leads its own group and must survive to report, so it signals the members one by one. */
  signalGroup(group: number, signal: number): void {
    if (this.judge) for (const pid of descendantsOf(process.pid)) signalIfAlive(pid, signal);
    else process.kill(group, signal);
    for (const { task } of this.subshells.values()) if (!task.replacement) task.kill(signal, true);
    if (this.judge) this.root.kill(signal, true);
  }

  /** Stops the script and every subshell where they stand. No trap runs. */
  halt(): void {
    this.halted = true;
    this.root.end(SIGKILL);
    for (const { task } of this.subshells.values()) task.end(SIGKILL);
  }

  close(): void {
    for (const [name, listener] of this.listeners) process.off(name, listener);
  }
}
