// This is the REPL's user interface. It routes keys to the draft or a dialog, and composes the rows under the
// scrollback.
import { getErrorMessage } from "../../core/errors.ts";
import { plural } from "../../core/format.ts";
import { type Colors, formatErrorLine, getColors, toPrintable } from "../terminal/output.ts";
import type { Completer } from "./input/completion.ts";
import { type EditorView, LineEditor, parseReplCommand } from "./input/editor.ts";
import type { History } from "./input/history.ts";
import { type Key, Keyboard } from "./input/keys.ts";
import { Attachments } from "./input/mentions.ts";
import { MarkdownStream } from "./markdown/stream.ts";
import { type Frame, TerminalScreen } from "./screen.ts";

const MAX_DRAFT_ROWS = 12;
const MAX_ECHO = { lines: 20, characters: 4000 };
/** Someone who has pressed no key for this long may be looking elsewhere. */
const AWAY_MS = 5000;

/** An activity is work in progress, which is shown above the draft. */
interface Activity {
  rows(): string[];
  /** Lists the lines that the activity has accepted, and not used yet. */
  queued(): string[];
  interrupt(): void;
  /** Takes a line that was entered meanwhile. */
  accept(line: string): void;
}

/** A dialog waits for the user. It is shown in the activity's place, and gets the keys. */
export interface UiDialog {
  /** If the frame has no cursor, the cursor stays in the draft. */
  view(): Frame;
  press(key: Key): void;
}

interface UiOptions {
  cwd: string;
  history: History;
  /** Returns the session that a line entered now belongs to. */
  session(): string;
  complete: Completer;
  mask(text: string): string;
  statusLine(columns: number): string;
  switchMode(): void;
}

/** Ties together the screen, the keyboard, and the draft that is always open. */
export class TerminalUi {
  readonly colors: Colors = getColors("stdout");
  readonly screen: TerminalScreen = new TerminalScreen(() => this.#composeFrame());
  readonly draft: LineEditor;
  readonly attachments: Attachments;
  /** These lines were entered while bmo was busy, and are executed next. */
  readonly waiting: string[] = [];
  activity: Activity | undefined;
  dialog: UiDialog | undefined;
  readonly #keyboard: Keyboard = new Keyboard((key) => this.#receive(key), !this.screen.isDumb);
  readonly #options: UiOptions;
  #deliver: ((line: string | undefined) => void) | undefined;
  #wasQueued = false;
  #isAskingToQuit = false;
  #lastKeyAt: number = performance.now();

  constructor(options: UiOptions) {
    this.#options = options;
    this.attachments = new Attachments(options.cwd);
    this.draft = new LineEditor({ ...options, onChange: () => this.screen.refresh() });
    process.on("exit", () => this.close());
    this.#open();
  }

  /** This is true while another program has the terminal. */
  get isSuspended(): boolean {
    return !this.#keyboard.isTaken;
  }

  /**
   * This is true if the present line was not the last thing typed, so the next keys may be meant for something else.
   */
  get isTypedAhead(): boolean {
    return this.#wasQueued || this.waiting.length > 0 || this.draft.text !== "";
  }

  /** Waits for the next line. Returns undefined when the user leaves. */
  async nextLine(quitting: AbortSignal): Promise<string | undefined> {
    if (quitting.aborted) return undefined;
    this.#wasQueued = this.waiting.length > 0;
    if (this.#wasQueued) return this.waiting.shift();
    if (!this.draft.text) this.attachments.forgetPastes();
    const { promise, resolve } = Promise.withResolvers<string | undefined>();
    const leave = (): void => this.#deliver?.(undefined);
    this.#deliver = (line) => {
      this.#deliver = undefined;
      quitting.removeEventListener("abort", leave);
      resolve(line);
    };
    quitting.addEventListener("abort", leave);
    this.screen.refresh();
    return promise;
  }

  /** Puts prompts that will not be sent back in the draft, with those that were waiting. Commands stay in the history. */
  restoreDraft(lines: string[]): void {
    const { prompts = [], commands = [] } = Object.groupBy(this.waiting.splice(0), (line) =>
      parseReplCommand(line) ? "commands" : "prompts",
    );
    for (const command of commands) this.print(this.colors.dim(`Not run: ${toPrintable(command)}`));
    const unsent = [...lines, ...prompts];
    if (unsent.length > 0) this.draft.set([...unsent, this.draft.text].filter(Boolean).join("\n"));
  }

  ringIfAway(): void {
    if (performance.now() - this.#lastKeyAt >= AWAY_MS) this.screen.ring();
  }

  print(text: string): void {
    this.screen.print(text);
  }

  printError(message: string): void {
    this.print(formatErrorLine(message, this.colors));
  }

  /** Leaves what the user entered in the scrollback. Only the start of a long paste is shown. */
  echo(line: string): void {
    const { colors } = this;
    const start = line.trim().slice(0, MAX_ECHO.characters).split("\n").slice(0, MAX_ECHO.lines).join("\n");
    const rest = line.trim().slice(start.length);
    const rows = Bun.wrapAnsi(toPrintable(start), this.screen.columns - 3, { hard: true, trim: false }).split("\n");
    const more = rest ? [colors.dim(`… ${plural(rest.trim().split("\n").length, "more line")}`)] : [];
    this.print(`\n${formatPromptMark(colors)}${[...rows.map(colors.bold), ...more].join("\n  ")}`);
  }

  openMarkdown(): MarkdownStream {
    return new MarkdownStream(this.colors, () => this.screen.columns);
  }

  renderMarkdown(text: string): string[] {
    const stream = this.openMarkdown();
    return [...stream.push(text), ...stream.end()];
  }

  /** Gives `work` the terminal as bmo found it. */
  async suspend<Result>(work: () => Promise<Result>): Promise<Result> {
    this.close();
    try {
      return await work();
    } finally {
      this.#open();
    }
  }

  close(): void {
    this.screen.hold();
    this.#keyboard.release();
  }

  renderEditor(editor: LineEditor, prompt: string): EditorView {
    const maxRows = Math.max(2, Math.min(MAX_DRAFT_ROWS, this.screen.height >> 1));
    return editor.view(prompt, this.screen.columns, maxRows, this.colors);
  }

  /** Handles a key that no dialog claims. */
  type(key: Key): void {
    const wasAskingToQuit = this.#isAskingToQuit;
    this.#isAskingToQuit = false;
    if (key.name === "paste") this.attachments.notePaste(key.text);
    const outcome = key.name === "paste-too-large" ? "unhandled" : this.draft.press(key);
    if (outcome === "submit") this.#submit();
    else if (outcome === "external") void this.#openExternalEditor();
    else if (outcome === "clear-screen") this.screen.clear();
    else if (outcome === "unhandled") this.#runShortcut(key.name, wasAskingToQuit);
  }

  #runShortcut(key: string, wasAskingToQuit: boolean): void {
    if (key === "ctrl+c" && this.draft.text) this.draft.set("");
    else if (key === "escape" || (key === "ctrl+c" && this.activity)) this.activity?.interrupt();
    else if (key === "ctrl+d" || (key === "ctrl+c" && wasAskingToQuit)) this.#deliver?.(undefined);
    else if (key === "ctrl+c") this.#askToQuit();
    else if (key === "shift+tab" && this.#deliver) this.#options.switchMode();
    else if (key === "ctrl+z" && process.platform !== "win32")
      void this.suspend(async () => process.kill(0, "SIGTSTP"));
    else if (key === "paste-too-large") this.printError("That paste is over 4 MiB. Save it, and name the file.");
  }

  #askToQuit(): void {
    this.#isAskingToQuit = true;
    if (this.screen.isDumb) this.print(this.#formatFooter());
  }

  #open(): void {
    this.#keyboard.take();
    this.screen.resume();
  }

  #receive(key: Key): void {
    this.#lastKeyAt = performance.now();
    if (this.dialog) this.dialog.press(key);
    else this.type(key);
    this.screen.refresh();
  }

