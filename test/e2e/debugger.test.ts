import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { openProject } from "../../src/app.ts";
import { text } from "../../src/core/message.ts";
import { recordRun, workOf } from "../features/inspect/debugger/recording.ts";
import { bash, call, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { scratch, writeTree } from "../support/scratch.ts";
import { serve } from "../support/serve.ts";
import { openTerminal } from "../support/terminal.ts";

const PRICES = "[providers.fake.models.model]\ninput_price = 3\noutput_price = 15\n";
const ledger = async (user, ...args) => JSON.parse((await user.bmo("debugger", "--format", "json", ...args)).stdout);

async function pagesOf(user, limit = undefined) {
  const project = openProject({ folder: user.cwd, env: user.env });
  const status = project.operations.find(({ names }) => names.tool === "get_agent_run_events");
  const pages = [];
  for (let after = 0; after !== null; after = pages.at(-1).next_after) {
    pages.push(await project.invoke(status, { after, limit }));
  }
  await project.close();
  return pages;
}

test("the ledger tells a run in order, with the run's own figures", async () => {
  const steps = [{ status: 503, retryAfter: 0 }, call("view", { file_path: "a.txt" }), bash("touch b"), DONE];
  using user = setUp(steps, { files: { "a.txt": "the words\x1b[2J\x07" }, config: PRICES });
  const { run_id, usage, cost_usd, status } = await user.run();
  const { run, events, source } = await ledger(user);
  expect(source).toBe("log");
  expect(run).toMatchObject({ run_id, usage, cost_usd, status, steps: 3, calls: 2, retries: 1 });
  expect(events.find(({ type }) => type === "call.started")).toMatchObject({
    step: 1,
    data: { call_id: expect.any(String) },
  });

  const { stdout } = await user.bmo("debugger");
  const story = [
    "prompt: the task",
    "Step 1",
    "retry: ",
    "tokens in.*\\$0\\.",
    "call view a.txt",
    "result: 1\\|the words",
  ];
  expect(stdout).toMatch(
    new RegExp([...story, "Step 2", "refused by policy: ", "Step 3", "Done", "stopped"].join(".*"), "s"),
  );
  expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
});

test("a reply's time is that of its own attempt, and paths are told from the session's folder", async () => {
  using user = setUp([{ status: 429, retryAfter: 0.2 }, call("write", { file_path: "made", content: "x" }), DONE]);
  await user.run("-y");
  const { events } = await ledger(user);
  const [, asked] = events.filter(({ type }) => type === "model.asked");
  const replied = events.find(({ type }) => type === "model.replied");
  expect(replied.data.duration_ms).toBeLessThanOrEqual(replied.at_ms - asked.at_ms);
  expect(events.map((event) => event.text)).toContain("changed made");
});

test("the head of the ledger and of the page tell of a change of mode or model", async () => {
  using user = setUp();
  recordRun(user, [["run.shifted", { mode: "plan", model: "fake/strong" }], ...workOf(1)]);
  const head = "on fake/model, in code mode; then on fake/strong, in plan mode";
  expect((await user.bmo("debugger")).stdout).toContain(head);
  await user.bmo("debugger", "--html", "run.html");
  expect(user.read("run.html")).toContain(head);
});

test("a session's other runs are listed, and found by id or number", async () => {
  using user = setUp(() => DONE);
  const first = await user.run();
  const second = await user.run("-c");
  expect((await user.bmo("debugger")).stdout).toMatch(new RegExp(`1  ${first.run_id}.*\n> 2  ${second.run_id}`));
  expect(await ledger(user, "1")).toEqual(await ledger(user, first.run_id.toUpperCase()));
  expect((await ledger(user, "1")).events.at(-1).type).toBe("run.ended");
  await user.run();
  expect((await ledger(user, second.run_id)).session_id).toBe(first.session_id);
  for (const args of [["2"], ["0"], ["run_none"], ["--limit", "0"], ["--limit", "5000"], ["--after", "x"]]) {
    expect(await user.bmo("debugger", ...args)).toMatchObject({ code: 2 });
  }
});

test("pages of any size give each event once, with the same step", async () => {
  using user = setUp();
  recordRun(user, workOf(12));
  const whole = (await pagesOf(user)).flatMap((page) => page.events);
  expect(whole.map(({ seq }) => seq)).toEqual(whole.map((_, index) => index + 1));
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 100 }), async (limit) => {
    expect((await pagesOf(user, limit)).flatMap((page) => page.events)).toEqual(whole);
  });
  await fc.assert(property, { seed: 7, numRuns: 8 });
});

