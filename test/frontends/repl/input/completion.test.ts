import { expect, test } from "bun:test";
import { createCompleter } from "../../../../src/frontends/repl/input/completion.ts";
import { LineEditor } from "../../../../src/frontends/repl/input/editor.ts";
import { History } from "../../../../src/frontends/repl/input/history.ts";
import { scratch } from "../../../support/scratch.ts";
import { type, until, view } from "./typing.ts";

const complete = createCompleter({
  cwd: scratch({
    ".gitignore": "built/\n",
    "a b.txt": "",
    "my docs/x.md": "",
    "src/deep/MyParser.ts": "",
    "src/main.ts": "",
    "built/parser.js": "",
  }),
  cacheFolder: scratch(),
  commands: async () => [{ value: "help", hint: "List commands" }, { value: "model" }, { value: "session list" }],
  listArguments: async (command) => (command === "model" ? [{ value: "a/large" }, { value: "a/small" }] : []),
});

test.each([
  ["/", 0, ["/help ", "/model ", "/session list "]],
  ["/session l", 0, ["/session list "]],
  ["/model sm", 7, ["a/small"]],
  ["see @", 4, ['@"a b.txt" ', "@built/", '@"my docs/', "@src/"]],
  ["@src/", 0, ["@src/deep/", "@src/main.ts "]],
  ['@"my docs/', 0, ['@"my docs/x.md" ']],
  ["@parser", 0, ["@src/deep/MyParser.ts "]],
  ["@deep/my", 0, ["@src/deep/MyParser.ts "]],
])("%s is completed", async (before, from, values) => {
  const completion = await complete(before);
  expect(completion.from).toBe(from);
  expect(completion.items.map(({ value }) => value)).toEqual(values);
});

test.each(["see /he", "me@src", "@nowhere/x", "/help me", '@"a b.txt" '])("%s offers nothing", async (before) => {
  expect(await complete(before)).toBeUndefined();
});

async function opened(script, options = {}) {
  let changes = 0;
  const editor = new LineEditor({ complete, onChange: () => changes++, ...options });
  type(editor, script);
  await until(() => changes > 0);
  return editor;
}

test("the menu opens by itself, and Enter still submits what was typed", async () => {
  const editor = await opened("/he");
  expect(view(editor).hints).toEqual(["  /help  List commands"]);
  expect(type(editor, "<enter>")).toBe("submit");
  expect(editor.text).toBe("/he");
});

test("Enter takes an item that the user moved to", async () => {
  const editor = await opened("/");
  expect(type(editor, "<down><down><enter>")).toBeUndefined();
  expect(editor.text).toBe("/model ");
});

test("a Tab that comes before the results still completes", async () => {
  expect((await opened("read @pars<tab>")).text).toBe("read @src/deep/MyParser.ts ");
});

test("Esc closes the menu before it means anything else", async () => {
  const editor = await opened("/");
  expect(type(editor, "<escape>")).toBeUndefined();
  expect(type(editor, "<escape>")).toBe("unhandled");
});

test("results for older text are dropped", async () => {
  const answers = [];
  const editor = new LineEditor({ complete: () => new Promise((resolve) => answers.push(resolve)) });
  type(editor, "ab");
  answers[1]({ from: 0, items: [{ value: "new" }] });
  answers[0]({ from: 0, items: [{ value: "old" }] });
  await until(() => view(editor).hints.length > 0);
  expect(view(editor).hints).toEqual(["  new"]);
});

test("a recalled command does not trap Up in a menu", async () => {
  const history = new History(undefined);
  for (const entry of ["first", "/help"]) history.add(entry);
  const editor = new LineEditor({ history, complete });
  type(editor, "<up>");
  await new Promise(setImmediate);
  type(editor, "<up>");
  expect(editor.text).toBe("first");
});

test("a long menu of hostile names scrolls in eight harmless rows", async () => {
  const items = Array.from({ length: 30 }, (_, index) => ({ value: `${index}\x1b[2J\n${"世".repeat(30)}`, hint: "x" }));
  const editor = await opened("a", { complete: async () => ({ from: 0, items }) });
  type(editor, "<up>");
  const { hints } = view(editor, 20);
  expect(hints.slice(6)).toEqual(["> 29\\u001b[2J↵世世…", "  24-30 of 30"]);
});
