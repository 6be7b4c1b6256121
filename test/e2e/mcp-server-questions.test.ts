import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { openProject } from "../../src/app.ts";
import { openServer } from "../../src/frontends/mcp/server.ts";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";
import { connectMcp, exposing } from "../support/mcp-client.ts";

const accept = (content) => ({ action: "accept", content });
const writing = (name) => ({ file_path: name, content: "hello\n" });
const never = () => new Promise(() => {});

test("an approval shows the change, and can hold for the session", async () => {
  using user = setUp([], { config: exposing("write") });
  const forms = [];
  const answers = [accept({ choice: "once" }), accept({ choice: "all_edits" })];
  await using mcp = await connectMcp(user, { elicit: (form) => answers[forms.push(form) - 1] });
  for (const name of ["a", "b", "c"]) await mcp.call("write", writing(name));
  expect(["a", "b", "c"].map(user.read)).toEqual(["hello\n", "hello\n", "hello\n"]);
  expect(forms).toHaveLength(2);
  expect(forms[0].message).toContain("+hello");
  expect(forms[0].requestedSchema.properties.choice.enum).toEqual(["once", "session", "project", "all_edits", "no"]);
});

test("anything but a clear yes refuses, and says whether the user answered", async () => {
  using user = setUp([], { config: exposing("write") });
  const cases = [
    [() => accept({ choice: "no", reason: "not today" }), "They said: not today"],
    [() => ({ action: "decline" }), "the user answered no"],
    [() => ({ action: "cancel" }), "No answer came"],
    [() => ({ action: "accept" }), "No answer came"],
    [() => accept({ choice: "sure" }), "No answer came"],
    [() => Promise.reject(new Error("no screen")), "No answer came"],
  ];
  let respond: () => unknown;
  await using mcp = await connectMcp(user, { elicit: () => respond() });
  for (const [response, words] of cases) {
    respond = response;
    expect(await mcp.call("write", writing("a"))).toMatchObject({
      isError: true,
      text: expect.stringContaining(words),
    });
  }
  expect(existsSync(user.path("a"))).toBe(false);
});

test("an open question holds up no read, and is withdrawn when its call is cancelled", async () => {
  using user = setUp([], { files: { ".env": "A=1", "a.txt": "alpha" } });
  const questions = [];
  await using mcp = await connectMcp(user, { elicit: (_, withdrawn) => never(questions.push(withdrawn)) });
  const cancel = new AbortController();
  mcp.call("view", { file_path: ".env" }, { signal: cancel.signal }).catch(() => {});
  await until(() => questions.length > 0);
  expect((await mcp.call("view", { file_path: "a.txt" })).text).toContain("alpha");
  cancel.abort();
  await until(() => questions[0].aborted);
  expect(questions).toHaveLength(1);
});

test("inside bmo_run, approvals and the model's questions reach the user", async () => {
  const ask = call("ask_question", { question: "Which colour?", options: ["red", "blue"] });
  using user = setUp([ask, ask, ask, bash("touch made"), DONE], { config: exposing("bmo_run") });
  const answers = [{ option: "blue" }, { option: "red", answer: "green" }, undefined, { choice: "once" }];
  function elicit() {
    const content = answers.shift();
    return content ? accept(content) : { action: "decline" };
  }
  await using mcp = await connectMcp(user, { elicit });
  const { structuredContent } = await mcp.call("bmo_run", { prompt: "go" });
  expect(structuredContent).toMatchObject({ status: "completed", files_changed: ["made"] });
  const replies = ["The user answered: blue", "The user answered: green", expect.stringContaining("not to answer")];
  expect(user.results().slice(0, 3)).toEqual(replies);
});

// The server runs in the test's process, since the executable would wait for minutes.
test("silence refuses in the end, and is not put down to the user", async () => {
  using user = setUp([], { config: exposing("write") });
  const project = openProject({ folder: user.cwd, env: user.env });
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, never);
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([openServer(project, { settings: {} }, 20).server.connect(far), client.connect(near)]);

  const result = await client.callTool({ name: "write", arguments: writing("a") });
  expect(result.content[0].text).toContain("No answer came");
  const decided = [...project.session(result._meta["bmo/session_id"]).read()].flatMap(
    ({ data }) => data.decisions ?? [],
  );
  expect(decided.at(-1)).toMatchObject({ allowed: false, by: "policy" });
  await client.close();
  await project.close();
});
