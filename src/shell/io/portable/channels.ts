import { closeSync, fstatSync, mkdtempSync, openSync, read, readSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { codeOf } from "../../../core/errors.ts";
import { abortable, Channel, systemError } from "../channel.ts";

const PIPE_CAPACITY = 64 * 1024;
const MAX_SPOOLED_BYTES = 256 * 1024 * 1024;

/** A path in a new private folder, and the way to remove both. */
export function temporaryFile(): { path: string; remove(): void } {
  const folder = mkdtempSync(join(tmpdir(), "bmo-shell-"));
  const path = join(folder, "data");
  writeFileSync(path, "");
  return { path, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

async function whenAvailable<T>(attempt: () => T | Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (codeOf(error) !== "EAGAIN") throw error;
      await Bun.sleep(1);
    }
  }
}

async function readInBackground(fd: number, most: number): Promise<Buffer> {
  const { buffer, bytesRead } = await whenAvailable(() => promisify(read)(fd, Buffer.alloc(most), 0, most, null));
  return buffer.subarray(0, bytesRead);
}

export class FileChannel extends Channel {
  private readonly isFile: boolean;
  /** A read that its caller gave up on cannot be withdrawn, so the next caller gets what it brings. */
  private arriving: Promise<Buffer> | undefined;

  constructor(readonly fd: number) {
    super();
    this.isFile = fstatSync(fd).isFile();
  }

  isReadable(): boolean {
    return this.isFile;
  }

  async read(into: Buffer, signal?: AbortSignal): Promise<number> {
    if (this.isFile) return readSync(this.fd, into, 0, into.length, null);
    this.arriving ??= readInBackground(this.fd, into.length);
    const arrived = await abortable(this.arriving, signal);
    const count = arrived.copy(into);
    this.arriving = count < arrived.length ? Promise.resolve(arrived.subarray(count)) : undefined;
    return count;
  }

  async write(bytes: Uint8Array): Promise<void> {
    for (let written = 0; written < bytes.length; ) {
      written += await whenAvailable(() => writeSync(this.fd, bytes, written));
    }
  }

  protected close(): void {
    if (this.fd > 2) closeSync(this.fd);
  }
}

/** The bytes in a pipe that exists only in this process. */
export class PipeBuffer {
  readonly bytes = Buffer.allocUnsafe(PIPE_CAPACITY);
  start = 0;
  end = 0;
  hasReader = true;
  hasWriter = true;
  private change = Promise.withResolvers<void>();

  changed(signal?: AbortSignal): Promise<void> {
    return abortable(this.change.promise, signal);
  }

  announce(): void {
    this.change.resolve();
    this.change = Promise.withResolvers();
  }
}

export class PipeWriter extends Channel {
  readonly fd = undefined;

  constructor(private readonly pipe: PipeBuffer) {
    super();
  }

  isReadable(): boolean {
    return false;
  }

  async read(): Promise<number> {
    throw systemError("EBADF");
  }

  async write(bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
    const { pipe } = this;
    for (let written = 0; written < bytes.length; ) {
      while (pipe.hasReader && pipe.end === PIPE_CAPACITY) await pipe.changed(signal);
      if (!pipe.hasReader) throw systemError("EPIPE");
      const part = bytes.subarray(written, written + PIPE_CAPACITY - pipe.end);
      pipe.bytes.set(part, pipe.end);
      pipe.end += part.length;
      written += part.length;
      pipe.announce();
    }
  }

  protected close(): void {
    this.pipe.hasWriter = false;
    this.pipe.announce();
  }
}

export class PipeReader extends Channel {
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
    while (!this.isReadable()) await pipe.changed(signal);
    const count = pipe.bytes.copy(into, 0, pipe.start, pipe.end);
    pipe.start += count;
    if (pipe.start === pipe.end) {
      pipe.start = 0;
      pipe.end = 0;
      pipe.announce();
    }
    return count;
  }

  async write(): Promise<void> {
    throw systemError("EBADF");
  }

  /**
   * Moves all that the pipe will ever hold into a file. Bytes that are pumped to a program are gone whether it reads
   * them or not, whereas a file keeps them for the next reader, as `while read` needs.
   */
  async spool(): Promise<void> {
    const { path, remove } = temporaryFile();
    this.removeSpool = remove;
    const chunk = Buffer.allocUnsafe(PIPE_CAPACITY);
    let size = 0;
    for (let count = await this.read(chunk); count > 0; count = await this.read(chunk)) {
      size += count;
      if (size > MAX_SPOOLED_BYTES) throw systemError("ENOSPC");
      writeFileSync(path, chunk.subarray(0, count), { flag: "a" });
    }
    this.fd = openSync(path, "r");
  }

  protected close(): void {
    this.pipe.hasReader = false;
    this.pipe.announce();
    if (this.fd !== undefined) closeSync(this.fd);
    this.removeSpool?.();
  }
}
