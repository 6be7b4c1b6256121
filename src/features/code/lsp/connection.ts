import { basename } from "node:path";
import { PassThrough, Writable } from "node:stream";
import * as rpc from "vscode-jsonrpc/node";
import type { ClientCapabilities, InitializeResult, ServerCapabilities } from "vscode-languageserver-protocol";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { formatSize, shorten, stripControlCodes } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import { sleep, unlessAborted } from "../../../core/waiting.ts";
import { type SupervisedProcess, spawnSupervised } from "../../../shell/supervised.ts";
import type { Launch } from "./roster.ts";
import { isWellFormed } from "./shapes.ts";
import { uriOf } from "./text.ts";

const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
const STDERR_KEPT = 800;
const RETRY_MILLISECONDS = 100;
/** How long its streams may stay open after it has gone, and how long it has to agree to go. */
const TRAILING_MILLISECONDS = 200;
/** `ContentModified` and `ServerCancelled`: the server was busy, and the request may be made again. */
const PASSING_FAULTS = [-32801, -32802];

const CAPABILITIES: ClientCapabilities = {
  general: { positionEncodings: ["utf-16"] },
  window: { workDoneProgress: true },
  workspace: {
    applyEdit: false,
    configuration: true,
    didChangeWatchedFiles: { dynamicRegistration: true },
    workspaceEdit: { documentChanges: true },
    symbol: {},
  },
  textDocument: {
    synchronization: { didSave: true },
    publishDiagnostics: { versionSupport: true },
    diagnostic: {},
    definition: {},
    references: {},
    rename: {},
    documentSymbol: { hierarchicalDocumentSymbolSupport: true },
  },
};

/** A server's process, and JSON-RPC over its streams. */
export class Connection {
  capabilities: ServerCapabilities = {};
  /** The tokens of the work that it has reported as begun, such as indexing. */
  readonly working = new Set<unknown>();
  /** When each piece of work that has not ended was announced, which may be well before it begins. */
  readonly announced = new Map<unknown, number>();
  readonly #gone = new AbortController();
  /** Fires, with the reason, when it can no longer answer. */
  readonly gone: AbortSignal = this.#gone.signal;
  readonly #launch: Launch;
  readonly #program: SupervisedProcess;
  readonly #rpc: rpc.MessageConnection;
  #stderr = "";
  #unparsedBytes = 0;

