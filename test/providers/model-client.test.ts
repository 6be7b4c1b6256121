import { describe, expect, test } from "bun:test";
import { text } from "../../src/core/message.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { ask, assistant, failureOf, modelOn, PICTURE, user, WIRES } from "./support.ts";

test.each([
  ["messages", "adaptive thinking is not supported on this model", (body) => body.thinking],
  ["messages", "This model does not support the effort parameter.", (body) => body.output_config],
  ["messages", "thinking.block_binding: Extra inputs are not permitted", (body) => body.thinking.block_binding],
  ["messages", "cache_control: Extra inputs are not permitted", (body) => body.cache_control],
  ["chat", "Unrecognized request argument supplied: stream_options", (body) => body.stream_options],
  ["chat", "`reasoning_effort` is not supported with this model", (body) => body.reasoning_effort],
  ["responses", "Your organization must be verified to generate reasoning summaries", (body) => body.reasoning.summary],
  ["responses", "Unsupported parameter: 'reasoning.effort'", (body) => body.reasoning.effort],
  ["gemini", "Thinking level is not supported", (body) => body.generationConfig.thinkingConfig.thinkingLevel],
  ["chat", "Conversation roles must alternate user/assistant", (body) => body.messages[2]],
])("over %s, bmo gives way to %j", async (wire, message, sent) => {
  using server = startFakeModel(({ body }) => (sent(body) ? { status: 400, message } : { text: "ok" }));
  const answer = await ask(modelOn(server, wire), [user("one"), user("two")], { effort: "high" });
  expect(answer).toMatchObject({ text: "ok", retries: [{ delayMs: 0 }] });
  expect(server.requests[1].userTexts.join("\n")).toBe("one\ntwo");
});

describe.each(WIRES)("over %s", (wire) => {
  const withImage = [{ role: "user", content: [PICTURE] }];

  test("a rejected image becomes a note, so the session stays usable", async () => {
    using server = startFakeModel([{ status: 400, message: "image dimensions exceed 8000 pixels" }, { text: "ok" }]);
    await ask(modelOn(server, wire), withImage);
    expect(server.requests[1]).toMatchObject({ images: [], userTexts: [expect.stringContaining("left out")] });
  });

  test("one rejected image costs no other, earlier or later, even in a new process", async () => {
    const [good, bad, later] = ["Z29vZA==", "YmFk", "bGF0ZXI="].map((base64) => ({ ...PICTURE, base64 }));
    const rejection = { status: 400, message: "Could not process image" };
    using server = startFakeModel(({ images }) => (images.includes(bad.base64) ? rejection : { text: "ok" }));
    const history = [good, bad, later].flatMap((image) => [
      { role: "user", content: [image] },
      assistant([text("ok")]),
    ]);
    const model = modelOn(server, wire);
    await ask(model, history.slice(0, 1));
    expect((await ask(model, history.slice(0, 3))).retries).toHaveLength(1);
    expect((await ask(model, history)).retries).toEqual([]);
    expect(server.requests.at(-1).images).toEqual([good.base64, later.base64]);
    await ask(modelOn(server, wire), history);
    expect(server.requests.at(-1).images).toEqual([good.base64, later.base64]);
  });

  test("a model that takes no images at all is sent none again", async () => {
    const rejection = {
      status: 500,
      message: "image input is not supported - hint: you may need to provide the mmproj",
    };
    using server = startFakeModel([rejection, { text: "ok" }, { text: "ok" }]);
    const model = modelOn(server, wire);
    await ask(model, withImage);
    await ask(model, [{ role: "user", content: [{ ...PICTURE, base64: "bmV3" }] }]);
    expect(server.requests.map(({ images }) => images.length)).toEqual([1, 0, 0]);
  });

  test("a workaround that did not help is not kept", async () => {
    const fault = { status: 400, message: "something about an image" };
    using server = startFakeModel([fault, fault, { text: "ok" }]);
    const model = modelOn(server, wire);
    await failureOf(model, withImage);
    await ask(model, withImage);
    expect(server.requests.map(({ images }) => images.length)).toEqual([1, 0, 1]);
  });
});
