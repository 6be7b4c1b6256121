// Captures a command's output, masked, in memory and in a spill file, from which it is recovered after a crash.
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { INTERRUPTED_CALL } from "../../../agent/index.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { formatSize, shorten, stripControlCodes } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import { text } from "../../../core/message.ts";

/** Failures are mostly explained at the end, so the tail gets more room. */
const HEAD_BYTES = 8 * 1024;
const TAIL_BYTES = 16 * 1024;
const LAST_LINES = { bytes: 4096, lines: 5, width: 400 };
const MAX_SPILL_BYTES: number = 16 * 1024 * 1024;

declare module "../../../core/events.ts" {
  interface Events {
    /** `path` is the file that the output goes to as it comes. */
    "command.started": { callId: string; path: string };
  }
}

const unfinishedCommands: View<Map<string, string>> = {
  name: "unfinishedCommands",
  initial: () => new Map(),
  on: {
    "command.started": (open, { callId, path }) => open.set(callId, path),
    "call.finished": (open, { callId }) => open.delete(callId),
  },
};

/** Keeps a command's output in bounded memory: the head and tail of what is unread, and a capped file of it all. */
export class OutputCapture {
  readonly #spillFile: string;
  readonly #mask: Mask;
  readonly #masked: (bytes?: Uint8Array) => Buffer;
  #head = Buffer.alloc(0);
  #tail = Buffer.alloc(0);
  #unread = 0;
  #total = 0;
  #descriptor: number | undefined;
  #spillError: string | undefined;

  constructor(spillFile: string, mask: Mask) {
    this.#spillFile = spillFile;
    this.#mask = mask;
    this.#masked = mask.stream();
  }

  add(bytes: Uint8Array): void {
    this.#keep(this.#masked(bytes));
  }

  end(): void {
    this.#keep(this.#masked());
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }

  /** Removes the spill file of short output, which was only there in case bmo was killed before logging it. */
  cleanUp(): void {
    if (this.#total > 0 && this.#total <= HEAD_BYTES + TAIL_BYTES) rmSync(this.#spillFile, { force: true });
  }

  /** Returns the output that has arrived since the last call. */
  take(): string {
    const omitted = this.#unread - this.#head.length - this.#tail.length;
    const text =
      omitted > 0
        ? `${toReadable(this.#head)}\n[${formatSize(omitted)} omitted. ${this.#describeSpill()}]\n${toReadable(this.#tail)}`
        : toReadable(Buffer.concat([this.#head, this.#tail]));
    this.#head = Buffer.alloc(0);
    this.#tail = Buffer.alloc(0);
    this.#unread = 0;
    return text;
  }

  /** Returns the last few lines of the unread output. */
  peekLastLines(): string {
    const last = Buffer.concat([this.#head, this.#tail]).subarray(-LAST_LINES.bytes);
    // Taking out colour codes can join the halves of a secret.
    const lines = this.#mask.text(toReadable(last)).trimEnd().split("\n").slice(-LAST_LINES.lines);
    return lines.map((line) => shorten(line, LAST_LINES.width)).join("\n");
  }

  #keep(bytes: Buffer): void {
    const room = HEAD_BYTES - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, bytes.subarray(0, room)]);
    const rest = bytes.subarray(room).subarray(-TAIL_BYTES);
    this.#tail = Buffer.concat([this.#tail.subarray(Math.max(0, this.#tail.length + rest.length - TAIL_BYTES)), rest]);
    this.#unread += bytes.length;

    const forFile = bytes.subarray(0, Math.max(0, MAX_SPILL_BYTES - this.#total));
    this.#total += bytes.length;
    if (forFile.length > 0 && !this.#spillError) this.#spill(forFile);
  }

  #spill(bytes: Buffer): void {
    try {
      if (this.#descriptor === undefined) mkdirSync(dirname(this.#spillFile), { recursive: true, mode: 0o700 });
      this.#descriptor ??= openSync(this.#spillFile, "a", 0o600);
      writeFileSync(this.#descriptor, bytes);
    } catch (error) {
      this.#spillError = getErrorMessage(error);
    }
  }

  #describeSpill(): string {
    if (this.#spillError) return `It could not be saved: ${this.#spillError}.`;
    const part = this.#total > MAX_SPILL_BYTES ? `The first ${formatSize(MAX_SPILL_BYTES)}` : "All";
    return `${part} of the ${formatSize(this.#total)} of output can be viewed or searched in ${this.#spillFile}`;
  }
}

/** Reads what a command had printed when bmo was killed. */
function readSpilledOutput(spillFile: string): string {
  const bytes = existsSync(spillFile) ? readFileSync(spillFile) : Buffer.alloc(0);
  if (bytes.length <= HEAD_BYTES + TAIL_BYTES) return toReadable(bytes);
  const [head, tail] = [bytes.subarray(0, HEAD_BYTES), bytes.subarray(-TAIL_BYTES)].map(toReadable);
  return `${head}\n[More is in ${spillFile}]\n${tail}`;
}

function toReadable(bytes: Buffer): string {
  return stripControlCodes(bytes.toString());
}

/** Gives a command that was running when bmo died its result, with what it had printed. */
export function finishInterruptedCommands(session: Session): string[] {
  for (const [callId, file] of [...session.fold(unfinishedCommands)]) {
    const status = `${INTERRUPTED_CALL} bmo was killed or crashed.`;
    const report = [readSpilledOutput(file).trimEnd(), `[${status}]`].filter(Boolean).join("\n");
    session.append("call.finished", { callId, content: [text(report)], isError: true, details: { status } });
  }
  return [];
}
