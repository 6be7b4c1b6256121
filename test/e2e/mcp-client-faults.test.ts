import { expect, test } from "bun:test";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { connect } from "../support/acp.ts";
import { bash, call, DONE, freePort, isRunning, setUp, until } from "../support/bmo.ts";
import { ODD, program, remote, SCRIPTED, scripted, serveEverything } from "../support/mcp-servers/index.ts";
import { serveModern } from "../support/mcp-servers/modern.ts";
import { serveOdd } from "../support/mcp-servers/odd.ts";
import { scratch } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

const pidsIn = (file) => (existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean).map(Number) : []);
const statusOf = async (user, ...flags) =>
  JSON.parse((await user.bmo("config", "show-mcp", "--format", "json", ...flags)).stdout);

test("a dead, slow or malformed server costs only its own tools, and the status says why", async () => {
  const config = [
    scripted("good", { banner: "Welcome!" }),
    program("dead", "-e", 'console.error("no database"); process.exit(4)'),
    `${program("mute", "-e", 'console.log("<html>"); setInterval(() => {}, 1000)')}startup_timeout = 1\n`,
    '[mcp.absent]\ncommand = "no-such-program"\n',
    remote("away", `http://127.0.0.1:${freePort()}/mcp`),
    `${scripted("unset")}env = { KEY = "\${NOT_SET}" }\n`,
    "[mcp.empty]\ntimeout = 5\n",
    `${scripted("off")}disabled = true\n`,
  ].join("");
  using user = setUp([call("mcp_dead_x", {}), call("mcp_mute_x", {}), call("mcp_good_echo", {}), DONE], { config });
  const [run, status] = await Promise.all([user.run("-y"), statusOf(user, "--probe")]);
  expect(run).toMatchObject({ code: 0 });
  expect(user.results()).toEqual([
    expect.stringMatching(/dead is not available. It exited with code 4.*no database/),
    expect.stringContaining("not ready in 1 s"),
    '{"name":"echo","args":{}}',
  ]);
  expect(status.servers).toMatchObject([
    { state: "ready", tool_count: 8 },
    { state: "failed", stderr: "no database" },
    { state: "failed", problem: expect.stringContaining("startup_timeout") },
    { state: "failed", stderr: "no-such-program: command not found" },
    { state: "failed", problem: expect.stringContaining("cannot be reached") },
    { state: "invalid", problem: expect.stringContaining("NOT_SET") },
    { state: "invalid", problem: expect.stringContaining("either a command or a url") },
    { state: "disabled" },
  ]);
});

test("a server's command may begin with ~", async () => {
  using user = setUp([], { config: scripted("own").replace(JSON.stringify(process.execPath), '"~/runtime"') });
  symlinkSync(process.execPath, join(user.home, "runtime"));
  expect((await statusOf(user, "--probe")).servers).toMatchObject([{ state: "ready", target: "~/runtime" }]);
});

test("a server's unusable value keeps only that server from starting, but a wrong type is still an error", async () => {
  const config = [
    remote("unset", `\${NOT_SET}`),
    `${remote("off", `\${NOT_SET}/mcp`)}disabled = true\n`,
    remote("bare", "localhost:3000/mcp"),
    `${scripted("kind")}type = "pipe"\n`,
  ].join("");
  using user = setUp([call("mcp_unset_x", {}), DONE], { config });
  expect(await user.run("-y")).toMatchObject({ code: 0 });
  expect(user.results()[0]).toContain("NOT_SET");
  expect((await statusOf(user, "--probe")).servers).toMatchObject([
    { state: "invalid", problem: expect.stringContaining("NOT_SET") },
    { state: "disabled" },
    { state: "invalid", problem: expect.stringMatching(/url must be an http.*bmo\.toml/) },
    { state: "invalid", problem: expect.stringContaining("type must be one of") },
  ]);
  for (const line of ["url = 5", 'disabled_tools = ["echo", ""]']) {
    user.configure(`[mcp.s]\n${line}`);
    expect(await user.bmo("run", "go")).toMatchObject({ code: 2 });
  }
});

test.each(["stdio", "application/json", "text/event-stream"])("a malformed reply by %s ends its call", async (way) => {
  await using web = way === "stdio" ? undefined : serveOdd(way);
  const steps = ["both", "extra", "nothing", "uncoded", "worded"].map((name) => call(`mcp_s_${name}`, {}));
  using user = setUp([...steps, DONE], { config: `${web ? remote("s", web.url) : program("s", ODD)}timeout = 5` });
  await user.run("-y");
  expect(user.results()).toEqual([
    "fine",
    "fine",
    ...["malformed", "no code", "only words"].map((words) => expect.stringContaining(words)),
  ]);
});

