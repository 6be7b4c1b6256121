import { Database } from "bun:sqlite";
import { describe, expect, test } from "bun:test";
import { chmodSync, existsSync, linkSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { binary } from "../../scripts/binary.ts";
import { bash, call, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { lacks } from "../support/programs.ts";
import { scratch, writeTree } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";
import { gitIn, treeOf } from "../support/tree.ts";
import { edit, opaque, program, write } from "../support/undo.ts";

test("undo and redo cover file tools and commands alike, without git", async () => {
  const files = {
    heredoc: "1",
    sed: "a\n",
    gone: "x",
    "folder/deep/file": "y",
    run: "z",
    edited: "\ufeffa\r\n",
    swap: "s",
  };
  const steps = [
    bash("cat > heredoc <<E\n2\nE\nsed -i s/a/b/ sed; rm gone"),
    opaque(
      "mv folder moved; chmod 755 run; ln -sf sed link; ln -s run new-link; rm swap; mkdir -p swap/in; echo > swap/in/f",
    ),
    edit("edited", "a", "b"),
    write("made/in/folders", "new"),
  ];
  using user = setUp([...steps, DONE], { files });
  symlinkSync("gone", user.path("link"));
  chmodSync(user.path("gone"), 0o600);
  const before = treeOf(user.cwd);
  expect((await user.run("-y")).files_changed).toEqual(
    expect.arrayContaining(["heredoc", "gone", "moved/deep/file", "run", "link"]),
  );
  const after = treeOf(user.cwd);

  expect(await user.bmo("undo")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Undid "the task".*bring back gone/s),
  });
  expect(treeOf(user.cwd)).toEqual(before);
  expect((await user.bmo("redo")).code).toBe(0);
  expect(treeOf(user.cwd)).toEqual(after);
});

test("any series of commands is undone byte for byte, and redone", async () => {
  const name = fc.constantFrom("a", "b", "d", "d/a", "d/e", "d/e/f", "l", "l/a");
  const verb = fc.constantFrom(
    "echo $$ >> A",
    "rm -rf A",
    "mv A B",
    "cp -r A B",
    "mkdir -p A",
    "ln -s A B",
    "chmod 750 A",
    ": > A",
  );
  const command = fc.tuple(verb, name, name).map(([text, a, b]) => `(${text.replace("A", a).replace("B", b)})`);
  const property = fc.asyncProperty(
    fc.array(fc.array(command, { minLength: 4 }), { minLength: 1, maxLength: 3 }),
    async (calls) => {
      using user = setUp(
        [write("marker", ""), ...calls.map((each, index) => (index % 2 ? opaque : bash)(each.join("; "))), DONE],
        {
          files: { a: "1", "d/a": "2", "d/e/f": "3" },
        },
      );
      symlinkSync("d", user.path("l"));
      const before = treeOf(user.cwd);
      await user.run("-y");
      const after = treeOf(user.cwd);
      expect(await user.bmo("undo")).toMatchObject({ code: 0 });
      expect(treeOf(user.cwd)).toEqual(before);
      expect(await user.bmo("redo")).toMatchObject({ code: 0 });
      expect(treeOf(user.cwd)).toEqual(after);
    },
  );
  await fc.assert(property, { seed: 10, numRuns: 15, endOnFailure: true });
});

test("undo goes back prompt by prompt, past those that changed nothing and into earlier sessions", async () => {
  using user = setUp([edit("f", "0", "1"), DONE, edit("f", "1", "2"), DONE, edit("f", "2", "3"), DONE, DONE, DONE], {
    files: { f: "0" },
  });
  for (const flags of [[], ["-c"], [], ["-c"]]) await user.run("-y", ...flags);
  const seen = [];
  for (const command of ["undo", "undo", "undo", "undo", "redo", "redo"])
    seen.push(`${(await user.bmo(command)).code}:${user.read("f")}`);
  expect(seen).toEqual(["0:2", "0:1", "0:0", "1:0", "0:1", "0:2"]);
  await user.run("-c");
  expect(user.server.requests.at(-1).userTexts.join()).toContain("Undid");
});

