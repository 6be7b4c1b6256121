import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DONE, setUp } from "../support/bmo.ts";
import { writeTree } from "../support/scratch.ts";
import { treeOf } from "../support/tree.ts";

const PARENT = "ses_569a800dce71";
const BRANCH = "ses_f87c1519bb12";

/** A fixture is never regenerated: it stands for what users have stored. Each was made in a folder called /project. */
function withFixture(name, files) {
  const user = setUp([DONE], { files });
  writeTree(user.data, { "bmo.db": readFileSync(join(import.meta.dir, "../fixtures", name)) });
  using stored = new Database(join(user.data, "bmo.db"));
  stored.run("UPDATE sessions SET folder = ?", [user.cwd]);
  stored.run("UPDATE events SET data = replace(data, '\"/project', '\"' || ?)", [user.cwd]);
  return user;
}

test("a database of format 1 opens whole: sessions, branch, checkpoint, staged edit, history and undo", async () => {
  using user = withFixture("format-1.db", { "a.txt": "new\n" });
  expect(await user.json("session", "list")).toMatchObject([
    { id: BRANCH, parent_id: PARENT, title: "first prompt" },
    { id: PARENT, parent_id: null },
  ]);
  expect((await user.json("session", "export", "--session", PARENT)).events).toHaveLength(39);
  expect((await user.json("session", "export")).events).toHaveLength(53);
  expect(await user.json("checkpoint", "list")).toMatchObject([{ name: "mark" }]);
  expect(await user.json("staged", "list")).toMatchObject([
    { path: "c.txt", diff: expect.stringContaining("+staged") },
  ]);

  expect((await user.run("-c")).code).toBe(0);
  expect(user.server.requests[0].userTexts).toEqual(expect.arrayContaining(["first prompt", "second prompt"]));
  expect(user.results().slice(0, 4)).toEqual([
    "1|old",
    expect.any(String),
    expect.stringContaining("1999\n2000"),
    "[ ] Finish",
  ]);
  expect((await user.bmo("undo")).code).toBe(0);
  expect([user.read("a.txt"), user.read("b.txt")]).toEqual(["old\n", "keep\n"]);
});

test("a database of format 2 opens whole, and the capsule that a command made can be undone and redone", async () => {
  const files = { "edited.txt": "new\n", "changed.txt": "after\n", "made.txt": "made\n" };
  using user = withFixture("format-2.db", files);
  const after = treeOf(user.cwd);
  expect(await user.json("session", "list")).toMatchObject([{ id: "ses_624f349ab711", title: "first prompt" }]);
  expect((await user.json("session", "export")).events).toHaveLength(37);
  expect(await user.json("checkpoint", "list")).toMatchObject([{ name: "mark" }]);

  expect(await user.bmo("undo")).toMatchObject({ code: 0, stdout: expect.stringContaining('Undid "second prompt"') });
  expect(["changed.txt", "notes/gone.txt", "edited.txt"].map(user.read)).toEqual(["before\n", "only copy\n", "new\n"]);
  expect(existsSync(user.path("made.txt"))).toBe(false);
  expect((await user.bmo("redo")).code).toBe(0);
  expect(treeOf(user.cwd)).toEqual(after);

  expect((await user.run("-c")).code).toBe(0);
  expect(user.server.requests[0].userTexts).toEqual(expect.arrayContaining(["first prompt", "second prompt"]));
});

test("what 0.1.0 recorded only in words is read as data, and the statuses say what they said then", async () => {
  using user = withFixture("format-2-results.db", { "a.txt": "a\n" });
  // The first command's result is long enough to lie in a blob.
  expect((await user.json("session", "capsule")).checks).toEqual([
    { command: "seq 1 2000; grep -q missing a.txt", outcome: "failed" },
    { command: "cat a.txt", outcome: "passed" },
  ]);
  const { cues } = await user.json("session", "cues");
  expect(cues).toMatchObject([{ kind: "stopped_run" }, { text: "Nobody was there to approve: run make install" }]);
  const [{ entries }] = (await user.json("journal", "export")).days;
  expect(entries.map(({ kind }) => kind).join(" ")).toBe(
    "prompt command failure command command refusal answer ending",
  );

  const { events } = await user.json("session", "export");
  const dataOf = (type) => events.filter((event) => event.type === type).map((event) => event.data);
  expect(dataOf("call.started").map(({ kind }) => kind)).toEqual(["execute", "execute", "read", "execute"]);
  expect(dataOf("call.finished")[0].content[0].text).toEndWith("1999\n2000\n[Exit code 1.]");
  expect(dataOf("permission.decided").at(-1).decisions).toMatchObject([{ code: "command", needsApproval: true }]);
});
