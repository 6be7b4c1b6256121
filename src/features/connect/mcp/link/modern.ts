import {
  type CallToolRequestParams,
  type FetchLike,
  Client as SdkClient,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import * as v from "valibot";
import type { Table } from "../../../../config/settings.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import { CAPABILITIES, CLIENT, type Client, type Listener, NO_TIMEOUT, type Query } from "./link.ts";

const REVISION = "2026-07-28";
const AnyResult = v.looseObject({});

export function modernHttp(url: URL, fetch: FetchLike): Transport {
  return new StreamableHTTPClientTransport(url, { fetch });
}

/** Speaks the revision that has no `initialize`, which the 1.x SDK cannot. */
export async function connectModern(transport: Transport, listener: Listener, signal: AbortSignal): Promise<Client> {
  const onChange = { autoRefresh: false, debounceMs: 0, onChanged: listener.changed };
  const client = new SdkClient(CLIENT, {
    capabilities: CAPABILITIES,
    jsonSchemaValidator: new CfWorkerJsonSchemaValidator(),
    versionNegotiation: { mode: { pin: REVISION } },
    listChanged: { tools: onChange, prompts: onChange },
  });
  client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) => listener.elicit(params, mcpReq.signal));

  function request({ method, params, inputSchema }: Query, cancel: AbortSignal): Promise<Table> {
    const options = { signal: cancel, timeout: NO_TIMEOUT };
    if (!inputSchema) return client.request({ method, params }, AnyResult, options);
    const toolDefinition = { name: params.name, inputSchema } as Tool;
    return client.callTool(params as CallToolRequestParams, { ...options, toolDefinition });
  }

  const close = (): Promise<void> => client.close().catch(() => {});
  try {
    await unlessAborted(client.connect(transport, { timeout: NO_TIMEOUT }), signal);
  } catch (error) {
    await close();
    throw error;
  }
  const capabilities = client.getServerCapabilities() ?? {};
  return { protocolVersion: REVISION, capabilities, instructions: client.getInstructions(), request, close };
}
