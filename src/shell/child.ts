// This is the child process in which the agent's scripts run. It takes scripts from the parent (launch.ts), asks it
// before each action, and sends the output back.
import { constants, existsSync, writeSync } from "node:fs";
import { getErrorMessage } from "../core/errors.ts";
import { type Ruling, SHELL_FAULT_STATUS, type ShellAction } from "./contract.ts";
import { runAgentScript } from "./execution/script.ts";
import { killDescendants, killWindowsTree } from "./io/process-tree.ts";
import { type IoChannel, openSystem, SIGKILL, type System } from "./io/system.ts";
import {
  encodeMessageFrame,
  encodeOutputFrame,
  FRAME_HEADER_SIZE,
  FrameReader,
  type ToChild,
  type ToParent,
} from "./protocol.ts";
import { ScriptHost } from "./state/processes.ts";

/**
 * A script that has exited waits this long for the likes of `> >(tee log)` before it counts as leaving them running.
 */
const LINGER_MILLISECONDS = 50;
/** Programs have this long between SIGTERM and SIGKILL when a script is cancelled. */
const GRACE_MILLISECONDS = 200;
const REFUSED_STATUS = 126;
const KILLED_STATUS = 128 + SIGKILL;

const CHUNK_SIZE = 64 * 1024;
/** This is more than a pipe holds. Once this much more has gone out, so has everything that was in the pipe. */
const PIPE_BACKLOG = 4 * CHUNK_SIZE;

/** Runs the scripts that come framed on stdin, until the parent says to stop or stdin closes. */
export async function serveParent(): Promise<void> {
  process.on("uncaughtException", exitWithError).on("unhandledRejection", exitWithError);
  if (process.platform === "linux" && !existsSync("/proc/self"))
    exitWithError("it needs /proc, which is not mounted here");
  const system = await openSystem();
  system.adoptOrphans();
  system.killProgramsOnExit?.();
  const [input, output] = system.openInherited(true).values();
  if (input && output) await new ShellChild(system, output).serve(input);
}

/** Reports a fault and exits. The parent adds it to the script's output, and ends whatever was left running. */
function exitWithError(error: unknown): never {
  try {
    writeSync(2, `the shell failed: ${getErrorMessage(error)}\n`);
  } finally {
    process.exit(SHELL_FAULT_STATUS);
  }
}

class ShellChild {
  private readonly pendingRulings = new Map<number, (ruling: Ruling) => void>();
  private lastActionId = 0;
  private sending: Promise<void> = Promise.resolve();
  private current: { host: ScriptHost; output: ScriptOutput } | undefined;
  private stopping = false;

  constructor(
    private readonly system: System,
    private readonly toParent: IoChannel,
  ) {}

  async serve(fromParent: IoChannel): Promise<void> {
    const reader = new FrameReader<ToChild>((message) => this.receive(message));
    const chunk = Buffer.allocUnsafe(64 * 1024);
    try {
      for (let count = await fromParent.read(chunk); count > 0; count = await fromParent.read(chunk)) {
        reader.push(chunk.subarray(0, count));
      }
    } finally {
      await this.stop(KILLED_STATUS, GRACE_MILLISECONDS);
    }
  }

  private receive(message: ToChild): void {
    if (message.type === "run") {
      this.run(message).catch(exitWithError);
    } else if (message.type === "kill") {
      void this.stop(KILLED_STATUS, GRACE_MILLISECONDS);
    } else if (message.ruling.allowed) {
      this.pendingRulings.get(message.id)?.(message.ruling);
      this.pendingRulings.delete(message.id);
    } else {
      void this.stop(REFUSED_STATUS, 0);
    }
  }

