import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";

const config =
  '[options]\nsandbox_mode = "staged"\n[permissions]\nallowed_commands = ["touch"]\nallowed_tools = ["edit"]';
const files = { a: "old\n", gone: "old\n" };
const edit = (old_string, new_string) => call("edit", { file_path: "a", old_string, new_string });
const STAGE = [
  edit("old", "half"),
  edit("half", "new"),
  call("write", { file_path: "sub/b", content: "new\n" }),
  call("apply_patch", { input: "*** Begin Patch\n*** Delete File: gone\n*** End Patch" }),
];
const onDisk = (user) => ({
  a: user.read("a"),
  hasB: existsSync(user.path("sub/b")),
  hasGone: existsSync(user.path("gone")),
});

test("view and search see staged edits, and commands and the disk do not", async () => {
  const looks = [
    ...["a", ".", "sub"].map((file_path) => call("view", { file_path })),
    call("search", { pattern: "new|old" }),
    bash("cat a"),
    bash("touch m"),
  ];
  using user = setUp([...STAGE, ...looks, call("staged_accept_all", {}), DONE], { config, files });
  expect(await user.run()).toMatchObject({
    code: 3,
    files_changed: [],
    stderr: expect.stringContaining("3 staged edits"),
  });
  expect(user.results().slice(STAGE.length)).toEqual([
    "1|new",
    "a\nsub/",
    "b",
    "a:1:new\nsub/b:1:new",
    expect.stringMatching(/^old\n.*not on disk/s),
    expect.stringContaining("Refused: run touch m"),
    expect.stringContaining("Refused: accept 3 staged edits"),
  ]);
  expect(onDisk(user)).toEqual({ a: "old\n", hasB: false, hasGone: true });
});

test("staged edits survive a restart, are accepted or rejected, and can then be undone", async () => {
  using user = setUp([...STAGE, DONE, call("staged_reject", { id: "gone" }), call("staged_accept_all", {}), DONE], {
    config,
    files,
  });
  await user.run();
  expect((await user.bmo("staged", "list")).stdout).toMatch(/-old\n\+new/);
  expect((await user.bmo("staged", "accept", "sub/b")).code).toBe(0);
  expect(await user.run("-c", "-y")).toMatchObject({ code: 0, files_changed: ["a"] });
  expect(onDisk(user)).toEqual({ a: "new\n", hasB: true, hasGone: true });
  await user.bmo("undo");
  await user.bmo("undo");
  expect(onDisk(user)).toEqual({ a: "old\n", hasB: false, hasGone: true });
});

test("a file that changed on disk since it was staged is not overwritten", async () => {
  using user = setUp([...STAGE, DONE], { config, files });
  await user.run();
  user.write({ a: "the user's\n" });
  expect(await user.bmo("staged", "accept-all")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("a changed on disk"),
  });
  expect(onDisk(user)).toEqual({ a: "the user's\n", hasB: false, hasGone: true });
});

test("edits that are already on disk are settled by recovery_only, one batch at a time", async () => {
  const recover = (name, args = {}) => call(name, { ...args, recovery_only: true });
  const land = () => {
    user.write({ a: "new\n", "sub/b": "new\n" });
    return call("staged_accept_all", {});
  };
  const steps = [
    recover("staged_accept_all"),
    land,
    recover("staged_accept_all"),
    recover("staged_accept", { id: "a" }),
    recover("staged_accept_all"),
  ];
  using user = setUp([...STAGE, ...steps, DONE], { config, files });
  await user.run("-y");
  expect(user.results().slice(STAGE.length)).toEqual([
    expect.stringMatching(/^invalid or stale effect observation/),
    expect.stringMatching(/^pending staged effect; use recovery_only=true for aftercare/),
    expect.stringMatching(/^invalid or stale effect observation/),
    JSON.stringify({ status: "reconciled", files: ["a"] }, null, 2),
    JSON.stringify({ status: "reconciled", files: ["sub/b"] }, null, 2),
  ]);
  expect(existsSync(user.path("gone"))).toBe(true);
});
