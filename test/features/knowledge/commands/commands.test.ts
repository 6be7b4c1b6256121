import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { UsageProblem } from "../../../../src/core/errors.ts";
import { fillTemplate } from "../../../../src/features/knowledge/commands/library.ts";
import { setUp } from "../../../support/bmo.ts";
import { writeTree } from "../../../support/scratch.ts";
import { slash } from "../../../support/slash.ts";

const REVIEW = "---\ndescription: Review a file\nsubtask: true\n---\nReview $1\nfor $2.\n";
const withCommand = (content, name = "review.md") => setUp([], { files: { [`.bmo/commands/${name}`]: content } });

test.each([
  ["Fix $ARGUMENTS.", `a "b c"`, `Fix a "b c".`],
  ["$2 then $1", `"a b" 'c d'`, "c d then a b"],
  ["$1 and $2", "$2 $&", "$2 and $&"],
  ["$1|$2|$3", "don't won't", "don't|won't|"],
  ["Review.", "a\n  b", "Review.\n\na\n  b"],
  ["Fix $1.", "12 and be quick", "Fix 12.\n\nand be quick"],
  ["awk \\$1 costs $100", "", "awk $1 costs $100"],
])("the template %p with %p gives %p", (template, typed, expected) => {
  expect(fillTemplate(template, typed)).toBe(expected);
});

test("whatever is typed reaches the prompt as it is", async () => {
  const typed = fc.array(fc.constantFrom("$1", "$&", "$ARGUMENTS", "\\", '"', "'", " ", "\n", "a"));
  const holds = (parts) => fillTemplate("<$ARGUMENTS>", parts.join("")) === `<${parts.join("")}>`;
  await fc.assert(fc.property(typed, holds), { seed: 1 });
});

test.each([
  ["clean", "review.md", REVIEW],
  ["with a BOM and CRLF", "review.md", `\ufeff${REVIEW.replaceAll("\n", "\r\n")}`],
  ["in capitals", "Review.MD", REVIEW.replace("subtask: true", "Subtask: Yes")],
  ["with blank lines and spaces", "review.md", `\n \n${REVIEW.replaceAll("---", "--- ")}`],
  ["with no-break spaces", "review.md", REVIEW.replaceAll(": ", ":\u00a0")],
  ["with another agent's keys", "review.md", REVIEW.replace("subtask", "argument-hint: [a] [b]\nsubtask")],
])("a command saved %s starts its task", async (_, name, content) => {
  using user = withCommand(content, name);
  expect(await slash(user, "run", 'review a.ts "data races"')).toEqual({
    text: "",
    task: { text: "Review a.ts\nfor data races.", subtask: true },
    choices: [{ value: "review", hint: "Review a file" }],
  });
});

test.each([
  ["---\nagent: task\nReview.", "never closed"],
  ["---\nagnet: task\n---\nReview.", "Did you mean agent?"],
  ["---\nsubtask: maybe\n---\nReview.", "true or false"],
  ['---\nmodel: "a\n---\nReview.', "not valid YAML"],
  ["---\nagent: task\n---\n", "no prompt"],
])("the broken command %p names the cause", async (content, cause) => {
  using user = withCommand(content);
  await expect(slash(user, "run", "review")).rejects.toThrow(cause);
  expect((await slash(user, "run")).text).toContain(cause);
});

test("an unknown name is answered with the nearest, custom or built in", async () => {
  using user = withCommand(REVIEW);
  await expect(slash(user, "run", "reveiw x")).rejects.toThrow("There is no /reveiw. Did you mean /review? See /help.");
  await expect(slash(user, "run", "skils")).rejects.toThrow(/Did you mean \/skills?\?/);
  await expect(slash(user, "run", "zzzzzzz")).rejects.toBeInstanceOf(UsageProblem);
});

test("the user's own command wins over a project's, and needs no trust", async () => {
  using user = withCommand(REVIEW);
  writeTree(user.home, { ".config/bmo/commands/review.md": "---\nmodel: other/big\n---\nMine." });
  expect((await slash(user, "run", "review")).task).toMatchObject({ text: "Mine.", model: "other/big" });
  expect(await slash(user, "run")).toMatchObject({ text: "/review  user     Mine.", task: undefined });
});

test.each(["model", "agent"])("a project's %s needs trust, which lasts until it changes or is revoked", async (key) => {
  const naming = (value) => `---\n${key}: ${value}\n---\nReview.`;
  using user = withCommand(naming("first"));
  const run = (options) => slash(user, "run", "review", options);
  await expect(run()).rejects.toThrow("not trusted");
  await expect(run({ confirm: async () => false })).rejects.toThrow("not trusted");
  expect((await run({ trustProject: true })).task[key]).toBe("first");

  await run({ confirm: async (details) => details.includes(`/review  ${key}: first`) });
  expect((await run()).task[key]).toBe("first");
  user.write({ ".bmo/commands/review.md": naming("second") });
  await expect(run()).rejects.toThrow("not trusted");

  await run({ confirm: async () => true });
  await user.bmo("trust", "--revoke");
  await expect(run()).rejects.toThrow("not trusted");
});

test("a project's command cannot be a link to a secret, denied or outside file", async () => {
  const files = { ".bmo/commands/.keep": "", ".env": "PRIVATE", "hr/pay.md": "PRIVATE", "shared.md": "Shared." };
  using user = setUp([], { files, config: '[permissions]\ndenied_paths = ["hr"]' });
  writeTree(user.home, { "diary.md": "PRIVATE" });
  const targets = { a: user.path(".env"), b: user.path("hr/pay.md"), c: join(user.home, "diary.md") };
  for (const [name, target] of Object.entries(targets)) {
    symlinkSync(target, user.path(`.bmo/commands/${name}.md`));
    await expect(slash(user, "run", name)).rejects.toThrow("cannot be used");
  }
  symlinkSync(user.path("shared.md"), user.path(".bmo/commands/d.md"));
  const started = await slash(user, "run", "d");
  expect(started.task.text).toBe("Shared.");
  expect(JSON.stringify(started)).not.toContain("PRIVATE");
});
