// Connects to a server at a URL, over whichever HTTP transport it speaks.
import { SSEClientTransport, SseError } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { unescapeUrl } from "../../../../config/secrets.ts";
import { getErrorMessage, Problem } from "../../../../core/errors.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import { Authorizer } from "../oauth/authorizer.ts";
import { connectClassic } from "./classic.ts";
import {
  type Fetch,
  type McpConnection,
  type McpEndpoint,
  type McpListener,
  mcpFetch,
  normalizeReplies,
  SessionExpired,
  Unreachable,
} from "./connection.ts";

const UNSUPPORTED_REVISION = "-32022";
const CLOSE_MILLISECONDS = 1000;

/** Tries streamable HTTP, then the older SSE, then the revision without a handshake, as far as `type` allows. */
export async function openRemote(
  endpoint: McpEndpoint,
  listener: McpListener,
  signal: AbortSignal,
  authorizer: Authorizer = new Authorizer(endpoint),
): Promise<McpConnection> {
  const { type } = endpoint.settings;
  const { url, headers } = parseAddress(endpoint);
  const send = headers.has("authorization") ? mcpFetch : authorizer.fetch;
  /** The SDKs wrap or drop what `fetch` throws, so a failure that no other transport would mend is kept here. */
  let fatal: Problem | undefined;

  const fetch: Fetch = async (target, init = {}) => {
    const all = new Headers([...headers]);
    for (const [name, value] of new Headers(init.headers)) all.set(name, value);
    try {
      return normalizeReplies(refuseExpired(await send(target, { ...init, headers: all }), init.method, all));
    } catch (error) {
      if (error instanceof Problem) fatal = error;
      if (error instanceof Unreachable && (error.isRefused || init.method === "POST")) listener.lost(error);
      throw error;
    }
  };

  async function streamable(): Promise<McpConnection> {
    const transport = new StreamableHTTPClientTransport(url, { fetch });
    const client = await connectClassic(transport, listener, signal);
    return { ...client, type: "http", close: () => waitBriefly(transport.terminateSession()).then(client.close) };
  }

  async function legacy(): Promise<McpConnection> {
    const transport = new SSEClientTransport(url, { fetch });
    // Left alone, the transport would reconnect to a new session that has had no handshake.
    transport.onerror = (error) => error instanceof SseError && listener.lost(new Problem("Its event stream ended."));
    return { ...(await connectClassic(transport, listener, signal)), type: "sse" };
  }

  async function modern(): Promise<McpConnection> {
    const { connectModern, createModernTransport } = await import("./modern.ts");
    return { ...(await connectModern(createModernTransport(url, fetch), listener, signal)), type: "http" };
  }

  const attempts = type === "sse" ? [legacy] : type === "http" ? [streamable, modern] : [streamable, legacy, modern];
  const refusals: string[] = [];
  for (const attempt of attempts) {
    if (attempt === legacy && refusals[0]?.includes(UNSUPPORTED_REVISION)) continue;
    try {
      const connection = await attempt();
      return { ...connection, close: () => waitBriefly(authorizer.renewal).then(connection.close) };
    } catch (error) {
      // A refresh token that has been spent must not be lost with the process.
      await waitBriefly(authorizer.renewal);
      signal.throwIfAborted();
      if (fatal) throw fatal;
      refusals.push(getErrorMessage(error));
    }
  }
  throw new Problem(`Its handshake failed: ${refusals[0]}`);
}

/** A user and password in the URL become a header. */
function parseAddress({ settings }: McpEndpoint): { url: URL; headers: Headers } {
  const url = new URL(settings.url ?? "");
  const headers = new Headers(settings.headers);
  if (url.username || url.password) {
    const pair = Buffer.from(unescapeUrl(`${url.username}:${url.password}`));
    if (!headers.has("authorization")) headers.set("authorization", `Basic ${pair.toBase64()}`);
    url.username = "";
    url.password = "";
  }
  return { url, headers };
}

function refuseExpired(response: Response, method: string | undefined, sent: Headers): Response {
  if (response.status === 401) throw new Problem("It refused the credentials in its config (HTTP 401). Check them.");
  // The specification says 404. Servers built on the SDK's examples say 400.
  const isExpired = method === "POST" && sent.has("mcp-session-id") && [400, 404].includes(response.status);
  if (isExpired) throw new SessionExpired(`The MCP server no longer accepts its session (HTTP ${response.status}).`);
  return response;
}

async function waitBriefly(work: Promise<unknown>): Promise<void> {
  await unlessAborted(work, AbortSignal.timeout(CLOSE_MILLISECONDS)).catch(() => {});
}
