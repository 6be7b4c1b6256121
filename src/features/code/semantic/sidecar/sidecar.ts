import { getOwnCommand } from "../../../../config/dirs.ts";
import { Problem } from "../../../../core/errors.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import type { ModelFiles } from "../model/location.ts";
import type { Answer, Question, Reply, Request } from "./protocol.ts";
import { SIDECAR_ROLE } from "./role.ts";

const IDLE_MS = 5 * 60_000;
const ANSWER_MS = 15_000;

/** The sidecar found the index's files damaged. */
export class DamagedIndex extends Error {}

export interface Launch {
  folder: string;
  files: ModelFiles;
  env: Record<string, string>;
  idleMs?: number;
  answerMs?: number;
}

/** One life of the child process. Once it has ended, every question fails with the reason. */
export class Sidecar {
  readonly #child: Bun.Subprocess;
  readonly #idle: NodeJS.Timeout;
  readonly #answerMs: number;
  readonly #waiting = new Map<number, PromiseWithResolvers<Answer>>();
  #ending: Error | undefined;
  #lastId = 0;

  constructor({ folder, files, env, idleMs = IDLE_MS, answerMs = ANSWER_MS }: Launch) {
    this.#answerMs = answerMs;
    this.#child = Bun.spawn([...getOwnCommand(), SIDECAR_ROLE, folder, files.tokenizer, files.weights], {
      cwd: folder,
      env,
      stdio: ["ignore", "ignore", "ignore"],
      ipc: (reply: Reply) => this.#receive(reply),
      onExit: (_, exitCode) => {
        const how = this.#child.signalCode ?? `exit code ${exitCode}`;
        this.#end(new Problem(`The embedding sidecar ended (${how}). The next search starts it again.`));
      },
    });
    this.#idle = setTimeout(() => this.close(), idleMs).unref();
  }

  /** Undefined once it has ended. */
  get pid(): number | undefined {
    return this.#ending ? undefined : this.#child.pid;
  }

  /** Says that the index has new chunks. */
  nudge(): void {
    this.#send({ type: "catch up" });
  }

  async ask(question: Question, signal: AbortSignal): Promise<Answer> {
    if (this.#ending) throw this.#ending;
    const id = ++this.#lastId;
    const waiter = Promise.withResolvers<Answer>();
    const silence = new Problem(
      "The embedding sidecar did not answer, and was ended. The next search starts it again.",
    );
    const watchdog = setTimeout(() => this.#end(silence), this.#answerMs);
    this.#waiting.set(id, waiter);
    try {
      this.#send({ type: "ask", id, question });
      return await unlessAborted(waiter.promise, signal);
    } finally {
      clearTimeout(watchdog);
      this.#waiting.delete(id);
    }
  }

  async close(): Promise<void> {
    this.#end(new Problem("The embedding sidecar was closed. The next search starts it again."));
    await this.#child.exited;
  }

  #send(request: Request): void {
    if (this.#ending) return;
    this.#idle.refresh();
    try {
      this.#child.send(request);
    } catch {
      // It has just died, and `onExit` will say how.
    }
  }

  #receive(reply: Reply): void {
    if ("answer" in reply) this.#waiting.get(reply.id)?.resolve(reply.answer);
    else this.#end(reply.isDamage ? new DamagedIndex(reply.problem) : new Problem(reply.problem));
  }

  #end(reason: Error): void {
    this.#ending ??= reason;
    clearTimeout(this.#idle);
    // All that it writes is in transactions.
    this.#child.kill("SIGKILL");
    for (const waiter of this.#waiting.values()) waiter.reject(this.#ending);
  }
}
