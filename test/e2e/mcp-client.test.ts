import { expect, test } from "bun:test";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer";
import { call, DONE, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import {
  EVERYTHING,
  MODERN,
  program,
  remote,
  SCRIPTED,
  scripted,
  serveEverything,
} from "../support/mcp-servers/index.ts";
import { serveModern } from "../support/mcp-servers/modern.ts";
import { scratch } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

const probe = (user) => user.json("config", "show-mcp", "--probe");

test.each(["stdio", "streamableHttp", "sse"])("server-everything's tools and resources work over %s", async (kind) => {
  await using web = kind === "stdio" ? undefined : await serveEverything(kind);
  using user = setUp(
    [
      call("tool_help", { query: "sum of two numbers" }),
      call("tool_call", { name: "mcp_all_get-sum", args: { a: 2, b: 3 } }),
      call("mcp_all_get-tiny-image", {}),
      call("list_mcp_resources", { server: "all" }),
      call("read_mcp_resource", { server: "all", uri: "demo://resource/dynamic/text/1" }),
      call("mcp_all_trigger-elicitation-request", {}),
      call("get_mcp_status", {}),
      DONE,
    ],
    { config: web ? remote("all", web.url) : program("all", EVERYTHING, "stdio") },
  );
  expect(await user.run("-y")).toMatchObject({ code: 0, stderr: expect.not.stringContaining("MCP server") });
  const [help, sum, , listing, resource, elicited, status] = user.results();
  expect(help).toStartWith("mcp_all_get-sum: ");
  expect(sum).toContain("2 and 3 is 5");
  expect(user.server.requests.at(-1).images).toHaveLength(1);
  expect(listing).toContain("demo://resource/dynamic/text/{resourceId}");
  expect(resource).toContain("Resource 1");
  expect(elicited).toContain("declined");
  const type = kind === "streamableHttp" ? "http" : kind;
  expect(JSON.parse(status)).toMatchObject({ source: "live", servers: [{ id: "all", state: "ready", type }] });
});

test.each(["stdio", "http"])("a server that speaks only 2026-07-28 works over %s, started once", async (kind) => {
  await using web = serveModern();
  const starts = join(scratch(), "starts");
  using user = setUp(
    [
      call("mcp_new_add", { a: 1, b: 2 }),
      call("mcp_new_greet", {}),
      call("read_mcp_resource", { server: "new", uri: "note://motto" }),
      DONE,
    ],
    { config: kind === "http" ? remote("new", web.url.href) : program("new", MODERN, starts) },
  );
  expect(await user.run("-y")).toMatchObject({ code: 0 });
  expect(user.results()).toEqual(["sum 3", "hello nobody", "[resource note://motto]\nOnward"]);
  if (kind === "stdio") expect(readFileSync(starts, "utf8").trim().split("\n")).toHaveLength(1);
  expect((await probe(user)).servers[0]).toMatchObject({ protocol_version: "2026-07-28", prompts: ["new:review"] });
});

test("200 wordy tools add at most 100 tokens to the prefix, which holds while they arrive and are used", async () => {
  using bare = setUp([DONE]);
  using user = setUp([call("tool_help", { query: "topic177x" }), call("mcp_big_task_177", { note: "hi" }), DONE], {
    config: scripted("big", { wordy: 200 }),
  });
  await Promise.all([bare.run(), user.run("-y")]);
  const prefixOf = ({ system, body }) => system + JSON.stringify(body.tools);
  const [first, , last] = user.server.requests;
  expect(countTokens(prefixOf(first)) - countTokens(prefixOf(bare.server.requests[0]))).toBeLessThanOrEqual(100);
  expect(first.system).toContain("MCP servers: big.");
  expect(prefixOf(last)).toBe(prefixOf(first));
  expect(user.results()[0]).toStartWith("mcp_big_task_177: Handles topic177x");
  expect(user.results()[1]).toBe('{"name":"task_177","args":{"note":"hi"}}');
});

test("the first request does not wait for a server, and a call does", async () => {
  const gate = join(scratch(), "gate");
  using user = setUp([call("mcp_slow_echo", {}), DONE], { config: scripted("slow", { gate }) });
  const running = user.run("-y");
  // The server answers nothing until bmo has the model's call in hand.
  await until(() => user.server.requests.length > 0 && logged(user, "model.replied").length > 0);
  await Bun.write(gate, "");
  await running;
  expect(user.results()).toEqual(['{"name":"echo","args":{}}']);
});

test("a tool that a server adds can be called at once, in either revision", async () => {
  const steps = ["old_grow", "old_sprout", "new_grow", "new_sprout"].map((name) => call(`mcp_${name}`, {}));
  using user = setUp([...steps, DONE], { config: scripted("old") + program("new", MODERN) });
  await user.run("-y");
  expect(user.results()).toEqual(["grown", '{"name":"sprout","args":{}}', "grown", "sprouted"]);
});

test("a use needs approval, which a run names with the arguments; plan mode allows only what is read-only", async () => {
  const tools = [{ name: "look", annotations: { readOnlyHint: true } }, { name: "poke" }];
  const steps = [call("mcp_s_look", { at: "x" }), call("mcp_s_poke", {}), DONE];
  using user = setUp([...steps, ...steps], { config: scripted("s", { tools }) });
  expect(await user.run("--auto-approve-tools", "mcp_s_poke")).toMatchObject({
    code: 3,
    denied: [{ action: 'use mcp_s_look with {"at":"x"}' }],
  });
  expect((await user.run("-y", "--mode", "plan")).denied).toMatchObject([{ tool: "mcp_s_poke" }]);
});

test("resident_tools, both disabled_tools and an agent's tools.allowed hold for a server's tools", async () => {
  const config = `${scripted("s")}disabled_tools = ["crash"]
[options]
resident_tools = ["mcp_s_getIssue"]
disabled_tools = ["mcp_s_env"]
[agents.narrow]
tools.allowed = ["mcp_s_echo"]`;
  const tried = ["crash", "env", "echo", "getIssue"].map((name) => call(`mcp_s_${name}`, {}));
  const steps = [call("tool_help", { query: "s" }), ...tried, DONE];
  using user = setUp([...steps, ...steps, DONE], { config });

  expect((await user.run("-y")).denied.map(({ rule }) => rule)).toEqual([
    "mcp.s.disabled_tools",
    "options.disabled_tools",
  ]);
  expect(user.server.requests[0].tools).toContain("mcp_s_getIssue");
  expect(user.results()[0]).toContain("mcp_s_echo");
  expect(user.results()[0]).not.toMatch(/mcp_s_(crash|env)/);

  const { denied } = await user.run("-y", "--agent", "narrow");
  expect(denied.map(({ tool }) => tool)).toEqual(["mcp_s_crash", "mcp_s_env", "mcp_s_getIssue"]);
  expect(user.server.requests.at(-1).tools).toEqual(["tool_help", "tool_call"]);

  await user.run("--agent", "task");
  expect(user.server.requests.at(-1).system).not.toContain("MCP");
});

test("in the REPL: prompts are commands, a use shows its arguments, a server's question is put, and costs show", async () => {
  const config = program("all", EVERYTHING, "stdio") + program("new", MODERN);
  using user = setUp([DONE, call("mcp_new_greet", { tone: "warm" }), DONE], { config });
  using terminal = openTerminal(user);
  await terminal.send("/mcp");
  await terminal.see("From the config alone");
  await terminal.send("/all:args-prompt");
  await terminal.see("The usage is: /all:args-prompt <city> [state]");
  terminal.type("\x03");
  await terminal.send('/all:args-prompt "San Jose" state=CA');
  await terminal.see("Done.");
  expect(user.server.requests[0].userTexts.at(-1)).toContain("San Jose, CA");

  await terminal.send("greet me");
  await terminal.see('use mcp_new_greet with {"tone":"warm"}');
  await terminal.answer("y");
  await terminal.see("The MCP server new asks: Who is there?");
  await terminal.see("Answer:");
  terminal.type("Ada\r");
  await terminal.see("Done.");
  expect(user.results()).toEqual(["hello Ada"]);

  await terminal.send("/context");
  await terminal.shows(/MCP servers took about \d+ tokens of the last request. Left out until asked for: \d+ tools/);
  await terminal.send("/tools");
  await terminal.see("mcp_new_add");
  await terminal.send("/mcp reconnect new");
  await terminal.see("new: ready (protocol 2026-07-28)");
});

test("a command is found from the project's root, or on the PATH in the server's env", async () => {
  const config = '[mcp.near]\ncommand = "./bin/serve"\n[mcp.pathed]\ncommand = "serve"\n';
  using user = setUp([], { files: { "bin/serve": `#!/bin/sh\nexec '${process.execPath}' '${SCRIPTED}'\n` } });
  chmodSync(user.path("bin/serve"), 0o755);
  user.configure(`${config}env = { PATH = "${user.path("bin")}" }`);
  expect((await probe(user)).servers).toMatchObject([{ state: "ready" }, { state: "ready" }]);
});

test("a tool with capitals in its name can be allowed", async () => {
  const steps = [call("mcp_s_getIssue", {}), DONE];
  using user = setUp([...steps, ...steps], { config: scripted("s") });
  expect(await user.run("--auto-approve-tools", "mcp_s_getIssue")).toMatchObject({ code: 0 });
  user.configure(`${scripted("s")}[permissions]\nallowed_tools = ["mcp_s_getIssue"]`);
  expect(await user.run()).toMatchObject({ code: 0 });
});
