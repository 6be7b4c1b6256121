import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { findNewSyntaxErrors } from "../../../src/workspace/syntax/new-errors.ts";
import { readSyntaxTree } from "../../../src/workspace/syntax/parser.ts";

const later = () => performance.now() + 60_000;
const linesOf = async (name, before, after) =>
  (await findNewSyntaxErrors({ name, before, after }, later())).map(({ line }) => line + 1);

test.each([
  ["tsconfig.json", '{"a": [1,],}'],
  [".vscode/settings.json", '{"a": 1,}'],
  ["a.json", '// why\n{"a": 1,}'],
  ["a.json", ""],
  ["a.toml", "a = 9223372036854775807\n"],
  ["chart.yaml", "{{- if .Values.a }}\na: {{ .Values.a | quote }}\n{{- end }}\n"],
  ["play.yml", "{% for a in b %}\n- a: b: c\n{% endfor %}\n"],
  ["stack.yaml", "a: !Ref b\n---\nc: !GetAtt [d, e]\n"],
  ["a.d.ts", "export const a: number;\n"],
  ["a.js", "// @flow\nconst a: number = 1;\n"],
  ["a.js", "#!/usr/bin/env node\nconst a = <b />;\nif (a) return;\n"],
  ["a.go", 'package a\nvar a, b, c = new("x"), new([]int), new(map[string]int)'],
  ["a.rs", 'unsafe extern "C" {\n    pub safe fn f();\n}\n'],
  ["a.py", "if a: b; c\nelse: \\\n  d\nclass A:\n  # why\n\tpass\n\f\nx = (1,\n      2); y = 'é'; z = 3\n"],
  ["a.py", "def f():\r\n    return 1\r\n"],
  ["a.txt", "def ("],
])("%s may hold %j", async (name, text) => {
  expect(await linesOf(name, "", text)).toEqual([]);
});

test.each([
  ["package.json", '{\n// why\n"a": 1}', 2],
  ["a.json", '{\n"url": "http://a",\n}', 3],
  ["a.jsonc", '{\n"a": 1\n"b": 2}', 3],
  ["a.toml", "a = 1\na = 2\n", 2],
  ["ci.yml", "a: ${{ b }}\nc: d: e\n", 2],
  ["a.ts", "const a = 1;\nconst a = 2;\n", 2],
  ["a.py", "a = 1\n    b = 2\n", 2],
  ["a.py", "def f():\n    a = 1\n      b = 2\n", 3],
  ["a.py", "def f():\n    a = 1\n  b = 2\n", 3],
  ["a.py", "def f():\nreturn 1\n", 1],
  ["a.py", "try:\n    a()\nb()\n", 1],
])("%s may not hold %j", async (name, text, line) => {
  expect(await linesOf(name, "", text)).toEqual([line]);
});

test("a template is checked where it parsed before and the change adds no tag", async () => {
  expect(await linesOf("a.yml", 'a: "{{ b }}"\nc: d\n', 'a: "{{ b }}"\nc: d: e\n')).toEqual([2]);
});

test("a new error is told apart from an old one that has moved", async () => {
  const [old, rest] = ["def f(:\n    pass\n", "a = 1\nb = 2\nc = 3\n"];
  expect(await linesOf("a.py", `x = 1\n${rest}${old}`, `x = 1\ny = = 2\n${rest}${old}`)).toEqual([2]);
});

test("mending one error does not report the next, which it hid", async () => {
  const rest = "\nb = 1\nc = 2\nd = \n";
  expect(await linesOf("a.toml", `a = ${rest}`, `a = 1${rest}`)).toEqual([]);
});

test.each([
  ["a.py", (n) => `a${n} = ${n}`, "b = = 1"],
  ["a.ts", (n) => `const a${n} = ${n};`, "const = 1;"],
  ["a.go", (n) => `var a${n} = ${n}`, "var = = 1"],
  ["a.rs", (n) => `const A${n}: u8 = ${n};`, "const = 1;"],
  ["a.toml", (n) => `a${n} = ${n}`, "b = = 1"],
  ["a.yaml", (n) => `a${n}: ${n}`, "b: c: d"],
])("in %s, a valid line adds no error, wherever it and an old error are", async (name, valid, broken) => {
  const property = fc.asyncProperty(fc.nat(12), fc.nat(13), async (brokenAt, addedAt) => {
    const before = Array.from({ length: 12 }, (_, n) => valid(n)).toSpliced(brokenAt, 0, broken);
    const after = before.toSpliced(addedAt, 0, valid(99));
    expect(await linesOf(name, `${before.join("\n")}\n`, `${after.join("\n")}\n`)).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a character of two code units is read whole wherever a chunk ends", async () => {
  const text = `const A: [char; 9000] = [${"'𐲝', ".repeat(9000)}];\n`;
  for (let shift = 0; shift < 6; shift++) expect(await linesOf("a.rs", "", " ".repeat(shift) + text)).toEqual([]);
});

test.each(["python", "javascript", "typescript", "tsx", "go", "rust", "java"])(
  "a parse of %s is given up at its deadline, and the next one works",
  async (language) => {
    await expect(readSyntaxTree(language, "a(b);\n".repeat(20_000), 0, String)).rejects.toThrow("too long");
    expect(await readSyntaxTree(language, "\n", later(), (root) => root.hasError)).toBe(false);
  },
);
