import { Database } from "bun:sqlite";
import { describe, expect, test } from "bun:test";
import { chmodSync, existsSync, linkSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { findDirs } from "../../src/config/dirs.ts";
import { addToGlobalConfig } from "../../src/config/remember.ts";
import { createDiskFiles } from "../../src/workspace/disk.ts";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { byTask, spawn, WAIT } from "../support/family.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";

const patch = (...lines) => call("apply_patch", { input: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });
const move = (from, to) => patch(`*** Update File: ${from}`, `*** Move to: ${to}`);

function python(script, ...paths) {
  const program = `import os, struct, sys\nfor p in sys.argv[1:]:\n  ${script}`;
  const { stdout, stderr } = Bun.spawnSync(["python3", "-c", program, ...paths]);
  expect(stderr.toString()).toBe("");
  return stdout.toString();
}
/** The owner and user 1234 may do anything, and the group may do nothing. */
const ACL = `struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *e) for e in
  [(1, 7, -1), (2, 7, 1234), (4, 0, -1), (16, 7, -1), (32, 0, -1)])`;
const TAG = `os.setxattr(p, "user.a", bytes(range(256))); os.setxattr(p, "user.empty", b"")`;
const mark = (...paths) => python(`${TAG}; os.setxattr(p, "system.posix_acl_access", ${ACL})`, ...paths);
const setDefault = (path) => python(`os.setxattr(p, "system.posix_acl_default", ${ACL})`, path);
const accessOf = (...paths) =>
  python("print(oct(os.stat(p).st_mode), sorted((n, os.getxattr(p, n)) for n in os.listxattr(p)))", ...paths);

function commitAll({ cwd, env }) {
  const git = "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm all";
  // Git's record proves nothing about a file that is as young as the index.
  expect(Bun.spawnSync(["sh", "-c", `sleep 0.05 && ${git}`], { cwd, env }).exitCode).toBe(0);
}

describe.skipIf(process.platform !== "linux" || lacks("python3") || lacks("git"))("ACLs and attributes", () => {
  const files = { "d/f": "one\n", "d/plain": "plain\n", "d/sub/g": "g\n" };
  const NAMES = ["d", "d/f", "d/plain", "d/sub", "d/sub/g"];
  /** `d/plain` and `d/sub` have no ACL, and lie in a folder that would give them one. */
  function prepare(user) {
    mark(...["d", "d/f", "d/sub/g"].map(user.path));
    setDefault(user.path("d"));
    return () => accessOf(...NAMES.map(user.path));
  }

  describe.each(["tracked", "untracked"])("of what is %s", (kind) => {
    test.each([
      ["a patch's deletion", patch("*** Delete File: d/f", "*** Delete File: d/plain")],
      ["a patch's move", move("d/f", "h")],
      ["rm", bash("rm d/f d/plain")],
      ["rm -r", bash("rm -r d")],
      ["a program's deletion", bash(`python3 -c 'import shutil; shutil.rmtree("d")'`)],
      ["sed -i", bash("sed -i s/e/x/ d/f d/plain")],
      ["a replacement by the same content and mode", bash("cp -r d e && chmod 770 e e/f && rm -r d && mv e d")],
    ])("come back after %s, also after a redo", async (_, step) => {
      using user = setUp([step, DONE], { files });
      const access = prepare(user);
      if (kind === "tracked") commitAll(user);
      const before = access();
      await user.run("-y");
      expect((await user.bmo("undo")).code).toBe(0);
      expect(access()).toBe(before);
      for (const command of ["redo", "undo"]) expect((await user.bmo(command)).code).toBe(0);
      expect([user.read("d/f"), access()]).toEqual(["one\n", before]);
    });
  });

  test("come back with capsule_rollback", async () => {
    using user = setUp([bash("rm -r d"), call("capsule_rollback", {}), DONE], { files });
    const access = prepare(user);
    const before = access();
    await user.run("-y");
    expect(access()).toBe(before);
  });

  test("come back outside the workspace", async () => {
    using user = setUp([bash("rm -r ~/d"), DONE]);
    const [folder, file] = [join(user.home, "d"), join(user.home, "d/f")];
    await Bun.write(file, "one\n");
    mark(folder, file);
    const before = accessOf(folder, file);
    await user.run("-y");
    expect(existsSync(folder)).toBe(false);
    await user.bmo("undo");
    expect(accessOf(folder, file)).toBe(before);
  });

  test.each(["events", "scan"])("that were set between two steps come back, by %s", async (BMO_WATCH) => {
    let [access, before] = [() => "", ""];
    const meanwhile = () => {
      python(TAG, user.path("d/sub"), user.path("d/plain"));
      before = access();
      return bash("rm -r d");
    };
    using user = setUp([bash("touch x"), meanwhile, DONE], { files, env: BMO_WATCH === "scan" ? { BMO_WATCH } : {} });
    access = prepare(user);
    await user.run("-y");
    await user.bmo("undo");
    expect(access()).toBe(before);
  });

  test.each([
    ["that has only the folder's default ACL", call("write", { file_path: "d/new", content: "x" })],
    ["that was moved from a folder without one", move("h", "d/new")],
  ])("are the same after a redo for a new file %s", async (_, step) => {
    using user = setUp([step, DONE], { files: { ...files, h: "h\n" } });
    prepare(user);
    await user.run("-y");
    const made = accessOf(user.path("d/new"));
    for (const command of ["undo", "redo"]) await user.bmo(command);
    expect(accessOf(user.path("d/new"))).toBe(made);
  });

  test("that the user has set since are kept, and the rest come back", async () => {
    using user = setUp([bash("echo two > t && chmod 770 t && mv t f"), DONE], { files: { f: "one\n", twin: "" } });
    mark(user.path("f"), user.path("twin"));
    await user.run("-y");
    python('os.setxattr(p, "user.mine", b"1")', user.path("f"), user.path("twin"));
    // A file with a second name is written in place.
    linkSync(user.path("f"), user.path("link"));
    await user.bmo("undo");
    expect([user.read("link"), accessOf(user.path("f"))]).toEqual(["one\n", accessOf(user.path("twin"))]);
  });

  test("come back for one file of a large checkout", async () => {
    const many = Object.fromEntries(Array.from({ length: 2500 }, (_, index) => [`${index}`, "x"]));
    using user = setUp([bash("rm -r z"), DONE], { files: { ...many, "z/f": "one\n", "z/g": "two\n" } });
    await Bun.sleep(20);
    python(TAG, user.path("z/f"));
    commitAll(user);
    const before = accessOf(user.path("z/f"), user.path("z/g"));
    await user.run("-y");
    await user.bmo("undo");
    expect(accessOf(user.path("z/f"), user.path("z/g"))).toBe(before);
  });

  test("come back although the baseline was stored by an earlier version", async () => {
    using user = setUp([bash("touch x"), DONE, bash("rm -r d"), DONE], { files });
    const access = prepare(user);
    const before = access();
    await user.run("-y");
    const stores = readdirSync(user.home, { recursive: true, encoding: "utf8" }).filter((name) =>
      /\/\w{16}\.db$/.test(name),
    );
    expect(stores).toHaveLength(1);
    const store = new Database(join(user.home, stores[0]));
    store.run("ALTER TABLE files DROP attributes; ALTER TABLE folders DROP attributes; PRAGMA user_version = 0");
    store.close();
    expect((await user.run("-y")).code).toBe(0);
    expect(existsSync(user.path("d"))).toBe(false);
    await user.bmo("undo");
    expect(access()).toBe(before);
  });

  test("go with a staged move, though the file is then edited and moved again", async () => {
    const edit = call("edit", { file_path: "h", old_string: "one", new_string: "two" });
    const steps = [move("d/f", "h"), edit, move("h", "i"), move("d/plain", "d/j"), call("staged_accept_all", {}), DONE];
    using user = setUp(steps, { files, config: '[options]\nsandbox_mode = "staged"\n' });
    prepare(user);
    chmodSync(user.path("d/plain"), 0o640);
    const before = accessOf(user.path("d/f"), user.path("d/plain"));
    await user.run("-y");
    expect([user.read("i"), accessOf(user.path("i"), user.path("d/j"))]).toEqual(["two\n", before]);
  });

  test("go with a file that a proposal moves, and stay on one that it edits", async () => {
    const work = [bash("mv d/f h && echo more >> d/sub/g"), DONE];
    using user = setUp(byTask({ "the task": [spawn("c", { worktree: true }), WAIT], c: work }), { files });
    const access = prepare(user);
    commitAll(user);
    const [all, before] = [access(), accessOf(user.path("d/f"), user.path("d/sub/g"))];
    await user.run("-y");
    const [{ id }] = await user.json("workstream", "proposals", "list");
    await user.bmo("workstream", "proposals", "apply", id);
    expect([user.read("d/sub/g"), accessOf(user.path("h"), user.path("d/sub/g"))]).toEqual(["g\nmore\n", before]);
    await user.bmo("undo");
    expect(access()).toBe(all);
  });

  test("that cannot be put back leave access to the owner alone", async () => {
    const path = join(scratch(), "f");
    const order = { path, bytes: new Uint8Array(), expected: null, draft: `${path}.draft`, isRestored: true };
    await createDiskFiles("").replace({ ...order, mode: 0o664, attributes: { "system.posix_acl_access": "ff" } });
    expect(accessOf(path)).toBe("0o100600 []\n");
  });

  test("stay on the global config when a setting is added", () => {
    const config = scratch({ "bmo.toml": "[options]\n" });
    const path = join(config, "bmo.toml");
    mark(path);
    const before = accessOf(path);
    addToGlobalConfig({ ...findDirs({ HOME: config }), config }, [{ path: ["model"], value: "a/b" }]);
    expect([readFileSync(path, "utf8"), accessOf(path)]).toEqual(['model = "a/b"\n[options]\n', before]);
  });
});
