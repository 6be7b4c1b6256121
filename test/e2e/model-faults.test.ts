import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";

const THREE_DAYS = 3 * 24 * 3600;

/** A Chat Completions stream of these deltas, which ends normally. */
const streamOf = (...deltas) => ({
  events: [...deltas.map((delta) => ({ choices: [{ delta }] })), { choices: [{ finish_reason: "tool_calls" }] }],
});

describe("a rate limit", () => {
  test("with a wait of three days ends the run after one request, with the reason", async () => {
    using user = setUp(() => ({ status: 429, retryAfter: THREE_DAYS }));
    const error = expect.stringContaining("It asks for a wait of 72 hours");
    expect(await user.run()).toMatchObject({ code: 1, status: "failed", error, stderr: error });
    expect(user.server.requests).toHaveLength(1);
  });

  test("with a wait of one second is announced and sat out", async () => {
    using user = setUp([{ status: 429, retryAfter: 1 }, DONE]);
    const stderr = expect.stringMatching(/limiting the rate.*Retrying in 1 s/);
    expect(await user.bmo("run", "go")).toEqual({ code: 0, stdout: "Done.\n", stderr });
  });

  test("can be interrupted while it is sat out", async () => {
    using user = setUp([{ status: 429, retryAfter: 110 }]);
    const child = user.start(["run", "go"]);
    await until(() => user.server.requests.length === 1 && logged(user, "model.retried").length === 1);
    child.kill("SIGINT");
    expect(await child.exited).toBe(130);
    expect(user.server.requests).toHaveLength(1);
  });

  test("inside a stream that began well is retried", async () => {
    using user = setUp([{ events: [{ error: { code: 429, message: "Please try again in 1ms" } }] }, DONE], {
      wire: "chat",
    });
    const stderr = expect.stringContaining("limiting the rate");
    expect(await user.bmo("run", "go")).toEqual({ code: 0, stdout: "Done.\n", stderr });
  });
});

describe("a stream that goes silent", () => {
  const answer = { text: "Counting once.", ...bash("echo ran >> count") };
  const setting = { config: "idle_timeout = 1\nmax_retries = 1" };

  test.concurrent("is asked for again, and its text and its call count once", async () => {
    using user = setUp([{ ...answer, fault: "stall" }, answer, DONE], setting);
    expect(await user.bmo("run", "go", "-y")).toMatchObject({ code: 0, stdout: "Done.\n" });
    expect(user.read("count")).toBe("ran\n");
    expect(JSON.stringify(user.server.requests[2].body).match(/Counting/g)).toHaveLength(1);
  });

  test.concurrent("every time is given up on, and its call never runs", async () => {
    using user = setUp(() => ({ ...answer, fault: "stall" }), setting);
    expect(await user.run("-y")).toMatchObject({ code: 1, error: expect.stringContaining("raise idle_timeout") });
    expect(user.server.requests).toHaveLength(2);
    expect(existsSync(user.path("count"))).toBe(false);
  });
});

test.each(["messages", "chat", "responses"])(
  "over %s, a write whose arguments stop halfway never runs, though the stream ends normally",
  async (wire) => {
    const halves = ['{"file_path":"a","content":"half', '{"file_path":"a","content":"half"'];
    using user = setUp([...halves.map((args) => call("write", args)), DONE], { wire });
    expect(await user.run("-y")).toMatchObject({ code: 0, files_changed: [] });
    expect(user.results()).toEqual(halves.map(() => expect.stringContaining("JSON")));
    expect(existsSync(user.path("a"))).toBe(false);
    expect(user.server.rejections).toEqual([]);
  },
);

test("a call without a name is dropped, and one without an id is given one", async () => {
  const named = { index: 1, id: "", function: { name: "view", arguments: '{"file_path":"a"}' } };
  const step = streamOf({ content: "Look." }, { tool_calls: [{ index: 0, id: "" }] }, { tool_calls: [named] });
  using user = setUp([step, DONE], { wire: "chat", files: { a: "text" } });
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  expect(user.server.requests[1].results).toEqual([{ id: expect.stringMatching(/^\w+$/), text: "1|text" }]);
  expect(user.server.rejections).toEqual([]);
});
