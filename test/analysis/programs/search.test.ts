import { expect, test } from "bun:test";
import { dirname } from "node:path";
import * as fc from "fast-check";
import { importRipgrep } from "../../../src/workspace/ripgrep.ts";
import { lacks } from "../../support/programs.ts";
import { createProject } from "../project.ts";

const SECRET = "the hunter2";
const FILES = {
  ".gitignore": "build/\n*.key\n!keep.key\n/top.pem\n.env\n",
  ".git/HEAD": "",
  "a.ts": "the code",
  "src/b.ts": "the code",
  ...Object.fromEntries(
    [
      ".env",
      "top.pem",
      "src/top.pem",
      "lib/x.key",
      "lib/deep/keep.key",
      "build/y.pem",
      ".hid/id_rsa",
      "app/.env.local",
    ].map((name) => [name, `${SECRET} ${name}\n`]),
  ),
};

const some = (...choices) => fc.array(fc.constantFrom(...choices), { maxLength: 4 }).map((words) => words.join(" "));
const one = (...choices) => fc.constantFrom(...choices);
const start = one("", ".", "src", "lib/", "./app", "build", "links", "src lib");
const findTest = one(
  "-name '*.ts'",
  "-iname '*.PEM'",
  "-name '.*'",
  "-type f",
  "-type l",
  "-path './lib/*'",
  "-size -9",
);
const findTerm = fc.oneof(
  findTest,
  findTest.map((text) => `! ${text}`),
  fc.tuple(findTest, findTest).map(([left, right]) => `\\( ${left} -o ${right} \\)`),
  one("-name lib -prune -o -type f", "-path ./src -prune -o -name '*'"),
);
const commands = fc.oneof(
  fc.tuple(
    one("grep -r the", "grep -R the"),
    some(
      "--include='*.ts'",
      "--include='*.pem'",
      "--exclude='*.key'",
      "--exclude='.*'",
      "--exclude-dir=lib",
      "--exclude-dir='.h*'",
    ),
    start,
  ),
  fc.tuple(
    one("rg the"),
    some(
      "--hidden",
      "-u",
      "-L",
      "--no-ignore-vcs",
      "-d2",
      "-tts",
      "-tsh",
      "-g '*'",
      "-g '*.{key,ts}'",
      "-g '!lib'",
      "-g '!*.pem'",
      "-g 'lib/**'",
      "-g '!/src/'",
      "-g '!deep/**'",
    ),
    start,
  ),
  fc.tuple(
    one("find", "find -L"),
    start,
    one("", "-maxdepth 1", "-mindepth 2"),
    fc.array(findTerm, { maxLength: 3 }).map((terms) => terms.join(" ")),
    one("| xargs cat", "-print0 | xargs -0 grep -r the", "-exec cat {} +"),
  ),
);

test.skipIf(lacks("bash", "find", "grep"))("every secret that a search really prints was predicted", async () => {
  const { judge, root, env } = createProject(FILES, {
    git: false,
    links: { "links/file": "../.env", "links/folder": "../lib" },
  });
  const PATH = `${dirname((await importRipgrep()).default)}:${env.PATH}`;
  let leaking = 0;
  const property = fc.asyncProperty(commands, async (words) => {
    const script = words.join(" ");
    const { stdout } = Bun.spawnSync(["bash", "-c", script], { cwd: root, env: { ...env, PATH } });
    const printed = [...stdout.toString().matchAll(/hunter2 (\S+)/g)].map((match) => match[1]);
    const { effects } = await judge(script);
    const predicted = effects.map(({ path }) => path?.slice(root.length + 1));
    leaking += Math.min(printed.length, 1);
    const missed = printed.filter((name) => !predicted.includes(name));
    expect(missed, script).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
  expect(leaking).toBeGreaterThan(30);
});
