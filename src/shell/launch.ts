// This is the parent's side of the shell: it starts child processes (child.ts) and runs scripts in them. It loads at
// start-up, so it must import neither the parser nor the interpreter.
import { parse } from "node:path";
import type { Subprocess } from "bun";
import { getOwnCommand } from "../config/dirs.ts";
import { getErrorMessage, Problem } from "../core/errors.ts";
import { stripControlCodes } from "../core/format.ts";
import {
  type Ruling,
  type RunningShell,
  SHELL_FAULT_STATUS,
  type Shell,
  type ShellAction,
  type ShellOutcome,
  type ShellRequest,
} from "./contract.ts";
import { killDescendants, killWindowsTree } from "./io/process-tree.ts";
import { encodeMessageFrame, FrameReader, type ToChild, type ToParent } from "./protocol.ts";
import { BACK_END_VARIABLE, SHELL_CHILD_ROLE } from "./role.ts";

interface ShellOptions {
  /**
   * This command starts bmo somewhere else with this process's stdin and stdout, such as `["ssh", host, "bmo"]`. The
   * argument that selects the child's role is added to it.
   */
  command?: string[];
  /** This is the environment of that command. Scripts never see it. */
  env?: Record<string, string | undefined>;
}

/** The child gets only these variables, because a script can read the environment of the process that it runs in. */
const CHILD_ENV_NAMES = ["PATH", "TMPDIR", "TEMP", "TZ", "SystemRoot", "ComSpec", BACK_END_VARIABLE];

const OUTPUT_TAIL_BYTES = 12 * 1024;

interface TrustedScriptResult {
  /** The code is null if the script did not get to exit, and then `fault` says why. */
  exitCode: number | null;
  fault?: string;
  /** This is the end of what the script printed. */
  output: string;
}

/** A child has this long to end its processes and itself before that is done for it. */
const STOP_TIMEOUT_MILLISECONDS = 2000;
/** The child's streams may stay open this long after it has gone. */
const TRAILING_MILLISECONDS = 500;

interface Launcher {
  command: string[];
  env: Record<string, string | undefined>;
}

interface ActiveScript {
  request: ShellRequest;
  finished: PromiseWithResolvers<ShellOutcome>;
  ended: PromiseWithResolvers<void>;
}

export function buildChildEnv(): Record<string, string | undefined> {
  return Object.fromEntries(CHILD_ENV_NAMES.map((name) => [name, process.env[name]]));
}

/** Runs each script in a child process, and keeps one child that has nothing left running for the next script. */
export function openShell(options: ShellOptions = {}): Shell {
  const launcher: Launcher = {
    command: [...(options.command ?? getOwnCommand()), SHELL_CHILD_ROLE],
    env: options.env ?? (options.command ? process.env : buildChildEnv()),
  };
  const connections = new Set<ChildConnection>();

  const connect = (): ChildConnection => {
    const connection = new ChildConnection(launcher);
    connections.add(connection);
    void connection.closed.then(() => connections.delete(connection));
    return connection;
  };
  const idle = (): ChildConnection[] => [...connections].filter((connection) => connection.isIdle);

  return {
    start(request: ShellRequest): RunningShell {
      const running = (idle()[0] ?? connect()).run(request);
      void running.ended.then(() => {
        for (const spare of idle().slice(1)) void spare.close();
      });
      return running;
    },
    async close(): Promise<void> {
      await Promise.all([...connections].map((connection) => connection.close()));
    },
  };
}

/** Runs a script of the user's own or of bmo's, which policy has no say in, until it ends or times out. */
export async function runTrustedScript(
  shell: Shell,
  request: Pick<ShellRequest, "script" | "cwd" | "env"> & Partial<Pick<ShellRequest, "onOutput">>,
  timeoutSeconds: number,
  signal?: AbortSignal,
): Promise<TrustedScriptResult> {
  let tail = Buffer.alloc(0);
  const running = shell.start({
    ...request,
    judge: async () => ({ allowed: true }),
    onOutput(bytes) {
      request.onOutput?.(bytes);
      tail = Buffer.concat([tail, bytes.subarray(-OUTPUT_TAIL_BYTES)]).subarray(-OUTPUT_TAIL_BYTES);
    },
  });
  const timeout = AbortSignal.timeout(timeoutSeconds * 1000);
  const limit = signal ? AbortSignal.any([signal, timeout]) : timeout;
  const stop = (): void => void running.kill();
  limit.addEventListener("abort", stop);
  const output = (): string => stripControlCodes(tail.toString()).trim();

  try {
    const { exitCode } = await running.finished;
    if (limit.aborted) return { exitCode: null, fault: `timed out after ${timeoutSeconds} s`, output: output() };
    return { exitCode, output: output() };
  } catch (error) {
    return { exitCode: null, fault: getErrorMessage(error), output: output() };
  } finally {
    limit.removeEventListener("abort", stop);
  }
}

