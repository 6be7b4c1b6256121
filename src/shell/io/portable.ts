// This is the `System` for Windows. It needs neither FFI nor process groups: pipes live in this process, which pumps
// them to and from programs.
import { isUtf8 } from "node:buffer";
import { closeSync, fstatSync, openSync, read, readSync, writeFileSync, writeSync } from "node:fs";
import { devNull } from "node:os";
import { promisify } from "node:util";
import type { FileSink, Subprocess } from "bun";
import { getErrorCode } from "../../core/errors.ts";
import { mapEntries, toBuffer, toText } from "../text/bytes.ts";
import { createTemporaryFile, isPlainScript, NO_WORKING_FOLDER, toNativePath, tryStat } from "./files.ts";
import {
  abortable,
  createSystemError,
  type ExitStatus,
  IoChannel,
  parseSignal,
  type RunningProgram,
  SIGPIPE,
  SIGTERM,
  type SpawnRequest,
  type System,
  withUmask,
} from "./system.ts";

/**
 * A program's output may trail its end by this long. Something that it left running can keep the stream open for ever.
 */
const TRAILING_MILLISECONDS = 100;

const CMD_SPECIAL = /[()[\]%!^"`<>&|;, *?]/g;

const PIPE_CAPACITY = 64 * 1024;
const MAX_SPOOLED_BYTES = 256 * 1024 * 1024;

export class PortableSystem implements System {
  readonly hasDevFd = false;
  private running = 0;
  private readonly cpu = { user: 0, system: 0 };

  pipe(): [IoChannel, IoChannel] {
    const buffer = new PipeBuffer();
    return [new PipeReader(buffer), new PipeWriter(buffer)];
  }

  async open(path: string, flags: number, umask: number): Promise<IoChannel> {
    const native = path === "/dev/null" ? devNull : toNativePath(path);
    return new FileChannel(withUmask(umask, () => openSync(native, flags, 0o666)));
  }

  openInherited(): Map<number, IoChannel> {
    return new Map([0, 1, 2].map((fd) => [fd, new FileChannel(fd)]));
  }

  async spawn(request: SpawnRequest): Promise<RunningProgram> {
    if (!request.argv.every((argument) => isUtf8(toBuffer(argument)))) throw createSystemError("EILSEQ");
    if (!tryStat(request.cwd)) throw createSystemError(NO_WORKING_FOLDER);
    const [input, output, errors] = [0, 1, 2].map((fd) => request.descriptors.get(fd));
    if (input instanceof PipeReader && input.fd === undefined && !request.replacesShell) await input.spool();
    const slot = (channel: IoChannel | undefined): number | "pipe" | "ignore" =>
      channel ? (channel.fd ?? "pipe") : "ignore";
    const { command, ...options } = buildCommand(request);
    const child: Subprocess = withUmask(request.umask, () =>
      Bun.spawn(command, {
        ...options,
        cwd: toText(request.cwd),
        env: mapEntries(request.env, toText),
        stdio: [slot(input), slot(output), slot(errors)],
        windowsHide: true,
      }),
    );
    if (input && typeof child.stdin === "object") void feedInput(input.retain(), child.stdin, child.exited);
    const pumps = [new OutputPump(child, child.stdout, output), new OutputPump(child, child.stderr, errors)];
    return { pid: child.pid, ended: this.waitForExit(child, pumps), kill: (signal) => child.kill(signal) };
  }

  sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
    return abortable(milliseconds === 0 ? new Promise(setImmediate) : Bun.sleep(milliseconds), signal);
  }

  resolveRenamedCwd(folder: string): string {
    return folder;
  }

  adoptOrphans(): void {}

  hasChildren(): boolean {
    return this.running > 0;
  }

  getChildrenCpu(): NodeJS.CpuUsage {
    return { ...this.cpu };
  }

  isSignalIgnored(): boolean {
    return false;
  }

  getLimit(): undefined {
    return undefined;
  }

  private async waitForExit(child: Subprocess, pumps: OutputPump[]): Promise<ExitStatus> {
    this.running++;
    const status = await child.exited;
    await Promise.all(pumps.map((pump) => pump.drain()));
    this.running--;
    this.cpu.user += Number(child.resourceUsage()?.cpuTime.user ?? 0);
    this.cpu.system += Number(child.resourceUsage()?.cpuTime.system ?? 0);
    if (!child.signalCode) return { status };
    const signal = pumps.some(({ broken }) => broken) ? SIGPIPE : (parseSignal(String(child.signalCode)) ?? SIGTERM);
    return { status: 128 + signal, signal };
  }
}

