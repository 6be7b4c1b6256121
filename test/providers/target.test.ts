import { describe, expect, test } from "bun:test";
import { UsageProblem } from "../../src/core/errors.ts";
import { choose } from "./support.ts";

const KEY = "key-0123456789abcdef";
const AWS = { AWS_REGION: "eu-west-1", AWS_ACCESS_KEY_ID: "AKIADUMMY", AWS_SECRET_ACCESS_KEY: KEY };
const OWN_SERVER = '[providers.Own]\nbase_url = "http://127.0.0.1:9/v1"\n';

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
