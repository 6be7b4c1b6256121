// A hook on edits stands before a language server's rename too.
import { expect, test } from "bun:test";
import { pathToFileURL } from "node:url";
import { call, DONE, setUp } from "../support/bmo.ts";
import { fakeServer } from "../support/lsp.ts";

const files = { "a.fake": "one\n", "b.fake": "one\n", "c.fake": "one\n" };
const names = Object.keys(files);
const RENAME = call("lsp_rename", { file_path: "a.fake", symbol: "one", new_name: "uno" });
const CHANGE = { range: { start: { line: 0, character: 0 }, end: { line: 0, character: 3 } }, newText: "uno" };

test.each([
  ["blocks the last file", "c.fake", "one\n"],
  ["blocks none", "d.fake", "uno\n"],
])("a hook on edit that %s sees each file of a rename before any is written", async (_, guarded, text) => {
  const server = fakeServer();
  const command = `cat *.fake >> texts; if tee -a seen | grep -c ${guarded}; then echo not today >&2; exit 2; fi`;
  const config = `${server.toml}[[options.hooks.runloop.pre_tool_use]]\nmatcher = "edit"\ncommand = "${command}"\n`;
  using user = setUp([RENAME, DONE], { files, config });
  server.renamesWith({ changes: Object.fromEntries(names.map((name) => [pathToFileURL(user.path(name)), [CHANGE]])) });
  await user.run("-y");

  expect(Bun.JSONL.parse(user.read("seen"))).toMatchObject(
    names.map((file_path) => ({ tool_name: "lsp_rename", tool_input: { file_path } })),
  );
  expect(user.read("texts")).toBe("one\n".repeat(9));
  expect(names.map(user.read)).toEqual([text, text, text]);
  expect(user.results()[0].includes("not today")).toBe(text === "one\n");
});
