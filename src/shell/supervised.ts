// This file starts long-lived programs, such as language and MCP servers, so that they cannot outlive bmo. The other
// side is supervisor.ts.
import { parse } from "node:path";
import type { Subprocess } from "bun";
import { getOwnCommand } from "../config/dirs.ts";
import { killDescendants } from "./io/process-tree.ts";
import { buildChildEnv } from "./launch.ts";
import { SUPERVISOR_OPTION } from "./role.ts";

/** The supervisor has this long to end the program before that is done for it. */
const STOP_TIMEOUT_MILLISECONDS = 3000;

export interface SupervisedCommand {
  command: string[];
  cwd: string;
  /** This is the program's whole environment. */
  env: Record<string, string>;
}

export interface SupervisedProcess extends Pick<Subprocess<"pipe", "pipe", "pipe">, "stdin" | "stdout" | "stderr"> {
  /**
   * This resolves to the exit code once all that the program started has gone too. The code is 127 if it could not
   * start, and stderr says why.
   */
  ended: Promise<number>;
  /** Closes the program's input, and a moment later ends whatever is left of it. */
  end(): Promise<void>;
}

/**
 * Starts a program under a supervisor. That ends the program, and all that it started, when its channel to bmo closes,
 * which the system sees to even after `kill -9`.
 */
export function spawnSupervised(program: SupervisedCommand): SupervisedProcess {
  const supervisor = Bun.spawn([...getOwnCommand(), "shell", SUPERVISOR_OPTION], {
    cwd: parse(process.execPath).root,
    env: buildChildEnv(),
    stdio: ["pipe", "pipe", "pipe"],
    detached: true,
    windowsHide: true,
    ipc() {},
  });
  supervisor.send(program);
  // A supervisor that was killed outright had no chance to clear up.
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
