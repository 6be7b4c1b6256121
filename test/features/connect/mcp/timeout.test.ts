import { afterEach, expect, jest, test } from "bun:test";
import * as v from "valibot";
import { createMask } from "../../../../src/core/mask.ts";
import { Vault } from "../../../../src/features/connect/mcp/oauth/vault.ts";
import { McpServer } from "../../../../src/features/connect/mcp/server.ts";
import { McpSettings } from "../../../../src/features/connect/mcp/settings.ts";
import { serveEverything } from "../../../support/mcp-servers/index.ts";
import { serveModern } from "../../../support/mcp-servers/modern.ts";
import { scratch } from "../../../support/scratch.ts";

afterEach(() => jest.useRealTimers());

test.each([
  ["1.x", () => serveEverything("streamableHttp"), "get-sum"],
  ["2.x", serveModern, "add"],
])("a timeout of 120 s outlasts the %s SDK's own of 60 s", async (_, serve, name) => {
  await using web = await serve();
  const mask = createMask([]);
  const settings = v.parse(McpSettings, { url: String(web.url), timeout: 120 });
  const vault = new Vault(scratch(), "s", mask);
  const server = new McpServer({
    id: "s",
    slug: "s",
    allSlugs: ["s"],
    settings,
    cwd: ".",
    env: {},
    vault,
    mask,
    disabledTools: [],
  });
  const { signal } = new AbortController();

  /** The clock moves on before the event loop turns, and so before the answer can arrive. */
  async function answerAfter(seconds) {
    jest.useFakeTimers();
    const answer = server.request({ method: "tools/call", params: { name, arguments: { a: 20, b: 22 } } }, { signal });
    await new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
    jest.advanceTimersByTime(seconds * 1000);
    jest.useRealTimers();
    return answer.then(({ content }) => content[0].text, String);
  }

  await server.ensureReady(signal);
  const inTime = await answerAfter(70);
  const tooLate = await answerAfter(121);
  await server.close();
  expect(inTime).toContain("42");
  expect(tooLate).toContain("no answer in 120 s");
});
