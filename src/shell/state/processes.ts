// Subshells all run inside one real process. This file holds what stands in for processes: the host that tracks a
// script's subshells, the virtual process of each, and jobs.
import type { ProgramFailure, Ruling, ShellAction } from "../contract.ts";
import { listDescendants, signalIfAlive } from "../io/process-tree.ts";
import {
  abortable,
  type ExitStatus,
  type IoChannel,
  isFatalByDefault,
  type RunningProgram,
  SIGINT,
  SIGKILL,
  SIGNAL_NAMES,
  type System,
} from "../io/system.ts";
import type { Printable } from "../syntax/print.ts";
import { KillJump } from "./flow.ts";

const MAX_FAILURES = 20;
/** A program that SIGHUP, SIGINT or SIGTERM ended has not failed. */
const TOLD_TO_STOP = [1, 2, 15];
/** This is above any pid that Linux or macOS gives out, so a subshell's is never that of a real process. */
export const FIRST_SUBSHELL_PID = 5_000_001;

/** The host holds what one script and all its subshells have in common. */
export class ScriptHost {
  readonly root = new VirtualProcess(process.pid);
  /** This is the environment that the script started with, in bytes. */
  startEnv: Record<string, string> = {};
  /** This holds every living subshell, by pid. */
  readonly subshells = new Map<number, { task: VirtualProcess; ended: Promise<ExitStatus> }>();
  /** This is the script's standard input, which background jobs do not get. */
  stdin: IoChannel | undefined;
  /** These files stand in for pipes, and so are no concern of the judge. */
  readonly temporaryPipeFiles = new Set<string>();
  /** This holds the latest failures that the judge wants to know of, by command. */
  readonly failures = new Map<string, ProgramFailure>();
  private halted = false;
  private nextPid = FIRST_SUBSHELL_PID;
  private readonly listeners = new Map<string, () => void>();
  private changed = Promise.withResolvers<void>();

  /** `judge` settles only if it allows the action. Without one, everything is allowed. */
  constructor(
    readonly system: System,
    readonly judge?: (action: ShellAction) => Promise<Ruling>,
  ) {}

  /** Notes how a program ended. A success clears an earlier failure of the same command. */
  recordExit(exit: ProgramFailure): void {
    const command = exit.argv.join("\0");
    this.failures.delete(command);
    if (exit.exitCode === 0 || TOLD_TO_STOP.includes(exit.exitCode - 128)) return;
    this.failures.set(command, exit);
    if (this.failures.size > MAX_FAILURES) this.failures.delete(this.failures.keys().next().value as string);
  }

  createProcess(): VirtualProcess {
    const task = new VirtualProcess(this.nextPid++);
    if (this.halted) task.end(SIGKILL);
    return task;
  }

  track(task: VirtualProcess, ended: Promise<ExitStatus>): void {
    this.subshells.set(task.pid, { task, ended });
    void ended.then(() => {
      this.subshells.delete(task.pid);
      this.notifyChange();
    });
  }

  /** Counts other work that a background program depends on as a subshell. */
  keepAliveFor(work: Promise<void>): void {
    const ended = work.then(() => ({ status: 0 }));
    this.track(this.createProcess(), ended);
  }

  /** Wakes those who wait for subshells, because one has ended or has become a program. */
  notifyChange(): void {
    this.changed.resolve();
    this.changed = Promise.withResolvers();
  }

