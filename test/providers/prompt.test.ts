import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { getText, getToolCalls, text } from "../../src/core/message.ts";
import { normalizeHistory } from "../../src/providers/prompt.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { ask, assistant, call, modelOn, PICTURE, result, user, WIRES } from "./support.ts";

function turnsOf(...history) {
  return normalizeHistory(history, { name: "fake/m", quirks: new Set() });
}

test("an unanswered call is reported as interrupted, and the finished one keeps its result", () => {
  const [, , { results }] = turnsOf(user("hi"), assistant([call("a"), call("b")]), result("a", "A"), user("go on"));
  expect(results.map(getText)).toEqual(["A", expect.stringContaining("interrupted")]);
  expect(results.map(({ isError }) => isError)).toEqual([false, true]);
});

test("a note stored between two results follows them both", () => {
  const calls = assistant([call("a"), call("b")]);
  expect(turnsOf(user("hi"), calls, result("a", "A"), user("note"), result("b", "B")).slice(2)).toEqual([
    { role: "results", results: [result("a", "A"), result("b", "B")] },
    user("note"),
  ]);
});

test("orphan results, blank blocks and turns with nothing to say are left out", () => {
  const thought = { type: "reasoning", text: "Hm.", replay: { signature: "s" } };
  const padded = { role: "user", content: [text(" \n"), text("two")] };
  expect(turnsOf(user("one"), result("x", "X"), assistant([thought, text("")]), padded)).toEqual([
    user("one"),
    user("two"),
  ]);
});

test("the model still sees the invalid arguments that it wrote", () => {
  const [, turn] = turnsOf(user("hi"), assistant([call("a", '{"half')]));
  expect(JSON.parse(getToolCalls(turn)[0].arguments)).toEqual({ invalid_arguments: '{"half' });
});

const words = fc.oneof(fc.string({ unit: "grapheme" }), fc.constantFrom("", " \n", "half \ud83d", "\udc00", "\0"));
const content = fc.array(fc.oneof(words.map(text), fc.constant(PICTURE)), { maxLength: 3 });
const args = fc.oneof(
  fc.json({ maxDepth: 2 }),
  fc.constantFrom("", "{}", '{"a": 1', '{"\\ud83d": "\\uDC00"}', '{ "__proto__": {"b": 1}, "2": 0, "1": 0 }'),
);
const calls = fc.array(fc.record({ name: fc.constantFrom("view", "functions.view:0", "1st", "é".repeat(70)), args }), {
  maxLength: 3,
});

/** One step of a session: who answers, with what, and what is stored before the next request. */
const step = fc.record({
  model: fc.nat(2 * WIRES.length - 1),
  answer: fc.record(
    { text: words, thinking: fc.string(), calls, fault: fc.constantFrom("length", "refusal") },
    { requiredKeys: [] },
  ),
  interrupted: fc.nat(5).map((roll) => roll === 0),
  results: fc.array(fc.record({ to: fc.nat(3), content, isError: fc.boolean() }), { maxLength: 4 }),
  prompts: fc.array(content, { maxLength: 2 }),
});

test("any session of interruptions and switches is accepted, and each request extends that model's last", async () => {
  let next = {};
  using server = startFakeModel(() => next, { dialect: "openrouter" });
  const models = [...WIRES, ...WIRES].map((wire, index) => modelOn(server, wire, "", `m${index}`));

  const session = async (opening, steps) => {
    const history = [{ role: "user", content: opening }];
    const lastBodies = new Map();
    for (const { model, answer, interrupted, results, prompts } of steps) {
      // bmo's own "Continue." is the one turn that is not stored, so an interruption takes it back.
      const isNudge =
        normalizeHistory(history, { name: "", quirks: new Set() }).at(-1).content?.[0].text === "Continue.";
      next = answer;
      const { message } = await ask(models[model], history);
      const { body, reasoning, wire } = server.requests.at(-1);
      expect(server.rejections).toEqual([]);

      const { messages, input, contents, ...settings } = body;
      const open = JSON.stringify({ settings, turns: messages ?? input ?? contents }).slice(0, -"]}".length);
      expect(open).toStartWith(lastBodies.get(model) ?? "{");
      lastBodies.set(model, open);
      const replayed = open.match(/"signature":/g) ?? [];
      if (wire === "messages") expect(reasoning).toHaveLength(replayed.length);

      const stored = getToolCalls(message);
      for (const [index, part] of stored.entries()) part.id = `c${history.length}_${index}`;
      if (interrupted && !isNudge) {
        history.push(user("Stop, and do this instead."));
        continue;
      }
      history.push(message);
      history.push(...results.map(({ to, ...rest }) => ({ role: "tool", callId: stored[to]?.id ?? "lost", ...rest })));
      history.push(...prompts.map((content) => ({ role: "user", content })));
    }
  };
  await fc.assert(fc.asyncProperty(content, fc.array(step, { minLength: 6, maxLength: 16 }), session), {
    seed: 20261231,
    numRuns: 60,
  });
});
