import { Problem } from "../../../../core/errors.ts";
import { unlessAborted, withDeadline } from "../../../../core/waiting.ts";
import type { Job } from "./converter.ts";

/** Converts on a thread of its own, which is ended if it takes too long, so that no page can hang bmo. */
export async function toMarkdown(job: Job, seconds: number, outer: AbortSignal): Promise<string> {
  const { WORKER_FILE } = await import("./converter.ts");
  const { promise, resolve, reject } = Promise.withResolvers<string>();
  const failure = (how: string): string => `The page could not be made into Markdown ${how}. Set raw to read its HTML.`;
  const worker = new Worker(WORKER_FILE);
  worker.onmessage = ({ data }) => resolve(data);
  worker.onerror = () => reject(new Problem(failure("from such markup")));
  worker.postMessage(job);
  try {
    return await withDeadline(seconds, failure(`within ${seconds} s`), outer, ({ signal }) =>
      unlessAborted(promise, signal),
    );
  } finally {
    worker.terminate();
  }
}
