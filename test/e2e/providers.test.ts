import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { call, DONE, setUp } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { scratch, writeTree } from "../support/scratch.ts";

const LOOK = { thinking: "The file matters.", ...call("view", { file_path: "a.txt" }) };
const files = { "a.txt": "the words\n" };
const WIRES = ["messages", "chat", "responses", "gemini"];

const vertex = (url, key) => ({
  GOOGLE_VERTEX_BASE_URL: url,
  GOOGLE_CLOUD_PROJECT: "p-1",
  GOOGLE_OAUTH_ACCESS_TOKEN: key,
});
const aws = (url) => ({ AWS_BEDROCK_BASE_URL: url, AWS_REGION: "eu-west-1", AWS_EC2_METADATA_DISABLED: "true" });
const bearer = (url, key) => ({ ...aws(url), AWS_BEARER_TOKEN_BEDROCK: key });
const signed = (url, key) => ({
  ...aws(url),
  AWS_ACCESS_KEY_ID: "AKIADUMMY",
  AWS_SECRET_ACCESS_KEY: key,
  AWS_SESSION_TOKEN: "t",
});

describe("a tool-calling turn completes, and its second request reads the cache", () => {
  const projects = "/v1/projects/p-1/locations/global/publishers";

  test.each([
    ["anthropic", (url, key) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key }), "/v1/messages"],
    ["openai", (url, key) => ({ OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: key }), "/v1/responses"],
    [
      "gemini",
      (url, key) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: key }),
      "/v1beta/models/gemini-4-hydrogen:",
    ],
    ["azure", (url, key) => ({ AZURE_OPENAI_ENDPOINT: `${url}/`, AZURE_OPENAI_API_KEY: key }), "/openai/v1/responses"],
    ["vertex", vertex, `${projects}/google/models/gemini-4-hydrogen:`],
    ["vertex/claude-sonnet-5-6", vertex, `${projects}/anthropic/models/claude-sonnet-5-6:`],
    ["bedrock", bearer, "/model/global.anthropic.claude-sonnet-5-6/"],
    ["bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0", signed, "/model/eu.anthropic.claude-haiku"],
    ["bedrock/openai.gpt-6.2-sol", bearer, "/openai/v1/responses"],
    ["bedrock/global.openai.gpt-6.2-sol", signed, "/openai/v1/responses"],
  ])("on %s", async (model, envOf, path) => {
    using user = setUp([LOOK, DONE], { files });
    Object.assign(user.env, envOf(user.server.url, user.server.key));
    await expectTurn(user, model);
    expect(new URL(user.server.requests[1].url).pathname).toStartWith(path);
    expect(user.server.requests[1].reasoning).toEqual([LOOK.thinking]);
  });

  test.each(["groq", "openrouter", "ollama/m", "lmstudio/m", "llamacpp/m"])("on %s", async (model) => {
    const [id] = model.split("/");
    using user = setUp([LOOK, DONE], { files, server: { dialect: id === model ? id : "llamacpp" } });
    user.configure(`[providers.${id}]\nbase_url = "${user.server.url}/v1"\napi_key = "${user.server.key}"`);
    await expectTurn(user, model);
  });

  test("on Bedrock, with a profile from the credentials file", async () => {
    using user = setUp([LOOK, DONE], { files });
    const profile = `[work]\naws_access_key_id = AKIADUMMY\naws_secret_access_key = ${user.server.key}\n`;
    writeTree(user.home, { ".aws/credentials": profile });
    Object.assign(user.env, aws(user.server.url), { AWS_PROFILE: "work" });
    await expectTurn(user, "bedrock");
    expect(user.server.requests[0].headers.authorization).toContain("/eu-west-1/bedrock/aws4_request");
  });

  test("on Vertex, with a credentials file whose token is fetched once", async () => {
    using user = setUp([LOOK, DONE], { files });
    let grants = 0;
    const fetch = () => Response.json({ access_token: user.server.key, expires_in: 3600, grant: ++grants });
    using issuer = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
    const account = {
      type: "external_account_authorized_user",
      client_id: "c",
      client_secret: "s",
      refresh_token: "r",
    };
    writeTree(user.home, { "account.json": JSON.stringify({ ...account, token_url: issuer.url }) });
    const file = { GOOGLE_APPLICATION_CREDENTIALS: join(user.home, "account.json"), METADATA_SERVER_DETECTION: "none" };
    Object.assign(user.env, vertex(user.server.url, ""), file);
    await expectTurn(user, "vertex");
    expect(grants).toBe(1);
  });

  async function expectTurn(user, model) {
    const result = await user.run("--model", model, "--effort", "high");
    expect(user.server.rejections).toEqual([]);
    expect(result).toMatchObject({ code: 0, text: "Done.", cost_usd: expect.any(Number) });
    expect(result.usage.cache_read_tokens).toBeGreaterThan(0);
    expect(user.results()).toEqual([expect.stringContaining("the words")]);
  }
});

test("a Vertex credentials file that is missing says how to log in, and nothing is sent", async () => {
  using user = setUp([]);
  const file = { GOOGLE_APPLICATION_CREDENTIALS: join(user.home, "none.json"), METADATA_SERVER_DETECTION: "none" };
  Object.assign(user.env, vertex(user.server.url, ""), file);
  expect(await user.run("--model", "vertex")).toMatchObject({ code: 1, error: expect.stringContaining("gcloud auth") });
  expect(user.server.rejections).toEqual([]);
});

