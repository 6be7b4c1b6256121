import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { isAlive, until } from "./support.ts";

async function shell(args, { files = {}, input = "" } = {}) {
  const cwd = scratch(files);
  const env = { PATH: process.env.PATH, LC_ALL: "C.UTF-8", BMO: binary };
  const child = Bun.spawn([binary, "shell", ...args], { cwd, env, stdio: [Buffer.from(input), "pipe", "pipe"] });
  const [stdout, stderr, exit] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { stdout, stderr, exit, signal: child.signalCode, cwd };
}

test("-c takes a name, arguments and the options of set", async () => {
  const result = await shell(["-eo", "pipefail", "-c", 'echo "$0 $# $2"; false | true; echo no', "name", "a", "b c"]);
  expect(result).toMatchObject({ stdout: "name 2 b c\n", exit: 1 });
});

test("a script on stdin leaves the lines after a command for that command", async () => {
  const result = await shell([], { input: 'read x\nhello\nif true; then\n  echo "$x"\nfi\nexit 4' });
  expect(result).toMatchObject({ stdout: "hello\n", exit: 4 });
});

test("a file with a BOM and CRLF runs and is sourced like a clean one", async () => {
  const files = {
    main: '\ufeff#!/bin/bash\r\n. ./lib\r\nif true; then\r\n  echo "$1 $v"\r\nfi\r\n',
    lib: "\ufeffv=2\r\n",
  };
  expect(await shell(["main", "1"], { files })).toMatchObject({ stdout: "1 2\n", stderr: "", exit: 0 });
});

test("bad usage and a missing file are explained", async () => {
  expect((await shell(["--help"])).stdout).toStartWith("Usage: bmo shell");
  expect(await shell(["-Z"])).toMatchObject({ stderr: expect.stringContaining("--help"), exit: 2 });
  expect(await shell(["gone"])).toMatchObject({ stderr: "bmo-sh: gone: No such file or directory\n", exit: 127 });
});

test.each(["if true\necho no\n", "while true\necho no\ndone", "echo no; fi", "{ echo no\n\n", "f( echo no"])(
  "lines before the syntax error in %j run, and the faulty command does not",
  async (faulty) => {
    expect(await shell(["-c", `echo yes\n${faulty}`])).toMatchObject({ stdout: "yes\n", exit: 2 });
  },
);

test("descriptors beyond the first three are inherited", async () => {
  const { stdout } = await shell(["-c", '"$BMO" shell -c \'echo five >&5; cat "$1"\' name <(echo piped) 5>&1']);
  expect(stdout).toBe("five\npiped\n");
});

test("a fatal signal runs the EXIT trap and then ends the process", async () => {
  const result = await shell(["-c", "trap 'echo bye' EXIT; kill -TERM $$; echo no"]);
  expect(result).toMatchObject({ stdout: "bye\n", signal: "SIGTERM" });
});

test("a background program outlives the shell, and a background subshell is waited for", async () => {
  const { stdout, cwd } = await shell(["-c", "sleep 600 &>/dev/null & echo $!; { sleep 0.1; echo late >file; } &"]);
  const pid = Number(stdout);
  expect(isAlive(pid)).toBe(true);
  process.kill(pid);
  expect(readFileSync(join(cwd, "file"), "utf8")).toBe("late\n");
});

test.skipIf(lacks("sh")).each([
  ["sh -c 'echo ready; exec sleep 600'", false],
  ["sh -c 'echo ready; exec sleep 600' | cat", false],
  ["(echo ready; while :; do :; done)", false],
  ["sh -c 'trap \"exit 0\" INT; echo ready; while :; do sleep 0.05; done'", true],
])("after Ctrl+C in `%s`, whether the script goes on is %p", async (command, goesOn) => {
  let screen = "";
  const cwd = scratch();
  const terminal = { data: (_terminal, bytes) => (screen += Buffer.from(bytes)) };
  const child = Bun.spawn([binary, "shell", "-c", `${command}; : >after`], { cwd, terminal });
  await until(() => screen.includes("ready"));
  child.terminal.write("\x03");
  await child.exited;
  child.terminal.close();
  expect(await Bun.file(join(cwd, "after")).exists()).toBe(goesOn);
});

test.each([
  ["coproc cat", "`coproc` is not supported"],
  ["a[2**60]=x", "an index of 2^53 or more is not supported"],
  ["eval 'select x in a; do :; done'", "`select` is not supported"],
  ["set -m", "job control"],
  ["fg", "job control"],
  ["fc", "interactive use"],
  ["r='(a|aa)*\\1b'; [[ $(printf 'a%.0s' {1..80}) =~ $r ]]", "back-references take too long"],
  ["echo !(keep)", "shopt -s extglob"],
  ["f() { f; }; f", "nested more than 2000 deep"],
  ["f() { eval f; }; f", "nested more than 2000 deep"],
  ["x=x; echo $((x))", "recursion level"],
  ["v='${v@P}'; echo \"${v@P}\"", "recursion level"],
  ["echo {1..99999999999}", "more than 1000000 words"],
  ["echo {1..1000}{1..1000}{1..9}", "more than 1000000 words"],
  ["x=$(yes)", "cannot be held in memory"],
  ["printf %999999999999s", "wider than"],
  ["[[ a =~ (a{1000}){1000} ]]", "too large"],
])("`%s` is refused by name", async (script, cause) => {
  const { stdout, stderr, exit } = await shell(["-c", script]);
  expect(stderr).toContain(cause);
  expect(stdout).toBe("");
  expect(exit).not.toBe(0);
});

test("patterns that make a backtracking matcher take for ever are answered", async () => {
  const script = `s=$(printf %0200d 0) long=$(printf %0200000d 0)
    [[ $s == *0*0*0*0*0*0*0*0*0*0*0*0*1 || $s == +(+(+(0)))1 || $long =~ ^(0*)*(0+)+1$ ]]; echo $?
    a=\${long//0*1/} b=\${long%0*1}; echo \${#a} \${#b} $(($(seq -s+ 100000)))`;
  expect((await shell(["-c", script])).stdout).toBe("1\n200000 200000 5000050000\n");
});
