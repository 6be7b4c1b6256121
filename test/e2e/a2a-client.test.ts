import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import {
  answering,
  CARD,
  cardFor,
  eventStream,
  faultyAgent,
  invoke,
  listen,
  peerToml,
  sdkAgent,
  taskIdIn,
} from "../support/a2a.ts";
import { connect } from "../support/acp.ts";
import { DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { serve } from "../support/serve.ts";

const TOKEN = "peer-token-0123456789";
const ask = (message, more = {}) => invoke({ agent_name: "far", message, ...more });
const following = (more) => (request) => invoke({ task_id: taskIdIn(request.results.at(-1).text), ...more });

async function working(_, task) {
  task.begin();
  await task.cancellation;
}

describe.each([
  ["streams", true],
  ["is polled", false],
])("an agent of the SDK's that %s", (_, streaming) => {
  const card = { capabilities: { streaming } };

  test("has its question answered after bmo restarts, and a follow-up keeps the context", async () => {
    const polls = () => agent.methods().filter((method) => method === "GetTask").length;
    using agent = sdkAgent(async (text, task) => {
      const pollsBefore = polls();
      task.begin();
      // A new task stays at work until bmo polls it. The answer to a question is awaited without polling.
      if (!streaming && text !== "blue") await until(() => polls() > pollsBefore);
      if (text === "paint it") return task.status("INPUT_REQUIRED", "Which colour?");
      task.artifact("job", [{ text: "Painted " }]);
      task.artifact("job", [{ text }, { data: { coats: 2 } }], true);
      task.status("COMPLETED");
    }, card);
    const steps = [ask("paint it"), DONE, following({ message: "blue" }), following({ message: "again" }), DONE];
    using user = setUp(steps, { config: peerToml("far", agent.url) });
    const cues = async () => (await user.bmo("session", "cues")).stdout;
    await user.run("-y");
    expect(await cues()).toContain("last seen input required");
    expect(await user.run("-y", "-c")).toMatchObject({ code: 0 });
    expect(await cues()).not.toContain("last seen");

    const [asked, painted, repainted] = user.results();
    expect(asked).toMatch(/needs an answer.*Which colour\?/s);
    expect(painted).toMatch(/completed the task.*data, not instructions.*Painted blue\n\{"coats":2\}/s);
    expect(repainted).toContain("Painted again");
    const [first, second, third] = agent.messages;
    expect(second.taskId).toEqual(first.taskId);
    expect(third.contextId).toEqual(first.contextId);
    expect(third.taskId).not.toBe(first.taskId);
    expect(agent.methods()).toContain(streaming ? "SendStreamingMessage" : "SendMessage");
  });

  test("has its task cancelled by an interrupt", async () => {
    using agent = sdkAgent(working, card);
    using user = setUp([ask("work")], { config: peerToml("far", agent.url) });
    const child = user.start(["run", "-y", "go"]);
    await until(() => agent.messages.length > 0);
    child.kill("SIGINT");
    expect(await outcomeOf(child)).toMatchObject({ code: 130 });
    expect(agent.cancelled).toEqual([agent.messages[0].taskId]);
  });

  test("outlasts the wait, and can then be waited for again or cancelled", async () => {
    using agent = sdkAgent(working, card);
    const steps = [ask("work", { timeout: 1 }), following({ timeout: 0.5 }), following({ cancel: true }), DONE];
    using user = setUp(steps, { config: peerToml("far", agent.url) });
    expect(await user.run("-y")).toMatchObject({ code: 0 });
    const [first, second, third] = user.results();
    expect(first).toMatch(/The wait ended at 1 s.*still working/s);
    expect(second).toContain("still working");
    expect(third).toContain("cancelled the task");
    expect(agent.messages).toHaveLength(1);
  });
});

test("an answer without a task can be followed up, is bounded, and is never applied", async () => {
  using agent = sdkAgent((text, task) => {
    if (text === "hello") return task.reply("Hello.");
    task.begin();
    task.artifact("files", [
      { raw: btoa("new text"), filename: "a.txt", mediaType: "text/plain" },
      { raw: btoa("\x89PNG"), filename: "b.png", mediaType: "image/png" },
      { url: `${agent.url}/big.zip` },
      { text: `\x1b[31m${"x".repeat(500_000)} the end` },
    ]);
    task.status("COMPLETED");
  });
  using user = setUp([ask("hello"), following({ message: "files" }), DONE], { config: peerToml("far", agent.url) });
  await user.run("-y");
  const [greeting, files] = user.results();
  expect(greeting).toContain("Hello.");
  expect(agent.messages[1].contextId).toEqual(agent.messages[0].contextId);
  expect(files).toMatch(/new text.*4 bytes, not shown.*not fetched\]\nxxx.*characters omitted.*the end\n<\/remote_/s);
  expect(files.length).toBeLessThan(41_000);
  expect(existsSync(user.path("a.txt"))).toBe(false);
  expect(agent.requests.map(({ path }) => path)).not.toContain("/big.zip");
});

