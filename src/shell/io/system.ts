// This is the interpreter's view of the operating system: the `System` that each back end implements, channels,
// descriptor tables and signal names.
import { constants } from "node:os";
import { BACK_END_VARIABLE } from "../role.ts";

/** This says how a program or subshell ended. After a signal, `status` is 128 plus its number. */
export interface ExitStatus {
  status: number;
  signal?: number;
}

export interface RunningProgram {
  pid: number;
  ended: Promise<ExitStatus>;
  kill(signal: number): void;
}

/** This is a soft and a hard resource limit, in the kernel's units. */
export type ResourceLimit = { soft: bigint | "unlimited"; hard: bigint | "unlimited" };

/** A request describes a program to start. All its strings are bytes. */
export interface SpawnRequest {
  path: string;
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  umask: number;
  descriptors: ReadonlyMap<number, IoChannel>;
  ignoredSignals: number[];
  /** The limits are keyed by `ulimit`'s letters. */
  limits: ReadonlyMap<string, ResourceLimit>;
  /** This says whether the shell is done with its descriptors once the program has them. */
  replacesShell: boolean;
}

/**
 * This is all that the interpreter needs of the operating system beyond looking at files. Failures carry an errno
 * `code`.
 */
export interface System {
  /** This says whether programs can be handed a pipe as `/dev/fd/N`. */
  readonly hasDevFd: boolean;
  pipe(): [reader: IoChannel, writer: IoChannel];
  open(path: string, flags: number, umask: number, signal?: AbortSignal): Promise<IoChannel>;
  /** Opens the descriptors that this process was started with. `exclusive` says that no other process uses them. */
  openInherited(exclusive: boolean): Map<number, IoChannel>;
  spawn(request: SpawnRequest): Promise<RunningProgram>;
  /** Returns where a working folder is now, in case the program that just ran in it has renamed it. */
  resolveRenamedCwd(folder: string): string;
  /** Waits for a time. With 0, it lets everything else that can run have its turn. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
  /** Keeps a descendant whose parent has gone as a child of this process, where the system can. */
  adoptOrphans(): void;
  /** Has the programs that it starts end with this process, however that ends, where the system can. */
  killProgramsOnExit?(): void;
  hasChildren(): boolean;
  /** Returns the processor time, in microseconds, of the programs that have ended. */
  getChildrenCpu(): NodeJS.CpuUsage;
  isSignalIgnored(signal: number): boolean;
  /**
   * Returns the limit that one of `ulimit`'s letters names, or undefined if the system does not limit that resource.
   */
  getLimit(letter: string): ResourceLimit | undefined;
}

const SIGNAL_SYNONYMS = new Set(["SIGIOT", "SIGPOLL", "SIGUNUSED"]);

/** This maps each signal's number to its name without `SIG`. */
export const SIGNAL_NAMES: ReadonlyMap<number, string> = buildSignalNames();

export const { SIGINT, SIGKILL, SIGTERM, SIGPIPE = 13 } = constants.signals;

export async function openSystem(): Promise<System> {
  if (process.platform === "win32" || process.env[BACK_END_VARIABLE] === "portable") {
    const { PortableSystem } = await import("./portable.ts");
    return new PortableSystem();
  }
  const { PosixSystem } = await import("./posix/system.ts");
  return new PosixSystem();
}

/** The mask belongs to the process, and subshells each have their own, so it is set only for the moment of use. */
export function withUmask<T>(umask: number, action: () => T): T {
  const previous = process.umask(umask);
  try {
    return action();
  } finally {
    process.umask(previous);
  }
}

/**
 * A channel is an open file or one end of a pipe. Descriptors and subshells share it, and the last release closes it.
 */
export abstract class IoChannel {
  /** The descriptor is absent for a pipe that exists only inside this process. */
  abstract readonly fd: number | undefined;
  protected refCount = 1;

