// Starts the embedding sidecar and queries it. The messages between the two processes are declared here.
import { getOwnCommand } from "../../../../config/dirs.ts";
import { Problem } from "../../../../core/errors.ts";
import { unlessAborted } from "../../../../core/waiting.ts";
import type { ChunkScores } from "../corpus/store.ts";
import type { ModelFiles } from "../model/location.ts";
import { SIDECAR_ROLE } from "./role.ts";

const IDLE_MS = 5 * 60_000;
const ANSWER_MS = 15_000;

export interface VectorQuery {
  /** Maps each of the query's words to how rare it is in the project. */
  words: Map<string, number>;
  /** Keywords found these chunks, which are scored along with those that the vectors find. */
  candidates: number[];
  /** The vectors should find this many chunks. */
  limit: number;
  /** The sidecar goes on embedding this long before it answers. */
  waitMs: number;
}

export interface VectorScores {
  /** These say how alike each chunk as a whole is to the query. */
  likeness: ChunkScores;
  /** These say how well each word of the query is met by the closest one in the chunk. */
  coverage: ChunkScores;
  /** This many chunks have a vector. */
  embedded: number;
}

export type SidecarRequest = { type: "ask"; id: number; query: VectorQuery } | { type: "catch up" };

/** After a problem the sidecar is of no more use. */
export type SidecarReply = { id: number; answer: VectorScores } | { problem: string; isDamage: boolean };

interface SidecarOptions {
  folder: string;
  files: ModelFiles;
  env: Record<string, string>;
  idleMs?: number;
  answerMs?: number;
}

/** The sidecar found the index's files damaged. */
export class DamagedIndex extends Error {}

/** Stands for one child process. Once that has ended, every query fails with the reason. */
export class Sidecar {
  readonly #child: Bun.Subprocess;
  readonly #idle: NodeJS.Timeout;
  readonly #answerMs: number;
  readonly #waiting = new Map<number, PromiseWithResolvers<VectorScores>>();
  #ending: Error | undefined;
  #lastId = 0;

  constructor({ folder, files, env, idleMs = IDLE_MS, answerMs = ANSWER_MS }: SidecarOptions) {
    this.#answerMs = answerMs;
    this.#child = Bun.spawn([...getOwnCommand(), SIDECAR_ROLE, folder, files.tokenizer, files.weights], {
      cwd: folder,
      env,
      stdio: ["ignore", "ignore", "ignore"],
      ipc: (reply: SidecarReply) => this.#receive(reply),
      onExit: (_, exitCode) => {
        const how = this.#child.signalCode ?? `exit code ${exitCode}`;
        this.#end(new Problem(`The embedding sidecar ended (${how}). The next search starts it again.`));
      },
    });
    this.#idle = setTimeout(() => this.close(), idleMs).unref();
  }

  /** The id is undefined once the process has ended. */
  get pid(): number | undefined {
    return this.#ending ? undefined : this.#child.pid;
  }

  /** Tells the sidecar that the index has new chunks. */
  notifyNewChunks(): void {
    this.#send({ type: "catch up" });
  }

  async ask(query: VectorQuery, signal: AbortSignal): Promise<VectorScores> {
    if (this.#ending) throw this.#ending;
    const id = ++this.#lastId;
    const waiter = Promise.withResolvers<VectorScores>();
    const timeout = new Problem(
      "The embedding sidecar did not answer, and was ended. The next search starts it again.",
    );
    const watchdog = setTimeout(() => this.#end(timeout), this.#answerMs);
    this.#waiting.set(id, waiter);
    try {
      this.#send({ type: "ask", id, query });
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

  #send(request: SidecarRequest): void {
    if (this.#ending) return;
    this.#idle.refresh();
    try {
      this.#child.send(request);
    } catch {
      // The sidecar has just died, and `onExit` will say how.
    }
  }

  #receive(reply: SidecarReply): void {
    if ("answer" in reply) this.#waiting.get(reply.id)?.resolve(reply.answer);
    else this.#end(reply.isDamage ? new DamagedIndex(reply.problem) : new Problem(reply.problem));
  }

  #end(reason: Error): void {
    this.#ending ??= reason;
    clearTimeout(this.#idle);
    // Killing is safe, since the sidecar writes only in transactions.
    this.#child.kill("SIGKILL");
    for (const waiter of this.#waiting.values()) waiter.reject(this.#ending);
  }
}