function buildCommand({ path, argv }: SpawnRequest): {
  command: string[];
  argv0?: string;
  windowsVerbatimArguments?: boolean;
} {
  const [name = "", ...args] = argv.map(toText);
  if (isPlainScript(path)) throw createSystemError("ENOEXEC");
  if (process.platform === "win32") return buildWindowsCommand(toText(path), args);
  return { command: [toText(path), ...args], argv0: name };
}

async function feedInput(input: IoChannel, sink: FileSink, exited: Promise<number>): Promise<void> {
  const gone = new AbortController();
  void exited.then(() => gone.abort());
  const chunk = Buffer.allocUnsafe(64 * 1024);
  try {
    for (let count = await input.read(chunk, gone.signal); count > 0; count = await input.read(chunk, gone.signal)) {
      await sink.write(chunk.subarray(0, count));
      await sink.flush();
    }
    await sink.end();
  } catch {
    // The program stopped reading, which is no error.
  } finally {
    input.release();
  }
}

/** Copies one of a program's output streams into a pipe of the shell's. */
class OutputPump {
  broken = false;
  private writing = false;
  private readonly done: Promise<boolean>;

  constructor(child: Subprocess, stream: Subprocess["stdout"], target: IoChannel | undefined) {
    this.done =
      target && typeof stream === "object" ? this.copy(child, stream, target.retain()) : Promise.resolve(true);
  }

  async drain(): Promise<void> {
    for (;;) {
      const finished = await Promise.race([this.done, Bun.sleep(TRAILING_MILLISECONDS)]);
      if (finished || !this.writing) return;
    }
  }

  private async copy(child: Subprocess, stream: ReadableStream<Uint8Array>, target: IoChannel): Promise<boolean> {
    try {
      for await (const chunk of stream) {
        this.writing = true;
        await target.write(chunk).catch((error) => {
          // There is no SIGPIPE to tell the program that its reader has gone.
          this.broken = true;
          child.kill("SIGKILL");
          throw error;
        });
        this.writing = false;
      }
    } catch {
      this.writing = false;
    }
    target.release();
    return true;
  }
}

/** A batch file is run by cmd.exe, which would take an argument's `&` or `%` as its own unless each is escaped. */
export function buildWindowsCommand(
  path: string,
  args: string[],
): { command: string[]; windowsVerbatimArguments?: true } {
  if (!/\.(cmd|bat)$/i.test(path)) return { command: [path, ...args] };
  if (args.some((argument) => /[\r\n]/.test(argument))) throw createSystemError("EINVAL");
  // Arguments are read twice: on this command line, and again where the batch file passes on `%*`.
  const line = [escapeForCmd(path), ...args.map((argument) => escapeForCmd(escapeForCmd(quoteArgument(argument))))];
  const command = [process.env.ComSpec ?? "cmd.exe", "/d", "/s", "/c", `"${line.join(" ")}"`];
  return { command, windowsVerbatimArguments: true };
}

function quoteArgument(argument: string): string {
  return `"${argument.replace(/(\\*)("|$)/g, (_whole, slashes, quote) => slashes + slashes + (quote && '\\"'))}"`;
}

function escapeForCmd(text: string): string {
  return text.replace(CMD_SPECIAL, "^$&");
}

class FileChannel extends IoChannel {
  private readonly isFile: boolean;
  /** A read that its caller gave up on cannot be withdrawn, so the next caller gets what it brings. */
  private pendingRead: Promise<Buffer> | undefined;

  constructor(readonly fd: number) {
    super();
    this.isFile = fstatSync(fd).isFile();
  }

  isReadable(): boolean {
    return this.isFile;
  }

