import { expect, test } from "bun:test";
import { readToEnd } from "../../../src/frontends/cli/stdin.ts";

test("a pipe that stays silent is given up on, as bad usage", async () => {
  const how = { signal: new AbortController().signal };
  const reading = readToEnd(new ReadableStream(), how, { socketMs: 1, noticeMs: 1, giveUpMs: 5 });
  await expect(reading).rejects.toMatchObject({ exitCode: 2, message: expect.stringContaining("--no-stdin") });
});
