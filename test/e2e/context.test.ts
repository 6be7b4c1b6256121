import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { enterLines, openTerminal } from "../support/terminal.ts";

const windowOf = (tokens) => `[providers.fake.models.model]\ncontext_window = ${tokens}\nmax_output_tokens = 1024\n`;
const NO_PRUNING = "[options.pruning]\nenabled = false\n";
const lines = (count, word = "filler") => `${word} text that takes up some of the window\n`.repeat(count);
const view = (file_path, more = {}) => call("view", { file_path, ...more });
const isSummary = (request) => request.tools.length === 0;
const sizeOf = (request) => JSON.stringify(request.body).length;
const working = (user) => user.server.requests.filter((request) => !isSummary(request));

/** A model that takes `count` steps and then answers, and that writes summaries when asked. */
function worker(count, stepAt, summary = { text: "SUMMARY" }) {
  let step = 0;
  return (request) => {
    if (isSummary(request)) return summary;
    return step < count ? stepAt(step++) : DONE;
  };
}

function extendsPrefix(earlier, later) {
  const { messages } = earlier.body;
  return earlier.system === later.system && Bun.deepEquals(later.body.messages.slice(0, messages.length), messages);
}

test("2,000 steps in a 32k window never overflow, keep the task and instructions, and mostly extend the prefix", async () => {
  const files = { "AGENTS.md": "RULE-MARKER stays.", big: lines(3000) };
  const steps = worker(2000, (step) => ({
    thinking: `Step ${step}.`,
    ...view("big", { offset: step + 1, limit: 15 }),
  }));
  let previous = null;
  let extended = 0;
  const script = (request) => {
    if (!isSummary(request)) {
      expect(request.system).toContain("RULE-MARKER stays.");
      expect(request.userTexts[0]).toBe("TASK-MARKER, word for word");
      if (previous && extendsPrefix(previous, request)) extended++;
      previous = request;
    }
    user.server.requests.length = 0;
    return steps(request);
  };
  using user = setUp(script, { files, config: windowOf(32_768), server: { contextWindow: 32_768 } });
  expect(await user.bmo("run", "TASK-MARKER, word for word")).toMatchObject({ code: 0, stdout: "Done.\n" });
  expect(user.server.rejections).toEqual([]);
  expect(extended / 2000).toBeGreaterThanOrEqual(0.95);
  expect(logged(user, "call.finished")).toHaveLength(2000);
}, 300_000);

describe.each(["messages", "chat"])("over the %s wire", (wire) => {
  test("parallel results that overflow the window together are cut, and stay whole in the log", async () => {
    const calls = [1, 2, 3, 4].map((offset) => ({ name: "view", args: { file_path: "big", offset } }));
    using user = setUp(
      worker(1, () => ({ calls })),
      { wire, files: { big: lines(900) }, config: windowOf(8000), server: { contextWindow: 8000 } },
    );
    expect(await user.run()).toMatchObject({ code: 0 });
    expect(user.server.rejections).toEqual([]);
    expect(user.results()).toEqual(calls.map(() => expect.stringContaining("cut to fit the context window")));
    expect(logged(user, "call.finished")[0].content[0].text).toContain("450|filler");
  });

  test("an overflow in a window of unknown size halves the request, and is not repeated", async () => {
    const script = worker(40, (step) => view("big", { offset: step + 1, limit: 60 }));
    using user = setUp(script, { wire, files: { big: lines(200) }, server: { contextWindow: 12_000 } });
    expect(await user.run()).toMatchObject({ code: 0, stderr: expect.stringContaining("found the context too long") });
    expect(user.server.rejections).toHaveLength(1);
    const sizes = working(user).map(sizeOf);
    const after = sizes.findIndex((size, index) => size < sizes[index - 1]);
    expect(sizes[after]).toBeLessThanOrEqual((12_000 * 4) / 2);
  });

  test("a session that is already far over a smaller model's window goes on there", async () => {
    const script = worker(12, (step) => ({ thinking: "Hm.", ...view("big", { offset: step + 1 }) }));
    const config = `${NO_PRUNING}${windowOf(6000).replace("models.model", "models.small")}`;
    using user = setUp(script, { wire, files: { big: lines(400) }, config });
    await user.run();
    expect(await user.run("-c", "--model", "fake/small")).toMatchObject({ code: 0 });
    const small = user.server.requests.filter((request) => request.model === "small");
    expect(Math.max(...small.map(sizeOf))).toBeLessThan(6000 * 4);
    expect(small.at(-1).userTexts).toEqual(["the task", expect.stringContaining("SUMMARY"), "the task"]);
  });
});

