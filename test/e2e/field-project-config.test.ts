import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "../support/acp.ts";
import { call, DONE, setUp } from "../support/bmo.ts";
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

test("saving the global config keeps a key's placeholder, and never writes its value", async () => {
  const key = "sk-expanded-0123456789";
  const original = '[providers.groq]\napi_key = "${K}"\n';
  using user = setUp([DONE], { env: { K: key }, server: { key: null } });
  writeTree(user.home, { ".config/bmo/bmo.toml": original });
  const connected = await user.bmo("config", "connect", "local", "--address", `${user.server.url}/v1`, "--model", "m");
  expect(connected).toMatchObject({ code: 0 });

  const saved = readFileSync(join(user.home, ".config/bmo/bmo.toml"), "utf8");
  expect(saved).toContain(user.server.url);
  expect(saved).toContain(original);
  const stored = [...new Bun.Glob("**").scanSync({ cwd: user.home, dot: true, absolute: true })];
  expect(stored.filter((file) => readFileSync(file).includes(key))).toEqual([]);
});
