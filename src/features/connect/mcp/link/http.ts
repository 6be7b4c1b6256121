import { getErrorCode, getErrorMessage, Problem } from "../../../../core/errors.ts";
import { formatSize } from "../../../../core/format.ts";
import { AUTHORITY_ADVICE, isLoopback, isUntrustedCertificate } from "../../../../core/network.ts";
import { MAX_MESSAGE_BYTES } from "./link.ts";

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

export class Unreachable extends Problem {
  /** Nothing listens there, as opposed to one connection having broken. */
  readonly isRefused: boolean;

  constructor(url: URL, cause: unknown) {
    const advice = isUntrustedCertificate(cause) ? AUTHORITY_ADVICE : "Check the url and any proxy variables.";
    super(`${url.host} cannot be reached (${getErrorCode(cause) ?? getErrorMessage(cause)}). ${advice}`);
    this.isRefused = /ConnectionRefused|ECONNREFUSED/.test(getErrorCode(cause) ?? "");
  }
}

/** Bun's `fetch`, with the proxy variables and certificates that providers get. The SDKs follow redirects within an origin. */
export async function webFetch(target: string | URL, init: RequestInit = {}): Promise<Response> {
  const url = new URL(target);
  // To a proxy, loopback would be its own machine.
  const route = isLoopback(url.hostname) && { proxy: false as const };
  const response = await fetch(url, { ...init, ...route, redirect: "manual", timeout: false }).catch((error) => {
    throw init.signal?.aborted ? error : new Unreachable(url, error);
  });
  return bounded(response);
}

function bounded(response: Response): Response {
  const { body, status, statusText, headers } = response;
  if (!body || status === 204 || (status >= 300 && status < 400)) return response;
  const isStream = headers.get("content-type")?.startsWith("text/event-stream");
  let length = 0;
  const meter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      const endsEvent = isStream && /\n\r?\n/.test(Buffer.from(chunk).toString("latin1"));
      length = endsEvent ? 0 : length + chunk.length;
      if (length > MAX_MESSAGE_BYTES) throw new Problem(`It sent a message of over ${formatSize(MAX_MESSAGE_BYTES)}.`);
      controller.enqueue(chunk);
    },
  });
  return new Response(body.pipeThrough(meter), { status, statusText, headers });
}