  async read(into: Buffer, signal?: AbortSignal): Promise<number> {
    if (this.isFile) return readSync(this.fd, into, 0, into.length, null);
    this.pendingRead ??= readInBackground(this.fd, into.length);
    const arrived = await abortable(this.pendingRead, signal);
    const count = arrived.copy(into);
    this.pendingRead = count < arrived.length ? Promise.resolve(arrived.subarray(count)) : undefined;
    return count;
  }

  async write(bytes: Uint8Array): Promise<void> {
    for (let written = 0; written < bytes.length; ) {
      written += await retryOnEagain(() => writeSync(this.fd, bytes, written));
    }
  }

  protected close(): void {
    if (this.fd > 2) closeSync(this.fd);
  }
}

async function readInBackground(fd: number, most: number): Promise<Buffer> {
  const { buffer, bytesRead } = await retryOnEagain(() => promisify(read)(fd, Buffer.alloc(most), 0, most, null));
  return buffer.subarray(0, bytesRead);
}

async function retryOnEagain<T>(attempt: () => T | Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (getErrorCode(error) !== "EAGAIN") throw error;
      await Bun.sleep(1);
    }
  }
}

/** This holds the bytes in a pipe that exists only in this process. */
class PipeBuffer {
  readonly bytes = Buffer.allocUnsafe(PIPE_CAPACITY);
  start = 0;
  end = 0;
  hasReader = true;
  hasWriter = true;
  private change = Promise.withResolvers<void>();

  waitForChange(signal?: AbortSignal): Promise<void> {
    return abortable(this.change.promise, signal);
  }

  notifyChange(): void {
    this.change.resolve();
    this.change = Promise.withResolvers();
  }
}

class PipeWriter extends IoChannel {
  readonly fd = undefined;

  constructor(private readonly pipe: PipeBuffer) {
    super();
  }

  isReadable(): boolean {
    return false;
  }

  async read(): Promise<number> {
    throw createSystemError("EBADF");
  }

  async write(bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
    const { pipe } = this;
    for (let written = 0; written < bytes.length; ) {
      while (pipe.hasReader && pipe.end === PIPE_CAPACITY) await pipe.waitForChange(signal);
      if (!pipe.hasReader) throw createSystemError("EPIPE");
      const part = bytes.subarray(written, written + PIPE_CAPACITY - pipe.end);
      pipe.bytes.set(part, pipe.end);
      pipe.end += part.length;
      written += part.length;
      pipe.notifyChange();
    }
  }

  protected close(): void {
    this.pipe.hasWriter = false;
    this.pipe.notifyChange();
  }
}

class PipeReader extends IoChannel {
  fd: number | undefined;
  private removeSpool: (() => void) | undefined;

  constructor(private readonly pipe: PipeBuffer) {
    super();
  }

  isReadable(): boolean {
    return this.pipe.start < this.pipe.end || !this.pipe.hasWriter;
  }

  async read(into: Buffer, signal?: AbortSignal): Promise<number> {
    if (this.fd !== undefined) return readSync(this.fd, into, 0, into.length, null);
    const { pipe } = this;
    while (!this.isReadable()) await pipe.waitForChange(signal);
    const count = pipe.bytes.copy(into, 0, pipe.start, pipe.end);
    pipe.start += count;
    if (pipe.start === pipe.end) {
      pipe.start = 0;
      pipe.end = 0;
      pipe.notifyChange();
    }
    return count;
  }

  async write(): Promise<void> {
    throw createSystemError("EBADF");
  }

  /**
   * Moves all that the pipe will ever hold into a file. Bytes that are pumped to a program are gone whether it reads
   * them or not, whereas a file keeps them for the next reader, as `while read` needs.
   */
  async spool(): Promise<void> {
    const { path, remove } = createTemporaryFile();
    this.removeSpool = remove;
    const chunk = Buffer.allocUnsafe(PIPE_CAPACITY);
    let size = 0;
    for (let count = await this.read(chunk); count > 0; count = await this.read(chunk)) {
      size += count;
      if (size > MAX_SPOOLED_BYTES) throw createSystemError("ENOSPC");
      writeFileSync(path, chunk.subarray(0, count), { flag: "a" });
    }
    this.fd = openSync(path, "r");
  }

  protected close(): void {
    this.pipe.hasReader = false;
    this.pipe.notifyChange();
    if (this.fd !== undefined) closeSync(this.fd);
    this.removeSpool?.();
  }
}
