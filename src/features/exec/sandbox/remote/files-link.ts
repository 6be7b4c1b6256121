import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { Problem } from "../../../../core/errors.ts";
import type { Files } from "../../../../workspace/files.ts";
import { type Failure, lineOf, type Method, type Reply, type Request } from "./protocol.ts";

/** Above the time limit of a search, and enough for a large file on a slow line. */
const ANSWER_SECONDS = 180;
const OBEY_MILLISECONDS = 10_000;
/** How long a process that the launcher left behind may keep its stderr open. */
const TRAILING_MILLISECONDS = 500;

/** This end of the process that serves files in a container or on a host. */
export class FilesLink {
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
  /** Why it has ended, in the launcher's words. Undefined while it lives. */
  loss: string | undefined;
  readonly #child: Bun.Subprocess<"pipe", "pipe", "pipe">;
  readonly #ended: Promise<void>;
  readonly #waiting = new Map<number, PromiseWithResolvers<unknown>>();
  #calls = 0;

  constructor(command: string[], env: Record<string, string>) {
    this.#child = Bun.spawn(command, { env, stdio: ["pipe", "pipe", "pipe"], detached: true });
    void this.#readReplies();
    this.#ended = this.#seeOut();
  }

  async call<Value>(method: Method, args: unknown[], signal?: AbortSignal): Promise<Value> {
    signal?.throwIfAborted();
    if (this.loss) throw this.#lost();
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

  /** False if it had to be killed. */
  async close(): Promise<boolean> {
    const timer = setTimeout(() => this.#abandon("it did not end"), OBEY_MILLISECONDS);
    await Promise.resolve(this.#child.stdin.end()).catch(() => {});
    await this.#ended;
    clearTimeout(timer);
    return this.#child.signalCode === null;
  }

  async #send(request: Request): Promise<void> {
    try {
      await Promise.all([this.#child.stdin.write(lineOf(request)), this.#child.stdin.flush()]);
    } catch {
      // The process has gone, which `seeOut` reports.
    }
  }

  async #readReplies(): Promise<void> {
    for await (const line of createInterface({ input: Readable.from(this.#child.stdout) })) {
      try {
        const { id, value, error }: Reply = JSON.parse(line);
        if (error) this.#waiting.get(id)?.reject(errorFrom(error));
        else this.#waiting.get(id)?.resolve(value);
      } catch {
        this.#abandon(`unexpected output ${JSON.stringify(line.slice(0, 200))}`);
      }
    }
  }

  async #seeOut(): Promise<void> {
    const complaint = this.#child.stderr.text();
    const exitCode = await this.#child.exited;
    const said = await Promise.race([complaint, Bun.sleep(TRAILING_MILLISECONDS)]);
    this.loss ??= said?.trim() || `exit code ${exitCode}`;
    for (const { reject } of this.#waiting.values()) reject(this.#lost());
  }

  #abandon(reason: string): void {
    this.loss ??= reason;
    this.#child.kill("SIGKILL");
  }

  #lost(): Problem {
    return new Problem(`Contact with the sandbox was lost (${this.loss}). Try again, which starts it anew.`);
  }
}

function errorFrom({ message, code, foreseen }: Failure): Error {
  return foreseen ? new Problem(message) : Object.assign(new Error(message), code && { code });
}
