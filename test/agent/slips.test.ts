import { expect, test } from "bun:test";
import * as fc from "fast-check";
import * as v from "valibot";
import { operation } from "../../src/agent/operation.ts";
import { ARGUMENT_ALIASES } from "../../src/agent/tools/aliases.ts";
import { correctArguments } from "../../src/agent/tools/slips.ts";
import { Problem } from "../../src/core/errors.ts";

const SEEDED = { seed: 1, numRuns: 500 };
const declare = (tool, entries) => operation({ summary: "", names: { tool }, input: v.object(entries), run() {} });
const correct = (tool, args) => correctArguments(tool, tool.names.tool, args).args;

const [text, number] = [v.optional(v.string()), v.optional(v.number())];
const change = { file_path: text, old_string: text, new_string: text, replace_all: v.optional(v.boolean()) };
const edit = declare("edit", { ...change, edits: v.optional(v.array(v.object(change))) });

test("an alias applies only when the tool has its target, and never to an argument that the tool has", () => {
  expect(correct(declare("bash", { cwd: text }), { workdir: "a" })).toEqual({ cwd: "a" });
  expect(correct(declare("bash", {}), { workdir: "a" })).toEqual({ workdir: "a" });
  expect(correct(declare("search", { context: number }), { "-A": 5, "-C": "2" })).toEqual({ context: 5 });
  expect(correct(declare("search", { context: number }), { "-c": 2 })).toEqual({ "-c": 2 });
  expect(correct(declare("search", {}), { "-C": 2 })).toEqual({ "-C": 2 });
  expect(correct(declare("search", { limit: number }), { limit: 2 })).toEqual({ limit: 2 });
  expect(correct(edit, { edits: [{ path: "a", oldText: "b", newText: "c" }] })).toEqual({
    edits: [{ file_path: "a", old_string: "b", new_string: "c" }],
  });
});

test.each([
  ["job_output", { task_id: 3, block: true, timeout: 60_000 }, { job_id: "3", wait: 60 }],
  ["job_output", { bash_id: "3", block: false, timeout: 5 }, { job_id: "3" }],
  ["spawn_agent", { subagent_type: "general-purpose", isolation: "worktree" }, { worktree: true }],
  ["ask_question", { questions: [{ options: [{ label: "A", description: "B" }] }] }, { options: ["A: B"] }],
  ["ask_question", { options: "A, B" }, { options: "A, B" }],
])("%s reads %j as %j", (name, given, meant) => {
  const entries = { job_id: text, wait: number, agent: text, worktree: v.boolean(), options: v.array(v.string()) };
  expect(correct(declare(name, entries), given)).toEqual(meant);
});

test("a valid call is left as it is, whatever its text looks like", () => {
  const content = fc.oneof(fc.string(), fc.json());
  const one = fc.record({ file_path: content, old_string: content, new_string: content, replace_all: fc.boolean() });
  fc.assert(
    fc.property(one, fc.array(one, { maxLength: 3 }), (first, edits) => {
      expect(correct(edit, { ...first, edits })).toEqual({ ...first, edits });
    }),
    SEEDED,
  );
});

test("any arguments are corrected or refused with a message", () => {
  const tools = Object.keys(ARGUMENT_ALIASES).map((name) =>
    declare(name, { ...edit.input.entries, command: text, pattern: text, glob: text, offset: number, context: number }),
  );
  const known = JSON.stringify(ARGUMENT_ALIASES).match(/[\w-]+/g);
  const special = ["view_range", "end_line", "questions", "type", "edits", "-C", "__proto__", "constructor"];
  const key = fc.oneof(fc.constantFrom(...known), fc.constantFrom(...special));
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.json({ maxDepth: 2 }));
  fc.assert(
    fc.property(fc.constantFrom(...tools), fc.dictionary(key, value, { maxKeys: 4 }), (tool, args) => {
      try {
        correct(tool, args);
      } catch (error) {
        expect(error).toBeInstanceOf(Problem);
      }
    }),
    { ...SEEDED, numRuns: 3000 },
  );
});