test("a page stays within a tool result, however large its events", async () => {
  using user = setUp();
  const huge = '\x01"'.repeat(5000);
  const prompt = ["user.prompted", { content: Array(30).fill(text(huge)) }];
  recordRun(user, [...Array(20).fill(prompt), ["run.ended", { status: "failed", error: huge }]]);
  const pages = await pagesOf(user, 1000);
  expect(Math.max(...pages.map((page) => JSON.stringify(page).length))).toBeLessThan(50_000);
  expect(pages.flatMap((page) => page.events)).toHaveLength(22);
});

test("the model gets the same JSON, cannot write a page, and cannot read another project's run", async () => {
  const asks = [DONE, DONE];
  using user = setUp(() => asks.shift() ?? DONE);
  const { run_id: run } = await user.run();
  const foreign = await user.run("--cwd", scratch());
  const inputs = [{ run }, { run, html: "x.html" }, { run: foreign.run_id }];
  asks.push(...inputs.map((input) => call("get_agent_run_events", input)));
  await user.run();
  const [own, page, other] = user.results();
  expect(JSON.parse(own)).toEqual(await ledger(user, run));
  expect(page).toContain("html is not an argument");
  expect(other).toContain("belongs to another project");
  expect(readdirSync(user.cwd)).toEqual([]);
});

test("HTTP gives the same page of events, and writes no file", async () => {
  using user = setUp([DONE]);
  const { run_id: run } = await user.run();
  await using server = await serve(user);
  const { body } = await server.get(`/v1/agent-runs/${run}/events?after=2&limit=2`);
  expect(body).toEqual(await ledger(user, "--after", "2", "--limit", "2"));
  expect(body.events.map(({ seq }) => seq)).toEqual([3, 4]);
  expect(body.next_after).toBe(4);
  expect((await server.get("/v1/agent-runs/run_none/events")).status).toBe(404);
  await server.get(`/v1/agent-runs/${run}/events?html=x.html&file=x.html`);
  expect(readdirSync(user.cwd)).toEqual([]);
});

test("a run is running while it is held, and the time after a crash is not counted", async () => {
  using user = setUp([{ text: "Half", fault: "stall" }, DONE]);
  const child = user.start(["run", "the task"]);
  await until(() => user.server.requests.length);
  expect((await ledger(user)).run.status).toBe("running");
  child.kill("SIGKILL");
  await outcomeOf(child);
  const { run } = await ledger(user);
  expect(run).toMatchObject({ status: "interrupted", steps: 1 });
  await user.run("-c");
  expect((await ledger(user, "1")).run).toEqual(run);
});

test("the REPL shows the ledger, prints a request and writes the page", async () => {
  using user = setUp([DONE]);
  using terminal = openTerminal(user);
  await terminal.send("go");
  await terminal.shows("Done.");
  await terminal.send("/debugger");
  await terminal.shows("asked fake/model");
  await terminal.send("/debugger --after=1 --limit 2");
  await terminal.shows("--after=3");
  await terminal.send("/debugger 1 --request 1");
  await terminal.shows('"role": "user"');
  await terminal.send("/debugger --html ~/my run.html");
  await terminal.shows("Wrote run_");
  expect(existsSync(join(user.home, "my run.html"))).toBe(true);
});

test("a run of format 1 is shown", async () => {
  using user = setUp();
  writeTree(user.data, { "bmo.db": readFileSync(join(import.meta.dir, "../fixtures/format-1.db")) });
  const debug = (...args) => user.bmo("debugger", "1", "--session", "ses_569a800dce71", ...args);
  expect((await debug()).stdout).toMatch(/prompt: first prompt.*call view/s);
  await debug("--html", "old.html");
  expect(user.read("old.html")).toContain("first prompt");
});
