import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { splitIntoChunks } from "../../../../../src/features/code/semantic/corpus/chunks.ts";

const outline = (path, text) => splitIntoChunks(path, text).map(({ start, end, scope }) => [start, end, ...scope]);

test("a function is a chunk with its comment, whatever the line ends", () => {
  const text =
    'import x from "x";\n\n/**\n * Adds.\n */\nfunction add(a) {\n  return a;\n}\nfunction sub() {\n  x();\n}\n';
  const expected = [
    [1, 1],
    [3, 8, "function add(a) {"],
    [9, 11, "function sub() {"],
  ];
  expect(outline("a.js", text)).toEqual(expected);
  expect(outline("a.js", text.replaceAll("\n", "\r\n"))).toEqual(expected);
});

test("a long class is cut at its methods, which keep their decorators and know their class", () => {
  const method = (name) => `    @cached\n    def ${name}(self):\n${"        work()\n".repeat(30)}\n`;
  expect(outline("a.py", `class Shop:\n${method("open")}${method("close")}`)).toEqual([
    [1, 33, "class Shop:", "def open(self):"],
    [35, 66, "class Shop:", "def close(self):"],
  ]);
});

test("Markdown is cut at its headings, but not at a comment in its code", () => {
  expect(outline("a.md", "# One\n```sh\n# comment\n```\n## Two\ntext\n")).toEqual([
    [1, 4, "# One"],
    [5, 6, "## Two"],
  ]);
});

test("every line with a word is in exactly one chunk, and no chunk is too long", () => {
  const content = fc.constantFrom("", "}", "// note", "def f():", "function g() {", "x = 1", "# Title", "```", "else:");
  const line = fc.tuple(fc.nat(9), content).map(([indent, text]) => " ".repeat(indent) + text);
  const property = fc.property(
    fc.constantFrom("a.ts", "a.md"),
    fc.array(line, { maxLength: 400, size: "max" }),
    (path, lines) => {
      const chunks = splitIntoChunks(path, lines.join("\n"));
      const holders = (number) => chunks.filter(({ start, end }) => start <= number && number <= end).length;
      expect(lines.filter((text, index) => /\w/.test(text) && holders(index + 1) !== 1)).toEqual([]);
      for (const { start, end, text } of chunks) {
        expect(text).toBe(lines.slice(start - 1, end).join("\n"));
        expect(end - start).toBeLessThan(50);
      }
    },
  );
  fc.assert(property, { seed: 10, numRuns: 200 });
});
