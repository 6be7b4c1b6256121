// These tests undo when clocks are wrong, folders are renamed, processes stall, events are lost and the user interrupts.
import { Database } from "bun:sqlite";
import { afterEach, expect, setSystemTime, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { bash, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { openSession } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";
import { treeOf } from "../support/tree.ts";
import { edit, gate, opaque, undo } from "../support/undo.ts";

const manyFiles = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`many/${n % 20}/${n}`, `${n}`]));

afterEach(() => setSystemTime());

test("after the clock is set back, undo and -c still take the later prompt", async () => {
  using user = setUp([edit("a", "0", "1"), DONE, edit("b", "0", "1"), DONE, DONE], { files: { a: "0", b: "0" } });
  await user.run("-y");
  {
    using log = new Database(join(user.data, "bmo.db"));
    log.run("UPDATE events SET time = time + 3600000; UPDATE sessions SET last_run_at = last_run_at + 3600000");
  }
  const later = await user.run("-y");
  expect((await user.run("-c")).session_id).toBe(later.session_id);
  await undo(user);
  expect(["a", "b"].map(user.read)).toEqual(["1", "0"]);
});

test("a new file is removed though the file system's clock is behind", async () => {
  await using user = await openSession([opaque("echo > new"), DONE]);
  setSystemTime(Date.now() + 10_000);
  await user.control("prompt", { text: "go" });
  expect((await user.slash("undo")).exitCode).toBe(0);
  expect(readdirSync(user.cwd)).toEqual([]);
});

test("in a renamed project undo works, and in some other folder it says why not", async () => {
  using user = setUp([opaque("rm gone; echo 1 > a"), DONE], { files: { a: "0", gone: "x" } });
  const before = treeOf(user.cwd);
  const { session_id } = await user.run("-y");
  const renamed = `${user.cwd}-renamed`;
  renameSync(user.cwd, renamed);
  const undoIn = (cwd) =>
    outcomeOf(
      Bun.spawn([binary, "undo", "--session", session_id], { cwd, env: user.env, stdio: ["ignore", "pipe", "pipe"] }),
    );
  expect(await undoIn(scratch())).toMatchObject({ code: 1, stderr: expect.stringContaining("which is gone") });
  expect((await undoIn(renamed)).code).toBe(0);
  expect(treeOf(renamed)).toEqual(before);
  expect(existsSync(user.cwd)).toBe(false);
});

test("eight processes that start together in one tree are all covered", async () => {
  const names = Array.from({ length: 8 }, (_, n) => `many/${n}/${n}`);
  using user = setUp(({ userTexts, results }) => (results.length > 0 ? DONE : bash(`rm ${userTexts[0]}`)), {
    files: manyFiles(500),
  });
  const before = treeOf(user.cwd);
  const results = await Promise.all(names.map((name) => user.json("run", name, "-y")));
  expect(results.map((result) => result.files_changed)).toEqual(names.map((name) => [name]));
  for (const { session_id } of results) expect((await undo(user, "--session", session_id)).code).toBe(0);
  expect(treeOf(user.cwd)).toEqual(before);
});

test("a process that is stopped while it holds its store keeps nobody waiting, and is covered when it goes on", async () => {
  const resume = Promise.withResolvers();
  const hasAsked = Promise.withResolvers();
  const stall = () => hasAsked.resolve() ?? resume.promise.then(() => opaque("rm b"));
  using user = setUp([opaque("true"), stall, opaque("rm a"), DONE, DONE], { files: { a: "a", b: "b" } });
  const stopped = user.start(["run", "slow", "-y"]);
  await hasAsked.promise;
  stopped.kill("SIGSTOP");
  try {
    expect((await user.run("-y")).files_changed).toEqual(["a"]);
  } finally {
    stopped.kill("SIGCONT");
  }
  resume.resolve();
  await stopped.exited;
  expect(await undo(user)).toMatchObject({ code: 0, files: [{ path: "b" }] });
  expect(await undo(user)).toMatchObject({ code: 0, files: [{ path: "a" }] });
});

