import { expect, test } from "bun:test";
import { createMask } from "../../src/core/mask.ts";
import { Log } from "../../src/store/log.ts";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { startCollector } from "../support/otlp.ts";
import { openSession } from "../support/project.ts";

const names = (spans) => spans.map((span) => span.name);
const warnings = (stderr) => stderr.split("\n").filter((line) => line.includes("Traces are not being delivered"));
const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT = "00f067aa0ba902b7";

test("a run is one trace of agent, chat and tool spans, whose usage adds up to the run's", async () => {
  using collector = startCollector();
  const steps = [{ status: 529, retryAfter: 0 }, call("view", { file_path: "a.txt" }), DONE];
  const env = { OTEL_RESOURCE_ATTRIBUTES: "team=tools" };
  using user = setUp(steps, { files: { "a.txt": "hello" }, config: collector.toml(), env });
  const result = await user.run();

  expect(result.code).toBe(0);
  expect(warnings(result.stderr)).toEqual([]);
  const spans = collector.spans();
  expect(names(spans)).toEqual(["chat model", "execute_tool view", "chat model", "invoke_agent coder"]);
  expect(spans.map((span) => span.kind)).toEqual(["client", "internal", "client", "internal"]);
  const [first, tool, second, run] = spans;
  expect(run.parentId).toBe("");
  expect(run.resource).toMatchObject({ "service.name": "bmo", team: "tools" });
  for (const span of [first, tool, second]) {
    expect(span).toMatchObject({ traceId: run.traceId, parentId: run.spanId, isError: false });
    expect(span.attributes["gen_ai.conversation.id"]).toBe(result.session_id);
  }
  const times = [run.start, first.start, first.end, tool.start, tool.end, second.start, second.end, run.end];
  expect(times).toEqual(times.toSorted((a, b) => a - b));

  expect(first.attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "fake",
    "gen_ai.request.model": "model",
    "gen_ai.response.model": "model",
    "gen_ai.response.finish_reasons": ["tool_call"],
  });
  expect(first.events).toMatchObject([{ name: "bmo.retry", attempt: 1 }]);
  expect(second.attributes["gen_ai.response.finish_reasons"]).toEqual(["stop"]);
  expect(tool.attributes).toMatchObject({
    "gen_ai.tool.name": "view",
    "gen_ai.tool.call.id": user.server.requests.at(-1).results[0].id,
  });

  const input = (span) => span.attributes["gen_ai.usage.input_tokens"];
  const { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens } = result.usage;
  expect(input(second)).toBe(user.server.requests.at(-1).promptTokens);
  expect(input(first) + input(second)).toBe(input(run));
  expect(input(run)).toBe(input_tokens + cache_read_tokens + cache_write_tokens);
  expect(run.attributes["gen_ai.usage.output_tokens"]).toBe(output_tokens);
});

const WORDY = [
  { text: "PRIVATE answer", thinking: "THOUGHT", calls: [{ name: "view", args: { file_path: "PRIVATE.txt" } }] },
  call("view", { file_path: "PRIVATE-missing.txt" }),
  bash("touch PRIVATE-file"),
  { status: 529, message: "PRIVATE overload", retryAfter: 0 },
  { status: 400, message: "PRIVATE complaint" },
];

test("by default failures are told by type, and no prompt, path, argument, output or message leaves", async () => {
  using collector = startCollector();
  using user = setUp(WORDY, { files: { "PRIVATE.txt": "PRIVATE text" }, config: collector.toml() });
  expect((await user.bmo("run", "PRIVATE task")).code).toBe(1);

  const failed = collector.spans().filter((span) => span.isError);
  expect(failed.map((span) => [span.name, span.attributes["error.type"]])).toEqual([
    ["execute_tool view", "tool_error"],
    ["execute_tool bash", "refused"],
    ["chat model", "failed"],
    ["invoke_agent coder", "failed"],
  ]);
  for (const text of ["PRIVATE", "THOUGHT", user.cwd, user.home]) expect(collector.text()).not.toContain(text);
});

test("capture_content adds the words, without secrets or reasoning", async () => {
  using collector = startCollector();
  const env = { SERVICE_TOKEN: "planted-0123456789-secret" };
  const files = { "PRIVATE.txt": `PRIVATE text ${env.SERVICE_TOKEN}` };
  using user = setUp(WORDY, { files, env, config: `${collector.toml()}capture_content = true` });
  await user.bmo("run", "PRIVATE task");

  const [chat, tool, next] = collector.spans().map((span) => span.attributes);
  expect(JSON.parse(chat["gen_ai.input.messages"])).toEqual([
    { role: "user", parts: [{ type: "text", content: "PRIVATE task" }] },
  ]);
  expect(JSON.parse(chat["gen_ai.system_instructions"])).toEqual([
    { type: "text", content: user.server.requests[0].system },
  ]);
  expect(JSON.parse(chat["gen_ai.output.messages"])).toMatchObject([
    { role: "assistant", parts: [{ content: "PRIVATE answer" }, { type: "tool_call", name: "view" }] },
  ]);
  expect(JSON.parse(tool["gen_ai.tool.call.arguments"])).toEqual({ file_path: "PRIVATE.txt" });
  expect(tool["gen_ai.tool.call.result"]).toContain("PRIVATE text");
  expect(JSON.parse(next["gen_ai.input.messages"])).toMatchObject([{ role: "tool" }]);
  expect(collector.spans().at(-1).status.message).toContain("PRIVATE complaint");
  for (const text of [env.SERVICE_TOKEN, "THOUGHT"]) expect(collector.text()).not.toContain(text);
});

