import { describe, expect, test } from "bun:test";
import { UsageProblem } from "../../src/core/errors.ts";
import {
  applyModelSettings,
  computeCost,
  findByMaker,
  findInCatalogue,
  listCatalogueModels,
  UNKNOWN_MODEL,
} from "../../src/providers/catalogue.ts";
import { VENDORS } from "../../src/providers/vendors.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { ask, choose, routerOf, WIRES } from "./support.ts";

const KEY = "key-0123456789abcdef";
const AWS = { AWS_REGION: "eu-west-1", AWS_ACCESS_KEY_ID: "AKIADUMMY", AWS_SECRET_ACCESS_KEY: KEY };
const OWN_SERVER = '[providers.Own]\nbase_url = "http://127.0.0.1:9/v1"\n';

const factsOf = (name, settings?) => applyModelSettings(findInCatalogue(name) ?? UNKNOWN_MODEL, settings);

describe("choosing a model", () => {
  test.each([
    [undefined, "", { ANTHROPIC_API_KEY: KEY, GROQ_API_KEY: KEY }, "anthropic/claude-sonnet-5-6"],
    [undefined, "", { ANTHROPIC_API_KEY: " ", OPENAI_API_KEY: KEY, GROQ_API_KEY: KEY }, "openai/gpt-6.2-sol"],
    [undefined, "", { GOOGLE_API_KEY: KEY }, "gemini/gemini-4-hydrogen"],
    [undefined, "", AWS, "bedrock/global.anthropic.claude-sonnet-5-6"],
    [undefined, "", { ...AWS, GROQ_API_KEY: KEY }, "groq/openai/gpt-oss-120b"],
    [
      undefined,
      "[providers.azure.models.mine]",
      { AZURE_OPENAI_API_KEY: KEY, AZURE_OPENAI_ENDPOINT: "http://127.0.0.1:9" },
      "azure/mine",
    ],
    [undefined, `[providers.OpenRouter]\napi_key = "${KEY}"`, {}, "openrouter/anthropic/claude-sonnet-5.6"],
    [undefined, `${OWN_SERVER}[providers.Own.models.small]`, {}, "own/small"],
    ["anthropic", "", { ANTHROPIC_AUTH_TOKEN: KEY }, "anthropic/claude-sonnet-5-6"],
    [" OLLAMA/hf.co/Org/Model:Q4 ", "", {}, "ollama/hf.co/Org/Model:Q4"],
    ["oWN/constructor", OWN_SERVER, {}, "own/constructor"],
  ])("%p with %j and %j is %s", (name, toml, env, chosen) => {
    expect(choose(name, toml, env).name).toBe(chosen);
  });

  test.each([
    [undefined, "", {}, "set one of ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY"],
    [undefined, "", { AZURE_OPENAI_API_KEY: KEY }, "Set AZURE_OPENAI_ENDPOINT"],
    [undefined, "[providers.ollama.models.small]", {}, "No model provider is ready"],
    [undefined, OWN_SERVER, {}, "--model own/<model>"],
    ["groq/m", "", { ANTHROPIC_API_KEY: KEY }, "Set GROQ_API_KEY, or api_key under [providers.groq]"],
    ["own/m", '[providers.own]\ntype = "anthropic"', { ANTHROPIC_API_KEY: KEY }, "Set api_key under [providers.own]"],
    ["own/m", "[providers.own]", {}, "Set base_url under [providers.own]"],
    ["claude-opus-5-6", "", {}, "such as anthropic/claude-opus-5-6"],
    ["constructor/m", "", {}, "no known provider"],
    ["", "", {}, "Write provider/model"],
    ["vertex", "", {}, "Set GOOGLE_CLOUD_PROJECT"],
    ["bedrock", "", { ...AWS, AWS_REGION: "example.org/" }, "is not a region. Correct AWS_REGION"],
    ["own/m", '[providers.own]\ntype = "bedrock"', {}, "Set AWS_REGION, or region under [providers.own]"],
    ["own/m", `${OWN_SERVER}[providers.own]`, {}, "are one provider"],
    ["own/m", `${OWN_SERVER}headers = { x-token = "${KEY}\\nmore" }`, {}, 'The header "x-token"'],
    ["own/m", `[providers.own]\nbase_url = "http://me:${KEY}@127.0.0.1:9"`, {}, "holds a login"],
    ["anthropic/m", "", { ANTHROPIC_API_KEY: `${KEY}\nmore` }, "ANTHROPIC_API_KEY holds a line break"],
    ["anthropic/m", "", { ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: "proxy:80" }, "ANTHROPIC_BASE_URL must be"],
  ])("%p with %j and %j says what to set", (name, toml, env, words) => {
    const choosing = () => choose(name, toml, env);
    expect(choosing).toThrow(UsageProblem);
    expect(choosing).toThrow(words);
    expect(choosing).not.toThrow(KEY);
  });
});

