import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { condenseOutput, dropBinaryLines } from "../../../../src/features/exec/bash/condense.ts";
import { formatJobStatus } from "../../../../src/features/exec/bash/jobs.ts";

const FRAMES = Array.from({ length: 8 }, (_, depth) => `  File "lib/pool.py", line ${depth}0, in connect_${depth}`);

test("near-identical tracebacks are shown once, with what differs between them", () => {
  const traceback = (port) => [`____ test_${port} ____`, ...FRAMES, `ConnectionError: port ${port}`];
  const ports = Array.from({ length: 12 }, (_, index) => 8000 + index);
  const later = ports
    .slice(1)
    .flatMap((port) => [
      `____ test_${port} ____`,
      `[8 lines as above, to: ${FRAMES[7].trim()}]`,
      `ConnectionError: port ${port}`,
    ]);
  expect(condenseOutput(ports.flatMap(traceback).join("\n"))).toBe([...traceback(8000), ...later].join("\n"));
});

test("a cycle of lines is counted", () => {
  const cycle = FRAMES.slice(0, 2).join("\n");
  expect(condenseOutput(`${`${cycle}\n`.repeat(500)}RecursionError`)).toBe(
    `${cycle}\n[the 2 lines above, 499 more times]\nRecursionError`,
  );
});

test("a warning that comes between other lines is counted once", () => {
  const text = Array.from({ length: 50 }, (_, index) => `ok ${index}\n${FRAMES[0]}`).join("\n");
  expect(condenseOutput(text)).toStartWith(`ok 0\n${FRAMES[0]} [and 49 more times below]\nok 1\nok 2\n`);
});

test("padding is trimmed, and a caret stays under its column", () => {
  const rows = Array.from({ length: 20 }, (_, index) => `t${index} PASSED${" ".repeat(50)}[${index}%]  `);
  const caret = `  |${" ".repeat(30)}^^^`;
  const lines = condenseOutput([`${"=".repeat(40)} start`, caret, ...rows].join("\n")).split("\n");
  expect(lines.slice(0, 3)).toEqual(["=== start", caret, "t0 PASSED  [0%]"]);
});

test("a diff within other output stays exact", () => {
  const hunk = `@@ -1,40 +1,40 @@\n${`+${FRAMES[0]}  \n`.repeat(40)}`;
  expect(condenseOutput(`${"warning, once again\n".repeat(200)}${hunk}done`)).toEndWith(`\n${hunk}done`);
});

test("output that would lose little is left as it is", () => {
  expect(condenseOutput(Array.from({ length: 500 }, (_, index) => `line ${index} `).join("\n"))).toBeUndefined();
});

test("every distinct line is still shown, in the order in which it first came", () => {
  const block = fc.tuple(
    fc.array(fc.constantFrom(...FRAMES, "", "short"), { minLength: 1, maxLength: 6 }),
    fc.integer({ min: 1, max: 30 }),
  );
  let condensedRuns = 0;
  fc.assert(
    fc.property(fc.array(block, { minLength: 1, maxLength: 12 }), (blocks) => {
      const lines = blocks.flatMap(([some, times]) => Array(times).fill(some).flat());
      const condensed = condenseOutput(lines.join("\n"));
      if (condensed === undefined) return;
      condensedRuns++;
      const shown = condensed
        .split("\n")
        .filter((line) => !line.startsWith("["))
        .map((line) => line.replace(/ \[and .*/, ""));
      expect([...new Set(shown)]).toEqual([...new Set(lines)]);
    }),
    { seed: 18, numRuns: 300 },
  );
  expect(condensedRuns).toBeGreaterThan(200);
});

test.each([
  ["names between NULs", "a/b.c␀".repeat(100)],
  ["fields between control characters", "1a2b3c4\x01a subject of some length\x01main\n".repeat(20)],
  ["text in another encoding", "name = \ufffd\ufffd\ufffd\ufffd\n".repeat(50)],
])("%s are not taken for binary data", (_, text) => {
  expect(dropBinaryLines(text)).toBeUndefined();
});

test.each([
  [0.4, "Exit code 0."],
  [12.4, "Exit code 0. It took 12 s."],
])("the status of a command that took %d s is %j", (seconds, status) => {
  expect(formatJobStatus({ output: "", exitCode: 0, isAlive: false, seconds })).toBe(status);
});
