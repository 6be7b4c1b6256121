import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { DocumentText } from "../../../../src/features/code/lsp/file-view.ts";
import { applyRenameEdits } from "../../../../src/features/code/lsp/rename.ts";
import { splitFileLines, withLineFeeds } from "../../../../src/workspace/lines.ts";
import { decodeFileText, encodeFileText } from "../../../../src/workspace/text.ts";

const SEEDED = { seed: 10, numRuns: 300 };
const piece = fc.constantFrom(" naïve ", " naïve_x ", "é", "😀", "e\u0301", "漢", "\t", "\u2028", "\n", "\r\n", "\r");
const contents = fc.array(piece, { maxLength: 40 }).map((pieces) => pieces.join(""));

/** Where a server that read the text from the disk would say that the name is. */
function rangesIn(content) {
  return content.split(/\r\n|\r|\n/).flatMap((words, line) =>
    Array.from(words.matchAll(/naïve(?= )/g), ({ index }) => ({
      start: { line, character: index },
      end: { line, character: index + 5 },
    })),
  );
}

test("a name's positions are the protocol's, and its lines are view's, whatever the characters", () => {
  const property = fc.property(contents, (written) => {
    const content = withLineFeeds(written);
    const text = new DocumentText(content);
    const ranges = rangesIn(content);
    expect(text.findOccurrences("naïve")).toEqual(ranges.map(({ start }) => start));
    for (const range of ranges) {
      const line = text.toLineNumber(range.start);
      expect(text.slice(range)).toBe("naïve");
      expect(text.line(line)).toBe(splitFileLines(written)[line - 1]);
      expect(text.line(line)).toContain("naïve ");
    }
  });
  fc.assert(property, SEEDED);
});

test("a rename changes the name's bytes and no others, in any encoding and with any line ends", () => {
  const encoders = [
    (content) => Buffer.from(content),
    (content) => Buffer.from(`\ufeff${content}`),
    (content) => Buffer.from(`\ufeff${content}`, "utf16le"),
    (content) => Buffer.from(`\ufeff${content}`, "utf16le").swap16(),
    (content) => Buffer.concat([Buffer.from(`\ufeff${content}`), Buffer.of(0xff)]),
  ];
  const property = fc.property(contents, fc.constantFrom(...encoders), (content, encode) => {
    const file = decodeFileText(encode(content));
    const text = new DocumentText(withLineFeeds(file.shown));
    const edits = rangesIn(text.content).map((range) => ({ range, newText: "𝑥é" }));
    const after = applyRenameEdits({ file, text }, edits.toReversed(), "naïve");
    expect(encodeFileText(after.exact, after)).toEqual(encode(content.replaceAll("naïve ", "𝑥é ")));
  });
  fc.assert(property, SEEDED);
});

test("a server that sends the whole file anew does not change its line ends", () => {
  const file = decodeFileText(Buffer.from("old\r\nkept\nold\r\n"));
  const range = { start: { line: 0, character: 0 }, end: { line: 3, character: 0 } };
  const edits = [{ range, newText: "new\nkept\nnew\n" }];
  expect(applyRenameEdits({ file, text: new DocumentText(withLineFeeds(file.shown)) }, edits, "old").exact).toBe(
    "new\r\nkept\nnew\r\n",
  );
});
