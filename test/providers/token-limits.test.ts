import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { startFakeModel } from "../support/fake-model/index.ts";
import { ask, failureOf, modelOn, routerOf, user, vendorOn, WIRES } from "./support.ts";

const limits = (window, output) =>
  `[providers.fake.models.m]\ncontext_window = ${window}\nmax_output_tokens = ${output}`;

describe.each(WIRES)("over %s", (wire) => {
  test("the prompt and the output limit together stay within a known window", async () => {
    using server = startFakeModel(() => ({ text: "ok" }));
    const session = async (output, shares) => {
      const model = modelOn(server, wire, limits(16_000, output));
      for (const share of shares) {
        await ask(model, [user("word".repeat(share * 150))]);
        const { promptTokens, outputLimit = 0 } = server.requests.at(-1);
        expect(promptTokens + outputLimit).toBeLessThanOrEqual(16_000);
        if (share < 20) expect(outputLimit).toBeGreaterThanOrEqual(Math.min(output, 10_000));
      }
    };
    const shares = fc.array(fc.integer({ min: 1, max: 100 }), { minLength: 1, maxLength: 4 });
    await fc.assert(fc.asyncProperty(fc.integer({ min: 100, max: 32_000 }), shares, session), { seed: 7, numRuns: 15 });
  });
});

test.each([
  ["prompt is too long: 210000 tokens > 200000 maximum", 200_000, 210_000],
  ["The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1_048_576, 1_200_000],
  ["This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.", 8192, 9000],
  [
    "This endpoint's maximum context length is 8192 tokens. However, you requested about 9500 tokens (8000 of text input, 1000 of tool input, 500 in the output).",
    8192,
    9000,
  ],
  ["request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it", 4096, 5000],
  ["Input is too long for requested model.", undefined, undefined],
])("the overflow %j carries its figures, and teaches the window", async (message, limitTokens, promptTokens) => {
  using server = startFakeModel([{ status: 400, message }]);
  const model = modelOn(server, "chat");
  expect(await failureOf(model)).toMatchObject({ kind: "overflow", limitTokens, promptTokens });
  expect(model.contextWindow).toBe(limitTokens);
});

test("a window that only the output limit overflows lowers that limit, and is no overflow", async () => {
  const message = "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000";
  using server = startFakeModel([{ status: 400, message }, { text: "ok" }]);
  expect((await ask(modelOn(server, "messages"))).retries).toMatchObject([{ step: "lower_output_cap" }]);
  expect(server.requests[1].outputLimit).toBeWithin(8000, 10_001);
});

test("Groq's tokens a minute lower the output limit, now and on later steps", async () => {
  using server = startFakeModel(({ promptTokens, outputLimit }) => {
    const message = `Request too large on tokens per minute (TPM): Limit 8000, Requested ${promptTokens + outputLimit}`;
    return promptTokens + outputLimit > 8000 ? { status: 413, code: "rate_limit_exceeded", message } : { text: "ok" };
  });
  const model = vendorOn(server, "groq/openai/gpt-oss-120b");
  expect((await ask(model)).retries).toMatchObject([{ step: "lower_output_cap", delayMs: 0 }]);
  expect((await ask(model, [user("word ".repeat(2000))])).retries).toEqual([]);
  expect(model.contextWindow).toBe(131_072);
});

test("a rate limit that counts output tokens is retried with half the limit", async () => {
  const fault = { status: 429, retryAfter: 0, message: "Too many tokens, please wait before trying again." };
  using server = startFakeModel([fault, { text: "ok" }]);
  expect((await ask(modelOn(server, "messages"))).retries).toMatchObject([{ step: "lower_output_cap" }]);
  expect(server.requests.map(({ outputLimit }) => outputLimit)).toEqual([32_000, 16_000]);
});

test("a server that read a fraction of the prompt earns one warning, and an honest one none", async () => {
  const usage = { prompt_tokens: 4096, completion_tokens: 1 };
  const truncated = { events: [{ choices: [{ delta: { content: "ok" }, finish_reason: "stop" }], usage }] };
  using server = startFakeModel([{ text: "ok" }, truncated, truncated]);
  const model = vendorOn(server, "ollama/small");
  const warnings = async () => (await ask(model, [user("word".repeat(10_000))])).warnings;
  expect(await warnings()).toEqual([]);
  expect(await warnings()).toEqual([expect.stringMatching(/only 4096 tokens.*truncated.*OLLAMA_CONTEXT_LENGTH/)]);
  expect(await warnings()).toEqual([]);
});

test.each(["ollama", "lmstudio", "llamacpp"])("%s tells its window, but a configured one wins", async (id) => {
  using server = startFakeModel([], { models: ["small", "set"], contextWindow: 4096 });
  const router = routerOf(`[providers.${id}]\nbase_url = "${server.url}/v1"\nmodels.set.context_window = 2000`);
  const models = ["small", "set"].map((model) => router.choose(`${id}/${model}`));
  await router.prepare(new AbortController().signal);
  expect(models.map((model) => model.contextWindow)).toEqual([4096, 2000]);
});

test("a llama.cpp template that would drop the tools earns a warning", async () => {
  using server = startFakeModel([{ text: "ok" }], { key: null, models: ["m"], dropsTools: true });
  const router = routerOf(`[providers.llamacpp]\nbase_url = "${server.url}/v1"`);
  const model = router.choose("llamacpp/m");
  await router.prepare(new AbortController().signal);
  expect((await ask(model)).warnings).toEqual([expect.stringContaining("--chat-template-file")]);
});

test("a server that loads the model on demand tells its window after the first answer", async () => {
  const models = [];
  using server = startFakeModel(() => models.push("small") && { text: "ok" }, { models, contextWindow: 4096 });
  const model = vendorOn(server, "ollama/small");
  await ask(model);
  expect(model.contextWindow).toBe(4096);
});
