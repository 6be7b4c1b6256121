import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { connect, pick } from "../support/acp.ts";
import { bash, call, DONE, setUp, until } from "../support/bmo.ts";

const ASK = call("ask_question", { question: "Which one?", options: ["red", "blue"] });
const edit = (from, to) => call("edit", { file_path: "a.txt", old_string: from, new_string: to });

test("an edit is put to the user with its diff, and all edits can be allowed at once", async () => {
  using user = setUp([edit("two", "2"), edit("one", "1"), DONE], { files: { "a.txt": "one\ntwo\n" } });
  await using editor = await connect(user, { methods: { "session/request_permission": pick("all_edits") } });
  await editor.prompt("go");
  const [{ toolCall, options }, ...more] = editor.paramsOf("session/request_permission");

  expect(user.read("a.txt")).toBe("1\n2\n");
  expect(more).toEqual([]);
  expect(toolCall.toolCallId).toBe(editor.updates("tool_call")[0].toolCallId);
  expect(toolCall.content[0]).toEqual({
    type: "diff",
    path: user.path("a.txt"),
    oldText: "one\ntwo\n",
    newText: "one\n2\n",
  });
  expect(options.map(({ optionId }) => optionId)).toEqual(["once", "session", "project", "all_edits", "no"]);
});

test.each([
  ["a rejection", pick("no"), "end_turn"],
  ["an option that was not offered", pick("all_edits"), "end_turn"],
  ["an error", () => Promise.reject(new Error("broken")), "end_turn"],
  ["a cancelled request", () => ({ outcome: { outcome: "cancelled" } }), "cancelled"],
])("%s allows nothing", async (_, answer, stopReason) => {
  const script = `touch ${"m ".repeat(200)}\ntouch last`;
  using user = setUp([bash(script), DONE]);
  await using editor = await connect(user, { methods: { "session/request_permission": answer } });
  expect(await editor.prompt("go")).toEqual(stopReason);
  expect(existsSync(user.path("m"))).toBe(false);
  expect(editor.paramsOf("session/request_permission")[0].toolCall.content[0].content.text).toContain(script);
});

test("an editor's failure to ask is not put down to the user", async () => {
  using user = setUp([bash("touch m"), DONE]);
  const methods = { "session/request_permission": () => Promise.reject(new Error("broken")) };
  await using editor = await connect(user, { methods });
  await editor.prompt("go");
  expect(user.results()).toEqual([expect.stringMatching(/needs approval.*No answer came/)]);
});

test("the model's question is a form, where the client has them", async () => {
  using user = setUp([ASK, ASK, DONE]);
  const answers = [{ action: "accept", content: { choice: "blue" } }, { action: "decline" }];
  const methods = { "elicitation/create": () => answers.shift() };
  await using editor = await connect(user, { capabilities: { elicitation: { form: {} } }, methods });
  await editor.prompt("go");
  expect(editor.paramsOf("elicitation/create")[0].requestedSchema.properties.choice.enum).toEqual(["red", "blue"]);
  expect(user.results()).toEqual(["The user answered: blue", expect.stringContaining("chose not to answer")]);
});

test.each(["", "_bmo/"])("a client without dialogs answers through %squestion/resolve", async (prefix) => {
  using user = setUp([bash("touch m"), ASK, DONE]);
  await using editor = await connect(user, { takesQuestions: true });
  const resolve = ({ id }, answer) => editor.request(`${prefix}question/resolve`, { id, answer });
  const turn = editor.prompt("go");

  const { question } = await until(() => editor.updates("question")[0]);
  const { questions } = await editor.call(`${prefix}questions/list_pending`);
  expect(questions).toEqual([{ ...question, kind: "permission", sessionId: editor.sessionId }]);
  await expect(resolve(question, "sure")).rejects.toThrow("Answer one of: once");
  await resolve(question, "once");
  await resolve((await until(() => editor.updates("question")[1])).question, "green");
  expect(await turn).toBe("end_turn");
  expect(existsSync(user.path("m"))).toBe(true);
  expect(user.results()[1]).toBe("The user answered: green");
  await expect(resolve(question, "once")).rejects.toThrow("not open");
});

test("without forms the question is a message too, and the next prompt answers it", async () => {
  using user = setUp([ASK, DONE]);
  await using editor = await connect(user, { takesQuestions: true });
  const turn = editor.prompt("go");
  await until(() => editor.said().includes("Which one?"));
  expect(await editor.prompt("red")).toBe("end_turn");
  expect(await turn).toBe("end_turn");
  expect(user.results()).toEqual(["The user answered: red"]);
});

test("a command that is typed while a question waits is not its answer, though a path is", async () => {
  using user = setUp([ASK, DONE]);
  await using editor = await connect(user, { takesQuestions: true });
  const turn = editor.prompt("go");
  await until(() => editor.updates("question")[0]);
  await editor.prompt("/undo");
  expect(editor.said()).toContain("was not passed on");
  expect(await editor.prompt("/tmp")).toBe("end_turn");
  expect(await turn).toBe("end_turn");
  expect(user.results()).toEqual(["The user answered: /tmp"]);
});

test("a plain yes approves, and other words get a hint and never become a task", async () => {
  using user = setUp([bash("touch m"), DONE]);
  await using editor = await connect(user, { takesQuestions: true });
  const turn = editor.prompt("go");
  await until(() => editor.updates("question")[0]);
  expect(await editor.prompt("hm, why?")).toBe("end_turn");
  expect(editor.said()).toContain("was not passed on");
  expect(await editor.prompt("Yes.")).toBe("end_turn");
  expect(await turn).toBe("end_turn");
  expect(existsSync(user.path("m"))).toBe(true);
  expect(user.server.requests.at(-1).userTexts).toEqual(["go"]);
});

/** This stops the turn at its question, as an editor must that cannot send a message during a turn. */
async function stopAtQuestion(editor, prompt) {
  const seen = editor.updates("question").length;
  const turn = editor.prompt(prompt);
  await until(() => editor.updates("question")[seen]);
  await editor.cancel();
  expect(await turn).toBe("cancelled");
}

test("an approval that is sent after stopping the turn holds for that very call, once", async () => {
  using user = setUp([bash("echo x >> m"), bash("echo x >> m"), bash("echo x >> m")]);
  await using editor = await connect(user, { takesQuestions: true });
  await stopAtQuestion(editor, "go");
  await stopAtQuestion(editor, "once");
  expect(user.read("m")).toBe("x\n");
  expect(user.server.requests[1].userTexts.at(-1)).toContain("same call again");
  expect(await editor.prompt("no")).toBe("end_turn");
  expect(user.server.requests).toHaveLength(3);
});

test("an approval that is sent after stopping the turn holds for no other call, and no later turn", async () => {
  using user = setUp([bash("touch m"), bash("touch other"), bash("touch m")]);
  await using editor = await connect(user, { takesQuestions: true });
  for (const prompt of ["go", "once", "something else"]) await stopAtQuestion(editor, prompt);
  expect(["m", "other"].filter((name) => existsSync(user.path(name)))).toEqual([]);
});

test("a command's own question can be answered after stopping it too", async () => {
  using user = setUp([DONE], { files: { ".bmo/commands/hi.md": "---\nagent: coder\n---\nSay hello" } });
  await using editor = await connect(user, { takesQuestions: true });
  await stopAtQuestion(editor, "/hi");
  await editor.prompt("yes");
  expect(user.server.requests[0].userTexts).toEqual(["Say hello"]);
});