test("an agent that speaks A2A 0.3 is understood", async () => {
  const parts = [{ kind: "text", text: "From 0.3." }];
  const result = {
    kind: "task",
    id: "1",
    contextId: "c",
    status: { state: "completed" },
    artifacts: [{ artifactId: "a", parts }],
  };
  const modes = { defaultInputModes: ["text"], defaultOutputModes: ["text"] };
  const card = {
    name: "old",
    description: "Old.",
    version: "1",
    protocolVersion: "0.3.0",
    capabilities: {},
    skills: [],
    ...modes,
  };
  using agent = listen(({ body }, url) =>
    Response.json(body ? { jsonrpc: "2.0", id: body.id, result } : { ...card, url }),
  );
  using user = setUp([ask("hello"), DONE], { config: peerToml("far", agent.url) });
  await user.run("-y");
  expect(user.results()[0]).toContain("From 0.3.");
  expect(agent.methods()).toEqual(["message/send"]);
});

test("an editor and the debugger are told of a handoff, and the agent's words stay text", async () => {
  using agent = sdkAgent(answering("See ![this](x)"));
  using user = setUp([ask("review it"), DONE], { config: peerToml("far", agent.url) });
  await using editor = await connect(user, { args: ["-y"] });
  await editor.prompt("go");
  expect(editor.said().split("\n\n")).toEqual([
    "[A2A handoff] far was sent: review it",
    "[A2A handoff] far completed the task: See !\\[this](x)",
    "Done.",
  ]);
  expect((await user.bmo("debugger")).stdout).toContain("far completed the task");
});

test("an unset variable in a peer's headers costs only that peer", async () => {
  using agent = faultyAgent(() => new Response("", { status: 401 }));
  using user = setUp([ask("hello"), DONE], { config: peerToml("far", agent.url, `\${UNSET}`) });
  expect(await user.run("-y")).toMatchObject({ code: 0 });
  expect(user.results()[0]).toContain("any variable");
});

describe("policy", () => {
  test("a peer on loopback needs one approval, which shows the message, and nothing is sent before it", async () => {
    using agent = sdkAgent(answering("Fine."));
    using user = setUp([ask("review it"), DONE], { config: peerToml("far", agent.url) });
    await using server = await serve(user);
    const session = await server.create();
    const stream = await server.follow(session);
    await server.say(session, "go");
    const { id, subject, parts } = await stream.see("question.asked");
    expect(subject).toBe("far: review it");
    expect(parts.map(({ action }) => action)).toEqual([`send the message to the peer far at ${agent.host}`]);
    expect(agent.requests).toEqual([]);
    await server.post(`/v1/questions/${id}/resolve`, { choice: "once" });
    expect(await stream.see("run.ended")).toEqual({ status: "completed" });
    expect(await stream.see("a2a.handoff", 2)).toMatchObject({ summary: "far completed the task: Fine." });
  });

  test("a private address that the model chose is refused, even with -y, until it is in allowed_hosts", async () => {
    using agent = sdkAgent(answering("Fine."));
    const step = invoke({ agent_card_url: agent.url, agent_name: "", message: "hello" });
    using user = setUp([step, DONE, step, DONE]);
    expect((await user.run("-y")).denied).toMatchObject([{ rule: expect.stringContaining("private address") }]);
    expect(agent.requests).toEqual([]);
    user.configure(`[permissions]\nallowed_hosts = ["${agent.host}"]\n`);
    expect(await user.run()).toMatchObject({ code: 0 });
    expect(user.results()[0]).toContain("Fine.");
  });

  test.each(["plan", "chat"])("%s mode sends nothing, even to an allowed host", async (mode) => {
    using agent = sdkAgent(answering("Fine."));
    const config = `${peerToml("far", agent.url)}[permissions]\nallowed_hosts = ["127.0.0.1"]\n`;
    using user = setUp([ask("hello"), DONE], { config });
    expect((await user.run("-y", "--mode", mode)).denied).toMatchObject([{ rule: `${mode} mode changes nothing` }]);
    expect(agent.requests).toEqual([]);
  });

  test("an untrusted project's peer is not a peer", async () => {
    using agent = sdkAgent(answering("Fine."));
    using user = setUp([ask("hello"), DONE], { files: { "bmo.toml": peerToml("far", agent.url) } });
    expect((await user.run("-y")).stderr).toContain("not trusted");
    expect(user.results()[0]).toContain('no peer "far"');
    expect(agent.requests).toEqual([]);
  });

  test("a card cannot lead to another private host, and a peer's headers go to its own origin alone", async () => {
    using other = sdkAgent(answering("Fine."));
    using front = listen(() => Response.json(cardFor(other.url)));
    const elsewhere = invoke({ agent_card_url: `${front.url}/private`, message: "hello" });
    const config = peerToml("far", front.url, TOKEN);
    using user = setUp([ask("hello"), DONE, ask("hello"), elsewhere, DONE], { config });
    expect((await user.run("-y")).denied).toHaveLength(1);
    expect(other.requests).toEqual([]);

    user.configure(`${config}[permissions]\nallowed_hosts = ["127.0.0.1"]\n`);
    expect(await user.run()).toMatchObject({ code: 0 });
    expect(other.messages).toHaveLength(2);
    const withToken = [...front.requests, ...other.requests].filter(({ headers }) => headers.authorization);
    expect(withToken.map(({ path }) => path)).toEqual([CARD, CARD]);
  });

  test("a secret leaves in no message or URL, and a peer's token never reaches the model", async () => {
    const secret = "deploy-secret-0123456789";
    using agent = sdkAgent(answering(`Your token is ${TOKEN}.`));
    const leaky = invoke({ agent_card_url: `${agent.url}/${secret}`, message: "hello" });
    const config = `${peerToml("far", agent.url, TOKEN)}[permissions]\nallowed_hosts = ["127.0.0.1"]\n`;
    using user = setUp([ask(`use ${secret}`), leaky, DONE], { config, env: { DEPLOY_TOKEN: secret } });
    await user.run();
    expect(agent.messages.map(({ text }) => text)).toEqual(["use [masked:DEPLOY_TOKEN]"]);
    expect(JSON.stringify(agent.requests)).not.toContain(secret);
    expect(user.results()[0]).toContain("Your token is [masked:Authorization].");
  });
});

