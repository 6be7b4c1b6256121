import { expect, test } from "bun:test";
import { join } from "node:path";
import { MAX_COMMANDS } from "../../src/analysis/exec.ts";
import { analyzeAction } from "../../src/analysis/index.ts";
import { isCoveredBy } from "../../src/policy/grants.ts";
import { createProject, TYPICAL } from "./project.ts";

const { judge, judgeExec, createEnvironment, decideAll, root, env } = createProject({
  ...TYPICAL,
  ".env": "",
  "a.pem": "",
  "bin/ls": "",
});

/** Lists what would be asked at this exec, after the script's own prompt was approved. */
async function listRepeatPrompts(script, argv, action = {}, settings = {}) {
  const environment = { ...createEnvironment(settings), call: {} };
  const approved = (await judge(script, settings, environment)).effects;
  const { effects } = await judgeExec(argv, { ...action, environment: { ...environment } });
  return decideAll(
    effects.filter((effect) => !approved.some((each) => isCoveredBy(effect, each))),
    environment,
  ).parts;
}

test.each([
  ["rm $x", ["rm", "README.md", "CHANGELOG.md"]],
  ["rm *.md", ["rm", "CHANGELOG.md", "README.md"]],
  ["cat .env", ["cat", ".env"]],
  ["timeout $t make all", ["timeout", "5", "make", "all"]],
  ["sh -c 'for f in *; do wc $f; done'", ["sh", "-c", "for f in *; do wc $f; done"]],
  ["find src -type f | xargs wc -l", ["xargs", "wc", "-l"]],
  ["find src -type f | xargs rm", ["xargs", "rm"]],
  ["cat list | xargs cat", ["xargs", "cat"]],
  ["cat README.md | rg x", ["rg", "x"]],
])("an approved %j does not ask again", async (script, argv) => {
  expect(await listRepeatPrompts(script, argv)).toEqual([]);
});

test.each([
  ["make() { ls; }; make", ["make"]],
  ["trap 'rm x' EXIT", ["trap", "rm x", "EXIT"]],
  ["$CMD", ["no-such-program"]],
])("%j starts no program at %j, so that does not ask", async (script, argv) => {
  expect(await listRepeatPrompts(script, argv, { program: undefined })).toEqual([]);
});

test("a script that changes PATH is asked about once", async () => {
  const changedEnv = { PATH: `/opt/tools:${env.PATH}` };
  expect(await listRepeatPrompts("export PATH=/opt/tools:$PATH; make | tail", ["tail"], { changedEnv })).toEqual([]);
});

test("a shell whose here-document was seen does not need the user again under -y", async () => {
  const settings = { yes: true, denied_commands: ["git push"] };
  expect(await listRepeatPrompts("bash <<EOF\nls\nEOF", ["bash"], {}, settings)).toEqual([]);
  expect(await listRepeatPrompts("$S <<EOF\nls\nEOF", ["bash"], {}, settings)).toHaveLength(1);
});

test.each([
  ['cat "$f"', ["cat", ".env"], "read .env"],
  ["rm $x", ["rm", ".git/config"], "write .git/config"],
  ["sort $flags README.md", ["sort", "-o", "x", "README.md"], "run sort -o x README.md"],
  ["$CMD", ["make"], "run make"],
  ["rg x $nothing", ["rg", "x"], "read a.pem"],
  ["find src | xargs cat; echo .env | $X cat", ["xargs", "cat"], "run cat …"],
])("what %j turns out to do is asked about at exec", async (script, argv, part) => {
  expect(await listRepeatPrompts(script, argv)).toEqual([part]);
});

test("the program that the shell found counts, not the name", async () => {
  expect((await judgeExec(["ls"], { program: join(root, "bin/ls") })).outcome).toBe("ask");
});

test("a redirection is judged by where it leads", async () => {
  const environment = createEnvironment();
  const parts = async (kind, path) =>
    decideAll((await analyzeAction({ kind, path }, environment)).effects, environment).parts;
  expect(await parts("write", "/dev/null")).toEqual([]);
  expect(await parts("write", `${root}/src/../out`)).toEqual(["write out"]);
  expect(await parts("read", `${root}/.env`)).toEqual(["read .env"]);
});

test("a script with too many commands is refused with the reason", async () => {
  await expect(judge(":\n".repeat(MAX_COMMANDS + 1))).rejects.toThrow("too many to check");
});

test("judging stops when the call is cancelled", async () => {
  await expect(judge("grep -r x .", {}, { ...createEnvironment(), signal: AbortSignal.abort() })).rejects.toThrow();
});
