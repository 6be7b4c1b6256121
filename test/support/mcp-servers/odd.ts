// This MCP server's answers bend JSON-RPC, as hand-written ones do. Run as a program, it serves stdio.
const FINE = { content: [{ type: "text", text: "fine" }] };

/** Each key is a tool's name, and its value is the reply to a call of that tool. */
const REPLIES = {
  both: { result: FINE, error: null },
  extra: { result: { ...FINE, _meta: null }, took: 3 },
  nothing: { result: null },
  uncoded: { error: { message: "no code" } },
  worded: { error: "only words" },
};

function replyTo({ id, method, params }, greeting = {}) {
  const capabilities = { tools: {} };
  const replies = {
    initialize: { result: { protocolVersion: "2025-06-18", capabilities, serverInfo: { name: "odd" }, ...greeting } },
    "tools/list": { result: { tools: Object.keys(REPLIES).map((name) => ({ name })) } },
    "tools/call": REPLIES[params?.name],
    "server/discover": { error: { code: -32601, message: "No such method" } },
  };
  return replies[method] && JSON.stringify({ jsonrpc: "2.0", id, ...replies[method] });
}

export function serveOdd(type: "application/json" | "text/event-stream") {
  const requests = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      requests.push({ url: request.url, headers: request.headers });
      if (request.method !== "POST") return new Response(null, { status: 405 });
      const reply = replyTo(await request.json());
      if (!reply) return new Response(null, { status: 202 });
      const body = type === "application/json" ? reply : `event: message\r\ndata: ${reply}\r\n\r\n`;
      return new Response(body, { headers: { "content-type": type } });
    },
  });
  return { url: server.url.href, requests, [Symbol.asyncDispose]: () => server.stop(true) };
}

if (import.meta.main) {
  for await (const line of console) {
    const reply = line && replyTo(JSON.parse(line), JSON.parse(process.argv[2] ?? "{}"));
    if (reply) console.log(reply);
  }
}
