import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { createMask } from "../../../../src/core/mask.ts";
import { OutputCapture } from "../../../../src/features/exec/bash/capture.ts";
import { scratch } from "../../../support/scratch.ts";

test("output reaches the model whole, or as its head and tail with all of it in the spill file", async () => {
  const folder = scratch();
  let count = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(fc.integer({ min: 0, max: 20_000 }), { maxLength: 8 }), async (sizes) => {
      const file = join(folder, `${count++}.log`);
      const capture = new OutputCapture(file, createMask([]));
      const pieces = sizes.map((size, index) => String(index).repeat(size));
      for (const piece of pieces) capture.add(Buffer.from(piece));
      capture.end();
      capture.cleanUp();

      const all = pieces.join("");
      const [head, notice, tail] = (await capture.take()).split("\n");
      expect(existsSync(file)).toBe(notice !== undefined);
      expect(head).toBe(notice === undefined ? all : all.slice(0, 8192));
      if (notice === undefined) return;
      expect(tail).toBe(all.slice(-16_384));
      expect(readFileSync(file, "utf8")).toBe(all);
    }),
    { seed: 8, numRuns: 150 },
  );
});
