import { Database } from "bun:sqlite";
import { describe, expect, test } from "bun:test";
import { existsSync, linkSync, readFileSync, renameSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { binary } from "../../scripts/binary.ts";
import { bash, call, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { lacks } from "../support/programs.ts";
import { writeTree } from "../support/scratch.ts";
import { gitIn, treeOf } from "../support/tree.ts";

const KILLS = Number(process.env.BMO_CRASH_KILLS ?? 16);
const body = (word) => `${word}\n${"a line of filler\n".repeat(4000)}`;
const edit = (file_path) => call("edit", { file_path, old_string: "old", new_string: "new" });

const FILES = { a: body("old"), b: body("old"), c: body("old"), linked: body("old"), gone: body("old") };
const STEPS = [
  edit("a"),
  bash("sed s/old/new/ b > .b; mv .b b; rm gone"),
  call("write", { file_path: "deep/made", content: body("new") }),
  edit("linked"),
  call("apply_patch", { input: "*** Begin Patch\n*** Update File: c\n*** Move to: d\n-old\n+new\n*** End Patch" }),
];

test(`after kill -9 at any of ${KILLS} moments, files are whole, the session resumes and undo is exact`, async () => {
  const moment = fc.record({ step: fc.nat(STEPS.length - 1), microseconds: fc.noBias(fc.nat(1000)) });
  const property = fc.asyncProperty(moment, async ({ step, microseconds }) => {
    const { promise: reached, resolve } = Promise.withResolvers();
    const script = ({ results, userTexts }) => {
      if (results.length === step) resolve();
      return userTexts.includes("resume") ? DONE : (STEPS[results.length] ?? { text: "On and on.", fault: "stall" });
    };
    using user = setUp(script, { files: FILES });
    linkSync(user.path("linked"), user.path("twin"));
    const before = treeOf(user.cwd);

    const child = user.start(["run", "-y", "edit"]);
    await reached;
    // A command takes some ten times as long as an edit.
    await Bun.sleep((microseconds / 1000) * (step === 1 ? 120 : 15));
    child.kill("SIGKILL");
    await child.exited;

    for (const name of ["a", "b", "c", "d", "deep/made"].filter((each) => existsSync(user.path(each)))) {
      expect([body("old"), body("new")]).toContain(user.read(name));
    }
    using database = new Database(join(user.data, "bmo.db"));
    expect(database.query("PRAGMA integrity_check").values()).toEqual([["ok"]]);
    expect(await user.bmo("run", "-c", "resume")).toMatchObject({ code: 0 });
    expect([body("old"), body("new")]).toContain(user.read("twin"));
    await user.bmo("undo");
    expect(treeOf(user.cwd)).toEqual(before);
  });
  await fc.assert(property, { seed: 11, numRuns: KILLS, endOnFailure: true });
}, 900_000);

test.skipIf(lacks("git"))(
  "a kill in the middle of a command leaves git alone, and undo covers what it had done",
  async () => {
    using user = setUp([bash("echo 'echo 1 > f; echo 1 > sub/f; touch ready; sleep 600' | sh")], {
      files: { f: "0", "sub/f": "0" },
    });
    const git = gitIn(user);
    git("-C", "sub", "init");
    git("-C", "sub", "add", ".");
    git("-C", "sub", "commit", "-m", "first");
    git("init");
    git("submodule", "add", "./sub", "sub");
    git("add", "f");
    const before = treeOf(user.cwd);

    const child = user.start(["run", "-y", "go"]);
    await until(() => existsSync(user.path("ready")));
    child.kill("SIGKILL");
    await child.exited;
    expect((await user.bmo("session", "resume")).stdout).toMatch(/cut off.*3 changes/s);
    await user.bmo("undo");
    expect(treeOf(user.cwd)).toEqual(before);
  },
);

test("a file that matches neither side of a ticket blocks writes until it is reconciled", async () => {
  const attempts = [
    edit("b"),
    bash("touch m"),
    call("contract_waive_obligation", { id: "x", reason: "y" }),
    edit("b"),
    DONE,
  ];
  using user = setUp([edit("a"), ...attempts, edit("b"), DONE], { files: { a: "old", b: "old" } });
  await user.bmo("trust", "--revoke");
  using database = new Database(join(user.data, "bmo.db"));
  const afterReservation = "NEW.type IN ('tickets.settled', 'call.finished')";
  database.run(
    `CREATE TRIGGER fault BEFORE INSERT ON events WHEN ${afterReservation} BEGIN SELECT RAISE(ABORT, 'full'); END`,
  );
  expect(await user.run("-y")).toMatchObject({ code: 1, error: expect.stringMatching(/^persist mutation aftercare/) });
  database.run("DROP TRIGGER fault");
  user.write({ a: "neither" });

  expect(await user.run("-c", "-y")).toMatchObject({ code: 3 });
  const blocked = expect.stringMatching(
    /^change contract mutation admission: effect observation requires reconciliation/,
  );
  expect(user.results().slice(1)).toEqual([blocked, blocked, expect.any(String), blocked]);
  expect(await user.bmo("session", "resume")).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/\+new.*\+neither/s),
  });
  expect(await user.bmo("session", "resume", "--reconcile")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("+neither"),
  });
  expect(await user.run("-c", "-y")).toMatchObject({ code: 0 });
  expect(user.read("a")).toBe("neither");
  expect(user.read("b")).toBe("new");
});

