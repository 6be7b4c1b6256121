import { expect, test } from "bun:test";
import { listProviderStatuses } from "../../src/providers/status.ts";
import { scratch } from "../support/scratch.ts";
import { routerOf } from "./support.ts";

const KEY = "key-0123456789abcdef";
const AWS = { AWS_ACCESS_KEY_ID: "AKIADUMMY", AWS_SECRET_ACCESS_KEY: KEY };

test.each([
  ["openai", "", {}, "absent", "Set OPENAI_API_KEY"],
  ["ollama", "", {}, "absent", "only when chosen"],
  ["ollama", 'model = "Ollama/m"', {}, "ready", "127.0.0.1:11434"],
  ["groq", "", { GROQ_API_KEY: KEY }, "ready", "Uses GROQ_API_KEY"],
  ["groq", `providers.groq.api_key = "${KEY}"`, { GROQ_API_KEY: KEY }, "ready", "Uses api_key"],
  ["groq", 'providers.groq.api_key = "other"', { GROQ_API_KEY: KEY }, "ambiguous", "wins over GROQ_API_KEY"],
  ["groq", 'providers.groq.api_key = ""', {}, "configured", "has no key"],
  [
    "gemini",
    "",
    { GEMINI_API_KEY: KEY, GOOGLE_API_KEY: "other" },
    "ambiguous",
    "GEMINI_API_KEY wins over GOOGLE_API_KEY",
  ],
  ["groq", "", { GROQ_API_KEY: KEY, OPENAI_API_KEY: KEY }, "ambiguous", "openai wins"],
  ["groq", 'model = "openai/m"', { GROQ_API_KEY: KEY, OPENAI_API_KEY: KEY }, "ready", "Uses GROQ_API_KEY"],
  ["azure", "", { AZURE_OPENAI_API_KEY: KEY }, "configured", "AZURE_OPENAI_ENDPOINT"],
  ["azure", "", { AZURE_OPENAI_ENDPOINT: "http://127.0.0.1:9" }, "configured", "AZURE_OPENAI_API_KEY"],
  ["bedrock", "", AWS, "configured", "AWS_REGION"],
  ["bedrock", "", { AWS_REGION: "eu-west-1" }, "absent", "AWS_BEARER_TOKEN_BEDROCK"],
  ["bedrock", "", { ...AWS, AWS_REGION: "eu-west-1" }, "ready", "bedrock-runtime.eu-west-1.amazonaws.com"],
  ["bedrock", "", { ...AWS, AWS_REGION: "us-east-1", AWS_BEARER_TOKEN_BEDROCK: KEY }, "ambiguous", "BEDROCK wins over"],
  ["vertex", "", { GOOGLE_CLOUD_PROJECT: "p" }, "configured", "gcloud auth application-default login"],
  ["vertex", "", { GOOGLE_APPLICATION_CREDENTIALS: "key.json" }, "configured", "GOOGLE_CLOUD_PROJECT"],
  ["own", "[providers.own]", {}, "configured", "base_url"],
])("%s with %j and %j is %s", (id, toml, env, status, words) => {
  const rows = listProviderStatuses(routerOf(toml, env).sources, /^model = "(.*)"/.exec(toml)?.[1]);
  expect(rows.find((row) => row.id === id)).toMatchObject({ status, detail: expect.stringContaining(words) });
  expect(JSON.stringify(rows)).not.toContain(KEY);
});

test("a gcloud login and a project make Vertex ready", () => {
  const home = scratch({ ".config/gcloud/application_default_credentials.json": "{}" });
  expect(routerOf("", { GOOGLE_CLOUD_PROJECT: "p" }, { home }).defaultProvider()).toBe("vertex");
});
