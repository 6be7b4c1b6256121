// These tests show what undo covers, what it takes for a cache, and what it says of the rest.
import { Database } from "bun:sqlite";
import { describe, expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { bash, DONE, setUp, until } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { writeTree } from "../support/scratch.ts";
import { treeOf } from "../support/tree.ts";
import { commitAll, edit, opaque, sparse, undo } from "../support/undo.ts";

const MIB = 1024 * 1024;
const IGNORED = { ".gitignore": ".env\n*.db\n*.log\ndata/\n", ".env": "A=1", "dev.db": "rows", "data/x.csv": "1,2" };

function bytesIn(folder) {
  const sizes = readdirSync(folder, { recursive: true }).map((name) => statSync(join(folder, name)));
  return sizes.reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
}

function workTreeOf(user) {
  return Object.fromEntries(Object.entries(treeOf(user.cwd)).filter(([name]) => !/^\.git(\/|$)/.test(name)));
}

describe.skipIf(lacks("git") || lacks("gzip"))("in a repository", () => {
  test.each([
    ["gzip server.log"],
    ["git clean -fdx"],
    ["rm -rf data"],
    ["sh reset.sh"],
    ["echo notes/ >> .gitignore; git clean -fdX"],
  ])("`%s` is undone whole, though git ignores what it destroys", async (command) => {
    const files = { ...IGNORED, "server.log": "lines", "reset.sh": "rm -r data .env; : > dev.db" };
    using user = setUp([bash(command), DONE], { files });
    commitAll(user);
    user.write({ "notes/plan.md": "mine" });
    const before = workTreeOf(user);
    await user.run("-y");
    expect(workTreeOf(user)).not.toEqual(before);
    expect(await undo(user)).toMatchObject({ code: 0, left: [] });
    expect(workTreeOf(user)).toEqual(before);
  });

  test("an uncommitted edit is covered however much untracked data comes before it", async () => {
    using user = setUp([bash("git checkout -- src"), DONE], { files: { "src/a.ts": "committed" } });
    commitAll(user);
    user.write({ "src/a.ts": "uncommitted" });
    mkdirSync(user.path("images"));
    for (let index = 0; index < 35; index++) sparse(user.path(`images/${index}.png`), 31);
    await user.run("-y");
    expect(user.read("src/a.ts")).toBe("committed");
    expect((await undo(user)).code).toBe(0);
    expect(user.read("src/a.ts")).toBe("uncommitted");
  });

  test("a tracked file is covered even in an ignored build folder, and with a cache's name", async () => {
    const files = { ".gitignore": "dist/\n", "dist/.keep": "1", "lib.o": "object", "dist/made.js": "1" };
    using user = setUp([opaque("rm -r dist lib.o"), DONE], { files });
    const git = commitAll(user);
    git("add", "--force", "dist/.keep");
    expect((await user.run("-y")).files_changed.sort()).toEqual(["dist/.keep", "lib.o"]);
    expect((await undo(user)).code).toBe(0);
    expect(["dist/.keep", "lib.o"].map(user.read)).toEqual(["1", "object"]);
  });

  test("so is one that an earlier command has only just made git track", async () => {
    const steps = [bash("git add --force dist/late.js"), opaque("rm dist/late.js"), DONE];
    using user = setUp(steps, { files: { ".gitignore": "dist/\n", "dist/late.js": "1" } });
    commitAll(user);
    await user.run("-y");
    await undo(user);
    expect(user.read("dist/late.js")).toBe("1");
  });

  test.each([
    ["loose", [], "rm -rf .git/objects/??"],
    [
      "packed",
      ["gc", "--aggressive"],
      "git checkout -q --orphan new; git rm -rqf .; git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now",
    ],
    ["packed", ["gc"], "rm -rf .git"],
  ])("what git holds (%s) is not copied, and still comes back after git has lost it", async (_, packing, loss) => {
    const shared = randomBytes(2 * MIB);
    const files = { "a.bin": shared, "b.bin": Buffer.concat([shared, Buffer.from("more")]), secret: "x" };
    using user = setUp([opaque("true"), DONE, opaque(`${loss}; rm -f a.bin b.bin secret`), DONE], { files });
    chmodSync(user.path("secret"), 0o600);
    const git = commitAll(user);
    if (packing.length > 0) git(...packing);
    const before = workTreeOf(user);
    await user.run("-y");
    expect(bytesIn(user.data)).toBeLessThan(MIB);
    await user.run("-y");
    await undo(user, "--yes");
    expect(workTreeOf(user)).toEqual(before);
  });

  test.each([
    ["core.autocrlf", {}, ["core.autocrlf", "true"]],
    ["the text attribute", { ".gitattributes": "* text=auto\n" }, []],
    ["a filter", { ".gitattributes": "*.txt filter=upper\n" }, ["filter.upper.clean", "tr a-z A-Z"]],
  ])("a file that git stores otherwise, by %s, comes back with its own bytes", async (_, attributes, setting) => {
    using user = setUp([opaque("rm mixed.txt"), DONE], { files: { ...attributes, first: "" } });
    const git = commitAll(user);
    if (setting.length > 0) git("config", ...setting);
    user.write({ "mixed.txt": "one\r\ntwo\nthree\r\n" });
    // The index must be newer than the file, or git's record would not be trusted anyway.
    await until(
      () =>
        git("add", ".") === "" &&
        git("update-index", "--force-write-index") === "" &&
        statSync(user.path(".git/index")).mtimeMs > statSync(user.path("mixed.txt")).ctimeMs,
    );
    await user.run("-y");
    await undo(user);
    expect(user.read("mixed.txt")).toBe("one\r\ntwo\nthree\r\n");
  });

  test("a change that git has been told not to see is covered", async () => {
    using user = setUp([opaque("rm local.ini"), DONE], { files: { "local.ini": "shared" } });
    commitAll(user)("update-index", "--assume-unchanged", "local.ini");
    user.write({ "local.ini": "my own" });
    await user.run("-y");
    await undo(user);
    expect(user.read("local.ini")).toBe("my own");
  });

  test("a prompt that only fills caches is no change anywhere, and uses up no undo", async () => {
    const fill = `mkdir -p .pytest_cache/v src/__pycache__ build node_modules/x elsewhere
      touch .pytest_cache/v/lastfailed src/__pycache__/a.pyc build/out node_modules/x/i.js src/a.o .coverage
      touch elsewhere/CACHEDIR.TAG; cp /bin/sh app`;
    const files = { ".gitignore": "build/\n/app\n", "src/a.py": "0" };
    using user = setUp([edit("src/a.py", "0", "1"), DONE, opaque(fill), bash("echo > build/log"), DONE], { files });
    commitAll(user);
    await user.run("-y");
    expect((await user.run("-y", "-c")).files_changed).toEqual([]);
    for (const command of ["session diff", "session status", "session capsule", "journal export"]) {
      const { stdout } = await user.bmo(...command.split(" "));
      expect(stdout).not.toMatch(/pytest_cache|__pycache__|a\.o\b/);
    }
    expect(await undo(user)).toMatchObject({ code: 0, files: [{ path: "src/a.py" }] });
  });

  test("undo of a conflicted merge says that git is still merging, and its advice works", async () => {
    using user = setUp([bash("git merge other"), DONE], { files: { f: "base\n", g: "base\n" } });
    const git = commitAll(user);
    git("checkout", "-b", "other");
    user.write({ f: "theirs\n", g: "theirs\n" });
    git("commit", "-am", "theirs");
    git("checkout", "main");
    user.write({ f: "ours\n" });
    git("commit", "-am", "ours");
    await user.run("-y");
    expect(await user.bmo("undo")).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/middle of the merge.*`git reset`/),
    });
    git("reset");
    expect(git("status", "--short")).toBe("");
    expect(existsSync(user.path(".git/MERGE_HEAD"))).toBe(false);
  });

  test.each([
    ["git commit -qam change", "moved git's HEAD"],
    ["git add f", "index still has what was undone in f"],
  ])("what `%s` left in git is named, and is no success", async (command, words) => {
    using user = setUp([edit("f", "0", "1"), bash(command), DONE], { files: { f: "0" } });
    commitAll(user);
    await user.run("-y");
    expect(await undo(user, "--yes")).toMatchObject({ code: 3, git: [expect.stringContaining(words)] });
    expect(user.read("f")).toBe("0");
  });
});

