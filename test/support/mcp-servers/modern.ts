// This MCP server speaks only revision 2026-07-28. Run as a program, it serves stdio.
import { appendFileSync } from "node:fs";
import { acceptedContent, createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const said = (text) => ({ content: [{ type: "text", text }] });

function modernServer() {
  const server = new McpServer({ name: "modern", version: "1" });
  const numbers = z.object({ a: z.number(), b: z.number() });
  server.registerTool("add", { inputSchema: numbers }, ({ a, b }) => said(`sum ${a + b}`));
  server.registerTool("greet", { inputSchema: z.object({}) }, (_, { mcpReq }) => {
    if (mcpReq.inputResponses) return said(`hello ${acceptedContent(mcpReq.inputResponses, "who")?.name ?? "nobody"}`);
    const who = inputRequired.elicit({ message: "Who is there?", requestedSchema: z.object({ name: z.string() }) });
    return inputRequired({ inputRequests: { who } });
  });
  server.registerTool("grow", { inputSchema: z.object({}) }, () => {
    server.registerTool("sprout", { inputSchema: z.object({}) }, () => said("sprouted"));
    return said("grown");
  });
  server.registerResource("motto", "note://motto", {}, (uri) => ({ contents: [{ uri: uri.href, text: "Onward" }] }));
  server.registerPrompt("review", {}, () => ({ messages: [{ role: "user", content: said("Review it").content[0] }] }));
  return server;
}

export function serveModern() {
  const handler = createMcpHandler(modernServer, { legacy: "reject" });
  return Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: (request) => handler.fetch(request) });
}

if (import.meta.main) {
  if (process.argv[2]) appendFileSync(process.argv[2], `${process.pid}\n`);
  serveStdio(modernServer, { legacy: "reject" });
}
