import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { binary } from "../../scripts/binary.ts";
import { observe } from "../../scripts/shell-cases.ts";
import { script } from "./generated-scripts.ts";

const version = Bun.which("bash") && Bun.spawnSync(["bash", "-c", "echo $BASH_VERSION"]).stdout.toString();

describe.skipIf(!process.env.CI && !version?.startsWith("5.2"))("beside GNU bash 5.2", () => {
  test("generated scripts give the same output and exit code", async () => {
    const agrees = fc.asyncProperty(script, async (text) => {
      const [expected, observed] = await Promise.all([observe(["bash"], text), observe([binary, "shell"], text)]);
      expect(observed.stdout).toEqual(expected.stdout);
      expect(observed.exit).toBe(expected.exit);
    });
    await fc.assert(agrees, { seed: 1, numRuns: 150 });
  });
});