  /** Waits for data and returns its length, which is 0 at the end. */
  abstract read(into: Buffer, signal?: AbortSignal): Promise<number>;
  abstract write(bytes: Uint8Array, signal?: AbortSignal): Promise<void>;
  /** Says whether `read` would return at once. */
  abstract isReadable(): boolean;
  protected abstract close(): void;

  /**
   * Reads up to `most` bytes and none past `delimiter`, since the rest may be meant for another program. It may stop
   * earlier, and returns "" at the end.
   */
  async readUntil(_delimiter: number, _most: number, signal?: AbortSignal): Promise<string> {
    const byte = Buffer.alloc(1);
    return byte.toString("latin1", 0, await this.read(byte, signal));
  }

  retain(): this {
    this.refCount++;
    return this;
  }

  release(): void {
    if (--this.refCount === 0) this.close();
  }
}

export function createSystemError(code: string): Error {
  return Object.assign(new Error(code), { code });
}

/** Settles as `promise` does, unless `signal` aborts first. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined, onAbort?: () => void): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      onAbort?.();
      reject(signal.reason);
    };
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** This is one shell's table of file descriptors. Its numbers have nothing to do with those of the real process. */
export class DescriptorTable {
  /** For each command whose redirections are in force, this holds the channels that they displaced. */
  private readonly displaced: Map<number, IoChannel | undefined>[] = [];

  /** The table takes over one reference to each channel. */
  constructor(readonly open: Map<number, IoChannel>) {}

  get(fd: number): IoChannel | undefined {
    return this.open.get(fd);
  }

  /** Points `fd` at `channel`, and takes over one reference to it. Without a channel, it closes `fd`. */
  set(fd: number, channel: IoChannel | undefined): void {
    this.open.get(fd)?.release();
    if (channel) this.open.set(fd, channel);
    else this.open.delete(fd);
  }

  /** Acts like `set`, until the `restore` that matches the latest `save`. */
  setTemporarily(fd: number, channel: IoChannel | undefined): void {
    const displaced = this.displaced.at(-1);
    if (displaced && !displaced.has(fd)) displaced.set(fd, this.open.get(fd)?.retain());
    this.set(fd, channel);
  }

  save(): void {
    this.displaced.push(new Map());
  }

  restore(): void {
    for (const [fd, channel] of this.displaced.pop() ?? []) this.set(fd, channel);
  }

  findFree(from: number, step: 1 | -1): number {
    let fd = from;
    while (this.open.has(fd)) fd += step;
    return fd;
  }

  copy(): DescriptorTable {
    for (const channel of this.open.values()) channel.retain();
    return new DescriptorTable(new Map(this.open));
  }

  closeAll(): void {
    while (this.displaced.length > 0) this.restore();
    for (const channel of this.open.values()) channel.release();
    this.open.clear();
  }
}

/** Returns the number of a signal that is spelled like `TERM`, `sigterm` or `15`. */
export function parseSignal(spelling: string): number | undefined {
  if (/^\s*\+?\d+\s*$/.test(spelling)) return SIGNAL_NAMES.has(Number(spelling)) ? Number(spelling) : undefined;
  const wanted = spelling.toUpperCase().replace(/^SIG/, "");
  return [...SIGNAL_NAMES].find(([, name]) => name === wanted)?.[0];
}

export function isFatalByDefault(signal: number): boolean {
  return !/^(CHLD|CONT|URG|WINCH|STOP|TSTP|TTIN|TTOU)$/.test(SIGNAL_NAMES.get(signal) ?? "");
}

function buildSignalNames(): Map<number, string> {
  const named = Object.entries(constants.signals).filter(([name]) => !SIGNAL_SYNONYMS.has(name));
  const signals = new Map(named.map(([name, number]) => [number, name.slice("SIG".length)]));
  for (let step = 0; process.platform === "linux" && step <= 30; step++) {
    const name = step <= 15 ? `RTMIN+${step}` : `RTMAX-${30 - step}`;
    signals.set(34 + step, name.replace(/[+-]0$/, ""));
  }
  return new Map([...signals].sort(([left], [right]) => left - right));
}
