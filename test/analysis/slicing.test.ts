// A read is marked as sliced if its command may print parts of lines, however the flag for that is spelt.
import { expect, test } from "bun:test";
import { analyzeAction, analyzeScript } from "../../src/analysis/index.ts";
import { createProject } from "./project.ts";

const { createEnvironment, root } = createProject({ f: "text\n", g: "other\n" });

/** Tells whether a script runs unprompted, and has its reads taken for whole lines. */
async function passesAsWholeLines(script) {
  const effects = await analyzeScript(script, createEnvironment());
  return effects.every((effect) => (effect.kind === "exec" ? effect.readOnly : !effect.sliced));
}

test.each([
  ["head", "--bytes", "=9 f"],
  ["tail", "--bytes", " 9 f"],
  ["head", "--zero-terminated", " f"],
  ["tail", "--zero-terminated", " f"],
  ["cat", "--show-nonprinting", " f"],
  ["tac", "--separator", "=_ f"],
  ["grep", "--only-matching", " x f"],
  ["rg", "--only-matching", " x f"],
  ["rg", "--replace", "=y x f"],
  ["rg", "--max-columns", "=9 x f"],
  ["diff", "--side-by-side", " f g"],
  ["git grep", "--only-matching", " x -- f | cat - f"],
  ["git diff", "--word-diff", " | cat - f"],
  ["git diff", "--color-words", " | cat - f"],
])("no abbreviation of %s %s passes as whole lines", async (program, flag, rest) => {
  for (let length = 3; length <= flag.length; length++) {
    const script = `${program} ${flag.slice(0, length)}${rest}`;
    if (flag.slice(0, length) !== "--color") expect(await passesAsWholeLines(script), script).toBe(false);
  }
});

test.each([
  "head -c9 f",
  "head '-c 9' f",
  "head '--byt= 9' f",
  "head -1k f",
  "head -1qk f",
  "grep -5o x f",
  "tail -1b f",
  "tail +9c f",
  "cat f | head --by 9",
  "flag=-c9; head $flag f",
  "head {-c9,f}",
  "grep '-oe.{9}' f",
  "rg '-r$1' '(x).*' f",
  "head -zn9 f",
  "tail -z f",
  "grep -nz . f",
  "grep --null-data . f",
  "rg --null-data . f",
  "sort -z f",
  "uniq -cz f",
  "cat -A f",
  "tac -rs . f",
  "rg --json x f",
  "rg -E utf-16le . f",
  "rg -p x f",
  "grep --color=always x f | grep --color=always K",
  "git -c color.ui=always grep x | cat - f",
  "cat f | xargs -0 echo",
  "xargs -d_ < f",
  "xargs -a f",
])("%s does not pass as whole lines", async (script) => {
  expect(await passesAsWholeLines(script)).toBe(false);
});

test.each([
  "head -n 9 -- f",
  "head --lin=9 f",
  "tail -n +9 f",
  "grep -rn --max-count=1 x f",
  "rg --max-count 1 x f",
  "grep --null --color=never x f",
  "cat -n f",
  "find . -name f -print0 | xargs -0 grep x",
  "git diff --color | cat - f",
  "git log --oneline | cat - f",
])("%s passes as whole lines", async (script) => {
  expect(await passesAsWholeLines(script)).toBe(true);
});

test.each([
  ["grep -rn x .", false],
  ["grep -ro x .", false],
  ["rg -o x", false],
  ["find . -type f | xargs grep x", false],
  ["grep -rao x .", true],
  ["rg -ao x", true],
  ["rg -o -E utf-16le x", true],
  ["find . -type f | xargs od", true],
  ["git ls-files | xargs od", true],
])("for %s, that binary files are scanned for secrets is %p", async (script, expected) => {
  const scans = [];
  const findHolders = async (_folder, _signal, includesBinary) => {
    scans.push(includesBinary);
    return new Set<string>();
  };
  await analyzeScript(script, { ...createEnvironment(), secrets: { findHolders, learn: async () => false } });
  expect(scans.at(-1)).toBe(expected);
});

test("a flag that comes from a wildcard counts once the command is expanded", async () => {
  const environment = createEnvironment();
  await analyzeScript("head *", environment);
  const action = { argv: ["head", "-c9", "f"], program: "/usr/bin/head", cwd: root, changedEnv: {} };
  const { effects } = await analyzeAction({ kind: "exec", ...action }, environment);
  expect(effects.filter(({ kind }) => kind === "read")).toMatchObject([{ sliced: true }]);
});