test.each([
  ["openai/o5", true],
  ["azure/my-deployment", true],
  ["bedrock/global.openai.gpt-6.2-sol", true],
  ["openrouter/openai/gpt-6.2-sol", true],
  ["own/GPT-5.4", true],
  ["bedrock/global.anthropic.claude-sonnet-5-6", false],
  ["own/qwen-gptq", false],
])("%s prefers patches: %p", (name, prefers) => {
  const keys = { OPENAI_API_KEY: KEY, AZURE_OPENAI_API_KEY: KEY, OPENROUTER_API_KEY: KEY };
  const env = { ...AWS, ...keys, AZURE_OPENAI_ENDPOINT: "http://127.0.0.1:9" };
  expect(choose(name, OWN_SERVER, env).prefersPatches).toBe(prefers);
});

test("a cloud's or a gateway's spelling of a model finds its maker's limits, and only a cloud its price", () => {
  const limits = { contextWindow: 1_000_000, maxOutputTokens: 128_000 };
  expect(choose("bedrock/eu.anthropic.claude-opus-5-6-v1:0", "", AWS)).toMatchObject({
    ...limits,
    unpriced: undefined,
  });
  expect(choose("vertex/claude-opus-5-6@1", "", { GOOGLE_CLOUD_PROJECT: "p" })).toMatchObject({
    ...limits,
    unpriced: undefined,
  });
  expect(choose("own/claude-opus-5-6", OWN_SERVER)).toMatchObject({ ...limits, unpriced: "own/claude-opus-5-6" });
});

test("every default model is in the catalogue, and every line of it can be read", () => {
  for (const [id, { defaultModel }] of VENDORS) {
    if (defaultModel)
      expect(findInCatalogue(`${id}/${defaultModel}`) ?? findByMaker(defaultModel)).toHaveProperty("rates.input");
  }
  for (const facts of listCatalogueModels().map(findInCatalogue)) {
    expect(Math.min(facts.contextWindow, facts.maxOutputTokens, ...Object.values(facts.rates ?? {}))).toBeGreaterThan(
      0,
    );
  }
});

