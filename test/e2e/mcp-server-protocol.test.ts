import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { binary } from "../../scripts/binary.ts";
import { bash, isRunning, outcomeOf, setUp, until } from "../support/bmo.ts";
import { exposing } from "../support/mcp-client.ts";

const INSPECTOR = join(import.meta.dir, "../../node_modules/.bin/mcp-inspector");

const request = (id, method, params) => `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;
const toolCall = (id, name, input) => request(id, "tools/call", { name, arguments: input });

/** This starts the server on bare pipes. Every line that it prints must be JSON. */
function pipeTo(user, ...flags) {
  const child = user.start(["serve-mcp", ...flags], "pipe");
  const messages = [];
  const reading = (async () => {
    let rest = "";
    for await (const text of child.stdout.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      messages.push(...lines.map((line) => JSON.parse(line)));
    }
  })();
  return {
    child,
    messages,
    send: async (text) => void (await Promise.all([child.stdin.write(text), child.stdin.flush()])),
    exited: reading.then(() => child.exited),
    [Symbol.dispose]: () => child.kill("SIGKILL"),
  };
}

test("malformed JSON-RPC gets a protocol error, and the connection lives on", async () => {
  using user = setUp();
  using server = pipeTo(user);
  const cases = [
    ["{not json\n", null, -32700],
    ["42\n", null, -32600],
    [`[${request(1, "ping").trim()}]\n`, null, -32600],
    ['{"id":2,"method":"ping"}\n', 2, -32600],
    [request(3, "no/such"), 3, -32601],
    [request(4, "tools/call", { name: 7 }), 4, -32602],
    [request(5, "ping", { padding: "x".repeat(33 * 1024 * 1024) }), 5, -32600],
    [request(8, "initialize", {}), 8, -32602],
    [request(9, "tools/list", { cursor: 5 }), 9, -32602],
  ];
  for (const [line, id, code] of cases) {
    await server.send(line);
    expect(await until(() => server.messages.shift())).toMatchObject({ jsonrpc: "2.0", id, error: { code } });
  }
  await server.send(`\r\n{"jsonrpc":"2.0","id":null,"error":{}}\n\ufeff${request(6, "ping").trim()}\r\n`);
  await server.send(request(7, "ping").trim());
  server.child.stdin.end();
  expect(await server.exited).toBe(0);
  expect(server.messages).toEqual([6, 7].map((id) => ({ jsonrpc: "2.0", id, result: {} })));
});

test.each([
  ["closing stdin", (child) => child.stdin.end(), 0],
  ["a signal", (child) => child.kill("SIGTERM"), 130],
])("%s ends runs, jobs and the process", async (_, end, code) => {
  const sleeper = (name) => `sh -c 'echo $$ > ${name}.new; mv ${name}.new ${name}; exec sleep 600'`;
  using user = setUp([bash(sleeper("task"))], { config: exposing("bash", "bmo_run") });
  using server = pipeTo(user, "-y");
  await server.send(toolCall(1, "bash", { command: sleeper("job"), background: true }));
  await server.send(toolCall(2, "bash", { command: sleeper("call") }));
  await server.send(toolCall(3, "bmo_run", { prompt: "wait" }));
  const names = ["job", "call", "task"];
  await until(() => names.every((name) => existsSync(user.path(name))));
  end(server.child);
  expect(await server.exited).toBe(code);
  await until(() => !names.some((name) => isRunning(Number(user.read(name)))));
  const sessions = (await user.bmo("session", "list")).stdout.match(/ses_\w+/g);
  expect(sessions).toHaveLength(2);
  for (const session of sessions) {
    expect((await user.bmo("session", "status", "--session", session)).stdout).toContain("interrupted");
  }
});

test("the MCP Inspector lists and calls tools", async () => {
  using user = setUp([], { files: { "a.txt": "alpha\n" } });
  async function inspect(...args) {
    const command = [process.execPath, INSPECTOR, "--cli", binary, "serve-mcp", "--method", ...args];
    const { stdout } = await outcomeOf(Bun.spawn(command, { cwd: user.cwd, env: user.env, stderr: "pipe" }));
    return JSON.parse(stdout);
  }
  const [listed, viewed] = await Promise.all([
    inspect("tools/list"),
    inspect("tools/call", "--tool-name", "view", "--tool-arg", "file_path=a.txt"),
  ]);
  expect(listed.tools.map((tool) => tool.name)).toContain("bmo_get_provider_status");
  expect(viewed.content[0].text).toContain("alpha");
});

test("the 2.x client negotiates its way down, and answers an elicitation", async () => {
  using user = setUp([], { config: exposing("write") });
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } };
  const client = new Client({ name: "test", version: "1" }, options);
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { choice: "once" } }));
  await client.connect(
    new StdioClientTransport({ command: binary, args: ["serve-mcp"], cwd: user.cwd, env: user.env }),
  );
  try {
    expect((await client.listTools()).tools.map((tool) => tool.name)).toContain("write");
    await client.callTool({ name: "write", arguments: { file_path: "a", content: "hello" } });
    expect(user.read("a")).toBe("hello");
  } finally {
    await client.close();
  }
});
