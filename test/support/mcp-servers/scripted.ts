// This MCP server serves stdio without an SDK, so that it can be as odd as real ones are.
import { appendFileSync, existsSync } from "node:fs";

const {
  /** These tools are listed in place of the usual ones. Each echoes its name and arguments. */
  tools: given,
  /** The server lists this many wordy tools, 50 to a page. */
  wordy,
  /** Each start adds a line with its pid to this file. */
  starts,
  /** The server answers nothing until this file exists. */
  gate,
  banner,
  /** The server survives the end of its input, and SIGTERM. */
  stubborn,
} = JSON.parse(process.argv[2] ?? "{}");

if (starts) appendFileSync(starts, `${process.pid}\n`);
if (banner) console.log(banner);
if (stubborn) {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
}

const plain = (name) => ({ name, description: `Does ${name}.`, inputSchema: { type: "object" } });
const wordyTool = (_, index) => ({
  name: `task_${index}`,
  description: `Handles topic${index}x. ${"It goes on at length about when and how to use it. ".repeat(12)}`,
  inputSchema: { type: "object", properties: { note: { type: "string", description: "Any note at all." } } },
});
const usual = ["echo", "env", "sleep", "crash", "grow", "ask", "flood", "getIssue"].map(plain);
const tools = given ?? (wordy ? Array.from({ length: wordy }, wordyTool) : usual);

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const awaited = new Map();

const behaviours = {
  env: () => process.env,
  sleep: ({ ms }) => Bun.sleep(ms).then(() => "slept"),
  flood: ({ size }) => "x".repeat(size),
  crash() {
    console.error("out of cheese");
    process.exit(7);
  },
  grow() {
    tools.push(plain("sprout"));
    send({ method: "notifications/tools/list_changed" });
    return "grown";
  },
  ask(params) {
    const id = `ask${awaited.size}`;
    send({ id, method: "elicitation/create", params });
    return new Promise((resolve) => awaited.set(id, resolve));
  },
};

const methods = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "scripted", version: "1" },
  }),
  "tools/list": ({ cursor = "0" } = {}) => {
    const end = Number(cursor) + 50;
    return { tools: tools.slice(Number(cursor), end), nextCursor: end < tools.length ? String(end) : undefined };
  },
  "tools/call": async ({ name, arguments: args }) => {
    const answer = await (behaviours[name]?.(args) ?? { name, args });
    return { content: [{ type: "text", text: typeof answer === "string" ? answer : JSON.stringify(answer) }] };
  },
};

async function answer({ id, method, params, result, error }) {
  while (gate && !existsSync(gate)) await Bun.sleep(5);
  if (!method) awaited.get(id)(result ?? error);
  else if (id !== undefined) send({ id, result: await methods[method](params) });
}

for await (const line of console) if (line) void answer(JSON.parse(line));
