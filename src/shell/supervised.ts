import { parse } from "node:path";
import type { Subprocess } from "bun";
import { ownCommand } from "../config/executable.ts";
import { killDescendants } from "./io/process-tree.ts";
import { buildChildEnv } from "./launch.ts";
import { SUPERVISOR_OPTION } from "./role.ts";

/** How long the keeper has to end the program before that is done for it. */
const STOP_TIMEOUT_MILLISECONDS = 3000;

export interface SupervisedCommand {
  command: string[];
  cwd: string;
  /** Its whole environment. */
  env: Record<string, string>;
}

export interface SupervisedProcess extends Pick<Subprocess<"pipe", "pipe", "pipe">, "stdin" | "stdout" | "stderr"> {
  /** The exit code, once all that the program started has gone too. 127 if it could not start, as stderr says. */
  ended: Promise<number>;
  /** Closes its input, and a moment later ends whatever is left of it. */
  end(): Promise<void>;
}

/**
 * Starts a long-lived program that cannot outlive bmo, and neither can anything that it starts. Its parent is a
 * keeper, which ends them all when its channel to bmo closes, as the system sees to even after `kill -9`.
 */
export function spawnSupervised(program: SupervisedCommand): SupervisedProcess {
  const supervisor = Bun.spawn([...ownCommand(), "shell", SUPERVISOR_OPTION], {
    cwd: parse(process.execPath).root,
    env: buildChildEnv(),
    stdio: ["pipe", "pipe", "pipe"],
    detached: true,
    windowsHide: true,
    ipc() {},
  });
  supervisor.send(program);
  // A keeper that was killed outright had no chance to clear up.
  const ended = supervisor.exited.finally(() => supervisor.signalCode && killDescendants(supervisor.pid, 0));

  async function end(): Promise<void> {
    const timer = setTimeout(() => supervisor.kill("SIGKILL"), STOP_TIMEOUT_MILLISECONDS);
    // Writing fails if the program has gone already.
    void Promise.try(() => supervisor.stdin.end()).catch(() => {});
    supervisor.disconnect();
    await ended;
    clearTimeout(timer);
  }

  return { stdin: supervisor.stdin, stdout: supervisor.stdout, stderr: supervisor.stderr, ended, end };
}
