import type { Call } from "../../../agent/index.ts";
import type { Table } from "../../../config/settings.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { shorten, stripControlCodes } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import { unlessAborted, withDeadline } from "../../../core/waiting.ts";
import { Callers } from "./callers.ts";
import { type Catalogue, EMPTY_CATALOGUE, fetchCatalogue } from "./catalogue.ts";
import { type Endpoint, type Link, type Listener, LoginNeeded, type Query, SessionExpired } from "./link/link.ts";
import { openLink } from "./link/open.ts";
import type { Vault } from "./oauth/vault.ts";
import type { McpSettings } from "./settings.ts";

const KEPT_STDERR_BYTES = 2000;
const LONGEST_PROBLEM = 1000;

/** Why the config does not let a server start. */
export interface Hindrance {
  state: "disabled" | "untrusted" | "invalid";
  problem: string;
}

export type State =
  Hindrance["state"] | "not_started" | "starting" | "ready" | "failed" | "disconnected" | "needs_login";

/** A server in one of these is started when it is needed. One that `failed` waits for the user. */
const STARTABLE: State[] = ["not_started", "disconnected", "needs_login"];

export interface ServerParts extends Endpoint {
  /** What stands for it in names. */
  stem: string;
  allStems: string[];
  /** `options.disabled_tools`, which may name this server's tools. */
  disabledTools: readonly string[];
}

/** One configured server, through all its starts and stops. */
export class Server {
  readonly id: string;
  readonly stem: string;
  readonly settings: McpSettings;
  readonly vault: Vault;
  readonly mask: Mask;
  readonly parts: ServerParts;
  state: State;
  problem: string | undefined;
  wasStarted = false;
  link: Link | undefined;
  /** It outlasts a lost connection, so that the model's tool list holds. */
  catalogue: Catalogue = EMPTY_CATALOGUE;

  #isStale = false;
  #stderr = Buffer.alloc(0);
  /** Aborted when the present connection, or the attempt at one, is given up. */
  #life = new AbortController();
  /** Starting, listing and stopping, one after the other. */
  #work: Promise<void> = Promise.resolve();
  readonly #callers = new Callers();
  readonly #warned = new Set<string>();

  constructor(parts: ServerParts, hindrance: Hindrance | undefined) {
    this.parts = parts;
    this.id = parts.id;
    this.stem = parts.stem;
    this.settings = parts.settings;
    this.vault = parts.vault;
    this.mask = parts.mask;
    this.state = hindrance?.state ?? "not_started";
    this.problem = hindrance?.problem;
  }

