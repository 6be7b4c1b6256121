import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { getErrorMessage } from "../../../core/errors.ts";
import { formatSize, shorten, stripControlCodes } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";

/** Failures are mostly explained at the end, so the tail gets more room. */
const HEAD_BYTES = 8 * 1024;
const TAIL_BYTES = 16 * 1024;
const GLIMPSE = { bytes: 4096, lines: 5, width: 400 };
const MAX_SPILL_BYTES: number = 16 * 1024 * 1024;

/** A command's output in flat memory: the head and tail of what is unread, and a capped file of it all. */
export class Capture {
  readonly #spillFile: string;
  readonly #mask: Mask;
  readonly #masked: (bytes?: Uint8Array) => Buffer;
  #head = Buffer.alloc(0);
  #tail = Buffer.alloc(0);
  #unread = 0;
  #total = 0;
  #descriptor: number | undefined;
  #spillFault: string | undefined;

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

  /** The file is there in case bmo is killed. Once short output is in the log, it has done its job. */
  tidy(): void {
    if (this.#total > 0 && this.#total <= HEAD_BYTES + TAIL_BYTES) rmSync(this.#spillFile, { force: true });
  }

  /** What has arrived since the last call. */
  take(): string {
    const omitted = this.#unread - this.#head.length - this.#tail.length;
    const text =
      omitted > 0
        ? `${readable(this.#head)}\n[${formatSize(omitted)} omitted. ${this.#whereIsTheRest()}]\n${readable(this.#tail)}`
        : readable(Buffer.concat([this.#head, this.#tail]));
    this.#head = Buffer.alloc(0);
    this.#tail = Buffer.alloc(0);
    this.#unread = 0;
    return text;
  }

  /** The last few lines of what is unread. */
  glimpse(): string {
    const last = Buffer.concat([this.#head, this.#tail]).subarray(-GLIMPSE.bytes);
    // Taking out colour codes can join the halves of a secret.
    const lines = this.#mask.text(readable(last)).trimEnd().split("\n").slice(-GLIMPSE.lines);
    return lines.map((line) => shorten(line, GLIMPSE.width)).join("\n");
  }

  #keep(bytes: Buffer): void {
    const room = HEAD_BYTES - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, bytes.subarray(0, room)]);
    const rest = bytes.subarray(room).subarray(-TAIL_BYTES);
    this.#tail = Buffer.concat([this.#tail.subarray(Math.max(0, this.#tail.length + rest.length - TAIL_BYTES)), rest]);
    this.#unread += bytes.length;

    const forFile = bytes.subarray(0, Math.max(0, MAX_SPILL_BYTES - this.#total));
    this.#total += bytes.length;
    if (forFile.length > 0 && !this.#spillFault) this.#spill(forFile);
  }

  #spill(bytes: Buffer): void {
    try {
      if (this.#descriptor === undefined) mkdirSync(dirname(this.#spillFile), { recursive: true, mode: 0o700 });
      this.#descriptor ??= openSync(this.#spillFile, "a", 0o600);
      writeFileSync(this.#descriptor, bytes);
    } catch (error) {
      this.#spillFault = getErrorMessage(error);
    }
  }

  #whereIsTheRest(): string {
    if (this.#spillFault) return `It could not be saved: ${this.#spillFault}.`;
    const part = this.#total > MAX_SPILL_BYTES ? `The first ${formatSize(MAX_SPILL_BYTES)}` : "All";
    return `${part} of the ${formatSize(this.#total)} of output can be viewed or searched in ${this.#spillFile}`;
  }
}

/** What a command had printed when bmo was killed. */
export function outputLeftIn(spillFile: string): string {
  const bytes = existsSync(spillFile) ? readFileSync(spillFile) : Buffer.alloc(0);
  if (bytes.length <= HEAD_BYTES + TAIL_BYTES) return readable(bytes);
  const [head, tail] = [bytes.subarray(0, HEAD_BYTES), bytes.subarray(-TAIL_BYTES)].map(readable);
  return `${head}\n[More is in ${spillFile}]\n${tail}`;
}

function readable(bytes: Buffer): string {
  return stripControlCodes(bytes.toString());
}
