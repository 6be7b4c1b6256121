import type { Project, RunResult } from "../../api/index.ts";
import { getErrorMessage } from "../../core/errors.ts";
import { complain } from "../terminal/text.ts";
import { checkJoining, narrow, type Settings } from "./authority.ts";
import { HttpProblem } from "./problems.ts";

export interface Message extends Settings {
  text: string;
  attach?: string[];
  /** The sender has the route that approves a plan. */
  can_approve?: boolean;
}

interface Queued {
  run: string;
  id: string;
  /** A position in the log before it. */
  after: number;
}

/** `returned` is the text of a message that was never read. */
type Outcome = RunResult & { returned?: string };

export interface Receipt {
  run_id: string;
  /** It joined a run that was going already. */
  steered: boolean;
  result: Promise<Outcome>;
}

/** The runs that a server starts. They outlast the request that began them, and end with the server. */
export class Runs {
  readonly #project: Project;
  readonly #settings: Settings;
  readonly #stopping = new AbortController();
  readonly #going = new Set<Promise<unknown>>();
  /** Messages to one session are taken in turn, so that of two that come together the second steers. */
  readonly #taking = new Map<string, Promise<unknown>>();

  constructor(project: Project, settings: Settings) {
    this.#project = project;
    this.#settings = settings;
  }

  /** Starts a run or steers the one that is going. It returns once the log has that, and throws if nothing changed. */
  send(session: string, message: Message): Promise<Receipt> {
    const receipt = Promise.resolve(this.#taking.get(session)).then(() => this.#take(session, message));
    const turn: Promise<unknown> = receipt
      .catch(() => {})
      .then(() => this.#taking.get(session) === turn && this.#taking.delete(session));
    this.#taking.set(session, turn);
    return receipt;
  }

  /** Throws if these go beyond the server's own. */
  permit(asked: Settings): void {
    narrow(this.#settings, asked);
  }

  /** Interrupts every run, and waits until each has ended in the log. */
  async stop(): Promise<void> {
    this.#stopping.abort(new HttpProblem(503, "The server is shutting down. Try again once it is back."));
    await Promise.all(this.#taking.values());
    await Promise.all(this.#going);
  }

  async #take(session: string, message: Message): Promise<Receipt> {
    this.#stopping.signal.throwIfAborted();
    const { text, attach, ...asked } = message;
    const settings = narrow(this.#settings, asked);
    const words = { text, attach, confined: true };
    const project = this.#project;
    // The server's `--mode code` is only a default, and must not undo a session's choice.
    if (settings.mode === "code" && !asked.mode && project.readMode(session).is_chosen) {
      settings.mode = undefined;
    }
    const { run, last_seq } = project.describeSession(session);
    if (run) checkJoining(run, { ...settings, model: asked.model });
    const queued = run && (await project.steer(session, words));
    if (!run || !queued) return this.#start(session, { ...settings, ...words, attended: true });

    const result = this.#seeThrough(session, message, { run: run.id, id: queued, after: last_seq });
    this.#track(result);
    return { run_id: run.id, steered: true, result };
  }

  /** A message that its run never reads begins the next one. If someone has stopped the work, it is handed back. */
  async #seeThrough(session: string, message: Message, { run, id, after }: Queued): Promise<Outcome> {
    const project = this.#project;
    const isUnread = (): boolean => !this.#wasAdmitted(session, after, id);
    const handBack = (): unknown =>
      this.#project.session(session).append("prompt.returned", { id, text: message.text });
    let next: Receipt;
    try {
      const ended = await project.waitForResult(run, this.#stopping.signal);
      if (!isUnread()) return ended;
      if (ended.status === "interrupted") {
        handBack();
        return { ...ended, returned: message.text };
      }
      next = await this.send(session, message);
    } catch (error) {
      if (isUnread()) handBack();
      throw error;
    }
    return next.result;
  }

  async #start(session: string, order: object): Promise<Receipt> {
    const project = this.#project;
    const started = Promise.withResolvers<string>();
    const stopFollowing = project.session(session).follow("now", (event) => {
      if (event.type === "run.started") started.resolve(event.run_id ?? "");
    });
    const result = project.prompt(session, order, { signal: this.#stopping.signal });
    result.catch(started.reject);
    const run_id = await started.promise.finally(stopFollowing);
    this.#track(result);
    return { run_id, steered: false, result };
  }

  #wasAdmitted(session: string, after: number, queued: string): boolean {
    const events = Iterator.from(this.#project.session(session).read(undefined, after));
    return events.some(({ type, data }) => type === "user.prompted" && data.queued === queued);
  }

  /** Perhaps no client waits for it, so a failure that the log could not hold is printed. */
  #track(result: Promise<RunResult>): void {
    const over = result
      .catch((error) => error !== this.#stopping.signal.reason && complain(this.#project.mask(getErrorMessage(error))))
      .finally(() => this.#going.delete(over));
    this.#going.add(over);
  }
}
