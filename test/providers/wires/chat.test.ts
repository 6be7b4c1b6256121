import { describe, expect, test } from "bun:test";
import { getToolCalls, text } from "../../../src/core/message.ts";
import { startFakeModel } from "../../support/fake-model/index.ts";
import { ask, assistant, call, modelOn, PICTURE, result, user, vendorOn } from "../support.ts";

const THINKS_AND_CALLS = { thinking: "I should look at it first.", calls: [{ id: "a", name: "view", args: {} }] };

async function twoTurns(model) {
  const first = await ask(model);
  const history = [user("hi"), first.message, result("a", "A")];
  return { first, history, second: await ask(model, history) };
}

/** The reply to a stream of these tool call fragments. */
async function replyTo(fragments, finish = "tool_calls") {
  const deltas = [{ content: "Look." }, ...fragments.map((fragment) => ({ tool_calls: [fragment] }))];
  const events = [...deltas.map((delta) => ({ choices: [{ delta }] })), { choices: [{ finish_reason: finish }] }];
  using server = startFakeModel([{ events }]);
  return await ask(modelOn(server, "chat"));
}

describe("tool calls as compatible servers send them", () => {
  const view = (args) => ({ name: "view", arguments: args });

  test.each([
    ["a call with no name is dropped", [{ index: 0, id: "" }], []],
    ["a call with no id is kept", [{ index: 0, function: view("{}") }], [call("")]],
    ["arguments may be an object", [{ index: 0, id: "a", function: view({ n: 1 }) }], [call("a", '{"n":1}')]],
    [
      "calls may interleave",
      [
        { index: 0, id: "a", function: view('{"n"') },
        { index: 1, id: "b", function: view('{"m"') },
        { index: 0, function: { arguments: ":1}" } },
        { index: 1, function: { arguments: ":2}" } },
      ],
      [call("a", '{"n":1}'), call("b", '{"m":2}')],
    ],
    [
      "calls may share an index",
      ["a", "b"].map((id) => ({ index: 0, id, function: view("{}") })),
      [call("a"), call("b")],
    ],
    ["calls may have neither index nor id", [{ function: view("{}") }, { function: view("{}") }], [call(""), call("")]],
    [
      "the name may be repeated in each fragment",
      ['{"n":', '{"m":1}', "}"].map((args) => ({ index: 0, id: "a", function: view(args) })),
      [call("a", '{"n":{"m":1}}')],
    ],
  ])("%s", async (_, fragments, calls) => {
    expect((await replyTo(fragments)).message.content).toEqual([text("Look."), ...calls]);
  });

  test("calls count even when the finish reason is a plain stop", async () => {
    const { message } = await replyTo([{ index: 0, id: "a", function: view("{}") }], "stop");
    expect(getToolCalls(message)).toEqual([call("a")]);
  });

  test("a call that the server closed itself at the output limit is not trusted", async () => {
    const { message } = await replyTo([{ index: 0, id: "a", function: view('{"content":"half"}') }], "length");
    expect(getToolCalls(message)).toEqual([]);
  });

  test("with no usage from the server, the cost is unknown", async () => {
    using server = startFakeModel([{ events: [{ choices: [{ delta: { content: "ok" }, finish_reason: "stop" }] }] }]);
    expect((await ask(vendorOn(server, "groq/openai/gpt-oss-120b"))).costUsd).toBeNull();
  });
});

test.each(["llamacpp", "deepseek", "vllm", "openrouter"])("%s gets its reasoning back whole", async (dialect) => {
  using server = startFakeModel([THINKS_AND_CALLS, { text: "ok" }], { dialect });
  await twoTurns(modelOn(server, "chat"));
  expect(server.requests[1].reasoning).toEqual([THINKS_AND_CALLS.thinking]);
  expect(server.rejections).toEqual([]);
});

test("DeepSeek takes over calls that another model made", async () => {
  using server = startFakeModel([{ text: "ok" }], { dialect: "deepseek" });
  const history = [user("hi"), assistant([call("a")], "other/model"), result("a", "A")];
  expect((await ask(modelOn(server, "chat"), history)).text).toBe("ok");
});

test("Groq gets no reasoning back, an effort that it takes, and no image for a text model", async () => {
  using server = startFakeModel([THINKS_AND_CALLS, { text: "ok" }, { text: "ok" }], { dialect: "groq" });
  const model = vendorOn(server, "groq/openai/gpt-oss-120b");
  const { first } = await twoTurns(model);
  await ask(model, [{ role: "user", content: [PICTURE] }], { effort: "max" });
  expect(first.reasoning).toBe(THINKS_AND_CALLS.thinking);
  expect(first.costUsd).toBeGreaterThan(0);
  expect(server.requests[2]).toMatchObject({ images: [], body: { reasoning_effort: "high" } });
  expect(server.rejections).toEqual([]);
});

test("an unknown server that refuses its own reasoning is refused once, then remembered", async () => {
  using server = startFakeModel([THINKS_AND_CALLS, { text: "ok" }, { text: "ok" }], { dialect: "groq" });
  const model = modelOn(server, "chat");
  const { second, history } = await twoTurns(model);
  await ask(model, history);
  expect(second.retries).toMatchObject([{ delayMs: 0, reason: expect.stringContaining("without earlier reasoning") }]);
  expect(server.rejections).toHaveLength(1);
});

test("OpenRouter gets its own form of effort, caching for Claude alone, and is believed on cost", async () => {
  using server = startFakeModel(() => ({ text: "ok" }), { dialect: "openrouter" });
  await ask(vendorOn(server, "openrouter/anthropic/claude-sonnet-5.6"), undefined, { effort: "low" });
  const other = vendorOn(server, "openrouter/some/model");
  const { usage, costUsd } = await ask(other);
  expect(server.requests[0].body).toMatchObject({ reasoning: { effort: "low" }, cache_control: { type: "ephemeral" } });
  expect(server.requests[1].body).not.toHaveProperty("cache_control");
  expect(other.unpriced).toBeUndefined();
  expect(costUsd).toBe((usage.input_tokens + usage.output_tokens) / 1e6);
});

test("a small vLLM window is not overflowed by the output limit", async () => {
  using server = startFakeModel(() => ({ text: "ok" }), { dialect: "vllm", contextWindow: 16_384 });
  expect((await ask(modelOn(server, "chat"))).retries).toEqual([]);
  const limited = modelOn(server, "chat", "[providers.fake.models.m]\nmax_output_tokens = 16384");
  expect((await ask(limited)).text).toBe("ok");
});
