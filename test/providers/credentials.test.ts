import { expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createMask } from "../../src/core/mask.ts";
import { providersFeature } from "../../src/features/admin/providers/index.ts";
import { listProviderStatuses } from "../../src/providers/status.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { scratch } from "../support/scratch.ts";
import { ask, choose, routerOf, WIRES } from "./support.ts";

const KEY = "key-0123456789abcdef";
const OWN_SERVER = '[providers.Own]\nbase_url = "http://127.0.0.1:9/v1"\n';
const signal = new AbortController().signal;

/** Stands in for the system's keychain, which no test may touch. */
function fakeKeychain() {
  const entries = new Map();
  const reads = [];
  return {
    entries,
    reads,
    set: async ({ name, value }) => void entries.set(name, value),
    delete: async ({ name }) => entries.delete(name),
    get: async ({ name }) => reads.push(name) && (entries.get(name) ?? null),
  };
}

test("a key in the keychain is read only for a run that needs it, and is masked from then on", async () => {
  using server = startFakeModel([{ text: "ok" }], { key: KEY });
  const place = { home: scratch(), keychain: fakeKeychain() };
  const { keys } = routerOf("", {}, place).sources;
  for (const id of ["anthropic", "groq"]) expect(await keys.save(id, KEY, "keychain")).toBe("keychain");
  expect(readdirSync(keys.folder).map((name) => readFileSync(join(keys.folder, name), "utf8"))).toEqual(["", ""]);

  const router = routerOf("", { ANTHROPIC_BASE_URL: server.url }, place);
  const mask = createMask([{ name: "OTHER", value: "other-0123456789" }]);
  const feature = providersFeature.create({ router, mask, config: { options: {} }, options: {}, rules: {} });
  router.secrets();
  listProviderStatuses(router.sources, undefined);
  const model = router.choose(undefined);
  expect(place.keychain.reads).toEqual([]);

  await feature.beforeRun({ signal });
  expect((await ask(model)).text).toBe("ok");
  expect(place.keychain.reads).toEqual(["anthropic"]);
  const stream = mask.stream();
  const pieces = [
    stream(Buffer.from(KEY.slice(0, 9))),
    stream(Buffer.from(`${KEY.slice(9)} other-0123456789 key`)),
    stream(),
  ];
  expect(Buffer.concat(pieces).toString()).toBe("[masked:api_key] [masked:OTHER] key");
  expect(mask.text(KEY)).toBe("[masked:api_key]");
});

test("without a keychain, the key goes to a file that only its owner can read", async () => {
  const keychain = { set: () => Promise.reject(new Error("libsecret not available")) };
  const { keys } = routerOf("", {}, { keychain }).sources;
  expect(await keys.save("groq", KEY, "keychain")).toBe("file");
  expect(statSync(keys.findKeyFile("groq", "file")).mode & 0o777).toBe(0o600);
});

test("moving or removing a key leaves no copy behind", async () => {
  const keychain = fakeKeychain();
  const { keys } = routerOf("", {}, { keychain }).sources;
  await keys.save("groq", KEY, "keychain");
  await keys.save("groq", KEY, "file");
  expect(keychain.entries.size).toBe(0);
  expect(readdirSync(keys.folder)).toEqual(["groq.key"]);
  await keys.save("groq", KEY, "keychain");
  await keys.remove(keys.find("groq"));
  expect(keychain.entries.size).toBe(0);
  expect(readdirSync(keys.folder)).toEqual([]);
});

test("a key that has gone from the keychain says how to store it again", async () => {
  const keychain = fakeKeychain();
  const router = routerOf("", {}, { keychain });
  await router.sources.keys.save("groq", KEY, "keychain");
  keychain.entries.clear();
  router.choose("groq");
  await expect(router.prepare(signal)).rejects.toThrow("run `bmo auth groq` again");
});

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

test("Vertex gets a Google API key in its own header, and an older Claude on Bedrock the older API version", async () => {
  using server = startFakeModel(() => ({ text: "ok" }), { key: "AIza-dummy" });
  const cloud = (id) =>
    `[providers.${id}]\nbase_url = "${server.url}"\napi_key = "${server.key}"\nproject = "p"\nregion = "r"`;
  await ask(choose("vertex", cloud("vertex")));
  await ask(choose("bedrock/anthropic.claude-opus-4-6-v1", cloud("bedrock")));
  await ask(choose("bedrock/anthropic.claude-opus-4-7", cloud("bedrock")));
  const [vertex, ...bedrock] = server.requests;
  expect(vertex.headers["x-goog-api-key"]).toBe(server.key);
  expect(vertex.headers.authorization).toBeUndefined();
  expect(bedrock.map(({ body }) => body.anthropic_version)).toEqual(["bedrock-2023-05-31", "2026-10-21"]);
});
