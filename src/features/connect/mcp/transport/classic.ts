// The client for the protocol revisions that begin with `initialize`, up to 2025-11-25. It uses the 1.x SDK.
import { Client as SdkClient } from "@modelcontextprotocol/sdk/client/index.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { ElicitRequestSchema, ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/cfworker";
import { Problem } from "../../../../core/errors.ts";
import { CAPABILITIES, CLIENT, connectOrClose, type McpClient, type McpListener, NO_TIMEOUT } from "./connection.ts";

export async function connectClassic(
  transport: Transport,
  listener: McpListener,
  signal: AbortSignal,
): Promise<McpClient> {
  // The default validator makes code from strings, which the executable forbids.
  const jsonSchemaValidator = new CfWorkerJsonSchemaValidator();
  const client = new SdkClient(CLIENT, { capabilities: CAPABILITIES, jsonSchemaValidator });
  client.setRequestHandler(ElicitRequestSchema, ({ params }, extra) => listener.elicit(params, extra.signal));
  client.fallbackNotificationHandler = async ({ method }) => {
    if (/^notifications\/(tools|prompts)\/list_changed$/.test(method)) listener.changed();
  };

  // The SDK tells the agreed revision to the transport alone.
  let protocolVersion: string | undefined;
  const tellTransport = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (version) => {
    protocolVersion = version;
    tellTransport?.(version);
  };

  const close = await connectOrClose(client, transport, signal).catch((error) => Promise.reject(simplifyError(error)));
  return {
    protocolVersion,
    capabilities: client.getServerCapabilities() ?? {},
    instructions: client.getInstructions(),
    // The SDK's own schemas would reject a whole list for one odd entry.
    request: ({ method, params }, cancel) =>
      client.request({ method, params }, ResultSchema, { signal: cancel, timeout: NO_TIMEOUT }),
    close,
  };
}

/** Shortens a schema's error, whose own message is a page of JSON. */
function simplifyError(error: unknown): unknown {
  const [issue] = (error as { issues?: { path: PropertyKey[] }[] } | undefined)?.issues ?? [];
  return issue ? new Problem(`its answer has no valid ${issue.path.join(".") || "form"}.`) : error;
}
