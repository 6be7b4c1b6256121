import { closeSync, constants, openSync, readSync, writeSync } from "node:fs";
import { codeOf } from "../../../core/errors.ts";
import { Channel, systemError } from "../channel.ts";
import { F_GETFL, fcntl, isLinux, libc } from "./libc.ts";
import { isReady, POLLIN, POLLOUT, type Reactor } from "./reactor.ts";

/** A pipe that `poll` calls writable takes this much without blocking. */
const PIPE_BUF = isLinux ? 4096 : 512;
const SEEK_CUR = 1;
const O_ACCMODE = 3;

const line = Buffer.alloc(1024);

/** A `file` never blocks and can seek. A `stream` can block. An `exclusive` stream is set not to. */
export type Kind = "file" | "stream" | "exclusive";

export class PosixChannel extends Channel {
  constructor(
    readonly fd: number,
    private readonly kind: Kind,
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
    const room = Math.min(most, line.length);
    const length = this.kind === "file" ? this.readAndRewind(delimiter, room) : this.readBytewise(delimiter, room);
    return line.toString("latin1", 0, length);
  }

  async write(bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
    const step = this.kind === "stream" ? PIPE_BUF : bytes.length;
    for (let written = 0; written < bytes.length; ) {
      while (this.kind !== "file" && !isReady(this.fd, POLLOUT)) await this.waitFor(POLLOUT, signal);
      try {
        written += writeSync(this.fd, bytes, written, Math.min(step, bytes.length - written));
      } catch (error) {
        if (codeOf(error) !== "EAGAIN") throw error;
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
    if ((fcntl(this.fd, F_GETFL) & O_ACCMODE) === wrongWay) throw systemError("EBADF");
    return this.reactor.ready(this.fd, events, signal);
  }

  private readAndRewind(delimiter: number, room: number): number {
    const count = readSync(this.fd, line, 0, room, null);
    const length = line.subarray(0, count).indexOf(delimiter) + 1 || count;
    if (length < count) libc.lseek(this.fd, length - count, SEEK_CUR);
    return length;
  }

  private readBytewise(delimiter: number, room: number): number {
    let length = 0;
    while (readSync(this.fd, line, length, 1, null) === 1) {
      if (line[length++] === delimiter || length === room || !this.isReadable()) break;
    }
    return length;
  }
}
