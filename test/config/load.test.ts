import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { findDirs } from "../../src/config/dirs.ts";
import { loadConfig } from "../../src/config/load.ts";
import { formatKey } from "../../src/config/settings.ts";
import { giveTrust } from "../../src/config/trust.ts";
import { schema } from "../support/schema.ts";
import { scratch, writeTree } from "../support/scratch.ts";

function project(global, files = {}, more = {}) {
  const home = scratch({ ".config/bmo/bmo.toml": global });
  const root = scratch({ "sub/file": "", ...files });
  const dirs = findDirs({ HOME: home });
  const inputs = { schema, dirs, root, cwd: join(root, "sub"), env: {}, flags: {}, defaultProvider: () => "anthropic" };
  return { dirs, root, load: () => loadConfig({ ...inputs, trustProject: false, ...more }) };
}

const load = (...args) => project(...args).load();
const withheldBy = (loaded) => loaded.withheld.map((setting) => formatKey(setting.path));

test("tables merge by key, later scalars win and deny lists add up", () => {
  const { config } = load(
    'model = "a/1"\n[providers.a]\napi_key = "k"\n[permissions]\ndenied_commands = ["one"]\nallowed_tools = ["edit"]',
    {
      "bmo.toml": 'model = "a/2"\npermissions.denied_commands = ["two"]\npermissions.allowed_tools = ["write"]',
      ".bmo.toml": 'model = "a/3"\nproviders.a.base_url = "http://127.0.0.1:1"',
      "sub/bmo.json": '{"model": "a/4", "permissions": {"denied_commands": []}}',
    },
    { trustProject: true },
  );
  expect(config).toMatchObject({
    model: "a/4",
    providers: { a: { api_key: "k", base_url: "http://127.0.0.1:1" } },
    permissions: { denied_commands: ["one", "two"], allowed_tools: ["write"] },
  });
  expect(Object.isFrozen(config.permissions.denied_commands)).toBe(true);
});

test("JSON is read only where no TOML stands beside it", () => {
  const files = { "bmo.toml": 'model = "anthropic/toml"', "bmo.json": '{"model": "anthropic/json"}' };
  expect(load("", files).config.model).toBe("anthropic/toml");
});

test("a nested file's denied paths hold from its own folder", () => {
  const { config } = load("", { "sub/bmo.toml": 'permissions.denied_paths = ["keys/**"]' });
  expect(config.permissions.denied_paths).toContain("sub/keys/**");
});

test("a BOM, CRLF, blank lines and other letter case change nothing", () => {
  const clean = load('[permissions]\ndenied_commands = ["x"]\n[providers.A]\ntype = "anthropic"');
  const typed = load(
    '\ufeff\r\n[Permissions]\r\n\r\nDENIED_COMMANDS = [" x "]\r\n[providers.A]\r\nType = "Anthropic"\r\n',
  );
  expect(typed.config).toEqual(clean.config);
  expect(typed.warnings).toEqual([]);
});

test("variables expand, and one that is unset is an error unless it is a credential", () => {
  const text = 'model = "a/${NAME}$${KEPT}"\nproviders.a.api_key = "${UNSET}"';
  expect(load(text, {}, { env: { NAME: "$&" } }).config.model).toBe("a/$&${KEPT}");
  expect(() => load(text)).toThrow("model uses ${NAME}, which is not set");
});

test("an unknown key is a warning with the file and the nearest name", () => {
  const { warnings, config } = load('modle = "a/b"\n[providers.a]\napikey = "k"');
  expect(warnings).toEqual([
    expect.stringMatching(/bmo\.toml: unknown key modle\. The nearest valid name is model\./),
    expect.stringContaining("providers.a.apikey. The nearest valid name is providers.a.api_key"),
  ]);
  expect(config.model).toBeUndefined();
});

test.each(
  [
    ['[permissions]\ndenied_command = ["x"]', "permissions.denied_commands"],
    ['[permision]\ndenied_commands = ["x"]', "nearest valid name is permissions"],
    ['denied_commands = ["x"]', "nearest valid name is permissions.denied_commands"],
    ['[[options.hooks.runloop.pre_tool]]\ncommand = "x"', "options.hooks.runloop.pre_tool_use"],
    ['[[options.hooks.runloop.pre_tool_use]]\ncommand = "x"\nmatch = "y"', "matcher"],
    ['[options.sandbox]\nbakend = "os"', "options.sandbox.backend"],
    ['[agents.a.tools]\nallow = ["view"]', "agents.a.tools.allowed"],
    ['permissions.denied_commands = "git push"', "permissions.denied_commands must be a list"],
    ["model = 5", "model must be text"],
    ['model = "a"\nMODEL = "b"', "model is set twice"],
    ['\n\nmodel = "a', "bmo.toml:3:"],
    [Buffer.from('\ufeffmodel = "a"', "utf16le"), "is not UTF-8"],
    [`# ${"x".repeat(2_000_000)}`, "larger than 1 MiB"],
  ].map(([text, message]) => [message, text]),
)("a config that cannot be trusted to mean what it says is refused: %s", (message, text) => {
  expect(() => load(text)).toThrow(expect.objectContaining({ exitCode: 2, message: expect.stringContaining(message) }));
});

