import { expect, test } from "bun:test";
import * as v from "valibot";
import { pruneOld, pruneRedundant } from "../../src/agent/context/prune.ts";
import { ContextSettings } from "../../src/config/agent-settings.ts";
import { createViewTool } from "../../src/features/edit/files/view.ts";
import { createWriteTool } from "../../src/features/edit/files/write.ts";

const LONG = "a long text ".repeat(100);

const HISTORY = [
  ["repeated", "bash", { command: "make" }],
  ["overwritten", "write", { file_path: "/p/src/a.ts", content: LONG }],
  ["failed", "edit", { file_path: "b.md", old_string: LONG, new_string: "" }, true],
  ["alone", "search", { pattern: "x" }],
  ["again", "tool_call", { name: "bash", args: { command: "make" } }],
  ["reread", "view", { file_path: "/p/src/a.ts" }],
  ["last", "bash", { command: "false" }, true],
].flatMap(([id, name, args, isError = false]) => [
  { role: "assistant", origin: "p/m", content: [{ type: "tool_call", id, name, arguments: JSON.stringify(args) }] },
  { role: "tool", callId: id, content: [{ type: "text", text: LONG }], isError },
]);

function prunedBy(prune, pruning) {
  const pruned = prune(HISTORY, v.parse(ContextSettings, { pruning }).pruning, [createViewTool(), createWriteTool()]);
  const changed = pruned.filter((message, index) => !Bun.deepEquals(message, HISTORY[index]));
  for (const { content } of changed)
    if (content[0].arguments) expect(JSON.parse(content[0].arguments).file_path).toBeString();
  return [...new Set(changed.map((message) => message.callId ?? message.content[0].id))];
}

test.each([
  [{}, ["repeated", "overwritten", "failed"]],
  [{ dedup_by_signature: false }, ["overwritten", "failed"]],
  [{ supersede_writes: false }, ["repeated", "failed"]],
  [{ purge_errors: false }, ["repeated", "overwritten"]],
  [{ turn_protection_turns: 0 }, ["repeated", "overwritten", "failed", "last"]],
  [{ turn_protection_turns: 99 }, []],
  [{ protected_tools: ["bash"] }, ["overwritten", "failed"]],
  [{ protected_file_patterns: ["src/*.ts", "*.md"] }, ["repeated"]],
])("with %j, pruning cuts %j", (pruning, expected) => {
  expect(prunedBy(pruneRedundant, pruning)).toEqual(expected);
});

test("old results go, but not recent or protected ones", () => {
  expect(prunedBy(pruneOld, { protected_tools: ["search"] })).toEqual(["repeated", "overwritten", "failed"]);
});

test("a call in another agent's terms is pruned as the call that it came to", () => {
  const prune = (later, pruning = {}) => {
    const history = [["write_file", { path: "a.ts", content: LONG }], later].flatMap(([name, args], id) => [
      { role: "assistant", content: [{ type: "tool_call", id, name, arguments: JSON.stringify(args) }] },
      { role: "tool", callId: id, content: [{ type: "text", text: "ok" }], isError: false },
    ]);
    const settings = v.parse(ContextSettings, { pruning: { turn_protection_turns: 0, ...pruning } }).pruning;
    return !Bun.deepEquals(pruneRedundant(history, settings, [createViewTool(), createWriteTool()]), history);
  };
  expect(prune(["Read", { path: "a.ts" }])).toBe(true);
  expect(prune(["view", { file_path: "a.ts", start_line: 5, end_line: 6 }])).toBe(false);
  expect(prune(["Read", { path: "a.ts" }], { protected_tools: ["write"] })).toBe(false);
  expect(prune(["Read", { path: "a.ts" }], { protected_file_patterns: ["*.ts"] })).toBe(false);
});

test.each([
  [["a"], {}, false],
  [["a", "b"], {}, true],
  [["a", "b"], { protected_file_patterns: ["b"] }, false],
])("after views of %j, with %j, an edit of two files is cut: %j", (viewed, pruning, isCut) => {
  const edits = [
    { old_string: LONG, new_string: "" },
    { file_path: "b", old_string: LONG, new_string: "" },
  ];
  const calls = [["edit", { file_path: "a", edits }], ...viewed.map((file_path) => ["view", { file_path }])];
  const history = calls.flatMap(([name, args], index) => [
    { role: "assistant", content: [{ type: "tool_call", id: `${index}`, name, arguments: JSON.stringify(args) }] },
    { role: "tool", callId: `${index}`, content: [{ type: "text", text: "" }] },
  ]);
  const settings = v.parse(ContextSettings, { pruning: { turn_protection_turns: 0, ...pruning } }).pruning;
  expect(pruneRedundant(history, settings, [createViewTool()])[0].content[0].arguments.includes("pruned")).toBe(isCut);
});
