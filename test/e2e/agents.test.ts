import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { connect, pick } from "../support/acp.ts";
import { bash, call, DONE, isRunning, outcomeOf, setUp, until } from "../support/bmo.ts";
import { byTask, idsIn, meeting, NEVER, spawn, spawnAll, taskOf, WAIT } from "../support/family.ts";
import { serve } from "../support/serve.ts";
import { openTerminal } from "../support/terminal.ts";

const TOP = "the task";
const PRICED = "[providers.fake.models.model]\ninput_price = 1000\noutput_price = 1000\n";
const write = (file_path, content = "new") => call("write", { file_path, content });
const requestsOf = (user, task) => user.server.requests.filter((request) => taskOf(request) === task);
const resultsOf = (user, task = TOP) =>
  requestsOf(user, task)
    .at(-1)
    .results.map(({ text }) => text);
const toChild = (name, args) => (request) => call(name, { id: idsIn(request, "ses")[0], ...args });

test("children run at once, each with its own model, tools and session", async () => {
  const together = meeting(2);
  const script = byTask({
    [TOP]: [spawn("look", { agent: "Scout" }), spawn("make"), WAIT],
    look: [together(call("view", { file_path: "a" })), { text: "It says old." }],
    make: [together(write("b")), { text: "Made b." }],
  });
  const config = '[agents.scout]\nmodel = "fake/small"\nprompt = "Be brief."\ntools.allowed = ["view"]';
  using user = setUp(script, { config, files: { a: "old" } });
  const result = await user.run("-y");

  expect(result).toMatchObject({ code: 0, files_changed: ["b"] });
  expect(resultsOf(user).at(-1)).toMatch(
    /\(scout\) completed\.\nIt says old\.\n\n.*\(coder\) completed\.\nMade b\.\nIt changed: b/,
  );
  const [scout] = requestsOf(user, "look");
  expect(scout).toMatchObject({ model: "small", tools: ["view"], userTexts: ["look"] });
  expect(scout.system).toContain("Be brief.");
  expect(requestsOf(user, "make")[0].model).toBe("model");
  expect((await user.json("session", "list")).map(({ id }) => id)).toEqual([result.session_id]);
});

test("a child's changes, by tool and by command, are under the parent's undo", async () => {
  using user = setUp(
    byTask({ [TOP]: [write("mine"), spawn("c"), WAIT], c: [write("b"), bash("echo new > a; rm gone")] }),
    {
      files: { a: "old", gone: "here" },
    },
  );
  expect((await user.run("-y")).files_changed.toSorted()).toEqual(["a", "b", "gone", "mine"]);
  expect(await user.bmo("undo", "--yes")).toMatchObject({ code: 0 });
  expect(user.read("a")).toBe("old");
  expect(user.read("gone")).toBe("here");
  expect(existsSync(user.path("b"))).toBe(false);
  expect(existsSync(user.path("mine"))).toBe(false);
  expect((await user.bmo("undo", "--yes")).stderr).toContain("nothing to undo");
});

test("a child's changes oblige the parent's checks, and are staged with the parent's", async () => {
  const script = () => byTask({ [TOP]: [spawn("c")], c: [write("b")] });
  using obliged = setUp(script(), { config: '[[contracts]]\npaths = ["b"]\nchecks = ["test ! -e b"]' });
  expect(await obliged.run("-y")).toMatchObject({ code: 3 });

  using staged = setUp(script(), { config: '[options]\nsandbox_mode = "staged"' });
  expect(await staged.run()).toMatchObject({ code: 0 });
  expect(existsSync(staged.path("b"))).toBe(false);
  await staged.bmo("staged", "accept-all");
  expect(staged.read("b")).toBe("new");
});

test.each([
  ["plan mode", ["--mode", "plan", "-y"], "", "plan mode changes nothing"],
  ["nobody to approve", [], "", "needs approval"],
  ["denied_paths", ["-y"], '[permissions]\ndenied_paths = ["m"]', "denied_paths"],
  [
    "the parent's tool set",
    ["-y", "--agent", "lead"],
    '[agents.lead]\ntools.allowed = ["view", "spawn_agent", "wait_agent"]',
    "not among this agent's tools",
  ],
])("a child and a grandchild are refused what their parent may not do: %s", async (_, flags, config, rule) => {
  const attempts = [write("m"), bash("echo x > m")];
  using user = setUp(byTask({ [TOP]: [spawn("c"), WAIT], c: [...attempts, spawn("g"), WAIT], g: attempts }), {
    config,
  });
  const result = await user.run(...flags);

  expect(result).toMatchObject({ code: 3 });
  expect(existsSync(user.path("m"))).toBe(false);
  expect(result.denied).toEqual(Array(4).fill(expect.objectContaining({ rule: expect.stringContaining(rule) })));
  expect(resultsOf(user).at(-1)).toContain("It was refused: ");
  const { entries } = await user.json("audit", "--refused");
  expect(entries.map(({ child_id }) => child_id)).toEqual(Array(4).fill(expect.stringMatching(/^ses_/)));
});