describe.skipIf(lacks("bwrap"))("when the data folder cannot be written, no write gets through unrecorded", () => {
  const within = (user, mounts) =>
    outcomeOf(
      Bun.spawn(["bwrap", "--dev-bind", "/", "/", ...mounts, binary, "run", "-y", "go"], {
        cwd: user.cwd,
        env: user.env,
        stdio: ["ignore", "pipe", "pipe"],
      }),
    );

  test("on a full disk", async () => {
    const files = { a: `old${"x".repeat(3_000_000)}` };
    using user = setUp([edit("a"), bash("echo 'echo > a' | sh"), DONE], { files });
    await within(user, ["--size", "1000000", "--tmpfs", user.data]);
    const failed = expect.stringMatching(/^change contract snapshot write failed: .*full/);
    expect(user.results()).toEqual([failed, failed]);
    expect(user.read("a")).toBe(files.a);
  });

  test("when it is read-only", async () => {
    using user = setUp([DONE, edit("a")], { files: { a: "old" } });
    await user.run();
    const outcome = await within(user, ["--ro-bind", user.data, user.data]);
    expect(outcome).toMatchObject({ code: 1, stderr: expect.stringContaining("Check its permissions") });
    expect(user.read("a")).toBe("old");
    expect(user.server.requests).toHaveLength(1);
  });
});

test("a damaged page is explained, the file is kept, and what can be read is recovered", async () => {
  using user = setUp(({ results, userTexts }) =>
    userTexts[0] === "long" && results.length < 40 ? bash(`echo ${results.length}`) : DONE,
  );
  const { session_id } = await user.run();
  await user.bmo("run", "long");
  const file = join(user.data, "bmo.db");
  const bytes = readFileSync(file);
  const page = bytes.indexOf("echo 30") & ~4095;
  writeFileSync(file, bytes.fill(0xff, page, page + 4096));

  expect(await user.run("-c")).toMatchObject({ code: 1, error: expect.stringContaining("bmo session recover") });
  const recovered = await user.json("session", "recover");
  expect(Bun.SHA256.hash(readFileSync(recovered.kept_as), "hex"), "the kept file").toBe(Bun.SHA256.hash(bytes, "hex"));
  expect(recovered.sessions).toBe(2);
  expect(await user.run("-c")).toMatchObject({ code: 0 });
  expect(logged(user, "call.finished").length).toBeGreaterThanOrEqual(40);
  expect(await user.run("--session", session_id)).toMatchObject({ code: 0 });
  expect((await user.bmo("session", "recover")).stdout).toContain("not damaged");
});

test("what the user makes or moves in after a crash is not the command's", async () => {
  using user = setUp([bash("echo 1 > f; mkdir ready; sleep 600")], { files: { f: "0" } });
  writeTree(user.home, { "thesis/chapter": "mine" });
  const child = user.start(["run", "-y", "go"]);
  await until(() => existsSync(user.path("ready")));
  child.kill("SIGKILL");
  await child.exited;
  // For a second after bmo's death, a change may still be its command's. Only the clock ends that second.
  await Bun.sleep(1300);
  renameSync(join(user.home, "thesis"), user.path("thesis"));
  await user.bmo("run", "a later session");

  await user.bmo("undo");
  expect(user.read("f")).toBe("0");
  expect(user.read("thesis/chapter")).toBe("mine");
  expect(existsSync(user.path("ready"))).toBe(false);
});

test.skipIf(lacks("git"))("a kill in the middle of a snapshot leaves every .git, index and ref as it was", async () => {
  const files = Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`sub/${index}`, `${index}`]));
  using user = setUp([bash("mkdir -p sub; sleep 600"), DONE], { files: { ...files, f: "0" } });
  const git = gitIn(user);
  for (const args of [["init"], ["add", "1"], ["commit", "-m", "first"]]) git("-C", "sub", ...args);
  for (const args of [["init"], ["submodule", "add", "./sub", "sub"], ["add", "f"]]) git(...args);
  const before = treeOf(user.cwd);

  const child = user.start(["run", "-y", "go"]);
  await until(() => existsSync(join(user.data, "snapshots")));
  child.kill("SIGKILL");
  await child.exited;
  expect(await user.run("-c")).toMatchObject({ code: 0 });
  expect(treeOf(user.cwd)).toEqual(before);
});

test("a session with a long text is recovered whole", async () => {
  using user = setUp(() => DONE);
  await user.bmo("run", "long ".repeat(20_000));
  const file = join(user.data, "bmo.db");
  writeFileSync(file, readFileSync(file).fill(1, 4096, 8192));
  expect(await user.bmo("session", "recover")).toMatchObject({ code: 0, stderr: "" });
  expect((await user.bmo("session", "export")).stdout).toContain("long long");
});

test("a database that was cut short is recovered too", async () => {
  using user = setUp(() => DONE);
  for (let count = 0; count < 6; count++) await user.run();
  const file = join(user.data, "bmo.db");
  truncateSync(file, statSync(file).size - 4096);
  expect((await user.json("session", "recover")).sessions).toBe(6);
});
