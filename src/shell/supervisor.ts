// This is the process that stands between bmo and a program started by supervised.ts. It ends the program's process
// tree when bmo goes.
import { getErrorCode, getErrorMessage } from "../core/errors.ts";
import { killDescendants, killWindowsTree } from "./io/process-tree.ts";
import { openSystem } from "./io/system.ts";
import type { SupervisedCommand } from "./supervised.ts";

/** A program has this long to exit once its input has closed, and again between SIGTERM and SIGKILL. */
const GRACE_MILLISECONDS = 300;
const NOT_STARTED = 127;

/** Runs the program that the parent sends, on this process's own streams, and returns its exit code. */
export async function runSupervisor(): Promise<number> {
  const sent = new Promise<SupervisedCommand>((resolve) => process.once("message", resolve));
  const released = new Promise<undefined>((resolve) => {
    for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, () => resolve(undefined));
  });
  (await openSystem()).adoptOrphans();
  const program = await Promise.race([sent, released]);
  const child = program && startCommand(program);
  if (!child) return NOT_STARTED;

  const exitCode = await Promise.race([child.exited, released.then(() => Bun.sleep(GRACE_MILLISECONDS))]);
  if (process.platform === "win32" && exitCode === undefined) killWindowsTree(child.pid);
  await killDescendants(process.pid, GRACE_MILLISECONDS);
  return exitCode ?? 0;
}

function startCommand({ command, cwd, env }: SupervisedCommand): Bun.Subprocess | undefined {
  try {
    return Bun.spawn(command, { cwd, env, stdio: ["inherit", "inherit", "inherit"], windowsHide: true });
  } catch (error) {
    console.error(`${command[0]}: ${getErrorCode(error) === "ENOENT" ? "command not found" : getErrorMessage(error)}`);
    return undefined;
  }
}
