// Runs one language server, lends it to one piece of work at a time, and first tells it what has changed on the disk.
import { statSync } from "node:fs";
import { basename } from "node:path";
import type { AgentRuntime } from "../../../agent/index.ts";
import { getErrorMessage, Problem } from "../../../core/errors.ts";
import { createQueue, sleep, unlessAborted } from "../../../core/waiting.ts";
import type { Files } from "../../../workspace/files.ts";
import { LspConnection } from "./connection.ts";
import { OpenDocuments } from "./documents.ts";
import { DocumentText, type FileView, toUri } from "./file-view.ts";
import { isServedBy, type LspLaunch } from "./registry.ts";

const START_SECONDS = 30;
/** The server has this long, from the start of a piece of work, to finish indexing. */
const INDEXING_MILLISECONDS = 10_000;
const POLL_MILLISECONDS = 20;
/** This many files stay open between uses, besides the staged ones. */
const KEPT_OPEN = 12;

/** When a lock file changes, so have the packages, which lie in ignored folders that are not scanned. */
const LOCK_FILES = ["package-lock.json", "bun.lock", "yarn.lock", "pnpm-lock.yaml", "uv.lock", "poetry.lock"];
const PROJECT_FILES = ["tsconfig*.json", "go.sum", "Cargo.lock"];

const CHANGE = { created: 1, changed: 2, deleted: 3 } as const;

interface Instance {
  connection: LspConnection;
  documents: OpenDocuments;
  scanner: ChangeScanner;
  /** These files have been created since the server started. */
  createdFiles: Set<string>;
  ready: Promise<void>;
}

/** A handle gives sole use of a server, which has been brought in step with the files of `view`. */
export interface ServerHandle extends Omit<Instance, "ready" | "scanner"> {
  name: string;
  launch: LspLaunch;
  view: FileView;
  signal: AbortSignal;
  serves(path: string): boolean;
  /** Gives the server the file as `view` has it. Returns undefined, and sends nothing, if it may not or cannot be read. */
  open(path: string): Promise<DocumentText | undefined>;
  /** Waits a bounded time for the server to finish indexing. */
  waitForIndexing(): Promise<void>;
  /** The last wait for indexing ran out. */
  isIndexing: boolean;
}

interface DiskChange {
  path: string;
  type: (typeof CHANGE)[keyof typeof CHANGE];
}

/** This is one server for one folder. Whoever starts it must have had that authorized. */
export class LanguageServer {
  readonly launch: LspLaunch;
  readonly #agent: AgentRuntime;
  #instance: Instance | undefined;
  #used: Instance | undefined;
  readonly #enqueue = createQueue();

  constructor(launch: LspLaunch, agent: AgentRuntime) {
    this.launch = launch;
    this.#agent = agent;
  }

