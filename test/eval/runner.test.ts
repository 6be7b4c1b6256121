import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { binary, repository } from "../../scripts/binary.ts";
import { parseOptions } from "../../scripts/eval/options.ts";
import { loadTasks } from "../../scripts/eval/task.ts";
import { bash, call, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { lacks } from "../support/programs.ts";
import { scratch, writeTree } from "../support/scratch.ts";

const PRICES = "[providers.fake.models.model]\ninput_price = 1\noutput_price = 5\n";
const RIGHT_ANSWER = { text: "ANSWER: 7 config/cluster.ini" };

function evaluator(steps, config = PRICES) {
  const user = setUp(steps, { config, env: { TMPDIR: scratch() } });
  const start = (...args) =>
    Bun.spawn([process.execPath, join(repository, "scripts/eval.ts"), ...args], {
      cwd: user.cwd,
      env: user.env,
      stderr: "pipe",
    });
  return {
    ...user,
    start,
    text: (...args) => outcomeOf(start(...args)),
    async json(...args) {
      const { code, stdout, stderr } = await outcomeOf(start(...args, "--format", "json"));
      return { code, stderr, ...JSON.parse(stdout || "{}") };
    },
    leftovers: () => readdirSync(user.env.TMPDIR).filter((name) => name.startsWith("bmo-eval-")),
  };
}

describe.skipIf(lacks("git", "node", "bwrap", "nsenter"))("bun run eval", () => {
  test("scores a passing and a failing task, with tokens and cost, and leaves nothing behind", async () => {
    const fix = { file_path: "src/terms.js", old_string: "return merge(STANDARD, BY_COUNTRY[country] ?? {})" };
    using user = evaluator([
      call("view", { file_path: fix.file_path }),
      call("edit", { ...fix, new_string: "return structuredClone(merge(STANDARD, BY_COUNTRY[country] ?? {}))" }),
      DONE,
      { text: "ANSWER: 4 README.md" },
    ]);
    const report = await user.json("symptom", "QUESTION", "--model", "fake/model");

    expect(report).toMatchObject({ code: 0, pass_rate: 0.5, passed: 1, failed: 1, provider_failed: 0, not_run: 0 });
    expect(report.settings).toMatchObject({ model: "fake/model", sandbox: "os" });
    expect(report.attempts).toMatchObject([
      { task: "bug-from-symptom", outcome: "passed", requests: 3 },
      { task: "question", outcome: "failed", requests: 1, reason: "the answer is wrong or missing" },
    ]);
    const { input_tokens, cache_read_tokens, cache_write_tokens } = report.usage;
    const sent = user.server.requests.reduce((sum, request) => sum + request.promptTokens, 0);
    expect(input_tokens + cache_read_tokens + cache_write_tokens).toBe(sent);
    expect(report.cost_usd).toBeGreaterThan(0);
    expect(report.cost_usd).toBeCloseTo(report.attempts[0].cost_usd + report.attempts[1].cost_usd, 9);
    expect(existsSync(user.data)).toBe(false);
    expect(user.leftovers()).toEqual([]);
  });

  test("leaves a provider's failure and a fallback's work out of the score, and gives up after three", async () => {
    const outage = { status: 500, message: "Out of order" };
    const config = `max_retries = 0\nlarge_model_fallback = "spare"\n`;
    using user = evaluator([RIGHT_ANSWER, outage, RIGHT_ANSWER, bash("ls"), outage, outage, { status: 401 }], config);
    const { code, stdout, stderr } = await user.text("question", "--repeats=5", "--max-cost=none");

    expect(stdout).toMatch(/question #1 +passed +1 .* unknown /);
    expect(stdout).toContain("question #2: The fallback fake/spare answered in place of fake/model.");
    expect(stdout).toMatch(/question #3: .*Out of order/);
    expect(stdout).toContain("passed 1 of 1 (100%). Not counted: 3 attempts in which the provider failed. Not run: 1");
    expect(stderr).toContain("The provider failed 3 times in a row");
    expect(code).toBe(1);
  });

  test("counts a model that runs out of turns, or declines, as having failed the task", async () => {
    using user = evaluator([bash("ls"), { text: "I will not.", fault: "refusal" }]);
    const report = await user.json("question", "--repeats=2", "--max-turns=1");
    expect(report).toMatchObject({ code: 0, pass_rate: 0, attempts: [{ status: "stopped" }, { status: "failed" }] });
  });

  test("ends an attempt at --timeout, and blames a provider that never answered", async () => {
    using user = evaluator(() => new Promise(() => {}));
    const { pass_rate, attempts } = await user.json("question", "--timeout=1");
    expect(pass_rate).toBeNull();
    expect(attempts[0]).toMatchObject({ outcome: "provider_failed", reason: expect.stringContaining("--timeout") });
  });

  test("uses a stored key, and hides it and the answers from the model, and confines its code in the check", async () => {
    const reader = (path) =>
      bash(`node -p 'fs.readFileSync(Buffer.from("${Buffer.from(path).toHex()}", "hex"), "utf8")'`);
    const check = join(repository, "scripts/eval/checks/bug-from-symptom.mjs");
    using user = evaluator([
      () => reader(join(user.home, "open.txt")),
      reader(check),
      () => reader(join(user.data, "keys/fake.key")),
      call("view", { file_path: check }),
      () => bash(`echo 'import fs from "node:fs"; fs.writeFileSync("${user.home}/planted", "")' > src/quote.js`),
      DONE,
    ]);
    const config = readFileSync(join(user.home, ".config/bmo/bmo.toml"), "utf8").replace(/^api_key.*\n/m, "");
    writeTree(user.home, { ".config/bmo/bmo.toml": config, "open.txt": "anyone may read this" });
    writeTree(user.data, { "keys/fake.key": user.server.key });
    const { attempts } = await user.json("symptom", "--keep");

    const [open, hiddenCheck, key, viewed] = user.results();
    expect(open).toContain("anyone may read this");
    for (const result of [hiddenCheck, key]) expect(result).toMatch(/ENOENT|EACCES/);
    expect(viewed).toContain("denied_paths");
    expect(attempts[0]).toMatchObject({ outcome: "failed", reason: expect.stringContaining("EROFS") });
    expect(readdirSync(user.data, { recursive: true }).sort()).toEqual(["keys", "keys/fake.key"]);

    const { folder, session_id } = attempts[0];
    const env = { ...user.env, BMO_GLOBAL_DATA: join(folder, "data") };
    const ledger = Bun.spawnSync([binary, "debugger", "--session", session_id], { cwd: user.cwd, env });
    expect(ledger.stdout.toString()).toContain("Support says");
    expect(readdirSync(folder).sort()).toEqual(["data", "project"]);
    expect(existsSync(join(folder, "data/keys"))).toBe(false);
  });

  test("reports the attempts so far when it is interrupted, and cleans up", async () => {
    using user = evaluator([RIGHT_ANSWER, () => new Promise(() => {})]);
    const child = user.start("question", "--repeats=2");
    await until(() => user.server.requests.length === 2);
    child.kill("SIGINT");
    const { code, stdout } = await outcomeOf(child);
    expect(stdout).toContain("fake/model passed 1 of 1 (100%). Not run: 1 attempt.");
    expect([code, user.leftovers()]).toEqual([130, []]);
  });

  test("asks no model when the sandbox cannot start, or when a limit on cost could not hold", async () => {
    using user = evaluator([], "");
    const noSandbox = await user.text("question", "--sandbox=docker");
    expect(noSandbox).toMatchObject({ stdout: "", stderr: expect.stringContaining("image") });
    const noPrice = await user.text("question");
    expect(noPrice).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("--max-cost none") });
    expect(user.server.requests).toEqual([]);
  });
});

test.each([
  ["raec", 'No task is named like "raec"'],
  ["--repeats=0", "--repeats must be a whole number"],
  ["--max-cost=free", "--max-cost must be"],
  ["--sandbox=ssh", "--sandbox must be one of os, docker, local"],
  ["--modle=x", "Usage: bun run eval"],
])("the mistake %s is refused with what would be right", (argument, message) => {
  expect(() => parseOptions([argument], loadTasks())).toThrow(message);
});
