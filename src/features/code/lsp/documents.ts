import type { Diagnostic, PublishDiagnosticsParams } from "vscode-languageserver-protocol";
import { sleep } from "../../../core/waiting.ts";
import type { Connection } from "./connection.ts";
import { languageOf } from "./known.ts";
import { pathOf, type Text, uriOf } from "./text.ts";

const POLL_MILLISECONDS = 10;
/** A server may publish a version's diagnostics in parts. Without versions, an old text's may come first too. */
const QUIET_MILLISECONDS = { versioned: 60, unversioned: 400, working: 5000 };
/** Some servers say nothing of a clean file when it is opened, and so are sent a change that changes nothing. */
const NUDGE_MILLISECONDS = 300;
const PUBLISH = "textDocument/publishDiagnostics";
/** How many lists of diagnostics are remembered of a file, to know one that comes again. */
const MOST_REMEMBERED = 8;
const ROUND_TRIP_MILLISECONDS = 500;
const LOADING_MILLISECONDS = 10_000;

interface Document {
  text: Text;
  /** The first that had this text. */
  version: number;
  sentAt: number;
  /** When it was opened, unless it has had a change since. */
  openedAt?: number;
  /** The latest that the server has published for this text. */
  published?: { diagnostics: Diagnostic[]; at: number };
  /** What it has published for the texts before, if it gives no versions. */
  earlier: Diagnostic[][];
  /** It has gone back on its word to one of those, which may be a late one, or the rest of an answer in parts. */
  isDoubtful?: boolean;
  /** Another file has changed since this one was sent. */
  isOvertaken: boolean;
}

/** The texts that a server has been given, and its diagnostics of exactly those. */
export class Documents {
  readonly #connection: Connection;
  /** By path, the most recently used last. */
  readonly #open = new Map<string, Document>();
  /** One count for all, so that no version recurs when a file is opened again. */
  #version = 0;
  #givesVersions = false;
  #hasWaitedToLoad = false;
  /** It has diagnosed something, so it is worth waiting for. */
  hasDiagnosed = false;

