import { describe, expect, test } from "bun:test";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { binary, repository } from "../../scripts/binary.ts";
import { openRuntime } from "../../src/agent/runtime.ts";
import { FEATURES } from "../../src/app.ts";
import { createMask } from "../../src/core/mask.ts";
import { buildDataLayout, findLayoutRule } from "../../src/features/admin/uninstall/own-files.ts";
import { planUninstall } from "../../src/features/admin/uninstall/plan.ts";
import { emptyKeychain } from "../../src/features/admin/uninstall/uninstall.ts";
import { Vault } from "../../src/features/connect/mcp/oauth/vault.ts";
import { KeyStore } from "../../src/providers/credentials.ts";
import { bash, call, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { byTask, NEVER, spawn, WAIT } from "../support/family.ts";
import { lacks } from "../support/programs.ts";
import { scratch, writeTree } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";
import { gitIn } from "../support/tree.ts";

/** This user has a copy of bmo in a temporary home. Only that copy is ever asked to uninstall. */
function installed(script = [], setting = {}, at = "bin/bmo") {
  const user = setUp(script, setting);
  const copy = join(user.home, at);
  mkdirSync(dirname(copy), { recursive: true });
  copyFileSync(binary, copy);
  const startCopy = (args, env = user.env) =>
    Bun.spawn([copy, ...args], { cwd: user.cwd, env, stdin: "pipe", stdout: "pipe", stderr: "pipe" });
  const uninstall = (...args) => outcomeOf(startCopy(["uninstall", ...args]));
  return {
    ...user,
    copy,
    startCopy,
    uninstall,
    report: async (...args) => JSON.parse((await uninstall(...args, "--format", "json")).stdout),
    [Symbol.dispose]() {
      user.server.stop();
      rmSync(copy, { force: true });
    },
  };
}

/** This lists every path below a folder, and follows no link. */
function pathsIn(folder) {
  const below = (path) => (lstatSync(path).isDirectory() ? pathsIn(path) : []);
  return readdirSync(folder)
    .flatMap((name) => [join(folder, name), ...below(join(folder, name))])
    .sort();
}

const DATA_LAYOUT = buildDataLayout(FEATURES);
const filesIn = (folder) => pathsIn(folder).filter((path) => !lstatSync(path).isDirectory());
const missingFrom = (before) => before.filter((path) => !lstatSync(path, { throwIfNoEntry: false }));

function withRepository(user) {
  const git = gitIn(user);
  user.write({ tracked: "text\n" });
  git("init");
  git("add", ".");
  git("commit", "-m", "first");
  return git;
}

const BUSY = () =>
  byTask({
    "the task": [
      bash("seq 100000; git gc --quiet"),
      call("search", { pattern: "text" }),
      spawn("child", { worktree: true }),
      WAIT,
    ],
    child: [bash("echo more >> tracked")],
  });
const HOOK = '[[options.hooks.lifecycle.session_start]]\ncommand = "true"\n';

async function useEverything(user, data) {
  withRepository(user);
  user.write({ "bmo.toml": HOOK });
  const succeeds = async (outcome) => expect(await outcome).toMatchObject({ code: 0 });
  await succeeds(user.bmo("trust"));
  await succeeds(user.run("-y"));
  await succeeds(user.bmo("memory", "add", "The tests run with make"));
  await succeeds(user.bmo("incident"));
  for (const provider of ["openai", "fake"])
    await succeeds(outcomeOf(user.start(["auth", provider, "--file"], Buffer.from("dummy-key-12345"))));
  await new Vault(join(data, "keys", "mcp"), "server", createMask([])).update(async () => ({ tokens: {} }));
  using terminal = openTerminal(user);
  await terminal.send("hello");
  await terminal.see("Done.");
  await terminal.idle();
  terminal.child.kill("SIGKILL");
  await terminal.child.exited;
  for (const suffix of ["-wal", "-shm"]) rmSync(join(data, `bmo.db${suffix}`), { force: true });
  await Bun.write(join(data, "bmo.db"), "damaged ".repeat(1000));
  await succeeds(user.bmo("session", "recover"));
}

const LOOKALIKES = {
  "AGENTS.md": "mine",
  "skills/mine/SKILL.md": "mine",
  "commands/mine.md": "mine",
  "spill/notes.txt": "mine",
  "spill/staged-photos/cat.jpg": "mine",
  [`trust/${"a".repeat(64)}`]: "mine",
  "trust/will.pdf": "mine",
  "hooks/pre-commit": "mine",
  "keys/login.keychain": "mine",
  "keys/server.key": "-----BEGIN\nmine\n",
  "snapshots/monday.db": "mine",
  "worktrees/feature/file": "mine",
  "bmo.db.backup": "mine",
};

describe.skipIf(lacks("git"))("after much use", () => {
  test("nothing is left, and the dry run has named exactly what goes", async () => {
    using user = installed(BUSY());
    await useEverything(user, user.data);
    const before = pathsIn(user.home);
    const dry = await user.uninstall("--dry-run");
    expect(pathsIn(user.home)).toEqual(before);

    const { paths, left } = await user.report("--yes");
    expect(filesIn(user.home)).toEqual([]);
    expect(left).toEqual([]);
    expect(pathsIn(user.home).filter((path) => path.includes("/bmo/") || path.endsWith("/bmo"))).toEqual([]);
    expect(paths.toSorted()).toEqual(missingFrom(before));
    expect(dry.stdout).toBe(`Would delete ${paths.length} paths:\n${paths.map((path) => `  ${path}\n`).join("")}`);
  });

  test("a relocated folder loses every kind of thing that bmo keeps, and is then empty", async () => {
    const data = scratch();
    using user = installed(BUSY(), { env: { BMO_GLOBAL_DATA: data } });
    await useEverything(user, data);
    const unused = Object.keys(DATA_LAYOUT).filter(
      (key) => !readdirSync(data).some((name) => findLayoutRule({ [key]: {} }, name)),
    );
    expect(unused).toEqual([]);
    expect(await user.uninstall("--yes")).toMatchObject({ code: 0 });
    expect(pathsIn(data)).toEqual([]);
    expect(filesIn(user.home)).toEqual([]);
  });

  test("with the home folder as both config and data folder, the user's own files all stay", async () => {
    using user = installed(BUSY());
    Object.assign(user.env, { BMO_GLOBAL_DATA: user.home, BMO_GLOBAL_CONFIG: user.home });
    renameSync(join(user.home, ".config/bmo/bmo.toml"), join(user.home, "bmo.toml"));
    writeTree(user.home, LOOKALIKES);
    for (const name of Object.keys(LOOKALIKES)) utimesSync(join(user.home, name), 0, 0);
    await useEverything(user, user.home);
    const before = pathsIn(user.home);
    const dry = await user.report("--dry-run");
    await user.uninstall("--yes");
    const own = Object.keys(LOOKALIKES).map((name) => join(user.home, name));
    expect(filesIn(user.home)).toEqual(own.sort());
    expect(dry.paths.toSorted()).toEqual(missingFrom(before));
  });
});

test("whatever the source puts in the data folder is known to uninstall", () => {
  const sources = [...new Bun.Glob("src/**/*.ts").scanSync({ cwd: repository, absolute: true })];
  const names = sources.flatMap((file) => {
    const uses = readFileSync(file, "utf8").matchAll(
      /(?:join|resolve)\(\s*[\w.#]*(?:\bdata|[dD]ataFolder),\s*([^,)]+)/g,
    );
    return [...uses].map(([, name]) => ({ file, name: name.replaceAll('"', "") }));
  });
  expect(names.length).toBeGreaterThan(10);
  // A new name belongs in the dataFiles of its feature's manifest, and useEverything must create it.
  expect(names.filter(({ name }) => !findLayoutRule(DATA_LAYOUT, name))).toEqual([]);
});

test("another program's files under bmo's very names stay, and a doubtful key is named", async () => {
  const files = { "history.jsonl": '{"text":"x"}\n', "memory.db": "SQLite format 3", "last-sweep": "monday" };
  const data = scratch({ ...files, "keys/stripe.key": "dummy\n" });
  for (const file of filesIn(data)) chmodSync(file, 0o600);
  mkdirSync(join(data, "spill"));
  chmodSync(join(data, "spill"), 0o755);
  using user = installed([], { env: { BMO_GLOBAL_DATA: data } });
  const before = pathsIn(data);
  expect((await user.report("--yes")).left).toMatchObject([{ path: join(data, "keys/stripe.key") }]);
  expect(pathsIn(data)).toEqual(before);
});

test("--keep-data takes the executable and the cache, and another bmo goes on with the session", async () => {
  using user = installed([call("search", { pattern: "x" }), DONE, DONE]);
  const { session_id } = await user.run();
  const before = pathsIn(user.home);
  const { paths } = await user.report("--yes", "--keep-data");
  expect(paths.toSorted()).toEqual(before.filter((path) => path === user.copy || path.includes(".cache/bmo")));
  expect(missingFrom(before)).toEqual(paths.toSorted());
  expect(await user.run("-c")).toMatchObject({ code: 0, session_id });
});

test("--keep-data keeps a data folder that lies within the cache folder", async () => {
  using user = installed([DONE]);
  user.env.BMO_GLOBAL_DATA = join(user.home, ".cache/bmo/data");
  await user.run();
  await user.uninstall("--yes", "--keep-data");
  expect(readdirSync(join(user.home, ".cache/bmo"))).toEqual(["data"]);
  expect(readdirSync(user.env.BMO_GLOBAL_DATA)).toContain("bmo.db");
});

test("it follows no link out, and says what lies beyond", async () => {
  const outside = scratch({
    "bmo.toml": "",
    "bmo.db": "",
    "spill/ses_0123456789ab/out.log": "",
    "keys/openai.keychain": "",
  });
  const moved = scratch();
  using user = installed([], { env: { BMO_GLOBAL_DATA: moved } });
  rmSync(join(user.home, ".config/bmo"), { recursive: true });
  writeTree(user.home, { ".cache/bmo/rg": "", ".local/share/bmo/bmo.db": "" });
  for (const link of [".config/bmo", ".cache/bmo/models"]) symlinkSync(outside, join(user.home, link));
  symlinkSync(join(outside, "keys"), join(user.data, "keys"));
  symlinkSync(join(outside, "spill"), join(moved, "spill"));
  const before = pathsIn(outside);
  expect(await user.report("--yes")).toMatchObject({ left: [{ path: outside }], keychain_keys: [] });
  expect(pathsIn(outside)).toEqual(before);
  expect(filesIn(user.home)).toEqual([]);
});

test("without a terminal it refuses, and with a broken config it works and creates nothing", async () => {
  using user = installed([], { config: "[broken" });
  const before = pathsIn(user.home);
  expect(await user.uninstall()).toEqual({ code: 3, stdout: "", stderr: expect.stringContaining("Add --yes") });
  expect(await user.uninstall("--dry-run", "--yes")).toMatchObject({ code: 0, stderr: "" });
  expect(pathsIn(user.home)).toEqual(before);
  expect(await user.uninstall("--yes")).toMatchObject({ code: 0, stderr: "" });
  expect(pathsIn(user.home)).toEqual([join(user.home, ".config"), join(user.home, "bin")]);
});

test("at a terminal it names the user's own writing and asks, and deletes only what it showed", async () => {
  using user = installed();
  writeTree(user.home, { ".config/bmo/skills/mine/SKILL.md": "mine" });
  async function answer(key, meanwhile = () => {}) {
    using terminal = openTerminal(user, ["uninstall"], { program: [user.copy] });
    await terminal.see(`your own writing:\n  ${user.home}/.config/bmo/skills\n`);
    await terminal.see("Uninstall bmo?");
    meanwhile();
    terminal.type(key);
    return await terminal.child.exited;
  }
  expect(await answer("\r")).toBe(3);
  expect(filesIn(user.home)).toHaveLength(3);
  expect(await answer("y", () => writeTree(user.home, { ".cache/bmo/new": "" }))).toBe(1);
  expect(filesIn(user.home)).toHaveLength(4);
  expect(await answer("y")).toBe(0);
  expect(filesIn(user.home)).toEqual([]);
});

describe("while bmo is running it refuses, and after a kill it goes ahead", () => {
  async function refusesUntilKilled(user, child, sign) {
    try {
      const before = filesIn(user.home);
      expect(await user.uninstall("--yes")).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(sign) });
      expect((await user.uninstall("--dry-run")).stdout).toContain(sign);
      expect(missingFrom(before)).toEqual([]);
    } finally {
      child.kill("SIGKILL");
      await child.exited;
    }
    expect(await user.uninstall("--yes")).toMatchObject({ code: 0 });
  }

  const ping = async (child) => {
    child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
    await child.stdout.getReader().read();
    return child;
  };

  test("an idle REPL of another executable", async () => {
    using user = installed();
    using terminal = openTerminal(user);
    await terminal.idle();
    await refusesUntilKilled(user, terminal.child, `${user.data} is in use`);
  });

  test("a run", async () => {
    using user = installed([NEVER]);
    const child = user.start(["run", "wait"]);
    await until(() => user.server.requests.length > 0);
    await refusesUntilKilled(user, child, `${user.data} is in use`);
  });

  test("a server that shares only the cache folder", async () => {
    using user = installed();
    user.env.BMO_GLOBAL_DATA = scratch();
    const child = await ping(user.start(["serve-mcp"], "pipe"));
    delete user.env.BMO_GLOBAL_DATA;
    await refusesUntilKilled(user, child, ".cache/bmo is in use");
  });

  test("the same executable, with other folders", async () => {
    using user = installed();
    const child = await ping(user.startCopy(["serve-mcp"], { HOME: scratch() }));
    await refusesUntilKilled(user, child, `process ${child.pid} runs ${user.copy}`);
  });
});

test("an npm install is left to npm", async () => {
  using user = installed([], {}, "lib/node_modules/bmo/dist/bmo");
  expect((await user.uninstall("--yes")).stdout).toContain("npm uninstall -g bmo");
  expect(filesIn(user.home)).toEqual([user.copy]);
});

test("what npm's launcher compiled into the cache goes with the cache", async () => {
  using user = installed([], {}, ".cache/bmo/node_modules/1-2/bmo");
  expect((await user.uninstall("--yes")).stdout).toContain("npm uninstall -g bmo");
  expect(filesIn(user.home)).toEqual([]);
});

test("run from source, Bun is not on the list", () => {
  const home = scratch({ ".cache/bmo/rg": "" });
  const found = planUninstall(openRuntime(FEATURES, { folder: home, env: { HOME: home } }), false);
  expect(found).toMatchObject({
    toDelete: [join(home, ".cache/bmo")],
    executable: undefined,
    left: [{ path: repository }],
  });
});

test("an executable inside the data folder goes with it", async () => {
  using user = installed([], {}, ".local/share/bmo/bin/bmo");
  expect(await user.uninstall("--yes")).toMatchObject({ code: 0 });
  expect(existsSync(user.data)).toBe(false);
});

test("Zed's settings are not touched, but named", async () => {
  using user = installed();
  await user.startCopy(["zed", "configure"]).exited;
  const file = join(user.home, ".config/zed/settings.json");
  const before = readFileSync(file, "utf8");
  expect((await user.report("--yes")).left).toMatchObject([{ path: file }]);
  expect(readFileSync(file, "utf8")).toBe(before);
});

test.skipIf(lacks("git"))(
  "a worktree that may hold work stays usable, and a half-made one is unregistered",
  async () => {
    const apart = (task) => spawn(task, { worktree: true });
    const keeping = () => [bash("git init -q inner; echo work > inner/file")];
    using user = installed(byTask({ "the task": [apart("a"), apart("b"), WAIT], a: keeping(), b: keeping() }));
    const git = withRepository(user);
    await user.run("-y");
    const [kept, halfMade] = readdirSync(join(user.data, "worktrees")).map((id) => join(user.data, "worktrees", id));
    rmSync(join(halfMade, "origin.json"));

    const [{ path }] = (await user.report("--yes")).left;
    expect(filesIn(user.home).filter((file) => !file.startsWith(kept))).toEqual([]);
    expect(readFileSync(join(path, "inner/file"), "utf8")).toBe("work\n");
    expect(git("worktree", "list", "--porcelain").match(/(?<=^worktree ).*|prunable/gm)).toEqual([user.cwd, path]);
  },
);

test("keys leave the keychain, and a locked one stops the uninstall with their markers intact", async () => {
  const home = scratch();
  const held = new Map([["another program's", "x"]]);
  const keychain = {
    set: async ({ name, value }) => held.set(name, value),
    delete: async ({ name }) => held.delete(name),
  };
  await new KeyStore(join(home, ".local/share/bmo"), keychain).save("my provider", "dummy", "keychain");
  const markersWith = (keepsData) =>
    planUninstall(openRuntime(FEATURES, { folder: home, env: { HOME: home } }), keepsData).keychainMarkers;
  expect(markersWith(true)).toEqual([]);

  const locked = { delete: () => Promise.reject(new Error("locked")) };
  await expect(emptyKeychain(markersWith(false), locked)).rejects.toThrow("bmo is still installed");
  await emptyKeychain(markersWith(false), keychain);
  expect([...held.keys()]).toEqual(["another program's"]);
});
