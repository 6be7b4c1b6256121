// The client for the protocol revision that has no `initialize`. It uses the 2.x SDK, since 1.x cannot speak that.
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
import {
  CAPABILITIES,
  CLIENT,
  connectOrClose,
  type McpClient,
  type McpListener,
  type McpRequest,
  NO_TIMEOUT,
} from "./connection.ts";

const REVISION = "2026-07-28";
const AnyResult = v.looseObject({});

export function createModernTransport(url: URL, fetch: FetchLike): Transport {
  return new StreamableHTTPClientTransport(url, { fetch });
}

export async function connectModern(
  transport: Transport,
  listener: McpListener,
  signal: AbortSignal,
): Promise<McpClient> {
  const onChange = { autoRefresh: false, debounceMs: 0, onChanged: listener.changed };
  const client = new SdkClient(CLIENT, {
    capabilities: CAPABILITIES,
    jsonSchemaValidator: new CfWorkerJsonSchemaValidator(),
    versionNegotiation: { mode: { pin: REVISION } },
    listChanged: { tools: onChange, prompts: onChange },
  });
  client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) => listener.elicit(params, mcpReq.signal));

  function request({ method, params, inputSchema }: McpRequest, cancel: AbortSignal): Promise<Table> {
    const options = { signal: cancel, timeout: NO_TIMEOUT };
    if (!inputSchema) return client.request({ method, params }, AnyResult, options);
    const toolDefinition = { name: params.name, inputSchema } as Tool;
    return client.callTool(params as CallToolRequestParams, { ...options, toolDefinition });
  }

  const close = await connectOrClose(client, transport, signal);
  const capabilities = client.getServerCapabilities() ?? {};
  return { protocolVersion: REVISION, capabilities, instructions: client.getInstructions(), request, close };
}