test.each(["cut", "error"])(
  "a Bedrock stream that ends in %s is asked for again, and its call never runs",
  async (fault) => {
    using user = setUp([{ ...call("write", { file_path: "b.txt", content: "x".repeat(99) }), fault }, DONE]);
    Object.assign(user.env, bearer(user.server.url, user.server.key));
    expect(await user.run("--model", "bedrock", "-y")).toMatchObject({ code: 0, files_changed: [] });
    expect(user.server.requests).toHaveLength(2);
  },
);

test("a session moves through all four formats and back, though each model reuses one odd call id", async () => {
  const look = { ...LOOK, calls: [{ ...LOOK.calls[0], id: "fn.view:0" }] };
  using user = setUp(() => (user.server.requests.length % 2 ? look : DONE), {
    files,
    server: { dialect: "openrouter" },
  });
  user.configure(WIRES.map((wire) => user.server.providerToml(wire).replace("fake", `on-${wire}`)).join(""));
  for (const [index, wire] of [...WIRES, "responses", "gemini"].entries()) {
    expect(await user.run("--model", `on-${wire}/m`, ...(index > 0 ? ["-c"] : []))).toMatchObject({ code: 0 });
    expect(user.server.requests.at(-1).reasoning).toHaveLength(index < WIRES.length ? 1 : 2);
  }
  expect(user.server.rejections).toEqual([]);
  expect(user.results()).toHaveLength(6);
});

test("DeepSeek gets its reasoning back after a resume", async () => {
  using user = setUp([LOOK, DONE, DONE], { files, wire: "chat", server: { dialect: "deepseek" } });
  await user.run();
  await user.run("-c");
  expect(user.server.requests[2].reasoning).toEqual([LOOK.thinking]);
  expect(user.server.rejections).toEqual([]);
});

test("llama.cpp's cache holds over four turns with a change of mode", async () => {
  using user = setUp(() => DONE, { wire: "chat" });
  for (const flags of [[], ["-c"], ["-c", "--mode", "plan"], ["-c", "--mode", "plan"]]) await user.run(...flags);
  const [first, ...rest] = user.server.requests.map(({ body }) =>
    JSON.stringify([body.tools, ...body.messages]).slice(0, -1),
  );
  expect(rest).toHaveLength(3);
  for (const [index, request] of rest.entries()) expect(request).toStartWith(rest[index - 1] ?? first);
});

test("a slow start outlasts the runtime's own limit on a silent request", async () => {
  // The variable cuts that limit from five minutes to its least, about four seconds.
  const env = { BUN_CONFIG_HTTP_IDLE_TIMEOUT: "1" };
  using user = setUp([() => Bun.sleep(5000).then(() => DONE)], { env, wire: "chat", config: "max_retries = 0" });
  expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
});

describe("a proxy", () => {
  function startProxy() {
    const seen = [];
    const server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      async fetch(request) {
        seen.push(request.url);
        return fetch(request.url, {
          method: request.method,
          headers: request.headers,
          body: await request.bytes(),
          proxy: false,
        });
      },
    });
    return { seen, url: server.url.origin, [Symbol.dispose]: () => server.stop(true) };
  }

  test.each(WIRES)("carries %s, unless no_proxy covers the host", async (wire) => {
    using proxy = startProxy();
    using user = setUp([DONE, DONE], { wire, env: { http_proxy: proxy.url } });
    expect((await user.run()).code).toBe(0);
    user.env.no_proxy = "127.0.0.1";
    expect((await user.run()).code).toBe(0);
    expect(proxy.seen).toEqual([expect.stringContaining(user.server.url)]);
  });

  test("never sees what goes to a built-in local server", async () => {
    using proxy = startProxy();
    using user = setUp([DONE], { env: { HTTP_PROXY: proxy.url }, server: { key: null } });
    user.configure(`[providers.ollama]\nbase_url = "${user.server.url}/v1"`);
    expect((await user.run("--model", "ollama/m")).code).toBe(0);
    expect(proxy.seen).toEqual([]);
  });
});

test.skipIf(lacks("openssl")).each(WIRES)(
  "over %s, a private authority is trusted only when it is named",
  async (wire) => {
    const folder = scratch();
    const newKey = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
    const leaf =
      "-subj /CN=model -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca -CAkey ca.key";
    for (const rest of ["-keyout ca.key -out ca -subj /CN=authority", `-keyout key -out cert ${leaf}`]) {
      Bun.spawnSync(["openssl", ...`${newKey} ${rest}`.split(" ")], { cwd: folder });
    }
    const [cert, key] = ["cert", "key"].map((name) => readFileSync(join(folder, name), "utf8"));
    using user = setUp([DONE], { wire, server: { tls: { cert, key } } });
    expect(await user.run()).toMatchObject({ code: 1, error: expect.stringContaining("NODE_EXTRA_CA_CERTS") });
    user.env.NODE_EXTRA_CA_CERTS = join(folder, "ca");
    expect(await user.run()).toMatchObject({ code: 0, text: "Done." });
  },
);
