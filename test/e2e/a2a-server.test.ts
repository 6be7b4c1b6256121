import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { StreamResponse, Task } from "@a2a-js/sdk";
import { CARD, clientOf, invoke, listen, peerToml, SERVING, saying, taskIdIn } from "../support/a2a.ts";
import { call, DONE, outcomeOf, setUp, until } from "../support/bmo.ts";
import { byTask, spawn, WAIT } from "../support/family.ts";
import { lacks } from "../support/programs.ts";
import { serve } from "../support/serve.ts";
import { gitIn } from "../support/tree.ts";

const TOKEN = "peer-token-0123456789";
const STALL = { text: "The first half, and then the rest.", fault: "stall" };
const WRITE = call("write", { file_path: "a.txt", content: "new\n" });
const QUESTION = call("ask_question", { question: "Which name?", options: ["a.txt"] });
const AT_ONCE = { returnImmediately: true };

const stateOf = (task) => Task.toJSON(task).status.state.replace("TASK_STATE_", "");
const wordsOf = (task) => task.status.message?.parts[0].content.value;
const faultOf = (work) => work.then(undefined, (error) => `${error.name}: ${error.message}`);
const eventsOf = async (stream) => (await Array.fromAsync(stream)).map(StreamResponse.toJSON);

test("one bmo finds another by capability, answers its question, and follows up in the same session", async () => {
  const config = `${SERVING}capabilities = ["scaffolding"]\n`;
  using far = setUp([QUESTION, WRITE, { text: "Wrote it." }, { text: "It holds one line." }], { config });
  await using server = await serve(far, "-y", "--auth-token", TOKEN);
  const following = (message) => (request) => invoke({ task_id: taskIdIn(request.lastResults[0]), message });
  const steps = [invoke({ capability: "scaffolding", message: "make a file" }), following("a.txt"), following("size?")];
  using near = setUp([...steps, DONE], { config: peerToml("far", server.url, TOKEN) });

  expect(await near.run("-y")).toMatchObject({ code: 0, files_changed: [] });
  const [asked, written, size] = near.results();
  expect(asked).toMatch(/needs an answer.*Which name\?\n- a\.txt/s);
  expect(written).toMatch(/completed.*Wrote it\..*"files_changed":\["a\.txt"\]/s);
  expect(size).toContain("It holds one line.");
  expect(far.read("a.txt")).toBe("new\n");
  expect(far.server.requests.at(-1).userTexts).toEqual(["make a file", "size?"]);
  expect(far.results()[0]).toBe("The user answered: a.txt");
  expect((await far.bmo("run", "-c", "go on")).stderr).toContain("There is no session");
});

test.skipIf(lacks("git"))("a completed task names a proposal for as long as that is not applied", async () => {
  const script = byTask({ go: [spawn("write it", { worktree: true }), WAIT], "write it": [WRITE] });
  using user = setUp(script, { config: SERVING, files: { first: "" } });
  const git = gitIn(user);
  for (const args of [["init"], ["add", "."], ["commit", "-m", "first"]]) git(...args);
  await using server = await serve(user, "-y", "--auth-token", TOKEN);
  const client = await clientOf(server);

  const task = await client.sendMessage(saying("go"));
  expect(stateOf(task)).toBe("COMPLETED");
  expect(wordsOf(task)).toMatch(/prop_\w+ is applied: write it/);
  await user.bmo("workstream", "proposals", "apply", /prop_\w+/.exec(wordsOf(task))[0], "--session", task.contextId);
  expect(user.read("a.txt")).toBe("new\n");
  expect(wordsOf(await client.getTask({ id: task.id }))).toBeUndefined();
});

test("interrupting one bmo ends the other's run", async () => {
  using far = setUp([STALL], { config: SERVING });
  await using server = await serve(far, "--auth-token", TOKEN);
  using near = setUp([invoke({ agent_name: "FAR", message: "work" })], { config: peerToml("far", server.url, TOKEN) });
  const child = near.start(["run", "-y", "go"]);
  await until(() => far.server.requests.length > 0);
  child.kill("SIGINT");
  await outcomeOf(child);
  const client = await clientOf(server);
  const [{ id }] = (await client.listTasks({ status: 0 })).tasks;
  expect(stateOf(await client.getTask({ id }))).toBe("CANCELED");
});

test("work that would go round between two servers is refused at the first repeat", async () => {
  const passing = ({ lastResults: [result] }) =>
    result ? { text: result } : invoke({ agent_name: "next", message: "you" });
  // The second server must be given an address before the first has one.
  using relay = listen(({ path, headers, body }) =>
    fetch(first.url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) }),
  );
  using two = setUp(passing, { config: SERVING + peerToml("next", relay.url, TOKEN) });
  await using second = await serve(two, "-y", "--auth-token", TOKEN);
  using one = setUp(passing, { config: SERVING + peerToml("next", second.url, TOKEN) });
  await using first = await serve(one, "-y", "--auth-token", TOKEN);

  const { artifacts } = await (await clientOf(first)).sendMessage(saying("go"));
  expect(artifacts[0].parts[0].content.value).toContain("would go in a circle");
  expect(one.server.requests).toHaveLength(2);
  expect(two.server.requests).toHaveLength(2);
});

