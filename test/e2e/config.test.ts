import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { version } from "../../package.json";
import { bash, DONE, setUp } from "../support/bmo.ts";
import { writeTree } from "../support/scratch.ts";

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