test("what a killed command did is recorded before another session takes over its store", async () => {
  const wait = gate();
  using user = setUp([bash(`rm a; ${wait.command}`), opaque("rm b"), DONE], { files: { a: "a", b: "b" } });
  const doomed = user.start(["run", "doomed", "-y"]);
  await wait.reached();
  doomed.kill("SIGKILL");
  await doomed.exited;
  expect((await user.run("-y")).files_changed).toEqual(["b"]);
  await undo(user);
  expect(await undo(user)).toMatchObject({ title: "doomed", files: [{ path: "a" }] });
});

test.skipIf(process.platform !== "linux")(
  "changes are found though the kernel's queue of events overflowed",
  async () => {
    const events = Number(readFileSync("/proc/sys/fs/inotify/max_queued_events", "utf8"));
    const flood = () => {
      // Nobody reads the queue between two steps, so the last of these events are dropped.
      for (let count = 0; count <= events / 2; count++) user.write({ [`noise${count % 2}`]: "" });
      user.write({ "deep/file": "the user's" });
      return opaque("rm deep/file");
    };
    using user = setUp([opaque("true"), flood, DONE], { files: { "deep/file": "stale" } });
    await user.run("-y");
    await undo(user);
    expect(user.read("deep/file")).toBe("the user's");
  },
);

test.skipIf(lacks("unshare"))("folders beyond the limit on watches are scanned", async () => {
  using user = setUp([opaque("true"), opaque("rm many/*/*"), DONE], { files: manyFiles(40) });
  const before = treeOf(user.cwd);
  // The limit is that of a user namespace of the test's own.
  const limited = `echo 5 > /proc/sys/user/max_inotify_watches && exec ${binary} run go -y`;
  const child = Bun.spawn(["unshare", "--user", "--map-root-user", "sh", "-c", limited], {
    cwd: user.cwd,
    env: user.env,
    stdio: ["ignore", "pipe", "pipe"],
  });
  expect((await outcomeOf(child)).code).toBe(0);
  await undo(user);
  expect(treeOf(user.cwd)).toEqual(before);
});

test("an interrupted undo says how much is left, and the next one finishes it", async () => {
  await using user = await openSession([opaque("rm -r many"), DONE], { files: manyFiles(1200) });
  const before = treeOf(user.cwd);
  await user.control("prompt", { text: "go" });
  const interrupt = new AbortController();
  const stopFollowing = user.project
    .session(user.session)
    .follow("now", ({ type }) => type === "files.changed" && interrupt.abort());
  const { text, exitCode } = await user.slash("undo", {}, interrupt.signal);
  stopFollowing();
  expect(text).toMatch(/^Interrupted\. Undid part of "go" \(500 changes\), with 721 left\. Run undo again/);
  expect(exitCode).toBe(130);
  expect(await undo(user)).toMatchObject({ code: 0, remaining: 0 });
  expect(treeOf(user.cwd)).toEqual(before);
});

test("Ctrl+C in `bmo undo` ends it in good order", async () => {
  using user = setUp([opaque("rm -r many"), DONE], { files: manyFiles(3000) });
  await user.run("-y");
  const undoing = user.start(["undo"]);
  await until(() => existsSync(user.path("many")));
  undoing.kill("SIGINT");
  // On a quick machine the undo may finish before the signal arrives.
  expect((await outcomeOf(undoing)).stdout).toMatch(
    /^Interrupted\. .* left\. Run undo again|^Undid "the task" \(3021 changes\)/,
  );
});

test("Ctrl+C while a command waits for the first baseline ends the run, and the next run is covered", async () => {
  const held = gate();
  using user = setUp([bash(held.command), opaque("rm -r many"), DONE], { files: manyFiles(3000) });
  const before = treeOf(user.cwd);
  const running = user.start(["run", "-y", "the task"]);
  // The command cannot end, so the run is still waiting for the baseline or, on a quick machine, for the command.
  await until(() => user.server.requests.length > 0 && existsSync(join(user.data, "snapshots")));
  running.kill("SIGINT");
  expect((await outcomeOf(running)).code).toBe(130);
  await user.run("-y");
  expect(existsSync(user.path("many"))).toBe(false);
  expect((await undo(user)).code).toBe(0);
  expect(treeOf(user.cwd)).toEqual(before);
});
