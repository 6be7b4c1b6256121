// Tracks the texts that a language server has been given, and gets its diagnostics of exactly those.
import type { Diagnostic, PublishDiagnosticsParams } from "vscode-languageserver-protocol";
import { sleep } from "../../../core/waiting.ts";
import type { LspConnection } from "./connection.ts";
import { type DocumentText, fromUri, toUri } from "./file-view.ts";
import { getFiletype } from "./registry.ts";

const POLL_MILLISECONDS = 10;
/** A server may publish a version's diagnostics in parts. Without versions, an old text's may come first too. */
const QUIET_MILLISECONDS = { versioned: 60, unversioned: 400, working: 5000 };
/** Some servers say nothing of a clean file when it is opened, and so are sent a change that changes nothing. */
const NUDGE_MILLISECONDS = 300;
const PUBLISH = "textDocument/publishDiagnostics";
/** This many of a file's lists of diagnostics are remembered, to recognize one that comes again. */
const MAX_REMEMBERED = 8;
const ROUND_TRIP_MILLISECONDS = 500;
const LOADING_MILLISECONDS = 10_000;

/** This table has the protocol's name for each language, where that is not the extension itself. */
const LANGUAGES: Record<string, string> = {
  typescript: "ts mts cts",
  typescriptreact: "tsx",
  javascript: "js mjs cjs",
  javascriptreact: "jsx",
  python: "py pyi",
  rust: "rs",
  c: "h",
  cpp: "cc cxx hh hpp hxx",
  csharp: "cs",
  ruby: "rb",
  kotlin: "kt kts",
  haskell: "hs",
  elixir: "ex exs",
  ocaml: "ml mli",
  shellscript: "sh bash",
  markdown: "md",
  yaml: "yml",
};

interface Document {
  text: DocumentText;
  /** This is the first version that had this text. */
  version: number;
  sentAt: number;
  /** This is when the file was opened, unless it has had a change since. */
  openedAt?: number;
  /** These are the latest diagnostics that the server has published for this text. */
  published?: { diagnostics: Diagnostic[]; at: number };
  /** A server that gives no versions published these for the earlier texts. */
  earlier: Diagnostic[][];
  /** The server has gone back to an earlier list, which may be a late one, or the rest of an answer in parts. */
  isAmbiguous?: boolean;
  /** Another file has changed since this one was sent. */
  isStale: boolean;
}

export class OpenDocuments {
  readonly #connection: LspConnection;
  /** The key is the path, and the most recently used document comes last. */
  readonly #open = new Map<string, Document>();
  /** All files share one count, so that no version recurs when a file is opened again. */
  #version = 0;
  #givesVersions = false;
  #hasWaitedToLoad = false;
  /** The server has diagnosed something, so it is worth waiting for. */
  hasDiagnosed = false;

