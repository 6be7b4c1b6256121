// This file reads piped input for a task, including what a socket sends after the run has started.
import { fstatSync } from "node:fs";
import { decodeFileText, type Project, UNKNOWN_ENCODING } from "../../api/index.ts";
import { getErrorMessage, UsageProblem } from "../../core/errors.ts";
import { formatSize } from "../../core/format.ts";
import { MAX_PROMPT_BYTES } from "../../core/message.ts";
import { unlessAborted } from "../../core/waiting.ts";
import { warn } from "../terminal/output.ts";

interface StdinTimeouts {
  /** A socket gets this long to send its first bytes. */
  socketMs: number;
  noticeMs: number;
  giveUpMs: number;
}

const TIMEOUTS: StdinTimeouts = { socketMs: 1000, noticeMs: 2000, giveUpMs: 600_000 };
/** A pause this long ends one message from a socket that stays open. */
const LATE_PAUSE_MS = 200;

/** This is a socket that was silent at the start, and may send something later. */
export interface LateInput {
  /** Waits for more input, and returns false once the socket has closed. */
  waitForMore(): Promise<boolean>;
  /** Reads what has arrived, up to the next pause. */
  take(): Promise<string>;
}

/** Tells whether stdin may hold input from a file or a program. */
export function isPiped(): boolean {
  const stdin = fstatSync(0);
  return stdin.isFile() || stdin.isFIFO() || stdin.isSocket();
}

export function quoteStdin(text: string): string {
  return `<stdin>\n${text}\n</stdin>`;
}

/** Reads what was piped in. With `required`, as for the task `-`, it reads stdin even if that is a terminal. */
export async function readStdin(
  required: boolean,
  signal: AbortSignal,
  onLateInput?: (late: LateInput) => void,
): Promise<string> {
  if (!required && !isPiped()) return "";
  const isOptionalSocket = !required && fstatSync(0).isSocket();
  return readToEnd(Bun.stdin.stream(), { onLateInput: isOptionalSocket ? onLateInput : undefined, signal });
}

/** Reads a stream as text. If `onLateInput` is given, a stream that is silent at first is handed to it instead. */
export async function readToEnd(
  stream: ReadableStream<Uint8Array>,
  { onLateInput, signal }: { onLateInput?: (late: LateInput) => void; signal: AbortSignal },
  timeouts: StdinTimeouts = TIMEOUTS,
): Promise<string> {
  const reader = stream.getReader();
  let reading = reader.read();

  /** Reads to the end, or to a pause of `ms` at which `shouldWait` returns false. */
  async function gather(ms: number, shouldWait: () => Promise<boolean>): Promise<string> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    while ((await waitAtMost(ms, reading, signal)) || (await shouldWait())) {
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
    return decodeStdin(Buffer.concat(chunks));
  }

  if (onLateInput && !(await waitAtMost(timeouts.socketMs, reading, signal))) {
    warn(
      "stdin is a silent socket, so what it brings will join the run. Pass --no-stdin to start at once, or - to wait.",
    );
    onLateInput({
      waitForMore: async () => !(await reading).done,
      take: () => gather(LATE_PAUSE_MS, async () => false),
    });
    return "";
  }
  let hasExplained = false;
  return gather(timeouts.noticeMs, async () => {
    if (!hasExplained) warn("waiting for stdin to end. Pass --no-stdin to run without it.");
    hasExplained = true;
    if (await waitAtMost(timeouts.giveUpMs - timeouts.noticeMs, reading, signal)) return true;
    throw new UsageProblem("stdin stayed open and silent too long. Close it, or pass --no-stdin.");
  });
}

function decodeStdin(bytes: Uint8Array): string {
  const text = decodeFileText(bytes);
  if (!text) throw new UsageProblem("stdin is not text. Use --attach for an image, or pass --no-stdin.");
  if (text.encoding === UNKNOWN_ENCODING)
    warn("stdin is not UTF-8, so only its ASCII is sure to read rightly. Pipe it through iconv.");
  return text.shown;
}

/** Returns the result, or undefined if the work takes longer than `ms`. */
async function waitAtMost<Result>(ms: number, work: Promise<Result>, signal: AbortSignal): Promise<Result | undefined> {
  signal.throwIfAborted();
  const { promise, resolve } = Promise.withResolvers<undefined>();
  const timer = setTimeout(resolve, ms);
  return unlessAborted(Promise.race([work, promise]), signal).finally(() => clearTimeout(timer));
}

/** Passes late input on to the session's run. Call the returned function once that run is over. */
export function joinLateInput(project: Project, session: string, late: LateInput): () => void {
  const started = Promise.withResolvers<void>();
  let unread = 0;
  let isOver = false;
  const stopFollowing = project.session(session).follow("now", (event) => {
    if (event.type === "run.started") started.resolve();
    if (event.type === "user.prompted" && event.data.queued) unread = Math.max(0, unread - 1);
  });

  async function forward(): Promise<void> {
    while (await late.waitForMore()) {
      unread++;
      const text = await late.take();
      await started.promise;
      if (isOver) return;
      if (!text.trim()) unread--;
      else await project.steer(session, { text: quoteStdin(text) });
    }
  }

  forward().catch((error) => isOver || warn(getErrorMessage(error)));
  return () => {
    isOver = true;
    stopFollowing();
    if (unread > 0) warn("the run ended without reading some of stdin. Give - as the task to wait for all of it.");
  };
}