/** This is the parent's end of one child process, which runs one script at a time. */
class ChildConnection {
  /** This resolves when the child has gone, with all that it started. */
  readonly closed: Promise<void>;
  private readonly child: Subprocess<"pipe", "pipe", "pipe">;
  private current: ActiveScript | undefined;
  private closing = false;
  private failure: string | undefined;
  private needed = Promise.withResolvers<void>();

  constructor({ command, env }: Launcher) {
    try {
      const cwd = parse(process.execPath).root;
      this.child = Bun.spawn(command, { cwd, env, stdio: ["pipe", "pipe", "pipe"], detached: true, windowsHide: true });
    } catch (error) {
      throw new Problem(`The shell could not be started with \`${command[0]}\`: ${getErrorMessage(error)}`);
    }
    this.closed = this.watchExit();
  }

  get isIdle(): boolean {
    return !this.current && !this.closing;
  }

  run(request: ShellRequest): RunningShell {
    const run: ActiveScript = { request, finished: Promise.withResolvers(), ended: Promise.withResolvers() };
    this.current = run;
    this.wake();
    this.send({ type: "run", script: request.script, cwd: request.cwd, env: request.env });
    return {
      finished: run.finished.promise,
      ended: run.ended.promise,
      kill: () => (this.current === run ? this.close() : run.ended.promise),
    };
  }

  async close(): Promise<void> {
    this.closing = true;
    this.wake();
    this.send({ type: "kill" });
    const timer = setTimeout(() => this.forceKill(), STOP_TIMEOUT_MILLISECONDS);
    await this.closed;
    clearTimeout(timer);
  }

  /** Only the process started here and its descendants are signalled: a pid from the far side would mean nothing. */
  private async forceKill(): Promise<void> {
    this.closing = true;
    if (process.platform === "win32") killWindowsTree(this.child.pid);
    await killDescendants(this.child.pid, 0).catch(() => {});
    this.child.kill("SIGKILL");
  }

  private async send(message: ToChild): Promise<void> {
    try {
      await Promise.all([this.child.stdin.write(encodeMessageFrame(message)), this.child.stdin.flush()]);
      if (message.type === "kill") await this.child.stdin.end();
    } catch {
      // The child has gone, which `watchExit` reports.
    }
  }

  private async watchExit(): Promise<void> {
    const frames = this.readFrames();
    const status = await this.child.exited;
    const isFaulty = status === SHELL_FAULT_STATUS;
    this.closing = true;
    this.needed.resolve();
    // A child that crashed or was killed outright had no chance to clear up.
    if (this.current) await killDescendants(this.child.pid, 0).catch(() => {});
    const { promise: givenUp, resolve: giveUp } = Promise.withResolvers<void>();
    const timer = setTimeout(giveUp, TRAILING_MILLISECONDS);
    await Promise.race([frames.then(() => this.forwardStderr(isFaulty)), givenUp]);
    clearTimeout(timer);
    const exitCode = isFaulty ? 1 : status || 1;
    this.current?.finished.resolve({ exitCode, leftRunning: false, failure: this.failure });
    this.endRun();
  }

  private async readFrames(): Promise<void> {
    const reader = new FrameReader<ToParent>(
      (message) => this.receive(message),
      (bytes) => this.current?.request.onOutput(bytes),
    );
    try {
      for (;;) {
        const stream = this.child.stdout.getReader();
        do {
          const { value } = await stream.read();
          if (!value) return;
          reader.push(value);
        } while (!this.isIdle);
        stream.releaseLock();
        await this.waitUntilNeeded();
      }
    } catch (error) {
      void this.forceKill();
      this.reportFailure(`lost contact with the shell: ${getErrorMessage(error)}`);
    }
  }

  private reportFailure(reason: string): void {
    this.failure ??= reason;
    this.current?.request.onOutput(Buffer.from(`bmo: ${reason}\n`));
  }

  /** A stream that has a reader would keep this process alive, so it has none while the child is idle. */
  private waitUntilNeeded(): Promise<void> {
    this.child.unref();
    this.needed = Promise.withResolvers();
    return this.needed.promise;
  }

  private wake(): void {
    this.child.ref();
    this.needed.resolve();
  }

  /** What a launcher says when it cannot start the child belongs with the script's output. */
  private async forwardStderr(isFaulty: boolean): Promise<void> {
    for await (const chunk of this.child.stderr) {
      if (isFaulty) this.reportFailure(Buffer.from(chunk).toString().trim());
      else this.current?.request.onOutput(chunk);
    }
  }

  private receive(message: ToParent): void {
    if (message.type === "action") {
      void this.judge(message.action).then((ruling) => this.send({ type: "ruling", id: message.id, ruling }));
      return;
    }
    if (message.type === "finished") {
      this.closing ||= message.exiting;
      this.current?.finished.resolve(message.outcome);
      if (message.outcome.leftRunning) return;
    }
    if (!this.closing) this.endRun();
  }

  private async judge(action: ShellAction): Promise<Ruling> {
    try {
      return (await this.current?.request.judge(action)) ?? { allowed: false };
    } catch {
      return { allowed: false };
    }
  }

  private endRun(): void {
    this.current?.ended.resolve();
    this.current = undefined;
  }
}
