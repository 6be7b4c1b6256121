// The user and the model can each take back a part of a prompt by naming paths.
import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { openTerminal } from "../support/terminal.ts";
import { treeOf } from "../support/tree.ts";
import { edit, opaque, undo, write } from "../support/undo.ts";

const files = { a: "0", b: "0", "my notes": "0", "data/x": "x", "data/y": "y" };
const CHANGE_ALL = opaque("echo 1 | tee a b 'my notes'; rm -r data; mkdir new; echo > new/z");
const rollback = (...paths) => call("capsule_rollback", { paths });

test("undo takes back only the named paths, then the rest, and redo brings back each in turn", async () => {
  using user = setUp([CHANGE_ALL, DONE], { files });
  const before = treeOf(user.cwd);
  await user.run("-y");
  const after = treeOf(user.cwd);
  expect((await undo(user, "a", "data/x")).code).toBe(0);
  expect(["a", "b", "data/x"].map(user.read)).toEqual(["0", "1\n", "x"]);
  expect((await user.bmo("session", "diff")).stdout).not.toMatch(/--- a\b/);
  await user.bmo("redo");
  expect(treeOf(user.cwd)).toEqual(after);

  await undo(user, "data", "new/z");
  const between = treeOf(user.cwd);
  expect(existsSync(user.path("new"))).toBe(false);
  expect(await undo(user)).toMatchObject({ code: 0, files: [{ path: "a" }, { path: "b" }, { path: "my notes" }] });
  expect(treeOf(user.cwd)).toEqual(before);
  await user.bmo("redo");
  expect(treeOf(user.cwd)).toEqual(between);
  await user.bmo("redo");
  expect(treeOf(user.cwd)).toEqual(after);
});

test("a path finds the latest prompt that changed it, and plain undo still begins with the last", async () => {
  using user = setUp([edit("a", "0", "1"), edit("b", "0", "1"), DONE, write("c", ""), DONE], { files });
  await user.run("-y");
  await user.run("-y");
  await undo(user, "a");
  expect(await undo(user)).toMatchObject({ files: [{ path: "c" }] });
  expect(["a", "b"].map(user.read)).toEqual(["0", "1"]);
});

test("a path that the prompt did not change is an error, and nothing is changed", async () => {
  using user = setUp([edit("a", "0", "1"), DONE], { files });
  await user.run("-y");
  expect(await undo(user, "b")).toMatchObject({ code: 1, stderr: expect.stringContaining("nothing to undo in b") });
  expect(await undo(user, "a", "b")).toMatchObject({ code: 2, stderr: expect.stringContaining("did not change b") });
  expect(user.read("a")).toBe("1");
});

test("/undo takes paths, and one with a space stands in quotes", async () => {
  using user = setUp([CHANGE_ALL, DONE], { files });
  using terminal = openTerminal(user, ["-y", "go"]);
  await terminal.see("Done.");
  await terminal.send('/undo --yes a "my notes"');
  await terminal.see("(2 changes)");
  expect(["a", "b", "my notes"].map(user.read)).toEqual(["0", "1\n", "0"]);
});

test("a command's result names what it changed, deletions first, and how to get one back", async () => {
  using user = setUp([CHANGE_ALL, opaque("true"), opaque("seq 100 | xargs touch"), DONE], { files });
  await user.run("-y");
  expect(user.results()).toEqual([
    "1\n[Exit code 0.]\n[Deleted data/x, data/y. Changed a, b, my notes. Created new/z. capsule_rollback with paths brings a file back.]",
    "[Exit code 0.]",
    "[Exit code 0.]\n[Created 1, 10, 100, 11, 12, and 95 more.]",
  ]);
  expect(user.server.requests[0].system).toContain("capsule_rollback");
});

test("the model gets a deleted file back as it was when deleted, and the user can still undo the prompt", async () => {
  const steps = [
    edit("a", "0", "edited"),
    write("made", "new"),
    bash("rm -r a made data b"),
    rollback("a", "made", "data/x"),
    DONE,
  ];
  using user = setUp(steps, { files });
  const before = treeOf(user.cwd);
  await user.run("-y");
  expect(["a", "made", "data/x"].map(user.read)).toEqual(["edited", "new", "x"]);
  expect(["b", "data/y"].filter((name) => existsSync(user.path(name)))).toEqual([]);
  expect((await undo(user)).code).toBe(0);
  expect(treeOf(user.cwd)).toEqual(before);
});

test("the model rolls back a changed file alone, in this prompt or an earlier one", async () => {
  using user = setUp([CHANGE_ALL, rollback("a"), DONE, rollback("b", "data/y"), DONE], { files });
  await user.run("-y");
  expect(["a", "b"].map(user.read)).toEqual(["0", "1\n"]);
  await user.run("-y", "-c");
  expect(["b", "data/y", "my notes"].map(user.read)).toEqual(["0", "y", "1\n"]);
});

test("the name of a denied file is not told", async () => {
  using user = setUp([opaque("echo > vault/plans"), DONE], {
    files: { "vault/plans": "" },
    config: '[permissions]\ndenied_paths = ["vault/**"]\n',
  });
  await user.run("-y");
  expect(user.results()).toEqual(["[Exit code 0.]\n[Changed a denied path.]"]);
});

test("a rollback goes back one command, whether a tool or a command made the work that it overwrote", async () => {
  const commands = [bash("sed -i s/draft/more/ new"), bash("echo oops > new; echo > c")];
  using user = setUp([write("new", "draft"), ...commands, rollback("new", "c"), DONE], { files });
  await user.run("-y");
  expect(user.read("new")).toBe("more");
  expect(existsSync(user.path("c"))).toBe(false);
});

test("redo does not make again a mistake that the model rolled back", async () => {
  using user = setUp([bash("echo good > b"), opaque("echo bad > a"), rollback("a"), DONE], { files });
  await user.run("-y");
  await undo(user);
  await user.bmo("redo");
  expect(["a", "b"].map(user.read)).toEqual(["0", "good\n"]);
  expect((await user.bmo("redo")).stderr).toContain("nothing to redo");
});

test("what a file tool wrote into a cache comes back after a command has deleted the cache", async () => {
  const steps = [write("build/deploy.sh", "work"), opaque("rm -r build"), rollback("build/deploy.sh"), DONE];
  using user = setUp(steps, { files: { ".gitignore": "build\n" } });
  await user.run("-y");
  expect(user.results()[1]).toContain("Deleted build/deploy.sh.");
  expect(user.read("build/deploy.sh")).toBe("work");
  expect((await undo(user)).code).toBe(0);
});

test("a long list of deletions names the lone file before the mass, and an odd name is quoted", async () => {
  const mass = Object.fromEntries(Array.from({ length: 50 }, (_, number) => [`m/${number}`, ""]));
  using user = setUp([opaque("rm -r m z*"), DONE], { files: { ...mass, "z\nz": "" } });
  await user.run("-y");
  expect(user.results()[0]).toContain('[Deleted "z\\nz", m/0,');
});