describe("credentials", () => {
  test("a key and an address pasted with stray whitespace work", async () => {
    using server = startFakeModel([{ text: "ok" }]);
    const env = { ANTHROPIC_API_KEY: `\ufeff ${server.key}\r\n`, ANTHROPIC_BASE_URL: ` ${server.url}\n` };
    expect((await ask(choose(undefined, "", env))).costUsd).toBeGreaterThan(0);
  });

  test.each(WIRES)("over %s, a server gets its own headers and nothing from the process", async (wire) => {
    using server = startFakeModel([{ text: "ok" }], { key: null });
    const names = [
      "ANTHROPIC_API_KEY",
      "ANTHROPIC_AUTH_TOKEN",
      "OPENAI_API_KEY",
      "OPENAI_ORG_ID",
      "OPENAI_PROJECT_ID",
      "GEMINI_API_KEY",
    ];
    const env = {
      ...Object.fromEntries(names.map((name) => [name, "foreign"])),
      ANTHROPIC_CUSTOM_HEADERS: "x-api-key: foreign",
      OPENAI_CUSTOM_HEADERS: "authorization: foreign",
      ANTHROPIC_BASE_URL: `${server.url}/foreign`,
      OPENAI_BASE_URL: `${server.url}/foreign`,
    };
    const toml = `${server.providerToml(wire)}headers = { X-Team = "blue" }`;
    const before = Object.keys(env).map((name) => [name, process.env[name]]);
    Object.assign(process.env, env);
    try {
      await ask(choose("fake/m", toml, env));
    } finally {
      for (const [name, value] of before) {
        if (value === undefined) delete process.env[name];
        else process.env[name] = value;
      }
    }
    const [{ headers }] = server.requests;
    expect(JSON.stringify(headers)).not.toContain("foreign");
    expect(headers).not.toHaveProperty("authorization");
    expect(headers["x-team"]).toBe("blue");
  });

  test("a built-in id that is given another type does not inherit the vendor's key", async () => {
    using server = startFakeModel([{ text: "ok" }], { key: null });
    await ask(choose("openai/m", server.providerToml("chat").replace("fake", "openai"), { OPENAI_API_KEY: KEY }));
    expect(server.requests[0].headers).not.toHaveProperty("authorization");
  });

  test("secrets are every vendor's variables, the keys in use, and any variable that holds one", () => {
    const toml = `${OWN_SERVER}api_key = " ${KEY} "\nheaders = { Authorization = "Bearer gateway-0123456789", X-Team = "a-long-team-name" }
      [providers.ollama]\napi_key = "ollama"`;
    const env = { MINE: KEY, GEMINI_API_KEY: "gemini-0123456789", HOME: "/home/someone-else", EMPTY: "" };
    const { variables, values } = routerOf(toml, env).secrets();
    expect(values).toEqual([KEY, "gateway-0123456789", "gemini-0123456789"]);
    expect(variables).toContainValues(["MINE", "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY"]);
    expect(variables).not.toContainAnyValues(["HOME", "EMPTY"]);
  });
});

describe("cost", () => {
  const usage = { input_tokens: 10_000, output_tokens: 1000, cache_read_tokens: 80_000, cache_write_tokens: 10_000 };

  test("cache reads and writes have their own rates", () => {
    expect(computeCost(usage, factsOf("anthropic/claude-sonnet-5-6"))).toBeCloseTo(0.02 + 0.01 + 0.008 + 0.025, 9);
  });

  test("one token past the tier, cached or not, raises every rate", () => {
    const haiku = factsOf("anthropic/claude-haiku-5-5");
    const longer = { ...usage, cache_read_tokens: 80_001 };
    expect(computeCost(longer, haiku) / computeCost(usage, haiku)).toBeCloseTo(5, 3);
  });

  test("a configured price replaces the catalogue's, and a free model stays free", () => {
    expect(computeCost(usage, factsOf("anthropic/claude-sonnet-5-6", { output_price: 20 }))).toBeCloseTo(0.073, 9);
    expect(computeCost(usage, factsOf("anthropic/claude-sonnet-5-6", { input_price: 0, output_price: 0 }))).toBe(0);
    expect(computeCost(usage, factsOf("own/m", { input_price: 1 }))).toBeNull();
  });
});

test("Vertex gets a Google API key in its own header, and an older Claude on Bedrock the older API version", async () => {
  using server = startFakeModel(() => ({ text: "ok" }), { key: "AIza-dummy" });
  const cloud = (id) =>
    `[providers.${id}]\nbase_url = "${server.url}"\napi_key = "${server.key}"\nproject = "p"\nregion = "r"`;
  await ask(choose("vertex", cloud("vertex")));
  await ask(choose("bedrock/anthropic.claude-opus-4-6-v1", cloud("bedrock")));
  await ask(choose("bedrock/anthropic.claude-opus-4-7", cloud("bedrock")));
  const [vertex, ...bedrock] = server.requests;
  expect([vertex.headers["x-goog-api-key"], vertex.headers.authorization]).toEqual([server.key, undefined]);
  expect(bedrock.map(({ body }) => body.anthropic_version)).toEqual(["bedrock-2023-05-31", "2026-10-21"]);
});