  /** Waits until no subshell is left, apart from those for which `canOutliveHost` holds. */
  async waitForSubshells(canOutliveHost: (task: VirtualProcess) => boolean = () => false): Promise<void> {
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

  /**
   * Signals the group, for `kill 0`. The agent's child leads its own group and must survive to report, so it signals
   * the members one by one.
   */
  signalGroup(group: number, signal: number): void {
    if (this.judge) for (const pid of listDescendants(process.pid)) signalIfAlive(pid, signal);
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

/** This stands in for the process of a shell or subshell: it has a pid, takes signals and can be interrupted. */
export class VirtualProcess {
  /**
   * This holds the text of each trap, by signal name or by EXIT, ERR, DEBUG or RETURN. An empty one ignores its signal.
   */
  readonly traps = new Map<string, string>();
  /** These are the names of signals whose traps have yet to run. */
  readonly pendingTraps: string[] = [];
  /** The process is waiting for these programs and subshells. */
  readonly foreground = new Set<RunningProgram | VirtualProcess>();
  /** The process has become this program, by `exec` or by running its last command. */
  replacement: RunningProgram | undefined;
  /** These are the stages of the pipeline that is the process's last command. */
  stages: VirtualProcess[] | undefined;
  /** The process is waiting for this ruling. */
  pendingRuling: Promise<unknown> | undefined;
  killedBy: number | undefined;
  /**
   * This says that Ctrl+C came while a program ran. It ends the shell only if it ends the program, which may have a use
   * for it.
   */
  wasInterrupted = false;
  /** This lets `wait` return when a trap is due. */
  onTrapPending: (() => void) | undefined;
  private controller: AbortController | undefined;

  constructor(readonly pid: number) {}

  /** This signal aborts with a `KillJump` when the process is killed. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.killedBy !== undefined) this.controller.abort(new KillJump(this.killedBy));
    return this.controller.signal;
  }

  /** Says whether the process may have something to run after its last command. */
  get hasTraps(): boolean {
    return [...this.traps.values()].some((text) => text !== "");
  }

  assertAlive(): void {
    if (this.killedBy !== undefined) throw new KillJump(this.killedBy);
  }

  /** Lets the EXIT trap run after a signal that allows it. */
  revive(): void {
    if (this.killedBy === SIGKILL) return;
    this.killedBy = undefined;
    this.controller = undefined;
  }

  async waitFor<T>(children: (RunningProgram | VirtualProcess)[], ended: Promise<T>): Promise<T> {
    for (const child of children) this.foreground.add(child);
    try {
      return await abortable(ended, this.signal);
    } finally {
      for (const child of children) this.foreground.delete(child);
      if (this.traps.get("CHLD")) this.pendingTraps.push(...children.map(() => "CHLD"));
    }
  }

  /** Delivers a signal. One that ends the process also goes to what it is waiting for, unless it is to go `alone`. */
  kill(signal: number, alone = false): void {
    if (this.replacement) {
      this.replacement.kill(signal);
      return;
    }
    const name = SIGNAL_NAMES.get(signal) ?? "";
    const trap = signal === SIGKILL ? undefined : this.traps.get(name);
    if (trap) {
      this.pendingTraps.push(name);
      this.onTrapPending?.();
    } else if (signal === SIGINT && alone && [...this.foreground].some((child) => !(child instanceof VirtualProcess))) {
      this.wasInterrupted = trap === undefined;
    } else if (trap === undefined && isFatalByDefault(signal)) {
      for (const child of alone ? [] : this.foreground) child.kill(signal);
      this.end(signal);
    }
  }

  end(signal: number): void {
    if (this.killedBy !== SIGKILL) this.killedBy = signal;
    this.controller?.abort(new KillJump(signal));
  }
}

/** A job is a command that was started with `&`, or a process substitution. */
export class ShellJob {
  exit: ExitStatus | undefined;
  /** This is set once something has asked for the pid. */
  knownPid: number | undefined;

  /** `number` is what `%1` refers to, or 0 for a job that is not listed. */
  constructor(
    public number: number,
    readonly command: Printable | undefined,
    readonly task: VirtualProcess,
    readonly ended: Promise<ExitStatus>,
    private readonly system: System,
  ) {
    void ended.then((exit) => {
      this.exit = exit;
    });
  }

  /** Returns the real pid if the job turns straight into a program, else that of its subshell. */
  async pid(): Promise<number> {
    const settled = this.knownPid ?? (await this.resolvePid());
    this.knownPid ??= settled;
    return this.knownPid;
  }

  /** Lets the job run until it first waits for something other than a ruling. */
  private async resolvePid(): Promise<number> {
    await this.system.sleep(0);
    for (;;) {
      await this.system.sleep(0);
      const { pendingRuling, replacement } = this.task.stages?.at(-1) ?? this.task;
      if (!pendingRuling) return replacement?.pid ?? this.task.pid;
      await Promise.race([pendingRuling, this.ended]);
    }
  }
}
