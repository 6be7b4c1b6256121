import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { decodeFileText, decodeNamed, encodeFileText, UNKNOWN_ENCODING } from "../../src/workspace/text.ts";

test("any bytes that count as text encode back to themselves", async () => {
  const start = fc.constantFrom([], [0xef, 0xbb, 0xbf], [0xff, 0xfe], [0xfe, 0xff]);
  const piece = fc.oneof(
    fc.uint8Array({ min: 1, maxLength: 4 }),
    fc.string({ unit: "grapheme", maxLength: 4 }).map((text) => Buffer.from(text)),
  );
  await fc.assert(
    fc.asyncProperty(start, fc.array(piece), (first, pieces) => {
      const bytes = Buffer.concat([Buffer.from(first), ...pieces]);
      const text = decodeFileText(bytes);
      fc.pre(text !== undefined);
      expect(encodeFileText(text.exact, text)).toEqual(bytes);
      expect(text.shown).toHaveLength(text.exact.length);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test.each([
  ["UTF-8 with a BOM", Buffer.from("\ufeffniño"), "UTF-8", "niño"],
  ["Windows-1252", Buffer.from("ni\xf1o \x80", "latin1"), UNKNOWN_ENCODING, "niño €"],
  ["UTF-16LE", Buffer.from("\ufeffniño", "utf16le"), "UTF-16LE", "niño"],
  ["UTF-16BE", Buffer.from("\ufeffniño", "utf16le").swap16(), "UTF-16BE", "niño"],
  ["UTF-8 with one stray byte", Buffer.concat([Buffer.from("世界 "), Buffer.from([0xf1])]), UNKNOWN_ENCODING, "世界 ñ"],
])("%s is shown as its author meant it", (_, bytes, encoding, shown) => {
  expect(decodeFileText(bytes)).toMatchObject({ encoding, shown });
});

test("a character that a legacy file cannot hold is refused, not replaced", () => {
  const legacy = decodeNamed(Buffer.from([0xf1]), "windows-1252");
  expect(() => encodeFileText("世", legacy)).toThrow('has no "世"');
});

test("binary content is not text, nor is ISO-2022-JP, whose characters look like ASCII", () => {
  expect(decodeFileText(Buffer.from('name = "\x1b$B%]%$%s%H\x1b(B"'))).toBeUndefined();
  expect(decodeFileText(Buffer.from([0x7f, 0x45, 0x4c, 0x46, 0, 0, 1]))).toBeUndefined();
});