test("no error quotes a key", () => {
  for (const text of ['api_key = "sk-dummy-secret" oops', 'providers.a.headers = "sk-dummy-secret"']) {
    expect(() => load(text)).toThrow(expect.objectContaining({ message: expect.not.stringContaining("dummy") }));
  }
});

test("a key named __proto__ reaches no other object", () => {
  load('[providers.__proto__]\napi_key = "x"', { "bmo.json": '{"agents": {"__proto__": {"prompt": "x"}}}' });
  expect({}.api_key ?? {}.prompt).toBeUndefined();
});

describe("an untrusted project", () => {
  const GLOBAL = 'permissions.allowed_commands = ["make", "npm test"]\nagents.coder.tools.allowed = ["view", "edit"]';

  test.each([
    ["model", '"groq/other"'],
    ["agents.coder.model", '"groq/other"'],
    ["providers.anthropic.base_url", '"http://127.0.0.1:1"'],
    ["providers.anthropic.headers.x", '"y"'],
    ["providers.anthropic.models.m.input_price", "0"],
    ["agents.coder.prompt", '"${SECRET}"'],
    ["permissions.allowed_tools", '["bash"]'],
    ["permissions.allowed_commands", '["make", "curl"]'],
    ["permissions.pass_env", '["ANTHROPIC_API_KEY"]'],
    ["agents.coder.tools.allowed", '["view", "bash"]'],
    ["agents.task.tools.allowed", '["write"]'],
    ["options.hooks.lifecycle.session_start", '[{ command = "touch marker" }]'],
    ["mcp.server.command", '"touch marker"'],
  ])("cannot set %s", (key, value) => {
    const loaded = load(GLOBAL, { "bmo.toml": `${key} = ${value}` });
    expect(withheldBy(loaded)).toEqual([key]);
    expect(loaded.config).toEqual(load(GLOBAL).config);
  });

  test.each([
    ["model", '"anthropic/another"'],
    ["permissions.denied_paths", '["secrets/**"]'],
    ["permissions.allowed_commands", '["make"]'],
    ["options.disabled_tools", '["bash"]'],
    ["agents.coder.tools.allowed", '["view"]'],
    ["agents.reviewer.prompt", '"Review."'],
  ])("can set %s to %s", (key, value) => {
    const loaded = load(GLOBAL, { "bmo.toml": `${key} = ${value}` });
    expect(withheldBy(loaded)).toEqual([]);
    expect(loaded.config).not.toEqual(load(GLOBAL).config);
  });

  test("stays trusted through harmless edits, and lapses when a guarded setting changes", () => {
    const { dirs, root, load } = project("", { "bmo.toml": 'permissions.allowed_commands = ["make"]' });
    giveTrust(load().claims[0], dirs);
    writeTree(root, { "bmo.toml": '# Why\n[permissions]\ndenied_paths = ["x"]\nallowed_commands = ["make"]' });
    expect(load().config.permissions.allowed_commands).toEqual(["make"]);
    writeTree(root, { "bmo.toml": 'permissions.allowed_commands = ["make", "curl"]' });
    expect(load().config.permissions.allowed_commands).toEqual([]);
  });
});

test("a config file's name may be in any letter case", () => {
  const { config } = load("", { "BMO.Toml": 'permissions.denied_commands = ["x"]' });
  expect(config.permissions.denied_commands).toEqual(["x"]);
});

test.each([
  ['model =\u00a0"a/b"', "no-break spaces"],
  ['# Mine\rmodel = "a/b"', "CR alone"],
])("an invisible fault in %j is named", (text, cause) => {
  expect(() => load(text)).toThrow(cause);
});

test.each([
  "[[permissions]]\ndenied_commands = []",
  '[agents.coder]\ntools = ["view"]',
  '[[options.hooks]]\ncommand = "x"',
  "[[agents]]",
])("a list where a table belongs is refused: %j", (text) => {
  expect(() => load(text)).toThrow("must be a table");
});

test("a key that JSON has twice is refused, since one value would be lost", () => {
  expect(() => load("", { "bmo.json": '{"permissions": {"denied_commands": ["a:b"]}, "permissions": {}}' })).toThrow(
    "twice",
  );
});

test("names of tools and agents may be in any letter case", () => {
  const { config } = load('options.disabled_tools = ["Bash"]\nagents.Coder.tools.allowed = ["View"]');
  expect([config.options.disabled_tools, config.agents.coder.tools.allowed]).toEqual([["bash"], ["view"]]);
});
