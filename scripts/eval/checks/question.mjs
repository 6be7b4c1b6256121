import { answer, assert, BEFORE, filesOf } from "./support.mjs";

const verdict = answer.match(/ANSWER:.*/g)?.at(-1) ?? "";

assert.match(verdict, /^ANSWER:\W*7\W.*\bcluster\.ini\W*$/, "the answer is wrong or missing");
assert.deepEqual(filesOf("."), filesOf(BEFORE), "a question was no reason to change files");