test("a moved folder goes back whole, with its caches and its huge files", async () => {
  using user = setUp([bash("mv src lib"), DONE], { files: { "src/a.js": "1", "src/node_modules/x/i.js": "2" } });
  sparse(user.path("src/medium.bin"), 9);
  sparse(user.path("src/huge.bin"), 300);
  const { ino } = statSync(user.path("src/huge.bin"));
  await user.run("-y");
  for (const [command, folder] of [
    ["undo", "src"],
    ["redo", "lib"],
  ]) {
    expect((await user.bmo(command)).code).toBe(0);
    expect(readdirSync(user.cwd)).toEqual([folder]);
    expect(readdirSync(user.path(folder)).sort()).toEqual(["a.js", "huge.bin", "medium.bin", "node_modules"]);
    expect(user.read(`${folder}/node_modules/x/i.js`)).toBe("2");
    expect(statSync(user.path(`${folder}/huge.bin`)).ino).toBe(ino);
  }
});

test("a folder that the prompt made goes with the caches in it", async () => {
  using user = setUp([opaque("mkdir -p app/node_modules/x; touch app/i.js app/node_modules/x/i.js"), DONE]);
  await user.run("-y");
  expect((await undo(user)).code).toBe(0);
  expect(readdirSync(user.cwd)).toEqual([]);
});

