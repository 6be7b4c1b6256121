// Captures a command's output, masked, in memory and in a spill file, from which it is recovered after a crash.
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { INTERRUPTED_CALL } from "../../../agent/index.ts";
import { getErrorMessage } from "../../../core/errors.ts";
import type { Session, View } from "../../../core/events.ts";
import { formatSize, shorten, stripControlCodes, stripEscapes } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import { text } from "../../../core/message.ts";
import { condenseOutput, dropBinaryLines } from "./condense.ts";

/** Failures are mostly explained at the end, so the tail gets more room. */
const HEAD_BYTES = 8 * 1024;
const TAIL_BYTES = 16 * 1024;
const LAST_LINES = { bytes: 4096, lines: 5, width: 400 };
const MAX_SPILL_BYTES: number = 16 * 1024 * 1024;
/** Up to this much unread output is condensed as a whole before it is cut. Of more, only the two ends are. */
const MAX_CONDENSED_BYTES: number = 1024 * 1024;

export interface Condensing {
  /** The command prints files, whose lines must stay as they are. */
  isExact: boolean;
  /** Gives a text with the secrets that are found in it masked. */
  maskSecrets(text: string): Promise<string>;
}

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
  #wasCondensed = false;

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
    const wasShownWhole = this.#total <= HEAD_BYTES + TAIL_BYTES && !this.#wasCondensed;
    if (this.#total > 0 && wasShownWhole) rmSync(this.#spillFile, { force: true });
  }

  /** Returns the output that has arrived since the last call. */
  async take(condensing?: Condensing): Promise<string> {
    const [head, tail, unread, total] = [this.#head, this.#tail, this.#unread, this.#total];
    this.#head = Buffer.alloc(0);
    this.#tail = Buffer.alloc(0);
    this.#unread = 0;
    const tryCondense = async (bytes: Buffer): Promise<string | undefined> =>
      condensing && !this.#spillError ? condense(bytes, condensing) : undefined;

    const omitted = unread - head.length - tail.length;
    const whole =
      omitted === 0 ? Buffer.concat([head, tail]) : condensing && (await this.#readSpill(total - unread, total));
    const condensed = whole && (await tryCondense(whole));
    if (condensed !== undefined) {
      this.#wasCondensed = true;
      return `${cutMiddle(Buffer.from(condensed.trimEnd()))}\n[Condensed. ${this.#describeSpill()}]`;
    }
    if (whole && omitted === 0) return toReadable(whole);
    const [first, last] = await Promise.all(
      [head, tail].map(async (end) => (await tryCondense(end)) ?? toReadable(end)),
    );
    return `${first}\n[${formatSize(omitted)} omitted. ${this.#describeSpill()}]\n${last}`;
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

  async #readSpill(start: number, end: number): Promise<Buffer | undefined> {
    if (this.#spillError || end > MAX_SPILL_BYTES || end - start > MAX_CONDENSED_BYTES) return undefined;
    const bytes = await Bun.file(this.#spillFile)
      .slice(start, end)
      .arrayBuffer()
      .catch(() => undefined);
    return bytes?.byteLength === end - start ? Buffer.from(bytes) : undefined;
  }

  #describeSpill(): string {
    if (this.#spillError) return `It could not be saved: ${this.#spillError}.`;
    const part = this.#total > MAX_SPILL_BYTES ? `The first ${formatSize(MAX_SPILL_BYTES)}` : "All";
    return `${part} of the ${formatSize(this.#total)} of output can be viewed or searched in ${this.#spillFile}`;
  }
}

async function condense(bytes: Buffer, { isExact, maskSecrets }: Condensing): Promise<string | undefined> {
  function shrink(text: string): string | undefined {
    const readable = dropBinaryLines(text);
    return (isExact ? undefined : condenseOutput(readable ?? text)) ?? readable;
  }
  const text = stripEscapes(bytes.toString());
  const condensed = shrink(text);
  if (condensed === undefined) return undefined;
  // A secret may be known by the lines around it, so it is masked before any of them go.
  const masked = await maskSecrets(text);
  return stripControlCodes(masked === text ? condensed : (shrink(masked) ?? masked));
}

function cutMiddle(bytes: Buffer): string {
  const omitted = bytes.length - HEAD_BYTES - TAIL_BYTES;
  if (omitted <= 0) return bytes.toString();
  return `${bytes.subarray(0, HEAD_BYTES)}\n[${formatSize(omitted)} omitted.]\n${bytes.subarray(-TAIL_BYTES)}`;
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
