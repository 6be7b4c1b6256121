import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { binary } from "../../scripts/binary.ts";
import { openShell } from "../../src/shell/launch.ts";
import { lacks } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { compiledShell, isAlive, run, start, until } from "./support.ts";

const skip = process.platform !== "linux" || lacks("setsid", "timeout");

/** Leaves four sleepers that print their pids: a plain one, and ones in another group, another session and orphaned. */
const SCATTER = `
  sleeper='echo $$; trap "" TERM; exec sleep 600'
  sh -c "$sleeper" &
  timeout 600 sh -c "$sleeper" &
  setsid sh -c "$sleeper" &
  setsid -f sh -c "$sleeper"
`;

async function pidsIn(output) {
  await until(() => output().split("\n").length > 4);
  const pids = output().trim().split("\n").map(Number);
  expect(pids.filter(isAlive)).toHaveLength(4);
  return pids;
}

/** Another process that opens a shell, runs `script` and then has nothing more to do. */
function startParent(script) {
  const source = `
    import { openShell } from ${JSON.stringify(join(import.meta.dir, "../../src/shell/launch.ts"))};
    const request = { script: ${JSON.stringify(script)}, cwd: process.cwd(), env: { PATH: process.env.PATH } };
    const shell = openShell({ command: [${JSON.stringify(binary)}] });
    shell.start({ ...request, judge: async () => ({ allowed: true }), onOutput: (bytes) => process.stdout.write(bytes) });`;
  const cwd = scratch({ "parent.ts": source });
  const parent = Bun.spawn([process.execPath, "parent.ts"], { cwd, stdout: Bun.file(join(cwd, "out")) });
  return { parent, output: () => readFileSync(join(cwd, "out"), "utf8") };
}

test.skipIf(skip).each(["kill", "close"])("%s ends every process that a script left, wherever it went", async (way) => {
  const shell = compiledShell();
  const job = start(shell, SCATTER);
  expect(await job.finished).toEqual({ exitCode: 0, leftRunning: true, failedPrograms: [] });
  const pids = await pidsIn(job.output);
  await (way === "kill" ? job.kill() : shell.close());
  await job.ended;
  expect(pids.filter(isAlive)).toEqual([]);
});

test.skipIf(skip)("kill -9 of the parent ends them too, even during a busy loop", async () => {
  const { parent, output } = startParent(`${SCATTER} while :; do :; done`);
  const pids = await pidsIn(output);
  parent.kill("SIGKILL");
  await until(() => !pids.some(isAlive));
});

test.skipIf(skip)("a daemon that closed its output still counts as left running", async () => {
  const daemon = await run(compiledShell(), "setsid -f sleep 600 >/dev/null 2>&1");
  expect(daemon.leftRunning).toBe(true);
  await daemon.kill();
});

test.skipIf(skip)("what a child leaves in its session when it is killed outright is ended", async () => {
  const killed = await run(compiledShell(), "sleep 600 & echo $!; sh -c 'sleep 0.1; kill -9 $PPID'");
  expect(killed.exitCode).toBe(137);
  expect(isAlive(Number(killed.output))).toBe(false);
});

test("an idle child does not keep its parent alive, and ends with it", async () => {
  const { parent, output } = startParent("echo $$");
  expect(await parent.exited).toBe(0);
  expect(output()).toMatch(/^\d+\n$/);
  await until(() => !isAlive(Number(output())));
});

test.skipIf(skip)("kill -9 of the parent together with its child ends the commands", async () => {
  const sleeper = `sh -c 'echo $$; trap "" TERM HUP; exec sleep 600'`;
  const { parent, output } = startParent(`echo $$; setsid ${sleeper} & timeout 600 ${sleeper} & ${sleeper}`);
  const [child, ...commands] = await pidsIn(output);
  // Both are stopped first, so that neither can clear up after the other.
  for (const signal of ["SIGSTOP", "SIGKILL"]) for (const pid of [child, parent.pid]) process.kill(pid, signal);
  await until(() => !commands.some(isAlive));
});

test.skipIf(skip)("what a program leaves in its own group goes on when the program ends", async () => {
  const job = await run(compiledShell(), `setsid sh -c 'sleep 600 & echo $!'`);
  expect(isAlive(Number(job.output))).toBe(true);
  await job.kill();
});

test.skipIf(skip || lacks("bwrap"))("without /proc a script is an error at once", async () => {
  const shell = openShell({ command: ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/proc", binary] });
  expect(await run(shell, "echo hi")).toMatchObject({ exitCode: 1, output: expect.stringContaining("needs /proc") });
});

test("a throw in the child is an error at once, and the next script runs", async () => {
  const shell = compiledShell();
  let output = "";
  const onOutput = (bytes) => {
    output += Buffer.from(bytes);
  };
  const { exitCode, failure } = await shell.start({ script: "echo hi", cwd: {}, env: null, onOutput }).finished;
  expect(exitCode).toBe(1);
  expect(failure).toStartWith("the shell failed");
  expect(output).toBe(`bmo: ${failure}\n`);
  expect((await run(shell, "echo hi")).output).toBe("hi\n");
  await shell.close();
});
