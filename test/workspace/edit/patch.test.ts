import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createMask } from "../../../src/core/mask.ts";
import { applyHunks, parsePatch } from "../../../src/workspace/edit/patch.ts";
import { decodeFileText, encodeFileText } from "../../../src/workspace/text.ts";

function patched(content, body) {
  const [
    {
      rounds: [hunks],
    },
  ] = parsePatch(`*** Begin Patch\n*** Update File: f\n${body}\n*** End Patch`);
  const { file } = applyHunks(decodeFileText(Buffer.from(content)), hunks, createMask([]));
  return encodeFileText(file.exact, file);
}

test("lines that a patch does not change keep their bytes, context lines too", async () => {
  const line = fc.record({
    junk: fc.uint8Array({ min: 0x80, maxLength: 3 }),
    ending: fc.constantFrom("\n", "\r\n"),
    action: fc.constantFrom("keep", "keep", "replace", "delete"),
  });
  const property = fc.asyncProperty(fc.array(line, { minLength: 1 }), fc.boolean(), async (lines, isSplit) => {
    const bytesOf = ({ junk, ending }, index) =>
      Buffer.concat([Buffer.from(`line ${index} `), junk, Buffer.from(`.${ending}`)]);
    const before = Buffer.concat(lines.map(bytesOf));
    const shown = decodeFileText(before).shown.split(/\r?\n/);
    const body = lines.map(
      ({ action }, index) => (action === "keep" ? " " : "-") + shown[index] + (action === "replace" ? "\n+new" : ""),
    );
    const after = patched(before, body.join(isSplit ? "\n@@\n" : "\n")).toString("latin1");
    const expected = lines.flatMap(
      (each, index) =>
        ({ keep: [bytesOf(each, index).toString("latin1")], replace: ["new\n"], delete: [] })[each.action],
    );
    expect(after.replaceAll("new\r", "new")).toBe(expected.join(""));
  });
  await fc.assert(property, { seed: 9, numRuns: 1000 });
});

test.each([
  [
    "an anchor picks one of two like places",
    "def a():\n  x\ndef b():\n  x\n",
    "@@ def b():\n-  x\n+  y",
    "def a():\n  x\ndef b():\n  y\n",
  ],
  [
    "an anchor may be repeated as context",
    "def a():\n  x\n",
    "@@ def a():\n def a():\n+  w\n   x",
    "def a():\n  w\n  x\n",
  ],
  ["two hunks may share an anchor", "f\n  a\n  b\n", "@@ f\n-  a\n+  A\n@@ f\n-  b\n+  B", "f\n  A\n  B\n"],
  ["the end of the file picks the last", "x\nx\n", "@@\n-x\n+y\n*** End of File", "x\ny\n"],
  ["lines without context are appended", "a\r\nb", "@@\n+c", "a\r\nb\r\nc"],
  ["a missing final line end stays missing", "a\nb", " a\n-b", "a"],
  ["a blank context line may have lost its space", "a\n\nb\n", " a\n\n-b\n+c", "a\n\nc\n"],
  ["spaces for tabs take the file's tabs", "if {\n\ta\n}\n", " if {\n     a\n+    b\n }", "if {\n\ta\n\tb\n}\n"],
  ["a unified header is only a separator", "\ufeffa\n", "@@ -7,1 +7,1 @@ nowhere\n-a\n+b", "\ufeffb\n"],
])("%s", (_, before, body, after) => {
  expect(patched(before, body).toString()).toBe(after);
});

test.each([
  ["-x\n+y", "fits at lines 1, 3"],
  [" total = 1\n-y", "2|total = 10"],
  ["@@ nowhere\n-x", "after @@ that is not there"],
  ["x\n+y", "does not start with a space"],
])("the hunk %j is refused with what to do", (body, message) => {
  expect(() => patched("x\ntotal = 10\nx\n", body)).toThrow(message);
});

test("a patch without its end is never applied", () => {
  expect(() => parsePatch("*** Begin Patch\n*** Add File: a\n+half")).toThrow("*** End Patch");
});