test("a file too large to copy beforehand still comes back when a program deletes it", async () => {
  using user = setUp([opaque("rm dev.db"), DONE]);
  sparse(user.path("dev.db"), 33);
  await user.run("-y");
  expect((await undo(user)).code).toBe(0);
  expect(statSync(user.path("dev.db")).size).toBe(33 * MIB);
});

test("a loss is told when it happens, and undo keeps what may be the only copy", async () => {
  const steps = [edit("f", "0", "1"), opaque("echo packed > server.log.gz; rm server.log"), DONE];
  using user = setUp(steps, { files: { f: "0" } });
  sparse(user.path("server.log"), 300);
  const { stderr } = await user.run("-y");
  for (const told of [stderr, user.results()[1]])
    expect(told).toContain("no copy to bring back the deleted server.log");
  expect(await undo(user)).toMatchObject({
    code: 3,
    files: [{ path: "f" }],
    left: [
      { path: "server.log.gz", state: "kept", reason: "only_copy" },
      { path: "server.log", state: "gone" },
    ],
  });
  expect(user.read("server.log.gz")).toBe("packed\n");
  expect(await undo(user, "server.log.gz")).toMatchObject({ code: 0, files: [{ action: "deleted" }] });
  expect((await user.bmo("redo")).code).toBe(0);
  expect(["f", "server.log.gz"].map(user.read)).toEqual(["1", "packed\n"]);
});

test.each([
  ["renamed and then deleted", ["mv big other", "rm other"]],
  ["renamed and then changed", ["mv big other", "echo >> other"]],
  ["copied, and whose copy is then deleted", ["cp big other", "rm other"]],
])("a file too large to copy beforehand that is %s ends as it began", async (_, commands) => {
  using user = setUp([bash("echo > f"), ...commands.map((command) => bash(command)), DONE]);
  sparse(user.path("big"), 33);
  await user.run("-y");
  expect((await undo(user)).code).toBe(0);
  expect(readdirSync(user.cwd)).toEqual(["big"]);
  expect(statSync(user.path("big")).size).toBe(33 * MIB);
});

test.each(["mv small huge", "echo > huge"])(
  "`%s` asks first if undo could not bring back what it replaces",
  async (text) => {
    using user = setUp([bash(text), bash("echo >> huge"), DONE], { files: { small: "" } });
    sparse(user.path("huge"), 300);
    await user.run("-y");
    expect(user.results()[0]).toContain("undo could not bring it back");
    expect(statSync(user.path("huge")).size).toBeGreaterThanOrEqual(300 * MIB);
  },
);

