// Starts a language server's process, speaks JSON-RPC over its streams, and validates its answers.
import { basename } from "node:path";
import { PassThrough, Writable } from "node:stream";
import * as v from "valibot";
import * as rpc from "vscode-jsonrpc/node";
import type { ClientCapabilities, InitializeResult, ServerCapabilities } from "vscode-languageserver-protocol";
import type { AgentRuntime } from "../../../agent/index.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { formatSize, shorten, stripControlCodes } from "../../../core/format.ts";
import type { Mask } from "../../../core/mask.ts";
import { sleep, unlessAborted } from "../../../core/waiting.ts";
import { type SupervisedProcess, spawnSupervised } from "../../../shell/supervised.ts";
import { toUri } from "./file-view.ts";
import type { LspLaunch } from "./registry.ts";

const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;
const STDERR_KEPT = 800;
const RETRY_MILLISECONDS = 100;
/** A server's streams may stay open this long after it exits, and it has this long to agree to a shutdown. */
const TRAILING_MILLISECONDS = 200;
/** The codes `ContentModified` and `ServerCancelled` say that the server was busy, so the request is made again. */
const RETRYABLE_CODES = [-32801, -32802];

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

// These schemas cover as much of the protocol's answers as bmo reads.

const index = v.pipe(v.number(), v.integer(), v.minValue(0));
const position = v.object({ line: index, character: index });
const range = v.object({ start: position, end: position });
const location = v.object({ uri: v.string(), range });
const link = v.object({ targetUri: v.string(), targetSelectionRange: range });

const diagnostics = v.nullish(
  v.array(
    v.object({
      range,
      message: v.union([v.string(), v.object({ value: v.string() })]),
      severity: v.nullish(index),
      code: v.nullish(v.union([v.string(), v.number()])),
    }),
  ),
);

const named = { name: v.string(), kind: v.number() };
const placedSymbol = v.object({ ...named, location });
const nestedSymbol: v.GenericSchema = v.object({
  ...named,
  range,
  selectionRange: range,
  children: v.nullish(v.array(v.lazy(() => nestedSymbol))),
});

const edits = v.array(v.object({ range, newText: v.string() }));
const fileChange = v.union([
  v.object({ kind: v.string() }),
  v.object({ textDocument: v.object({ uri: v.string() }), edits }),
]);

const RESPONSE_SCHEMAS: Record<string, v.GenericSchema> = {
  "textDocument/publishDiagnostics": diagnostics,
  "textDocument/diagnostic": v.object({ items: diagnostics }),
  "textDocument/definition": v.union([location, v.array(v.union([location, link]))]),
  "textDocument/references": v.array(location),
  "textDocument/documentSymbol": v.array(v.union([placedSymbol, nestedSymbol])),
  "workspace/symbol": v.array(placedSymbol),
  "textDocument/rename": v.object({
    changes: v.nullish(v.record(v.string(), edits)),
    documentChanges: v.nullish(v.array(fileChange)),
  }),
};

export class LspConnection {
  capabilities: ServerCapabilities = {};
  /** These are the tokens of the work, such as indexing, that the server has reported as begun. */
  readonly working = new Set<unknown>();
  /** This holds when each unfinished piece of work was announced, which may be well before it begins. */
  readonly announced = new Map<unknown, number>();
  readonly #gone = new AbortController();
  /** This signal fires, with the reason, when the server can no longer answer. */
  readonly gone: AbortSignal = this.#gone.signal;
  readonly #launch: LspLaunch;
  readonly #program: SupervisedProcess;
  readonly #rpc: rpc.MessageConnection;
  #stderr = "";
  #unparsedBytes = 0;

  constructor(launch: LspLaunch, { commandEnv, mask }: AgentRuntime) {
    const { path = "", program, root, definition } = launch;
    this.#launch = launch;
    const env = { ...commandEnv, ...definition.env };
    this.#program = spawnSupervised({ command: [path, ...program.args], cwd: root, env });

    const { stdin } = this.#program;
    const toServer = new Writable({
      // If the server has gone, its exit tells more than the broken pipe.
      write: (bytes, _, done) =>
        void Promise.try(() => Promise.all([stdin.write(bytes), stdin.flush()]))
          .catch(() => {})
          .then(() => done()),
    });
    const fromServer = new PassThrough();
    const reader = new rpc.StreamMessageReader(fromServer);
    reader.partialMessageTimeout = 0;
    reader.onError((error) => this.fail(`broke the protocol: ${shorten(mask.text(error.message), 200)}`));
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
      rootUri: toUri(root),
      workspaceFolders: [{ uri: toUri(root), name: basename(root) }],
      initializationOptions: program.options,
      capabilities: CAPABILITIES,
    };
    this.capabilities = (await this.request<InitializeResult>("initialize", params, signal))?.capabilities ?? {};
    this.notify("initialized", {});
    // Pyright does nothing until it has been told of settings.
    this.notify("workspace/didChangeConfiguration", { settings: {} });
  }

  async request<Result>(method: string, params: object, signal: AbortSignal): Promise<Result | null> {
    return this.validate(method, await this.#send<Result>(method, params, signal));
  }

  validate<Content>(method: string, content: Content): Content {
    if (v.is(v.nullish(RESPONSE_SCHEMAS[method] ?? v.unknown()), content)) return content;
    throw new Problem(`The ${this.#launch.definition.name} language server sent a malformed ${method}.`);
  }

  async #send<Result>(method: string, params: object, signal: AbortSignal): Promise<Result | null> {
    const bounded = AbortSignal.any([signal, this.gone]);
    for (;;) {
      bounded.throwIfAborted();
      const cancellation = new rpc.CancellationTokenSource();
      try {
        return await unlessAborted(this.#rpc.sendRequest<Result>(method, params, cancellation.token), bounded);
      } catch (error) {
        if (signal.aborted && !this.gone.aborted) cancellation.cancel();
        bounded.throwIfAborted();
        if (!(error instanceof rpc.ResponseError && RETRYABLE_CODES.includes(error.code))) {
          throw new Problem(`The ${this.#launch.definition.name} language server answered: ${getErrorMessage(error)}`);
        }
      }
      await sleep(RETRY_MILLISECONDS, bounded);
    }
  }

  notify(method: string, params: object): void {
    if (!this.gone.aborted) void this.#rpc.sendNotification(method, params);
  }

  on<Params>(method: string, listener: (params: Params) => void): void {
    this.#rpc.onNotification(method, listener);
  }

  /** Treats the server as dead, and ends it. `what` completes a sentence that begins with the server's name. */
  fail(what: string): void {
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
    this.fail(`exited with code ${exitCode}`);
  }

  async #readMessages(parser: Writable): Promise<void> {
    let isFirst = true;
    for await (const chunk of this.#program.stdout) {
      if (isFirst && !"content-".startsWith(Buffer.from(chunk).toString("latin1", 0, 8).toLowerCase())) {
        return this.fail("does not speak the protocol on stdout. It may need an argument such as --stdio");
      }
      isFirst = false;
      this.#unparsedBytes += chunk.length;
      if (this.#unparsedBytes > MAX_MESSAGE_BYTES)
        return this.fail(`sent over ${formatSize(MAX_MESSAGE_BYTES)} at once`);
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