test("depth and number are bounded", async () => {
  const script = byTask({
    [TOP]: [spawn("c"), WAIT],
    c: [spawn("g"), spawn("one too many"), call("close_agent", { id: "ses_none" }), WAIT],
    g: [
      async () => {
        await until(() => resultsOf(user, "c").length > 1);
        return spawn("deeper");
      },
    ],
  });
  using user = setUp(script, { config: "[options]\nagent_max_threads = 2" });
  await user.run();
  expect(resultsOf(user, "c").slice(1, 3)).toEqual([
    expect.stringContaining("options.agent_max_threads allows (2)"),
    expect.stringContaining("You have no sub-agent ses_none. Yours are: ses_"),
  ]);
  expect(resultsOf(user, "g")).toEqual([expect.stringContaining('There is no tool "spawn_agent"')]);
  expect(requestsOf(user, "g")[0].system).not.toContain("spawn_agent");
});

test("children's cost is the parent's, and uses up its limits", async () => {
  const busy = Array.from({ length: 30 }, (_, index) => bash(`echo ${index}`));
  const script = () => byTask({ [TOP]: [spawnAll(["a", "b", "c"]), WAIT], a: busy, b: busy, c: busy });
  using counted = setUp(script(), { config: PRICED });
  const result = await counted.run("--max-turns", "9");
  expect(result).toMatchObject({ code: 3 });
  expect(counted.server.requests).toHaveLength(9);
  const { input_tokens, cache_read_tokens, cache_write_tokens } = result.usage;
  const prompted = counted.server.requests.reduce((sum, { promptTokens }) => sum + promptTokens, 0);
  expect(input_tokens + cache_read_tokens + cache_write_tokens).toBe(prompted);
  expect((await counted.json("debugger")).run.cost_usd).toBeCloseTo(result.cost_usd);

  using capped = setUp(script(), { config: PRICED });
  expect((await capped.run("--max-cost", String(result.cost_usd))).error).toContain("--max-cost");
  expect(capped.server.requests.length).toBeLessThan(20);
});

test("a failing child, or one that cannot start, is a result and the parent goes on", async () => {
  const script = byTask({
    [TOP]: [spawn("x", { agent: "nobody" }), spawn("x", { worktree: true }), spawn("c"), WAIT],
    c: [{ status: 400, message: "The model is retired." }],
  });
  using user = setUp(script);
  expect(await user.run()).toMatchObject({ code: 0 });
  expect(resultsOf(user)).toEqual([
    expect.stringContaining('There is no agent "nobody"'),
    expect.stringContaining("needs a git repository"),
    expect.stringContaining("Started ses_"),
    expect.stringMatching(/failed\. .*The model is retired/),
  ]);
});

test("a parent that stops early is first given what its children found", async () => {
  using user = setUp(byTask({ [TOP]: [spawn("c"), DONE, { text: "It is 42." }], c: [{ text: "42" }] }));
  expect((await user.run()).text).toBe("It is 42.");
  expect(requestsOf(user, TOP).at(-1).userTexts.at(-1)).toContain("completed.\n42");
});

test("send_input steers a running child and continues an ended one, also in a later run", async () => {
  const sent = Promise.withResolvers();
  const afterSending = () => {
    sent.resolve();
    return WAIT;
  };
  const script = byTask({
    [TOP]: [
      spawn("c"),
      toChild("send_input", { message: "faster" }),
      afterSending,
      DONE,
      toChild("send_input", { message: "again" }),
      WAIT,
    ],
    c: [() => sent.promise.then(() => ({ text: "one" })), { text: "two" }, { text: "three" }],
  });
  using user = setUp(script);
  await user.run();
  expect(resultsOf(user).at(-1)).toEndWith("two");
  await user.run("-c");
  expect(resultsOf(user).at(-1)).toEndWith("three");
  expect(requestsOf(user, "c").at(-1).userTexts).toEqual(["c", "faster", "again"]);
});

test("a wait has a time limit, and close_agent ends a child with its commands", async () => {
  const running = async () => {
    await until(() => existsSync(user.path("pid")) && user.read("pid"));
    return call("wait_agent", { timeout: 0.01 });
  };
  const script = byTask({
    [TOP]: [spawn("c"), running, toChild("close_agent")],
    c: [bash("sleep 60 & echo $! > pid; wait")],
  });
  using user = setUp(script);
  expect(await user.run("-y")).toMatchObject({ code: 0 });
  expect(resultsOf(user).slice(1)).toEqual([
    expect.stringContaining("still running"),
    expect.stringContaining("interrupted"),
  ]);
  expect(isRunning(Number(user.read("pid")))).toBe(false);
});

