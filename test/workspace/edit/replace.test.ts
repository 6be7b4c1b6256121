import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { decode, encode } from "iconv-lite";
import { createMask } from "../../../src/core/mask.ts";
import { applyEdit, rewriteText } from "../../../src/workspace/edit/replace.ts";
import { decodeFileText, encodeFileText } from "../../../src/workspace/text.ts";

function editBytes(bytes, old_string, new_string, replace_all) {
  const { file, ...rest } = applyEdit(decodeFileText(bytes), { old_string, new_string, replace_all }, createMask([]));
  return { bytes: encodeFileText(file.exact, file), ...rest };
}

const edit = (text, ...rest) => editBytes(Buffer.from(text), ...rest).bytes.toString();

test.each(["shift_jis", "gbk", "gb18030", "big5", "cp949", "euc-jp"])(
  "an ASCII edit of %s that has no name is refused, or is the same as with the name",
  (encoding) => {
    const letters = [..."ポイント表ｱ丂中許功똠😀C\\@a09 \n"].filter(
      (each) => decode(encode(each, encoding), encoding) === each,
    );
    const texts = fc.string({ unit: fc.constantFrom(...letters), maxLength: 12 });
    const parts = fc.string({ unit: fc.constantFrom(..."C\\@a09"), minLength: 1, maxLength: 2 });
    let made = 0;
    const property = fc.property(texts, parts, fc.constantFrom("", "X", "1"), (text, part, replacement) => {
      let edited: Buffer;
      try {
        edited = editBytes(encode(text, encoding), part, replacement, true).bytes;
      } catch (error) {
        return expect(error.message).toMatch(/inside a character|was not found/);
      }
      made++;
      expect(decode(edited, encoding)).toBe(text.replaceAll(part, replacement));
    });
    fc.assert(property, { seed: 4, numRuns: 3000 });
    expect(made).toBeGreaterThan(100);
  },
);

describe("every byte outside the replaced span stays", () => {
  const noise = fc
    .array(
      fc.oneof(
        fc.uint8Array({ min: 1, maxLength: 6 }),
        fc.constantFrom("\r\n", "\n", "\r", "\t", "é", "世", "😀", "\ufeff").map((text) => Buffer.from(text)),
      ),
    )
    .map((pieces) => Buffer.concat(pieces));
  const word = fc.stringMatching(/^[a-z ]{0,12}$/);

  test("in arbitrary bytes", async () => {
    await fc.assert(
      fc.asyncProperty(noise, noise, word, (head, tail, replacement) => {
        const around = (middle) => Buffer.concat([head, Buffer.from(middle), tail]);
        fc.pre(!decodeFileText(around("<<OLD>>")).encoding.startsWith("UTF-16"));
        expect(editBytes(around("<<OLD>>"), "<<OLD>>", replacement).bytes).toEqual(around(replacement));
      }),
      { seed: 2, numRuns: 2000 },
    );
  });

  test("when the span is several lines, whatever their ends, matched exactly or loosely", async () => {
    const ending = fc.constantFrom("\n", "\r\n");
    await fc.assert(
      fc.asyncProperty(noise, noise, ending, ending, fc.boolean(), (head, tail, first, second, loose) => {
        const around = (middle) => Buffer.concat([head, Buffer.from(`.\n${middle}${second}`), tail]);
        const before = around(`\tone();${first}\ttwo();`);
        fc.pre(!decodeFileText(before).encoding.startsWith("UTF-16"));
        const indent = loose ? "  " : "\t";
        const edited = editBytes(before, `${indent}one();\n${indent}two();`, `${indent}A\n${indent}B\n${indent}C`);
        expect(edited).toMatchObject({ bytes: around(`\tA${first}\tB${first}\tC`), loose });
      }),
      { seed: 3, numRuns: 1000 },
    );
  });

  test("in UTF-16 of either byte order", async () => {
    const text = fc.string({ unit: "binary" }).filter((each) => !each.includes("\0"));
    await fc.assert(
      fc.asyncProperty(text, text, fc.boolean(), (head, tail, bigEndian) => {
        const around = (middle) => {
          const bytes = Buffer.from(`\ufeff${head}${middle}${tail}`, "utf16le");
          return bigEndian ? bytes.swap16() : bytes;
        };
        expect(editBytes(around("<<OLD>>"), "<<OLD>>", "né😀").bytes).toEqual(around("né😀"));
      }),
      { seed: 4, numRuns: 500 },
    );
  });

  test("between the places that replace_all changes", async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(noise, { minLength: 2, maxLength: 6 }), word, (gaps, replacement) => {
        const joined = (middle) =>
          Buffer.concat([Buffer.from("x"), ...gaps.flatMap((gap) => [gap, Buffer.from(middle)])]);
        expect(editBytes(joined("<<OLD>>"), "<<OLD>>", replacement, true).bytes).toEqual(joined(replacement));
      }),
      { seed: 5, numRuns: 500 },
    );
  });
});

