import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { binary } from "../../scripts/binary.ts";
import { bash, call, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { logged } from "../support/events.ts";
import { writeTree } from "../support/scratch.ts";

const PROJECT = {
  "sum.sh": "sum() { echo $(($1 - $2)); }\n",
  "check.sh": '. ./sum.sh\n[ "$(sum 2 3)" = 5 ] && echo PASS || { echo FAIL; exit 1; }\n',
};

const FIX = [
  {
    thinking: "Look first.",
    text: "Looking.",
    calls: [
      { name: "search", args: { pattern: "sum\\(" } },
      { name: "view", args: { file_path: "sum.sh" } },
    ],
  },
  bash(". ./check.sh"),
  {
    thinking: "A sign is wrong.",
    ...call("edit", { file_path: "sum.sh", old_string: "$1 - $2", new_string: "$1 + $2" }),
  },
  bash(". ./check.sh"),
  { text: "Fixed the sign." },
];

function expectEachToExtendTheLast(requests) {
  for (const [index, { body }] of requests.slice(1).entries()) {
    const { messages: earlier, ...earlierRest } = requests[index].body;
    const { messages, ...rest } = body;
    expect(JSON.stringify(rest)).toBe(JSON.stringify(earlierRest));
    expect(JSON.stringify(messages.slice(0, earlier.length))).toBe(JSON.stringify(earlier));
    expect(messages.length).toBeGreaterThan(earlier.length);
  }
}

describe.each(["messages", "chat"])("over the %s wire", (wire) => {
  test("bmo searches, views, edits and tests a project, and prints the answer alone", async () => {
    using user = setUp(FIX, { wire, files: PROJECT });
    const { code, stdout, stderr } = await user.bmo("run", "-y", "fix the sum");

    expect({ code, stdout }).toEqual({ code: 0, stdout: "Fixed the sign.\n" });
    expect(stderr).toContain("• edit sum.sh");
    expect(user.results()).toEqual([
      "sum.sh:1:sum() { echo $(($1 - $2)); }",
      "1|sum() { echo $(($1 - $2)); }",
      "FAIL\n[Exit code 1.]",
      "Changed sum.sh (+1 -1).",
      "PASS\n[Exit code 0.]",
    ]);
    expect(user.server.requests.at(-1).reasoning).toEqual(["Look first.", "A sign is wrong."]);
    expect(readdirSync(user.cwd).sort()).toEqual(["check.sh", "sum.sh"]);
  });

  test("each request extends the previous one exactly, across processes, modes and changed instructions", async () => {
    using user = setUp([...FIX, DONE, DONE], { wire, files: { ...PROJECT, "AGENTS.md": "First rule." } });
    const first = await user.run("-y");
    user.write({ "AGENTS.md": "Second rule." });
    await user.run("-c", "--mode", "plan");
    const last = await user.run("--session", first.session_id);

    expect(last).toMatchObject({ code: 0, session_id: first.session_id });
    expect(last.usage.cache_read_tokens).toBeGreaterThan(0);
    expect(user.server.requests).toHaveLength(7);
    expectEachToExtendTheLast(user.server.requests);
    expect(user.server.requests.at(-1).userTexts.join()).toMatch(/Mode: plan.*Second rule.*Mode: code/s);
  });

  test("a wrong key fails at once, and is not printed", async () => {
    using user = setUp([DONE], { wire });
    const config = join(user.home, ".config/bmo/bmo.toml");
    await Bun.write(config, readFileSync(config, "utf8").replace(user.server.key, "sk-wrong-0123456789"));
    const result = await user.run();
    expect(result).toMatchObject({ code: 1, status: "failed", error: expect.stringMatching(/key/) });
    expect(result.stderr).toContain(result.error);
    expect(result.stderr).not.toContain("sk-wrong");
    expect(user.server.rejections).toHaveLength(1);
  });

  test("a server that keeps failing is retried visibly, and then the run fails", async () => {
    using user = setUp(() => ({ status: 500, retryAfter: 0 }), { wire, config: "max_retries = 2" });
    const result = await user.run();
    expect(result).toMatchObject({ code: 1, status: "failed" });
    expect(result.stderr.match(/^.*500.*$/gm).filter((line) => !line.startsWith("error:"))).toHaveLength(2);
  });

  test("a call that the output limit cuts off never runs, and the model is told", async () => {
    const cut = { ...call("write", { file_path: "a", content: "x".repeat(200) }), fault: "length" };
    using user = setUp([cut, DONE], { wire });
    expect(await user.run("-y")).toMatchObject({ code: 0, files_changed: [] });
    expect(user.server.requests[1].userTexts.at(-1)).toContain("output limit");
  });
});

test("the JSON result has exactly the documented fields", async () => {
  const prices = "[providers.fake.models.model]\ninput_price = 1\noutput_price = 2";
  using user = setUp([call("write", { file_path: "a", content: "x" }), bash("echo y > b"), DONE], { config: prices });
  const { stdout } = await user.bmo("run", "--format=json", "--auto-approve", "007");
  const count = expect.any(Number);
  expect(JSON.parse(stdout)).toEqual({
    session_id: expect.stringMatching(/^ses_/),
    run_id: expect.stringMatching(/^run_/),
    status: "completed",
    text: "Done.",
    files_changed: ["a", "b"],
    denied: [],
    usage: { input_tokens: count, output_tokens: count, cache_read_tokens: count, cache_write_tokens: count },
    cost_usd: count,
    error: null,
  });
  expect(user.server.requests[0].userTexts).toEqual(["007"]);
});

test("stream-json prints one event a line, and the result last", async () => {
  using user = setUp([call("view", { file_path: "." }), DONE]);
  const { stdout } = await user.bmo("run", "look", "--format", "stream-json");
  const events = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const stored = events.filter((event) => event.seq);
  expect(stored.map((event) => event.seq)).toEqual(stored.map((_, index) => index + 1));
  expect(events.map((event) => event.type)).toEqual(
    expect.arrayContaining(["call.finished", "delta.text", "run.ended"]),
  );
  expect(events.at(-1)).toMatchObject({ type: "result", status: "completed", text: "Done.", cost_usd: null });
});

test.each([
  ["model", "edit"],
  ["gpt-6.2-sol", "apply_patch"],
])("%s is given %s, within 1,500 tokens of prompt and tools with every planned tool indexed", async (model, editor) => {
  const planned = `ask_question, web_fetch, web_search, agentic_fetch, sourcegraph, lsp_diagnostics,
    lsp_definition, lsp_references, lsp_symbols, lsp_rename, lsp_restart, semantic_search, memory_save, memory_search,
    memory_delete, spawn_agent, wait_agent, send_input, close_agent, set_plan_artifact, invoke_a2a`;
  using user = setUp([DONE], { wire: "chat" });
  await user.run("--model", `fake/${model}`);
  const [{ system, body, tools }] = user.server.requests;
  expect(tools.toSorted()).toEqual(["view", "search", editor, "write", "bash", "tool_help", "tool_call"].sort());
  expect(countTokens(system + planned + JSON.stringify(body.tools))).toBeLessThanOrEqual(1500);
});

describe("limits", () => {
  const endless = () => call("view", { file_path: "." });

  test("--max-turns counts model requests", async () => {
    using user = setUp(endless);
    expect(await user.run("--max-turns", "3")).toMatchObject({ code: 3, status: "stopped" });
    expect(user.server.requests).toHaveLength(3);
  });

  test("--max-cost stops the run, and is refused when the price is unknown", async () => {
    using user = setUp(endless);
    expect(await user.run("--max-cost", "1")).toMatchObject({ code: 2, error: expect.stringContaining("input_price") });
    user.configure("[providers.fake.models.model]\ninput_price = 1000\noutput_price = 1000");
    expect(await user.run("--max-cost", "0.01")).toMatchObject({
      code: 3,
      error: expect.stringContaining("--max-cost"),
    });
    expect(user.server.requests).toHaveLength(1);
  });

  test("an answer that is cut off is continued, a bounded number of times", async () => {
    using user = setUp(() => ({ text: "and so on ", fault: "length" }));
    expect(await user.run()).toMatchObject({ code: 3, status: "stopped" });
    expect(user.server.requests).toHaveLength(4);
  });
});

describe("bad usage exits 2 before any request", () => {
  test.each([
    [["run"], "There is no task"],
    [["run", "x", "--modle", "a/b"], "Did you mean --model?"],
    [["run", "x", "--model"], "value is missing"],
    [["run", "x", "--model", "nobody/x"], "no known provider"],
    [["run", "x", "--max-turns", "many"], "--max-turns must be"],
    [["run", "x", "--mode", "yolo"], "--mode must be one of code, plan, chat"],
    [["run", "x", "--format", "xml"], "--format must be one of"],
    [["run", "x", "--agent", "nobody"], "coder, task"],
    [["run", "x", "--sandbox", "moon"], "backend must be one of"],
    [["run", "x", "--cwd", "nowhere"], "nowhere is not a folder"],
    [["run", "x", "--attach", "nothing.txt"], "nothing.txt does not exist"],
    [["run", "x", "-c"], "There is no session in"],
    [["run", "x", "--session", "ses_0"], "There is no session ses_0"],
    [["config"], "bmo config show"],
    [["frobnicate", "now"], 'no command "frobnicate"'],
  ])("bmo %j", async (args, message) => {
    using user = setUp([DONE]);
    expect(await user.bmo(...args)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
    expect(user.server.requests).toEqual([]);
  });

  test("with no provider ready, bmo says what to set", async () => {
    using user = setUp();
    writeTree(user.home, { ".config/bmo/bmo.toml": "" });
    expect(await user.run()).toMatchObject({
      code: 2,
      status: "failed",
      error: expect.stringContaining("ANTHROPIC_API_KEY"),
    });
    writeTree(user.home, { ".config/bmo/bmo.toml": 'providers.groq.api_key = "${MY_KEY}"' });
    expect((await user.run()).error).toContain("${MY_KEY}, which is not set");
  });
});

describe("stdin", () => {
  const piped = (user, script) =>
    Bun.spawn(["sh", "-c", script, binary], {
      cwd: user.cwd,
      env: user.env,
      stdin: "ignore",
      stdout: "pipe",
      stderr: "pipe",
    });

  test("piped input is added to the task, and - makes it the task", async () => {
    using user = setUp([DONE, DONE, DONE]);
    await piped(user, 'echo diff | "$0" run review; echo whole | "$0" run -y -; echo no | "$0" run --no-stdin alone')
      .exited;
    const tasks = user.server.requests.map((request) => request.userTexts[0]);
    expect(tasks).toEqual(["review\n\n<stdin>\ndiff\n\n</stdin>", "whole\n", "alone"]);
  });

  test("in a legacy encoding is not misread in silence", async () => {
    using user = setUp([DONE]);
    await piped(user, String.raw`printf 'caf\351' | "$0" run - 2> notice`).exited;
    expect(user.read("notice")).toContain("stdin is not UTF-8");
  });

  test("a slow producer is waited for, with a notice", async () => {
    using user = setUp([DONE]);
    const producer = "until grep -qs waiting notice; do sleep 0.05; done; echo late";
    expect(await piped(user, `(${producer}) | "$0" run review 2>notice`).exited).toBe(0);
    expect(user.read("notice")).toContain("--no-stdin");
    expect(user.server.requests[0].userTexts[0]).toContain("late");
  });

  test("a silent socket from a parent program is not waited for, with a notice", async () => {
    using user = setUp([DONE]);
    const outcome = await outcomeOf(user.start(["run", "hi"], "pipe"));
    expect(outcome).toEqual({ code: 0, stdout: "Done.\n", stderr: expect.stringContaining("silent socket") });
  });

  test.each([
    ["closes", true],
    ["stays open", false],
  ])("what a silent socket brings later joins the run, when it then %s", async (_, closes) => {
    const held = Promise.withResolvers();
    using user = setUp([() => held.promise, DONE]);
    const child = user.start(["run", "hi"], "pipe");
    await until(() => user.server.requests.length === 1);
    child.stdin.write("!the diff");
    await (closes ? child.stdin.end() : child.stdin.flush());
    await until(() => logged(user, "prompt.queued").length > 0);
    held.resolve(DONE);
    expect(await outcomeOf(child)).toMatchObject({ code: 0, stderr: expect.not.stringContaining("without reading") });
    expect(user.server.requests[1].userTexts).toEqual(["hi", "<stdin>\n!the diff\n</stdin>"]);
  });

  test("late input that the run ends without reading is reported", async () => {
    const held = Promise.withResolvers();
    using user = setUp([() => held.promise]);
    const child = user.start(["run", "hi", "--max-turns", "1"], "pipe");
    await until(() => user.server.requests.length === 1);
    child.stdin.write("late");
    await child.stdin.end();
    await until(() => logged(user, "prompt.queued").length > 0);
    held.resolve(DONE);
    expect(await outcomeOf(child)).toMatchObject({ code: 3, stderr: expect.stringContaining("without reading") });
  });

  test("endless or binary input is refused", async () => {
    using user = setUp([DONE]);
    expect(await outcomeOf(piped(user, 'yes | "$0" run x'))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("4 MiB"),
    });
    expect(await outcomeOf(piped(user, `printf 'a\\000' | "$0" run x`))).toMatchObject({ code: 2 });
    expect(user.server.requests).toEqual([]);
  });
});

describe("sessions", () => {
  test("an interrupt exits 130, and the session goes on", async () => {
    using user = setUp([bash("echo begun; touch begun; sleep 600"), DONE]);
    const child = user.start(["run", "wait", "-y", "--format", "json"]);
    await until(() => existsSync(user.path("begun")));
    child.kill("SIGINT");
    const { code, stdout } = await outcomeOf(child);
    expect(code).toBe(130);
    expect(JSON.parse(stdout).status).toBe("interrupted");
    expect((await user.run("-c")).code).toBe(0);
    expect(user.results()).toEqual(["begun\n[The user interrupted it.]\n[Created begun.]"]);
  });

  test("after kill -9, finished results are kept and the open call is not run again", async () => {
    const commands = ["echo first", "echo once | tee -a count; sleep 600", "touch never"];
    using user = setUp([{ calls: commands.map((command) => ({ name: "bash", args: { command } })) }, DONE]);
    const child = user.start(["run", "go", "-y"]);
    await until(() =>
      logged(user, "command.started").some(({ path }) => existsSync(path) && readFileSync(path, "utf8") === "once\n"),
    );
    expect(await user.run("-c")).toMatchObject({ code: 1, error: expect.stringContaining("busy in another run") });
    child.kill("SIGKILL");
    await child.exited;

    expect((await user.run("-c", "-y")).code).toBe(0);
    expect(user.results()).toEqual([
      expect.stringContaining("first"),
      expect.stringMatching(/^once\n.*effects unknown/),
      expect.stringContaining("Not run"),
    ]);
    expect(user.read("count")).toBe("once\n");
    expect(existsSync(user.path("never"))).toBe(false);
  });

  test("a session keeps the model that the user named for it", async () => {
    using user = setUp([DONE, DONE, DONE]);
    await user.run("--model", "fake/named");
    await user.run("-c");
    await user.run();
    expect(user.server.requests.map((request) => request.model)).toEqual(["named", "named", "model"]);
  });

  test("ids that a provider repeats or misspells are replaced, and stay paired", async () => {
    const step = { calls: [1, 2].map(() => ({ id: "fn.view:0", name: "view", args: { file_path: "." } })) };
    using user = setUp([step, step, DONE], { wire: "chat" });
    expect((await user.run()).code).toBe(0);
    expect(new Set(user.server.requests[2].results.map((result) => result.id)).size).toBe(4);
  });

  test("eight processes that create the database at once all keep whole transcripts", async () => {
    using user = setUp((request) => (request.results.length < 20 ? call("view", { file_path: "." }) : DONE));
    const results = await Promise.all(Array.from({ length: 8 }, () => user.run()));
    expect(results.map((result) => result.code)).toEqual(Array(8).fill(0));
    expect(user.server.requests).toHaveLength(8 * 21);
  });

  test("a damaged database is explained and left as it is", async () => {
    using user = setUp([DONE]);
    const junk = "not a database ".repeat(100);
    writeTree(user.data, { "bmo.db": junk });
    expect(await user.run()).toMatchObject({ code: 1, error: expect.stringContaining("bmo.db") });
    expect(readFileSync(join(user.data, "bmo.db"), "utf8")).toBe(junk);
  });
});

test("control codes in an answer cannot reach the terminal", async () => {
  using user = setUp([{ text: "a\x1b]0;title\x07b" }]);
  expect((await user.bmo("run", "x")).stdout).toBe("a\\u001b]0;title\\u0007b\n");
});

test("the demo fixes its sample project, and says that the model is scripted", async () => {
  const demo = Bun.spawn([process.execPath, join(import.meta.dir, "../../scripts/demo.ts")], {
    stdout: "pipe",
    stderr: "pipe",
  });
  const { code, stdout } = await outcomeOf(demo);
  expect(code).toBe(0);
  expect(stdout).toMatch(/scripted.*tests pass/s);
});

describe("output", () => {
  const shell = (user, script) =>
    outcomeOf(
      Bun.spawn(["sh", "-c", script, binary], { cwd: user.cwd, env: user.env, stdio: ["ignore", "pipe", "pipe"] }),
    );

  test("all of a long answer reaches a reader that is slow to start", async () => {
    const text = "word ".repeat(60_000);
    using user = setUp([{ events: [{ choices: [{ index: 0, delta: { content: text }, finish_reason: "stop" }] }] }], {
      wire: "chat",
    });
    // The reader's pause begins with the first byte, so it finds bmo writing however long the run took.
    const { stdout } = await shell(user, '"$0" run x --format json | (dd bs=1 count=1; sleep 1; cat)');
    expect(JSON.parse(stdout).text).toBe(text);
  });

  test.skipIf(!existsSync("/dev/full"))("that cannot be written is a failure", async () => {
    using user = setUp([DONE]);
    expect(await shell(user, '"$0" run x >/dev/full')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("could not be written"),
    });
  });

  test("is JSON even when a flag is wrong", async () => {
    using user = setUp();
    expect(await user.run("--bogus")).toMatchObject({
      code: 2,
      status: "failed",
      error: expect.stringContaining("--bogus"),
    });
  });
});

test.each([[["--auto-approve=false"]], [["-y", "--no-auto-approve"]]])("%j approves nothing", async (flags) => {
  using user = setUp([bash("touch m"), DONE]);
  expect((await user.run(...flags)).code).toBe(3);
  expect(user.server.requests[0].userTexts).toEqual(["the task"]);
});
