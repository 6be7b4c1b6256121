import { describe, expect, test } from "bun:test";
import { readdirSync, statSync, symlinkSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";

const view = (file_path) => call("view", { file_path });
const edit = (file_path, old_string, new_string) => call("edit", { file_path, old_string, new_string });
const write = (file_path, content) => call("write", { file_path, content });
const patch = (...lines) => call("apply_patch", { input: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });

describe.skipIf(process.platform !== "linux" || lacks("python3"))("ACLs and extended attributes", () => {
  function python(script, path) {
    const { stdout, stderr } = Bun.spawnSync([
      "python3",
      "-c",
      `import os, struct, sys\np = sys.argv[1]\n${script}`,
      path,
    ]);
    expect(stderr.toString()).toBe("");
    return stdout.toString();
  }
  /** The owner and user 1234 may read and write, and the group may not. */
  const ACL = `struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *e) for e in
    [(1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1)])`;
  const mark = (path) =>
    python(`os.setxattr(p, "user.a", b"1"); os.setxattr(p, "system.posix_acl_access", ${ACL})`, path);
  const accessOf = (path) =>
    python("print(oct(os.stat(p).st_mode), sorted((n, os.getxattr(p, n)) for n in os.listxattr(p)))", path);

  test.each([
    ["an edit", edit("f", "one", "two")],
    ["a command", bash("echo two > f")],
  ])("outlast %s, its undo and its redo", async (_, step) => {
    using user = setUp([step, DONE], { files: { f: "one\n" } });
    mark(user.path("f"));
    const before = accessOf(user.path("f"));
    for (const [args, content] of [
      [["run", "-y", "go"], "two\n"],
      [["undo"], "one\n"],
      [["redo"], "two\n"],
    ]) {
      await user.bmo(...args);
      expect(user.read("f")).toEqual(content);
      expect(accessOf(user.path("f"))).toEqual(before);
    }
  });

  test("go with a file that a patch moves, and an edit still swaps the file in one step", async () => {
    const steps = [patch("*** Update File: f", "*** Move to: g", "@@", "-one", "+two"), edit("h", "one", "two")];
    using user = setUp([...steps, DONE], { files: { f: "one\n", h: "one\n" } });
    for (const name of ["f", "h"]) mark(user.path(name));
    const [before, { ino }] = [accessOf(user.path("f")), statSync(user.path("h"))];
    await user.run("-y");
    expect(user.read("g")).toBe("two\n");
    expect(accessOf(user.path("g"))).toEqual(before);
    expect(statSync(user.path("h")).ino).not.toBe(ino);
  });

  test("are not gained from the folder's default ACL", async () => {
    using user = setUp([edit("d/f", "one", "two"), DONE], { files: { "d/f": "one\n" } });
    python(`os.setxattr(p, "system.posix_acl_default", ${ACL})`, user.path("d"));
    const before = accessOf(user.path("d/f"));
    await user.run("-y");
    expect(user.read("d/f")).toBe("two\n");
    expect(accessOf(user.path("d/f"))).toEqual(before);
  });
});

describe("a name that differs only invisibly", () => {
  test.each([
    ["a narrow space", "Shot at 9.15\u202fAM", "Shot at 9.15 AM"],
    ["a decomposed accent", "cafe\u0301", "caf\u00e9"],
    ["a composed accent", "caf\u00e9", "cafe\u0301"],
    ["a zero-width space", "no\u200btes", "notes"],
    ["a curly apostrophe", "d\u2019un", "d'un"],
  ])("by %s finds its file and folder, and gets no twin", async (_, stored, typed) => {
    const file = `${typed}/${typed}.txt`;
    const steps = [
      view(file),
      call("search", { pattern: "one", path: typed }),
      write(file, "two\n"),
      edit(file, "two", "three"),
      patch(`*** Update File: ${file}`, "@@", "-three", "+four"),
      write(`${typed}/new`, "x"),
      patch(`*** Update File: ${typed}/new`, `*** Move to: ${file}`),
    ];
    using user = setUp([...steps, DONE], { files: { [`${stored}/${stored}.txt`]: "one\n" } });
    expect(await user.run("-y", "--attach", file)).toMatchObject({ code: 0 });
    expect(user.results().slice(0, 2)).toEqual(["1|one", `${stored}/${stored}.txt:1:one`]);
    expect(readdirSync(user.cwd)).toEqual([stored]);
    expect(readdirSync(user.path(stored)).sort()).toEqual([`${stored}.txt`, "new"].sort());
    expect(user.read(`${stored}/${stored}.txt`)).toBe("four\n");
  });

  test("from two files is refused with both spelt out, and an exact name wins", async () => {
    const files = { "a\u00a0b": "first", "a\u202fb": "second" };
    using user = setUp([write("a b", "x"), view("a\u202fb"), DONE], { files });
    await user.run("-y");
    expect(user.results()).toEqual([expect.stringContaining(String.raw`"a\u00a0b", "a\u202fb"`), "1|second"]);
    expect(readdirSync(user.cwd)).toHaveLength(2);
  });

  test("is judged as the file that it finds", async () => {
    const config = '[permissions]\ndenied_paths = ["private/**"]\n';
    using user = setUp([view("pri\u200bvate/a"), view("a link"), DONE], { files: { "private/a": "hidden" }, config });
    symlinkSync("private/a", user.path("a\u00a0link"));
    await user.run("-y");
    expect(user.results()).toEqual(Array(2).fill(expect.stringContaining("denied_paths")));
  });
});
