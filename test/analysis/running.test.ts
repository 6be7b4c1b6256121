import { afterAll, expect, test } from "bun:test";
import { analyzeAction } from "../../src/analysis/index.ts";
import { isCoveredBy } from "../../src/policy/grants.ts";
import { compiledShell } from "../shell/support.ts";
import { lacks } from "../support/programs.ts";
import { createProject, EXPLORING, TYPICAL } from "./project.ts";

const shell = compiledShell();
afterAll(() => shell.close());

/** Runs a harmless script whose own prompt is approved, and returns what would be asked or refused after that. */
async function listRuntimePrompts(repository, script, settings = {}) {
  const environment = repository.createEnvironment(settings);
  const approved = (await repository.judge(script, settings, environment)).effects;
  const asked = [];
  async function judge(action) {
    const { effects, ...hardening } = await analyzeAction(action, environment);
    const open = effects.filter((effect) => !approved.some((each) => isCoveredBy(effect, each)));
    const { parts } = repository.decideAll(open, environment);
    asked.push(...parts);
    return parts.length > 0 ? { allowed: false } : { allowed: true, ...hardening };
  }
  await shell.start({ script, cwd: repository.root, env: repository.env, judge, onOutput() {} }).ended;
  return asked;
}

test.skipIf(lacks("git"))("an exploring command that needs no prompt beforehand needs none as it runs", async () => {
  const repository = createProject();
  const asked = [];
  for (const script of EXPLORING) {
    if ((await repository.judge(script)).outcome === "allow")
      asked.push(...(await listRuntimePrompts(repository, script)));
  }
  expect(asked).toEqual([]);
});

test
  .skipIf(lacks("git"))
  .each([
    "mkdir -p out/a && cd out/a && echo hi > log && cp log copy && rm ./*",
    'for f in src/*.ts; do cp "$f" "$f.bak"; done; find src -name "*.bak" -exec rm {} +',
    "grep -rl TODO src | xargs touch; git diff --name-only | xargs -r wc -l",
    'export PATH="$PWD/tools:$PATH"; touch a | tail -1',
    "tidy() { rm -f a; }; trap tidy EXIT; timeout 5 sh -c 'for n in 1 2; do touch a; done'",
    "sh <<EOF\ntouch a\nEOF",
    "command git status; cat .env > ../outside/copy; exec touch a",
  ])("once approved, %j runs without another prompt", async (script) => {
  expect(await listRuntimePrompts(createProject({ ...TYPICAL, ".env": "" }), script)).toEqual([]);
});

test.each([
  ["f=.e; cat ${f}nv", "read .env"],
  ["c=$(echo touch); $c a", "run touch a"],
  ['o=out; echo x > "$o"', "write out"],
  ["x=xargs; echo .env | $x cat", "run cat …"],
  ["x='a[$(echo .env | xargs cat)]'; echo a | xargs cat; : $((x))", "run cat …"],
  ["shopt -s dotglob; echo * | xargs cat", "run cat …"],
])("what %j hides until it runs is stopped then", async (script, part) => {
  expect(await listRuntimePrompts(createProject({ ".env": "", a: "" }, { git: false }), script)).toEqual([part]);
});