test.each(["tar cf all.tar --remove-files ~/papers", "gzip ~/papers/a; rm ~/papers/a.gz"])(
  "what `%s` takes from the home folder comes back",
  async (text) => {
    using user = setUp([bash(text), DONE]);
    const paper = join(user.home, "papers", "a");
    await Bun.write(paper, "only copy");
    await user.run("-y");
    expect(existsSync(paper)).toBe(false);
    expect((await undo(user)).code).toBe(0);
    expect(await Bun.file(paper).text()).toBe("only copy");
  },
);

test("a folder with tracked source in it is no cache, whatever its name or marker", async () => {
  using user = setUp([opaque("rm src/new.c lib/build/new.py"), DONE], {
    files: { "src/a.c": "", "lib/build/a.py": "" },
  });
  commitAll(user);
  const added = { ".gitignore": "build\n", "src/CMakeCache.txt": "", "src/new.c": "1", "lib/build/new.py": "2" };
  for (const [name, text] of Object.entries(added)) await Bun.write(user.path(name), text);
  await user.run("-y");
  expect((await undo(user)).code).toBe(0);
  expect(["src/new.c", "lib/build/new.py"].map(user.read)).toEqual(["1", "2"]);
});

test("undo says so when it brings back the files of a worktree that git has forgotten", async () => {
  using user = setUp([opaque("git worktree remove --force side"), DONE], { files: { a: "" } });
  commitAll(user)("worktree", "add", "side");
  await user.run("-y");
  expect(await undo(user)).toMatchObject({ code: 3, git: [expect.stringContaining("no longer knows that worktree")] });
});

test("an archive is kept too when its source cannot come back because something else is there", async () => {
  using user = setUp([opaque("cp a.log a.log.1; rm a.log"), DONE], { files: { "a.log": "old" } });
  await user.run("-y");
  user.write({ "a.log": "new" });
  expect((await undo(user)).code).toBe(3);
  expect(["a.log", "a.log.1"].map(user.read)).toEqual(["new", "old"]);
});

describe("a command that names something for deletion, under -y,", () => {
  test("runs unasked in the home folder if undo can bring it back", async () => {
    using user = setUp([bash("rm -rf ~/Documents; mkdir -p ~/new/deep"), DONE]);
    writeTree(user.home, { "Documents/letter": "dear", "Documents/2026/taxes": "sums" });
    const before = treeOf(join(user.home, "Documents"));
    expect((await user.run("-y")).code).toBe(0);
    expect(existsSync(join(user.home, "Documents"))).toBe(false);
    expect((await undo(user)).code).toBe(0);
    expect(treeOf(join(user.home, "Documents"))).toEqual(before);
    expect(existsSync(join(user.home, "new"))).toBe(false);
  });

  test.each([
    ["rm -rf ~/Videos"],
    ["rm -rf data"],
    ["rm data/huge"],
    ["name=$(echo data); rm -r $name"],
    ["find data -type f -delete"],
    ["find data -type f | xargs rm"],
    ["find ~/Videos -type f -exec rm {} +"],
  ])("asks first if undo cannot: %s", async (command) => {
    using user = setUp([bash(command), DONE], { files: { "data/a": "", "data/z": "" } });
    writeTree(user.home, { "Videos/a": "", "Videos/z": "" });
    const huge = [user.path("data/huge"), join(user.home, "Videos/huge")];
    for (const path of huge) sparse(path, 300);
    const { code, denied } = await user.run("-y");
    expect(code).toBe(3);
    expect(denied[0].rule).toContain("undo could not bring it back");
    expect(huge.filter(existsSync)).toEqual(huge);
  });

  test.each([
    ["find FOLDER -name '*.txt' -delete"],
    ["find FOLDER -name '*.txt' -exec sed -i s/1/2/ {} +"],
    ["find FOLDER -name '*.txt' | xargs rm"],
  ])("covers every file that it reaches through a listing, here and at home: %s", async (command) => {
    const files = Object.fromEntries(["a", "b", "c", "sub/d"].map((name) => [`notes/${name}.txt`, `${name} 1`]));
    using user = setUp([...["notes", "~/notes"].map((folder) => bash(command.replace("FOLDER", folder))), DONE], {
      files,
    });
    writeTree(user.home, files);
    const trees = () => [user.cwd, user.home].map((folder) => treeOf(join(folder, "notes")));
    const before = trees();
    expect((await user.run("-y")).files_changed).toHaveLength(8);
    expect((await undo(user)).code).toBe(0);
    expect(trees()).toEqual(before);
  });

  test("is explained the same way", async () => {
    using user = setUp();
    sparse(user.path("huge"), 300);
    expect((await user.json("shell", "--explain", "-y", "-c", "rm huge")).outcome).toBe("ask");
  });

  test("never asks about a cache", async () => {
    using user = setUp([bash("rm -rf node_modules ~/.cache/pip"), DONE], { files: { "node_modules/a": "" } });
    writeTree(user.home, { ".cache/pip/a": "" });
    for (const path of [user.path("node_modules/huge"), join(user.home, ".cache/pip/huge")]) sparse(path, 300);
    expect(await user.run("-y")).toMatchObject({ code: 0, files_changed: [] });
  });
});

