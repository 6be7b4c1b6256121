import { expect, test } from "bun:test";
import { certificateFor, startSite } from "../network/site.ts";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { edit, fakeServer } from "../support/lsp.ts";
import { remote } from "../support/mcp-servers/index.ts";
import { lacks } from "../support/programs.ts";
import { writeTree } from "../support/scratch.ts";
import { enterLines } from "../support/terminal.ts";

const problemOfMcp = async (user) => (await user.json("config", "show-mcp", "--probe")).servers[0].problem;

test.each([
  [400, "registry.ollama.ai/library/m:latest does not support tools"],
  [500, "tools param requires --jinja flag"],
  [400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'],
  [404, "No endpoints found that support tool use."],
])("a server that takes no tools is asked once, and the user is told what would: %d %s", async (status, message) => {
  using user = setUp(() => ({ status, message, retryAfter: 0 }), { wire: "chat" });
  const error = expect.stringMatching(/cannot call tools with this model.*Choose a model made for tool calls/);
  expect(await user.run()).toMatchObject({ code: 1, error });
  expect(user.server.requests).toHaveLength(1);
});

test.skipIf(lacks("openssl"))("an MCP server's untrusted certificate names the setting", async () => {
  using site = startSite(() => new Response(""), certificateFor("IP:127.0.0.1").tls);
  using user = setUp([], { config: remote("s", site.url.href) });
  expect(await problemOfMcp(user)).toContain("set NODE_EXTRA_CA_CERTS");
});

test("an MCP server that is not installed names its setting", async () => {
  using user = setUp([], { config: '[mcp.s]\ncommand = "no-such-program"' });
  expect(await problemOfMcp(user)).toContain("Install it, or correct mcp.s.command.");
});

test("a language server that dies says where to look", async () => {
  using user = setUp([edit("a.fake", "a", "b"), DONE], { files: { "a.fake": "a" }, config: fakeServer("dies").toml });
  expect((await user.run("-y")).stderr).toMatch(/out of cheese\s+`bmo config show-lsp` shows/);
});

test("doctor points a damaged database to recovery, and not to a fresh start", async () => {
  using user = setUp();
  writeTree(user.data, { "bmo.db": "not a database" });
  expect((await user.bmo("doctor")).stdout).toMatch(/^fail +database .*`bmo session recover`/m);
});

test("a run that lacked approval suggests -y, unless it had that already", async () => {
  using user = setUp([bash("touch m"), DONE, call("write", { file_path: "bmo.toml", content: "" }), DONE]);
  expect((await user.run()).stderr).toMatch(/bmo -c.*allowed_commands.*-y/);
  expect((await user.run("-y")).stderr).toEndWith("Approve in the REPL (bmo -c).\n");
});

test("a slip in a name gets the name that was meant, and never leaves a disabled tool on", async () => {
  using user = setUp([DONE], { config: '[options]\ndisabled_tools = ["bsah"]' });
  expect(await user.run()).toMatchObject({ code: 2, error: expect.stringContaining("Did you mean bash?") });
  user.configure();
  expect((await user.run("--auto-approve-tools", "edti")).stderr).toContain("Did you mean edit?");
  expect((await enterLines(user, [], ["/hlep"])).shown).toContain("Did you mean /help?");
  expect((await user.bmo("undo", "-y")).stderr).toContain("Did you mean --yes?");
  user.write({ "bmo.toml": 'api_key = "x"' });
  expect((await user.bmo("config", "show")).stderr).toContain("providers.NAME.api_key");
});

test.each([
  [bash("touch m"), ", list a command in permissions.allowed_commands"],
  [call("write", { file_path: "m", content: "" }), ", pass --auto-approve-tools write"],
  [call("view", { file_path: ".env" }), ""],
])("a refusal names only the allowances that would help: %#", async (step, way) => {
  using user = setUp([step, DONE], { files: { ".env": "A=1" } });
  expect((await user.run()).stderr).toEndWith(`(bmo -c)${way}, or pass -y.\n`);
});
