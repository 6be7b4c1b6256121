import { describe, expect, test } from "bun:test";
import { lacks } from "../../support/programs.ts";
import { writeTree } from "../../support/scratch.ts";
import { createProject } from "../project.ts";

const HIDDEN = ["config/.env", "config/keys/k.txt", "test/[a] server.p8", "vault/deep/plan"];
const DENIED = { denied_paths: ["config/{keys,certs}/**", "vault"] };

function createTwoCommits({ removesHidden }) {
  const repository = createProject({
    "config/a": "old\n",
    ...Object.fromEntries(HIDDEN.map((name) => [name, "hunter2\n"])),
  });
  if (removesHidden) repository.git("rm", "-qr", "config/.env", "config/keys", "vault");
  writeTree(repository.root, { "config/a": "new\n" });
  repository.git("commit", "-qam", "Second");
  return repository;
}

describe.skipIf(lacks("git"))("git's history", () => {
  test.each([false, true])(
    "is shown without its secret and denied files (removed since: %p)",
    async (removesHidden) => {
      const { runAllowed, findMismatches } = createTwoCommits({ removesHidden });
      const commands = [
        "git show HEAD",
        "git show HEAD~1",
        "git log -p",
        "git log -p config test",
        "timeout 9 git -C config log -p",
        "git diff HEAD~1",
        "git diff-tree -p --root HEAD~1",
        "git grep -e old -e hunter HEAD~1",
        "git show HEAD~1:config..HEAD",
      ];
      expect(await findMismatches("allow", commands, DENIED)).toEqual([]);
      for (const command of commands) {
        const output = await runAllowed(command, DENIED);
        expect(output, command).not.toContain("hunter2");
        expect(output, command).toContain("old");
      }
    },
  );

  test("is shown under -y with its secret files, and without its denied ones", async () => {
    const output = await createTwoCommits({ removesHidden: false }).runAllowed("git log -p", { ...DENIED, yes: true });
    expect(output.match(/(?<=^\+\+\+ b\/).*\S/gm)).toEqual([
      "config/a",
      "config/.env",
      "config/a",
      "test/[a] server.p8",
    ]);
  });

  test("asks for a folder as it was, which may have held anything", async () => {
    const { findMismatches } = createTwoCommits({ removesHidden: true });
    const folders = `
      git diff HEAD~1:config HEAD:config
      git diff HEAD~1:config..HEAD:config
      git diff HEAD@{1}:config HEAD^{tree}:config
      git diff-tree -p HEAD~1:config HEAD:config
      git grep x HEAD~1:config
      git grep x HEAD HEAD~1:config
      cd config && git grep x HEAD~1:./`;
    expect(await findMismatches("ask", folders)).toEqual([]);
    expect(await findMismatches("ask", ["git grep x HEAD~1:config"], { ...DENIED, yes: true })).toEqual([]);
    expect(await findMismatches("allow", folders, { yes: true })).toEqual([]);
    const files = ["git diff HEAD~1:config/gone HEAD:config/a", "git show HEAD~1:config", "git grep x HEAD:config/a"];
    expect(await findMismatches("allow", files, DENIED)).toEqual([]);
  });
});
