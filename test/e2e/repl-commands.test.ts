import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { call, DONE, setUp } from "../support/bmo.ts";
import { writeTree } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

test("/model opens a picker, and the choice holds for the prompts that follow", async () => {
  using user = setUp([DONE], { config: "[providers.fake.models.model]\n[providers.fake.models.other]" });
  using terminal = openTerminal(user);
  await terminal.send("/model");
  await terminal.shows("fake/other");
  terminal.type("\x1b[B\r");
  await terminal.shows("fake/other · code");
  await terminal.send("go");
  await terminal.shows("Done.");
  expect(user.server.requests[0].model).toBe("other");
});

test("/session picks an earlier session and goes on in it", async () => {
  using user = setUp([{ text: "The earlier answer." }, DONE]);
  await user.run();
  using terminal = openTerminal(user);
  await terminal.send("/session");
  await terminal.shows("the task");
  terminal.type("\r");
  await terminal.shows("The earlier answer.");
  await terminal.send("more");
  await terminal.shows("Done.");
  expect(user.server.requests[1].userTexts).toEqual(["the task", "more"]);
});

test("Shift+Tab switches to plan mode, in which nothing is written", async () => {
  using user = setUp([call("write", { file_path: "f", content: "x" }), DONE]);
  using terminal = openTerminal(user, ["-y"]);
  await terminal.idle();
  terminal.type("\x1b[Z");
  await terminal.shows("· plan");
  await terminal.send("go");
  await terminal.shows("Done.");
  expect(user.results()[0]).toContain("Refused");
});

test("a custom command runs by its name; its model is for it alone, and its text attaches nothing", async () => {
  using user = setUp([DONE, DONE], { files: { private: "the contents" } });
  writeTree(user.home, { ".config/bmo/commands/review.md": "---\nmodel: fake/other\n---\nReview $1 @private" });
  using terminal = openTerminal(user);
  for (const line of ["/review this", "next"]) await terminal.send(line);
  await terminal.shows(/> next\s+Done/);
  expect(user.server.requests.map(({ model, userTexts }) => [model, userTexts.at(-1)])).toEqual([
    ["other", "Review this @private"],
    ["model", "next"],
  ]);
});

test("a subtask runs apart, and only its outcome joins the session", async () => {
  using user = setUp([DONE, call("view", { file_path: "f" }), { text: "Found it." }, DONE], { files: { f: "bulk" } });
  writeTree(user.home, { ".config/bmo/commands/find.md": "---\nsubtask: true\n---\nFind it" });
  using terminal = openTerminal(user);
  for (const line of ["first", "/find", "next"]) await terminal.send(line);
  await terminal.shows(/> next\s+Done/);
  const [, subtask, , parent] = user.server.requests;
  expect(subtask.userTexts).toEqual(["Find it"]);
  expect(parent.results).toEqual([]);
  expect(parent.userTexts.join()).toMatch(/first.*Found it\..*next/s);
});

test("/init has the agent write AGENTS.md", async () => {
  using user = setUp([call("write", { file_path: "AGENTS.md", content: "Use tabs.\n" }), DONE]);
  using terminal = openTerminal(user, ["-y", "/init"]);
  await terminal.shows("Done.");
  expect(user.server.requests[0].userTexts[0]).toContain("AGENTS.md");
  expect(user.read("AGENTS.md")).toBe("Use tabs.\n");
});

test("a checkpoint can come before the first prompt", async () => {
  using user = setUp([call("write", { file_path: "f", content: "new" }), DONE]);
  using terminal = openTerminal(user, ["-y"]);
  for (const line of ["/checkpoint start", "go", "/checkpoint restore start --yes"]) await terminal.send(line);
  await terminal.idle();
  expect(terminal.screen()).not.toContain("error");
  expect(existsSync(user.path("f"))).toBe(false);
});
