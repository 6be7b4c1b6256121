// Starts and steers runs for the HTTP API and A2A, within the settings that the server was launched with.
import type { LiveRun, Project, RunResult, RunSettings } from "../../api/index.ts";
import { Conflict, getErrorMessage, Refusal } from "../../core/errors.ts";
import { printError } from "../terminal/output.ts";
import { HttpProblem } from "./server.ts";

export type MessageSettings = Partial<Omit<RunSettings, "attended">>;

export interface RunMessage extends MessageSettings {
  text: string;
  attach?: string[];
  /** The sender has the route that approves a plan. */
  can_approve?: boolean;
}

interface QueuedMessage {
  run: string;
  id: string;
  /** This is a position in the log before the message. */
  after: number;
}

/** `returned` is the text of a message that was never read. */
type Outcome = RunResult & { returned?: string };

interface Receipt {
  run_id: string;
  /** The message joined a run that was going already. */
  steered: boolean;
  result: Promise<Outcome>;
}

/** Holds the runs that a server starts. They outlast the request that began them, and end with the server. */
export class ServerRuns {
  readonly #project: Project;
  readonly #settings: MessageSettings;
  readonly #stopping = new AbortController();
  readonly #active = new Set<Promise<unknown>>();
  /** Messages to one session are taken in turn, so that of two that come together the second steers. */
  readonly #sending = new Map<string, Promise<unknown>>();

  constructor(project: Project, settings: MessageSettings) {
    this.#project = project;
    this.#settings = settings;
  }

  /** Starts a run or steers the one that is going. It returns once the log has that, and throws if nothing changed. */
  send(session: string, message: RunMessage): Promise<Receipt> {
    const receipt = Promise.resolve(this.#sending.get(session)).then(() => this.#deliver(session, message));
    const turn: Promise<unknown> = receipt
      .catch(() => {})
      .then(() => this.#sending.get(session) === turn && this.#sending.delete(session));
    this.#sending.set(session, turn);
    return receipt;
  }

  /** Throws if the settings go beyond the server's own. */
  checkSettings(asked: MessageSettings): void {
    narrowSettings(this.#settings, asked);
  }

  /** Interrupts every run, and waits until each has ended in the log. */
  async stop(): Promise<void> {
    this.#stopping.abort(new HttpProblem(503, "The server is shutting down. Try again once it is back."));
    await Promise.all(this.#sending.values());
    await Promise.all(this.#active);
  }

  async #deliver(session: string, message: RunMessage): Promise<Receipt> {
    this.#stopping.signal.throwIfAborted();
    const { text, attach, ...asked } = message;
    const settings = narrowSettings(this.#settings, asked);
    const prompt = { text, attach, confined: true };
    const project = this.#project;
    // The server's `--mode code` is only a default, and must not undo a session's choice.
    if (settings.mode === "code" && !asked.mode && project.readMode(session).is_chosen) settings.mode = undefined;
    const { run, last_seq } = project.describeSession(session);
    if (run) checkJoining(run, { ...settings, model: asked.model });
    const queued = run && (await project.steer(session, prompt));
    if (!run || !queued) return this.#start(session, { ...settings, ...prompt, attended: true });

    const result = this.#awaitSteered(session, message, { run: run.id, id: queued, after: last_seq });
    this.#track(result);
    return { run_id: run.id, steered: true, result };
  }

  /** A message that its run never reads begins the next one. If someone has stopped the work, it is handed back. */
  async #awaitSteered(session: string, message: RunMessage, { run, id, after }: QueuedMessage): Promise<Outcome> {
    const project = this.#project;
    const isUnread = (): boolean => !this.#wasRead(session, after, id);
    const handBack = (): unknown => project.session(session).append("prompt.returned", { id, text: message.text });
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

  async #start(session: string, input: object): Promise<Receipt> {
    const project = this.#project;
    const started = Promise.withResolvers<string>();
    const stopFollowing = project.session(session).follow("now", (event) => {
      if (event.type === "run.started") started.resolve(event.run_id ?? "");
    });
    const result = project.prompt(session, input, { signal: this.#stopping.signal });
    result.catch(started.reject);
    const run_id = await started.promise.finally(stopFollowing);
    this.#track(result);
    return { run_id, steered: false, result };
  }

  #wasRead(session: string, after: number, queued: string): boolean {
    const events = Iterator.from(this.#project.session(session).read(undefined, after));
    return events.some(({ type, data }) => type === "user.prompted" && data.queued === queued);
  }

  /** Keeps a run in view until it ends. Perhaps no client waits for it, so a failure outside the log is printed. */
  #track(result: Promise<RunResult>): void {
    const settled = result
      .catch(
        (error) => error !== this.#stopping.signal.reason && printError(this.#project.mask(getErrorMessage(error))),
      )
      .finally(() => this.#active.delete(settled));
    this.#active.add(settled);
  }
}

/** Lays a message's settings over the server's, which they may narrow and never widen. */
function narrowSettings(server: MessageSettings, asked: MessageSettings): MessageSettings {
  const widens = {
    mode: (server.mode ?? "code") !== "code" && asked.mode === "code",
    agent: (server.agent ?? asked.agent) !== (asked.agent ?? server.agent),
    max_turns: (asked.max_turns ?? 0) > (server.max_turns ?? Number.POSITIVE_INFINITY),
    max_cost: (asked.max_cost ?? 0) > (server.max_cost ?? Number.POSITIVE_INFINITY),
  };
  for (const key of Object.keys(widens) as (keyof typeof widens)[]) {
    if (widens[key]) throw new Refusal(`This server runs with ${key} ${server[key]}. A message cannot go beyond that.`);
  }
  return { ...server, ...asked };
}

/** A run keeps the settings that it began with, so words that were meant for others must not join it. */
function checkJoining(run: LiveRun, wanted: MessageSettings): void {
  for (const key of ["mode", "agent", "model"] as const) {
    if (wanted[key] === undefined || wanted[key].toLowerCase() === run[key].toLowerCase()) continue;
    throw new Conflict(
      `Run ${run.id} has the ${key} ${run[key]}, not ${wanted[key]}. Wait for it to end, or cancel it.`,
    );
  }
}
