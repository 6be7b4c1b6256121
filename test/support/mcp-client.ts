// These helpers play an MCP client that talks to `bmo serve-mcp`.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import {
  type CallToolResult,
  type ElicitRequestFormParams,
  ElicitRequestSchema,
  type ElicitResult,
} from "@modelcontextprotocol/sdk/types.js";
import { binary } from "../../scripts/binary.ts";
import type { User } from "./bmo.ts";

export interface McpSetting {
  /** These flags are passed to `bmo serve-mcp`. */
  flags?: string[];
  /** This function plays the user. Without it, the client offers no elicitation. */
  elicit?(form: ElicitRequestFormParams, withdrawn: AbortSignal): ElicitResult | Promise<ElicitResult>;
}

export const exposing = (...tools: string[]) => `[options.mcp_server]\nexposed_tools = ${JSON.stringify(tools)}\n`;

/** The SDK's client, connected to `bmo serve-mcp` in the user's project. Hold it with `await using`. */
export async function connectMcp({ cwd, env }: Pick<User, "cwd" | "env">, { flags = [], elicit }: McpSetting = {}) {
  const args = ["serve-mcp", ...flags];
  const transport = new StdioClientTransport({ command: binary, args, cwd, env, stderr: "pipe" });
  let stderr = "";
  transport.stderr?.on("data", (chunk) => {
    stderr += chunk;
  });
  const client = new Client({ name: "test", version: "1" }, { capabilities: elicit ? { elicitation: {} } : {} });
  if (elicit) client.setRequestHandler(ElicitRequestSchema, ({ params }, { signal }) => elicit(params, signal));
  await client.connect(transport);

  return {
    client,
    stderr: () => stderr,
    names: async () => (await client.listTools()).tools.map((tool) => tool.name),
    /** A tool's result, with its text parts joined as `text`. */
    async call(name: string, input: object = {}, options?: Parameters<Client["callTool"]>[2]) {
      const result = (await client.callTool({ name, arguments: { ...input } }, undefined, options)) as CallToolResult;
      return { ...result, text: result.content.flatMap((part) => part.text ?? []).join("\n") };
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
}
