import { abortable } from "../channel.ts";
import type { Ending } from "../system.ts";
import { libc } from "./libc.ts";

export const [POLLIN, POLLOUT] = [1, 4];

const WNOHANG = 1;

/** The longest that Bun's own event loop, with its timers and signal handlers, is kept waiting. */
const LONGEST_POLL_MILLISECONDS = 100;

/** Waits for a descriptor or, with an `fd` of -1 that `poll` passes over, for a time. */
interface Wait {
  fd: number;
  events: number;
  deadline: number;
  wake(): void;
}

const single = new Int32Array(2);

export function isReady(fd: number, events: number): boolean {
  single[0] = fd;
  single[1] = events;
  return libc.poll(single, 1, 0) > 0;
}

/**
 * Sleeps in `poll` whenever no subshell can run. Descriptors that programs share must stay blocking, and Bun can wait
 * on such a descriptor only by tying up one of its few threads.
 */
export class Reactor {
  private readonly waits = new Set<Wait>();
  private readonly children = new Map<number, (ending: Ending) => void>();
  private scheduled = false;
  private patience = 1;

  constructor() {
    // With a handler, a child's end interrupts `poll`.
    process.on("SIGCHLD", () => {});
  }

  ready(fd: number, events: number, signal?: AbortSignal): Promise<void> {
    return this.wait(fd, events, Number.POSITIVE_INFINITY, signal);
  }

  sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
    return this.wait(-1, 0, performance.now() + milliseconds, signal);
  }

  ending(pid: number): Promise<Ending> {
    this.schedule();
    return new Promise((resolve) => this.children.set(pid, resolve));
  }

  /** Collects every child that has ended, adopted ones too, and says whether any is left. */
  reap(): boolean {
    const word = new Int32Array(1);
    for (;;) {
      const pid = libc.waitpid(-1, word, WNOHANG);
      if (pid <= 0) return pid === 0;
      const [bits = 0] = word;
      const signal = bits & 0x7f;
      this.children.get(pid)?.(signal ? { status: 128 + signal, signal } : { status: (bits >> 8) & 0xff });
      this.children.delete(pid);
    }
  }

  private wait(fd: number, events: number, deadline: number, signal?: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const wait = { fd, events, deadline, wake: resolve };
    this.waits.add(wait);
    this.schedule();
    return abortable(promise, signal, () => this.waits.delete(wait));
  }

  private schedule(): void {
    this.patience = 1;
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => this.turn());
  }

  private turn(): void {
    const running = this.children.size;
    if (running > 0) this.reap();
    this.poll(this.children.size < running ? 0 : this.patience);
    this.reap();
    // A signal that comes just before `poll` does not interrupt it, so the first sleeps after any activity are short.
    this.patience = Math.min(this.patience * 2, LONGEST_POLL_MILLISECONDS);
    this.scheduled = this.waits.size + this.children.size > 0;
    if (this.scheduled) setImmediate(() => this.turn());
  }

  private poll(patience: number): void {
    const waits = [...this.waits];
    const table = new Int32Array(2 * waits.length + 2);
    const before = performance.now();
    let timeout = patience;
    for (const [index, { fd, events, deadline }] of waits.entries()) {
      table.set([fd, events], 2 * index);
      timeout = Math.min(timeout, Math.max(0, Math.ceil(deadline - before)));
    }
    libc.poll(table, waits.length, timeout);
    const now = performance.now();
    for (const [index, wait] of waits.entries()) {
      const happened = (table[2 * index + 1] ?? 0) >> 16;
      if (happened === 0 && wait.deadline > now) continue;
      this.waits.delete(wait);
      wait.wake();
    }
  }
}
