// Connects to bmo's executable in a container or on a host, for a shell and for the files there.
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { Problem } from "../../../../core/errors.ts";
import { isWithin } from "../../../../core/paths.ts";
import { isInOwnSkill } from "../../../../policy/paths.ts";
import { openShell } from "../../../../shell/launch.ts";
import type { Files } from "../../../../workspace/files.ts";
import { type Backend, routeFiles, type SandboxContext } from "../backend.ts";
import { probeShell } from "../launcher.ts";
import type { FilesFailure, FilesMethod, FilesReply, FilesRequest, MachineDescription } from "./files-server.ts";

/** By these variables bmo tells commands that there is no terminal. */
const UNATTENDED = ["TERM", "PAGER", "GIT_PAGER", "GIT_EDITOR", "GIT_TERMINAL_PROMPT"];
/** This is above the time limit of a search, and enough for a large file on a slow line. */
const ANSWER_SECONDS = 180;
const CLOSE_MS = 10_000;
/** A process that the launcher left behind may keep its stderr open for this long. */
const TRAILING_MS = 500;

/** This describes a container or host that runs bmo's own executable. */
export interface Remote {
  program: string;
  /** This completes the sentence "Commands and file tools work …". */
  location: string;
  /** This command starts the files server there. */
  filesCommand: string[];
  /** This command starts bmo there, once the files server runs. */
  bmoCommand: string[];
  /** Says what to do about a launcher's error. */
  getAdvice(errorText: string): string;
  /** Clears up after a files server that had to be killed. */
  cleanUpAfterKill?(): Promise<unknown>;
}

export async function connectRemote(remote: Remote, context: SandboxContext, signal: AbortSignal): Promise<Backend> {
  const { rules, ownFiles, commandEnv } = context;
  const { cwd } = ownFiles;
  const client = new FilesClient(remote.filesCommand, commandEnv);
  const shell = openShell({ command: remote.bmoCommand, env: commandEnv });
  async function close(): Promise<void> {
    await shell.close();
    if (!(await client.close())) await remote.cleanUpAfterKill?.();
  }

  async function handshake(): Promise<MachineDescription> {
    const description = await client.call<MachineDescription>("describe", [], signal);
    const isThere = (await client.files.status(cwd))?.kind === "folder";
    if (!isThere || (await client.files.realPath(cwd)) !== cwd) {
      throw new Problem(`There is no folder ${cwd} there. Put the project at that same path, not behind a link.`);
    }
    const fault = await probeShell(shell, cwd, signal);
    if (fault) throw new Problem(`${fault.output}\n${remote.getAdvice(fault.output)}`);
    return description;
  }

  const { env, dirs } = await handshake().catch(async (error) => {
    const { endReason } = client;
    await close();
    throw endReason ? new Problem(`${endReason}\n${remote.getAdvice(endReason)}`) : error;
  });

  const isKeptHere = (path: string): boolean =>
    isWithin(join(rules.dirs.data, "spill"), path) || (isInOwnSkill(path, rules) && !isWithin(rules.root, path));
  const passed = [...UNATTENDED, ...rules.permissions.pass_env];
  return {
    program: remote.program,
    shell,
    remoteDirs: dirs,
    files: routeFiles((path, use) => (use === "read" && isKeptHere(resolve(path)) ? ownFiles.files : client.files)),
    env: { ...env, ...Object.fromEntries(Object.entries(commandEnv).filter(([name]) => passed.includes(name))) },
    promptText: `Commands and file tools work ${remote.location}`,
    isAlive: () => client.endReason === undefined,
    close,
  };
}

/** Returns the file to run in the container or on the host. */
export function getOwnExecutable(): string {
  if (Bun.isStandaloneExecutable) return process.execPath;
  throw new Problem("It needs bmo as one executable, not run from source. Use the compiled bmo.");
}