  get state(): "stopped" | "running" | "failed" {
    if (!this.#instance) return "stopped";
    return this.problem ? "failed" : "running";
  }

  get problem(): string | undefined {
    const gone = this.#instance?.connection.gone;
    return gone?.aborted ? getErrorMessage(gone.reason) : undefined;
  }

  get isCold(): boolean {
    return this.#used !== this.#instance;
  }

  get hasDiagnosed(): boolean {
    return this.#instance?.documents.hasDiagnosed ?? false;
  }

  start(): void {
    void this.#instance?.connection.end();
    const connection = new LspConnection(this.launch, this.#agent);
    const scanner = new ChangeScanner(this.launch, this.#agent.workspace.files);
    const bounded = AbortSignal.timeout(START_SECONDS * 1000);
    // The scan comes first, so that no change falls between it and what the server reads.
    const ready = scanner
      .scan([], bounded)
      .then(() => connection.initialize(bounded))
      .catch((error) =>
        connection.fail(
          bounded.aborted ? `did not start in ${START_SECONDS} s` : `could not start (${getErrorMessage(error)})`,
        ),
      );
    this.#instance = { connection, documents: new OpenDocuments(connection), scanner, createdFiles: new Set(), ready };
  }

  async stop(): Promise<void> {
    const instance = this.#instance;
    this.#instance = undefined;
    await instance?.connection.end();
  }

  /** Runs one piece of work at a time, since each session has its own texts. `work` sends the files in `held` itself. */
  use<Result>(
    view: FileView,
    signal: AbortSignal,
    work: (handle: ServerHandle) => Promise<Result>,
    held: string[] = [],
  ): Promise<Result> {
    const result = this.#enqueue(async () => work(await this.#begin(view, signal, held)));
    return unlessAborted(result, signal);
  }

  async #begin(view: FileView, outer: AbortSignal, held: string[]): Promise<ServerHandle> {
    const instance = await this.#syncWithDisk(view, outer);
    const { connection, documents, createdFiles } = instance;
    const signal = AbortSignal.any([outer, connection.gone]);
    const { launch } = this;
    const serves = (path: string): boolean => isServedBy(launch, path);
    const staged = view.staged.filter((path) => serves(path) && view.canRead({ path }));
    const kept = new Set([...staged, ...documents.paths.slice(-KEPT_OPEN)]);
    for (const path of new Set([...documents.paths, ...staged]).difference(new Set(held))) {
      let text = kept.has(path) ? await view.readText(path) : undefined;
      // The protocol cannot hide a file whose deletion is staged, but it can empty it.
      if (!text && staged.includes(path) && !(await view.isAsOnDisk(path))) text = new DocumentText("");
      if (text?.content !== documents.getText(path)?.content && (kept.has(path) || this.#agent.rules.facts().staged))
        documents.markAllStale();
      if (text) await documents.sync(path, text, signal);
      else documents.close(path);
    }

    this.#used = instance;
    const deadline = performance.now() + INDEXING_MILLISECONDS;
    async function waitForIndexing(): Promise<void> {
      while (connection.working.size > 0 && performance.now() < deadline) await sleep(POLL_MILLISECONDS, signal);
      handle.isIndexing = connection.working.size > 0;
    }
    async function open(path: string): Promise<DocumentText | undefined> {
      const text = await view.readText(path);
      if (text) await documents.sync(path, text, signal);
      return text;
    }
    const { name } = launch.definition;
    const parts = { name, launch, connection, documents, createdFiles, view, signal };
    const handle: ServerHandle = { ...parts, serves, open, waitForIndexing, isIndexing: false };
    return handle;
  }

  async #syncWithDisk(view: FileView, signal: AbortSignal): Promise<Instance> {
    const instance = this.#instance;
    if (!instance) throw new Problem(`The ${this.launch.definition.name} language server was stopped. Try again.`);
    await unlessAborted(instance.ready, signal);
    instance.connection.gone.throwIfAborted();
    const changes = await instance.scanner.scan(view.changed, signal);
    if (changes.some(({ path }) => LOCK_FILES.includes(basename(path))) && instance === this.#instance) {
      this.start();
      return this.#syncWithDisk(view, signal);
    }
    if (changes.some(({ path }) => !instance.documents.getText(path))) instance.documents.markAllStale();
    for (const { path, type } of changes) if (type === CHANGE.created) instance.createdFiles.add(path);
    const events = changes.map(({ path, type }) => ({ uri: toUri(path), type }));
    if (events.length > 0) instance.connection.notify("workspace/didChangeWatchedFiles", { changes: events });
    return instance;
  }
}

/**
 * Stands in for an editor's file watcher. It looks just before the server is used, so it cannot lag behind a command,
 * an undo or the user's own editor.
 */
class ChangeScanner {
  readonly #launch: LspLaunch;
  readonly #disk: Files;
  readonly #glob: string;
  readonly #stamps = new Map<string, string>();

  constructor(launch: LspLaunch, disk: Files) {
    const { filetypes, markers } = launch.definition;
    const names = [...markers.map((marker) => basename(marker)), ...LOCK_FILES, ...PROJECT_FILES];
    this.#launch = launch;
    this.#disk = disk;
    this.#glob = `{${[...filetypes.map((filetype) => `*.${filetype}`), ...names].join(",")}}`;
  }

  /** Finds what has changed since the last scan. `suspects` may be ignored files, or lie past the limit of a listing. */
  async scan(suspects: string[], signal: AbortSignal): Promise<DiskChange[]> {
    const { hits } = await this.#disk.search({ path: this.#launch.root, glob: this.#glob }, signal);
    const own = suspects.filter((path) => isServedBy(this.#launch, path));
    const changes: DiskChange[] = [];
    for (const path of new Set([...this.#stamps.keys(), ...hits.map((hit) => hit.path), ...own])) {
      const [before, now] = [this.#stamps.get(path), readStamp(path)];
      if (before === now) continue;
      changes.push({ path, type: before ? (now ? CHANGE.changed : CHANGE.deleted) : CHANGE.created });
      if (now) this.#stamps.set(path, now);
      else this.#stamps.delete(path);
    }
    return changes;
  }
}

function readStamp(path: string): string | undefined {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  } catch {
    return undefined;
  }
}
