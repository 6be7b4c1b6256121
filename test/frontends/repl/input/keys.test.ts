import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { KeyDecoder, MAX_PASTE_BYTES } from "../../../../src/frontends/repl/input/keys.ts";
import { until } from "./typing.ts";

function open() {
  const keys = [];
  const decoder = new KeyDecoder((key) => keys.push(key.text ? `${key.name}:${key.text}` : key.name));
  return { keys, send: (bytes) => decoder.write(Buffer.from(bytes)) };
}

function decode(input, sizes = [Infinity]) {
  const { keys, send } = open();
  const bytes = Buffer.from(input);
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const end = at + sizes[turn % sizes.length];
    send(bytes.subarray(at, end));
    at = end;
  }
  return keys;
}

const KEYS = [
  ["é世😀", ["text:é", "text:世", "text:😀"]],
  ["\r\t\x7f\b\x03\x1f", ["enter", "tab", "backspace", "backspace", "ctrl+c", "ctrl+_"]],
  ["\n\x1b\r\x1b[13;2u\x1b[27;2;13~", ["newline", "newline", "newline", "newline"]],
  ["\x1b[A\x1bOA\x1b[1~\x1bOF\x1b[3~\x1b[Z", ["up", "up", "home", "end", "delete", "shift+tab"]],
  ["\x1b[1;5D\x1bb\x1b\x7f", ["ctrl+left", "alt+b", "alt+backspace"]],
  ["\x1b[99;5u\x1b[99;69u\x1b[99;5:3u\x1b[27u\x1b[9;2u", ["ctrl+c", "ctrl+c", "escape", "shift+tab"]],
  ["\x1b[1089::99;5u\x1b[97:65;2u", ["ctrl+c", "text:A"]],
  ["\x1b\x1b[B", ["escape", "down"]],
  ["\x1b[I\x1b[O\x1b[12;40R\x1b[?1;2c\x1b[<0;3;4M\x1b[[A\x1b[201~", []],
  ["\x1b]11;rgb:00/00/00\x07\x1b]10;x\x1b\\\x1bP>|tmux\x1b\\", []],
  ["\x1b[200~a\r\n世\r\x1b[A\x03\x1b[20\x1b[201~", ["paste:a\n世\n\x1b[A\x03\x1b[20"]],
];

test.each(KEYS)("%j is decoded", (input, keys) => {
  expect(decode(input)).toEqual(keys);
});

const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });

test("keys are the same however the bytes are cut", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.constantFrom(...KEYS)), sizes, (rows, cuts) => {
      expect(decode(rows.map(([input]) => input).join(""), cuts)).toEqual(rows.flatMap(([, keys]) => keys));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("noise decodes the same however the bytes are cut", async () => {
  const piece = fc.constantFrom(..."\x1b\x1b\x1b[[]OP1;$~uA\\\x07\r世", "\x1b[200~", "\x1b[201~");
  await fc.assert(
    fc.asyncProperty(fc.array(piece, { maxLength: 40, size: "max" }), sizes, (pieces, cuts) => {
      expect(decode(pieces.join(""), cuts)).toEqual(decode(pieces.join("")));
    }),
    { seed: 2, numRuns: 2000 },
  );
});

test("Esc Esc is two escapes", async () => {
  const { keys, send } = open();
  send("\x1b\x1b");
  await until(() => keys.length === 2);
  expect(keys).toEqual(["escape", "escape"]);
});

test("a paste submits nothing even if a slow link delays the rest of its marker", async () => {
  const { keys, send } = open();
  send("\x1b");
  await until(() => keys.length === 1);
  for (const chunk of ["[2", "00~a\rb\x1b[201~"]) send(chunk);
  expect(keys).toEqual(["escape", "paste:a\nb"]);
});

test("a bracket typed after Esc is text", async () => {
  const { keys, send } = open();
  send("\x1b");
  await until(() => keys.length === 1);
  send("[");
  await until(() => keys.length === 2);
  expect(keys).toEqual(["escape", "text:["]);
});

test("a paste without its end marker ends by itself", async () => {
  const { keys, send } = open();
  send("\x1b[200~one\rtwo");
  await until(() => keys.length === 1);
  send("x");
  expect(keys).toEqual(["paste:one\ntwo", "text:x"]);
});

test("a paste is taken up to the limit, and refused whole past it", () => {
  const paste = (length) => decode(`\x1b[200~${"a".repeat(length)}\x1b[201~x`, [1024]);
  expect(paste(MAX_PASTE_BYTES)[0]).toHaveLength("paste:".length + MAX_PASTE_BYTES);
  expect(paste(MAX_PASTE_BYTES + 1)).toEqual(["paste-too-large", "text:x"]);
});
