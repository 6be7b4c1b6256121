// These are the messages that the parent (launch.ts) and the child (child.ts) exchange, and the frames that carry them.
import type { Ruling, ShellAction, ShellOutcome } from "./contract.ts";

export type ToChild =
  | { type: "run"; script: string; cwd: string; env: Record<string, string> }
  | { type: "ruling"; id: number; ruling: Ruling }
  | { type: "kill" };

/** After a `finished` that left nothing running, or an `ended`, the child can take another script. */
export type ToParent =
  | { type: "action"; id: number; action: ShellAction }
  | { type: "finished"; outcome: ShellOutcome; exiting: boolean }
  | { type: "ended" };

/** A frame is a byte for its kind, four for the length of its body, and the body: raw output or a JSON message. */
export const FRAME_HEADER_SIZE = 5;

const [OUTPUT, MESSAGE] = [1, 2];
const MAX_BODY_SIZE = 64 * 1024 * 1024;

export function encodeMessageFrame(message: ToChild | ToParent): Buffer {
  const frame = Buffer.from("\0".repeat(FRAME_HEADER_SIZE) + JSON.stringify(message));
  return writeHeader(frame, MESSAGE);
}

/** Makes a frame of `buffer`, which holds `length` bytes of output after room for the header. */
export function encodeOutputFrame(buffer: Buffer, length: number): Buffer {
  return writeHeader(buffer.subarray(0, FRAME_HEADER_SIZE + length), OUTPUT);
}

function writeHeader(frame: Buffer, kind: number): Buffer {
  frame.writeUInt8(kind, 0);
  frame.writeUInt32BE(frame.length - FRAME_HEADER_SIZE, 1);
  return frame;
}

/**
 * Decodes a stream that comes in pieces of any size. Output is passed on as it comes, without being copied or gathered.
 */
export class FrameReader<Message> {
  private readonly header = Buffer.alloc(FRAME_HEADER_SIZE);
  private headerLength = 0;
  private missing = 0;
  private body: Buffer[] = [];

  constructor(
    private readonly onMessage: (message: Message) => void,
    private readonly onOutput: (bytes: Uint8Array) => void = () => {},
  ) {}

  push(chunk: Uint8Array): void {
    for (let rest = chunk; rest.length > 0; ) {
      rest = rest.subarray(this.headerLength < FRAME_HEADER_SIZE ? this.takeHeader(rest) : this.takeBody(rest));
    }
  }

  private takeHeader(bytes: Uint8Array): number {
    const part = bytes.subarray(0, FRAME_HEADER_SIZE - this.headerLength);
    this.header.set(part, this.headerLength);
    this.headerLength += part.length;
    if (this.headerLength < FRAME_HEADER_SIZE) return part.length;
    this.missing = this.header.readUInt32BE(1);
    if ((this.header[0] !== OUTPUT && this.header[0] !== MESSAGE) || this.missing > MAX_BODY_SIZE) {
      throw new Error(`unexpected bytes ${JSON.stringify(Buffer.from(bytes.subarray(0, 80)).toString())}`);
    }
    return part.length;
  }

  private takeBody(bytes: Uint8Array): number {
    const part = bytes.subarray(0, this.missing);
    this.missing -= part.length;
    if (this.missing === 0) this.headerLength = 0;
    if (this.header[0] === OUTPUT) {
      this.onOutput(part);
      return part.length;
    }
    this.body.push(Buffer.from(part));
    if (this.missing === 0) this.onMessage(JSON.parse(Buffer.concat(this.body.splice(0)).toString()));
    return part.length;
  }
}
