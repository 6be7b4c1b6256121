import { describe, expect, test } from "bun:test";
import { statSync } from "node:fs";
import { join } from "node:path";
import { call, DONE, outcomeOf, setUp } from "../support/bmo.ts";
import { writeTree } from "../support/scratch.ts";
import { enterLines } from "../support/terminal.ts";

const QUOTA = { status: 429, code: "insufficient_quota", retryAfter: 3 * 86_400 };

const typed = (user, input, ...args) => outcomeOf(user.start(args, Buffer.from(input)));

test("provider status is the same in the CLI, the REPL and the tool, and contacts nobody", async () => {
  using user = setUp([call("get_provider_status", {}), DONE], { env: { AZURE_OPENAI_API_KEY: "azure-0123456789" } });
  const { source, model, providers } = await user.json("config", "show-provider-status");
  expect(source).toBe("config");
  expect(model).toBe("fake/model");
  expect(providers).toHaveLength(12);
  expect(Object.fromEntries(providers.map(({ id, status }) => [id, status]))).toMatchObject({
    fake: "ready",
    azure: "configured",
    openai: "absent",
  });
  const shown = (await user.bmo("config", "show-provider-status")).stdout.trim();
  expect((await enterLines(user, ["/provider-status"])).shown).toContain(shown);
  expect(user.server.requests).toEqual([]);
  await user.run();
  const asJson = await user.bmo("config", "show-provider-status", "--format", "json");
  expect(user.results()).toEqual([asJson.stdout.trim()]);
});

describe("recovery", () => {
  const config = 'large_model_fallback = "small"';

  test("a run survives a spent quota, says so, and the log shows what happened", async () => {
    using user = setUp([{ status: 429, retryAfter: 0 }, QUOTA, call("get_tpm_recovery", {}), DONE], { config });
    const planned = await user.json("config", "show-tpm-recovery");
    expect(planned).toMatchObject({
      source: "config",
      runtime: null,
      fallbacks: [{ model: "fake/small", usable: true }],
    });

    expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
    expect(user.server.requests.map(({ model }) => model)).toEqual(["model", "model", "small", "small"]);
    expect(user.results()[0]).toContain("Switching from fake/model to fake/small");
    const { source, runtime } = await user.json("config", "show-tpm-recovery", "--runtime");
    expect(source).toBe("log");
    expect(runtime.steps).toEqual({ retry: 1, same_provider: 1 });
    expect(runtime.replies).toEqual({ "fake/small": 2 });
    expect(runtime.attempts[1]).toMatchObject({
      model: "fake/model",
      next: "fake/small",
      outcome: "answered by fake/small",
    });
    expect((await enterLines(user, ["/recovery"], ["-c"])).shown).toContain("2 steps of recovery");
  });

  test("with no fallback, a spent quota ends the run at once with the reason", async () => {
    using user = setUp([QUOTA]);
    expect(await user.run()).toMatchObject({ code: 1, status: "failed", error: expect.stringContaining("quota") });
  });

  test("a switch of model is shown as it happens", async () => {
    using user = setUp([QUOTA, DONE], { config });
    expect((await user.bmo("run", "the task")).stderr).toContain("Switching from fake/model to fake/small");
  });

  test("--max-cost is refused while a fallback has no price", async () => {
    using user = setUp([], { config: `${config}\nmodels.model = { input_price = 1, output_price = 1 }` });
    expect((await user.bmo("run", "the task", "--max-cost", "1")).code).toBe(2);
    expect(user.server.requests).toEqual([]);
  });

  test("an untrusted project cannot name a fallback", async () => {
    const files = { "bmo.toml": '[options.tpm_recovery]\nprovider_model_fallback = ["fake/elsewhere"]' };
    using user = setUp([QUOTA, DONE], { files });
    expect((await user.run()).code).toBe(1);
    expect(user.server.requests).toHaveLength(1);
  });
});

