import { afterEach, expect, setSystemTime, test } from "bun:test";
import { startFakeModel } from "../support/fake-model/index.ts";
import { ask, choose, failureOf, modelOn, requestOf } from "./support.ts";

const QUOTA = { status: 429, code: "insufficient_quota" };
const BUSY = { status: 529, retryAfter: 0 };
const OK = { text: "ok" };

afterEach(() => setSystemTime());

/** Four providers on one server, each over another wire, that answer as `answers` says for the model asked. */
function cascade(answers, recovery = "", env = {}) {
  const server = startFakeModel(({ model }) => answers[model] ?? OK);
  const provider = (id, wire) => `${server.providerToml(wire).replace("fake", id)}max_retries = 1\n`;
  const toml = `${provider("one", "messages")}large_model_fallback = "small"
    ${provider("two", "responses")}${provider("three", "gemini")}${provider("ollama", "chat")}
    [options.tpm_recovery]\n${recovery}`;
  return {
    model: choose("one/large", toml, env),
    server,
    /** The models asked since the last call. */
    asked: () => server.requests.splice(0).map((request) => request.model),
    [Symbol.dispose]: () => server.stop(),
  };
}

const EVERYTHING = `provider_model_fallback = ["two/b", "three/c"]\nlocal_model = "ollama/d"\nallow_local_last_resort = true`;

test("recovery goes from retries to the same provider, to others, to the local model, and says each step", async () => {
  using chain = cascade({ large: BUSY, small: QUOTA, b: { status: 401 }, c: QUOTA }, EVERYTHING);
  const { message, retries } = await ask(chain.model);
  expect(chain.asked()).toEqual(["large", "large", "small", "b", "c", "d"]);
  expect(message.origin).toBe("ollama/d");
  expect(retries).toMatchObject([
    { step: "retry", model: "one/large" },
    { step: "same_provider", model: "one/large", next: "one/small" },
    {
      step: "other_provider",
      next: "two/b",
      reason: expect.stringMatching(/quota.*Switching from one\/small to two\/b/),
    },
    { step: "other_provider", next: "three/c" },
    { step: "local", next: "ollama/d" },
  ]);
});

test("code goes to no provider past the hops, to no local model unless allowed, and to none unnamed", async () => {
  const recovery = `provider_model_fallback = ["two/b", "three/c"]\nmax_provider_fallback_hops = 1\nlocal_model = "ollama/d"`;
  using other = startFakeModel([]);
  const env = { ANTHROPIC_API_KEY: other.key, ANTHROPIC_BASE_URL: other.url };
  using chain = cascade({ large: QUOTA, small: QUOTA, b: QUOTA }, recovery, env);
  const { kind, message } = await failureOf(chain.model);
  expect(chain.asked()).toEqual(["large", "small", "b"]);
  expect(kind).toBe("quota");
  expect(message).toMatch(/^one .*Every fallback failed too: one .*; two /);
  expect(other.requests).toEqual([]);
  expect(other.rejections).toEqual([]);
});

test("a provider that is out of quota is left alone on later steps, and asked again after its cooldown", async () => {
  const answers = { large: QUOTA, small: QUOTA };
  using chain = cascade(answers, EVERYTHING);
  await ask(chain.model);
  expect((await ask(chain.model)).chunks.map(({ type }) => type)).toEqual(["text", "reply"]);
  expect(chain.asked()).toEqual(["large", "small", "b", "b"]);
  expect((await ask(chain.model, undefined, { sessionId: "new" })).warnings).toEqual([
    expect.stringContaining("two/b"),
  ]);

  answers.large = OK;
  setSystemTime(Date.now() + 16 * 60_000);
  expect(await ask(chain.model)).toMatchObject({
    message: { origin: "one/large" },
    warnings: ["Asking one/large again."],
  });
});

test("a wait of three days is not sat out, and is honoured all the same", async () => {
  using chain = cascade({ large: { status: 429, retryAfter: 3 * 86_400 } });
  await ask(chain.model);
  setSystemTime(Date.now() + 2 * 86_400_000);
  await ask(chain.model);
  expect(chain.asked()).toEqual(["large", "small", "small"]);
});

test("a model that is cooling down is still asked when all the others fail", async () => {
  const answers = { large: QUOTA };
  using chain = cascade(answers);
  await ask(chain.model);
  Object.assign(answers, { large: OK, small: QUOTA });
  expect((await ask(chain.model)).message.origin).toBe("one/large");
});

