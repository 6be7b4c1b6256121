import { isUtf8 } from "node:buffer";
import { openSync } from "node:fs";
import { devNull } from "node:os";
import type { FileSink, Subprocess } from "bun";
import { mapEntries, toBuffer, toText } from "../../text/bytes.ts";
import { abortable, type Channel, systemError } from "../channel.ts";
import { isPlainScript, NO_WORKING_FOLDER, nativePath, statOf } from "../files.ts";
import { SIGPIPE, SIGTERM, signalNumber } from "../signals.ts";
import { type Ending, type Launch, type Program, type System, withUmask } from "../system.ts";
import { FileChannel, PipeBuffer, PipeReader, PipeWriter } from "./channels.ts";
import { windowsCommand } from "./windows.ts";

/** How long a program's output may trail its end. Something that it left running can keep the stream open for ever. */
const TRAILING_MILLISECONDS = 100;

/** Needs neither FFI nor process groups: pipes live in this process, which pumps them to and from programs. */
export class PortableSystem implements System {
  readonly hasDevFd = false;
  private running = 0;
  private readonly cpu = { user: 0, system: 0 };

  pipe(): [Channel, Channel] {
    const buffer = new PipeBuffer();
    return [new PipeReader(buffer), new PipeWriter(buffer)];
  }

  async open(path: string, flags: number, umask: number): Promise<Channel> {
    const native = path === "/dev/null" ? devNull : nativePath(path);
    return new FileChannel(withUmask(umask, () => openSync(native, flags, 0o666)));
  }

  inherited(): Map<number, Channel> {
    return new Map([0, 1, 2].map((fd) => [fd, new FileChannel(fd)]));
  }

  async spawn(launch: Launch): Promise<Program> {
    if (!launch.argv.every((argument) => isUtf8(toBuffer(argument)))) throw systemError("EILSEQ");
    if (!statOf(launch.cwd)) throw systemError(NO_WORKING_FOLDER);
    const [input, output, errors] = [0, 1, 2].map((fd) => launch.descriptors.get(fd));
    if (input instanceof PipeReader && input.fd === undefined && !launch.replacesShell) await input.spool();
    const slot = (channel: Channel | undefined): number | "pipe" | "ignore" =>
      channel ? (channel.fd ?? "pipe") : "ignore";
    const { command, ...options } = commandOf(launch);
    const child: Subprocess = withUmask(launch.umask, () =>
      Bun.spawn(command, {
        ...options,
        cwd: toText(launch.cwd),
        env: mapEntries(launch.env, toText),
        stdio: [slot(input), slot(output), slot(errors)],
        windowsHide: true,
      }),
    );
    if (input && typeof child.stdin === "object") void feed(input.retain(), child.stdin, child.exited);
    const pumps = [new Pump(child, child.stdout, output), new Pump(child, child.stderr, errors)];
    return { pid: child.pid, ended: this.ending(child, pumps), kill: (signal) => child.kill(signal) };
  }

  sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
    return abortable(milliseconds === 0 ? new Promise(setImmediate) : Bun.sleep(milliseconds), signal);
  }

  afterMove(folder: string): string {
    return folder;
  }

  adoptOrphans(): void {}

  hasChildren(): boolean {
    return this.running > 0;
  }

  childrenCpu(): NodeJS.CpuUsage {
    return { ...this.cpu };
  }

  ignoresSignal(): boolean {
    return false;
  }

  limit(): undefined {
    return undefined;
  }

  private async ending(child: Subprocess, pumps: Pump[]): Promise<Ending> {
    this.running++;
    const status = await child.exited;
    await Promise.all(pumps.map((pump) => pump.caughtUp()));
    this.running--;
    this.cpu.user += Number(child.resourceUsage()?.cpuTime.user ?? 0);
    this.cpu.system += Number(child.resourceUsage()?.cpuTime.system ?? 0);
    if (!child.signalCode) return { status };
    const signal = pumps.some(({ broken }) => broken) ? SIGPIPE : (signalNumber(String(child.signalCode)) ?? SIGTERM);
    return { status: 128 + signal, signal };
  }
}

function commandOf({ path, argv }: Launch): { command: string[]; argv0?: string; windowsVerbatimArguments?: boolean } {
  const [name = "", ...args] = argv.map(toText);
  if (isPlainScript(path)) throw systemError("ENOEXEC");
  if (process.platform === "win32") return windowsCommand(toText(path), args);
  return { command: [toText(path), ...args], argv0: name };
}

async function feed(input: Channel, sink: FileSink, exited: Promise<number>): Promise<void> {
  const gone = new AbortController();
  void exited.then(() => gone.abort());
  const chunk = Buffer.allocUnsafe(64 * 1024);
  try {
    for (let count = await input.read(chunk, gone.signal); count > 0; count = await input.read(chunk, gone.signal)) {
      await sink.write(chunk.subarray(0, count));
      await sink.flush();
    }
    await sink.end();
  } catch {
    // The program stopped reading, which is its right.
  } finally {
    input.release();
  }
}

/** Copies one of a program's output streams into a pipe of the shell's. */
class Pump {
  broken = false;
  private writing = false;
  private readonly done: Promise<boolean>;

  constructor(child: Subprocess, stream: Subprocess["stdout"], target: Channel | undefined) {
    this.done =
      target && typeof stream === "object" ? this.copy(child, stream, target.retain()) : Promise.resolve(true);
  }

  async caughtUp(): Promise<void> {
    for (;;) {
      const finished = await Promise.race([this.done, Bun.sleep(TRAILING_MILLISECONDS)]);
      if (finished || !this.writing) return;
    }
  }

  private async copy(child: Subprocess, stream: ReadableStream<Uint8Array>, target: Channel): Promise<boolean> {
    try {
      for await (const chunk of stream) {
        this.writing = true;
        await target.write(chunk).catch((error) => {
          // There is no SIGPIPE to tell the program that its reader has gone.
          this.broken = true;
          child.kill("SIGKILL");
          throw error;
        });
        this.writing = false;
      }
    } catch {
      this.writing = false;
    }
    target.release();
    return true;
  }
}