  #submit(): void {
    const line = this.draft.text;
    this.draft.set("");
    if (!line.trim()) return;
    const remembered = this.attachments.toHistoryEntry(line);
    if (remembered) this.#options.history.add(this.#options.mask(remembered), this.#options.session());
    if (!this.#deliver && this.screen.isDumb) this.print(formatQueuedRow(line, this.colors));
    if (this.#deliver) this.#deliver(line);
    else if (this.activity) this.activity.accept(line);
    else this.waiting.push(line);
  }

  async #openExternalEditor(): Promise<void> {
    try {
      await this.suspend(async () => {
        const { editExternally } = await import("./input/external.ts");
        this.draft.set(await editExternally(this.draft.text, process.env));
      });
    } catch (error) {
      this.printError(getErrorMessage(error));
    }
  }

  #composeFrame(): Frame {
    const draft = this.renderEditor(this.draft, formatPromptMark(this.colors));
    const waiting = [...(this.activity?.queued() ?? []), ...this.waiting].map((line) =>
      formatQueuedRow(line, this.colors),
    );
    if (this.dialog) {
      const { rows, cursor } = this.dialog.view();
      const inDraft = { ...draft.cursor, row: rows.length + waiting.length + draft.cursor.row };
      return { rows: [...rows, ...waiting, ...(this.draft.text ? draft.rows : [])], cursor: cursor ?? inDraft };
    }
    const above = [...(this.activity?.rows() ?? []), ...waiting, ""];
    const rows = [...above, ...draft.rows, ...(draft.hints.length > 0 ? draft.hints : [this.#formatFooter()])];
    const isTyping = this.#deliver !== undefined || this.draft.text !== "";
    return { rows, cursor: isTyping ? { ...draft.cursor, row: above.length + draft.cursor.row } : undefined };
  }

  #formatFooter(): string {
    if (this.#isAskingToQuit) return this.colors.yellow("  Quit? Press Ctrl+C again.");
    return this.colors.dim(`  ${this.#options.statusLine(this.screen.columns - 3)}`);
  }
}

function formatPromptMark(colors: Colors): string {
  return `${colors.bold(colors.cyan(">"))} `;
}

function formatQueuedRow(line: string, colors: Colors): string {
  return colors.dim(`  queued: ${toPrintable(line.slice(0, 300)).replace(/\s+/g, " ")}`);
}
