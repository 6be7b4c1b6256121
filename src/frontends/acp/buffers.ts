import { RequestError } from "@agentclientprotocol/sdk";
import type { EditorBuffers } from "../../api/index.ts";
import { getErrorMessage, Problem } from "../../core/errors.ts";
import { type Editor, ERROR, hasCode } from "./editor.ts";
import type { Thread } from "./thread.ts";

const READ_SECONDS = 30;
/** Some editors let the user review a write before they answer. */
const WRITE_SECONDS = 600;
/** A write that is under way when the user cancels gets this long to be confirmed, so that undo knows of it. */
const GRACE_MS = 1000;

/** Those of the `fs` methods that the editor offers. */
export function buffersOf(editor: Editor, threadOf: () => Thread): EditorBuffers {
  async function read(path: string): Promise<string | undefined> {
    const thread = threadOf();
    const params = { sessionId: thread.id, path: thread.spell(path) };
    const timeout = AbortSignal.timeout(READ_SECONDS * 1000);
    try {
      return (await editor.request("fs/read_text_file", params, AbortSignal.any([thread.signal, timeout]))).content;
    } catch (error) {
      if (hasCode(error, ERROR.notFound)) return undefined;
      throw new Problem(`The editor did not give the text of ${path}: ${causeOf(error, thread, timeout)}`);
    }
  }

  async function write(path: string, content: string): Promise<void> {
    const thread = threadOf();
    const { signal } = thread;
    const timeout = AbortSignal.timeout(WRITE_SECONDS * 1000);
    const givenUp = new AbortController();
    const giveUpSoon = (): unknown => setTimeout(() => givenUp.abort(), GRACE_MS);
    signal.addEventListener("abort", giveUpSoon);
    try {
      signal.throwIfAborted();
      const params = { sessionId: thread.id, path: thread.spell(path), content };
      await editor.request("fs/write_text_file", params, AbortSignal.any([givenUp.signal, timeout]));
    } catch (error) {
      throw new Problem(`The editor did not confirm the write to ${path}: ${causeOf(error, thread, timeout)}`);
    } finally {
      signal.removeEventListener("abort", giveUpSoon);
    }
  }

  const { readTextFile, writeTextFile } = editor.capabilities.fs ?? {};
  // A write would replace whatever is unsaved in a buffer that cannot be read.
  return readTextFile ? { read, write: writeTextFile ? write : undefined } : {};
}

function causeOf(error: unknown, { signal }: Thread, timeout: AbortSignal): string {
  if (signal.aborted) return "the user interrupted.";
  if (timeout.aborted) return "it did not answer in time. Tell the user.";
  const details = error instanceof RequestError && error.data ? ` ${JSON.stringify(error.data)}` : "";
  return `${getErrorMessage(error)}${details}. Tell the user.`;
}
