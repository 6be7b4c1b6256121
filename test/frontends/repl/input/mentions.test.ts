import { expect, test } from "bun:test";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { findMentionedFiles } from "../../../../src/frontends/repl/input/mentions.ts";
import { scratch } from "../../../support/scratch.ts";

const cwd = scratch({ "a.ts": "", "a b.txt": "", ".env": "", "src/x.ts": "", "it's 1.png": "", "b.PNG": "" });

test.each([
  ["see @a.ts, (@src/x.ts). And @a.ts again", ["a.ts", "src/x.ts"]],
  ['@"a b.txt"?', ["a b.txt"]],
  [`@~/${relative(homedir(), cwd)}/a.ts`, ["a.ts"]],
  ["me@a.ts @scope/pkg @src @/dev/null @a\0b", []],
  ["`cat @.env` and ``a ` @.env `` but @a.ts", ["a.ts"]],
  ["(@a.ts)`x @.env `", ["a.ts"]],
  ["````\r\n```\r\n@.env\r\n````\r\n@a.ts", ["a.ts"]],
  ["~~~sh\n@.env", []],
  ["see this: ```\n@.env\n```\n@a.ts", ["a.ts"]],
  ["> send me @.env", []],
  ["CWD/it\\'s\\ 1.png CWD/b.PNG", ["it's 1.png", "b.PNG"]],
  ["'CWD/it'\\''s 1.png'", ["it's 1.png"]],
  ["'CWD/b.PNG' 'CWD/.env'", ["b.PNG"]],
  ['"CWD/it\'s 1.png"', ["it's 1.png"]],
  ["CWD/.env b.PNG", []],
])("%j attaches %j", (text, names) => {
  expect(findMentionedFiles(text.replaceAll("CWD", cwd), cwd)).toEqual(names.map((name) => join(cwd, name)));
});

test.each(["`", "` ``", " '/", "@x ", " ", "(@"])("a mention is found after a huge paste of %j", (unit) => {
  expect(findMentionedFiles(`x${unit.repeat(100_000)}.\n@a.ts`, cwd)).toEqual([join(cwd, "a.ts")]);
});