test("OTEL variables turn nothing on, and neither does an untrusted project", async () => {
  using collector = startCollector();
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.origin, OTEL_TRACES_EXPORTER: "otlp" };
  using user = setUp(() => DONE, { env });
  expect((await user.run()).code).toBe(0);
  user.configure("\n[options.telemetry.otel]\nenabled = true");
  expect(warnings((await user.run()).stderr)).toEqual([expect.stringContaining("no endpoint")]);
  user.configure();
  user.write({ "bmo.toml": collector.toml() });
  expect((await user.run()).code).toBe(0);
  expect(collector.requests).toEqual([]);
});

test.each([
  ["", "/v1/traces"],
  ["/v1/traces/", "/v1/traces"],
  ["/otlp/?tenant=a", "/otlp/v1/traces?tenant=a"],
])("the endpoint %p is posted to at %p, with the config's headers alone", async (path, posted) => {
  using collector = startCollector();
  const env = { TEAM: "blue", OTEL_EXPORTER_OTLP_HEADERS: "x-other=for-another-collector" };
  using user = setUp([DONE], { env, config: `${collector.toml(path)}headers = { x-team = "\${TEAM}" }` });
  await user.run();
  expect(collector.requests).toMatchObject([{ path: posted, headers: { "x-team": "blue" } }]);
  expect(collector.requests[0].headers).not.toHaveProperty("x-other");
});

test.each([
  [`00-${TRACE}-${PARENT}-01`, [PARENT]],
  [`00-${TRACE}-${PARENT}-00`, []],
  [`00-${"0".repeat(32)}-${PARENT}-01`, [""]],
  ["nonsense", [""]],
])("TRACEPARENT=%s gives runs with the parents %p", async (TRACEPARENT, parents) => {
  using collector = startCollector();
  using user = setUp([DONE], { env: { TRACEPARENT }, config: collector.toml() });
  expect((await user.run()).code).toBe(0);
  const runs = collector.spans().filter((span) => span.name === "invoke_agent coder");
  expect(runs.map((span) => span.parentId)).toEqual(parents);
  for (const run of runs) {
    if (run.parentId === PARENT) expect(run.traceId).toBe(TRACE);
    else expect(run.traceId).not.toBe(TRACE);
  }
});

test.concurrent.each([
  ["refuses", () => new Response("QUOTED", { status: 401 }), "answered HTTP 401"],
  ["never answers", () => new Promise(() => {}), "did not take them in time"],
])("a collector that %s costs one warning, and not the run", async (_, answer, reason) => {
  using collector = startCollector(answer);
  using user = setUp([DONE], { config: collector.toml("?key=QUOTED") });
  const { code, text, stderr } = await user.run();
  expect({ code, text }).toEqual({ code: 0, text: "Done." });
  expect(warnings(stderr)).toEqual([expect.stringContaining(`${collector.origin} ${reason}`)]);
  expect(stderr).not.toContain("QUOTED");
});

test.concurrent("a collector that has stopped costs one warning, and not the run", async () => {
  const collector = startCollector();
  using user = setUp([DONE], { config: collector.toml() });
  collector[Symbol.dispose]();
  const { code, stderr } = await user.run();
  expect(code).toBe(0);
  expect(warnings(stderr)).toEqual([expect.stringContaining("ECONNREFUSED")]);
});

test("an interrupted run is still sent", async () => {
  using collector = startCollector();
  using user = setUp([{ text: "Half of an answer", fault: "stall" }], { config: collector.toml() });
  const child = user.start(["run", "the task"]);
  await until(() => user.server.requests.length);
  child.kill("SIGINT");
  expect(await child.exited).toBe(130);
  expect(collector.spans().map((span) => span.attributes["error.type"])).toEqual(["interrupted", "interrupted"]);
});

test("each run is a trace of its own, a compaction too, and a child session's goes under its parent's", async () => {
  using collector = startCollector();
  {
    await using user = await openSession(
      () => ({ text: "Words. ".repeat(user.server.requests.length > 3 ? 2 : 4000) }),
      { config: collector.toml() },
    );
    await user.control("prompt", { text: "first" });
    const log = new Log(user.data, createMask([]), undefined);
    const child = log.create(user.cwd, user.session);
    child.touch();
    log.close();
    await user.project.prompt(child.id, { text: "a part" });
    await user.control("prompt", { text: "second" });
    await user.slash("compact");
  }
  const spans = collector.spans();
  const [first, child, second, compaction] = spans.filter((span) => span.name === "invoke_agent coder");
  expect(child).toMatchObject({ traceId: first.traceId, parentId: first.spanId });
  expect(new Set([first, second, compaction].map((span) => span.traceId)).size).toBe(3);
  expect(compaction.events).toMatchObject([{ name: "bmo.compaction", cause: "request" }]);
  expect(spans.at(-2)).toMatchObject({ parentId: compaction.spanId, attributes: { "bmo.purpose": "summary" } });
});

test("a header's value goes to the collector, and is neither shown nor stored", async () => {
  using collector = startCollector();
  const key = "planted-collector-key";
  const config = `${collector.toml()}headers = { authorization = "Bearer ${key}" }`;
  using user = setUp([call("view", { file_path: "a.txt" }), DONE], { files: { "a.txt": `before ${key}` }, config });
  const { stdout: events } = await user.bmo("run", "the task", "--format", "stream-json");
  const { stdout: shown } = await user.bmo("config", "show");
  expect(collector.requests[0].headers.authorization).toBe(`Bearer ${key}`);
  expect(shown).toContain("headers.authorization");
  expect(events).toContain("before");
  expect(shown + events).not.toContain(key);
});
