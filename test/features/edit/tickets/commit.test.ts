import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { linkSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createMask } from "../../../../src/core/mask.ts";
import { createCommit, settleOpenTickets } from "../../../../src/features/edit/tickets/commit.ts";
import { Log } from "../../../../src/store/log.ts";
import { createDiskFiles } from "../../../../src/workspace/disk.ts";
import { MAX_COMMIT_FILES } from "../../../../src/workspace/nodes.ts";
import { openWorkspace } from "../../../../src/workspace/workspace.ts";
import { scratch } from "../../../support/scratch.ts";

const BEFORE = "the old content, which is the longer\n";
const AFTER = "THE NEW CONTENT\n";
const file = (text) => ({ kind: "file", bytes: Buffer.from(text) });

function project() {
  const root = scratch({ file: BEFORE });
  const data = scratch();
  const disk = createDiskFiles(data);
  const session = new Log(data, createMask([])).create(root);
  session.touch("title");
  const on = (files) => openWorkspace({ root, cwd: root }, root, files);
  const path = join(root, "file");
  const change = (files = disk) =>
    createCommit(on(files))(session, [{ path, before: file(BEFORE), after: file(AFTER) }]);

  return {
    root,
    path,
    session,
    change,
    commit: (drafts) => createCommit(on(disk))(session, drafts),
    content: () => readFileSync(path, "utf8"),
    changes: () => [...session.read(["files.changed"])].length,
    resume: () => settleOpenTickets(on(disk), new Log(data, createMask([])).find(session.id)),
    sql: (statement) => new Database(join(data, "bmo.db")).run(statement),
    /** Starts the change on a disk that does `partly` and never returns, as if the process had died there. */
    dieIn: (method, partly) =>
      new Promise((died) => change({ ...disk, [method]: (target) => new Promise(() => died(partly(target))) })),
  };
}

const failOn = (type) =>
  `CREATE TRIGGER fault BEFORE INSERT ON events WHEN NEW.type = '${type}' BEGIN SELECT RAISE(ABORT, 'disk full'); END`;

test.each([1, 7, AFTER.length])("a hard-linked file cut off after %d bytes is restored on resume", async (length) => {
  const { root, path, dieIn, resume } = project();
  linkSync(path, join(root, "twin"));
  await dieIn("overwrite", () => writeFileSync(path, AFTER.slice(0, length), { flag: "r+" }));
  expect(await resume()).toEqual([expect.stringContaining("has been restored")]);
  expect(readFileSync(join(root, "twin"), "utf8")).toBe(BEFORE);
});

test("a ticket whose write had not begun settles, and its draft is removed", async () => {
  const { root, dieIn, resume, content, changes } = project();
  await dieIn("replace", ({ draft }) => writeFileSync(draft, "THE N"));
  expect(readdirSync(root)).toHaveLength(2);
  await resume();
  expect(readdirSync(root)).toEqual(["file"]);
  expect(content()).toBe(BEFORE);
  expect(changes()).toBe(0);
  expect(await resume()).toEqual([]);
});

test("a ticket whose write was complete settles as a change", async () => {
  const { path, dieIn, resume, changes } = project();
  await dieIn("replace", () => writeFileSync(path, AFTER));
  await resume();
  expect(changes()).toBe(1);
  expect(await resume()).toEqual([]);
});

test("a file that matches neither side is left alone, and blocks every write", async () => {
  const { root, path, dieIn, resume, commit, content } = project();
  linkSync(path, join(root, "twin"));
  await dieIn("overwrite", () => writeFileSync(path, "mended by hand\n"));
  expect(await resume()).toEqual([expect.stringContaining("/reconcile")]);
  await expect(commit([{ path: join(root, "other"), before: null, after: file("") }])).rejects.toThrow(
    /^change contract mutation admission: effect observation requires reconciliation/,
  );
  expect(content()).toBe("mended by hand\n");
  expect(readdirSync(root).sort()).toEqual(["file", "twin"]);
});

test("nothing is written if the ticket cannot be stored", async () => {
  const { sql, change, content } = project();
  sql(failOn("tickets.reserved"));
  await expect(change()).rejects.toThrow(/^change contract snapshot write failed:/);
  expect(content()).toBe(BEFORE);
});

test("a write whose settlement cannot be stored says so, and settles once it can", async () => {
  const { sql, change, content, resume, changes } = project();
  sql(failOn("files.changed"));
  await expect(change()).rejects.toThrow(/^persist mutation aftercare/);
  sql("DROP TRIGGER fault");
  await resume();
  expect(content()).toBe(AFTER);
  expect(changes()).toBe(1);
});

test("too many tickets at once are refused before any write", async () => {
  const { root, commit } = project();
  const drafts = Array.from({ length: MAX_COMMIT_FILES + 1 }, (_, index) => ({
    path: join(root, `${index}`),
    before: null,
    after: file(""),
  }));
  await expect(commit(drafts)).rejects.toThrow(/^effect observation capacity exhausted/);
  expect(readdirSync(root)).toEqual(["file"]);
});