test.each([
  ["CRLF", "a\r\nb\r\nc\r\n", "a\r\nb\r\nnew\r\nc\r\n"],
  ["CR alone", "a\rb\rc\r", "a\rb\rnew\rc\r"],
  ["no final line end", "a\r\nb", "a\r\nb\r\nnew"],
])("new lines take the file's ending: %s", (_, before, after) => {
  expect(edit(before, "b", "b\nnew")).toBe(after);
});

test("deleting a CRLF line leaves no stray CR", () => {
  expect(edit("a\r\nb\r\nc\r\n", "b\n", "")).toBe("a\r\nc\r\n");
  expect(edit("a\r\nb\r\nc\r\n", "\nb", "")).toBe("a\r\nc\r\n");
});

test("dollar signs in the new text are plain text", () => {
  expect(edit("a", "a", "$& $1 $$")).toBe("$& $1 $$");
});

describe("a match that ignores whitespace", () => {
  test.each([
    [
      "keeps a Makefile's tabs",
      "all:\n\tcc a.c\n",
      "all:\n    cc a.c",
      "all:\n    cc a.c\n    strip a",
      "all:\n\tcc a.c\n\tstrip a\n",
    ],
    ["nests new lines in tabs", "\tgo()\n", "    go()", "    if x {\n        go()\n    }", "\tif x {\n\t\tgo()\n\t}\n"],
    [
      "shifts a block",
      "    if a:\n        b\n",
      "if a:\n    b",
      "if a:\n    if c:\n        b",
      "    if a:\n        if c:\n            b\n",
    ],
    ["scales two spaces to four", "a:\n    b\n", "a:\n  b", "a:\n  b:\n    c", "a:\n    b:\n        c\n"],
    ["keeps trailing spaces on unchanged lines", "a  \nb\n", "a\nb", "a\nc", "a  \nc\n"],
    ["deletes whole lines", "a\n\tb\n\tc\nd\n", "  b\n  c\n", "", "a\nd\n"],
  ])("%s", (_, before, old_string, new_string, after) => {
    expect(edit(before, old_string, new_string)).toBe(after);
  });

  test("is refused, with the real lines, when the indent would be a guess", () => {
    expect(() => edit("if a:\n\tb\n", "if a:\nb", "if a:\nb\nc")).toThrow("1|if a:\n2|\tb");
  });

  test("must be unique too", () => {
    expect(() => edit("\tx = 1\n\t\tx = 1\n", "x  = 1", "x = 2")).toThrow("2 places, at lines 1, 2");
  });
});

test("text that is merely similar is never edited, and the nearest lines are shown", () => {
  const file = `${"filler\n".repeat(40)}function total(items) {\n  return items.length;\n}\n`;
  expect(() => edit(file, "function total(items) {\n  return items.size;\n}", "x")).toThrow(
    "42|  return items.length;",
  );
  expect(() => edit(file, "function total(item) {", "x")).toThrow("41|function total(items) {");
});

test("overlapping matches are ambiguous", () => {
  expect(() => edit("aaa", "aa", "b")).toThrow("matches 2 places");
});

test("a rewrite keeps the file's BOM and line ends", () => {
  const file = rewriteText(decodeFileText(Buffer.from("\ufeffa\r\nb\r\n")), "\ufeffx\ny\nz\n");
  expect(encodeFileText(file.exact, file).toString()).toBe("\ufeffx\r\ny\r\nz\r\n");
});

test("lines inside the span that the model left alone keep their bytes too", () => {
  const around = (first, last) =>
    Buffer.concat([Buffer.from(`${first}\r\n世界 `), Buffer.from([0xf1]), Buffer.from(`\nc\n${last}\n`)]);
  expect(editBytes(around("a", "d"), "a\n世界 ñ\nc\nd", "A\n世界 ñ\nc\nD").bytes).toEqual(around("A", "D"));
});

test("a loose match never changes the spaces inside a string", () => {
  expect(() => edit('f("a    b", 1)\n', 'f("a b", 1)', 'f("a b", 2)')).toThrow('1|f("a    b", 1)');
});
