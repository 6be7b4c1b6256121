import { fstatSync } from "node:fs";
import { decodeText, UNKNOWN } from "../../api/index.ts";
import { UsageProblem } from "../../core/errors.ts";
import { formatSize } from "../../core/format.ts";
import { MAX_PROMPT_BYTES } from "../../core/message.ts";
import { warn } from "../terminal/text.ts";

export interface Patience {
  /** How long a socket gets to show that it has something to say. */
  socketMs: number;
  noticeMs: number;
  giveUpMs: number;
}

const PATIENCE: Patience = { socketMs: 1000, noticeMs: 2000, giveUpMs: 600_000 };
/** A pause this long ends one message from a socket that stays open. */
const LATE_PAUSE_MS = 200;

/** Whether stdin may hold input from a file or a program. */
export function isPiped(): boolean {
  const stdin = fstatSync(0);
  return stdin.isFile() || stdin.isFIFO() || stdin.isSocket();
}

/** A socket that was silent at the start, and may speak later. */
export interface LateInput {
  /** Waits for more. It is false once the socket has closed. */
  arrival(): Promise<boolean>;
  /** What has arrived, up to the next pause. */
  take(): Promise<string>;
}

export function quoteStdin(text: string): string {
  return `<stdin>\n${text}\n</stdin>`;
}

/** What was piped in. `required` is for the task `-`, which reads whatever stdin is. */
export async function readStdin(
  required: boolean,
  signal: AbortSignal,
  expect?: (late: LateInput) => void,
): Promise<string> {
  if (!required && !isPiped()) return "";
  return readToEnd(Bun.stdin.stream(), { ifSilent: fstatSync(0).isSocket() && !required ? expect : undefined, signal });
}

/** With `ifSilent`, a stream that says nothing at first is handed to that, and not waited for. */
export async function readToEnd(
  stream: ReadableStream<Uint8Array>,
  { ifSilent, signal }: { ifSilent?: (late: LateInput) => void; signal: AbortSignal },
  patience: Patience = PATIENCE,
): Promise<string> {
  const reader = stream.getReader();
  let reading = reader.read();

  /** Reads to the end, or to a pause of `ms` at which `waitsOn` says no. */
  async function gather(ms: number, waitsOn: () => Promise<boolean>): Promise<string> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    while ((await within(ms, reading, signal)) || (await waitsOn())) {
      const { value } = await reading;
      if (!value) break;
      chunks.push(value);
      size += value.length;
      if (size > MAX_PROMPT_BYTES) {
        const limit = formatSize(MAX_PROMPT_BYTES);
        throw new UsageProblem(`stdin is over the limit of ${limit}. Save it to a file, and name that in the task.`);
      }
      reading = reader.read();
    }
    return asText(Buffer.concat(chunks));
  }

  if (ifSilent && !(await within(patience.socketMs, reading, signal))) {
    warn(
      "stdin is a silent socket, so what it brings will join the run. Pass --no-stdin to start at once, or - to wait.",
    );
    ifSilent({ arrival: async () => !(await reading).done, take: () => gather(LATE_PAUSE_MS, async () => false) });
    return "";
  }
  let hasExplained = false;
  return gather(patience.noticeMs, async () => {
    if (!hasExplained) warn("waiting for stdin to end. Pass --no-stdin to run without it.");
    hasExplained = true;
    if (await within(patience.giveUpMs - patience.noticeMs, reading, signal)) return true;
    throw new UsageProblem("stdin stayed open and silent too long. Close it, or pass --no-stdin.");
  });
}

function asText(bytes: Uint8Array): string {
  const text = decodeText(bytes);
  if (!text) throw new UsageProblem("stdin is not text. Use --attach for an image, or pass --no-stdin.");
  if (text.encoding === UNKNOWN)
    warn("stdin is not UTF-8, so only its ASCII is sure to read rightly. Pipe it through iconv.");
  return text.shown;
}

/** The result, or undefined if it takes longer than this. */
async function within<Result>(ms: number, work: Promise<Result>, signal: AbortSignal): Promise<Result | undefined> {
  signal.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<undefined>();
  const timer = setTimeout(resolve, ms);
  signal.addEventListener("abort", reject);
  try {
    return await Promise.race([work, promise]);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", reject);
  }
}
