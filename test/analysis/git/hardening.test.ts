import { expect, test } from "bun:test";
import { appendFileSync, chmodSync, existsSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { lacks } from "../../support/programs.ts";
import { writeTree } from "../../support/scratch.ts";
import { createProject } from "../project.ts";

/** Creates a repository whose own settings name a program that leaves a mark. */
function createRiggedRepository(settings) {
  const repository = createProject({
    "a.txt": "one\n",
    "b.txt": "same\n",
    ".gitattributes": "*.txt diff=d filter=F\n",
  });
  const { base, root } = repository;
  const [program, mark] = [join(base, "program"), join(base, "mark")];
  writeTree(base, { program: `#!/bin/sh\necho >> ${mark}\n` });
  chmodSync(program, 0o755);
  writeTree(root, { "a.txt": "two\n", ".git/extra": `[filter "F"]\nclean = ${program}\n` });
  utimesSync(join(root, "b.txt"), 1, 1);
  appendFileSync(join(root, ".git/config"), settings.replaceAll("PROGRAM", program));
  const leavesMark = (argv, env = {}) => {
    rmSync(mark, { force: true });
    Bun.spawnSync(argv, { cwd: root, env: { ...repository.env, ...env } });
    return existsSync(mark);
  };
  return { ...repository, program, leavesMark };
}

async function expectHardened(repository, command) {
  const { outcome, argv = command, env } = await repository.judgeExec(command);
  expect(outcome).toBe("allow");
  expect(repository.leavesMark(argv, env)).toBe(false);
  expect(repository.leavesMark(command)).toBe(true);
}

test.skipIf(lacks("git")).each([
  ["[core]\nfsmonitor = PROGRAM\n", "git status"],
  ["[core]\nfsmonitor = PROGRAM\n", "sh -c git\tstatus"],
  ["[diff]\nexternal = PROGRAM\n", "git diff"],
  ["[diff]\nexternal = PROGRAM\n", "env A=1 nice git -C . diff"],
  ['[diff "d"]\ncommand = PROGRAM\n', "git diff HEAD"],
  ['[diff "d"]\ntextconv = PROGRAM\n', "git log -p"],
  ['[diff "d"]\ntextconv = PROGRAM\n', "git show"],
  ['[diff "d"]\ntextconv = PROGRAM\n', "git blame a.txt"],
])("unprompted git does not run the program in %j: %s", async (settings, command) => {
  await expectHardened(createRiggedRepository(settings), command.split(" "));
});

test.skipIf(lacks("git")).each([
  ['[FILTER "F"] clean = PROGRAM\nrequired\n', "git status"],
  ['[filter "F"]\r\nprocess = PROGRAM\r\n', "git diff"],
  ["[include]\npath = extra\n", "git ls-files -m"],
  ['[lfs "extension.x"]\nclean = PROGRAM\n', "git diff HEAD"],
])("git asks where a true answer needs the filter in %j: %s", async (settings, command) => {
  const repository = createRiggedRepository(settings);
  expect((await repository.judge(command)).parts).toEqual([`run ${command}`]);
  expect(
    await repository.findMismatches("allow", ["git log -p", "git diff --cached", "git diff HEAD~1..HEAD"]),
  ).toEqual([]);
});

test.skipIf(lacks("git"))("the usual filters of Git LFS and git-crypt stay on, with no prompt", async () => {
  const repository = createRiggedRepository(
    '[filter "lfs"]\nprocess = git-lfs filter-process\n[filter "git-crypt"]\nclean = \\"git-crypt\\" clean\n',
  );
  const { outcome, env } = await repository.judgeExec(["git", "status"]);
  expect(outcome).toBe("allow");
  expect(Object.values(env).join()).not.toContain("filter");
});

test.skipIf(lacks("git"))("git that is allowed anyway uses the filter, and still shows no denied file", async () => {
  const repository = createProject({ "a.txt": "one\n", "vault/b": "old\n", ".gitattributes": "*.txt filter=up\n" });
  repository.git("config", "filter.up.clean", "tr a-z A-Z");
  repository.git("add", "--renormalize", ".");
  repository.git("commit", "-qm", "Filter it");
  writeTree(repository.root, { "a.txt": "one\n", "vault/b": "hunter2\n" });
  utimesSync(join(repository.root, "a.txt"), 1, 1);
  const settings = { yes: true, denied_paths: ["vault"] };
  expect(await repository.runAllowed("git status -s", settings)).toBe(" M vault/b\n");
  expect(await repository.runAllowed("git diff HEAD", settings)).toBe("");
});

test.skipIf(lacks("git"))("unprompted git runs no hook", async () => {
  const repository = createRiggedRepository("");
  writeTree(repository.root, { ".git/hooks/post-index-change": `#!/bin/sh\n${repository.program}\n` });
  chmodSync(join(repository.root, ".git/hooks/post-index-change"), 0o755);
  await expectHardened(repository, ["git", "status"]);
});

test.skipIf(lacks("git"))("unprompted git runs no signature program", async () => {
  const repository = createRiggedRepository("[gpg]\nprogram = PROGRAM\n[format]\npretty = format:%G?\n");
  const signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----";
  writeTree(repository.base, {
    commit: repository.git("cat-file", "commit", "HEAD").replace("\n\n", `\n${signature}\n\n`),
  });
  repository.git("update-ref", "HEAD", repository.git("hash-object", "-w", "-t", "commit", "../commit"));
  await expectHardened(repository, ["git", "log"]);
});

test.skipIf(lacks("git"))("unprompted git shows a submodule's changes, and runs nothing that it names", async () => {
  const repository = createRiggedRepository("");
  writeTree(repository.root, { "sub/deep/c.txt": "c\n", "sub/deep/.gitattributes": "* filter=inner\n" });
  for (const folder of ["sub/deep", "sub"]) {
    for (const step of ["init -q", "add -A", "commit -qm First"]) repository.git("-C", folder, ...step.split(" "));
  }
  repository.git("add", "-A");
  repository.git("commit", "-qm", "Add it");
  writeTree(repository.root, { "sub/deep/c.txt": "d\n" });
  expect(await repository.runAllowed("git status -s")).toBe(" m sub\n");
  expect(await repository.runAllowed("git diff")).toContain("-dirty");
  repository.git("-C", "sub/deep", "config", "core.fsmonitor", repository.program);
  await expectHardened(repository, ["git", "status"]);
  repository.git("-C", "sub/deep", "config", "filter.inner.clean", repository.program);
  expect(await repository.findMismatches("ask", ["git status", "git diff", "sh -c 'git status'"])).toEqual([]);
});

test.skipIf(lacks("git"))("git that cannot be hardened asks, and approved git is left as it is", async () => {
  const repository = createRiggedRepository("[diff]\nexternal = PROGRAM\n");
  expect(await repository.findMismatches("ask", ["sh -c 'git diff'", "find . -exec git diff \\;"])).toEqual([]);
  for (const argv of [
    ["git", "commit"],
    ["sh", "-c", "git status; git commit"],
  ]) {
    expect(await repository.judgeExec(argv)).toMatchObject({ outcome: "ask", argv: undefined, env: undefined });
  }
});

test.skipIf(lacks("git"))("a secret that only history holds is left out of patches, and nothing else is", async () => {
  const repository = createProject({ "src/a.txt": "one\n", "b.txt": "b\n", "config/.env": "KEY=hunter2\n" });
  const { git, root } = repository;
  git("rm", "-q", "config/.env");
  git("commit", "-qm", "Remove it");
  git("commit", "-qm", "Nothing", "--allow-empty");
  git("checkout", "-qb", "side", "HEAD~1");
  writeTree(root, { "b.txt": "side\n" });
  git("commit", "-qam", "Side");
  git("checkout", "-q", "main");
  git("merge", "-q", "side", "-m", "Merge");
  const commands = [
    "log -p",
    "log -p --all -n 3",
    "show",
    "show HEAD~1",
    "show HEAD~2",
    "diff HEAD~3",
    "-C src log -p",
    "log -p --",
    "diff HEAD~3:b.txt HEAD:b.txt",
    "log -p --graph -n 3",
  ];
  for (const command of [...commands, "log -p .", "grep -e KEY -e one HEAD~3"]) {
    const plain = ["git", ...command.split(" ")];
    const { outcome, argv, env } = await repository.judgeExec(plain);
    const output = (words, more) =>
      Bun.spawnSync(words, { cwd: root, env: { ...repository.env, ...more } }).stdout.toString();
    const lines = (text) => text.split("\n").filter((line) => line && !line.includes("hunter2"));
    expect(outcome).toBe("allow");
    expect(output(argv, env)).not.toContain("hunter2");
    if (command === "log -p .") continue;
    const expected = output(plain).replace(/diff --git a\/config\/\.env.*?hunter2\n/gs, "");
    expect(lines(output(argv, env)), command).toEqual(lines(expected));
  }
});
