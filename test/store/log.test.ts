import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { statSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { createMask } from "../../src/core/mask.ts";
import { chooseJournalMode, openDatabase } from "../../src/store/database.ts";
import { IDLE_SESSIONS_KEPT } from "../../src/store/folds.ts";
import { Log } from "../../src/store/log.ts";
import { MIGRATIONS } from "../../src/store/migrations.ts";
import { until } from "../support/bmo.ts";
import { scratch } from "../support/scratch.ts";

const notes = { name: "notes", initial: () => [], on: { "note.added": (all, { text }) => all.push(text) } };

function begin(folder = join(scratch(), "data")) {
  const session = new Log(folder, createMask([])).create("/project");
  const release = session.hold();
  session.touch("title");
  const elsewhere = () => new Log(folder, createMask([])).find(session.id);
  return { folder, session, release, elsewhere };
}

test("any text comes back from the log as it went in", async () => {
  const { session, elsewhere } = begin();
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("\0blob:abc", `\ufeff${"long ".repeat(2000)}`));
  const texts = await fc.sample(text, { seed: 7, numRuns: 1200 });
  for (const each of texts) session.append("note.added", { text: each });
  expect(elsewhere().fold(notes)).toEqual(texts);
});

test("a long text is stored once, however often it is logged", () => {
  const { folder, session } = begin();
  for (let count = 0; count < 20; count++) session.append("note.added", { text: "x".repeat(100_000) });
  const database = new Database(join(folder, "bmo.db"));
  expect(database.query("SELECT count(*), sum(length(bytes)) FROM blobs").values()).toEqual([[1, 100_000]]);
});

test("a follower gets every event once and in order, whichever connection wrote it", async () => {
  const { session, elsewhere } = begin();
  session.append("note.added", { text: "before" });
  const seen = [];
  const stop = session.follow(0, (event) => {
    seen.push(event.data.text);
    if (event.data.text === "other") session.append("note.added", { text: "reply" });
  });
  elsewhere().append("note.added", { text: "other" });
  await until(() => seen.length === 3);
  stop();
  session.append("note.added", { text: "after" });
  expect(seen).toEqual(["before", "other", "reply"]);
});

test("one run holds a session at a time", () => {
  const { release, elsewhere } = begin();
  expect(() => elsewhere().hold()).toThrow("busy in another run");
  release();
  expect(() => elsewhere().hold()()).not.toThrow();
});

test("the data is private to the user", () => {
  const { folder } = begin();
  const modeOf = (name) => statSync(join(folder, name)).mode & 0o777;
  expect([".", "bmo.db", "bmo.db-wal"].map(modeOf)).toEqual([0o700, 0o600, 0o600]);
});

test("a migration applies whole or not at all, and a newer format is refused", () => {
  const { folder, session, elsewhere } = begin();
  session.append("note.added", { text: "kept" });
  const file = join(folder, "bmo.db");

  expect(() => openDatabase(file, [...MIGRATIONS, "DELETE FROM events; NONSENSE"])).toThrow("cannot use its database");
  expect(elsewhere().fold(notes)).toEqual(["kept"]);
  openDatabase(file, [...MIGRATIONS, "CREATE TABLE later (x)"]).close();
  expect(() => openDatabase(file)).toThrow("written by a newer bmo");
});

test("a long session is resumed from its stored folds and a short tail, by the same build only", () => {
  const folder = scratch();
  let handled = 0;
  const count = {
    name: "count",
    initial: () => ({ notes: 0 }),
    on: { "note.added": (state) => [state.notes++, handled++] },
  };
  const session = new Log(folder, createMask([]), "one").create("/project");
  session.touch("title");
  for (let index = 0; index < 5100; index++) {
    session.append("note.added", { text: "x" });
    session.fold(count);
  }
  const resumedBy = (build) => {
    handled = 0;
    return [new Log(folder, createMask([]), build).find(session.id).fold(count).notes, handled];
  };
  expect([resumedBy("one"), resumedBy("two")]).toEqual([
    [5100, 100],
    [5100, 5100],
  ]);
});

test("snapshots beyond the size limit expire oldest first, and what is lasting stays", async () => {
  const { folder, session } = begin();
  const hashes = [];
  for (const [index, keeping] of ["lasting", "snapshot", "snapshot", "snapshot"].entries()) {
    hashes.push(session.putBlob(Buffer.alloc(1000, index), keeping));
    await Bun.sleep(2);
  }
  session.putBlob(Buffer.alloc(1000, 0), "snapshot");
  new Log(folder, createMask([])).expireSnapshots(0, 2500);
  expect(hashes.map((hash) => session.getBlob(hash) !== undefined)).toEqual([true, false, true, true]);
});

test("WAL is avoided on a network file system", () => {
  const [nfs, cifs, ext4] = [0x6969, 0xff534d42 | 0, 0xef53];
  expect([nfs, cifs, ext4].map(chooseJournalMode)).toEqual(["TRUNCATE", "TRUNCATE", "WAL"]);
});

test("only running and recent sessions keep their folds in memory, and the others fold again", () => {
  const log = new Log(join(scratch(), "data"), createMask([]));
  const sessions = Array.from({ length: IDLE_SESSIONS_KEPT + 2 }, () => log.create("/project"));
  const [running, oldest] = sessions;
  const release = running.hold();
  const states = sessions.map((session) => {
    session.touch();
    session.append("note.added", { text: session.id });
    return session.fold(notes);
  });
  expect(running.fold(notes)).toBe(states[0]);
  expect(sessions.at(-1).fold(notes)).toBe(states.at(-1));
  expect(oldest.fold(notes)).not.toBe(states[1]);
  expect(oldest.fold(notes)).toEqual([oldest.id]);
  release();
});

test("a branch goes on from its parent's stored folds, unless they are past its point", () => {
  const folder = join(scratch(), "data");
  const log = new Log(folder, createMask([]));
  const session = log.create("/project");
  session.touch();
  let handled = 0;
  const counting = { name: "counting", initial: () => [], on: { "note.added": (all) => all.push(handled++) } };
  session.atomically(() => {
    for (let count = 0; count < 1500; count++) session.append("note.added", { text: "x" });
  });
  session.fold(counting);
  expect([log.branch(session, 1500).fold(counting).length, handled]).toEqual([1500, 1500]);
  expect(log.branch(session, 1200).fold(counting)).toHaveLength(1200);
});