test("what the user changed since, or between two of bmo's steps, is reported and kept", async () => {
  const meddle = () => {
    user.write({ between: "1 user", unrelated: "user" });
    return opaque("printf 2 >> between; echo > new/ours");
  };
  const steps = [
    edit("since", "0", "1"),
    edit("between", "0", "1"),
    edit("plain", "0", "1"),
    bash("mkdir new"),
    meddle,
    DONE,
  ];
  using user = setUp(steps, { files: { since: "0", between: "0", plain: "0" } });
  await user.run("-y");
  user.write({ since: "user", "new/theirs": "user" });
  chmodSync(user.path("plain"), 0o700);

  const { code, stdout } = await user.bmo("undo", "--format", "json");
  expect(code).toBe(3);
  expect(JSON.parse(stdout).conflicts).toEqual(["since", "between"]);
  expect(["since", "between", "plain", "unrelated"].map(user.read)).toEqual(["user", "1 user", "0", "user"]);
  expect(readdirSync(user.path("new"))).toEqual(["theirs"]);
  expect(statSync(user.path("plain")).mode & 0o777).toBe(0o700);
});

test("files that a changed ignore rule reveals are not taken for new ones", async () => {
  using user = setUp([opaque(": > .gitignore"), DONE], {
    files: { ".gitignore": "data/\n*.db\n", "data/precious": "1", "a.db": "1" },
  });
  const before = treeOf(user.cwd);
  await user.run("-y");
  await user.bmo("undo");
  expect(treeOf(user.cwd)).toEqual(before);
});

test("in a home folder, bmo takes no snapshot of everything, and says what is covered", async () => {
  using user = setUp([bash("sed -i s/1/2/ notes"), DONE, bash(`sed -i s/1/3/ notes; ${program("true")}`), DONE]);
  writeTree(user.home, { notes: "1" });
  expect((await user.run("-y", "--cwd", user.home)).stderr).not.toContain("Undo covers");
  expect((await user.bmo("undo", "--cwd", user.home)).code).toBe(0);
  expect((await user.run("-y", "--cwd", user.home)).stderr).toContain("only the files that commands name");
  expect(await user.bmo("undo", "--cwd", user.home)).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("is not covered"),
  });
  expect(await Bun.file(join(user.home, "notes")).text()).toBe("1");
  expect(existsSync(join(user.data, "snapshots"))).toBe(false);
});

test("a read-only command opens no watch, and plan mode takes no snapshot at all", async () => {
  using user = setUp([bash("ls"), DONE, bash("ls; cat f | wc -l"), DONE], { files: { f: "" } });
  await user.run("-y", "--mode", "plan");
  expect(existsSync(join(user.data, "snapshots"))).toBe(false);
  await user.run("-y");
  expect(logged(user, "watch.opened")).toEqual([]);
});

test("another instance leaves the snapshots alone, and a missing one is an error, not a new file", async () => {
  using user = setUp([opaque("echo 1 > f"), DONE, opaque("echo > g"), DONE], { files: { f: "0" } });
  const { session_id } = await user.run("-y");
  await user.run("-y");
  rmSync(join(user.data, "snapshots"), { recursive: true });
  await user.bmo("undo", "--session", session_id);
  expect(user.read("f")).toBe("0");

  await user.bmo("redo", "--session", session_id);
  new Database(join(user.data, "bmo.db")).run("DELETE FROM blobs WHERE bytes = CAST('0' AS BLOB)");
  expect(await user.bmo("undo", "--session", session_id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("snapshot of f"),
  });
  expect(user.read("f")).toBe("1\n");
});

