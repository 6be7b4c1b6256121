import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { bash, call, DONE, setUp } from "../support/bmo.ts";

const CHECK = "echo >> runs; grep good src/a || { echo 'src/a is bad'; false; }";
const config = `[[contracts]]\npaths = ["src"]\nchecks = ["${CHECK}"]`;
const files = { "src/a": "start" };
const set = (word) => bash(`echo 'echo ${word} > src/a' | sh`);

test("the agent is sent back with a failed check's output, until it passes", async () => {
  using user = setUp([set("bad"), DONE, set("good"), DONE], { config, files });
  expect(await user.run("-y")).toMatchObject({ code: 0, stderr: expect.stringContaining("• check") });
  expect(user.server.requests[2].userTexts.at(-1)).toContain("src/a is bad");
  expect(user.read("runs")).toHaveLength(2);
});

test("a check that never passes ends the run with exit 3", async () => {
  using user = setUp(({ results }) => (results.length > 0 ? DONE : set("bad")), { config, files });
  expect(await user.run("-y")).toMatchObject({
    code: 3,
    status: "stopped",
    error: expect.stringContaining("src/a is bad"),
  });
  expect(user.server.requests).toHaveLength(5);
});

test("a check must pass after the last change, and the model's own run of it counts", async () => {
  const list = call("contract_list_obligations", {});
  const preflight = call("contract_preflight_report", { paths: ["src/new", "README"] });
  using user = setUp([set("good"), bash(CHECK), list, set("good again"), list, preflight, DONE], { config, files });
  const { code, session_id } = await user.run("-y");
  const [, , passed, , open, report] = user.results();
  const listing = (status) => ({
    session_id,
    generation_id: expect.any(Number),
    obligations: [{ id: expect.any(String), check: CHECK, status, paths: ["src/a"] }],
  });
  expect(code).toBe(0);
  expect(JSON.parse(passed)).toEqual(listing("passed"));
  expect(JSON.parse(open)).toEqual(listing("open"));
  expect(JSON.parse(report).paths).toEqual([
    { path: "src/new", checks: [CHECK] },
    { path: "README", checks: [] },
  ]);
  expect(user.read("runs")).toHaveLength(2);
});

test("other files oblige nothing", async () => {
  using user = setUp([bash("touch other"), DONE], { config, files });
  expect(await user.run("-y")).toMatchObject({ code: 0 });
  expect(existsSync(user.path("runs"))).toBe(false);
});

test("a waiver needs a reason and the user's approval, which -y is not", async () => {
  const waive = (reason) => call("contract_waive_obligation", { id: CHECK, reason });
  using user = setUp([set("bad"), waive(""), waive("flaky"), waive("flaky"), DONE], { config, files });
  await user.run("-y", "--max-turns", "3");
  expect((await user.run("-c", "--auto-approve-tools", "contract_waive_obligation")).code).toBe(0);
  expect(user.results().slice(1)).toEqual(
    ["reason must not be empty", "Refused: waive", '"waived"'].map((text) => expect.stringContaining(text)),
  );
});

test("an untrusted project's checks do not run, and the run says so", async () => {
  using user = setUp([set("bad"), DONE], { files: { ...files, "bmo.toml": config } });
  expect(await user.run("-y")).toMatchObject({ code: 3 });
  expect(existsSync(user.path("runs"))).toBe(false);
});

test("a change that was undone obliges nothing", async () => {
  using user = setUp([set("bad"), DONE], { config, files });
  await user.run("-y", "--max-turns", "1");
  await user.bmo("undo");
  expect(await user.run("-c")).toMatchObject({ code: 0 });
  expect(existsSync(user.path("runs"))).toBe(false);
});
