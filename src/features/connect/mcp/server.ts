// One configured MCP server, through all its starts, requests and stops.
import type { Call } from "../../../agent/index.ts";
import type { Table } from "../../../config/settings.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { shorten, stripControlCodes } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import { unlessAborted, withDeadline } from "../../../core/waiting.ts";
import { type Catalogue, EMPTY_CATALOGUE, fetchCatalogue } from "./catalogue.ts";
import { PendingCalls } from "./elicitation.ts";
import type { Vault } from "./oauth/vault.ts";
import type { McpSettings } from "./settings.ts";
import {
  LoginNeeded,
  type McpConnection,
  type McpEndpoint,
  type McpListener,
  type McpRequest,
  SessionExpired,
} from "./transport/connection.ts";
import { openStdio } from "./transport/stdio.ts";

const KEPT_STDERR_BYTES = 2000;
const MAX_PROBLEM_LENGTH = 1000;

/** A blocker says why the config does not let a server start. */
export interface StartBlocker {
  state: "disabled" | "untrusted" | "invalid";
  problem: string;
}

export type McpState =
  StartBlocker["state"] | "not_started" | "starting" | "ready" | "failed" | "disconnected" | "needs_login";

/** A server in one of these states is started when it is needed. One that `failed` waits for the user. */
const STARTABLE: McpState[] = ["not_started", "disconnected", "needs_login"];

export interface McpServerSpec extends McpEndpoint {
  /** The slug stands for the server in the names of tools and commands. */
  slug: string;
  allSlugs: string[];
  /** This is `options.disabled_tools`, which may name this server's tools. */
  disabledTools: readonly string[];
}

export class McpServer {
  readonly id: string;
  readonly slug: string;
  readonly settings: McpSettings;
  readonly vault: Vault;
  readonly mask: Mask;
  readonly spec: McpServerSpec;
  state: McpState;
  problem: string | undefined;
  wasStarted = false;
  connection: McpConnection | undefined;
  /** The catalogue outlasts a lost connection, so that the model's tool list does not change. */
  catalogue: Catalogue = EMPTY_CATALOGUE;

  #isStale = false;
  #stderr = Buffer.alloc(0);
  /** This is aborted when the present connection, or the attempt at one, is given up. */
  #lifetime = new AbortController();
  /** Starting, listing and stopping are chained on this promise, so that they never overlap. */
  #work: Promise<void> = Promise.resolve();
  readonly #pendingCalls = new PendingCalls();
  readonly #warned = new Set<string>();

  constructor(spec: McpServerSpec, blocker: StartBlocker | undefined) {
    this.spec = spec;
    this.id = spec.id;
    this.slug = spec.slug;
    this.settings = spec.settings;
    this.vault = spec.vault;
    this.mask = spec.mask;
    this.state = blocker?.state ?? "not_started";
    this.problem = blocker?.problem;
  }