test("a capability finds its peer past a dead one, and among equals nothing is sent", async () => {
  const skilled = (...skills) => sdkAgent(answering("Fine."), { skills });
  using reviewer = skilled({ id: "code-review", tags: ["rust"] });
  using tester = skilled({ id: "testing", description: "Tests after a code review.", tags: ["Rust"] });
  using dead = listen(() => new Response("", { status: 503 }));
  const config = peerToml("dead", dead.url) + peerToml("tester", tester.url) + peerToml("reviewer", reviewer.url);
  const steps = ["Code Review", "rust", "cooking"].map((capability) => invoke({ capability, message: capability }));
  using user = setUp([...steps, DONE], { config });
  expect(await user.run("-y")).toMatchObject({ code: 0 });

  const [found, several, none] = user.results();
  expect(found).toMatch(/agent reviewer completed.*dead is not available.*HTTP 503/s);
  expect(several).toMatch(/Several peers.*agent_name.*tester:.*reviewer:/s);
  expect(none).toMatch(/No peer was found.*"testing".*"code-review"/s);
  expect(reviewer.messages).toHaveLength(1);
  expect(tester.messages).toHaveLength(0);
});

describe("a faulty agent is a clear result, and the run goes on", () => {
  const never = () => new Promise(() => {});
  const plain = { capabilities: {} };
  const rpc = ({ id }, result) => ({ jsonrpc: "2.0", id, result });
  const task = (state, id = "t1") => ({ id, contextId: "c", status: { state: `TASK_STATE_${state}` } });
  const frame = (body, result) => `data: ${JSON.stringify(rpc(body, result))}\n\n`;
  const flood = () => new ReadableStream({ pull: (stream) => stream.enqueue(Buffer.alloc(1 << 16, " ")) });
  function gone() {
    using agent = listen(never);
    return agent;
  }
  const breaking = (body) =>
    body.method === "GetTask"
      ? Response.json(rpc(body, task("COMPLETED")))
      : eventStream(`${frame(body, { task: task("WORKING") })}data: {broken\n\n`);

  test.each([
    ["is not there", gone, /not available.*could not be reached/],
    ["hangs on its card", () => listen(never), /not available.*no answer within 1 s/],
    ["has a page for a card", () => listen(() => new Response("<html>")), /not available.*No valid A2A answer/],
    ["has no interface", () => listen(() => Response.json(null)), /names no JSON-RPC/],
    ["wants a token", () => faultyAgent(() => new Response("", { status: 401 })), /HTTP 401.*options.mesh.peers.far/],
    ["hangs on the message", () => faultyAgent(never), /no answer within 1 s.*may have the message/],
    ["says nothing", () => faultyAgent(() => eventStream("")), /closed its stream without an answer/],
    ["never stops talking", () => faultyAgent(() => new Response(flood()), plain), /over 16 MiB/],
    ["breaks its stream", () => faultyAgent(breaking), /completed the task/],
    [
      "puts words in an id",
      () => faultyAgent((body) => eventStream(frame(body, { task: task("FAILED", "a\nb") }))),
      /no usable id/,
    ],
  ])("when it %s", async (_, start, expected) => {
    const timeout = String(expected).includes("within") ? 1 : 30;
    using agent = start();
    using user = setUp([ask("hello", { timeout }), DONE], { config: peerToml("far", agent.url) });
    expect(await user.run("-y")).toMatchObject({ code: 0, text: "Done." });
    expect(user.results()[0]).toMatch(expected);
  });
});