test("a server that never lists its prompts keeps its tools, and a malformed greeting is put in words", async () => {
  const greeting = (capabilities) => JSON.stringify({ capabilities });
  const config = program("mute", ODD, greeting({ tools: {}, prompts: {} })) + program("bad", ODD, greeting(null));
  using user = setUp([], { config });
  expect((await statusOf(user, "--probe")).servers).toMatchObject([
    { state: "ready", tool_count: 5, notes: [expect.stringContaining("prompts could not be listed")] },
    { state: "failed", problem: expect.stringContaining("its answer has no valid capabilities.") },
  ]);
});

test("a server that crashes in a call says so, and is started again for the next", async () => {
  const flood = (size) => call("mcp_s_flood", { size });
  const steps = [call("mcp_s_crash", {}), flood(1_000_000), flood(40_000_000), call("mcp_s_echo", {}), DONE];
  using user = setUp(steps, { config: scripted("s") });
  await user.run("-y");
  const [crash, long, huge, echo] = user.results();
  expect(crash).toMatch(/exited with code 7.*out of cheese/);
  expect(long.length).toBeLessThan(61_000);
  expect(huge).toContain("a message of over 32 MiB");
  expect(echo).toContain("echo");
});

test("a call goes through after a web server has restarted and forgotten the session", async () => {
  await using servers = new AsyncDisposableStack();
  const first = servers.use(await serveEverything("streamableHttp"));
  async function afterRestart() {
    await first[Symbol.asyncDispose]();
    servers.use(await serveEverything("streamableHttp", first.port));
    return call("mcp_all_echo", { message: "two" });
  }
  using user = setUp([call("mcp_all_echo", { message: "one" }), afterRestart, DONE], {
    config: remote("all", first.url),
  });
  await user.run("-y");
  expect(user.results()).toEqual(["Echo: one", "Echo: two"]);
});

test("start-up and call timeouts are separate", async () => {
  const gate = join(scratch(), "gate");
  const config = `${scripted("hasty", { gate })}timeout = 0.3\n${scripted("patient")}startup_timeout = 2\n`;
  const slow = call("mcp_patient_sleep", { ms: 2100 });
  async function afterLongStart() {
    await Bun.write(gate, "");
    return call("mcp_hasty_sleep", { ms: 60_000 });
  }
  using user = setUp([slow, afterLongStart, DONE], { config });
  await user.run("-y");
  expect(user.results()).toEqual(["slept", expect.stringContaining("no answer in 0.3 s")]);
});

test("odd tools are adapted or named in a warning, and Gemini gets no references, while arguments meet the original", async () => {
  const node = { type: "object", properties: { size: { type: "integer" }, next: { $ref: "#/$defs/node" } } };
  const tree = {
    type: "object",
    $defs: { node },
    properties: { root: { anyOf: [{ $ref: "#/$defs/node" }, { type: "null" }] } },
  };
  const either = { anyOf: ["a", "b"].map((key) => ({ properties: { [key]: { type: "string" } }, required: [key] })) };
  const tools = [
    { name: "tree", inputSchema: tree },
    { name: "either", inputSchema: either },
    { name: "broken", inputSchema: "object" },
    { name: "files.read" },
  ];
  const deep = (size) => ({ root: { next: { next: { next: { next: { next: { size } } } } } } });
  using user = setUp(
    [
      ...[deep(1), deep("big"), { root: null }].map((args) => call("mcp_s_tree", args)),
      ...[{ a: null, b: "x" }, {}].map((args) => call("mcp_s_either", args)),
      call("mcp_s_files_read", {}),
      DONE,
    ],
    { wire: "gemini", config: `${scripted("s", { tools })}[options]\nresident_tools = ["mcp_s_tree", "mcp_s_either"]` },
  );
  const { code, stderr } = await user.bmo("run", "go", "-y");
  expect(code, stderr).toBe(0);
  expect(user.server.rejections).toEqual([]);
  expect(stderr).toContain('The tool "broken" is left out');
  expect(user.server.requests[0].tools).toContain("mcp_s_tree");
  expect(JSON.stringify(user.server.requests[0].body.tools)).not.toContain("$ref");
  const [ran, refused] = [expect.not.stringContaining("did not run"), expect.stringContaining("did not run")];
  expect(user.results()).toEqual([ran, refused, ran, ran, refused, ran]);
  expect(user.results()[2]).toContain('{"root":null}');
  expect(user.results()[5]).toContain("files.read");
});