  get stderr(): string {
    return stripControlCodes(this.#stderr.toString()).trim();
  }

  get whyUnavailable(): string | undefined {
    if (this.state === "ready") return undefined;
    if (this.state === "starting") return `The MCP server ${this.id} is still starting. Ask for it by name to wait.`;
    const stderrTail = this.stderr && ` Its stderr ends: ${this.stderr.split("\n").slice(-3).join(" ").slice(-300)}`;
    return `The MCP server ${this.id} is not available. ${this.problem ?? "It has been stopped."}${stderrTail}`;
  }

  takeWarnings(): string[] {
    const hasTrouble = ["invalid", "failed", "needs_login", "disconnected"].includes(this.state);
    const notes = this.catalogue.notes.slice(0, 5).map((note) => `MCP server ${this.id}: ${note}`);
    const fresh = [...notes, ...(hasTrouble ? [this.whyUnavailable ?? ""] : [])].filter(
      (text) => !this.#warned.has(text),
    );
    for (const text of fresh) this.#warned.add(text);
    return fresh;
  }

  /** Starts the server if it has never been started, and otherwise refreshes its lists. It waits for neither. */
  startOnce(): void {
    if (this.state === "not_started") this.#start();
    else this.#relist();
  }

  /** Starts the server if need be, and waits until it is ready with fresh lists, or is known not to be. */
  async ensureReady(signal: AbortSignal): Promise<void> {
    if (STARTABLE.includes(this.state)) this.#start();
    await unlessAborted(this.#work, signal);
    await this.refreshLists(signal);
  }

  /** Fetches the lists again if the server has said that they changed. */
  async refreshLists(signal: AbortSignal): Promise<void> {
    this.#relist();
    if (this.state === "ready") await unlessAborted(this.#work, signal);
  }

  /** Finds out whether the server works now. */
  async probe(signal: AbortSignal): Promise<void> {
    if (this.state === "failed") this.#start();
    if (this.state === "ready") this.#isStale = true;
    await this.ensureReady(signal);
  }

  async restart(signal: AbortSignal): Promise<void> {
    if (this.wasStarted) this.#stop("not_started");
    await this.ensureReady(signal);
  }

  async close(): Promise<void> {
    this.#stop("disabled");
    await this.#work;
  }

  /** Sends a request on behalf of a call, starting the server if need be. */
  async request(query: McpRequest, call: Call): Promise<Table> {
    const send = async (): Promise<Table> => {
      await this.ensureReady(call.signal);
      if (!this.connection || this.whyUnavailable) throw new Problem(this.whyUnavailable);
      return this.#exchange(this.connection, query, call);
    };
    // A server that has forgotten the session has not acted on the request.
    return send().catch((error) => (error instanceof SessionExpired ? send() : Promise.reject(error)));
  }

  async #exchange(connection: McpConnection, query: McpRequest, call: Call): Promise<Table> {
    const { timeout } = this.settings;
    const late = `It gave no answer in ${timeout} s, and may have acted all the same. Its \`timeout\` sets the limit.`;
    try {
      return await withDeadline(timeout, late, AbortSignal.any([call.signal, this.#lifetime.signal]), (deadline) =>
        this.#pendingCalls.during(call, deadline, () => connection.request(query, deadline.signal)),
      );
    } catch (error) {
      call.signal.throwIfAborted();
      if (error instanceof SessionExpired || error instanceof LoginNeeded) this.#lose(connection, error);
      if (error instanceof SessionExpired) throw error;
      const cause = this.connection === connection ? undefined : this.whyUnavailable;
      throw new Problem(cause ?? `The MCP server ${this.id} failed. ${this.#explain(error)}`);
    }
  }

  #start(): void {
    const lifetime = new AbortController();
    this.#lifetime = lifetime;
    this.state = "starting";
    this.problem = undefined;
    this.wasStarted = true;
    this.#work = this.#work.then(() => this.#connect(lifetime.signal));
  }

  async #connect(lifetime: AbortSignal): Promise<void> {
    const { startup_timeout: seconds } = this.settings;
    const late = `It was not ready in ${seconds} s. Its \`startup_timeout\` sets the limit.`;
    let connection: McpConnection | undefined;
    const listener = this.#createListener(() => connection);
    this.#stderr = Buffer.alloc(0);
    this.#isStale = false;
    try {
      await withDeadline(seconds, late, lifetime, async ({ signal }) => {
        connection = await openConnection(this.spec, listener, signal);
        this.catalogue = await fetchCatalogue(connection, this.spec, signal);
      });
      lifetime.throwIfAborted();
      this.connection = connection;
      this.state = "ready";
    } catch (error) {
      await connection?.close();
      if (lifetime.aborted) return;
      this.state = error instanceof LoginNeeded ? "needs_login" : "failed";
      this.problem = this.#explain(error) + (this.state === "failed" ? " `/mcp reconnect` tries again." : "");
    }
  }

  #createListener(connection: () => McpConnection | undefined): McpListener {
    return {
      changed: () => {
        this.#isStale = true;
      },
      lost: (error) => this.#lose(connection(), error),
      printed: (bytes) => {
        this.#stderr = Buffer.concat([this.#stderr, bytes.subarray(-KEPT_STDERR_BYTES)]).subarray(-KEPT_STDERR_BYTES);
      },
      elicit: (params, withdrawn) => this.#pendingCalls.ask(this.id, params, withdrawn),
    };
  }

  #relist(): void {
    const { connection } = this;
    if (!connection || !this.#isStale) return;
    this.#isStale = false;
    const { signal: lifetime } = this.#lifetime;
    const { startup_timeout: seconds } = this.settings;
    const late = `It did not list its tools in ${seconds} s.`;
    this.#work = this.#work.then(async () => {
      try {
        this.catalogue = await withDeadline(seconds, late, lifetime, ({ signal }) =>
          fetchCatalogue(connection, this.spec, signal),
        );
      } catch (error) {
        this.#lose(connection, error);
      }
    });
  }

  #lose(connection: McpConnection | undefined, error: unknown): void {
    if (!connection || connection !== this.connection) return;
    this.#stop(error instanceof LoginNeeded ? "needs_login" : "disconnected");
    this.problem = this.#explain(error) + (this.state === "disconnected" ? " Its next use starts it again." : "");
  }

  #stop(state: McpState): void {
    const { connection } = this;
    this.connection = undefined;
    this.state = state;
    this.problem = undefined;
    this.#lifetime.abort();
    this.#work = this.#work.then(() => connection?.close());
  }

  #explain(error: unknown): string {
    const words = shorten(this.mask.text(getErrorMessage(error)).replace(/\s+/g, " ").trim(), MAX_PROBLEM_LENGTH);
    return /[.?!…]$/.test(words) ? words : `${words}.`;
  }
}

async function openConnection(
  endpoint: McpEndpoint,
  listener: McpListener,
  signal: AbortSignal,
): Promise<McpConnection> {
  const { type, command } = endpoint.settings;
  if (type ? type === "stdio" : command) return openStdio(endpoint, listener, signal);
  return (await import("./transport/remote.ts")).openRemote(endpoint, listener, signal);
}