test.skipIf(lacks("git"))("undo never touches .git, and stops to ask once HEAD has moved", async () => {
  using user = setUp([opaque("echo 1 > f"), DONE], { files: { f: "0", staged: "0" } });
  const git = gitIn(user);
  git("init");
  git("add", ".");
  const untouched = treeOf(user.path(".git"));
  await user.run("-y");
  await user.bmo("undo");
  await user.bmo("redo");
  expect(treeOf(user.path(".git"))).toEqual(untouched);

  git("commit", "-am", "mine");
  expect(await user.bmo("undo")).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/restore +f.*HEAD has moved/s),
  });
  expect(user.read("f")).toBe("1\n");
  expect(await user.bmo("undo", "--yes")).toMatchObject({ code: 0 });
  expect(user.read("f")).toBe("0");
});

test("in the REPL, /diff shows the changes, and /undo lists them and asks", async () => {
  using user = setUp([opaque("echo new > f"), DONE], { files: { f: "old\n" } });
  using terminal = openTerminal(user, ["-y", "go"]);
  await terminal.see("Done.");
  await terminal.send("/diff");
  await terminal.see("-old\n+new");
  for (const [answer, outcome, content] of [
    ["n", "Nothing was changed", "new\n"],
    ["y", "Undid", "old\n"],
  ]) {
    await terminal.send("/undo");
    await terminal.see("restore    f");
    await terminal.see("[y/N]");
    terminal.type(`${answer}\r`);
    await terminal.see(outcome);
    expect(user.read("f")).toBe(content);
  }
});

test("the model can list capsules and roll one back, as a write like any other", async () => {
  const rollback = (request) => call("capsule_rollback", { id: JSON.parse(request.results[1].text).capsules[0].id });
  using user = setUp([edit("f", "0", "1"), DONE, call("list_edit_capsules", {}), rollback, DONE, rollback, DONE], {
    files: { f: "0" },
  });
  await user.run("-y");
  expect(await user.run("-c")).toMatchObject({ code: 3 });
  expect(user.read("f")).toBe("1");
  expect((await user.run("-c", "-y")).files_changed).toEqual(["f"]);
  expect(user.read("f")).toBe("0");
});

describe("restoring a checkpoint", () => {
  test.each([
    ["both", "1", ["one", "after"]],
    ["conversation", "2", ["one", "after"]],
    ["files", "1", ["one", "two", "after"]],
  ])("of %s loses nothing", async (what, content, prompts) => {
    using user = setUp([edit("f", "0", "1"), DONE, opaque("printf 2 > f"), DONE, DONE], { files: { f: "0" } });
    await user.bmo("run", "-y", "one");
    await user.bmo("checkpoint", "create", "good");
    const { session_id } = await user.json("run", "-y", "-c", "two");
    expect((await user.bmo("checkpoint", "list")).stdout).toContain("good");

    expect((await user.bmo("checkpoint", "restore", "good", "--what", what)).code).toBe(0);
    await user.bmo("run", "-c", "after");
    expect(user.read("f")).toBe(content);
    expect(user.server.requests.at(-1).userTexts.filter((text) => !text.startsWith("<"))).toEqual(prompts);
    expect((await user.bmo("session", "export", "--session", session_id)).stdout).toContain("two");
    if (what !== "conversation") await user.bmo("undo");
    expect(user.read("f")).toBe("2");
  });
});

test("what a command moved in from out of sight is never removed", async () => {
  const outside = scratch({ photo: "only copy" });
  const files = { ".gitignore": "/data\n", "data/set": "only copy too", moved: "1" };
  using user = setUp([opaque(`mv data datasets; mv ${outside}/photo .; mv moved renamed; echo >> renamed`), DONE], {
    files,
  });
  // A file counts as older than the prompt only by a margin, since the file system has a coarse clock.
  await until(() => Date.now() - statSync(join(outside, "photo")).ctimeMs > 60);
  await user.run("-y");
  const { code, stdout } = await user.bmo("undo", "--format", "json");
  expect(code).toBe(3);
  expect(JSON.parse(stdout).left).toEqual([{ path: "photo", state: "kept", reason: "unsaved_new" }]);
  expect(readdirSync(user.cwd).sort()).toEqual([".gitignore", "data", "moved", "photo"]);
});

