import { readFileSync } from "node:fs";
import { binary } from "../../scripts/binary.ts";
import { openShell } from "../../src/shell/launch.ts";
import { scratch } from "../support/scratch.ts";

/** A shell whose child is the compiled binary. */
export function compiledShell(env = {}) {
  return openShell({ command: [binary], env: { PATH: process.env.PATH, ...env } });
}

/** Starts a script, and gathers its output and the actions that it asks about. */
export function start(shell, script, { cwd = scratch(), env = {}, judge = () => ({ allowed: true }) } = {}) {
  const chunks = [];
  const actions = [];
  const running = shell.start({
    script,
    cwd,
    env: { PATH: process.env.PATH, LC_ALL: "C.UTF-8", ...env },
    judge: async (action) => {
      actions.push(action);
      return judge(action);
    },
    onOutput: (bytes) => chunks.push(Buffer.from(bytes)),
  });
  return { ...running, cwd, actions, output: () => Buffer.concat(chunks).toString() };
}

export async function run(shell, script, options = {}) {
  const started = start(shell, script, options);
  const outcome = await started.finished;
  return { ...started, ...outcome, output: started.output() };
}

export async function until(condition) {
  while (!condition()) await Bun.sleep(5);
}

export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "latin1"));
  } catch {
    return false;
  }
}