test("interrupting the parent ends its family, which the debugger and the cue ledger show", async () => {
  using user = setUp(byTask({ go: [spawn("c"), WAIT], c: [spawn("g", { agent: "task" }), WAIT], g: [NEVER] }));
  const child = user.start(["run", "go"]);
  await until(() => requestsOf(user, "g").length > 0);
  expect((await user.bmo("session", "cues")).stdout).toMatch(/Sub-agent ses_\w+ \(coder\) is working on: c/);
  child.kill("SIGINT");
  expect(await outcomeOf(child)).toMatchObject({ code: 130 });

  const { children, session_id } = await user.json("debugger");
  expect(children).toMatchObject([
    { depth: 1, parent_id: session_id, task: "c", status: "interrupted" },
    { depth: 2, parent_id: children[0].session_id, agent: "task", status: "interrupted" },
  ]);
  expect((await user.bmo("debugger", children[1].run_id)).stdout).toContain(`A sub-agent of ${children[0].session_id}`);

  await user.bmo("session", "delete", session_id, "--yes");
  expect((await user.bmo("debugger", children[1].run_id)).stderr).toContain("There is no run");
});

test("after a crash, what a child's command had done is undone with the parent's prompt", async () => {
  using user = setUp(byTask({ go: [spawn("c"), WAIT], c: [write("b"), bash("echo new > a; sleep 60")] }), {
    files: { a: "old" },
  });
  const child = user.start(["run", "go", "-y"]);
  await until(() => user.read("a") === "new\n");
  child.kill("SIGKILL");
  await child.exited;
  await user.bmo("undo", "--yes");
  expect(user.read("a")).toBe("old");
  expect(existsSync(user.path("b"))).toBe(false);
});

test("in the REPL a child's questions reach the user, and one answer settles its siblings'", async () => {
  const together = meeting(2);
  const script = byTask({
    go: [spawnAll(["one", "two"]), WAIT, spawn("three"), WAIT, { text: "All done." }],
    one: [together(write("a"))],
    two: [together(write("b"))],
    three: [call("ask_question", { question: "Which colour?" })],
  });
  using user = setUp(script);
  using terminal = openTerminal(user);
  await terminal.send("go");
  await terminal.see("write, by sub-agent ses_");
  await terminal.answer("e");
  await terminal.see('(coder, on "three"): Which colour?');
  await terminal.see("Answer:");
  terminal.type("teal\r");
  await terminal.see("All done.");
  expect(user.read("a")).toBe("new");
  expect(user.read("b")).toBe("new");
  expect(resultsOf(user, "three")).toEqual(["The user answered: teal"]);
  await terminal.send("/agents");
  await terminal.shows(/Sub-agents of this session:(\n.*coder +completed.*){3}/);
});

test("over HTTP a child's question is answered like any other, and goes when the child is closed", async () => {
  const asked = Promise.withResolvers();
  const script = byTask({
    go: [spawn("c"), (request) => asked.promise.then(() => toChild("close_agent")(request)), NEVER],
    c: [write("a"), write("b")],
  });
  using user = setUp(script);
  await using server = await serve(user);
  const session = await server.create();
  const events = await server.follow(session);
  await server.say(session, "go");
  const { id } = await events.see("question.asked");
  expect((await server.get("/v1/questions")).body).toMatchObject([
    { id, session_id: session, asker: expect.stringMatching(/^sub-agent/) },
  ]);
  await server.post(`/v1/questions/${id}/resolve`, { choice: "once" });
  await events.see("question.asked", 2);
  asked.resolve();
  await events.see("child.ended");
  expect((await server.get("/v1/questions")).body).toEqual([]);
  expect(user.read("a")).toBe("new");
  expect(existsSync(user.path("b"))).toBe(false);
});

test("over ACP a child's approval has a card of its own", async () => {
  using user = setUp(byTask({ go: [spawn("c"), WAIT], c: [write("a")] }));
  await using editor = await connect(user, { methods: { "session/request_permission": pick("once") } });
  await editor.prompt("go");
  const [{ toolCall }] = editor.paramsOf("session/request_permission");
  const about = (kind) => editor.updates(kind).filter(({ toolCallId }) => toolCallId === toolCall.toolCallId);
  expect([...about("tool_call"), ...about("tool_call_update")].map(({ status }) => status)).toEqual([
    "pending",
    "completed",
  ]);
  expect(user.read("a")).toBe("new");
});
