import { describe, expect, test } from "bun:test";
import { startFakeModel } from "../support/fake-model/index.ts";
import { ask, modelOn, result, user, WIRES } from "./support.ts";

const BETA = { "anthropic-version": "2026-10-21", "anthropic-beta": "thinking-binding-controls-2026-08-01" };

/** Holds a valid two-turn session, spoils its last request, and returns the server's answer to that. */
async function answerToSpoiled(wire, spoil) {
  const step = { thinking: "Hm.", calls: [{ id: "a", name: "view", args: {} }] };
  using server = startFakeModel([step, { text: "ok" }, { text: "ok" }], { dialect: "openrouter" });
  const model = modelOn(server, wire);
  await ask(model, [user("hi"), (await ask(model)).message, result("a", "A")]);
  const { body, url } = server.requests[1];
  const headers = { ...BETA, authorization: `Bearer ${server.key}`, "x-goog-api-key": server.key };
  const address = new URL(url);
  spoil(body, headers, address);
  const response = await fetch(address, { method: "POST", headers, body: JSON.stringify(body) });
  return `${response.status} ${await response.text()}`;
}

const { assign } = Object;

/** Where each wire keeps its call and its tool's schema, and how it spells a user's words. */
const SHAPES = {
  messages: {
    callOf: (body) => body.messages.at(-2).content.at(-1),
    schemaOf: (body) => body.tools[0].input_schema,
    said: (text) => ({ role: "user", content: [{ type: "text", text }] }),
  },
  chat: {
    callOf: (body) => body.messages.at(-2).tool_calls.at(-1),
    schemaOf: (body) => body.tools[0].function.parameters,
    said: (text) => ({ role: "user", content: [{ type: "text", text }] }),
  },
  responses: {
    callOf: (body) => body.input.at(-2),
    schemaOf: (body) => body.tools[0].parameters,
    said: (text) => ({ role: "user", content: [{ type: "input_text", text }] }),
  },
  gemini: {
    callOf: (body) => body.contents.at(-2).parts.at(-1).functionCall,
    schemaOf: (body) => body.tools[0].functionDeclarations[0].parametersJsonSchema,
    said: (text) => ({ role: "user", parts: [{ text: text.trim() }] }),
  },
};

const turnsOf = (body) => body.messages ?? body.input ?? body.contents;

function askAnotherModel(body, _, address) {
  if (body.model) body.model = "other";
  else address.pathname = address.pathname.replace("/m:", "/other:");
}

describe.each(WIRES)("the fake, over %s,", (wire) => {
  const { callOf, schemaOf, said } = SHAPES[wire];

  test.each([
    ["accepts an unspoiled request", () => {}, /^200/],
    [
      "rejects a wrong key",
      (_, headers) => assign(headers, { authorization: "Bearer no", "x-goog-api-key": "no" }),
      /^401/,
    ],
    ["rejects an unanswered call", (body) => turnsOf(body).splice(-1, 1, said("hi")), /^400.*without results/],
    [
      "rejects an orphan result",
      (body) => turnsOf(body).splice(1, turnsOf(body).length - 2),
      /^400.*(answers no call|name of its call)/,
    ],
    ["rejects a repeated id", (body) => turnsOf(body).push(...turnsOf(body).slice(-2)), /^400.*must be unique/],
    [
      "rejects a malformed id",
      (body) => assign(callOf(body), { [wire === "responses" ? "call_id" : "id"]: "fn.view:0" }),
      /^400.*malformed/,
    ],
    ["rejects a blank block", (body) => turnsOf(body).push(said(" ")), /^400.*(non-whitespace|one initialized field)/],
    ["rejects a lone surrogate", (body) => turnsOf(body).push(said("\ud83d")), /^400.*surrogate/],
    ["rejects a union at a schema's root", (body) => assign(schemaOf(body), { anyOf: [] }), /^400.*top level/],
    ["rejects a schema that is no object", (body) => assign(schemaOf(body), { type: "string" }), /^400.*tools/],
    ["rejects an unknown field", (body) => assign(turnsOf(body).at(-1), { mood: 1 }), /^400.*mood: Extra inputs/],
    ["rejects another model's signature", askAnotherModel, /^400.*(signature|encrypted content)/],
  ])("%s", async (_, spoil, answer) => {
    expect(await answerToSpoiled(wire, spoil)).toMatch(answer);
  });

  test("says when it has run out of steps", async () => {
    using server = startFakeModel([]);
    await expect(ask(modelOn(server, wire))).rejects.toThrow("ran out of steps");
    expect(server.rejections).toHaveLength(1);
  });

  test("reports no cache read once an earlier message has changed", async () => {
    using server = startFakeModel(() => ({ text: "ok" }));
    const model = modelOn(server, wire);
    await ask(model, [user("one")]);
    expect((await ask(model, [user("One"), user("two")])).usage.cache_read_tokens).toBe(0);
  });
});

test("the fake rejects thinking whose prefix changed, unless it is told to drop it", async () => {
  const changed = (body) => assign(body, { system: "Changed.", thinking: { type: "adaptive" } });
  expect(await answerToSpoiled("messages", changed)).toMatch(/^400.*bound to a different conversation/);
  expect(await answerToSpoiled("messages", (body) => assign(body, { system: "Changed." }))).toMatch(/^200/);
});

test("the fake rejects thinking controls without their beta header", async () => {
  const withoutBeta = (_, headers) => delete headers["anthropic-beta"];
  expect(await answerToSpoiled("messages", withoutBeta)).toMatch(/^400.*block_binding/);
});

test("the fake rejects a Gemini call without its signature, and a Responses call without its reasoning", async () => {
  const unsigned = (body) => delete body.contents[1].parts[0].thoughtSignature;
  expect(await answerToSpoiled("gemini", unsigned)).toMatch(/^400.*missing a thought_signature/);
  expect(await answerToSpoiled("responses", (body) => body.input.splice(1, 1))).toMatch(/^400.*required 'reasoning'/);
});
