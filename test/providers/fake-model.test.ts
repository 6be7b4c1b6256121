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
  const headers = { ...BETA, authorization: `Bearer ${server.key}` };
  spoil(body, headers);
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
  return `${response.status} ${await response.text()}`;
}

const { assign } = Object;

describe.each(WIRES)("the fake, over %s,", (wire) => {
  const callOf = (body) => body.messages.at(-2)[wire === "chat" ? "tool_calls" : "content"].at(-1);
  const schemaOf = (body) => body.tools[0].input_schema ?? body.tools[0].function.parameters;
  const said = (text) => ({ role: "user", content: [{ type: "text", text }] });

  test.each([
    ["accepts an unspoiled request", () => {}, /^200/],
    ["rejects a wrong key", (_, headers) => assign(headers, { authorization: "Bearer no" }), /^401/],
    ["rejects an unanswered call", (body) => body.messages.splice(-1, 1, said("hi")), /^400.*without results/],
    ["rejects an orphan result", (body) => body.messages.splice(-2, 1), /^400.*answers no call/],
    ["rejects a repeated id", (body) => body.messages.push(...body.messages.slice(-2)), /^400.*must be unique/],
    ["rejects a malformed id", (body) => assign(callOf(body), { id: "fn.view:0" }), /^400.*malformed/],
    ["rejects a blank block", (body) => body.messages.push(said(" ")), /^400.*non-whitespace/],
    ["rejects a lone surrogate", (body) => body.messages.push(said("\ud83d")), /^400.*surrogate/],
    ["rejects a union at a schema's root", (body) => assign(schemaOf(body), { anyOf: [] }), /^400.*top level/],
    ["rejects a schema that is no object", (body) => assign(schemaOf(body), { type: "string" }), /^400.*tools/],
    ["rejects an unknown field", (body) => assign(body.messages.at(-1), { mood: 1 }), /^400.*mood: Extra inputs/],
    ["rejects another model's signature", (body) => assign(body, { model: "other" }), /^400.*signature/],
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
