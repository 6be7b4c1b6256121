import { expect, test } from "bun:test";
import { openProject } from "../../../src/app.ts";
import { DONE, setUp, type User } from "../../support/bmo.ts";
import { scratch } from "../../support/scratch.ts";

function slashOf(user: User, name: string) {
  const project = openProject({ folder: user.cwd, env: user.env });
  const operation = project.operations.find(({ names }) => names.slash?.startsWith(`${name} [`));
  return {
    choices: (session?: string) => project.choices(operation, { session }),
    async run(input: object) {
      const output = await project.invoke(operation, input);
      return { text: operation.render(output), sets: operation.sets(output) };
    },
    [Symbol.asyncDispose]: () => project.close(),
  };
}

test("/model offers the ready providers' models, with those that a server lists", async () => {
  const env = { ANTHROPIC_API_KEY: "dummy-key-0123456789" };
  using user = setUp([], { wire: "chat", server: { models: ["served"] }, env });
  await using model = slashOf(user, "model");
  const choices = await model.choices();
  const names = choices.map(({ value }) => value);
  expect(names).toContainValues(["fake/served", "fake/model"]);
  expect(new Set(names.map((name) => name.split("/")[0]))).toEqual(new Set(["anthropic", "fake"]));
  expect(choices[0].hint).toMatch(/^[\d.]+[KM] window, \$[\d.]+ in, \$[\d.]+ out$/);
  expect(await model.run({})).toEqual({ text: expect.stringContaining("fake/served"), sets: {} });
});

test("/model does not wait for a server that never answers", async () => {
  using silent = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Promise(() => {}) });
  using user = setUp([], { config: `[providers.slow]\nbase_url = "${silent.url}v1"\n` });
  await using model = slashOf(user, "model");
  expect(await model.choices()).toEqual([{ value: "fake/model" }]);
});

test("/model sets a usable name, and says what is wrong with another", async () => {
  using user = setUp([], { env: { ANTHROPIC_API_KEY: "dummy-key-0123456789" } });
  await using model = slashOf(user, "model");
  expect((await model.run({ name: "Fake/Other" })).sets).toEqual({ model: "fake/Other" });
  expect((await model.run({ name: "anthropic/claude-sonet-5-6" })).text).toContain("is anthropic/claude-sonnet-5-6");
  await expect(model.run({ name: "nobody/x" })).rejects.toThrow("names no known provider");
  await expect(model.run({ name: "groq/x" })).rejects.toThrow("has no key");
});

test.each([
  ["mode", "name", "plan"],
  ["effort", "level", "high"],
])("/%s takes one of its words in any letter case, and alone lists them", async (name, key, word) => {
  using user = setUp();
  await using setting = slashOf(user, name);
  expect((await setting.choices()).map(({ value }) => value)).toContain(word);
  expect((await setting.run({ [key]: word.toUpperCase() })).sets).toEqual({ [name]: word });
  expect(await setting.run({})).toEqual({ text: expect.stringContaining(word), sets: {} });
  await expect(setting.run({ [key]: "wrong" })).rejects.toThrow("must be one of");
});

test("/session offers this project's other sessions, newest first", async () => {
  using user = setUp(() => DONE);
  await user.bmo("run", "older");
  await user.bmo("run", "again", "-c");
  await user.bmo("run", "newer");
  await user.bmo("run", "elsewhere", "--cwd", scratch());
  await using session = slashOf(user, "session");
  const choices = await session.choices();
  expect(choices).toMatchObject([
    { label: "newer", hint: expect.stringMatching(/(now|ago), 1 turn$/) },
    { label: "older", hint: expect.stringMatching(/, 2 turns$/) },
  ]);
  expect(await session.choices(choices[0].value)).toMatchObject([{ label: "older" }]);
});
