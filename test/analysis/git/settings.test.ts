import { describe, expect, test } from "bun:test";
import { lacks } from "../../support/programs.ts";
import { createProject } from "../project.ts";

describe.skipIf(lacks("git"))("git's settings", () => {
  test.each([
    ["core.hooksPath", ".husky", ".husky/pre-commit"],
    ["core.hooksPath", ".husky/_", ".husky/pre-commit"],
    ["core.hooksPath", ".", "pre-commit"],
    ["include.path", "../team.cfg", "team.cfg"],
    ["includeIf.onbranch:x.path", "../team.cfg", "team.cfg"],
  ])("with %s = %s, protect %s", async (key, value, file) => {
    const { git, findMismatches } = createProject({ "a.txt": "", ".husky/pre-commit": "" });
    git("config", key, value);
    expect(await findMismatches("ask", [`echo x >> ${file}`, `cp a.txt ${file}`], { yes: true })).toEqual([]);
    expect(await findMismatches("allow", ["echo x > a.txt", `cat ${file}`, "git commit -am x"], { yes: true })).toEqual(
      [],
    );
  });

  test("are a secret once they hold a password", async () => {
    const { git, findMismatches } = createProject({ "a.txt": "" });
    const revealing = `
      git remote -v
      git remote get-url origin
      git config -l --local
      git config remote.origin.url
      cat .git/config`;
    git("remote", "add", "origin", "ssh://git@example.com:22/a.git");
    expect(await findMismatches("allow", revealing)).toEqual([]);
    git("remote", "set-url", "origin", "https://me:hunter2@example.com/a.git");
    expect(await findMismatches("ask", revealing, { allowed_commands: ["git"] })).toEqual([]);
    expect(await findMismatches("allow", ["git remote", "git config user.name", "git status"])).toEqual([]);
  });
});
