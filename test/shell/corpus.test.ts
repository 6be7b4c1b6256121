import { expect, test } from "bun:test";
import { join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { failuresOf, readCases } from "../../scripts/shell-cases.ts";
import { lacks } from "../support/programs.ts";

const corpus = readCases(join(import.meta.dir, "corpus.jsonl"));
const skip = process.platform !== "linux" || lacks("git", "jq", "node", "python3", "ps", "timeout");

/** What needs real pipes: see "Windows" in docs/shell.md. */
const NEEDS_REAL_PIPES = ["redirect-03", "redirect-08", "redirect-10", "stream-07"];

test.skipIf(skip)("the scripts that models write give bash's output and exit code", async () => {
  expect(corpus).toHaveLength(170);
  expect(await failuresOf([binary, "shell"], corpus)).toEqual([]);
});

test.skipIf(skip)("they do so on the back end for Windows too, unless they need real pipes", async () => {
  const portable = corpus.filter(({ id }) => !NEEDS_REAL_PIPES.includes(id));
  expect(await failuresOf([binary, "shell"], portable, { BMO_SHELL_IO: "portable" })).toEqual([]);
});

test.skipIf(skip)("the corners of the language behave as they do in bash", async () => {
  expect(await failuresOf([binary, "shell"], readCases(join(import.meta.dir, "semantics.jsonl")))).toEqual([]);
});
