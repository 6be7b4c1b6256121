import { expect, test } from "bun:test";
import { call, DONE } from "../../../support/bmo.ts";
import { scripted } from "../../../support/mcp-servers/index.ts";
import { openSession } from "../../../support/project.ts";

/** What the server gets back, and the questions that were put, when the user gives these answers. */
async function fillIn(requestedSchema, answers, { thinkingMs = 0, settings = "" } = {}) {
  const ask = call("mcp_s_ask", { message: "Order?", requestedSchema: { type: "object", ...requestedSchema } });
  await using user = await openSession([ask, DONE], { config: scripted("s") + settings });
  const stop = user.project.session(user.session).follow("now", async ({ type, data }) => {
    if (type !== "question.posed") return;
    await Bun.sleep(thinkingMs);
    await user.control("reply", { id: data.id, text: answers.shift() });
  });
  await user.control("prompt", { text: "go", attended: true }).finally(stop);
  return { outcome: JSON.parse(user.results()[0]), questions: user.seen("question.posed") };
}

const sizes = [
  { const: "s", title: "Small" },
  { const: "l", title: "Large" },
];

test("a form is asked field by field, with types, options, defaults and a second try", async () => {
  const properties = {
    count: { type: "integer", minimum: 1 },
    size: { type: "string", oneOf: sizes },
    extras: { type: "array", items: { type: "string", enum: ["ice", "lime", "mint"] } },
    isRushed: { type: "boolean" },
    note: { type: "string", default: "none" },
  };
  const { outcome, questions } = await fillIn({ properties, required: ["count"] }, [
    "0",
    "2",
    "large",
    "Ice, 3",
    "y",
    "",
  ]);
  const content = { count: 2, size: "l", extras: ["ice", "mint"], isRushed: true, note: "none" };
  expect(outcome).toEqual({ action: "accept", content });
  expect(questions[0].text).toStartWith("The MCP server s asks: Order?");
  expect(questions[1].text).toContain("does not fit");
  expect(questions[2].options).toEqual(["Small", "Large"]);
});

test("silence declines, even where the server has a default", async () => {
  const properties = { sure: { type: "boolean", default: true } };
  expect((await fillIn({ properties }, [""])).outcome).toEqual({ action: "decline" });
  expect((await fillIn({ properties, required: ["sure"] }, [""])).outcome).toEqual({ action: "decline" });
});

test("the call's timeout stands still while the user thinks", async () => {
  const { outcome } = await fillIn({ properties: {} }, ["yes"], { thinkingMs: 1100, settings: "timeout = 1" });
  expect(outcome.action).toBe("accept");
});
