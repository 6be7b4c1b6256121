import { afterAll, expect, test } from "bun:test";
import { chmodSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../support/scratch.ts";
import { compiledShell, isAlive, run, start } from "./support.ts";

const shell = compiledShell();
afterAll(() => shell.close());

const refuseTouch = (action) => ({ allowed: !action.argv?.[0].endsWith("touch") });

test("an exec is judged after expansion, with its program, folder and changed variables", async () => {
  const cwd = scratch({ "sub/é.txt": "" });
  const { actions } = await run(shell, "cd sub; c=ls; A=1 $c *.txt; missing 'a b'; echo builtin; kill -0 $$", { cwd });
  const sub = join(cwd, "sub");
  const moved = { OLDPWD: cwd, PWD: sub };
  expect(actions).toEqual([
    { kind: "exec", argv: ["ls", "é.txt"], program: Bun.which("ls"), cwd: sub, changedEnv: { A: "1", ...moved } },
    { kind: "exec", argv: ["missing", "a b"], cwd: sub, changedEnv: moved },
    { kind: "exec", argv: ["kill", "-0", expect.any(String)], cwd: sub, changedEnv: moved },
  ]);
});

test("files are judged as the kernel would open them, and the shell's own descriptors are not", async () => {
  const cwd = scratch({ "sub/in": "", lib: ":" });
  const own = ": >/dev/null >/dev/stderr </dev/stdin 3>/dev/fd/1 >/proc/self/fd/2 <<<text < <(:)";
  const { actions } = await run(shell, `: <sub/../sub/in >>log; : <>both; source ./lib; : "$(<lib)"; ${own}`, { cwd });
  expect(actions.map(({ kind, path }) => `${kind} ${path.replace(cwd, "")}`)).toEqual([
    "read /sub/../sub/in",
    "write /log",
    "read /both",
    "write /both",
    "read /./lib",
    "read /lib",
  ]);
});

test("/dev/tcp is refused by name", async () => {
  const { output, actions, exitCode } = await run(shell, ": >/dev/tcp/host.invalid/1");
  expect(output).toContain("/dev/tcp is not supported");
  expect(actions).toEqual([]);
  expect(exitCode).toBe(1);
});

test.each([
  "touch m || true",
  "(touch m); :",
  'x=$(touch m) || echo "$x"',
  "touch m | cat",
  "cat <(touch m)",
  "touch m & wait",
  "eval 'tou''ch m'",
  "{touch,m}",
  "/usr/bin/touc[h] m",
  "f() { command touch m; }; f",
  "exec touch m",
  "./no-shebang",
  "shopt -s expand_aliases; alias t=touch\nt m",
  "v='a[$(touch m)]'; (( v ))",
  "PS4='$(touch m)'; set -x; :",
  "cat <<E\n`touch m`\nE",
])("nothing runs after a refusal in `%s`", async (script) => {
  const cwd = scratch({ "no-shebang": "touch m; : >inner" });
  chmodSync(join(cwd, "no-shebang"), 0o755);
  const { exitCode } = await run(shell, `trap ': >trapped' EXIT ERR TERM\n${script}\n: >after`, {
    cwd,
    judge: refuseTouch,
  });
  expect(exitCode).toBe(126);
  expect(readdirSync(cwd)).toEqual(["no-shebang"]);
});

test("a refusal keeps the output so far and ends what was already running", async () => {
  const refused = await run(shell, "sleep 600 & echo $!; touch m", { judge: refuseTouch });
  await refused.ended;
  expect(refused.output).toMatch(/^\d+\n$/);
  expect(isAlive(Number(refused.output))).toBe(false);
});

test("a refused redirection does not create its file", async () => {
  const { cwd } = await run(shell, "echo text >file", { judge: () => ({ allowed: false }) });
  expect(readdirSync(cwd)).toEqual([]);
});

test("a judge that throws refuses", async () => {
  const { cwd, exitCode } = await run(shell, "touch m", { judge: () => Promise.reject(new Error("broken")) });
  expect(exitCode).toBe(126);
  expect(readdirSync(cwd)).toEqual([]);
});

test("a ruling can change the arguments and add variables", async () => {
  const judge = ({ argv }) => ({ allowed: true, argv: [...argv, "ADDED"], env: { ADDED: "yes" } });
  expect((await run(shell, "OWN=1 printenv OWN", { judge })).output).toBe("1\nyes\n");
});

test("a script can be killed while its question is open", async () => {
  const asked = Promise.withResolvers();
  const waiting = start(shell, "touch m", { judge: () => new Promise(() => asked.resolve()) });
  await asked.promise;
  await waiting.kill();
  expect(readdirSync(waiting.cwd)).toEqual([]);
});

test("`$!` is the program's real pid even when the ruling is slow", async () => {
  const judge = () => Bun.sleep(30).then(() => ({ allowed: true }));
  const job = await run(shell, "cd . && sleep 600 >log & echo $!", { judge });
  expect(isAlive(Number(job.output))).toBe(true);
  await job.kill();
});

test.skipIf(process.platform !== "linux")("a name that is not UTF-8 cannot hide a file from the judge", async () => {
  const cwd = scratch({ secret: "hidden\n" });
  const odd = (name) => Buffer.from(`${cwd}/${name}\xff`, "latin1");
  symlinkSync("secret", odd("link"));
  writeFileSync(odd("plain"), "shown\n");
  const { output } = await run(shell, "cat plain*\ncat link*\ncat <link*\ngrep -f$'link\\xff' secret", { cwd });
  expect(output).toStartWith("shown\n");
  expect(output).not.toContain("hidden");
  expect(output.match(/name is not UTF-8/g)).toHaveLength(3);
});
