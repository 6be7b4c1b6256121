// These tests install from the real registry into scratch prefixes. Run them with `npm run test:release`.
import { beforeAll, describe, expect, test } from "bun:test";
import { cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../../scripts/binary.ts";
import { bash, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";
import { expectMainJob, outputOf, startWith } from "./smoke.ts";

const INSTALL_MS = 600_000;

async function tarball() {
  const folder = scratch();
  await outputOf(["npm", "pack", "--pack-destination", folder], repository);
  return join(folder, readdirSync(folder)[0]);
}

/** The URL names a new repository of the files as they stand, committed or not. */
async function gitUrl() {
  const folder = scratch();
  const listed = await outputOf(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], repository);
  for (const file of listed.split("\0").filter((file) => file && existsSync(join(repository, file)))) {
    cpSync(join(repository, file), join(folder, file));
  }
  const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], ["commit", "-m", "bmo"]]) await outputOf([...git, ...args], folder);
  return `git+file://${folder}`;
}

const MARK = 'require("fs").writeFileSync(process.env.HOME + "/marker", "")';
const UNTRUSTED = {
  ".env": "FROM_DOTENV=1\nBUN_OPTIONS=--preload=./mark.js\n",
  "bunfig.toml": 'preload = ["./mark.js"]',
  "tsconfig.json": JSON.stringify({ compilerOptions: { baseUrl: ".", paths: { "*": ["./mark.js"] } } }),
  "package.json": JSON.stringify({ name: "valibot", exports: "./mark.js", scripts: { build: "node mark.js" } }),
  "node_modules/valibot/index.js": MARK,
  "node_modules/supports-color/index.js": MARK,
  "scripts/compile.ts": MARK,
  "src/main.ts": MARK,
  "mark.js": MARK,
};

describe.each([
  ["a packed tarball", tarball],
  ["a git URL", gitUrl],
])("npm install --global from %s", (_, source) => {
  const prefix = scratch();
  const program = [join(prefix, "bin/bmo")];
  const installed = join(prefix, "lib/node_modules/bmo");

  beforeAll(async () => {
    await outputOf(["npm", "install", "--global", "--prefix", prefix, "--no-audit", await source()], scratch());
  }, INSTALL_MS);

  // These two come first, because only a first start compiles.
  test.skipIf(lacks("bwrap"))("works for a user who cannot write to the prefix", async () => {
    using user = setUp();
    const readOnly = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", prefix, prefix, ...program];
    const start = () => outcomeOf(startWith(readOnly, user, ["shell", "-c", "echo $BASH"]));
    const { stdout } = await start();
    expect(stdout).toStartWith(join(user.home, ".cache/bmo/node_modules/"));
    expect(await start()).toEqual({ code: 0, stdout, stderr: "" });
  });

  test("runs nothing from an untrusted folder, at its first start or later", async () => {
    const steps = [bash('echo "[$FROM_DOTENV]"'), DONE];
    using user = setUp([...steps, ...steps], { files: UNTRUSTED });
    for (const stderr of [expect.stringContaining("compiling"), expect.not.stringContaining("compiling")]) {
      expect(await outcomeOf(startWith(program, user, ["run", "go", "-y"]))).toEqual({
        code: 0,
        stdout: "Done.\n",
        stderr,
      });
      expect(user.results()).toEqual(["[]\n[Exit code 0.]"]);
    }
    expect(existsSync(join(user.home, "marker"))).toBe(false);
  });

  test("does the main job", () => expectMainJob(program));

  test("bmo uninstall leaves it to npm", async () => {
    using user = setUp();
    const outcome = await outcomeOf(startWith(program, user, ["uninstall", "--yes"]));
    expect(outcome).toMatchObject({ code: 0, stdout: expect.stringContaining("npm uninstall -g bmo") });
    expect(existsSync(join(installed, "dist/bmo"))).toBe(true);
  });

  test("passes on arguments and exit codes", async () => {
    using user = setUp();
    const outcome = await outcomeOf(startWith(program, user, ["shell", "-c", "echo 'a  *'; exit 7"]));
    expect(outcome).toMatchObject({ code: 7, stdout: "a  *\n" });
  });

  test.each(["SIGINT", "SIGTERM", "SIGHUP"])("%s interrupts a run", async (signal) => {
    using user = setUp([bash("touch begun; sleep 600")]);
    const child = startWith(program, user, ["run", "wait", "-y", "--format", "json"]);
    await until(() => existsSync(user.path("begun")));
    child.kill(signal);
    const { code, stdout } = await outcomeOf(child);
    expect(code).toBe(130);
    expect(JSON.parse(stdout).status).toBe("interrupted");
  });

  test("opens the REPL on a terminal", async () => {
    using user = setUp([DONE]);
    using terminal = openTerminal(user, [], { program });
    await terminal.send("hello");
    await terminal.see("Done.");
  });

  test("npm uninstall leaves nothing behind", async () => {
    await outputOf(["npm", "uninstall", "--global", "--prefix", prefix, "bmo"], scratch());
    expect([installed, ...program].filter((path) => existsSync(path))).toEqual([]);
  });
});