  get stderr(): string {
    return stripControlCodes(this.#stderr.toString()).trim();
  }

  /** Why it cannot be used now. */
  get obstacle(): string | undefined {
    if (this.state === "ready") return undefined;
    if (this.state === "starting") return `The MCP server ${this.id} is still starting. Ask for it by name to wait.`;
    const lastWords = this.stderr && ` Its stderr ends: ${this.stderr.split("\n").slice(-3).join(" ").slice(-300)}`;
    return `The MCP server ${this.id} is not available. ${this.problem ?? "It has been stopped."}${lastWords}`;
  }

  takeWarnings(): string[] {
    const hasTrouble = ["invalid", "failed", "needs_login", "disconnected"].includes(this.state);
    const notes = this.catalogue.notes.slice(0, 5).map((note) => `MCP server ${this.id}: ${note}`);
    const fresh = [...notes, ...(hasTrouble ? [this.obstacle ?? ""] : [])].filter((text) => !this.#warned.has(text));
    for (const text of fresh) this.#warned.add(text);
    return fresh;
  }

  /** Starts it if it never has been, and otherwise brings its lists up to date, without waiting for either. */
  startOnce(): void {
    if (this.state === "not_started") this.#start();
    else this.#relist();
  }

  /** Starts it if need be, and waits until it is ready with fresh lists, or is known not to be. */
  async expect(signal: AbortSignal): Promise<void> {
    if (STARTABLE.includes(this.state)) this.#start();
    await unlessAborted(this.#work, signal);
    await this.catchUp(signal);
  }

  /** Waits for any list that it has said is changed. */
  async catchUp(signal: AbortSignal): Promise<void> {
    this.#relist();
    if (this.state === "ready") await unlessAborted(this.#work, signal);
  }

  /** Finds out whether it works now. */
  async probe(signal: AbortSignal): Promise<void> {
    if (this.state === "failed") this.#start();
    if (this.state === "ready") this.#isStale = true;
    await this.expect(signal);
  }

  async restart(signal: AbortSignal): Promise<void> {
    if (this.wasStarted) this.#stop("not_started");
    await this.expect(signal);
  }

  async close(): Promise<void> {
    this.#stop("disabled");
    await this.#work;
  }

  /** The answer to a request that is made for a call. */
  async request(query: Query, call: Call): Promise<Table> {
    const send = async (): Promise<Table> => {
      await this.expect(call.signal);
      if (!this.link || this.obstacle) throw new Problem(this.obstacle);
      return this.#exchange(this.link, query, call);
    };
    // A server that has forgotten the session has not acted on the request.
    return send().catch((error) => (error instanceof SessionExpired ? send() : Promise.reject(error)));
  }

  async #exchange(link: Link, query: Query, call: Call): Promise<Table> {
    const { timeout } = this.settings;
    const late = `It gave no answer in ${timeout} s, and may have acted all the same. Its \`timeout\` sets the limit.`;
    try {
      return await withDeadline(timeout, late, AbortSignal.any([call.signal, this.#life.signal]), (deadline) =>
        this.#callers.during(call, deadline, () => link.request(query, deadline.signal)),
      );
    } catch (error) {
      call.signal.throwIfAborted();
      if (error instanceof SessionExpired || error instanceof LoginNeeded) this.#lose(link, error);
      if (error instanceof SessionExpired) throw error;
      const cause = this.link === link ? undefined : this.obstacle;
      throw new Problem(cause ?? `The MCP server ${this.id} failed. ${this.#explain(error)}`);
    }
  }

  #start(): void {
    const life = new AbortController();
    this.#life = life;
    this.state = "starting";
    this.problem = undefined;
    this.wasStarted = true;
    this.#work = this.#work.then(() => this.#connect(life.signal));
  }

  async #connect(life: AbortSignal): Promise<void> {
    const { startup_timeout: seconds } = this.settings;
    const late = `It was not ready in ${seconds} s. Its \`startup_timeout\` sets the limit.`;
    let link: Link | undefined;
    const listener = this.#listener(() => link);
    this.#stderr = Buffer.alloc(0);
    this.#isStale = false;
    try {
      await withDeadline(seconds, late, life, async ({ signal }) => {
        link = await openLink(this.parts, listener, signal);
        this.catalogue = await fetchCatalogue(link, this.parts, signal);
      });
      life.throwIfAborted();
      this.link = link;
      this.state = "ready";
    } catch (error) {
      await link?.close();
      if (life.aborted) return;
      this.state = error instanceof LoginNeeded ? "needs_login" : "failed";
      this.problem = this.#explain(error) + (this.state === "failed" ? " `/mcp reconnect` tries again." : "");
    }
  }

  #listener(link: () => Link | undefined): Listener {
    return {
      changed: () => {
        this.#isStale = true;
      },
      lost: (error) => this.#lose(link(), error),
      printed: (bytes) => {
        this.#stderr = Buffer.concat([this.#stderr, bytes.subarray(-KEPT_STDERR_BYTES)]).subarray(-KEPT_STDERR_BYTES);
      },
      elicit: (params, withdrawn) => this.#callers.ask(this.id, params, withdrawn),
    };
  }

  #relist(): void {
    const { link } = this;
    if (!link || !this.#isStale) return;
    this.#isStale = false;
    const { signal: life } = this.#life;
    const { startup_timeout: seconds } = this.settings;
    const late = `It did not list its tools in ${seconds} s.`;
    this.#work = this.#work.then(async () => {
      try {
        this.catalogue = await withDeadline(seconds, late, life, ({ signal }) =>
          fetchCatalogue(link, this.parts, signal),
        );
      } catch (error) {
        this.#lose(link, error);
      }
    });
  }

  #lose(link: Link | undefined, error: unknown): void {
    if (!link || link !== this.link) return;
    this.#stop(error instanceof LoginNeeded ? "needs_login" : "disconnected");
    this.problem = this.#explain(error) + (this.state === "disconnected" ? " Its next use starts it again." : "");
  }

  #stop(state: State): void {
    const { link } = this;
    this.link = undefined;
    this.state = state;
    this.problem = undefined;
    this.#life.abort();
    this.#work = this.#work.then(() => link?.close());
  }

  #explain(error: unknown): string {
    const words = shorten(this.mask.text(getErrorMessage(error)).replace(/\s+/g, " ").trim(), LONGEST_PROBLEM);
    return /[.?!…]$/.test(words) ? words : `${words}.`;
  }
}
