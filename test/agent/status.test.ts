import { expect, test } from "bun:test";
import { call, DONE } from "../support/bmo.ts";
import { openSession } from "../support/project.ts";

const config = "[providers.fake.models.model]\ncontext_window = 100000\ninput_price = 3\noutput_price = 15\n";

test("a session with no events has a status and a recap, and asking stores nothing", async () => {
  await using user = await openSession();
  expect(await user.control("status")).toEqual({ contextShare: null, costUsd: 0 });
  expect(await user.control("recap")).toEqual([]);
  expect((await user.slash("cost")).text).toBe("Nothing has been spent yet.");
  expect((await user.slash("session list")).output).toEqual([]);
});

test("the status gives the last request's share of the window, and the cost of every run", async () => {
  await using user = await openSession([DONE, DONE], { config });
  const first = await user.control("prompt", { text: "one" });
  const second = await user.control("prompt", { text: "two" });
  const { contextShare, costUsd } = await user.control("status");
  expect(contextShare).toBe(user.server.requests[1].promptTokens / 100_000);
  expect(costUsd).toBeGreaterThan(0);
  expect(costUsd).toBeCloseTo(first.cost_usd + second.cost_usd, 9);
});

test("cost is shown by model, and is unknown in all if one model has no price", async () => {
  await using user = await openSession([DONE, DONE], { config });
  const { cost_usd, usage } = await user.control("prompt", { text: "one" });
  await user.control("prompt", { text: "two", model: "fake/other" });
  expect(JSON.parse((await user.bmo("session", "cost", "--format", "json")).stdout)).toMatchObject({
    cost_usd: null,
    models: [
      { model: "fake/model", cost_usd, usage },
      { model: "fake/other", cost_usd: null },
    ],
  });
  expect((await user.slash("cost")).text).toContain("In all: cost unknown");
});

test("the recap has the last three prompts and their final answers, without attachments", async () => {
  const working = { text: "Looking.", ...call("view", { file_path: "a" }) };
  await using user = await openSession([DONE, DONE, DONE, working, { text: "Last." }], { files: { a: "inside" } });
  for (const text of ["1", "2", "3", "4"]) await user.control("prompt", { text, attach: ["a"] });
  const said = (await user.control("recap")).map(({ role, text }) => `${role} ${text}`);
  expect(said).toEqual(["user 2", "assistant Done.", "user 3", "assistant Done.", "user 4", "assistant Last."]);
});

test("a front end can mask text, and find the data folder", async () => {
  await using user = await openSession();
  expect(user.project.mask(`key ${user.server.key}`)).toMatch(/^key \[masked:/);
  expect(user.project.dataFolder).toBe(user.data);
});

test("/tools lists what the model is sent, and what is kept from it", async () => {
  await using user = await openSession([DONE], { config: '[options]\ndisabled_tools = ["write"]' });
  const { output } = await user.slash("tools");
  await user.control("prompt", { text: "the task" });
  expect(output.resident).toEqual(user.server.requests[0].tools);
  expect(output.indexed).toContain("ask_question");
  expect(output.unavailable.map(({ name }) => name)).toContain("lsp_rename");
  expect(output.disabled).toEqual(["write", "apply_patch"].map((name) => ({ name, rule: "options.disabled_tools" })));
  expect((await user.slash("tools", { agent: "task" })).output.resident).toEqual(["view", "search"]);
});

test("/agents describes the agents, and /agent chooses one that exists", async () => {
  await using user = await openSession();
  const agent = user.named("agent");
  expect((await user.slash("agents")).text).toContain(
    "task: Read-only research\n  model: the session's\n  tools: view",
  );
  expect((await user.project.choices(agent)).map((choice) => choice.value)).toEqual(["coder", "task"]);
  expect(agent.sets((await user.slash("agent", { name: "Task" })).output)).toEqual({ agent: "task" });
  await expect(user.slash("agent", { name: "nobody" })).rejects.toThrow("Use one of: coder, task.");
});
