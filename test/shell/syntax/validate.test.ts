import { expect, test } from "bun:test";
import { MAX_SCRIPT_LENGTH, parseScript, ShellSyntaxError } from "../../../src/shell/syntax/validate.ts";

function refusal(script) {
  try {
    parseScript(script);
  } catch (error) {
    if (error instanceof ShellSyntaxError) return error;
    throw error;
  }
  throw new Error("the script was accepted");
}

test("a valid script gives its tree", () => {
  expect(parseScript("cat <<E | wc\n$(date)\nE\nfg() { :; }; fg").commands).toHaveLength(3);
});

test.each([
  ["echo a\nfi", 2, "unexpected token 'fi'"],
  ["echo a\n\necho $(if)", 3, "expected 'then'"],
  ["\necho `echo \\`if\\``", 2, "expected 'then'"],
  ["f( echo b", 1, "unexpected token '('"],
  ["cat <<END\ntext", 1, "no closing `END`"],
  ["cat <<END\na stray ` sign\nEND", 2, "a ` in the here-document is not closed"],
  ["echo ${a[1][2]}", 1, "bad substitution"],
  ["echo ${ date; }", 1, "bad substitution"],
  ["coproc cat", 1, "`coproc` is not supported"],
  ["select x in a; do :; done", 1, "`select` is not supported"],
  ["sleep 1 &\nfg", 2, "job control (`fg`)"],
])("%j is refused with its line and cause", (script, line, cause) => {
  const error = refusal(script);
  expect(error.line).toBe(line);
  expect(error.message).toContain(cause);
});

test("scripts past the size and nesting limits are refused", () => {
  expect(refusal("a".repeat(MAX_SCRIPT_LENGTH + 1)).cause).toContain("longer than");
  expect(refusal(`${"echo $(".repeat(5000)}${")".repeat(5000)}`).cause).toMatch(/nest/);
  expect(refusal(`echo $((${"1+".repeat(100_000)}1))`).cause).toMatch(/nest/);
});
