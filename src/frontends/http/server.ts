// The HTTP layer below the routes. It listens, reads JSON bodies, and turns errors into JSON responses.
import { isTable, StorageProblem } from "../../api/index.ts";
import { Conflict, getErrorMessage, NotFound, Problem, Refusal, UsageProblem } from "../../core/errors.ts";
import { formatSize } from "../../core/format.ts";
import { MAX_PROMPT_BYTES } from "../../core/message.ts";
import type { RequestGuard } from "./auth.ts";

const DEFAULT_ADDRESS = "127.0.0.1:7260";

/** Serves a request that the guard has let in. What it throws becomes a JSON error. */
export type HttpHandler = (request: Request) => Promise<Response>;

export interface ListenAddress {
  /** The name is written as in a URL, so an IPv6 address has its brackets. */
  hostname: string;
  port: number;
}

interface ServerHooks {
  guard: RequestGuard;
  handle: HttpHandler;
  mask(text: string): string;
}

export const ERROR_CODES = {
  400: "bad_request",
  401: "unauthorized",
  403: "forbidden",
  404: "not_found",
  405: "method_not_allowed",
  409: "conflict",
  413: "too_large",
  415: "unsupported_media_type",
  422: "failed",
  500: "internal",
  503: "shutting_down",
} as const;
type Status = keyof typeof ERROR_CODES;

/** This is a fault that only HTTP has. */
export class HttpProblem extends Problem {
  readonly status: Status;
  readonly headers: Record<string, string>;

  constructor(status: Status, message: string, headers: Record<string, string> = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

/** Each kind of problem has a status. The narrower kinds come first. */
const PROBLEM_STATUSES: [new (...parts: never[]) => Problem, Status][] = [
  [NotFound, 404],
  [UsageProblem, 400],
  [Refusal, 403],
  [Conflict, 409],
  [StorageProblem, 500],
  [Problem, 422],
];

/** Parses `--addr`. An address without a host is on loopback. */
export function parseAddress(text: string = DEFAULT_ADDRESS): ListenAddress {
  const [, host, port] = /^(?:(\[[\da-f:.]+\]|[\w.-]*):)?(\d{1,5})$/i.exec(text.trim()) ?? [];
  if (!port || Number(port) > 65535) throw new UsageProblem(`--addr must be HOST:PORT, such as ${DEFAULT_ADDRESS}.`);
  return { hostname: host?.toLowerCase() || "127.0.0.1", port: Number(port) };
}

export function listen({ hostname, port }: ListenAddress, hooks: ServerHooks): Bun.Server<undefined> {
  try {
    return Bun.serve({
      hostname: hostname.replace(/^\[|\]$/g, ""),
      port,
      development: false,
      reusePort: false,
      // Bun's own refusal would have no JSON, and come before the guard. `readBody` has the limit.
      maxRequestBodySize: Number.MAX_SAFE_INTEGER,
      fetch: (request, server) => respond(request, server, hooks),
    });
  } catch (error) {
    throw new UsageProblem(
      `Cannot listen on ${hostname}:${port}: ${getErrorMessage(error)} Give --addr another, or port 0.`,
    );
  }
}

async function respond(request: Request, server: Bun.Server<undefined>, hooks: ServerHooks): Promise<Response> {
  try {
    hooks.guard(request);
    // Bun would close a connection after ten silent seconds, and a run may take hours.
    server.timeout(request, 0);
    return await hooks.handle(request);
  } catch (error) {
    return toErrorResponse(error, hooks.mask);
  }
}

/** Reads the JSON object that a request carries. No body counts as an empty object. */
export async function readJsonBody(request: Request): Promise<Record<string, unknown>> {
  const bytes = await readBytes(request);
  if (bytes.length === 0) return {};
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw new HttpProblem(415, "The body must be JSON. Send it with `Content-Type: application/json`.");
  }
  const body = parseJson(bytes);
  if (isTable(body)) return body;
  throw new UsageProblem('The body must be a JSON object, such as {"text": "hello"}.');
}

async function readBytes({ body, headers }: Request): Promise<Buffer> {
  checkSize(Number(headers.get("content-length")));
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    checkSize(size);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function checkSize(size: number): void {
  if (size <= MAX_PROMPT_BYTES) return;
  const limit = formatSize(MAX_PROMPT_BYTES);
  throw new HttpProblem(413, `The body is over the limit of ${limit}. Put long text in a file, and name that.`);
}

function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (error) {
    throw new UsageProblem(`The body is not JSON in UTF-8: ${getErrorMessage(error)}.`);
  }
}

function toErrorResponse(error: unknown, mask: (text: string) => string): Response {
  const own = error instanceof HttpProblem ? error : undefined;
  const status = own?.status ?? PROBLEM_STATUSES.find(([kind]) => error instanceof kind)?.[1] ?? 500;
  const headers = own?.headers;
  return Response.json(
    { error: { code: ERROR_CODES[status], message: mask(getErrorMessage(error)) } },
    { status, headers },
  );
}
