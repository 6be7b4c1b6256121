import { expect, test } from "bun:test";
import { Validator } from "@seriousme/openapi-schema-validator";
import { openProject } from "../../src/app.ts";
import { bash, DONE, setUp } from "../support/bmo.ts";
import { scratch } from "../support/scratch.ts";
import { serve } from "../support/serve.ts";

const JSON_TYPE = { "content-type": "application/json" };
const post = (body, headers = {}) => ({ method: "POST", body, headers: { ...JSON_TYPE, ...headers } });

test("faulty requests get the right status, in JSON, and change nothing", async () => {
  using user = setUp([DONE]);
  const foreign = await user.run("--cwd", scratch());
  await using server = await serve(user);
  const id = await server.create();
  const before = await server.get("/v1/sessions");
  const messages = `/v1/sessions/${id}/messages`;
  const good = '{"text":"go"}';
  const huge = JSON.stringify({ text: "x".repeat(5_000_000) });

  const cases = [
    [401, messages, post(good, { authorization: "" })],
    [401, messages, post(good, { authorization: `Bearer ${server.token}x` })],
    [401, "/v1/sessions", post("{}", { authorization: `Basic ${server.token}` })],
    [401, "/v1/health", { headers: { authorization: "Bearer" } }],
    [401, "/nowhere", { headers: { authorization: "" } }],
    [403, messages, post(good, { host: "other.test" })],
    [403, messages, post(good, { host: "a@localhost" })],
    [403, messages, post(good, { host: "localhost/x?" })],
    [403, messages, post(good, { origin: "http://other.test" })],
    [403, messages, post(good, { origin: "null" })],
    [400, messages, post("{")],
    [400, messages, post("[]")],
    [400, messages, post("null")],
    [400, messages, post("")],
    [400, messages, post('{"text":" "}')],
    [400, messages, post('{"text":7}')],
    [400, messages, post(Buffer.from('{"text":"\xff"}', "latin1"))],
    [400, messages, post('{"text":"go","auto_approve":true}')],
    [400, messages, post('{"text":"go","confined":false}')],
    [400, messages, post('{"text":"go","mode":"wild"}')],
    [400, messages, post('{"text":"go","agent":"nobody"}')],
    [400, messages, post('{"text":"go","model":"nobody/model"}')],
    [400, messages, post('{"text":"go","attach":["missing.txt"]}')],
    [400, `${messages}?mode=plan`, post(good)],
    [400, "/v1/sessions?limit=many", {}],
    [400, "/v1/sessions/%zz", {}],
    [400, `/v1/sessions/${id}/events`, { headers: { "last-event-id": "abc" } }],
    [400, `/v1/sessions/${id}/events?after=99`, {}],
    [404, "/v1/nowhere", {}],
    [404, "/v1/sessions/ses_none/messages", post(good)],
    [404, "/v1/sessions/ses_none/events", {}],
    [404, `/v1/sessions/${foreign.session_id}/events`, {}],
    [404, `/v1/agent-runs/${foreign.run_id}/events`, {}],
    [404, "/v1/agent-runs/run_none/events", {}],
    [404, "/v1/questions/ask_none/resolve", post('{"choice":"once"}')],
    [405, messages, {}],
    [405, "/v1/sessions", { method: "DELETE" }],
    [413, messages, post(huge)],
    [413, messages, post(new Blob([huge]).stream().pipeThrough(new TransformStream()))],
    [415, messages, post(good, { "content-type": "text/plain" })],
  ];
  for (const [index, [status, path, init]] of cases.entries()) {
    const response = await server.fetch(path, init);
    const error = { code: expect.any(String), message: expect.any(String) };
    const label = `case ${index}, ${path}`;
    expect(response.status, label).toBe(status);
    expect(await response.json(), label).toEqual({ error });
  }
  expect((await server.fetch(messages)).headers.get("allow")).toBe("POST");
  expect(before.body).toHaveLength(1);
  expect(await server.get("/v1/sessions")).toEqual(before);
  expect(user.server.requests).toHaveLength(1);

  const typedByHand = post('\ufeff{"title": "t"}\r\n', { "content-type": "Application/JSON; charset=utf-8" });
  expect((await server.fetch("/v1/sessions/", typedByHand)).status).toBe(201);
});

test("a wrong value is refused in plain words", async () => {
  using user = setUp();
  await using server = await serve(user);
  const replies = await Promise.all([
    server.get("/v1/sessions?limit=5000"),
    server.get("/v1/sessions?offset=-1"),
    server.get("/v1/sessions?offset=99999999999999999999"),
    server.post("/v1/sessions", { title: "x".repeat(5030) }),
    server.post("/v1/sessions", { title: 7 }),
  ]);
  expect(replies.map(({ body }) => body.error.message)).toEqual([
    "limit must be at most 1000, not 5000.",
    "offset must be at least 0, not -1.",
    "offset must be a whole number of at most 15 digits, not 100000000000000000000.",
    "title must have at most 200 characters, not 5030.",
    "title must be a string, not 7.",
  ]);
});

test("the OpenAPI document is valid, and every status with a path is in it and answers", async () => {
  using user = setUp([DONE]);
  await using server = await serve(user);
  const result = (await server.say(await server.create(), "go", { wait: true })).body;
  const document = (await server.get("/v1/openapi.json")).body;
  expect(await new Validator().validate(document)).toEqual({ valid: true });

  const { operations } = openProject({ folder: user.cwd, env: user.env });
  const statuses = operations.filter(({ isStatus, names }) => isStatus && names.http);
  expect(statuses.length).toBeGreaterThan(0);
  for (const { names, summary } of statuses) {
    const template = names.http.replace("GET ", "");
    expect(document.paths[template.replace(/=\w+/, "")].get.summary).toBe(summary);
    const path = template.replace("{id=session}", result.session_id).replace("{id=run}", result.run_id);
    expect(await server.get(path), path).toMatchObject({ status: 200, body: { source: expect.any(String) } });
  }
});

test("the token may come from the environment, where commands do not find it, and it is masked", async () => {
  const token = "a-token-for-the-tests-only";
  const setting = { env: { BMO_AUTH_TOKEN: token }, files: { "copy.txt": token } };
  using user = setUp([bash('echo "[$BMO_AUTH_TOKEN]"; cat copy.txt'), DONE], setting);
  await using server = await serve(user, "-y");
  await server.say(await server.create(), "go", { wait: true });
  expect(user.results()[0]).toStartWith("[]\n[masked:BMO_AUTH_TOKEN]");
  expect(server.banner).not.toContain(token);
});

test("a server that cannot start says why", async () => {
  using user = setUp();
  await using server = await serve(user, "--auth-token", "a-token-for-the-tests-only");
  expect((await server.get("/v1/health")).body.status).toBe("ok");
  const faults = [
    [["--addr", new URL(server.url).host], "Cannot listen"],
    [["--addr", "127.0.0.1:99999"], "--addr must be"],
    [["--auth-token", "two words"], "The token must be"],
    [["--mode", "wild"], "--mode must be"],
  ];
  for (const [flags, message] of faults) {
    expect(await user.bmo("serve", ...flags)).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  }
});