test("of many versions that one prompt makes of a file, only the first and the last are kept", async () => {
  const steps = Array.from({ length: 20 }, (_, index) => opaque(`echo row ${index} >> rows.db`));
  const first = randomBytes(2 * MIB);
  using user = setUp([...steps, DONE], { files: { "rows.db": first } });
  await user.run("-y");
  expect(statSync(join(user.data, "bmo.db")).size).toBeLessThan(5 * MIB);
  expect(bytesIn(join(user.data, "snapshots"))).toBeLessThan(3 * MIB);
  await undo(user);
  expect(Bun.SHA256.hash(readFileSync(user.path("rows.db")), "hex")).toBe(Bun.SHA256.hash(first, "hex"));
  await user.bmo("redo");
  expect(user.read("rows.db")).toEndWith("row 19\n");
});

describe("a database", () => {
  function withDatabase(script) {
    const user = setUp([bash(`${process.execPath} change.ts`), DONE], {
      files: { "change.ts": `const database = new (require("bun:sqlite").Database)("dev.db"); ${script}` },
    });
    using database = new Database(user.path("dev.db"));
    database.run("PRAGMA journal_mode = WAL; CREATE TABLE rows (n); INSERT INTO rows VALUES (1)");
    return user;
  }
  const INSERT = 'database.run("INSERT INTO rows VALUES (2)");';
  const AND_CRASH = 'process.kill(process.pid, "SIGKILL");';

  function rowsOf(user) {
    using database = new Database(user.path("dev.db"));
    return database.query("SELECT n FROM rows").values().flat();
  }

  test("is left while a process has it open, and is undone once that has ended", async () => {
    using user = withDatabase(`${INSERT} database.close();`);
    await user.run("-y");
    {
      using server = new Database(user.path("dev.db"));
      server.run("SELECT * FROM rows");
      expect(await undo(user)).toMatchObject({ code: 3, turned: false, left: [{ path: "dev.db", reason: "in_use" }] });
    }
    expect((await undo(user)).code).toBe(0);
    expect(rowsOf(user)).toEqual([1]);
  });

  test("goes back together with its -wal", async () => {
    using user = withDatabase(INSERT + AND_CRASH);
    await user.run("-y");
    expect((await undo(user, "dev.db")).code).toBe(0);
    expect(rowsOf(user)).toEqual([1]);
  });

  test("is not restored under a -wal that was written later", async () => {
    using user = withDatabase(`${INSERT} database.close();`);
    await user.run("-y");
    user.write({ "change.ts": user.read("change.ts").replace("database.close();", AND_CRASH) });
    Bun.spawnSync([process.execPath, "change.ts"], { cwd: user.cwd });
    expect(await undo(user)).toMatchObject({ code: 3, left: [{ path: "dev.db", reason: "database" }] });
    expect(rowsOf(user)).toEqual([1, 2, 2]);
  });

  test("is no success when the prompt's -wal has since been written into it", async () => {
    using user = withDatabase(INSERT + AND_CRASH);
    await user.run("-y");
    expect(rowsOf(user)).toEqual([1, 2]);
    expect(await undo(user)).toMatchObject({ code: 3, left: [{ path: "dev.db", reason: "database" }] });
  });
});
