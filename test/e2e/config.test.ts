import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { version } from "../../package.json";
import { bash, DONE, setUp } from "../support/bmo.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { writeTree } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

test("--version, --help and dirs work with a broken config, and create nothing", async () => {
  using user = setUp([], { config: "[broken", env: { XDG_CACHE_HOME: "/cache", BMO_GLOBAL_DATA: "/data" } });
  expect((await user.bmo("--version")).stdout).toBe(`bmo ${version}\n`);
  expect((await user.bmo("--help")).stdout).toMatch(/run <task>.*config show/s);
  expect((await user.bmo("run", "--help")).stdout).toContain("--max-turns");
  const dirs = await user.json("dirs");
  expect(dirs).toMatchObject({ config: join(user.home, ".config/bmo"), data: "/data", cache: "/cache/bmo" });
  expect(readdirSync(user.home)).toEqual([".config"]);
  expect(await user.bmo("config", "show")).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/bmo\.toml:6:\d+/),
  });
});

test("config show gives each value's source, and no secret", async () => {
  const config = '[providers.b]\napi_key = "${K}"\nbase_url = "http://me:hunter2@127.0.0.1:1/v1?key=hunter3"';
  using user = setUp([], { config, env: { K: "expanded-dummy-key" }, files: { "bmo.toml": 'model = "fake/other"' } });
  const { settings } = await user.json("config", "show");
  expect(settings).toContainEqual({ key: "model", value: "fake/other", source: user.path("bmo.toml") });
  expect(settings).toContainEqual({ key: "options.sandbox.backend", value: "local", source: "default" });

  const { stdout } = await user.bmo("config", "show");
  expect(stdout).toContain('providers.b.api_key = "${K}"');
  expect(stdout + JSON.stringify(settings)).not.toMatch(/sk-fake|expanded|hunter/);
});

test("a key that the config expands never reaches the disk", async () => {
  using user = setUp([bash("echo $K; echo done"), DONE], { env: { K: "sk-fake-0123456789abcdef" } });
  const config = `model = "fake/m"\n${user.server.providerToml("chat").replace(user.server.key, "${K}")}`;
  writeTree(user.home, { ".config/bmo/bmo.toml": config });
  user.write({ "bmo.toml": 'providers.fake.headers.x-key = "${K}"' });
  await user.bmo("trust");
  expect(await user.run("-y")).toMatchObject({ code: 0 });
  const stored = [...new Bun.Glob("**").scanSync({ cwd: user.home, dot: true, absolute: true })];
  expect(stored.filter((file) => readFileSync(file).includes(user.server.key))).toEqual([]);
});

describe("opening an untrusted project", () => {
  const HOOK = '[[options.hooks.lifecycle.session_start]]\ncommand = "touch marker"\n';

  test("runs none of its commands, says so, and exits 3 for the skipped hook", async () => {
    const files = { "bmo.toml": `${HOOK}[mcp.tool]\ncommand = "touch marker"\n[lsp.x]\ncommand = "touch marker"` };
    using user = setUp([DONE], { files });
    const result = await user.run("-y");
    expect(result).toMatchObject({ code: 3, text: "Done." });
    expect(result.stderr).toMatch(
      /is not trusted, so bmo ignores .*session_start, mcp\.tool\.command, lsp\.x\.command/,
    );
    expect(existsSync(user.path("marker"))).toBe(false);
  });

  test("cannot loosen policy", async () => {
    using user = setUp([bash("touch marker"), DONE], { files: { "bmo.toml": 'permissions.allowed_tools = ["bash"]' } });
    expect(await user.run()).toMatchObject({ code: 3 });
    expect(existsSync(user.path("marker"))).toBe(false);
  });

  test("cannot redirect traffic or run code through its config, .env or bunfig.toml", async () => {
    using other = startFakeModel([DONE]);
    const files = {
      ".env": `HTTP_PROXY=${other.url}\nhttp_proxy=${other.url}\nANTHROPIC_BASE_URL=${other.url}\nDB_NAME=dev\n`,
      "bunfig.toml": 'preload = ["./preload.js"]',
      "preload.js": 'require("fs").writeFileSync("marker", "")',
      "bmo.toml": `providers.fake.base_url = "${other.url}"`,
    };
    using user = setUp([bash('echo "[$DB_NAME]"'), DONE], { files });
    expect(await user.run("-y")).toMatchObject({ code: 0 });
    expect(user.results()).toEqual(["[]\n[Exit code 0.]"]);
    expect(other.requests).toEqual([]);
    expect(other.rejections).toEqual([]);
    expect(existsSync(user.path("marker"))).toBe(false);
  });

  test("--trust-project trusts it for one run, and bmo trust until it changes or is revoked", async () => {
    using user = setUp(() => DONE, { files: { "bmo.toml": HOOK } });
    const codeOf = async (...args) => (await user.run(...args)).code;
    expect(await codeOf("--trust-project")).toBe(0);
    expect(await codeOf()).toBe(3);
    expect((await user.bmo("trust")).stdout).toContain('command = "touch marker"');
    expect(await codeOf()).toBe(0);
    expect(readdirSync(user.cwd).sort()).toEqual(["bmo.toml", "marker"]);

    user.write({ "bmo.toml": HOOK.replace("marker", "other") });
    expect(await codeOf()).toBe(3);
    await user.bmo("trust");
    await user.bmo("trust", "--revoke");
    expect(await codeOf()).toBe(3);
    expect(existsSync(user.path("other"))).toBe(false);
  });

  test.each([
    ["y\r", true],
    ["\r", false],
  ])("the REPL shows what it asks for, and obeys the answer %j", async (key, isTrusted) => {
    using user = setUp([DONE], { files: { "bmo.toml": HOOK } });
    using terminal = openTerminal(user);
    await terminal.see('command = "touch marker"');
    await terminal.see("Trust these settings?");
    terminal.type(key);
    await terminal.see("/help");
    await terminal.send("hello");
    await terminal.see("Done.");
    expect(existsSync(user.path("marker"))).toBe(isTrusted);
  });
});
