import { describe, expect, test } from "bun:test";
import { getText } from "../../../src/core/message.ts";
import { startFakeModel } from "../../support/fake-model/index.ts";
import { ask, assistant, call, choose, failureOf, modelOn, result, user, WIRES } from "../support.ts";

const stored = (value) => JSON.parse(JSON.stringify(value));
const geminiStream = (parts, finishReason = "STOP") => ({
  events: [
    ...parts.map((part) => ({ candidates: [{ content: { parts: [part] } }] })),
    { candidates: [{ finishReason }] },
  ],
});

/** What the server would get after this history, whether or not it would take it. */
async function bodyAfter(wire, history) {
  let body: unknown;
  using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      body = await request.json();
      return new Response("", { status: 403 });
    },
  });
  const type = wire === "gemini" ? "gemini" : "openai";
  await failureOf(choose("fake/m", `[providers.fake]\ntype = "${type}"\nbase_url = "${server.url}"`), stored(history));
  return body;
}

describe("Gemini", () => {
  test("each signature goes back on the very part that it came on", async () => {
    const parts = [
      { text: "Hm.", thought: true, thoughtSignature: "b25l" },
      { text: "Before, " },
      { text: "signed", thoughtSignature: "dHdv" },
      { text: ", after." },
      { text: "", thoughtSignature: "dGhyZWU=" },
      { functionCall: { id: "a", name: "view", args: {} }, thoughtSignature: "Zm91cg==" },
      { functionCall: { id: "b", name: "view", args: {} } },
    ];
    using server = startFakeModel([geminiStream(parts)]);
    const { message } = await ask(modelOn(server, "gemini"));
    expect(getText(message)).toBe("Before, signed, after.");
    expect((await bodyAfter("gemini", [user("hi"), message])).contents[1].parts).toEqual(parts);
  });

  test("it takes over calls that another model made", async () => {
    using server = startFakeModel([{ text: "ok" }]);
    await ask(modelOn(server, "gemini"), [
      user("hi"),
      assistant([call("a"), call("b")], "other/model"),
      result("a", "A"),
    ]);
    expect(server.requests[0].results.map(({ id }) => id)).toEqual(["a", "b"]);
  });

  test("a malformed call is worth a retry, a blocked prompt is a refusal, and going on is the loop's choice", async () => {
    const blocked = { events: [{ promptFeedback: { blockReason: "OTHER" } }] };
    using server = startFakeModel([
      geminiStream([], "MALFORMED_FUNCTION_CALL"),
      blocked,
      geminiStream([{ text: "a" }], "CONTINUATION"),
    ]);
    const model = modelOn(server, "gemini", "max_retries = 0");
    expect((await failureOf(model)).kind).toBe("transient");
    expect((await ask(model)).stop).toBe("refusal");
    expect((await ask(model)).stop).toBe("paused");
    expect(server.requests).toHaveLength(3);
  });

  test("references in a schema are spelled out, and a recursive one to a depth", async () => {
    const node = { type: "object", properties: { definitions: { type: "string" }, next: { $ref: "#/$defs/node" } } };
    const choice = { anyOf: [{ $ref: "#/$defs/a~1name" }, { $ref: "#/$defs/node" }] };
    const parameters = { type: "object", properties: { choice }, $defs: { node, "a/name": { type: "string" } } };
    using server = startFakeModel([{ text: "ok" }]);
    await ask(modelOn(server, "gemini"), undefined, { tools: [{ name: "walk", description: "", parameters }] });
    const [name, first] =
      server.requests[0].body.tools[0].functionDeclarations[0].parametersJsonSchema.properties.choice.anyOf;
    expect(name).toEqual({ type: "string" });
    expect(first.properties.definitions).toEqual({ type: "string" });
    expect(first.properties.next.properties.next.properties.next).toEqual({ type: "object" });
  });

  test("definitions that all refer to each other stay small", async () => {
    const names = [..."abcdefghijkl"];
    const properties = Object.fromEntries(names.map((name) => [name, { $ref: `#/$defs/${name}` }]));
    const $defs = Object.fromEntries(names.map((name) => [name, { type: "object", properties }]));
    using server = startFakeModel([{ text: "ok" }]);
    await ask(modelOn(server, "gemini"), undefined, {
      tools: [{ name: "t", description: "", parameters: { type: "object", properties, $defs } }],
    });
    expect(JSON.stringify(server.requests[0].body).length).toBeLessThan(200_000);
  });
});