  private async run({ script, cwd, env }: ToChild & { type: "run" }): Promise<void> {
    const output = new ScriptOutput(this.system, (frame) => this.sendFrame(frame));
    const host = new ScriptHost(this.system, (action) => this.ask(action));
    this.current = { host, output };
    const nothing = await this.system.open("/dev/null", constants.O_RDONLY, 0);
    const descriptors = new Map([nothing, output.writer, output.writer.retain()].entries());
    const { status } = await runAgentScript(host, { script, cwd, env, descriptors });

    const quiet = Promise.all([output.closed, this.waitUntilIdle(host)]);
    const leftRunning = !(await Promise.race([quiet, this.system.sleep(LINGER_MILLISECONDS)]));
    await output.drain();
    if (this.stopping) return;
    if (leftRunning) void this.send({ type: "finished", outcome: { exitCode: status, leftRunning }, exiting: false });
    await quiet;
    if (this.stopping) return;
    host.close();
    this.current = undefined;
    const outcome = { exitCode: status, leftRunning };
    await this.send(leftRunning ? { type: "ended" } : { type: "finished", outcome, exiting: false });
  }

  private async waitUntilIdle(host: ScriptHost): Promise<void> {
    await host.waitForSubshells();
    for (let delay = 1; this.system.hasChildren(); delay = Math.min(2 * delay, 100)) await this.system.sleep(delay);
  }

  /** Asks the parent about an action. The promise resolves only if the action is allowed. */
  private ask(action: ShellAction): Promise<Ruling> {
    const id = ++this.lastActionId;
    void this.send({ type: "action", id, action });
    return new Promise((resolve) => this.pendingRulings.set(id, resolve));
  }

  private async stop(exitCode: number, graceMilliseconds: number): Promise<void> {
    if (this.stopping) return;
    this.stopping = true;
    if (this.current) {
      this.current.host.halt();
      await killDescendants(process.pid, graceMilliseconds, (milliseconds) => this.system.sleep(milliseconds));
      await this.current.output.drain();
      await this.send({ type: "finished", outcome: { exitCode, leftRunning: false }, exiting: true });
      if (process.platform === "win32") killWindowsTree(process.pid);
    }
    process.exit(exitCode);
  }

  private send(message: ToParent): Promise<void> {
    return this.sendFrame(encodeMessageFrame(message));
  }

  private sendFrame(frame: Buffer): Promise<void> {
    this.sending = this.sending
      .then(() => this.toParent.write(frame))
      .catch(() => void this.stop(KILLED_STATUS, GRACE_MILLISECONDS));
    return this.sending;
  }
}

/**
 * This is the pipe that a script writes to. It is read no faster than the parent takes it, which holds back the
 * writers.
 */
class ScriptOutput {
  readonly writer: IoChannel;
  /** This resolves when every writer has closed the pipe and all has been sent. */
  readonly closed: Promise<void>;
  private readonly reader: IoChannel;
  private state: "waiting" | "sending" | "closed" = "waiting";
  private sent = 0;

  constructor(
    private readonly system: System,
    send: (frame: Buffer) => Promise<void>,
  ) {
    [this.reader, this.writer] = system.pipe();
    this.closed = this.forward(send);
  }

  /** Waits until what has been written so far is sent, even if more keeps coming. */
  async drain(): Promise<void> {
    const enough = this.sent + PIPE_BACKLOG;
    const isBehind = (): boolean => this.state === "sending" || (this.state === "waiting" && this.reader.isReadable());
    while (isBehind() && this.sent < enough) await this.system.sleep(1);
  }

  private async forward(send: (frame: Buffer) => Promise<void>): Promise<void> {
    const buffer = Buffer.allocUnsafe(FRAME_HEADER_SIZE + CHUNK_SIZE);
    const body = buffer.subarray(FRAME_HEADER_SIZE);
    for (let chunks = 1; ; chunks++) {
      const length = await this.reader.read(body);
      if (length === 0) break;
      this.state = "sending";
      await send(encodeOutputFrame(buffer, length));
      // A flood of output must not keep the parent's messages from being read.
      if (chunks % 16 === 0) await this.system.sleep(0);
      this.state = "waiting";
      this.sent += length;
    }
    this.state = "closed";
    this.reader.release();
  }
}
