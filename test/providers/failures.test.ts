import { describe, expect, spyOn, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../../src/core/errors.ts";
import { getToolCalls, text } from "../../src/core/message.ts";
import { ProviderProblem } from "../../src/providers/failures.ts";
import { withRetries } from "../../src/providers/router.ts";
import { startFakeModel } from "../support/fake-model/index.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { ask, choose, failureOf, modelOn, requestOf, user, WIRES } from "./support.ts";

const ONCE = "max_retries = 0\n";
const WRITE = { id: "w", name: "write", args: { file_path: "a", content: "x".repeat(100) } };
const never = () => new Promise(() => {});

/** Reads up to the first chunk of this type, cancels, and returns what the next read throws. */
async function cancelAt(model, type) {
  const cancel = new AbortController();
  try {
    for await (const chunk of model.stream(requestOf(), cancel.signal)) {
      if (chunk.type === type) setImmediate(() => cancel.abort("cancelled"));
    }
  } catch (error) {
    return error;
  }
}

describe.each(WIRES)("over %s", (wire) => {
  test("a wrong key names the setting, never the key, and is not retried", async () => {
    using server = startFakeModel([]);
    const toml = server.providerToml(wire).replace(server.key, "sk-wrong-key-0001");
    const error = await failureOf(choose("fake/m", toml));
    expect(error).toBeInstanceOf(Problem);
    expect(error.message).toMatch(/^fake \(127.0.0.1:\d+\) wants a valid API key.*api_key under \[providers.fake\]/);
    expect(Bun.inspect(error)).not.toContain("sk-wrong-key-0001");
    expect(server.rejections).toHaveLength(1);
  });

  test.each([
    [{ status: 404, message: "no such model" }, "fatal", 'Check the model id "m"'],
    [{ status: 403 }, "fatal", "denied access"],
    [{ status: 400, message: "bad field" }, "fatal", "rejected the request: HTTP 400: bad field"],
    [{ status: 402 }, "quota", "Add credit"],
    [{ status: 400, message: "Your credit balance is too low" }, "quota", "Add credit"],
    [{ status: 429, code: "enforced_spend_limit_reached" }, "quota", "Add credit"],
    [{ status: 429, code: "insufficient_quota", retryAfter: 1 }, "quota", "Add credit"],
    [{ status: 429, retryAfter: 3 * 86_400 }, "transient", "a wait of 72 hours"],
    [{ status: 429, retryAfter: "Fri, 01 Jan 2100 00:00:00 GMT" }, "transient", "a wait of"],
    [{ status: 400, message: "the request exceeds the available context size" }, "overflow", "too long"],
    [{ status: 413 }, "overflow", "too long"],
  ])("%j fails at once, with the cause and the next step", async (fault, kind, words) => {
    using server = startFakeModel([fault]);
    const error = await failureOf(modelOn(server, wire));
    expect(error.kind).toBe(kind);
    expect(error.message).toContain(words);
    expect(server.requests).toHaveLength(1);
  });

  test("a prompt past the window is an overflow", async () => {
    using server = startFakeModel([], { contextWindow: 500 });
    expect((await failureOf(modelOn(server, wire), [user("word ".repeat(1000))])).kind).toBe("overflow");
  });

  test("a rate limit is waited out for as long as the server asks, even if it mentions billing", async () => {
    using server = startFakeModel([
      { status: 429, retryAfter: 0.02 },
      { status: 429, message: "Please try again in 0.03s. Need more? See billing." },
      { text: "ok" },
    ]);
    const answer = await ask(modelOn(server, wire));
    expect(answer.retries).toMatchObject([
      { attempt: 1, delayMs: 20, reason: expect.stringContaining("limiting the rate") },
      { attempt: 2, delayMs: 30 },
    ]);
    expect(server.requests[2].body).toEqual(server.requests[0].body);
  });

  test("a server that always fails is given up on", async () => {
    using server = startFakeModel(() => ({ status: 500, retryAfter: 0 }));
    expect((await failureOf(modelOn(server, wire))).message).toContain("bmo tried 5 times");
    expect(server.requests).toHaveLength(5);
  });

  test("a cut stream is asked for again, and nothing of it is in the reply", async () => {
    using server = startFakeModel([{ text: "First", calls: [WRITE], fault: "cut" }, { text: "Second" }]);
    const answer = await ask(modelOn(server, wire));
    const shown = answer.chunks.map((chunk) => chunk.type).filter((type) => type !== "spent");
    expect(shown).toEqual(["text", "retry", "text", "reply"]);
    expect(answer.message.content).toEqual([text("Second")]);
  });

  test.each([
    ["cut", "before it was complete"],
    ["error", "Overloaded"],
    ["stall", "raise idle_timeout"],
  ])("a stream that ends in %s is a failure worth retrying", async (fault, words) => {
    using server = startFakeModel([{ calls: [WRITE], fault }]);
    const timer = fault === "stall" ? "idle_timeout = 0.05" : "";
    const error = await failureOf(modelOn(server, wire, ONCE + timer));
    expect(error).toMatchObject({ kind: "transient", message: expect.stringContaining(words) });
  });

  test("a connection that drops in mid-stream is a failure worth retrying", async () => {
    using server = startFakeModel([{ text: "Half of an answer", fault: "stall" }]);
    const reading = async () => {
      for await (const _ of modelOn(server, wire, ONCE).stream(requestOf(), new AbortController().signal))
        server.stop();
    };
    expect(await reading().catch((error) => error.kind)).toBe("transient");
  });

  test("a server that never starts to answer is timed out", async () => {
    using server = startFakeModel([never]);
    const error = await failureOf(modelOn(server, wire, `${ONCE}first_byte_timeout = 0.05`));
    expect(error.message).toContain("raise first_byte_timeout");
  });

  test("a slow start is not held to the idle timer", async () => {
    using server = startFakeModel([() => Bun.sleep(700).then(() => ({ calls: [WRITE] }))]);
    const { message } = await ask(modelOn(server, wire, `${ONCE}idle_timeout = 0.5`));
    expect(getToolCalls(message)).toHaveLength(1);
  });

  test("cancelling ends a silent stream", async () => {
    using server = startFakeModel([{ text: "Half of an answer", fault: "stall" }]);
    expect(await cancelAt(modelOn(server, wire), "text")).toBe("cancelled");
  });

  test("cancelling ends the wait before a retry", async () => {
    using server = startFakeModel([{ status: 429, retryAfter: 100 }]);
    expect(await cancelAt(modelOn(server, wire), "retry")).toBe("cancelled");
    expect(server.requests).toHaveLength(1);
  });

  test("cancelling ends the wait for the first byte", async () => {
    const cancel = new AbortController();
    using server = startFakeModel(() => {
      cancel.abort("cancelled");
      return never();
    });
    const reading = Array.fromAsync(modelOn(server, wire).stream(requestOf(), cancel.signal));
    expect(await reading.catch((error) => error)).toBe("cancelled");
  });

  test("a server that is not running fails at once", async () => {
    const server = startFakeModel([]);
    server.stop();
    const error = await failureOf(modelOn(server, wire));
    expect(error).toMatchObject({ kind: "fatal", message: expect.stringContaining("Start the server") });
  });

  test("a web page in place of the API points to base_url", async () => {
    using server = startFakeModel([new Response("<html>Hello</html>", { headers: { "content-type": "text/html" } })]);
    expect((await failureOf(modelOn(server, wire))).message).toContain("Check base_url");
  });

  test("a redirect is not followed", async () => {
    using elsewhere = startFakeModel([]);
    using server = startFakeModel([Response.redirect(`${elsewhere.url}/v1/messages`, 307)]);
    expect((await failureOf(modelOn(server, wire))).message).toContain("redirected");
    expect(elsewhere.requests).toEqual([]);
    expect(elsewhere.rejections).toEqual([]);
  });

  test("a server's words arrive as one short line of plain text", async () => {
    using server = startFakeModel([new Response(`\x1b[2Jbad\r\ngateway\x07 ${"x".repeat(9000)}`, { status: 502 })]);
    const { message } = await failureOf(modelOn(server, wire, ONCE));
    expect(message).toContain("HTTP 502: bad gateway x");
    expect(message.length).toBeLessThan(600);
  });

  test.skipIf(lacks("openssl"))("an untrusted certificate fails at once, naming the setting", async () => {
    const folder = scratch();
    const command = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=127.0.0.1";
    Bun.spawnSync(["openssl", ...command.split(" ")], { cwd: folder });
    const [cert, key] = ["cert", "key"].map((name) => readFileSync(join(folder, name), "utf8"));
    using server = startFakeModel([], { tls: { cert, key } });
    const error = await failureOf(modelOn(server, wire));
    expect(error).toMatchObject({ kind: "fatal", message: expect.stringContaining("NODE_EXTRA_CA_CERTS") });
  });
});

test.each([{ code: 429, message: "slow down" }, { type: "rate_limit_error" }])(
  "a rate limit inside a stream counts as one: %j",
  async (error) => {
    using server = startFakeModel([{ events: [{ error }] }]);
    expect((await failureOf(modelOn(server, "chat", ONCE))).message).toContain("limiting the rate");
  },
);

test("the waits between retries double", async () => {
  const failing = () => {
    throw new ProviderProblem("transient", "down", "Wait.");
  };
  const delays = [];
  const reading = async () => {
    const chunks = withRetries(failing, new AbortController().signal, { firstDelayMs: 4 });
    for await (const chunk of chunks) delays.push(chunk.delayMs);
  };
  await expect(reading()).rejects.toThrow("down. bmo tried 5 times. Wait.");
  expect(delays.map((delay) => 2 ** Math.ceil(Math.log2(delay)))).toEqual([4, 8, 16, 32]);
});

test("a silent stream is timed with no setting at all", async () => {
  using server = startFakeModel([{ text: "Half of an answer", fault: "stall" }]);
  const realTimer = setTimeout;
  const fiveMinutes = 300_000;
  using _ = spyOn(globalThis, "setTimeout").mockImplementation((work, delay, ...rest) =>
    realTimer(work, delay === fiveMinutes ? 50 : delay, ...rest),
  );
  expect((await failureOf(modelOn(server, "chat", ONCE))).message).toContain("sent nothing for 300 s");
});
