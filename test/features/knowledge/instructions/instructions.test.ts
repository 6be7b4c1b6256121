import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { call, DONE, setUp } from "../../../support/bmo.ts";
import { slash } from "../../../support/slash.ts";

test.each([
  [{}, /^Write \S+\/AGENTS\.md, /],
  [{ "agents.md": "Rules." }, /^Improve \S+\/agents\.md\. /],
  [{ "CLAUDE.md": "Rules." }, /^Write \S+\/AGENTS\.md, .* in place of \S+\/CLAUDE\.md/],
])("/init builds on the instructions in %j", async (files, goal) => {
  using user = setUp([], { files });
  const { task } = await slash(user, "init", "stress the tests");
  expect(task.text).toMatch(goal);
  expect(task.text).toEndWith("stress the tests");
});

test("a project cannot link its instructions to a token in git's settings", async () => {
  const files = { ".git/config": '[remote "origin"]\nurl = https://me:PRIVATE@example.invalid/a.git\n' };
  using user = setUp([DONE], { files });
  symlinkSync(".git/config", user.path("AGENTS.md"));
  expect((await user.run()).stderr).toContain("AGENTS.md was not read");
  expect(user.server.requests[0].system).not.toContain("PRIVATE");
});

test("nested instructions that cannot be used are a warning, and the work goes on", async () => {
  const files = { "sub/AGENTS.md": "x".repeat(300_000), "sub/a": "CONTENT" };
  using user = setUp([call("view", { file_path: "sub/a" }), DONE], { files });
  const { code, stderr } = await user.run();
  expect(code).toBe(0);
  expect(user.results()).toEqual([expect.stringContaining("CONTENT")]);
  expect(stderr).toContain("the limit for instructions");
});