test("the card needs no token and tells nothing of the project, and all else needs it", async () => {
  using user = setUp([], { config: `${SERVING}description = "Works on Falcon."\ncapabilities = ["falcon"]\n` });
  await using server = await serve(user);
  const card = await (await fetch(server.url + CARD)).text();
  expect(JSON.parse(card).securitySchemes).toEqual({ token: { httpAuthSecurityScheme: { scheme: "Bearer" } } });
  for (const word of ["alcon", user.cwd, server.token, "fake", "0.1.0"]) expect(card).not.toContain(word);
  expect(await (await clientOf(server)).getAgentCard()).toMatchObject({ skills: [{ id: "falcon" }] });

  const statusOf = async (path, init) => (await fetch(server.url + path, init)).status;
  expect(await statusOf("/a2a", { method: "POST", body: "{}" })).toBe(401);
  expect(await statusOf("/v1/a2a")).toBe(401);
  expect(await statusOf(CARD, { method: "POST" })).toBe(401);
  expect(await statusOf(CARD, { headers: { host: "elsewhere.example" } })).toBe(403);

  using plain = setUp();
  await using other = await serve(plain);
  expect((await fetch(other.url + CARD)).status).toBe(401);
  expect((await other.post("/a2a")).status).toBe(404);
});

test("the SDK's client streams a task, and finds it again after the server restarts", async () => {
  using user = setUp([WRITE, { text: "Wrote it." }, DONE, DONE, STALL], { config: SERVING });
  await using server = await serve(user, "-y");
  const client = await clientOf(server);
  const events = await eventsOf(client.sendMessageStream(saying("write")));
  const { id, contextId } = events[0].task;
  expect(events.slice(-3)).toMatchObject([
    { artifactUpdate: { artifact: { parts: [{ text: "Wrote it." }] } } },
    { artifactUpdate: { artifact: { name: "files_changed" } } },
    { statusUpdate: { taskId: id, status: { state: "TASK_STATE_COMPLETED" } } },
  ]);
  const second = await client.sendMessage(saying("more", { contextId }));
  const third = await client.sendMessage(saying("apart"));
  const cut = await client.sendMessage(saying("slow", {}, AT_ONCE));
  await until(() => user.server.requests.length === 5);
  server.child.kill("SIGKILL");
  await server.child.exited;

  await using restarted = await serve(user);
  const again = await clientOf(restarted);
  expect(Task.toJSON(await again.getTask({ id }))).toMatchObject({ history: [{ parts: [{ text: "write" }] }] });
  expect(wordsOf(await again.getTask({ id: cut.id }))).toContain("killed or crashed");
  const list = (more) => again.listTasks({ status: 0, ...more });
  const idsOf = ({ tasks }) => tasks.map((task) => task.id);
  const page = await list({ pageSize: 3 });
  expect(idsOf(page)).toEqual([cut.id, third.id, second.id]);
  expect(page.totalSize).toBe(4);
  expect(page.tasks[1].artifacts).toEqual([]);
  expect(await list({ pageToken: page.nextPageToken })).toMatchObject({ tasks: [{ id }], nextPageToken: "" });
  expect(idsOf(await list({ contextId }))).toEqual([second.id, id]);
  expect(idsOf(await list({ status: 4 }))).toEqual([cut.id]);
});

test("a task can be subscribed to and cancelled, and max_tasks bounds those that are open", async () => {
  using user = setUp([STALL, DONE], { config: `${SERVING}max_tasks = 1\n` });
  await using server = await serve(user);
  const client = await clientOf(server);
  const { id, contextId } = await client.sendMessage(saying("slow", {}, AT_ONCE));
  const stream = client.resubscribeTask({ id });
  expect(stateOf((await stream.next()).value.payload.value)).toBe("WORKING");
  expect(await faultOf(client.sendMessage(saying("another")))).toContain("max_tasks");
  await until(() => user.server.requests.length > 0);

  expect(stateOf(await client.cancelTask({ id }))).toBe("CANCELED");
  expect(stateOf(await client.cancelTask({ id }))).toBe("CANCELED");
  expect((await eventsOf(stream)).at(-1).statusUpdate.status.state).toBe("TASK_STATE_CANCELED");
  expect(await faultOf(client.sendMessage(saying("more", { taskId: id })))).toContain("UnsupportedOperation");
  expect(await faultOf(eventsOf(client.resubscribeTask({ id })))).toContain("UnsupportedOperation");
  const next = await client.sendMessage(saying("more", { contextId }));
  expect(stateOf(next)).toBe("COMPLETED");
  expect(await faultOf(client.cancelTask(next))).toContain("NotCancelable");
});

