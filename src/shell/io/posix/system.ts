// This is the `System` for Linux and macOS: real pipes and descriptors through the C library, and the `poll` loop that
// waits on them.
import { closeSync, constants, fstatSync, openSync, readlinkSync, readSync, writeSync } from "node:fs";
import { getErrorCode } from "../../../core/errors.ts";
import { toNativePath, tryReadDir, tryStat } from "../files.ts";
import { signalIfAlive } from "../process-tree.ts";
import {
  abortable,
  createSystemError,
  type ExitStatus,
  IoChannel,
  type ResourceLimit,
  type RunningProgram,
  type SpawnRequest,
  type System,
  withUmask,
} from "../system.ts";
import {
  allocateStruct,
  F_GETFD,
  F_GETFL,
  F_SETFD,
  F_SETFL,
  FD_CLOEXEC,
  fcntl,
  isLinux,
  libc,
  linuxLibc,
  SIG_IGN,
} from "./libc.ts";
import { followRenamedDirectory, killGroupOnExit, readLimit, spawnProgram, wrapInLimiter } from "./spawn.ts";

const { O_NONBLOCK, O_RDWR, O_WRONLY } = constants;
const PR_SET_CHILD_SUBREAPER = 36;
const RUSAGE_CHILDREN = -1;
const SPLICE_F_NONBLOCK = 2;
const FIFO_RETRY_MILLISECONDS = 2;

/** A pipe that `poll` calls writable takes this much without blocking. */
const PIPE_BUF = isLinux ? 4096 : 512;
const SEEK_CUR = 1;
const O_ACCMODE = 3;

const lineBuffer = Buffer.alloc(1024);

/** A `file` never blocks and can seek. A `stream` can block. An `exclusive` stream is set not to. */
type ChannelKind = "file" | "stream" | "exclusive";

const [POLLIN, POLLOUT] = [1, 4];

const WNOHANG = 1;

/** This is the longest that Bun's own event loop, with its timers and signal handlers, is kept waiting. */
const MAX_POLL_MILLISECONDS = 100;

/** A waiter waits for a descriptor or, with an `fd` of -1 that `poll` passes over, for a time. */
interface Waiter {
  fd: number;
  events: number;
  deadline: number;
  wake(): void;
}

const singlePollFd = new Int32Array(2);

export class PosixSystem implements System {
  readonly hasDevFd = true;
  private readonly reactor = new Reactor();
  private killsProgramsOnExit = false;

  pipe(): [IoChannel, IoChannel] {
    const [reader, writer] = openRawPipe();
    return [this.createChannel(reader, "stream"), this.createChannel(writer, "stream")];
  }

  async open(path: string, flags: number, umask: number, signal?: AbortSignal): Promise<IoChannel> {
    if (tryStat(path)?.isFIFO()) return this.openFifo(path, flags, signal);
    const fd = withUmask(umask, () => openSync(toNativePath(path), flags, 0o666));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return this.createChannel(fd, detectChannelKind(fd));
  }

  openInherited(exclusive: boolean): Map<number, IoChannel> {
    const channels = new Map<number, IoChannel>();
    for (const fd of exclusive ? [0, 1] : [0, 1, 2, ...listExtraDescriptors()]) {
      if (fd > 2) fcntl(fd, F_SETFD, FD_CLOEXEC);
      if (exclusive) fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
      channels.set(fd, this.createChannel(fd, exclusive ? "exclusive" : detectChannelKind(fd)));
    }
    return channels;
  }

  async spawn(request: SpawnRequest): Promise<RunningProgram> {
    const pid = spawnProgram(request.limits.size > 0 ? wrapInLimiter(request) : request);
    let running = true;
    // A program such as `timeout` leaves this process's group for one of its own.
    const cancelKill = this.killsProgramsOnExit ? killGroupOnExit(pid) : undefined;
    const ended = this.reactor.waitForExit(pid).finally(() => {
      running = false;
      cancelKill?.();
    });
    return { pid, ended, kill: (signal) => running && signalIfAlive(pid, signal) };
  }

  sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
    return this.reactor.sleep(milliseconds, signal);
  }

  resolveRenamedCwd(folder: string): string {
    return followRenamedDirectory(folder);
  }

  adoptOrphans(): void {
    linuxLibc?.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  }

  killProgramsOnExit(): void {
    this.killsProgramsOnExit = linuxLibc !== undefined;
    if (linuxLibc) killGroupOnExit(process.pid);
  }

  hasChildren(): boolean {
    return this.reactor.reap();
  }

  getChildrenCpu(): NodeJS.CpuUsage {
    const usage = Buffer.alloc(256);
    libc.getrusage(RUSAGE_CHILDREN, usage);
    const microseconds = (offset: number): number => usage.readInt32LE(offset) * 1e6 + usage.readInt32LE(offset + 8);
    return { user: microseconds(0), system: microseconds(16) };
  }

  isSignalIgnored(signal: number): boolean {
    const handling = allocateStruct();
    libc.sigaction(signal, null, handling);
    return handling[0] === BigInt(SIG_IGN);
  }

  getLimit(letter: string): ResourceLimit | undefined {
    return readLimit(letter);
  }

  private createChannel(fd: number, kind: ChannelKind): IoChannel {
    return new PosixChannel(fd, kind, this.reactor);
  }

  /** Opens a FIFO. It waits for the other side without blocking, since that may be a subshell in this very process. */
  private async openFifo(path: string, flags: number, signal?: AbortSignal): Promise<IoChannel> {
    let fd = openWithoutWaiting(path, flags);
    while (fd === undefined) {
      await this.sleep(FIFO_RETRY_MILLISECONDS, signal);
      fd = openWithoutWaiting(path, flags);
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
    const channel = this.createChannel(fd, "stream");
    try {
      while (!(flags & (O_WRONLY | O_RDWR)) && !hasSeenWriter(fd)) await this.sleep(FIFO_RETRY_MILLISECONDS, signal);
    } catch (error) {
      channel.release();
      throw error;
    }
    return channel;
  }
}

/**
 * Lists the inherited descriptors above 2. Bun marks most of them close-on-exec as it starts, so on Linux they are told
 * from its own by what they lead to.
 */
function listExtraDescriptors(): number[] {
  const isOpen = (fd: number): boolean => fd > 2 && fcntl(fd, F_GETFD) >= 0;
  const open = tryReadDir("/dev/fd").map(Number).filter(isOpen);
  if (!linuxLibc) return open.filter((fd) => fcntl(fd, F_GETFD) === 0);
  return open.filter((fd) => !/^(anon_inode:|\/proc\/|\/dev\/urandom)/.test(readlinkSync(`/dev/fd/${fd}`)));
}

function openRawPipe(): [number, number] {
  const ends = new Int32Array(2);
  if (libc.pipe(ends) !== 0) throw createSystemError("EMFILE");
  for (const fd of ends) fcntl(fd, F_SETFD, FD_CLOEXEC);
  const [reader = -1, writer = -1] = ends;
  return [reader, writer];
}

function detectChannelKind(fd: number): ChannelKind {
  return fstatSync(fd).isFile() ? "file" : "stream";
}

function openWithoutWaiting(path: string, flags: number): number | undefined {
  try {
    return openSync(toNativePath(path), flags | O_NONBLOCK);
  } catch (error) {
    if (getErrorCode(error) === "ENXIO") return undefined;
    throw error;
  }
}

/** Linux's `tee` looks into a pipe without taking from it, and gives 0 only if the pipe is empty and has no writer. */
function hasSeenWriter(fd: number): boolean {
  if (isReady(fd, POLLIN)) return true;
  if (!linuxLibc) return false;
  const scratch = openRawPipe();
  const copied = linuxLibc.tee(fd, scratch[1], 1, SPLICE_F_NONBLOCK);
  for (const end of scratch) closeSync(end);
  return copied !== 0n;
}

class PosixChannel extends IoChannel {
  constructor(
    readonly fd: number,
    private readonly kind: ChannelKind,
    private readonly reactor: Reactor,
  ) {
    super();
  }

  isReadable(): boolean {
    return this.kind === "file" || isReady(this.fd, POLLIN);
  }

