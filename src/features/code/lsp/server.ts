import type { AgentRuntime } from "../../../agent/index.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { createQueue, sleep, unlessAborted } from "../../../core/waiting.ts";
import { Connection } from "./connection.ts";
import { Documents } from "./documents.ts";
import { isServedBy, type Launch } from "./roster.ts";
import type { Sight } from "./sight.ts";
import { CHANGE, changesPackages, Survey } from "./survey.ts";
import { Text, uriOf } from "./text.ts";

const START_SECONDS = 30;
/** How long after a piece of work begins the server is given to finish indexing. */
const INDEXING_MILLISECONDS = 10_000;
const POLL_MILLISECONDS = 20;
/** How many files stay open between uses, besides the staged ones. */
const KEPT_OPEN = 12;

interface Life {
  connection: Connection;
  documents: Documents;
  survey: Survey;
  /** The files that have come since it started. */
  newcomers: Set<string>;
  ready: Promise<void>;
}

/** Sole use of a server that knows the files as `sight` does. */
export interface Turn extends Omit<Life, "ready" | "survey"> {
  name: string;
  launch: Launch;
  sight: Sight;
  signal: AbortSignal;
  serves(path: string): boolean;
  /** Gives the server the file as `sight` has it. Undefined, with nothing sent, if it may not or cannot be read. */
  open(path: string): Promise<Text | undefined>;
  /** Waits a bounded time for it to finish indexing. */
  settle(): Promise<void>;
  /** The last such wait ran out. */
  isIndexing: boolean;
}

/** One server for one folder. Whoever starts it must have leave to. */
export class Server {
  readonly launch: Launch;
  readonly #agent: AgentRuntime;
  readonly #env: Record<string, string>;
  #life: Life | undefined;
  #used: Life | undefined;
  readonly #inTurn = createQueue();

  constructor(launch: Launch, agent: AgentRuntime, env: Record<string, string>) {
    this.launch = launch;
    this.#agent = agent;
    this.#env = env;
  }

  get state(): "stopped" | "running" | "failed" {
    if (!this.#life) return "stopped";
    return this.problem ? "failed" : "running";
  }

  get problem(): string | undefined {
    const gone = this.#life?.connection.gone;
    return gone?.aborted ? getErrorMessage(gone.reason) : undefined;
  }

  get isCold(): boolean {
    return this.#used !== this.#life;
  }

  get hasDiagnosed(): boolean {
    return this.#life?.documents.hasDiagnosed ?? false;
  }

  start(): void {
    void this.#life?.connection.end();
    const connection = new Connection(this.launch, this.#env, this.#agent.mask);
    const survey = new Survey(this.launch, this.#agent.workspace.files);
    const patience = AbortSignal.timeout(START_SECONDS * 1000);
    // Surveyed first, so that no change falls between that and what the server reads.
    const ready = survey
      .changes([], patience)
      .then(() => connection.initialize(patience))
      .catch((error) =>
        connection.lose(
          patience.aborted ? `did not start in ${START_SECONDS} s` : `could not start (${getErrorMessage(error)})`,
        ),
      );
    this.#life = { connection, documents: new Documents(connection), survey, newcomers: new Set(), ready };
  }

  async stop(): Promise<void> {
    const life = this.#life;
    this.#life = undefined;
    await life?.connection.end();
  }

  /** One at a time, since each session has texts of its own. Files in `held` are left for `work` to show. */
  use<Result>(
    sight: Sight,
    signal: AbortSignal,
    work: (turn: Turn) => Promise<Result>,
    held: string[] = [],
  ): Promise<Result> {
    const result = this.#inTurn(async () => work(await this.#begin(sight, signal, held)));
    return unlessAborted(result, signal);
  }

  async #begin(sight: Sight, outer: AbortSignal, held: string[]): Promise<Turn> {
    const life = await this.#caughtUp(sight, outer);
    const { connection, documents, newcomers } = life;
    const signal = AbortSignal.any([outer, connection.gone]);
    const { launch } = this;
    const serves = (path: string): boolean => isServedBy(launch, path);
    const staged = sight.staged.filter((path) => serves(path) && sight.isOpenToRead({ path }));
    const kept = new Set([...staged, ...documents.paths.slice(-KEPT_OPEN)]);
    for (const path of new Set([...documents.paths, ...staged]).difference(new Set(held))) {
      let text = kept.has(path) ? await sight.textOf(path) : undefined;
      // The protocol cannot hide a file whose deletion is staged, but it can empty it.
      if (!text && staged.includes(path) && !(await sight.isAsOnDisk(path))) text = new Text("");
      if (text?.content !== documents.textOf(path)?.content && (kept.has(path) || this.#agent.rules.facts().staged))
        documents.overtake();
      if (text) await documents.show(path, text, signal);
      else documents.close(path);
    }

    this.#used = life;
    const deadline = performance.now() + INDEXING_MILLISECONDS;
    async function settle(): Promise<void> {
      while (connection.working.size > 0 && performance.now() < deadline) await sleep(POLL_MILLISECONDS, signal);
      turn.isIndexing = connection.working.size > 0;
    }
    async function open(path: string): Promise<Text | undefined> {
      const text = await sight.textOf(path);
      if (text) await documents.show(path, text, signal);
      return text;
    }
    const { name } = launch.definition;
    const turn: Turn = {
      name,
      newcomers,
      launch,
      connection,
      documents,
      sight,
      signal,
      serves,
      open,
      settle,
      isIndexing: false,
    };
    return turn;
  }

  async #caughtUp(sight: Sight, signal: AbortSignal): Promise<Life> {
    const life = this.#life;
    if (!life) throw new Problem(`The ${this.launch.definition.name} language server was stopped. Try again.`);
    await unlessAborted(life.ready, signal);
    life.connection.gone.throwIfAborted();
    const changes = await life.survey.changes(sight.changed, signal);
    if (changes.some(changesPackages) && life === this.#life) {
      this.start();
      return this.#caughtUp(sight, signal);
    }
    if (changes.some(({ path }) => !life.documents.textOf(path))) life.documents.overtake();
    for (const { path, type } of changes) if (type === CHANGE.created) life.newcomers.add(path);
    const events = changes.map(({ path, type }) => ({ uri: uriOf(path), type }));
    if (events.length > 0) life.connection.notify("workspace/didChangeWatchedFiles", { changes: events });
    return life;
  }
}