test.each([{ status: 401 }, { status: 400, message: "bad field" }, { status: 413 }])(
  "%j from the chosen model is not hidden by a fallback",
  async (fault) => {
    using chain = cascade({ large: fault }, EVERYTHING);
    await failureOf(chain.model);
    expect(chain.asked()).toEqual(["large"]);
  },
);

test("a fallback that is not ready is named once, and costs no hop", async () => {
  const recovery = `provider_model_fallback = ["groq/x", "two/b"]\nmax_provider_fallback_hops = 1`;
  using chain = cascade({ large: QUOTA, small: QUOTA }, recovery);
  expect(await ask(chain.model)).toMatchObject({
    message: { origin: "two/b" },
    warnings: [expect.stringContaining("GROQ_API_KEY")],
  });
  expect((await ask(chain.model)).warnings).toEqual([]);
});

test("cancelling at the switch to a fallback asks no further model", async () => {
  using chain = cascade({ large: QUOTA }, EVERYTHING);
  const cancel = new AbortController();
  const reading = async () => {
    for await (const _ of chain.model.stream(requestOf(), cancel.signal)) cancel.abort("cancelled");
  };
  expect(await reading().catch((reason) => reason)).toBe("cancelled");
  expect(chain.asked()).toEqual(["large"]);
});

test("the window is that of the model that will be asked next", async () => {
  using chain = cascade(
    { large: QUOTA },
    "[providers.one.models]\nlarge.context_window = 90000\nsmall.context_window = 8000",
  );
  expect(chain.model.contextWindow).toBe(90_000);
  await ask(chain.model);
  expect(chain.model.contextWindow).toBe(8000);
});

test("a model is priced only if all that it may fall back on is", () => {
  const toml = (name) => `[providers.anthropic]\napi_key = "k"\nlarge_model_fallback = "${name}"`;
  expect(choose("anthropic", toml("anthropic/claude-haiku-5-5")).unpriced).toBeUndefined();
  expect(choose("anthropic", toml("novel"))).toMatchObject({ unpriced: "anthropic/novel" });
});

test.each(["messages", "responses", "gemini"])(
  "over %s, an attempt that was billed and then failed is paid for",
  async (wire) => {
    const broken = { text: "Half of an answer", fault: "error" };
    using server = startFakeModel([OK, broken, OK, broken, broken]);
    const price = "{ input_price = 1, output_price = 0, cache_write_price = 1 }";
    const model = modelOn(
      server,
      wire,
      `max_retries = 0\nlarge_model_fallback = "n"\nmodels = { m = ${price}, n = ${price} }`,
    );
    const { costUsd: once } = await ask(model);
    const spentIn = (chunks) => chunks.filter((chunk) => chunk.type === "spent").map((chunk) => chunk.costUsd);
    const recovered = await ask(model);
    expect(spentIn(recovered.chunks)).toEqual([once]);
    expect(recovered.costUsd).toBe(once);

    const chunks = [];
    const request = { sessionId: "s", system: "", tools: [], messages: [] };
    const asking = Array.fromAsync(model.stream(request, new AbortController().signal), (chunk) => chunks.push(chunk));
    await expect(asking).rejects.toThrow("Every fallback failed too");
    expect(spentIn(chunks)).toHaveLength(2);
    for (const cost of spentIn(chunks)) expect(cost).toBeGreaterThan(0);
  },
);

const geminiLimit = (quotaId, message = "You exceeded your current quota, please check your billing details.") => {
  const details = [{ violations: [{ quotaId }] }, { retryDelay: "0.02s" }];
  return Response.json({ error: { code: 429, status: "RESOURCE_EXHAUSTED", message, details } }, { status: 429 });
};

test("Gemini's limit for a minute is waited out, and its limit for a day or of zero is a quota", async () => {
  const limits = [geminiLimit("RequestsPerDay"), geminiLimit("RequestsPerMinute", "Quota exceeded, limit: 0")];
  using server = startFakeModel([geminiLimit("RequestsPerMinute"), OK, ...limits]);
  const model = modelOn(server, "gemini");
  expect((await ask(model)).retries).toMatchObject([{ delayMs: 20 }]);
  expect((await failureOf(model)).kind, "the limit for a day").toBe("quota");
  expect((await failureOf(model)).kind, "the limit of zero").toBe("quota");
});

test("a delay in words is read in all its units", async () => {
  using server = startFakeModel([{ status: 429, message: "Please try again in 1h7m12.5s." }]);
  expect((await failureOf(modelOn(server, "chat"))).retryAfterMs).toBe(4_032_500);
});
