import { expect, test } from "bun:test";
import { join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { failuresOf, readCases } from "../../scripts/shell-cases.ts";
import { lacks } from "../support/programs.ts";

const corpus = readCases(join(import.meta.dir, "corpus.jsonl"));
const skip = lacks("git", "jq", "node", "python3", "ps", "timeout");

test.skipIf(skip)("the scripts that models write give bash's output and exit code", async () => {
  expect(corpus).toHaveLength(170);
  expect(await failuresOf([binary, "shell"], corpus)).toEqual([]);
});
