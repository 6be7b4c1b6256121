import type { Channel } from "../io/channel.ts";
import type { System } from "../io/system.ts";
import { HEADER_SIZE, outputFrame } from "./frames.ts";

const CHUNK_SIZE = 64 * 1024;
/** Above what a pipe holds. Once this much more has gone out, so has everything that was in the pipe. */
const PIPE_BACKLOG = 4 * CHUNK_SIZE;

/** The pipe that a script writes to. It is read no faster than the parent takes it, which holds back the writers. */
export class ScriptOutput {
  readonly writer: Channel;
  /** Every writer has closed the pipe, and all has been sent. */
  readonly closed: Promise<void>;
  private readonly reader: Channel;
  private state: "waiting" | "sending" | "closed" = "waiting";
  private sent = 0;

  constructor(
    private readonly system: System,
    send: (frame: Buffer) => Promise<void>,
  ) {
    [this.reader, this.writer] = system.pipe();
    this.closed = this.forward(send);
  }

  /** Waits until what has been written so far is sent, even if more keeps coming. */
  async drain(): Promise<void> {
    const enough = this.sent + PIPE_BACKLOG;
    const isBehind = (): boolean => this.state === "sending" || (this.state === "waiting" && this.reader.isReadable());
    while (isBehind() && this.sent < enough) await this.system.sleep(1);
  }

  private async forward(send: (frame: Buffer) => Promise<void>): Promise<void> {
    const buffer = Buffer.allocUnsafe(HEADER_SIZE + CHUNK_SIZE);
    const body = buffer.subarray(HEADER_SIZE);
    for (let chunks = 1; ; chunks++) {
      const length = await this.reader.read(body);
      if (length === 0) break;
      this.state = "sending";
      await send(outputFrame(buffer, length));
      // A flood of output must not keep the parent's messages from being read.
      if (chunks % 16 === 0) await this.system.sleep(0);
      this.state = "waiting";
      this.sent += length;
    }
    this.state = "closed";
    this.reader.release();
  }
}
