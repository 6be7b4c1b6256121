import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { decide } from "../../../../src/policy/decide.ts";
import { rulesFor } from "../../../policy/rules.ts";
import { call, DONE, setUp } from "../../../support/bmo.ts";
import { writeTree } from "../../../support/scratch.ts";
import { slash } from "../../../support/slash.ts";

const skill = (description, more = "") => `---\ndescription: ${description}\n${more}---\nBODY\n`;
const view = (file_path) => call("view", { file_path });

test("the model is told of the skills in every usual place, but not what they say", async () => {
  const files = {
    ".bmo/skills/a/SKILL.md": skill("Use when: A"),
    ".agents/skills/b/skill.md": `\ufeff\r\n${skill(">\n  B\n  too").replaceAll("\n", "\r\n")}`,
    ".claude/skills/c/SKILL.MD": skill("C", "name: Sea\n"),
    ".claude/skills/d/SKILL.md": skill("SHADOWED"),
    ".claude/skills/g/SKILL.md": skill("MANUAL", "disable-model-invocation: true\n"),
  };
  using user = setUp([DONE], { files });
  writeTree(user.home, {
    ".config/bmo/skills/d/SKILL.md": skill("D"),
    ".agents/skills/e/SKILL.md": skill("E"),
    ".claude/skills/f/SKILL.md": skill("F"),
  });
  await user.run();
  const { system } = user.server.requests[0];
  const listed = [...system.matchAll(/^- (\w+) \(".*"\): (.*)$/gm)].map(([, name, text]) => `${name} ${text}`);
  expect(listed).toEqual(["a Use when: A", "b B too", "d D", "e E", "f F", "sea C"]);
  expect(system).not.toContain("BODY");
});

test("no skills cost no words, and hundreds a bounded number", async () => {
  using user = setUp([DONE, DONE]);
  await user.run();
  const many = Array.from({ length: 300 }, (_, index) => [`.bmo/skills/s${index}/SKILL.md`, skill("x".repeat(2000))]);
  user.write(Object.fromEntries(many));
  await user.run();
  const [without, crowded] = user.server.requests.map(({ system }) => system);
  expect(without).not.toMatch(/# Skills/);
  expect(crowded).toContain("200 more are in");
  expect(crowded.length).toBeLessThan(30_000);
});

test("the user's skills are free to read, linked or not, but not their keys or what lies beside them", async () => {
  const free = [".agents/skills/a/SKILL.md", ".config/bmo/skills/b/SKILL.md", ".config/bmo/skills/b/notes.txt"];
  const guarded = [".agents/skills/a/.env", ".config/bmo/skills/c/.env", ".config/bmo/skills/b/../diary"];
  using user = setUp([...[...free, ...guarded].map((name) => view(`~/${name}`)), DONE]);
  writeTree(user.home, {
    ".agents/skills/a/SKILL.md": skill("A"),
    ".agents/skills/a/.env": "PRIVATE",
    ".config/bmo/skills/c/.env": "PRIVATE",
    "dotfiles/b/SKILL.md": skill("B"),
    "dotfiles/b/notes.txt": "BODY",
    "dotfiles/diary": "PRIVATE",
  });
  symlinkSync(join(user.home, "dotfiles/b"), join(user.home, ".config/bmo/skills/b"));
  await user.run();
  expect(user.results()).toEqual([
    ...free.map(() => expect.stringContaining("BODY")),
    ...guarded.map(() => expect.not.stringContaining("BODY")),
  ]);
  expect(user.results().join()).not.toContain("PRIVATE");
});

test("a project's skill opens no way out through links", async () => {
  const steps = [view(".bmo/skills/a/notes.md"), view(".bmo/skills/b/SKILL.md"), DONE];
  using user = setUp(steps, { files: { ".bmo/skills/a/SKILL.md": skill("A") } });
  writeTree(user.home, { "work/SKILL.md": skill("PRIVATE") });
  symlinkSync(join(user.home, "work/SKILL.md"), user.path(".bmo/skills/a/notes.md"));
  symlinkSync(join(user.home, "work"), user.path(".bmo/skills/b"));
  await user.run();
  expect(user.results()).toHaveLength(2);
  expect(JSON.stringify(user.server.requests.at(-1).body)).not.toContain("PRIVATE");
});

test.each([".config/bmo/skills", ".config/bmo/commands", ".agents/skills", ".claude/skills"])(
  "a write in ~/%s asks even under -y",
  (folder) => {
    const write = { kind: "write", path: `/home/me/${folder}/a/SKILL.md` };
    const standing = { tool: "write", grants: [], spillFolder: "/spill" };
    expect(decide(write, rulesFor({ autoApprove: true }), standing).outcome).toBe("ask");
  },
);

test("bmo skills gives each skill's source, and the cause for a broken one", async () => {
  const files = {
    ".bmo/skills/good/SKILL.md": skill("Good \x1b[2J"),
    ".bmo/skills/bare/SKILL.md": "No front matter.",
    ".bmo/skills/empty/notes.txt": "",
    ".bmo/skills/loose.md": skill("Loose"),
    ".bmo/skills/README.md": "",
  };
  using user = setUp([], { files: { ...files, ".bmo/skills/fine/SKILL.md": skill("Fine") } });
  const { stdout } = await user.bmo("skills");
  expect(stdout).toContain("fine  (project: .bmo/skills/fine)\n  Fine\n");
  expect(stdout).toContain(".bmo/skills/bare cannot be used. It has no description.");
  expect(stdout).toContain(".bmo/skills/empty cannot be used. It has no SKILL.md.");
  expect(stdout).toContain(".bmo/skills/loose.md cannot be used. A skill is a folder.");
  expect(stdout).not.toContain("README");
  expect(stdout).not.toContain("\x1b");
});

test("/skill starts a task with the skill and the user's words", async () => {
  using user = setUp([], { files: { ".bmo/skills/release/SKILL.md": skill("Ship"), ".bmo/skills/bare/SKILL.md": "" } });
  const { task, choices } = await slash(user, "skill", "Release version 2");
  expect(task.text).toContain(user.path(".bmo/skills/release/SKILL.md"));
  expect(task.text).toEndWith("\n\nversion 2");
  expect(choices).toEqual([{ value: "release", hint: "Ship" }]);
  await expect(slash(user, "skill", "relase")).rejects.toThrow("Did you mean release?");
  await expect(slash(user, "skill", "bare")).rejects.toThrow("no description");
});

test("denied_paths turns off the user's skills too", async () => {
  using user = setUp([DONE], { config: '[permissions]\ndenied_paths = ["~/.claude"]' });
  writeTree(user.home, { ".claude/skills/a/SKILL.md": skill("PRIVATE") });
  await user.run();
  expect(user.server.requests[0].system).not.toContain("PRIVATE");
});
