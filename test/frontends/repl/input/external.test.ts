import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Problem } from "../../../../src/core/errors.ts";
import { editExternally } from "../../../../src/frontends/repl/input/external.ts";
import { scratch } from "../../../support/scratch.ts";

const SCRIPT = `
  const fs = require("node:fs");
  const [word, file] = process.argv.slice(2);
  fs.writeFileSync(__dirname + "/seen", JSON.stringify({ file, mode: fs.statSync(file).mode & 0o777 }));
  fs.writeFileSync(file, "\\ufeff" + fs.readFileSync(file, "utf8") + word + "\\r\\n");
  process.exit(word === "fail" ? 1 : 0);
`;

function setUp() {
  const folder = scratch({ "my editor.cjs": SCRIPT });
  const seen = () => JSON.parse(readFileSync(join(folder, "seen"), "utf8"));
  return { editor: `"${process.execPath}" '${folder}/my editor.cjs'`, seen };
}

test("VISUAL gets its arguments as text and a private file, which is then removed", async () => {
  const { editor, seen } = setUp();
  expect(await editExternally("draft", { VISUAL: `${editor} a\\ $HOME`, EDITOR: "unused" })).toBe("draft\na $HOME");
  expect(seen().mode).toBe(0o600);
  expect(existsSync(dirname(seen().file))).toBe(false);
});

test("an editor that fails or is missing is reported", async () => {
  const { editor, seen } = setUp();
  await expect(editExternally("draft", { VISUAL: "", EDITOR: `${editor} fail` })).rejects.toThrow("ended with code 1");
  expect(existsSync(seen().file)).toBe(false);
  await expect(editExternally("draft", { EDITOR: join(scratch(), "none") })).rejects.toBeInstanceOf(Problem);
});