describe("Responses", () => {
  const done = (items) => ({
    events: [
      ...items.map((item) => ({ type: "response.output_item.done", item })),
      { type: "response.completed", response: { status: "completed" } },
    ],
  });
  const content = [{ type: "output_text", text: "Looking.", annotations: [] }];
  const said = { type: "message", id: "msg_1", role: "assistant", status: "completed", content, phase: "commentary" };
  const called = { type: "function_call", id: "fc_1", call_id: "a", name: "view", arguments: "{}" };
  const thought = { type: "reasoning", id: "rs_1", summary: [] };

  async function replayOf(items) {
    using server = startFakeModel([done(items)]);
    const { message } = await ask(modelOn(server, "responses"));
    return (await bodyAfter("responses", [user("hi"), message])).input.slice(1, -1);
  }

  test("items go back as they came, with their ids and phase", async () => {
    const items = [{ ...thought, encrypted_content: "opaque" }, said, called];
    expect(await replayOf(items)).toEqual(items);
  });

  test("reasoning that cannot go back takes the ids with it, but not the phase", async () => {
    const plain = [
      { role: "assistant", content: "Looking.", phase: "commentary" },
      { ...called, id: undefined },
    ];
    expect(await replayOf([thought, said, called])).toEqual(plain);
  });

  test.each([
    [{ type: "error", code: "rate_limit_exceeded", message: "Slow" }, "transient"],
    [
      { type: "response.failed", response: { error: { code: "context_length_exceeded", message: "Long" } } },
      "overflow",
    ],
    [{ type: "response.failed", response: { error: { code: "insufficient_quota", message: "Poor" } } }, "quota"],
    [{ type: "response.failed", response: { error: { code: "invalid_prompt", message: "No" } } }, "fatal"],
  ])("%j inside the stream is %s", async (event, kind) => {
    using server = startFakeModel([{ events: [event] }]);
    expect((await failureOf(modelOn(server, "responses", "max_retries = 0"))).kind).toBe(kind);
  });
});

test.each(WIRES)("over %s, a schema whose root is a union becomes one object", async (wire) => {
  const branch = (name) => ({ type: "object", properties: { [name]: { type: "string" } }, required: [name] });
  using server = startFakeModel([{ text: "ok" }]);
  await ask(modelOn(server, wire), undefined, {
    tools: [{ name: "t", description: "", parameters: { anyOf: [branch("a"), branch("b")] } }],
  });
  expect(JSON.stringify(server.requests[0].body.tools)).toContain(
    '"properties":{"a":{"type":"string"},"b":{"type":"string"}}',
  );
});

test.each([
  ["messages", "claude-haiku-4-5", { thinking: { type: "enabled", budget_tokens: 16_384 } }, "output_config"],
  ["gemini", "gemini-2.5-pro", { generationConfig: { thinkingConfig: { thinkingBudget: 16_384 } } }, "thinkingLevel"],
  [
    "gemini",
    "gemini-4-hydrogen",
    { generationConfig: { thinkingConfig: { thinkingLevel: "XHIGH" } } },
    "thinkingBudget",
  ],
  ["responses", "gpt-4o", { max_output_tokens: 16_384 }, "reasoning"],
  ["responses", "gpt-6.2-sol", { reasoning: { effort: "max", summary: "auto" }, prompt_cache_key: "s" }, "temperature"],
])("over %s, %s gets the most effort in the form that it takes", async (wire, model, sent, absent) => {
  using server = startFakeModel([{ text: "ok" }]);
  await ask(modelOn(server, wire, "", model), undefined, { effort: "max" });
  expect(server.requests[0].body).toMatchObject(sent);
  expect(JSON.stringify(server.requests[0].body)).not.toContain(absent);
});
