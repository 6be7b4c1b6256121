import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { call, DONE, setUp } from "../support/bmo.ts";

const edit = (file_path, old_string, new_string) => call("edit", { file_path, old_string, new_string });
const PYTHON = "import os\n\ndef f(x):\n    return x\n";

async function resultsOf(steps, files, setting = {}) {
  using user = setUp([...steps, DONE], { files, ...setting });
  expect(await user.run("-y")).toMatchObject({ code: 0 });
  return user.results();
}

test("an edit that drops a colon is made, and reports the error once", async () => {
  const steps = [edit("a.py", "(x):", "(x)"), edit("a.py", "import os", "import re"), edit("a.py", "(x)", "(x):")];
  expect(await resultsOf(steps, { "a.py": PYTHON })).toEqual([
    "Changed a.py (+1 -1).\nLikely new syntax error near a.py:3\n3|def f(x)",
    "Changed a.py (+1 -1).",
    "Changed a.py (+1 -1).",
  ]);
});

test.each([
  ["a.js", "// one\nconst a = f(1, 2);\n", "1, 2", "1 2"],
  ["a.ts", "// one\nconst a: number = 1;\n", ": number", ":"],
  ["a.d.ts", "export const b: string;\nexport function f(a: number): void;\n", "number)", "number"],
  ["a.tsx", "// one\nconst a = <b>x</b>;\n", "</b>", "</i>"],
  ["a.go", "package a\nfunc f() { g(1, 2) }\n", "1, 2", "1 2"],
  ["a.rs", "fn f() {\n    let a = 1;\n    g(a);\n}\n", "1;", "1"],
  ["A.java", "class A {\n  int a = 1;\n}\n", "1;", "1"],
  ["a.json", '{\n"a": [1, 2]\n}\n', "2]", "2,]"],
  ["a.ipynb", '{\n"cells": ["x"]\n}\n', "x", 'print("x")'],
  ["a.toml", '[a]\nb = "c"\n', '"c"', '"c'],
  ["a.yaml", "a:\n  b: c\n", "c", "c: d"],
])("%s is silent on a valid edit, and reports a broken one", async (name, text, from, to) => {
  const steps = [edit(name, from, `${from} `), edit(name, `${from} `, to)];
  const [valid, broken] = await resultsOf(steps, { [name]: text });
  expect(valid).toBe(`Changed ${name} (+1 -1).`);
  expect(broken).toContain(`Likely new syntax error near ${name}:2`);
});

test("every tool that edits reports, for each file, on disk or staged", async () => {
  const change = { old_string: "(x):", new_string: "(x)" };
  const patch = "*** Begin Patch\n*** Update File: d.py\n*** Move to: e.py\n@@\n-def f(x):\n+def f(x)\n*** End Patch";
  const steps = [
    call("edit", { edits: ["a.py", "b.py"].map((file_path) => ({ file_path, ...change })) }),
    call("multiedit", { file_path: "c.py", edits: [change] }),
    call("apply_patch", { input: patch }),
    call("write", { file_path: "new.py", content: "def f(x)\n    pass\n" }),
  ];
  const files = { "a.py": PYTHON, "b.py": PYTHON, "c.py": PYTHON, "d.py": PYTHON };
  for (const config of ["", '[options]\nsandbox_mode = "staged"\n']) {
    const results = await resultsOf(steps, files, { config });
    expect(results.join("\n").match(/(?<=error near )\S+/g)).toEqual([
      "a.py:3",
      "b.py:3",
      "c.py:3",
      "e.py:3",
      "new.py:1",
    ]);
  }
});

test("a file past the limit is said to be unchecked", async () => {
  const files = { "a.py": PYTHON + "x = 1\n".repeat(200_000) };
  expect(await resultsOf([edit("a.py", "(x):", "(x)")], files)).toEqual([
    "Changed a.py (+1 -1).\nSyntax not checked: a.py.",
  ]);
});

test("checking a script runs none of its macros", async () => {
  const files = {
    "m.ts": 'import { writeFileSync } from "node:fs";\nexport const m = () => writeFileSync("ran", "");\n',
  };
  const content = 'import { m } from "./m.ts" with { type: "macro" };\nexport const a = m();\n';
  using user = setUp([call("write", { file_path: "a.ts", content }), DONE], { files });
  await user.run("-y");
  expect(user.results()).toEqual(["Created a.ts (+2)."]);
  expect(existsSync(user.path("ran"))).toBe(false);
});

test("the line that is shown holds no part of a secret", async () => {
  const secret = "s3cr3t-Value-0123456789-abcdefgh";
  const files = { "a.toml": `a = "${"-".repeat(140)}${secret}"\n` };
  const [result] = await resultsOf([edit("a.toml", "a = ", "a ")], files, { env: { MY_API_KEY: secret } });
  expect(result).toContain("[masked:");
  expect(result).not.toContain("s3cr3t");
});
