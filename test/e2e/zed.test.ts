import { expect, test } from "bun:test";
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { call, DONE, setUp } from "../support/bmo.ts";
import { writeTree } from "../support/scratch.ts";

const SETTINGS = ".config/zed/settings.json";
const command = () => realpathSync(binary);

function zedUser(settings, ...setting) {
  const user = setUp(...setting);
  if (settings !== undefined) writeTree(user.home, { [SETTINGS]: settings });
  const file = join(user.home, SETTINGS);
  return {
    ...user,
    file,
    settings: () => readFileSync(file, "utf8"),
    status: () => user.json("config", "show-zed"),
  };
}

test("missing settings are created as print-config prints them, and the status follows", async () => {
  using user = zedUser(undefined);
  expect(await user.status()).toMatchObject({ configured: false, agent_server: { state: "missing" } });
  expect((await user.bmo("config", "show-zed")).stdout).toContain("bmo zed configure");

  expect(await user.bmo("zed", "configure")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`Created ${user.file}`),
  });
  expect(JSON.parse(user.settings())).toEqual({
    agent_servers: { BMO: { type: "custom", command: command(), args: ["acp"], env: {} } },
    context_servers: { bmo: { command: command(), args: ["serve-mcp"], env: {} } },
  });
  expect(JSON.parse((await user.bmo("zed", "print-config")).stdout)).toEqual(JSON.parse(user.settings()));
  expect(await user.status()).toEqual({
    source: "config",
    configured: true,
    settings_file: user.file,
    settings_fault: null,
    agent_server: { state: "ready", command: command() },
    context_server: { state: "ready", command: command() },
    edits: "disk",
    editor: null,
  });
});

test("a linked file keeps its link, mode, BOM, CRLF, tabs and comments, and a second time changes nothing", async () => {
  using user = zedUser(undefined);
  const head = '\ufeff// Mine\r\n{\r\n\t"theme": "Ayu", // dark\r\n';
  writeTree(user.home, { "dotfiles/zed.json": `${head}}\r\n` });
  const target = join(user.home, "dotfiles/zed.json");
  chmodSync(target, 0o640);
  mkdirSync(dirname(user.file), { recursive: true });
  symlinkSync("../../dotfiles/zed.json", user.file);

  expect((await user.bmo("zed", "configure")).stdout).toContain("Updated");
  expect(user.settings()).toStartWith(`${head}\t"agent_servers": {\r\n\t\t"BMO": {\r\n`);
  expect(user.settings()).toEndWith("\t},\r\n}\r\n");
  expect(user.settings()).not.toMatch(/[^\r]\n/);
  expect(readlinkSync(user.file)).toBe("../../dotfiles/zed.json");
  expect(readdirSync(dirname(target))).toEqual(["zed.json"]);
  const { mode, mtimeMs } = statSync(target);
  expect(mode & 0o777).toBe(0o640);

  expect((await user.bmo("zed", "configure")).stdout).toContain("Nothing was changed");
  expect(statSync(target).mtimeMs).toBe(mtimeMs);
  expect(await user.status()).toMatchObject({ configured: true });
});

test.each([
  ['{\n  "a": 1\n  "b": 2\n}', "line 3, column 3: comma expected"],
  ["[]", "line 1, column 1: the settings must be an object"],
  ['{\n"context_servers": []}', "line 2, column 20: context_servers must be an object"],
])("settings that are %j are left alone, with the reason", async (settings, reason) => {
  using user = zedUser(settings);
  expect(await user.bmo("zed", "configure")).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
  expect(user.settings()).toBe(settings);
  expect(await user.status()).toMatchObject({ configured: false, settings_fault: reason });
});

test("an entry behind a wrapper is kept, and the user is told", async () => {
  const wrapped = { command: "/usr/bin/env", args: ["FOO=1", "bmo", "acp"] };
  using user = zedUser(JSON.stringify({ agent_servers: { BMO: wrapped } }));
  for (const outcome of ["Updated", "Nothing was changed"]) {
    const { stdout } = await user.bmo("zed", "configure");
    expect(stdout).toContain(outcome);
    expect(stdout).toContain("agent_servers.BMO was left alone: it starts /usr/bin/env");
  }
  expect(JSON.parse(user.settings()).agent_servers.BMO).toEqual(wrapped);
});

test("--settings names another file, and a broken bmo config is no obstacle", async () => {
  using user = zedUser(undefined, [], { config: "[broken" });
  expect((await user.bmo("zed", "configure", "--settings", "zed.json")).code).toBe(0);
  expect(JSON.parse(user.read("zed.json")).agent_servers.BMO.command).toBe(command());
});

test("the model gets the same status, which says what is wrong with an entry but not what is in its env", async () => {
  const settings = JSON.stringify({
    agent_servers: { BMO: { command: "/gone/bmo", args: ["acp"], env: { KEY: "PRIVATE" } } },
    context_servers: { bmo: { command: binary, args: ["serve"] } },
  });
  using user = zedUser(settings, [call("get_zed_status", {}), DONE], {
    config: '\n[options]\nsandbox_mode = "staged"',
  });
  const status = await user.status();
  expect(status).toMatchObject({
    configured: false,
    agent_server: { state: "no_executable", command: "/gone/bmo" },
    context_server: { state: "wrong_arguments" },
    edits: "staged",
  });
  await user.run();
  expect(JSON.parse(user.results()[0])).toEqual(status);
  expect(user.results()[0]).not.toContain("PRIVATE");
});
