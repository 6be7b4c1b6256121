import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createColors } from "picocolors";
import { LineEditor } from "../../../../src/frontends/repl/input/editor.ts";
import { History } from "../../../../src/frontends/repl/input/history.ts";
import { type, view } from "./typing.ts";

const FAMILY = "👨‍👩‍👧";

function withHistory(...entries) {
  const history = new History(undefined);
  for (const entry of entries) history.add(entry);
  return new LineEditor({ history });
}

test.each([
  ["bc<ctrl+a>a<ctrl+e>d", "abcd"],
  ["abc<ctrl+b><ctrl+b><ctrl+d><ctrl+f>d", "acd"],
  [`日本${FAMILY}語<left><backspace>`, "日本語"],
  ["🇯🇵🇫🇷<backspace>", "🇯🇵"],
  ["a src/b.ts <ctrl+w>", "a "],
  ["a src/b.ts<alt+backspace>", "a src/b."],
  ["one two three<ctrl+w><ctrl+w><home><ctrl+y>", "two threeone "],
  ["one two<alt+b><alt+b><alt+f><alt+d>", "one"],
  ["one<newline>two<ctrl+u>", "one\n"],
  ["one<newline>two<up><home><ctrl+k><ctrl+k>", "two"],
  ["teh<ctrl+t>", "the"],
  ["one two<ctrl+_>", "one"],
  ["one<ctrl+u><ctrl+_>!", "one!"],
  ["one\\<enter>two", "one\ntwo"],
  ["abcd<newline>x<newline>世界<up><up>!", "abcd!\nx\n世界"],
])("%s gives %j", (script, text) => {
  const editor = new LineEditor();
  type(editor, script);
  expect(editor.text).toBe(text);
});

test.each([
  ["a<enter>", "submit"],
  ["<ctrl+g>", "external"],
  ["<ctrl+x><ctrl+e>", "external"],
  ["<ctrl+l>", "clear-screen"],
  ["a<ctrl+d>", undefined],
  ["<ctrl+r><ctrl+c>", undefined],
  ...["ctrl+d", "ctrl+c", "ctrl+z", "escape", "shift+tab", "paste-too-large"].map((key) => [`<${key}>`, "unhandled"]),
])("%s is answered with %p", (script, outcome) => {
  expect(type(new LineEditor(), script)).toBe(outcome);
});

test("browsing history loses neither the draft nor an edit", () => {
  const editor = withHistory("old", "new");
  const texts = ["a<newline>b<up>", "<up>!", "<up><up>", "<down>", "<down><down><down>"].map((script) => {
    type(editor, script);
    return editor.text;
  });
  expect(texts).toEqual(["a\nb", "new!", "old", "new!", "a\nb"]);
});

test("Ctrl+R finds older matches, and Enter takes one without submitting", () => {
  const editor = withHistory("Fix (a)", "other", "fix (b)");
  type(editor, "draft<ctrl+r>fix (");
  expect(view(editor)).toMatchObject({ rows: ["> fix (b)"], hints: ["search history: fix ("] });
  type(editor, "z");
  expect(view(editor).hints).toEqual(["no match in history: fix (z"]);
  type(editor, "<escape>");
  expect(view(editor)).toMatchObject({ rows: ["> draft"], hints: [] });
  expect(type(editor, "<ctrl+r>fix<ctrl+r><enter>")).toBeUndefined();
  expect(editor.text).toBe("Fix (a)");
});

test("rows break between words, and the cursor counts columns", () => {
  const editor = new LineEditor();
  type(editor, `hello there 日本${FAMILY}語<left>`);
  expect(view(editor, 18)).toMatchObject({
    rows: ["> hello there ", `  日本${FAMILY}語`],
    cursor: { row: 1, column: 8 },
  });
});

test("control codes are shown harmlessly and kept", () => {
  const editor = new LineEditor();
  editor.press({ name: "paste", text: "a\tb\x1b[2J\u202e" });
  expect(view(editor).rows).toEqual(["> a    b\\u001b[2J\\u202e"]);
  expect(editor.text).toBe("a\tb\x1b[2J\u202e");
});

test("a long draft scrolls, and says what is hidden", () => {
  const editor = new LineEditor();
  editor.set(Array.from({ length: 200 }, (_, line) => line).join("\n"));
  expect(view(editor, 40, 3).rows).toEqual(["> 198", "  199", "  ↑ 198 more lines"]);
  type(editor, "<up>");
  expect(view(editor, 40, 3).cursor.row).toBe(0);
  type(editor, "<up>");
  expect(view(editor, 40, 3).rows).toEqual(["> 197", "  198", "  ↑ 197 more lines  ↓ 1 more line"]);
});

test.each(["x", "世 ", "\n", "🇯🇵", "\u0301"])("a draft of 4 MiB of %j can be edited", (unit) => {
  const editor = new LineEditor();
  const text = unit.repeat((4 * 1024 * 1024) / Buffer.byteLength(unit));
  editor.set(text);
  for (const script of ["<up><up>", "<down>", "<ctrl+home>", "<down>", "<ctrl+end>!"]) {
    type(editor, script);
    expect(view(editor).rows).toHaveLength(10);
  }
  expect(editor.text === `${text}!`, "the draft is the same text, with ! at its end").toBe(true);
});

test("a very long line is shown whole", () => {
  const editor = new LineEditor();
  editor.set(`ab${FAMILY}`.repeat(1500));
  expect(
    view(editor, 80, 1000)
      .rows.map((row) => row.slice(2))
      .join(""),
  ).toBe(editor.text);
});

test("whatever is pressed, rows fit and the cursor is between graphemes", async () => {
  const texts = ["a", " ", "世", FAMILY, "🇯", "\u0301", "\u200d", "\ufe0f", "❤", "\t", "\x1b[31m", "\r", "\n", "word "];
  const chords = `left right up down home end backspace delete enter ctrl+k ctrl+u ctrl+w ctrl+y ctrl+t ctrl+_
    alt+b alt+f alt+d alt+backspace ctrl+r escape`.split(/\s+/);
  const key = fc.oneof(
    fc.array(fc.constantFrom(...texts)).map((parts) => ({ name: "paste", text: parts.join("") })),
    fc.constantFrom(...chords).map((name) => ({ name, text: "" })),
  );
  const colors = createColors(true);
  const keys = fc.array(key, { maxLength: 30, size: "max" });
  await fc.assert(
    fc.asyncProperty(
      keys,
      fc.integer({ min: 2, max: 30 }),
      fc.integer({ min: 1, max: 6 }),
      (pressed, columns, maxRows) => {
        const editor = withHistory("世界\nword");
        for (const each of pressed) {
          editor.press(each);
          const { rows, hints, cursor } = editor.view(colors.cyan("› "), columns, maxRows, colors);
          expect([...rows, ...hints].filter((row) => Bun.stringWidth(row) >= columns)).toEqual([]);
          expect(Bun.stripANSI([...rows, ...hints].join(""))).not.toMatch(/\p{Cc}/u);
          expect(rows.length).toBeLessThanOrEqual(maxRows);
          expect(cursor.column).toBeLessThanOrEqual(Bun.stringWidth(rows[cursor.row]));
        }
        const starts = [...new Intl.Segmenter().segment(editor.text)].map(({ index }) => index);
        type(editor, "<escape>|");
        expect([...starts, editor.text.length - 1]).toContain(editor.text.indexOf("|"));
      },
    ),
    { seed: 3, numRuns: 400 },
  );
});