test("hard links, a file that outgrows the limit and one that is no longer ignored all come back", async () => {
  const first = () => {
    user.write({ ".gitignore": "" });
    return opaque("echo >> a; head -c 34000000 /dev/zero >> small; echo > c.cfg; echo >> z; rm odd/*");
  };
  using user = setUp([opaque("true"), first, DONE], {
    files: { ".gitignore": "*.cfg", a: "a", small: "s", "c.cfg": "c", z: "z", "odd/x": "" },
  });
  linkSync(user.path("a"), user.path("b"));
  writeFileSync(Buffer.concat([Buffer.from(user.path("odd/caf")), Buffer.from([0xe9])]), "");
  await user.run("-y");
  expect(await user.bmo("undo")).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("not covered odd/caf\ufffd (gone"),
  });
  expect(["b", "small", "c.cfg", "z"].map(user.read)).toEqual(["a", "s", "c", "z"]);
});

test.skipIf(lacks("bwrap"))("read-only folders do not block undo for an ordinary user", async () => {
  using user = setUp([opaque("mkdir d; echo > d/f; chmod -R a-w d; chmod u+w shut; rm -r shut"), DONE], {
    files: { "shut/f": "1" },
  });
  chmodSync(user.path("shut"), 0o555);
  const before = treeOf(user.cwd);
  await user.run("-y");
  const unprivileged = ["bwrap", "--dev-bind", "/", "/", "--cap-drop", "ALL", binary, "undo"];
  const undo = await outcomeOf(
    Bun.spawn(unprivileged, { cwd: user.cwd, env: user.env, stdio: ["ignore", "pipe", "pipe"] }),
  );
  expect(undo).toMatchObject({ code: 0 });
  expect(treeOf(user.cwd)).toEqual(before);
  chmodSync(user.path("shut"), 0o755);
});

test("a prompt with nothing but conflicts stays next in line until it is skipped", async () => {
  using user = setUp([write("first", ""), DONE, edit("f", "0", "1"), DONE], { files: { f: "0" } });
  await user.run("-y");
  await user.run("-y");
  user.write({ f: "user" });
  for (const flags of [[], [], ["--skip"]]) {
    expect(await user.bmo("undo", ...flags)).toMatchObject({ code: 3 });
    expect(readdirSync(user.cwd)).toContain("first");
  }
  expect(await user.bmo("undo")).toMatchObject({ code: 0 });
  expect(readdirSync(user.cwd)).not.toContain("first");
});

test("what another instance writes during a command is not that command's", async () => {
  const go = join(scratch(), "go");
  const wait = opaque(`touch ready; until [ -e ${go} ]; do sleep 0.01; done`);
  using user = setUp([wait, write("theirs", "x"), DONE, DONE]);
  const slow = user.run("-y");
  await until(() => existsSync(user.path("ready")));
  await user.run("-y");
  writeFileSync(go, "");
  expect((await slow).files_changed).toEqual(["ready"]);
});

test("a damaged cache of snapshots is rebuilt", async () => {
  using user = setUp([opaque("echo 1 > f"), DONE, opaque("echo 2 > f"), DONE]);
  await user.run("-y");
  for (const name of readdirSync(join(user.data, "snapshots")))
    writeTree(user.data, { [`snapshots/${name}`]: "junk".repeat(100) });
  await user.run("-y");
  await user.bmo("undo");
  expect(user.read("f")).toBe("1\n");
});

test("a checkpoint's files can be restored from a branch that does not hold the later changes", async () => {
  using user = setUp([DONE, edit("f", "0", "1"), DONE], { files: { f: "0" } });
  await user.run();
  await user.bmo("checkpoint", "create");
  await user.run("-c", "-y");
  for (const what of ["conversation", "files"]) await user.bmo("checkpoint", "restore", "--what", what);
  expect(user.read("f")).toBe("0");
});
