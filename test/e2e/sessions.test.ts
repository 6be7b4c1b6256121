import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { scratch } from "../support/scratch.ts";
import { enterLines, openTerminal } from "../support/terminal.ts";

const open = (user) => new Database(join(user.data, "bmo.db"));
const blobCount = (user) => open(user).query("SELECT count(*) FROM blobs").values()[0][0];

test("sessions are titled, listed with this folder's first, named and searched", async () => {
  using user = setUp([{ text: "A 100% Überraschung." }, DONE, DONE]);
  await user.bmo("run", "first\nand more");
  await user.bmo("run", "second");
  await user.bmo("run", "elsewhere", "--cwd", scratch());
  await user.bmo("session", "rename", "Renamed");
  const titles = async (...args) => (await user.json("session", ...args)).map((row) => row.title);

  expect(await titles("list")).toEqual(["Renamed", "first", "elsewhere"]);
  expect(await titles("search", "100% über")).toEqual(["first"]);
  expect(await titles("search", "renamed")).toEqual(["Renamed"]);
  expect(await titles("search", ".*")).toEqual([]);
  expect(await user.json("session", "status")).toMatchObject({
    title: "Renamed",
    turns: 1,
    state: "completed",
    cost_usd: null,
  });
});

test("an export has the whole conversation, and its text stays text", async () => {
  using user = setUp([bash("echo '```'"), DONE]);
  await user.run();
  expect((await user.bmo("session", "export")).stdout).toMatch(
    /## You\n\nthe task.*````\n```\n\[Exit code 0\.\]\n````\n\nDone\./s,
  );
  const { events } = await user.json("session", "export");
  expect(events.map((event) => event.seq)).toEqual(events.map((_, index) => index + 1));
});

test("a branch goes on from its turn, and outlives its parent, whose own blobs are erased", async () => {
  const long = (word) => `${word} `.repeat(2000);
  using user = setUp(() => DONE);
  await user.bmo("run", long("shared"));
  const { session_id: parent } = await user.json("run", "-c", long("private"));
  expect((await user.bmo("session", "branch", "--turn", "3")).code).toBe(2);
  await user.bmo("session", "branch", "--turn", "1");

  expect((await user.bmo("session", "delete")).code).toBe(3);
  expect((await user.bmo("session", "delete", "--session", parent)).code).toBe(0);
  await user.run("-c");
  expect(user.server.requests.at(-1).userTexts).toEqual([long("shared"), "the task"]);
  expect(readFileSync(join(user.data, "bmo.db"), "latin1")).not.toContain("private private");
  await user.bmo("session", "delete", "--yes");
  expect(blobCount(user)).toBe(0);
  expect(await user.json("session", "list")).toEqual([]);
});

test("session resume opens the REPL at a terminal, where /branch moves to the branch", async () => {
  using user = setUp(() => DONE);
  await user.bmo("run", "one");
  await user.bmo("run", "-c", "two");
  using terminal = openTerminal(user, ["session", "resume"]);
  await terminal.see("is healthy");
  await terminal.send("/branch 1");
  await terminal.see("is a branch");
  await terminal.send("three");
  await terminal.see("Done.");
  expect(user.server.requests.at(-1).userTexts).toEqual(["one", "three"]);
});

test("sixteen processes share one data folder with no lost event", async () => {
  using user = setUp(({ results, userTexts }) =>
    results.length < 20 ? call("write", { file_path: `${userTexts[0]}-${results.length}`, content: "x" }) : DONE,
  );
  const results = await Promise.all(Array.from({ length: 16 }, (_, index) => user.json("run", "-y", `p${index}`)));
  for (const result of results) {
    expect(result).toMatchObject({ status: "completed" });
    expect(result.files_changed).toHaveLength(20);
  }
  const sql = `SELECT max(seq) - count(*) AS lost, sum(type = 'call.finished') AS calls
    FROM events GROUP BY session_id`;
  expect(open(user).query(sql).all()).toEqual(Array(16).fill({ lost: 0, calls: 20 }));
}, 180_000);

test("storage follows content, not the number of deltas or repeats", async () => {
  const deltas = Array.from({ length: 1000 }, () => ({ choices: [{ index: 0, delta: { content: "word " } }] }));
  const answer = { events: [...deltas, { choices: [{ index: 0, delta: {}, finish_reason: "stop" }] }] };
  const flip = (turn) =>
    call("edit", { file_path: "big", old_string: "ab"[turn % 2], new_string: "ba"[turn % 2], replace_all: true });
  const script = ({ lastResults, userTexts }) => (lastResults.length > 0 ? answer : flip(userTexts.length - 1));
  using user = setUp(script, { wire: "chat", files: { big: `a${"x".repeat(2499)}\n`.repeat(1000) } });
  const sizeOf = (name) => statSync(join(user.data, name), { throwIfNoEntry: false })?.size ?? 0;
  let largestWal = 0;
  const watch = setInterval(() => {
    largestWal = Math.max(largestWal, sizeOf("bmo.db-wal"));
  }, 20);
  expect((await enterLines(user, Array(50).fill("flip"), ["-y"])).code).toBe(0);
  expect(user.server.requests).toHaveLength(100);

  clearInterval(watch);
  expect(largestWal).toBeLessThan(17_000_000);
  // The database holds two versions of a 2.5 MB file, and the two 5 MB diffs between them.
  expect(sizeOf("bmo.db") + sizeOf("bmo.db-wal")).toBeLessThan(17_000_000);
}, 180_000);

