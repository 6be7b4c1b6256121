import { expect, test } from "bun:test";
import { findIntroduced } from "../../../../src/features/code/lsp/edit-checker.ts";
import { DocumentText } from "../../../../src/features/code/lsp/file-view.ts";

test.each([
  ["a moved error is old", "a\nBAD\n", "new\na\nBAD\n", []],
  ["an error on a line that was touched is old", "a\nBAD\n", "a\nBAD too\n", []],
  ["a second error of the same wording is new", "BAD\na\n", "BAD\na\nBAD\n", [2]],
  ["an error is new though its twin was fixed", "BAD\na\nb\nc\n", "good\na\nb\nBAD 2\n", [3]],
])("%s", (_, before, after, lines) => {
  const found = (content) => ({
    text: new DocumentText(content),
    diagnostics: content
      .split("\n")
      .flatMap((words, line) =>
        words.includes("BAD")
          ? [{ message: "bad", range: { start: { line, character: 0 }, end: { line, character: 3 } } }]
          : [],
      ),
  });
  expect(findIntroduced(found(before), found(after)).diagnostics.map(({ range }) => range.start.line)).toEqual(lines);
});
