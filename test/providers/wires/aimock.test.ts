import { afterAll, beforeAll, expect, test } from "bun:test";
import { LLMock } from "@copilotkit/aimock";
import { getText, getToolCalls } from "../../../src/core/message.ts";
import { ask, choose, result, user } from "../support.ts";

// A second opinion: a mock that other people wrote from the same published formats.
const mock = new LLMock({ host: "127.0.0.1", port: 0 });

beforeAll(async () => {
  const hasResult = ({ messages }) =>
    messages.some(({ role, content }) => role === "tool" && content.includes("the words"));
  mock.on({ predicate: hasResult }, { content: "It holds the words." });
  mock.onMessage("Read a.txt", { toolCalls: [{ name: "view", arguments: '{"file_path":"a.txt"}' }] });
  await mock.start();
});
afterAll(() => mock.stop());

test.each([
  ["anthropic", ""],
  ["openai", "/v1"],
  ["gemini", ""],
  ["openai-compat", "/v1"],
])("the %s adapter completes a tool-calling turn against aimock", async (type, path) => {
  const model = choose(
    "mock/m",
    `[providers.mock]\ntype = "${type}"\nbase_url = "${mock.url}${path}"\napi_key = "dummy"`,
  );
  const { message } = await ask(model, [user("Read a.txt")]);
  const [call] = getToolCalls(message);
  expect(call).toMatchObject({ name: "view", arguments: '{"file_path":"a.txt"}' });
  call.id ||= "own";
  const answer = await ask(model, [user("Read a.txt"), message, result(call.id, "the words")]);
  expect(answer).toMatchObject({ text: "It holds the words.", stop: "end" });
  expect(getText(answer.message)).toBe("It holds the words.");
});