describe("a summary", () => {
  const files = { big: lines(200), "sub/AGENTS.md": "NESTED-RULE", "sub/a": "a" };
  const opening = [
    view("sub/a"),
    call("todos", { todos: [{ content: "TODO-ITEM" }] }),
    call("write", { file_path: "made", content: "x" }),
  ];
  const stepAt = (step) => opening[step] ?? view("big", { offset: step, limit: 60 });

  test("is made by small_model, and keeps instructions, todos and changed files", async () => {
    using user = setUp(worker(20, stepAt), {
      files: { ...files, "bmo.toml": 'small_model = "fake/small"' },
      config: windowOf(12_000) + NO_PRUNING,
    });
    expect(await user.run("-y")).toMatchObject({ code: 0 });
    const { system, userTexts } = working(user).at(-1);
    expect(system).toContain("NESTED-RULE");
    expect(userTexts[1]).toMatch(/SUMMARY.*changed: made.*TODO-ITEM/s);
    expect(new Set(user.server.requests.filter(isSummary).map((request) => request.model))).toEqual(new Set(["small"]));
  });

  test("that the model cannot give is replaced by a digest", async () => {
    const tooLong = { status: 400, message: "prompt is too long" };
    using user = setUp(worker(20, stepAt, tooLong), { files, config: windowOf(12_000) + NO_PRUNING });
    expect(await user.run("-y")).toMatchObject({ code: 0, stderr: expect.stringContaining("without a model") });
    expect(working(user).at(-1).userTexts[1]).toContain('CALL: view {"file_path":"big"');
  });

  test("counts as a request for --max-turns", async () => {
    using user = setUp(worker(99, stepAt), { files, config: windowOf(12_000) + NO_PRUNING });
    expect(await user.run("-y", "--max-turns", "18")).toMatchObject({ code: 3 });
    expect(user.server.requests).toHaveLength(18);
    expect(user.server.requests.filter(isSummary)).not.toBeEmpty();
  });

  test("is not made when enable_auto_summarize is off", async () => {
    const config = `${windowOf(12_000)}[options]\nenable_auto_summarize = false\n${NO_PRUNING}`;
    using user = setUp(worker(20, stepAt), { files, config });
    expect(await user.run("-y")).toMatchObject({ code: 0 });
    expect(user.server.requests.filter(isSummary)).toHaveLength(0);
  });
});

test("instructions that fill the window stop the run, saying what fills it", async () => {
  const script = worker(99, () => view("."));
  using user = setUp(script, { files: { "AGENTS.md": lines(560) }, config: windowOf(8500) });
  expect(await user.run()).toMatchObject({
    code: 3,
    error: expect.stringMatching(/holds about: system prompt and instructions \d+/),
  });
  expect(user.server.requests.length).toBeLessThanOrEqual(3);
});

test("a provider that rejects every size is given up on", async () => {
  using user = setUp(() => ({ status: 400, message: "prompt is too long" }));
  expect(await user.run()).toMatchObject({ code: 3, error: expect.stringContaining("cannot be made smaller") });
  expect(user.server.requests).toHaveLength(1);
});

test("a prompt too large for the window does not end the session", async () => {
  using user = setUp(worker(0), { config: windowOf(8000), server: { contextWindow: 8000 } });
  const huge = lines(2000);
  expect(await user.bmo("run", huge)).toMatchObject({ code: 3, stderr: expect.stringContaining("your messages") });
  expect(await user.run("-c")).toMatchObject({ code: 0 });
  const [, file] = /They are whole in (\S+)/.exec(user.server.requests[0].userTexts[0]);
  expect(readFileSync(file, "utf8")).toBe(huge);
});

