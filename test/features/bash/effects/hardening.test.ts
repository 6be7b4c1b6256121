import { expect, test } from "bun:test";
import { appendFileSync, chmodSync, existsSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { lacks } from "../../../support/programs.ts";
import { writeTree } from "../../../support/scratch.ts";
import { project } from "./project.ts";

/** A repository whose own settings name a program that leaves a mark. */
function wired(settings) {
  const repository = project({ "a.txt": "one\n", "b.txt": "same\n", ".gitattributes": "*.txt diff=d filter=F\n" });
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

async function expectDisarmed(repository, command) {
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
  ['[FILTER "F"] clean = PROGRAM\nrequired\n', "git status"],
  ['[filter "F"]\r\nprocess = PROGRAM\r\n', "git diff"],
  ["[include]\npath = extra\n", "git ls-files -m"],
])("unprompted git does not run the program in %j: %s", async (settings, command) => {
  await expectDisarmed(wired(settings), command.split(" "));
});

test.skipIf(lacks("git"))("unprompted git runs no hook", async () => {
  const repository = wired("");
  writeTree(repository.root, { ".git/hooks/post-index-change": `#!/bin/sh\n${repository.program}\n` });
  chmodSync(join(repository.root, ".git/hooks/post-index-change"), 0o755);
  await expectDisarmed(repository, ["git", "status"]);
});

test.skipIf(lacks("git"))("unprompted git runs no signature program", async () => {
  const repository = wired("[gpg]\nprogram = PROGRAM\n[format]\npretty = format:%G?\n");
  const signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----";
  writeTree(repository.base, {
    commit: repository.git("cat-file", "commit", "HEAD").replace("\n\n", `\n${signature}\n\n`),
  });
  repository.git("update-ref", "HEAD", repository.git("hash-object", "-w", "-t", "commit", "../commit"));
  await expectDisarmed(repository, ["git", "log"]);
});

test.skipIf(lacks("git"))("unprompted git runs nothing that a submodule names", async () => {
  const repository = wired("");
  writeTree(repository.root, { "sub/c.txt": "c\n", "sub/.gitattributes": "* filter=inner\n" });
  for (const step of ["init -q", "add -A", "commit -qm First"]) repository.git("-C", "sub", ...step.split(" "));
  repository.git("add", "sub");
  repository.git("-C", "sub", "config", "filter.inner.clean", repository.program);
  utimesSync(join(repository.root, "sub/c.txt"), 1, 1);
  await expectDisarmed(repository, ["git", "status"]);
  expect((await repository.judge("sh -c 'git status'")).outcome).toBe("ask");
});

test.skipIf(lacks("git"))("git that cannot be hardened asks, and approved git is left as it is", async () => {
  const repository = wired("[diff]\nexternal = PROGRAM\n");
  expect(await repository.unlike("ask", ["sh -c 'git diff'", "find . -exec git diff \\;"])).toEqual([]);
  for (const argv of [
    ["git", "commit"],
    ["sh", "-c", "git status; git commit"],
  ]) {
    expect(await repository.judgeExec(argv)).toMatchObject({ outcome: "ask", argv: undefined, env: undefined });
  }
});

test.skipIf(lacks("git"))("a secret that only history holds is left out of patches, and nothing else is", async () => {
  const repository = project({ "src/a.txt": "one\n", "b.txt": "b\n", "config/.env": "KEY=hunter2\n" });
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
    expect([command, ...lines(output(argv, env))]).toEqual([command, ...lines(expected)]);
  }
});
