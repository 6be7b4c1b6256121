import { expect, test } from "bun:test";
import { outlineScript } from "../../src/shell/outline.ts";

const stepsOf = (script) => outlineScript(script, { cwd: "/w", home: "/h", path: "/bin", reports: () => true }).steps;
const wordsOf = (script) =>
  stepsOf(script)
    .at(-1)
    .words.map(({ text, known }) => (known ? text : "?"));

test.each([
  [String.raw`a "b c" 'd' e\ f $'\x67'`, ["a", "b c", "d", "e f", "g"]],
  ["a x{b,c}y {1..3}", ["a", "xby", "xcy", "?"]],
  ['a ~ ~/b of=~/c "~" "$HOME/d" ~other', ["a", "/h", "/h/b", "of=/h/c", "~", "/h/d", "?"]],
  ["HOME=/x; a ~ $HOME", ["a", "?", "?"]],
  ['a $b "c$d" $(e) $((1))', ["a", "?", "?", "?", "?"]],
])("the words of %j are known as far as its text tells", (script, words) => {
  expect(wordsOf(script)).toEqual(words);
});

test("only unquoted wildcards make a pattern", () => {
  expect(stepsOf("a '*'x*.ts '*'")[0].words.map(({ glob }) => glob)).toEqual([undefined, "\\*x*.ts", undefined]);
});

test.each([
  ["cd a && cd ../b && x", "/w/b"],
  ["cd a || exit; x", "/w/a"],
  ["(cd a); cd b | y; cd c & x", "/w"],
  ["if y; then z; fi; x", "/w"],
  ["y && cd a; x", undefined],
  ["y || cd a && x", undefined],
  ["if y; then cd a; fi; x", undefined],
  ["while y; do x; done; cd a; for i in 1 2; do cd a; x; done", undefined],
  ["f() { cd a; }; f; x", undefined],
  ["cd $d; x", undefined],
  ["cd $d; cd /a; x", "/a"],
  ["command cd a; x", undefined],
  ["command y; source z; x", "/w"],
])("after %j the folder is %j", (script, cwd) => {
  expect(stepsOf(script).at(-1).cwd).toBe(cwd);
});

test("redirections are steps, and copies of descriptors are not", () => {
  const steps = stepsOf("{ x; } < a > b 2>&1 3<> c >& d 4>&-").filter(({ kind }) => kind !== "command");
  expect(steps.map(({ kind, target }) => `${kind} ${target.text}`)).toEqual([
    "read a",
    "write b",
    "read c",
    "write c",
    "write d",
  ]);
});

test("a command knows what feeds it, unless other output is mixed in", () => {
  expect(stepsOf("a 2>/dev/null | b").at(-1).input.from.words[0].text).toBe("a");
  expect(stepsOf("a 2>&1 | b").at(-1).input).toBeUndefined();
  expect(stepsOf("a | b <<-'E'\n\t$x\n\tE\n").at(-1).input).toEqual({ text: "$x\n" });
});

test("a command carries the variables that were set for it, without a value where that is not sure", () => {
  const { variables } = stepsOf("export PATH=$PWD/b:$PATH; A=1; y && export B=2; (export C=3); D=4 x").at(-1);
  expect(variables).toStrictEqual({ PATH: "/w/b:/bin", A: undefined, B: undefined, D: "4" });
});