test("/compact summarises on request, and /context reports it", async () => {
  using user = setUp(
    worker(6, (step) => view("big", { offset: step + 1 })),
    { files: { big: lines(100) }, config: windowOf(100_000) },
  );
  using terminal = openTerminal(user, ["go"]);
  await terminal.see("Done.");
  await terminal.send("/compact");
  await terminal.see("summarised by fake/model");
  await terminal.send("/context");
  for (const text of ["at which it is compacted", "tool results", "Compaction 1"]) await terminal.see(text);
  await terminal.send("more");
  await terminal.see("Done.");
  const [before, after] = working(user).slice(-2);
  expect(sizeOf(after)).toBeLessThan(sizeOf(before) * 0.6);
});

test("a model that repeats one failing call is told so, and then stopped", async () => {
  using user = setUp(() => bash("cat missing"));
  expect(await user.run()).toMatchObject({ code: 3, error: expect.stringContaining("same failing call 5 times") });
  expect(user.server.requests.map((request) => request.userTexts.length)).toEqual([1, 1, 1, 2, 2]);
});

test("rerunning a failing check between other work is not repetition", async () => {
  using user = setUp(worker(12, (step) => (step % 2 ? view(".") : bash("false"))));
  expect(await user.run()).toMatchObject({ code: 0 });
});

test("Esc interrupts /compact", async () => {
  const script = worker(6, (step) => view("big", { offset: step + 1 }), { text: "Half a summary", fault: "stall" });
  using user = setUp(script, { files: { big: lines(100) } });
  using terminal = openTerminal(user, ["go"]);
  await terminal.see("Done.");
  await terminal.send("/compact");
  await until(() => user.server.requests.some(isSummary));
  terminal.type("\x1b");
  await terminal.see("interrupted");
  expect(logged(user, "context.compacted")).toEqual([]);
});