test("old snapshots and spill files are swept, and the conversation stays", async () => {
  using user = setUp([bash("seq 20000; echo 1 > f"), DONE, DONE], { files: { f: "0" } });
  await user.run("-y");
  const [spill] = /\S+\.log/.exec(user.results()[0]);
  utimesSync(spill, 1, 1);
  open(user).run("UPDATE session_blobs SET snapshot_at = 1 WHERE snapshot_at IS NOT NULL");
  rmSync(join(user.data, "last-sweep"));

  expect((await user.run("-c")).code).toBe(0);
  expect(existsSync(spill)).toBe(false);
  expect((await user.bmo("undo")).stderr).toContain("expired");
  expect((await user.bmo("session", "export")).stdout).toContain("20000");
});

test.skipIf(process.platform !== "linux")(
  "a session of 25 MB is resumed, and idles, in bounded memory, with only its live context",
  async () => {
    const files = { big: Array.from({ length: 3000 }, (_, line) => `${line} ${"text ".repeat(40)}\n`).join("") };
    const peakMibOf = ({ pid }) => /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
    let step = 0;
    let resumed = null;
    const script = ({ tools, userTexts, body }) => {
      user.server.requests.length = 0;
      if (tools.length > 0 && userTexts.includes("resume")) {
        return { text: JSON.stringify({ mib: peakMibOf(resumed), sent: JSON.stringify(body).length }) };
      }
      if (tools.length === 0 || step >= 2500) return DONE;
      return {
        calls: Array.from({ length: 25 }, () => ({
          name: "view",
          args: { file_path: "big", offset: ++step, limit: 50 },
        })),
      };
    };
    using user = setUp(script, {
      files,
      wire: "chat",
      config: "[providers.fake.models.model]\ncontext_window = 200000",
    });
    await user.run();
    expect(statSync(join(user.data, "bmo.db")).size).toBeGreaterThan(25_000_000);

    resumed = user.start(["run", "-c", "resume"]);
    const { mib, sent } = JSON.parse(await resumed.stdout.text());
    expect(mib).toBeLessThan(100);
    expect(sent).toBeLessThan(800_000);

    await resumed.exited;
    using terminal = openTerminal(user, ["-c"]);
    await terminal.idle();
    const atPrompt = peakMibOf(terminal.child);
    // Idling is what is measured: the REPL polls the log about fifteen times in this span.
    await Bun.sleep(1500);
    expect(peakMibOf(terminal.child)).toBeLessThan(Math.min(100, atPrompt + 20));
  },
  180_000,
);

test("deleting a session erases what was typed in it, and the snapshots that no live process holds", async () => {
  const script = ({ lastResults }) => (lastResults.length > 0 ? DONE : bash("echo more >> notes"));
  using user = setUp(script, { files: { notes: "PRIVATE file\n" } });
  await enterLines(user, ["PRIVATE prompt é", "!echo PRIVATE command"], ["-y"]);
  const [{ id }] = await user.json("session", "list");
  writeFileSync(join(user.data, "history.jsonl.old"), '"PRIVATE prompt é"\n"an older prompt"\n');
  await enterLines(user, ["/help"]);
  const stores = () => readdirSync(join(user.data, "snapshots")).filter((name) => name.endsWith(".db"));
  expect(stores()).toHaveLength(1);

  expect((await user.bmo("session", "delete", id, "--cwd", scratch())).code).toBe(0);
  const files = readdirSync(user.data, { recursive: true }).map((name) => join(user.data, name));
  const holding = (text) =>
    files.filter((file) => statSync(file).isFile() && readFileSync(file, "latin1").includes(text));
  expect(holding("PRIVATE")).toEqual([]);
  expect(holding("an older prompt")).not.toBeEmpty();
  expect(holding('"/help"')).not.toBeEmpty();
  expect(stores()).toEqual([]);

  const { session_id } = await user.run("-y");
  using terminal = openTerminal(user, ["-y"]);
  await terminal.send("go");
  await terminal.see("Done.");
  expect((await user.bmo("session", "delete", session_id)).code).toBe(0);
  expect(stores()).toHaveLength(1);
});