/** Starts the process that serves files in a container or on a host, and sends it requests. */
class FilesClient {
  readonly files: Files = {
    realPath: (path) => this.call("realPath", [path]),
    status: (path) => this.call("status", [path]),
    inspect: (...args) => this.call("inspect", args),
    read: async (path) => Buffer.from(await this.call<string>("read", [path]), "base64"),
    list: (path) => this.call("list", [path]),
    search: (query, signal) => this.call("search", [query], signal),
    replace: ({ bytes, ...rest }) => this.call("replace", [rest, bytes.toBase64()]),
    overwrite: (path, bytes, mode, attributes) =>
      this.call("overwrite", [path, bytes.toBase64(), { mode, attributes }]),
    create: (path, node) => this.call("create", [path, node]),
    remove: (path) => this.call("remove", [path]),
  };
  /** This says why the server has ended, in the launcher's words. It is undefined while the server lives. */
  endReason: string | undefined;
  readonly #child: Bun.Subprocess<"pipe", "pipe", "pipe">;
  readonly #ended: Promise<void>;
  readonly #waiting = new Map<number, PromiseWithResolvers<unknown>>();
  #calls = 0;

  constructor(command: string[], env: Record<string, string>) {
    this.#child = Bun.spawn(command, { env, stdio: ["pipe", "pipe", "pipe"], detached: true });
    void this.#readReplies();
    this.#ended = this.#watchExit();
  }

  async call<Value>(method: FilesMethod, args: unknown[], signal?: AbortSignal): Promise<Value> {
    signal?.throwIfAborted();
    if (this.endReason) throw this.#toEndError();
    const id = ++this.#calls;
    const reply = Promise.withResolvers<unknown>();
    const cancel = (): void => {
      void this.#send({ id, method: "cancel" });
      reply.reject(signal?.reason);
    };
    const timer = setTimeout(() => this.#abandon(`no answer in ${ANSWER_SECONDS} s`), ANSWER_SECONDS * 1000);
    signal?.addEventListener("abort", cancel);
    this.#waiting.set(id, reply);
    void this.#send({ id, method, args });
    try {
      return (await reply.promise) as Value;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      this.#waiting.delete(id);
    }
  }

  /** Ends the server. Returns false if it had to be killed. */
  async close(): Promise<boolean> {
    const timer = setTimeout(() => this.#abandon("it did not end"), CLOSE_MS);
    await Promise.resolve(this.#child.stdin.end()).catch(() => {});
    await this.#ended;
    clearTimeout(timer);
    return this.#child.signalCode === null;
  }

  async #send(request: FilesRequest): Promise<void> {
    try {
      await Promise.all([this.#child.stdin.write(`${JSON.stringify(request)}\n`), this.#child.stdin.flush()]);
    } catch {
      // The process has gone, which `watchExit` reports.
    }
  }

  async #readReplies(): Promise<void> {
    for await (const line of createInterface({ input: Readable.from(this.#child.stdout) })) {
      try {
        const { id, value, error }: FilesReply = JSON.parse(line);
        if (error) this.#waiting.get(id)?.reject(toError(error));
        else this.#waiting.get(id)?.resolve(value);
      } catch {
        this.#abandon(`unexpected output ${JSON.stringify(line.slice(0, 200))}`);
      }
    }
  }

  async #watchExit(): Promise<void> {
    const errorText = this.#child.stderr.text();
    const exitCode = await this.#child.exited;
    const said = await Promise.race([errorText, Bun.sleep(TRAILING_MS)]);
    this.endReason ??= said?.trim() || `exit code ${exitCode}`;
    for (const { reject } of this.#waiting.values()) reject(this.#toEndError());
  }

  #abandon(reason: string): void {
    this.endReason ??= reason;
    this.#child.kill("SIGKILL");
  }

  #toEndError(): Problem {
    return new Problem(`Contact with the sandbox was lost (${this.endReason}). Try again, which starts it anew.`);
  }
}

function toError({ message, code, foreseen }: FilesFailure): Error {
  return foreseen ? new Problem(message) : Object.assign(new Error(message), code && { code });
}