  async read(into: Buffer, signal?: AbortSignal): Promise<number> {
    while (!this.isReadable()) await this.waitFor(POLLIN, signal);
    return readSync(this.fd, into, 0, into.length, null);
  }

  override async readUntil(delimiter: number, most: number, signal?: AbortSignal): Promise<string> {
    while (!this.isReadable()) await this.waitFor(POLLIN, signal);
    const room = Math.min(most, lineBuffer.length);
    const length = this.kind === "file" ? this.readAndRewind(delimiter, room) : this.readBytewise(delimiter, room);
    return lineBuffer.toString("latin1", 0, length);
  }

  async write(bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
    const step = this.kind === "stream" ? PIPE_BUF : bytes.length;
    for (let written = 0; written < bytes.length; ) {
      while (this.kind !== "file" && !isReady(this.fd, POLLOUT)) await this.waitFor(POLLOUT, signal);
      try {
        written += writeSync(this.fd, bytes, written, Math.min(step, bytes.length - written));
      } catch (error) {
        if (getErrorCode(error) !== "EAGAIN") throw error;
      }
    }
  }

  protected close(): void {
    if (this.fd > 2) {
      closeSync(this.fd);
    } else if (this.fd < 2) {
      // The other side must see the end, but the number must not be given out again.
      const nothing = openSync("/dev/null", "r+");
      libc.dup2(nothing, this.fd);
      closeSync(nothing);
    }
  }

  private waitFor(events: number, signal?: AbortSignal): Promise<void> {
    const wrongWay = events === POLLIN ? constants.O_WRONLY : constants.O_RDONLY;
    if ((fcntl(this.fd, F_GETFL) & O_ACCMODE) === wrongWay) throw createSystemError("EBADF");
    return this.reactor.waitUntilReady(this.fd, events, signal);
  }

  private readAndRewind(delimiter: number, room: number): number {
    const count = readSync(this.fd, lineBuffer, 0, room, null);
    const length = lineBuffer.subarray(0, count).indexOf(delimiter) + 1 || count;
    if (length < count) libc.lseek(this.fd, length - count, SEEK_CUR);
    return length;
  }

  private readBytewise(delimiter: number, room: number): number {
    let length = 0;
    while (readSync(this.fd, lineBuffer, length, 1, null) === 1) {
      if (lineBuffer[length++] === delimiter || length === room || !this.isReadable()) break;
    }
    return length;
  }
}

function isReady(fd: number, events: number): boolean {
  singlePollFd[0] = fd;
  singlePollFd[1] = events;
  return libc.poll(singlePollFd, 1, 0) > 0;
}

/**
 * The reactor sleeps in `poll` whenever no subshell can run. Descriptors that programs share must stay blocking, and
 * Bun can wait on such a descriptor only by tying up one of its few threads.
 */
class Reactor {
  private readonly waits = new Set<Waiter>();
  private readonly children = new Map<number, (exit: ExitStatus) => void>();
  private scheduled = false;
  private pollTimeout = 1;

  constructor() {
    // With a handler, a child's end interrupts `poll`.
    process.on("SIGCHLD", () => {});
  }

  waitUntilReady(fd: number, events: number, signal?: AbortSignal): Promise<void> {
    return this.wait(fd, events, Number.POSITIVE_INFINITY, signal);
  }

  sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
    return this.wait(-1, 0, performance.now() + milliseconds, signal);
  }

  waitForExit(pid: number): Promise<ExitStatus> {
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
    this.pollTimeout = 1;
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => this.tick());
  }

  private tick(): void {
    const running = this.children.size;
    if (running > 0) this.reap();
    this.poll(this.children.size < running ? 0 : this.pollTimeout);
    this.reap();
    // A signal that comes just before `poll` does not interrupt it, so the first sleeps after any activity are short.
    this.pollTimeout = Math.min(this.pollTimeout * 2, MAX_POLL_MILLISECONDS);
    this.scheduled = this.waits.size + this.children.size > 0;
    if (this.scheduled) setImmediate(() => this.tick());
  }

  private poll(maxWait: number): void {
    const waits = [...this.waits];
    const table = new Int32Array(2 * waits.length + 2);
    const before = performance.now();
    let timeout = maxWait;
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
