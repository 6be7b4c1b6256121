import { afterAll, describe, expect, test } from "bun:test";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { openShell } from "../../src/shell/launch.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { compiledShell, run, start, until } from "./support.ts";

describe.each(["posix", "portable"])("with the %s back end", (backEnd) => {
  const shell = compiledShell({ BMO_SHELL_IO: backEnd });
  afterAll(() => shell.close());

  test("a script gives its output and errors in order, and its exit code", async () => {
    const result = await run(shell, "echo one; echo twö >&2; echo three | cat; exit 3");
    expect(result).toMatchObject({ output: "one\ntwö\nthree\n", exitCode: 3, leftRunning: false });
    await result.ended;
  });

  test("a script has empty input and only the environment that it was given", async () => {
    const { output } = await run(shell, 'cat; read line; echo "$? $GIVEN ${BMO_SHELL_IO-unset}"', {
      env: { GIVEN: "x" },
    });
    expect(output).toBe("1 x unset\n");
  });

  test("the next script reuses the process and finds nothing of the last", async () => {
    const show = 'echo "$$ $(umask) ${v-} $(trap) $(type -t f) $- ${PWD##*/}"; { : >&3; } 2>/dev/null && echo open';
    const cwd = scratch({ "sub/file": "" });
    const before = await run(shell, show, { cwd });
    await run(shell, "v=1; export v; umask 077; trap : USR1; f() { :; }; exec 3>log; cd sub; set -eu; ls", { cwd });
    expect((await run(shell, show, { cwd })).output).toBe(before.output);
  });

  test("a syntax error anywhere stops all of the script", async () => {
    const { exitCode, output, cwd } = await run(shell, "touch made\nif true");
    expect(exitCode).toBe(2);
    expect(output).toContain("line 2");
    expect(readdirSync(cwd)).toEqual([]);
  });

  test("a background job outlives its script, goes on printing and asking, and then ends", async () => {
    const job = start(shell, "{ until [ -e go ]; do sleep 0.01; done; /bin/echo late; } & echo early");
    expect(await job.finished).toEqual({ exitCode: 0, leftRunning: true, failedPrograms: [] });
    expect(job.output()).toBe("early\n");
    expect((await run(shell, "echo meanwhile")).output).toBe("meanwhile\n");
    writeFileSync(join(job.cwd, "go"), "");
    await job.ended;
    expect(job.output()).toBe("early\nlate\n");
    expect(job.actions.at(-1).argv).toEqual(["/bin/echo", "late"]);
  });

  test.each([
    "while :; do :; done",
    "f() { (( $1 > 60 )) || { (f $(($1 + 1))); (f $(($1 + 1))); }; }; f 0",
    "while :; do echo flood; done | cat >/dev/null",
    "read -r line </dev/zero",
    "trap '' TERM; sleep 600",
  ])("kill ends `%s`", async (script) => {
    const busy = start(shell, `echo started; ${script}`);
    await until(() => busy.output() !== "");
    await busy.kill();
    expect(await busy.finished).toEqual({ exitCode: 137, leftRunning: false });
  });

  test("killing a script that has ended leaves the next one alone", async () => {
    const first = await run(shell, "true");
    const second = start(shell, "sleep 0.05; echo survived");
    await first.kill();
    await second.finished;
    expect(second.output()).toBe("survived\n");
  });

  test.each(["kill $$", "kill 0", "sh -c 'kill $PPID'; sleep 600"])("`%s` ends only the script", async (script) => {
    expect(await run(shell, `trap 'echo bye' EXIT; ${script}; echo after`)).toMatchObject({
      exitCode: 143,
      output: "bye\n",
    });
    expect((await run(shell, "echo next")).output).toBe("next\n");
  });

  test("large output arrives whole", async () => {
    const { output } = await run(shell, "seq 300000");
    expect(output).toBe(Array.from({ length: 300_000 }, (_, index) => `${index + 1}\n`).join(""));
  });

  test("a working folder that is gone is named", async () => {
    const cwd = join(scratch(), "gone");
    expect(await run(shell, "echo ran", { cwd })).toMatchObject({
      exitCode: 1,
      output: `The working folder ${cwd} does not exist.\n`,
    });
  });
});

test("by default the child is this same bmo", async () => {
  const shell = openShell();
  expect((await run(shell, "echo hello")).output).toBe("hello\n");
  await shell.close();
});

test.skipIf(lacks("sh"))("the child works behind a launcher that only passes bytes along", async () => {
  const shell = openShell({ command: ["sh", "-c", 'cat | "$0" "$1" | cat', binary] });
  const result = await run(shell, "echo far > file; cat file");
  expect(result).toMatchObject({ output: "far\n", exitCode: 0 });
  expect(existsSync(join(result.cwd, "file"))).toBe(true);
  await shell.close();
});

test.skipIf(lacks("sh"))("a launcher that fails or chatters is reported in the output", async () => {
  const failing = await run(openShell({ command: ["sh", "-c", "echo no such image >&2; exit 125"] }), "echo ran");
  expect(failing).toMatchObject({ output: "no such image\n", exitCode: 125 });
  const chatty = await run(openShell({ command: ["sh", "-c", "echo Welcome to the host; sleep 600"] }), "echo ran");
  expect(chatty.output).toContain("Welcome to the host");
  expect(chatty.exitCode).not.toBe(0);
  expect(() => start(openShell({ command: ["/no/such/launcher"] }), "true")).toThrow("could not be started");
});

test("importing the launcher loads neither the parser nor the interpreter", async () => {
  const built = await Bun.build({ entrypoints: [join(import.meta.dir, "../../src/shell/launch.ts")], target: "bun" });
  expect(await built.outputs[0].text()).not.toMatch(/unbash|shell\/execution/);
});
