import { expect, test } from "bun:test";
import { bash, call, DONE, until } from "../support/bmo.ts";
import { openSession } from "../support/project.ts";

test.each(["messages", "chat", "responses", "gemini"])(
  "a prompt typed during a step follows its tool results, on the %s wire",
  async (wire) => {
    const steer = () => user.control("steer", { text: "use tabs", attach: ["style"] }).then(() => bash("echo hi"));
    await using user = await openSession([steer, DONE], { wire, files: { style: "tabs, always" } });
    expect(await user.control("prompt", { text: "the task" })).toMatchObject({ status: "completed", text: "Done." });

    const sent = JSON.stringify(user.server.requests[1].body);
    expect(sent.indexOf("use tabs")).toBeGreaterThan(sent.indexOf("[Exit code 0.]"));
    expect(sent).toContain("tabs, always");
    expect(user.seen("user.prompted").map((each) => each.queued)).toEqual([
      undefined,
      user.seen("prompt.queued")[0].id,
    ]);
    expect(user.server.rejections).toEqual([]);
  },
);

test("a run does not end as answered while a prompt is queued, however often that happens", async () => {
  const steer = () => user.control("steer", { text: "and more" }).then(() => ({ text: "So far." }));
  await using user = await openSession([...Array(6).fill(steer), DONE]);
  expect(await user.control("prompt", { text: "the task" })).toMatchObject({ status: "completed", text: "Done." });
  expect(user.seen("user.prompted")).toHaveLength(7);
});

test("with no run open nothing is queued, and what an interrupt leaves queued never reaches the model", async () => {
  await using user = await openSession([{ text: "Thinking on", fault: "stall" }, DONE]);
  expect(await user.control("steer", { text: "too early" })).toEqual({ id: null });
  const esc = new AbortController();
  const run = user.control("prompt", { text: "the task" }, esc.signal);
  await until(() => user.seen("delta.text").length);
  expect((await user.control("steer", { text: "left over" })).id).toBeString();
  esc.abort();
  expect((await run).status).toBe("interrupted");
  expect(await user.control("steer", { text: "too late" })).toEqual({ id: null });
  await user.control("prompt", { text: "again" });
  expect(user.server.requests[1].userTexts).toEqual(["the task", "again"]);
});

test("a prompt hook can block a steering prompt", async () => {
  const config = `[[options.hooks.lifecycle.before_agent]]\ncommand = "if grep -q banana; then echo no fruit >&2; exit 2; fi"`;
  const steer = () => user.control("steer", { text: "banana" }).then(() => DONE);
  await using user = await openSession([steer], { config });
  const result = await user.control("prompt", { text: "the task" });
  expect(result).toMatchObject({ status: "stopped", error: expect.stringContaining("no fruit") });
  expect(user.seen("user.prompted")).toHaveLength(1);
});

test("a steered run is undone as one, under the name of its first prompt", async () => {
  const steer = () => user.control("steer", { text: "be brief" }).then(() => bash("echo"));
  await using user = await openSession([steer, call("write", { file_path: "new", content: "x" }), DONE]);
  await user.control("prompt", { text: "make the file" });
  expect((await user.slash("undo", { yes: true })).text).toContain("make the file");
});

test("a note reaches the model with the next prompt, which still gives the session its title", async () => {
  const noteInRun = () => user.control("note", { text: "now" }).catch((error) => ({ text: error.message }));
  await using user = await openSession([noteInRun]);
  await user.control("note", { text: "The subtask found 3." });
  expect((await user.control("prompt", { text: "the task" })).text).toContain("is busy");
  expect(user.server.requests[0].userTexts).toEqual([expect.stringContaining("The subtask found 3."), "the task"]);
  expect((await user.slash("status")).output.title).toBe("the task");
});