test.each(["success", "error", "SIGTERM", "SIGKILL"])("a server's whole tree is gone after %s", async (ending) => {
  const starts = join(scratch(), "starts");
  const stubborn = JSON.stringify({ starts, stubborn: true });
  const wrapper = `(sleep 600 & echo $! >> '${starts}'); '${process.execPath}' '${SCRIPTED}' '${stubborn}'; true`;
  const last = { success: DONE, error: { status: 400 } }[ending] ?? { text: "Thinking", fault: "stall" };
  using user = setUp([call("mcp_s_echo", {}), last], {
    config: `[mcp.s]\ncommand = "sh"\nargs = ${JSON.stringify(["-c", wrapper])}`,
  });
  const child = user.start(["run", "go", "-y"]);
  await until(() => user.server.requests.length === 2);
  if (ending.startsWith("SIG")) child.kill(ending);
  await child.exited;
  expect(pidsIn(starts)).toHaveLength(2);
  if (ending === "SIGKILL") await until(() => !pidsIn(starts).some(isRunning));
  expect(pidsIn(starts).filter(isRunning)).toEqual([]);
});

test("a project's server does not run before trust, and a status alone starts nothing", async () => {
  const starts = join(scratch(), "starts");
  using user = setUp(({ results }) => (results.length > 0 ? DONE : call("mcp_s_echo", {})), {
    files: { "bmo.toml": scripted("s", { starts }) },
  });
  expect((await user.run("-y")).stderr).toContain("is not trusted, so bmo ignores mcp.s.command");
  expect(await statusOf(user, "--probe")).toMatchObject({ source: "config", servers: [{ state: "untrusted" }] });
  {
    using terminal = openTerminal(user);
    await terminal.see("mcp.s.command");
  }
  {
    await using editor = await connect(user, { args: ["-y"] });
    await editor.prompt("go");
    expect(user.results()).toEqual([expect.stringContaining("There is no tool")]);
  }
  await user.bmo("trust");
  expect(await statusOf(user)).toMatchObject({ source: "config", servers: [{ state: "not_started" }] });
  expect(pidsIn(starts)).toEqual([]);
  await user.run("-y");
  expect(pidsIn(starts)).toHaveLength(1);
});

test("a server gets no provider key unless its env names it, and its secrets show nowhere", async () => {
  const env = { OPENAI_API_KEY: "sk-dummy-openai-0123456789", GROQ_API_KEY: "gsk-dummy-groq-0123456789" };
  const config = `${scripted("s")}env = { GIVEN = "\${GROQ_API_KEY}", DB_PASSWORD = "hunter-two-is-long", REGION = "northern-lights" }
[mcp.web]
url = "http://ann:url-password-1234@127.0.0.1:9/mcp?key=query-secret-1234"
headers = { Authorization = "Bearer header-secret-1234" }
disabled = true
[permissions]
pass_env = ["OPENAI_API_KEY"]`;
  using user = setUp([call("mcp_s_env", {}), bash("cat ~/.config/bmo/bmo.toml"), DONE], { config, env });
  await user.run("-y");
  const given = JSON.parse(user.results()[0]);
  expect(given).toMatchObject({ GIVEN: "[masked:GROQ_API_KEY]", REGION: "northern-lights" });
  expect(Object.keys(given).filter((name) => name.endsWith("API_KEY"))).toEqual([]);

  const secrets = /hunter-two|url-password|query-secret|header-secret/;
  expect(user.results()[1]).toContain("[mcp.web]");
  expect(user.results().join()).not.toMatch(secrets);
  const shown = (await user.bmo("config", "show")).stdout + (await user.bmo("config", "show-mcp")).stdout;
  expect(shown).toContain('mcp.s.env.REGION = "********"');
  expect(shown).not.toMatch(secrets);
});

test("a proxy sees no traffic for a server that no_proxy covers, and carries that for another", async () => {
  await using web = serveModern();
  const seen = [];
  await using proxy = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      seen.push(request.headers.get("host"));
      return new Response("no", { status: 502 });
    },
  });
  using user = setUp([], {
    config: remote("near", web.url.href) + remote("far", "http://mcp.invalid/mcp"),
    env: { http_proxy: proxy.url.origin, https_proxy: proxy.url.origin, no_proxy: "127.0.0.1" },
  });
  expect((await statusOf(user, "--probe")).servers).toMatchObject([{ state: "ready" }, { state: "failed" }]);
  expect(new Set(seen)).toEqual(new Set(["mcp.invalid"]));
});
