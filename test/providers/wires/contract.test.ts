import { describe, expect, test } from "bun:test";
import { getText, getToolCalls, text } from "../../../src/core/message.ts";
import { startFakeModel } from "../../support/fake-model/index.ts";
import { ask, assistant, call, modelOn, PICTURE, result, user, WIRES } from "../support.ts";

describe.each(WIRES)("over %s", (wire) => {
  test("text streams in pieces and ends with the whole reply", async () => {
    const words = "Grüße aus 東京 🎉, in several fragments.\n";
    using server = startFakeModel([{ text: words }]);
    const answer = await ask(modelOn(server, wire));
    expect(answer.chunks.length).toBeGreaterThan(3);
    expect(answer.text).toBe(words);
    expect(answer.message).toEqual(assistant([text(words)]));
    expect(answer.stop).toBe("end");
    expect(server.requests).toMatchObject([{ wire, system: "Be careful.", tools: ["view"], userTexts: ["hi"] }]);
  });

  test("parallel calls come back in order, and their results and reasoning go back", async () => {
    const calls = ["a", "b"].map((id) => ({ id, name: "view", args: { file_path: `${id}.ts` } }));
    using server = startFakeModel([{ thinking: "Both files matter.", text: "Looking.", calls }, { text: "Done." }]);
    const model = modelOn(server, wire);
    const first = await ask(model);
    expect(first.reasoning).toBe("Both files matter.");
    expect(getToolCalls(first.message)).toEqual([call("a", '{"file_path":"a.ts"}'), call("b", '{"file_path":"b.ts"}')]);

    const stored = JSON.parse(JSON.stringify([user("hi"), first.message, result("b", "B"), result("a", "A")]));
    await ask(modelOn(server, wire), stored);
    expect(server.requests[1]).toMatchObject({ lastResults: ["A", "B"], reasoning: ["Both files matter."] });
    expect(server.rejections).toEqual([]);
  });

  test("reasoning goes to no other model", async () => {
    using server = startFakeModel([{ thinking: "Private.", text: "One." }, { text: "Two." }]);
    const { message } = await ask(modelOn(server, wire));
    await ask(modelOn(server, wire, "", "other"), [user("hi"), message, user("more")]);
    expect(JSON.stringify(server.requests[1].body)).not.toContain("Private.");
    expect(server.rejections).toEqual([]);
  });

  test("images from the user and from a tool both reach the model", async () => {
    using server = startFakeModel([{ text: "Two pictures." }]);
    const shot = { ...PICTURE, base64: "c2hvdA==" };
    await ask(modelOn(server, wire), [
      { role: "user", content: [text("Compare"), PICTURE] },
      assistant([call("a"), call("b")]),
      { role: "tool", callId: "a", content: [shot], isError: false },
      result("b", "B"),
    ]);
    expect(server.requests[0].images).toEqual([PICTURE.base64, shot.base64]);
  });

  test("effort is sent only when asked for", async () => {
    using server = startFakeModel(() => ({ text: "ok" }));
    await ask(modelOn(server, wire), undefined, { effort: "xhigh" });
    await ask(modelOn(server, wire));
    const efforts = server.requests.map(({ body }) =>
      /"(?:\w*effort|thinkingLevel)":"(\w+)"/.exec(JSON.stringify(body))?.[1].toLowerCase(),
    );
    expect(efforts).toEqual(["xhigh", undefined]);
  });

  test("a request with no tools and no system prompt is accepted", async () => {
    using server = startFakeModel([{ text: "ok" }]);
    await ask(modelOn(server, wire), undefined, { tools: [], system: " " });
    expect(server.requests).toMatchObject([{ system: "", tools: [] }]);
  });

  test("the second request reads the first from the cache, and is charged for that", async () => {
    using server = startFakeModel([{ text: "One." }, { text: "Two." }]);
    const prices = "input_price = 2\noutput_price = 10\ncache_read_price = 0.5\ncache_write_price = 3";
    const model = modelOn(server, wire, `[providers.fake.models.m]\n${prices}`);
    const first = await ask(model);
    const { usage, costUsd } = await ask(model, [user("hi"), first.message, user("more")]);
    expect(first.usage.cache_read_tokens).toBe(0);
    expect(usage.cache_read_tokens).toBe(first.usage.input_tokens + first.usage.cache_write_tokens);
    const { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens } = usage;
    const millionths = input_tokens * 2 + output_tokens * 10 + cache_read_tokens * 0.5 + cache_write_tokens * 3;
    expect(costUsd).toBeCloseTo(millionths / 1e6, 12);
  });

  test("a model with no known price costs null, not nothing", async () => {
    using server = startFakeModel([{ text: "ok" }]);
    const model = modelOn(server, wire);
    expect(model.unpriced).toBe(model.name);
    expect((await ask(model)).costUsd).toBeNull();
  });

  test("a call cut off by the output limit is left out, and those before it are kept", async () => {
    const calls = [
      { id: "whole", name: "view", args: { file_path: "a" } },
      { id: "cut", name: "write", args: { file_path: "b", content: "x".repeat(200) } },
    ];
    using server = startFakeModel([{ text: "Writing.", calls, fault: "length" }]);
    const { message, stop } = await ask(modelOn(server, wire));
    expect(stop).toBe("length");
    expect(message.content.filter(({ type }) => type !== "reasoning")).toEqual([
      text("Writing."),
      call("whole", '{"file_path":"a"}'),
    ]);
  });

  test("text cut off by the output limit is kept", async () => {
    using server = startFakeModel([{ text: "1234567abcdefg", fault: "length" }]);
    expect(getText((await ask(modelOn(server, wire))).message)).toBe("1234567");
  });

  test("a refusal holds no call", async () => {
    const calls = ["a", "b"].map((id) => ({ id, name: "view", args: {} }));
    using server = startFakeModel([{ calls, fault: "refusal" }]);
    const { stop, message } = await ask(modelOn(server, wire));
    expect(stop).toBe("refusal");
    expect(getToolCalls(message)).toEqual([]);
  });

  test.skipIf(wire === "gemini")("invalid arguments stay as written, and the conversation can go on", async () => {
    const broken = '{"file_path": "a.ts", "content": "half';
    using server = startFakeModel([{ calls: [{ id: "a", name: "view", args: broken }] }, { text: "Sorry." }]);
    const model = modelOn(server, wire);
    const { message } = await ask(model);
    expect(getToolCalls(message)).toEqual([call("a", broken)]);
    await ask(model, [user("hi"), message, result("a", "Invalid JSON")]);
    expect(server.rejections).toEqual([]);
  });

  test("a call with no arguments gets an empty object", async () => {
    using server = startFakeModel([{ calls: [{ id: "a", name: "view", args: "" }] }]);
    expect(getToolCalls((await ask(modelOn(server, wire))).message)).toEqual([call("a", "{}")]);
  });

  test.each(["/", "/v1", "/v1/", "full"])("base_url works as people paste it: %s", async (ending) => {
    using server = startFakeModel([{ text: "ok" }]);
    const full = {
      messages: "/v1/messages",
      chat: "/v1/chat/completions",
      responses: "/v1/responses",
      gemini: "/v1beta",
    }[wire];
    const path = { full, "/": wire === "chat" || wire === "responses" ? "/v1//" : "/" }[ending] ?? ending;
    const toml = server.providerToml(wire).replace(/base_url.*/, `base_url = "${server.url}${path}?team=7"`);
    await ask(modelOn({ providerToml: () => toml }, wire));
    expect(new URL(server.requests[0].url).searchParams.get("team")).toBe("7");
  });
});

