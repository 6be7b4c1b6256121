import { version } from "../../../../package.json";
import { getErrorCode, getErrorMessage, Problem } from "../../../core/errors.ts";
import { Countdown } from "../../../core/waiting.ts";
import { type GuardedRequest, guardedFetch, readResponseBody } from "../../../network/guarded-fetch.ts";
import type { Errand, WebParts } from "./parts.ts";

export interface WebRequest extends Pick<GuardedRequest, "method" | "body"> {
  url: URL;
  headers: Record<string, string>;
  /** What a request to this URL does, for the person who is asked. It throws to forbid one. */
  describe(url: URL): string;
  /** How much of a body with these headers is worth reading. */
  maxBytes(headers: Headers): number;
}

export interface Download {
  /** After redirects. */
  url: URL;
  status: number;
  headers: Headers;
  bytes: Buffer;
  isWhole: boolean;
}

/** One request through the guard, from look-up to last byte within the time limit. */
export async function download(parts: WebParts, request: WebRequest, errand: Errand): Promise<Download> {
  const { timeout } = parts.settings;
  const { method, body, describe } = request;
  const { host } = request.url;
  const end = new AbortController();
  const signal = AbortSignal.any([errand.signal, end.signal]);
  const tooSlow = `${host} did not finish answering within ${timeout} s (options.web.timeout). Try another source.`;
  const countdown = new Countdown(timeout * 1000, () => end.abort(new Problem(tooSlow)));
  const headers = { "user-agent": `Mozilla/5.0 (compatible; bmo/${version})`, ...request.headers };
  try {
    const { response, url } = await guardedFetch(
      request.url,
      { method, body, headers, signal },
      { env: parts.env, describe, authorize: (effects) => countdown.pausedFor(() => errand.authorize(effects)) },
    );
    const content = await readResponseBody(response, request.maxBytes(response.headers)).catch((error: unknown) => {
      signal.throwIfAborted();
      throw new Problem(
        `The answer from ${url.host} broke off (${getErrorCode(error) ?? getErrorMessage(error)}). Try again.`,
      );
    });
    return { url, status: response.status, headers: response.headers, ...content };
  } finally {
    countdown.stop();
    end.abort();
  }
}