  constructor(connection: Connection) {
    this.#connection = connection;
    connection.on<PublishDiagnosticsParams>(PUBLISH, ({ uri, version, diagnostics }) => {
      const document = this.#open.get(pathOf(uri) ?? "");
      if (version) this.#givesVersions = true;
      if (!document || (this.#givesVersions && (version ?? 0) < document.version)) return;
      this.hasDiagnosed = true;
      const isSame = (other: Diagnostic[]): boolean => Bun.deepEquals(other, diagnostics ?? []);
      const { published, earlier } = document;
      if (published && !isSame(published.diagnostics)) document.isDoubtful = earlier.some(isSame);
      document.published = { diagnostics: diagnostics ?? [], at: performance.now() };
    });
  }

  get paths(): string[] {
    return [...this.#open.keys()];
  }

  get #pulls(): boolean {
    return Boolean(this.#connection.capabilities.diagnosticProvider);
  }

  textOf(path: string): Text | undefined {
    return this.#open.get(path)?.text;
  }

  /** Opens the file with this text, or changes it to that. */
  async show(path: string, text: Text, signal: AbortSignal): Promise<void> {
    const known = this.#open.get(path);
    if (known?.text.content === text.content) return this.#keep(path, known);
    if (!known) return this.#send(path, text);
    this.overtake();
    // Some servers that give no versions also keep silent when a clean file stays clean.
    const maySayNothing = !this.#pulls && !this.#givesVersions && !known.published?.diagnostics.length;
    const said = [...known.earlier, known.published?.diagnostics ?? []];
    const earlier = this.#givesVersions ? [] : said.slice(-MOST_REMEMBERED);
    if (maySayNothing) return this.#reopen(path, text, signal, earlier);
    this.#keep(path, {
      text,
      version: this.#change(path, text),
      sentAt: performance.now(),
      earlier,
      isOvertaken: false,
    });
  }

  close(path: string): void {
    if (!this.#open.delete(path)) return;
    this.#connection.notify("textDocument/didClose", { textDocument: { uri: uriOf(path) } });
  }

  /** Some servers check a file only when it is saved. */
  saved(path: string): void {
    const { textDocumentSync: sync } = this.#connection.capabilities;
    if (this.#pulls || typeof sync !== "object" || !sync.save) return;
    const textDocument = { uri: uriOf(path) };
    this.#connection.notify("textDocument/didSave", { textDocument, text: this.textOf(path)?.content });
  }

  /** Notes that something has changed which any open file might depend on. */
  overtake(): void {
    for (const document of this.#open.values()) document.isOvertaken = true;
  }

  /** A server need not say that another file's change has made no difference to these, but it answers an opening. */
  async refresh(paths: string[], signal: AbortSignal): Promise<void> {
    for (const path of this.#pulls ? [] : paths) {
      const known = this.#open.get(path);
      if (known?.isOvertaken) await this.#reopen(path, known.text, signal, known.earlier);
    }
  }

  /** Waits for the diagnostics of an open file as everything stands now. */
  async diagnose(path: string, signal: AbortSignal): Promise<Diagnostic[]> {
    if (this.#pulls) return this.#pull(path, signal);
    await this.refresh([path], signal);
    for (;;) {
      const document = this.#open.get(path);
      const published = document?.published;
      if (published && performance.now() - published.at >= this.#quietAfter(document)) {
        if (!document.isDoubtful) return this.#connection.checked(PUBLISH, published.diagnostics);
        // Whatever it says of the same text a second time is about that text.
        await this.#reopen(path, document.text, signal, []);
      } else if (!published && document?.openedAt && performance.now() - document.openedAt >= NUDGE_MILLISECONDS) {
        document.openedAt = undefined;
        this.#change(path, document.text);
      }
      await sleep(POLL_MILLISECONDS, signal);
    }
  }

  /** Until its first diagnostics, a server may answer from the one open file, without a word of being busy. */
  async loaded(path: string, signal: AbortSignal): Promise<void> {
    if (this.hasDiagnosed || this.#hasWaitedToLoad) return;
    await this.diagnose(path, AbortSignal.any([signal, AbortSignal.timeout(LOADING_MILLISECONDS)])).catch(() => {});
    signal.throwIfAborted();
    this.#hasWaitedToLoad = true;
  }

  /** Pyright publishes a file as clean once it is parsed, and only then announces that it will check it. */
  #quietAfter({ sentAt }: Document): number {
    if (this.#connection.announced.values().some((time) => time >= sentAt)) return QUIET_MILLISECONDS.working;
    return QUIET_MILLISECONDS[this.#givesVersions ? "versioned" : "unversioned"];
  }

  async #pull(path: string, signal: AbortSignal): Promise<Diagnostic[]> {
    const params = { textDocument: { uri: uriOf(path) } };
    const report = await this.#connection.request<{ items?: Diagnostic[] }>("textDocument/diagnostic", params, signal);
    this.hasDiagnosed = true;
    return report?.items ?? [];
  }

  async #reopen(path: string, text: Text, signal: AbortSignal, earlier: Diagnostic[][]): Promise<void> {
    this.close(path);
    // Closing clears the diagnostics, which must not pass for the next text's. Any answer comes after that.
    const patience = AbortSignal.any([signal, AbortSignal.timeout(ROUND_TRIP_MILLISECONDS)]);
    if (!this.#givesVersions) await this.#connection.request("$/bmo/ping", {}, patience).catch(() => {});
    this.#send(path, text, earlier);
  }

  /** Returns the new version. */
  #change(path: string, text: Text): number {
    const textDocument = { uri: uriOf(path), version: ++this.#version };
    this.#connection.notify("textDocument/didChange", { textDocument, contentChanges: [{ text: text.content }] });
    return textDocument.version;
  }

  #send(path: string, text: Text, earlier: Diagnostic[][] = []): void {
    const version = ++this.#version;
    const sentAt = performance.now();
    this.#keep(path, { text, version, sentAt, openedAt: sentAt, earlier, isOvertaken: false });
    const textDocument = { uri: uriOf(path), languageId: languageOf(path), version, text: text.content };
    this.#connection.notify("textDocument/didOpen", { textDocument });
  }

  #keep(path: string, document: Document): void {
    this.#open.delete(path);
    this.#open.set(path, document);
  }
}