describe("Claude's thinking", () => {
  test("a changed system prompt costs the old thinking, not the session", async () => {
    using server = startFakeModel([{ thinking: "Hm.", text: "One." }, { text: "Two." }]);
    const model = modelOn(server, "messages");
    const { message } = await ask(model);
    const answer = await ask(model, [user("hi"), message, user("more")], { system: "Changed." });
    expect(answer.retries).toEqual([]);
    expect(server.requests[1].reasoning).toEqual([]);
  });

  test("empty and redacted thinking go back exactly, in order", async () => {
    const events = [
      { type: "message_start", message: {} },
      { type: "content_block_start", index: 0, content_block: { type: "redacted_thinking", data: "opaque" } },
      { type: "content_block_stop", index: 0 },
      { type: "content_block_start", index: 1, content_block: { type: "text", text: "One." } },
      { type: "content_block_stop", index: 1 },
      { type: "message_delta", delta: { stop_reason: "pause_turn" } },
      { type: "message_stop" },
    ];
    using server = startFakeModel([{ events }, { thinking: "", text: "Two." }, { text: "Three." }]);
    const model = modelOn(server, "messages");
    const first = await ask(model);
    expect(first.stop).toBe("paused");
    const second = await ask(model, [user("hi"), first.message]);
    await ask(model, [user("hi"), first.message, second.message, user("more")]);
    const { body, reasoning } = server.requests[2];
    expect(body.messages[1].content[0]).toEqual({ type: "redacted_thinking", data: "opaque" });
    expect(reasoning).toEqual([""]);
  });
});