  constructor(connection: LspConnection) {
    this.#connection = connection;
    connection.on<PublishDiagnosticsParams>(PUBLISH, ({ uri, version, diagnostics }) => {
      const document = this.#open.get(fromUri(uri) ?? "");
      if (version) this.#givesVersions = true;
      if (!document || (this.#givesVersions && (version ?? 0) < document.version)) return;
      this.hasDiagnosed = true;
      const isSame = (other: Diagnostic[]): boolean => Bun.deepEquals(other, diagnostics ?? []);
      const { published, earlier } = document;
      if (published && !isSame(published.diagnostics)) document.isAmbiguous = earlier.some(isSame);
      document.published = { diagnostics: diagnostics ?? [], at: performance.now() };
    });
  }

  get paths(): string[] {
    return [...this.#open.keys()];
  }

  get #usesPull(): boolean {
    return Boolean(this.#connection.capabilities.diagnosticProvider);
  }

  getText(path: string): DocumentText | undefined {
    return this.#open.get(path)?.text;
  }

  /** Opens the file with this text, or changes it to that. */
  async sync(path: string, text: DocumentText, signal: AbortSignal): Promise<void> {
    const known = this.#open.get(path);
    if (known?.text.content === text.content) return this.#keep(path, known);
    if (!known) return this.#send(path, text);
    this.markAllStale();
    // Some servers that give no versions also keep silent when a clean file stays clean.
    const maySayNothing = !this.#usesPull && !this.#givesVersions && !known.published?.diagnostics.length;
    const said = [...known.earlier, known.published?.diagnostics ?? []];
    const earlier = this.#givesVersions ? [] : said.slice(-MAX_REMEMBERED);
    if (maySayNothing) return this.#reopen(path, text, signal, earlier);
    this.#keep(path, {
      text,
      version: this.#change(path, text),
      sentAt: performance.now(),
      earlier,
      isStale: false,
    });
  }

  close(path: string): void {
    if (!this.#open.delete(path)) return;
    this.#connection.notify("textDocument/didClose", { textDocument: { uri: toUri(path) } });
  }

  /** Some servers check a file only when it is saved. */
  notifySaved(path: string): void {
    const { textDocumentSync: sync } = this.#connection.capabilities;
    if (this.#usesPull || typeof sync !== "object" || !sync.save) return;
    const textDocument = { uri: toUri(path) };
    this.#connection.notify("textDocument/didSave", { textDocument, text: this.getText(path)?.content });
  }

  /** Notes that something has changed which any open file might depend on. */
  markAllStale(): void {
    for (const document of this.#open.values()) document.isStale = true;
  }

  /** Reopens stale files. A server need not say that another file's change made no difference, but it answers an opening. */
  async refresh(paths: string[], signal: AbortSignal): Promise<void> {
    for (const path of this.#usesPull ? [] : paths) {
      const known = this.#open.get(path);
      if (known?.isStale) await this.#reopen(path, known.text, signal, known.earlier);
    }
  }

  /** Waits for the diagnostics of an open file as everything stands now. */
  async diagnose(path: string, signal: AbortSignal): Promise<Diagnostic[]> {
    if (this.#usesPull) return this.#pull(path, signal);
    await this.refresh([path], signal);
    for (;;) {
      const document = this.#open.get(path);
      const published = document?.published;
      if (published && performance.now() - published.at >= this.#getQuietPeriod(document)) {
        if (!document.isAmbiguous) return this.#connection.validate(PUBLISH, published.diagnostics);
        // Whatever the server says of the same text a second time is about that text.
        await this.#reopen(path, document.text, signal, []);
      } else if (!published && document?.openedAt && performance.now() - document.openedAt >= NUDGE_MILLISECONDS) {
        document.openedAt = undefined;
        this.#change(path, document.text);
      }
      await sleep(POLL_MILLISECONDS, signal);
    }
  }

  /** Waits for the first diagnostics. Until then a server may silently answer from the one open file. */
  async waitUntilLoaded(path: string, signal: AbortSignal): Promise<void> {
    if (this.hasDiagnosed || this.#hasWaitedToLoad) return;
    await this.diagnose(path, AbortSignal.any([signal, AbortSignal.timeout(LOADING_MILLISECONDS)])).catch(() => {});
    signal.throwIfAborted();
    this.#hasWaitedToLoad = true;
  }

  /** Pyright publishes a file as clean once it is parsed, and only then announces that it will check it. */
  #getQuietPeriod({ sentAt }: Document): number {
    if (this.#connection.announced.values().some((time) => time >= sentAt)) return QUIET_MILLISECONDS.working;
    return QUIET_MILLISECONDS[this.#givesVersions ? "versioned" : "unversioned"];
  }

  async #pull(path: string, signal: AbortSignal): Promise<Diagnostic[]> {
    const params = { textDocument: { uri: toUri(path) } };
    const report = await this.#connection.request<{ items?: Diagnostic[] }>("textDocument/diagnostic", params, signal);
    this.hasDiagnosed = true;
    return report?.items ?? [];
  }

  async #reopen(path: string, text: DocumentText, signal: AbortSignal, earlier: Diagnostic[][]): Promise<void> {
    this.close(path);
    // Closing clears the diagnostics, which must not pass for the next text's. Any answer comes after that.
    const bounded = AbortSignal.any([signal, AbortSignal.timeout(ROUND_TRIP_MILLISECONDS)]);
    if (!this.#givesVersions) await this.#connection.request("$/bmo/ping", {}, bounded).catch(() => {});
    this.#send(path, text, earlier);
  }

  /** Returns the new version. */
  #change(path: string, text: DocumentText): number {
    const textDocument = { uri: toUri(path), version: ++this.#version };
    this.#connection.notify("textDocument/didChange", { textDocument, contentChanges: [{ text: text.content }] });
    return textDocument.version;
  }

  #send(path: string, text: DocumentText, earlier: Diagnostic[][] = []): void {
    const version = ++this.#version;
    const sentAt = performance.now();
    this.#keep(path, { text, version, sentAt, openedAt: sentAt, earlier, isStale: false });
    const textDocument = { uri: toUri(path), languageId: getLanguageId(path), version, text: text.content };
    this.#connection.notify("textDocument/didOpen", { textDocument });
  }

  #keep(path: string, document: Document): void {
    this.#open.delete(path);
    this.#open.set(path, document);
  }
}

function getLanguageId(path: string): string {
  const filetype = getFiletype(path);
  return Object.entries(LANGUAGES).find(([, list]) => list.split(" ").includes(filetype))?.[0] ?? filetype;
}
