// A buffer that differed from the disk before bmo started may be stale, or may hold the user's typing.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { buffers, connect } from "../support/acp.ts";
import { call, DONE, setUp } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { gitIn } from "../support/tree.ts";

const [OLD, NEW, TYPED] = ["old", "new", "typed"].map((word) => `one\ntwo\n${word}\n`);
const VIEW = call("view", { file_path: "src/a.txt" });
const EDIT = call("edit", { file_path: "src/a.txt", old_string: "two", new_string: "2" });

/** The file was committed as OLD, and became NEW before bmo started. */
function changed(steps, after: string[][] = []) {
  const user = setUp(steps, { files: { "src/a.txt": OLD } });
  const git = gitIn(user);
  for (const args of [["init"], ["add", "."], ["commit", "-m", "first"]]) git(...args);
  user.write({ "src/a.txt": NEW });
  for (const args of after) git(...args);
  return user;
}

const copiesNamed = (editor) =>
  [...JSON.stringify(editor.frames).matchAll(/is kept as (\S+?a\.txt)/g)].map(([, path]) => readFileSync(path, "utf8"));

test.skipIf(lacks("git")).each([
  ["an uncommitted change", OLD, []],
  ["a commit", OLD, [["commit", "-am", "second"]]],
  ["a commit that was amended", OLD, [["commit", "--amend", "-am", "first"]]],
  ["a change, and has typing elsewhere", `typed\n${OLD}`, []],
])("a buffer that git shows to be behind %s overwrites nothing", async (_, buffer, after) => {
  using user = changed([EDIT, DONE], after);
  const zed = buffers();
  zed.open.set(user.path("src/a.txt"), buffer);
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect([user.results()[0], user.read("src/a.txt")]).toEqual([expect.stringContaining("save or reload"), NEW]);
});

test.skipIf(lacks("git"))("a retyped line is edited, and the saved text is kept in a copy that is named", async () => {
  const again = call("edit", { file_path: "src/a.txt", old_string: "typed", new_string: "edited" });
  using user = changed([VIEW, EDIT, again, DONE]);
  const zed = buffers();
  zed.open.set(user.path("src/a.txt"), TYPED);
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect([user.read("src/a.txt"), copiesNamed(editor)]).toEqual(["one\n2\nedited\n", [NEW]]);
});

test.each([
  ["has another line", OLD, [NEW]],
  ["only adds a line", `${NEW}typed\n`, []],
])("without git, a buffer that %s loses nothing of the disk", async (_, buffer, copies) => {
  using user = setUp([EDIT, DONE], { files: { "src/a.txt": NEW } });
  const zed = buffers();
  zed.open.set(user.path("src/a.txt"), buffer);
  await using editor = await connect(user, zed);
  await editor.prompt("go");
  expect([user.read("src/a.txt"), copiesNamed(editor)]).toEqual([buffer.replace("two", "2"), copies]);
});

test("an editor that offers writes without reads keeps its unsaved text", async () => {
  using user = setUp([EDIT, DONE], { files: { "src/a.txt": NEW } });
  const zed = buffers();
  zed.open.set(user.path("src/a.txt"), TYPED);
  await using editor = await connect(user, { ...zed, capabilities: { fs: { writeTextFile: true } } });
  await editor.prompt("go");
  expect([user.read("src/a.txt"), zed.open.get(user.path("src/a.txt"))]).toEqual(["one\n2\nnew\n", TYPED]);
});