test("what needs approval is refused by default, and the server's mode holds", async () => {
  using user = setUp([WRITE, DONE, WRITE, DONE], { config: SERVING });
  for (const [flags, rule] of [
    [[], "needs approval"],
    [["-y", "--mode", "chat"], "chat mode"],
  ]) {
    await using server = await serve(user, ...flags);
    const task = await (await clientOf(server)).sendMessage(saying("write", { metadata: { mode: "code" } }));
    expect(stateOf(task)).toBe("FAILED");
    expect(wordsOf(task)).toContain(`write a.txt (${rule}`);
  }
  expect(existsSync(user.path("a.txt"))).toBe(false);
});

test("with approval_timeout the operator can approve, and the caller's words cannot", async () => {
  using user = setUp([WRITE, DONE], { config: `${SERVING}approval_timeout = 600\n` });
  await using server = await serve(user);
  const client = await clientOf(server);
  const { id, contextId } = await client.sendMessage(saying("write"));
  for (const words of ["once", "/approve"]) {
    expect(stateOf(await client.sendMessage(saying(words, { taskId: id })))).toBe("AUTH_REQUIRED");
  }
  expect(await faultOf(client.sendMessage(saying("yes", { contextId })))).toContain("has a task going");
  expect(existsSync(user.path("a.txt"))).toBe(false);

  const stream = client.resubscribeTask({ id });
  await stream.next();
  const [question] = (await server.get("/v1/questions")).body;
  await server.post(`/v1/questions/${question.id}/resolve`, { choice: "once" });
  expect((await eventsOf(stream)).at(-1).statusUpdate.status.state).toBe("TASK_STATE_COMPLETED");
  expect(user.read("a.txt")).toBe("new\n");
  expect(user.server.requests.at(-1).userTexts).toEqual(["write", "once", "/approve"]);
});

test("a question that the caller leaves unanswered ends the task", async () => {
  using user = setUp([QUESTION], { config: `${SERVING}input_timeout = 0.05\n` });
  await using server = await serve(user);
  const client = await clientOf(server);
  const { contextId, id } = await client.sendMessage(saying("ask"));
  await (await server.follow(contextId)).see("run.ended");
  expect(stateOf(await client.getTask({ id }))).toBe("CANCELED");
});

test("faulty requests get the protocol's errors, and the operator's sessions are out of reach", async () => {
  using user = setUp([DONE], { config: SERVING });
  const { session_id, run_id } = await user.run();
  await using server = await serve(user);
  const client = await clientOf(server);
  const send = (...parts) => faultOf(client.sendMessage(saying(...parts)));
  expect(await faultOf(client.getTask({ id: `${session_id}.${run_id}` }))).toContain("TaskNotFound");
  expect(await send("go", { contextId: session_id })).toContain("no such context");
  expect(await send(" ")).toContain("no text");
  expect(await send("", { parts: [{ url: `${server.url}/file` }] })).toContain("ContentTypeNotSupported");
  expect(await send("go", { metadata: { "bmo.trail": ["a", "b", "c", "d"] } })).toContain("4 servers");
  expect(await faultOf(client.listTasks({ status: 0, pageSize: 1000 }))).toContain("pageSize");
  async function codeOf(body, version) {
    const headers = {
      "content-type": "application/json",
      "a2a-version": version,
      authorization: `Bearer ${server.token}`,
    };
    return (await (await server.fetch("/a2a", { method: "POST", body, headers })).json()).error.code;
  }
  const unknown = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "Dance", params: {} });
  expect(await codeOf("{", "1.0")).toBe(-32700);
  expect(await codeOf(unknown, "1.0")).toBe(-32601);
  expect(await codeOf(unknown, "0.3")).toBe(-32009);
  expect(user.server.requests).toHaveLength(1);
});

test("a token that sends tasks cannot approve them, and the operator's sends none", async () => {
  using user = setUp([WRITE, DONE], { config: `${SERVING}approval_timeout = 600\n` });
  await using server = await serve(user, "--auth-token", TOKEN);
  await (await clientOf(server)).sendMessage(saying("write"));
  const [{ id, session_id }] = (await server.get("/v1/questions")).body;
  const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
  const paths = [`/v1/questions/${id}/resolve`, `/v1/sessions/${session_id}/plan/approve`, "/v1/sessions", "/a2a/"];
  for (const path of paths) {
    const { status } = await server.fetch(path, { method: "POST", headers, body: '{"choice":"once"}' });
    expect(status, path).toBe(403);
  }
  expect((await server.post("/a2a")).status).toBe(403);
  expect((await server.get("/v1/questions")).body).toHaveLength(1);
  expect(existsSync(user.path("a.txt"))).toBe(false);

  using careless = setUp([], { config: SERVING, env: { BMO_AUTH_TOKEN: TOKEN, BMO_OPERATOR_TOKEN: TOKEN } });
  expect(await careless.bmo("serve")).toMatchObject({ code: 2, stderr: expect.stringContaining("must differ") });
});
