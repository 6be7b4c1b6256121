import { expect, test } from "bun:test";
import { call, DONE, setUp, until } from "../../../support/bmo.ts";
import { openSession } from "../../../support/project.ts";

const ASK = call("ask_question", { question: "Which port?", options: ["80", "8080"] });

test.each([
  ["9000", "The user answered: 9000", "9000"],
  [" ", "The user chose not to answer.", "(declined)"],
])("the model waits for the reply %p, which another process may give once", async (text, result, listed) => {
  await using user = await openSession([ASK, DONE]);
  const run = user.control("prompt", { text: "the task", attended: true });
  const question = await until(() => user.seen("question.posed")[0]);
  expect(question).toMatchObject({ text: "Which port?", options: ["80", "8080"] });
  expect((await user.slash("questions")).text).toBe("open      Which port?");

  const other = user.open();
  other.answerQuestion(user.session, question.id, text);
  await other.close();
  await expect(user.control("reply", { id: question.id, text })).rejects.toThrow("is not open");
  expect((await run).status).toBe("completed");
  expect(user.results()).toEqual([expect.stringContaining(result)]);
  expect((await user.slash("questions")).output).toMatchObject({ open: [], answered: [{ answer: listed }] });
});

test("an interrupt ends the wait, and closes the question", async () => {
  await using user = await openSession([ASK]);
  const run = user.control("prompt", { text: "the task", attended: true });
  await until(() => user.seen("question.posed")[0]);
  await user.control("cancel");
  expect((await run).status).toBe("interrupted");
  expect((await user.slash("questions")).output.open).toEqual([]);
});

test("/questions lists approvals too", async () => {
  await using user = await openSession([call("write", { file_path: "bmo.toml", content: "" }), DONE]);
  const run = user.control("prompt", { text: "the task", attended: true });
  const { id } = await until(() => user.seen("question.asked")[0]);
  expect((await user.slash("questions")).text).toMatch(/^open .*bmo\.toml/);
  await user.control("answer", { id, choice: "no", reason: "leave it" });
  await run;
  expect((await user.slash("questions")).text).toEndWith("no: leave it");
});

test("unattended, the model is told to decide, and the run still completes", async () => {
  using user = setUp([ASK, DONE]);
  expect(await user.run()).toMatchObject({ code: 0, denied: [] });
  expect(user.results()).toEqual([expect.stringContaining("what you assumed")]);
});