test.each([
  [
    400,
    "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 8192 tokens",
  ],
  [400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192"],
  [500, "Context size has been exceeded."],
  [400, "This model's maximum prompt length is 8192 but the request contains 9000 tokens."],
  [400, "Request payload size exceeds the limit: 20971520 bytes."],
])("an overflow reported as %d %j is recovered from", async (status, message) => {
  using user = setUp([view("big"), { status, message }, DONE], { wire: "chat", files: { big: lines(600) } });
  expect(await user.run()).toMatchObject({ code: 0, stderr: expect.stringContaining("found the context too long") });
});

test("a great many short prompts do not end a session", async () => {
  using user = setUp(worker(0), { config: windowOf(4096), server: { contextWindow: 4096 } });
  const prompts = Array.from({ length: 150 }, (_, index) => `Prompt ${index}: ${"a few more words ".repeat(9)}`);
  const { code, shown } = await enterLines(user, prompts);
  expect(code).toBe(0);
  expect(user.server.rejections).toEqual([]);
  expect(shown).not.toMatch(/^error.*/im);
  expect(working(user).at(-1).userTexts[0]).toBe(prompts[0]);
});

test("a task that fills most of the window stays word for word, and work goes on beside it", async () => {
  const task = lines(2100, "task");
  const script = worker(60, (step) => view("big", { offset: step + 1, limit: 10 }));
  using user = setUp((request) => (user.server.requests.length === 1 ? DONE : script(request)), {
    files: { big: lines(99), task },
    config: windowOf(32_000),
    server: { contextWindow: 32_000 },
  });
  await user.start(["run", "-"], Bun.file(user.path("task"))).exited;
  expect(await user.run("-c")).toMatchObject({ code: 0 });
  expect(user.server.rejections).toEqual([]);
  expect(working(user).at(-1).userTexts[0]).toBe(task);
});

describe("a fallback with a smaller window", () => {
  const fallbacks = (...names) =>
    `max_retries = 0\n${windowOf(8000).replace("models.model", "models.tiny")}[options.tpm_recovery]\nprovider_model_fallback = ${JSON.stringify(names)}`;

  test("is never sent more than it holds, and teaches nothing about the chosen model", async () => {
    let isDown = false;
    const steps = worker(12, (step) => view("big", { offset: step + 1 }));
    const script = (request) => (isDown && request.model === "model" ? { status: 500 } : steps(request));
    using user = setUp(script, { files: { big: lines(200) }, config: fallbacks("fake/tiny") });
    await user.run("--max-turns", "6");
    isDown = true;
    await user.run("-c", "--max-turns", "3");
    const tiny = user.server.requests.filter((request) => request.model === "tiny");
    expect(tiny.length).toBeGreaterThan(0);
    expect(Math.max(...tiny.map(sizeOf))).toBeLessThan(8000 * 4);

    isDown = false;
    const compactions = logged(user, "context.compacted").length;
    expect(await user.run("-c")).toMatchObject({ code: 0 });
    expect(logged(user, "context.compacted")).toHaveLength(compactions);
  });

  test("is passed over for a later one that holds the request", async () => {
    using user = setUp(({ model }) => (model === "large" ? DONE : { status: 500 }), {
      config: fallbacks("fake/tiny", "fake/large"),
    });
    expect(await user.bmo("run", lines(1200))).toMatchObject({ code: 0 });
    expect(user.server.requests.map((request) => request.model)).toEqual(["model", "large"]);
  });
});

test("attempts that are billed and then fail count towards usage and --max-cost", async () => {
  const config = "[providers.fake.models.model]\ninput_price = 1000\noutput_price = 1000";
  using user = setUp(() => ({ text: "Half an answer", fault: "cut" }), { config });
  const result = await user.run("--max-cost", "0.05");
  expect(result).toMatchObject({ code: 3 });
  expect(result.cost_usd).toBeGreaterThan(0.05);
  expect(user.server.requests).toHaveLength(1);
  expect(Object.values(result.usage).reduce((sum, tokens) => sum + tokens)).toBeGreaterThan(500);
});

test("a server that counts the output limit against its window gets a lower one, and the whole history", async () => {
  using user = setUp([call("view", { file_path: "big", limit: 1 }), DONE], {
    files: { big: lines(200) },
    wire: "chat",
    config: "[providers.fake.models.model]\nmax_output_tokens = 16384",
    server: { dialect: "vllm", contextWindow: 16_384 },
  });
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  expect(user.results()).toEqual([expect.stringContaining("1|filler")]);
  expect(logged(user, "context.compacted")).toEqual([]);
});

test.each([
  ["is made", { text: "SUMMARY" }],
  ["is rejected as too long", { status: 400, message: "prompt is too long" }],
])("when a summary %s, no call is parted from its result, and the log loses nothing", async (_, summary) => {
  const views = (count, limit) => ({
    calls: Array.from({ length: count }, (_, index) => ({
      name: "view",
      args: { file_path: "big", offset: index + 1, limit },
    })),
  });
  // Batches of changing size move the cut through every place in an exchange. The server refuses a split pair.
  const steps = Array.from({ length: 40 }, (_, step) => views(1 + (step % 4), 5 + ((step * 17) % 41)));
  const callCount = steps.flatMap(({ calls }) => calls).length;
  using user = setUp((request) => (isSummary(request) ? summary : (steps.shift() ?? DONE)), {
    files: { big: lines(200) },
    config: "[providers.fake.models.model]\ncontext_window = 8000\n[options.pruning]\nenabled = false",
    server: { contextWindow: 8000 },
  });
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  expect(user.server.rejections).toEqual([]);
  expect(logged(user, "context.compacted").length).toBeGreaterThan(3);
  const results = logged(user, "call.finished").map(({ content }) => content[0].text);
  expect(results).toEqual(Array(callCount).fill(expect.stringContaining("5|filler")));
});
