import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { connect } from "../support/acp.ts";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { edit, fakeServer } from "../support/lsp.ts";
import { SCRIPTED } from "../support/mcp-servers/index.ts";
import { scratch, writeTree } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

const HOOKS = [
  ...["session_start", "before_agent", "after_agent", "session_end"].map((name) => ["lifecycle", name]),
  ...["pre_inference", "post_inference", "pre_tool_use", "post_tool_use"].map((name) => ["runloop", name]),
];
const COMMANDS = [...HOOKS.map(([, name]) => name), "check", "lsp", "mcp"].sort();

/** A project that names a command under every key that takes one, and a model that gives each its occasion to run. */
function setUpProject() {
  const markers = scratch();
  const mark = (name) => `touch ${join(markers, name)}`;
  const program = (name, rest) => `command = "sh"\nargs = ${JSON.stringify(["-c", `${mark(name)}; ${rest}`])}`;
  const config = [
    ...HOOKS.map(([group, name]) => `[[options.hooks.${group}.${name}]]\ncommand = "${mark(name)}"`),
    `[[contracts]]\npaths = ["*.fake"]\nchecks = ["${mark("check")}"]`,
    `[mcp.s]\n${program("mcp", `exec '${process.execPath}' '${SCRIPTED}' {}`)}`,
    `[lsp.fake]\nfiletypes = ["fake"]\n${program("lsp", fakeServer().script)}`,
  ].join("\n");
  const steps = [
    edit("a.fake", "old", "new"),
    call("lsp_diagnostics", { file_path: "a.fake" }),
    call("mcp_s_echo", {}),
    DONE,
  ];
  const user = setUp(steps, { files: { "bmo.toml": config, "a.fake": "old\n" } });
  return { ...user, commandsRun: () => readdirSync(markers).sort() };
}

/** Each takes one prompt through a front end, with every action approved, and gives what the user was told. */
const FRONT_ENDS = {
  async run(user) {
    return (await user.run("-y")).stderr;
  },
  async acp(user) {
    await using editor = await connect(user, { args: ["-y"] });
    await editor.prompt("go");
    await editor.end();
    return editor.said();
  },
  async repl(user, isTrusted) {
    using terminal = openTerminal(user, ["-y"]);
    if (!isTrusted) {
      await terminal.see("Trust these settings?");
      terminal.type("\r");
    }
    await terminal.send("go");
    await terminal.see("Done.");
    await terminal.send("/quit");
    await terminal.child.exited;
    return terminal.screen();
  },
};

describe.each(Object.keys(FRONT_ENDS))("a project's hooks, checks, MCP and language servers, in %s,", (name) => {
  test("do not run before trust, and the user is told", async () => {
    using user = setUpProject();
    expect(await FRONT_ENDS[name](user, false)).toContain("is not trusted");
    expect(user.read("a.fake")).toBe("new\n");
    expect(user.commandsRun()).toEqual([]);
  });

  test("all run once it is trusted", async () => {
    using user = setUpProject();
    await user.bmo("trust");
    await FRONT_ENDS[name](user, true);
    expect(user.commandsRun()).toEqual(COMMANDS);
  });
});

test("nor do they run when no provider is set up", async () => {
  using user = setUpProject();
  writeTree(user.home, { ".config/bmo/bmo.toml": "" });
  expect(await user.run("-y")).toMatchObject({ code: 2 });
  await user.bmo("doctor");
  {
    await using editor = await connect(user);
    await expect(editor.open()).rejects.toThrow("provider");
  }
  using terminal = openTerminal(user);
  await terminal.see("Trust these settings?");
  terminal.type("\r");
  await terminal.see("Anthropic");
  expect(user.commandsRun()).toEqual([]);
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
