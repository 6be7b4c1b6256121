import type { McpServer } from "@agentclientprotocol/sdk";
import { escapeVariables, type Table } from "../../api/index.ts";

/** The editor's MCP servers, as the `mcp` table of a config file. */
export function mcpTable(servers: McpServer[]): Table {
  const table = new Map<string, Table>();
  for (const server of servers) {
    const name = server.name.replace(/[^\w-]+/g, "_") || "server";
    table.set(table.has(name) ? `${name}_${table.size + 1}` : name, settingsOf(server));
  }
  return Object.fromEntries(table);
}

function settingsOf(server: McpServer): Table {
  if ("url" in server) return { type: server.type, url: escapeVariables(server.url), headers: tableOf(server.headers) };
  return {
    type: "stdio",
    command: escapeVariables(server.command),
    args: server.args.map(escapeVariables),
    env: tableOf(server.env),
  };
}

function tableOf(pairs: { name: string; value: string }[]): Table {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, escapeVariables(value)]));
}
