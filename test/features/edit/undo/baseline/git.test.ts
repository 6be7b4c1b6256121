import { expect, test } from "bun:test";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { PinnedFiles } from "../../../../../src/features/edit/undo/baseline/contents.ts";
import { GitObjects } from "../../../../../src/features/edit/undo/baseline/git.ts";
import { parseIndex } from "../../../../../src/workspace/git.ts";
import { lacks } from "../../../../support/programs.ts";
import { scratch, writeTree } from "../../../../support/scratch.ts";
import { commitAll } from "../../../../support/undo.ts";

const linesUpTo = (count) =>
  Array.from({ length: count }, (_, line) => `line ${line} ${Bun.hash(`${line}`)}\n`).join("");

test.skipIf(lacks("git")).each([
  ["loose", "sha1", []],
  ["with offset deltas", "sha1", ["repack", "-adf"]],
  ["with deltas by id", "sha1", ["-c", "repack.useDeltaBaseOffset=false", "repack", "-adf"]],
  ["packed under SHA-256", "sha256", ["repack", "-adf"]],
])("every blob is read as git stored it, %s, even once its files are deleted", (_, format, packing) => {
  const cwd = scratch({ empty: "" });
  const git = commitAll({ cwd, env: { PATH: process.env.PATH, HOME: cwd } }, `--object-format=${format}`);
  const contents = new Map([[git("hash-object", "empty"), ""]]);
  for (const count of [10, 4000, 4100, 4200, 9000]) {
    const content = linesUpTo(count).replace("line 7 ", `changed at ${count} `);
    writeTree(cwd, { file: content });
    git("add", ".");
    git("commit", "-m", "more");
    contents.set(git("hash-object", "file"), content);
  }
  if (packing.length > 0) git(...packing);

  const pins = new PinnedFiles(cwd);
  const objects = new GitObjects(pins);
  expect(objects.pin(join(cwd, ".git/objects"))).toBe(true);
  rmSync(join(cwd, ".git"), { recursive: true });
  for (const [id, content] of contents) expect(objects.read(id)?.toString()).toBe(content);
  expect(objects.read("0".repeat(format === "sha1" ? 40 : 64))).toBeUndefined();
  pins.close();
});

test.skipIf(lacks("git")).each(["2", "3", "4"])("an index of version %s gives what git lists", (version) => {
  const cwd = scratch({ a: "1", "a.b/c": "2", "d/e/f": "3", "d/é": "4", "d/z": "5", z: "6" });
  const git = commitAll({ cwd, env: { PATH: process.env.PATH, HOME: cwd } });
  if (version === "3") git("update-index", "--skip-worktree", "d/z");
  git("update-index", "--index-version", version);
  const index = parseIndex(readFileSync(join(cwd, ".git/index")), 20);
  const listed = Array.from({ length: index.count }, (_, at) => `100644 ${index.getId(at)} 0\t${index.getName(at)}\0`);
  expect(listed.join("")).toBe(git("ls-files", "--stage", "-z"));
  expect([...index.listRanges()].map(({ prefix, to }) => `${prefix}${to}`)).toEqual([
    "1",
    "a.b/2",
    "d/e/3",
    "d/5",
    "6",
  ]);
});
