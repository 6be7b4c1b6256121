import { getErrorMessage, UsageProblem } from "../../core/errors.ts";
import type { Guard } from "./guard.ts";
import { errorResponse } from "./problems.ts";

const DEFAULT_ADDRESS = "127.0.0.1:7260";

/** Serves a request that the guard has let in. What it throws becomes a JSON error. */
export type Handler = (request: Request) => Promise<Response>;

export interface Address {
  /** As in a URL, so an IPv6 address has its brackets. */
  hostname: string;
  port: number;
}

export interface Service {
  guard: Guard;
  handle: Handler;
  mask(text: string): string;
}

/** Without a host, it is loopback. */
export function parseAddress(text: string = DEFAULT_ADDRESS): Address {
  const [, host, port] = /^(?:(\[[\da-f:.]+\]|[\w.-]*):)?(\d{1,5})$/i.exec(text.trim()) ?? [];
  if (!port || Number(port) > 65535) throw new UsageProblem(`--addr must be HOST:PORT, such as ${DEFAULT_ADDRESS}.`);
  return { hostname: host?.toLowerCase() || "127.0.0.1", port: Number(port) };
}

export function listen({ hostname, port }: Address, service: Service): Bun.Server<undefined> {
  try {
    return Bun.serve({
      hostname: hostname.replace(/^\[|\]$/g, ""),
      port,
      development: false,
      reusePort: false,
      // Bun's own refusal would have no JSON, and come before the guard. `readBody` has the limit.
      maxRequestBodySize: Number.MAX_SAFE_INTEGER,
      fetch: (request, server) => respond(request, server, service),
    });
  } catch (error) {
    throw new UsageProblem(
      `Cannot listen on ${hostname}:${port}: ${getErrorMessage(error)} Give --addr another, or port 0.`,
    );
  }
}

async function respond(request: Request, server: Bun.Server<undefined>, service: Service): Promise<Response> {
  try {
    service.guard(request);
    // Bun would close a connection after ten silent seconds, and a run may take hours.
    server.timeout(request, 0);
    return await service.handle(request);
  } catch (error) {
    return errorResponse(error, service.mask);
  }
}