  constructor(launch: Launch, env: Record<string, string>, mask: Mask) {
    const { path = "", program, root, definition } = launch;
    this.#launch = launch;
    this.#program = spawnSupervised({
      command: [path, ...program.args],
      cwd: root,
      env: { ...env, ...definition.env },
    });

    const { stdin } = this.#program;
    const toServer = new Writable({
      // If it has gone, its exit tells more than the broken pipe.
      write: (bytes, _, done) =>
        void Promise.try(() => Promise.all([stdin.write(bytes), stdin.flush()]))
          .catch(() => {})
          .then(() => done()),
    });
    const fromServer = new PassThrough();
    const reader = new rpc.StreamMessageReader(fromServer);
    reader.partialMessageTimeout = 0;
    reader.onError((error) => this.lose(`broke the protocol: ${shorten(mask.text(error.message), 200)}`));
    const handleMessage: rpc.MessageStrategy["handleMessage"] = (message, next) => {
      this.#unparsedBytes = 0;
      return next(message);
    };
    const writer = new rpc.StreamMessageWriter(toServer);
    this.#rpc = rpc.createMessageConnection(reader, writer, undefined, { messageStrategy: { handleMessage } });
    this.#answerRequests();
    this.#rpc.listen();
    void this.#follow(fromServer, mask);
  }

  async initialize(signal: AbortSignal): Promise<void> {
    const { root, program } = this.#launch;
    const params = {
      processId: null,
      clientInfo: { name: "bmo" },
      rootUri: uriOf(root),
      workspaceFolders: [{ uri: uriOf(root), name: basename(root) }],
      initializationOptions: program.options,
      capabilities: CAPABILITIES,
    };
    this.capabilities = (await this.request<InitializeResult>("initialize", params, signal))?.capabilities ?? {};
    this.notify("initialized", {});
    // Pyright does nothing until it has been told of settings.
    this.notify("workspace/didChangeConfiguration", { settings: {} });
  }

  async request<Result>(method: string, params: object, signal: AbortSignal): Promise<Result | null> {
    return this.checked(method, await this.#send<Result>(method, params, signal));
  }

  checked<Content>(method: string, content: Content): Content {
    if (isWellFormed(method, content)) return content;
    throw new Problem(`The ${this.#launch.definition.name} language server sent a malformed ${method}.`);
  }

  async #send<Result>(method: string, params: object, signal: AbortSignal): Promise<Result | null> {
    const patience = AbortSignal.any([signal, this.gone]);
    for (;;) {
      patience.throwIfAborted();
      const cancellation = new rpc.CancellationTokenSource();
      try {
        return await unlessAborted(this.#rpc.sendRequest<Result>(method, params, cancellation.token), patience);
      } catch (error) {
        if (signal.aborted && !this.gone.aborted) cancellation.cancel();
        patience.throwIfAborted();
        if (!(error instanceof rpc.ResponseError && PASSING_FAULTS.includes(error.code))) {
          throw new Problem(`The ${this.#launch.definition.name} language server answered: ${getErrorMessage(error)}`);
        }
      }
      await sleep(RETRY_MILLISECONDS, patience);
    }
  }

  notify(method: string, params: object): void {
    if (!this.gone.aborted) void this.#rpc.sendNotification(method, params);
  }

  on<Params>(method: string, listener: (params: Params) => void): void {
    this.#rpc.onNotification(method, listener);
  }

  /** Gives it up for dead. `what` goes on from its name. */
  lose(what: string): void {
    const said = stripControlCodes(this.#stderr).trim();
    const words = `The ${this.#launch.definition.name} language server ${what}.`;
    this.#gone.abort(new Problem(said ? `${words} It last printed: ${said}` : words));
    void this.#program.end();
  }

  async end(): Promise<void> {
    if (!this.gone.aborted) {
      const agreed = this.#rpc.sendRequest("shutdown").then(() => this.#rpc.sendNotification("exit"));
      this.#gone.abort(new Problem(`The ${this.#launch.definition.name} language server was stopped.`));
      await unlessAborted(agreed, AbortSignal.timeout(TRAILING_MILLISECONDS)).catch(() => {});
    }
    await this.#program.end();
    this.#rpc.dispose();
  }

  #answerRequests(): void {
    // A change of the server's own would pass by policy and undo.
    this.#rpc.onRequest("workspace/applyEdit", () => ({ applied: false, failureReason: "bmo makes its own edits" }));
    this.#rpc.onRequest("workspace/configuration", ({ items }: { items: unknown[] }) => items.map(() => ({})));
    const agreeable = ["client/registerCapability", "client/unregisterCapability"];
    for (const method of [...agreeable, "window/showMessageRequest"]) this.#rpc.onRequest(method, () => null);
    this.#rpc.onRequest("window/workDoneProgress/create", ({ token }: { token?: unknown } = {}) => {
      this.announced.set(token, performance.now());
      return null;
    });
    this.on<{ token: unknown; value?: { kind?: string } }>("$/progress", ({ token, value }) => {
      if (value?.kind === "begin") this.working.add(token);
      if (value?.kind === "end") for (const open of [this.working, this.announced]) open.delete(token);
    });
  }

  async #follow(parser: Writable, mask: Mask): Promise<void> {
    const output = Promise.allSettled([this.#readMessages(parser), this.#readStderr(mask)]);
    const exitCode = await this.#program.ended;
    await Promise.race([output, Bun.sleep(TRAILING_MILLISECONDS)]);
    this.lose(`exited with code ${exitCode}`);
  }

  async #readMessages(parser: Writable): Promise<void> {
    let isFirst = true;
    for await (const chunk of this.#program.stdout) {
      if (isFirst && !"content-".startsWith(Buffer.from(chunk).toString("latin1", 0, 8).toLowerCase())) {
        return this.lose("does not speak the protocol on stdout. It may need an argument such as --stdio");
      }
      isFirst = false;
      this.#unparsedBytes += chunk.length;
      if (this.#unparsedBytes > MAX_MESSAGE_BYTES)
        return this.lose(`sent over ${formatSize(MAX_MESSAGE_BYTES)} at once`);
      parser.write(chunk);
    }
  }

  async #readStderr(mask: Mask): Promise<void> {
    const hide = mask.stream();
    for await (const chunk of this.#program.stderr) {
      this.#stderr = (this.#stderr + hide(chunk).toString()).slice(-STDERR_KEPT).toWellFormed();
    }
  }
}