describe("bmo auth", () => {
  test("a stored key is private, used, masked, listed and removed", async () => {
    using user = setUp([call("view", { file_path: "notes.txt" }), DONE]);
    const { key, url } = user.server;
    user.write({ "notes.txt": `the key is ${key}\n` });
    user.env.ANTHROPIC_BASE_URL = url;
    // --file keeps the test away from the keychain of whoever runs it.
    expect(await typed(user, `\ufeff${key}\r\n`, "auth", "Anthropic", "--file")).toMatchObject({ code: 0 });
    expect(statSync(join(user.data, "keys/anthropic.key")).mode & 0o777).toBe(0o600);
    expect((await user.run("--model", "anthropic")).code).toBe(0);
    expect(user.results()[0]).toContain("the key is [masked:");

    user.env.ANTHROPIC_API_KEY = "another-0123456789";
    expect((await user.json("auth")).keys).toMatchObject([
      { provider: "anthropic", place: "file", overridden_by: "ANTHROPIC_API_KEY" },
    ]);
    await user.bmo("auth", "anthropic", "--remove");
    expect((await user.json("auth")).keys).toEqual([]);
  });

  test.each([
    ["sk-typed-in-the-wrong-place", "key", "not a provider"],
    ["groq", " \n", "No key"],
    ["groq", "two\nlines", "line break"],
  ])("auth %s given %j stores nothing", async (provider, input, words) => {
    using user = setUp();
    const { code, stderr } = await typed(user, input, "auth", provider, "--file");
    expect(code).toBe(2);
    expect(stderr).toContain(words);
    expect(stderr).not.toContain("sk-typed");
    expect((await user.json("auth")).keys).toEqual([]);
  });
});

describe("bmo models", () => {
  test("lists a provider's catalogue, its default first, without a key", async () => {
    using user = setUp();
    const [first] = (await user.json("models", "anthropic")).models;
    expect(first).toMatchObject({ name: "anthropic/claude-sonnet-5-6", context_window: 1_000_000, input_price: 2 });
  });

  test("asks a chosen local server, and shows an unknown price as unknown", async () => {
    using user = setUp([], { wire: "chat", server: { models: ["tiny"], contextWindow: 4096 } });
    user.configure(`[providers.llamacpp]\nbase_url = "${user.server.url}/v1"`);
    expect((await user.json("models", "llamacpp")).models).toMatchObject([
      { name: "llamacpp/tiny", context_window: 4096, input_price: 0 },
    ]);
    const { stdout } = await user.bmo("models");
    expect(stdout).toMatch(/fake\/tiny( +unknown){6}/);
    expect(stdout).not.toContain("llamacpp/");

    user.server.stop();
    expect(await user.bmo("models", "llamacpp")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Start the server"),
    });
  });
});

describe("bmo doctor", () => {
  const failures = ({ checks }) => checks.filter(({ status }) => status === "fail").map(({ name }) => name);

  test("passes a working set-up, and asks the model only with --online", async () => {
    using user = setUp([DONE, DONE, { status: 401 }]);
    await user.run();
    expect((await user.bmo("doctor")).code).toBe(0);
    expect(user.server.requests).toHaveLength(1);
    expect(failures(await user.json("doctor", "--online"))).toEqual([]);
    expect(failures(await user.json("doctor", "--online"))).toEqual(["request"]);
  });

  test("names each fault, and shows no proxy password", async () => {
    using user = setUp([], { env: { NODE_EXTRA_CA_CERTS: "none.pem", HTTPS_PROXY: "http://me:hunter2@127.0.0.1:9" } });
    writeTree(user.home, { ".config/bmo/bmo.toml": "", ".local/share/bmo/bmo.db": "not a database" });
    const { code, stdout } = await user.bmo("doctor", "--format", "json");
    expect(code).toBe(1);
    expect(failures(JSON.parse(stdout))).toEqual(["database", "certificates", "model"]);
    expect(stdout).not.toContain("hunter2");
  });
});
