import { expect, test } from "bun:test";
import { linkSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createMask } from "../../../src/core/mask.ts";
import { repairWrites, save } from "../../../src/features/files/save.ts";
import { Log } from "../../../src/store/log.ts";
import { diskFiles } from "../../../src/workspace/disk.ts";
import { openWorkspace } from "../../../src/workspace/workspace.ts";
import { scratch } from "../../support/scratch.ts";

const BEFORE = "the old content, which is the longer\n";
const AFTER = "THE NEW CONTENT\n";

/** Starts a save on a disk that does `partly` and then never returns, as if the process had died there. */
async function dieWhileSaving(method, partly) {
  const root = scratch({ file: BEFORE });
  const path = join(root, "file");
  if (method === "overwrite") linkSync(path, join(root, "twin"));
  const data = scratch();
  const disk = diskFiles(data);
  const session = new Log(data, createMask([])).create(root);
  session.beginRun(() => {});

  const { promise: died, resolve } = Promise.withResolvers();
  const dying = { ...disk, [method]: (target) => new Promise(() => resolve(partly(target))) };
  const change = { path, before: Buffer.from(BEFORE), after: Buffer.from(AFTER) };
  void save(openWorkspace({ root, cwd: root }, root, dying), session, change);
  await died;

  const resumed = new Log(data, createMask([])).find(session.id);
  return { root, path, resume: () => repairWrites(openWorkspace({ root, cwd: root }, root, disk), resumed) };
}

test.each([1, 7, AFTER.length])("a hard-linked file cut off after %d bytes is restored on resume", async (length) => {
  const { root, resume } = await dieWhileSaving("overwrite", (path) =>
    writeFileSync(path, AFTER.slice(0, length), { flag: "r+" }),
  );
  expect(readFileSync(join(root, "twin"), "utf8")).not.toBe(BEFORE);
  await resume();
  expect(readFileSync(join(root, "twin"), "utf8")).toBe(BEFORE);
});

test("a repair never overwrites what the user has written since", async () => {
  const { path, resume } = await dieWhileSaving("overwrite", (file) => writeFileSync(file, "THE N", { flag: "r+" }));
  writeFileSync(path, "mended by hand\n");
  await resume();
  expect(readFileSync(path, "utf8")).toBe("mended by hand\n");
});

test("a draft left by a kill is removed on resume", async () => {
  const { root, path, resume } = await dieWhileSaving("replace", ({ draft }) => writeFileSync(draft, "THE N"));
  expect(readdirSync(root)).toHaveLength(2);
  await resume();
  expect(readdirSync(root)).toEqual(["file"]);
  expect(readFileSync(path, "utf8")).toBe(BEFORE);
});
