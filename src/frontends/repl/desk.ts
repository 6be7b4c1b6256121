import { getErrorMessage } from "../../core/errors.ts";
import { type Colors, colorsFor, errorLine, printable } from "../terminal/text.ts";
import { Attachments } from "./attachments.ts";
import type { Completer } from "./input/completion.ts";
import { Editor, type EditorView } from "./input/editor.ts";
import type { History } from "./input/history.ts";
import type { Key } from "./input/keys.ts";
import { commandIn } from "./input/literal.ts";
import { Keyboard } from "./keyboard.ts";
import { type Frame, Screen } from "./screen.ts";

const MAX_DRAFT_ROWS = 12;
/** Someone who has pressed no key for this long may be looking elsewhere. */
const AWAY_MS = 5000;

/** Work in progress, shown above the draft. */
export interface Activity {
  rows(): string[];
  /** What it has accepted, and not used yet. */
  queued(): string[];
  interrupt(): void;
  /** Takes a line that was entered meanwhile. */
  accept(line: string): void;
}

/** Something that waits for the user. It stands in the activity's place, and gets the keys. */
export interface Dialog {
  /** With no cursor, the draft has it. */
  view(): Frame;
  press(key: Key): void;
}

export interface DeskParts {
  cwd: string;
  history: History;
  /** The one that a line entered now belongs to. */
  session(): string;
  complete: Completer;
  mask(text: string): string;
  statusLine(columns: number): string;
  switchMode(): void;
}

/** All that a person sees and types: the screen, the keyboard, and the draft that is always open. */
export class Desk {
  readonly colors: Colors = colorsFor("stdout");
  readonly screen: Screen = new Screen(() => this.#frame());
  readonly draft: Editor;
  readonly attachments: Attachments;
  /** Entered while bmo was busy. They are carried out next. */
  readonly waiting: string[] = [];
  activity: Activity | undefined;
  dialog: Dialog | undefined;
  readonly #keyboard: Keyboard = new Keyboard((key) => this.#receive(key), !this.screen.isDumb);
  readonly #parts: DeskParts;
  #deliver: ((line: string | undefined) => void) | undefined;
  #wasQueued = false;
  #isAskingToQuit = false;
  #lastKeyAt: number = performance.now();

  constructor(parts: DeskParts) {
    this.#parts = parts;
    this.attachments = new Attachments(parts.cwd);
    this.draft = new Editor({ ...parts, onChange: () => this.screen.refresh() });
    process.on("exit", () => this.close());
    this.#open();
  }

  /** Another program has the terminal. */
  get isLent(): boolean {
    return !this.#keyboard.isTaken;
  }

  /** The present line was not the last thing typed, so the next keys may be meant for something else. */
  get isTypedAhead(): boolean {
    return this.#wasQueued || this.waiting.length > 0 || this.draft.text !== "";
  }

  /** The next line, or undefined when the user leaves. */
  async nextLine(quitting: AbortSignal): Promise<string | undefined> {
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
  giveBack(lines: string[]): void {
    const { prompts = [], commands = [] } = Object.groupBy(this.waiting.splice(0), (line) =>
      commandIn(line) ? "commands" : "prompts",
    );
    for (const command of commands) this.screen.print(this.colors.dim(`Not run: ${printable(command)}`));
    const unsent = [...lines, ...prompts];
    if (unsent.length > 0) this.draft.set([...unsent, this.draft.text].filter(Boolean).join("\n"));
  }

  callUser(): void {
    if (performance.now() - this.#lastKeyAt >= AWAY_MS) this.screen.ring();
  }

  /** Gives `work` the terminal as bmo found it. */
  async lend<Result>(work: () => Promise<Result>): Promise<Result> {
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

  viewOf(editor: Editor, prompt: string): EditorView {
    const maxRows = Math.max(2, Math.min(MAX_DRAFT_ROWS, this.screen.height >> 1));
    return editor.view(prompt, this.screen.columns, maxRows, this.colors);
  }

  /** A key's meaning when no dialog claims it. */
  type(key: Key): void {
    const wasAskingToQuit = this.#isAskingToQuit;
    this.#isAskingToQuit = false;
    if (key.name === "paste") this.attachments.notePaste(key.text);
    const outcome = key.name === "paste-too-large" ? "unhandled" : this.draft.press(key);
    if (outcome === "submit") this.#submit();
    else if (outcome === "external") void this.#editElsewhere();
    else if (outcome === "clear-screen") this.screen.clear();
    else if (outcome === "unhandled") this.#command(key.name, wasAskingToQuit);
  }

  #command(key: string, wasAskingToQuit: boolean): void {
    if (key === "ctrl+c" && this.draft.text) this.draft.set("");
    else if (key === "escape" || (key === "ctrl+c" && this.activity)) this.activity?.interrupt();
    else if (key === "ctrl+d" || (key === "ctrl+c" && wasAskingToQuit)) this.#deliver?.(undefined);
    else if (key === "ctrl+c") this.#askToQuit();
    else if (key === "shift+tab" && this.#deliver) this.#parts.switchMode();
    else if (key === "ctrl+z" && process.platform !== "win32") void this.lend(async () => process.kill(0, "SIGTSTP"));
    else if (key === "paste-too-large") this.#complain("That paste is over 4 MiB. Save it, and name the file.");
  }

  #askToQuit(): void {
    this.#isAskingToQuit = true;
    if (this.screen.isDumb) this.screen.print(this.#footer());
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
    const remembered = this.attachments.forHistory(line);
    if (remembered) this.#parts.history.add(this.#parts.mask(remembered), this.#parts.session());
    if (!this.#deliver && this.screen.isDumb) this.screen.print(queuedRow(line, this.colors));
    if (this.#deliver) this.#deliver(line);
    else if (this.activity) this.activity.accept(line);
    else this.waiting.push(line);
  }

  async #editElsewhere(): Promise<void> {
    try {
      await this.lend(async () => {
        const { editExternally } = await import("./input/external.ts");
        this.draft.set(await editExternally(this.draft.text, process.env));
      });
    } catch (error) {
      this.#complain(getErrorMessage(error));
    }
  }

  #complain(message: string): void {
    this.screen.print(errorLine(message, this.colors));
  }

  #frame(): Frame {
    const draft = this.viewOf(this.draft, promptMark(this.colors));
    const waiting = [...(this.activity?.queued() ?? []), ...this.waiting].map((line) => queuedRow(line, this.colors));
    if (this.dialog) {
      const { rows, cursor } = this.dialog.view();
      const inDraft = { ...draft.cursor, row: rows.length + waiting.length + draft.cursor.row };
      return { rows: [...rows, ...waiting, ...(this.draft.text ? draft.rows : [])], cursor: cursor ?? inDraft };
    }
    const above = [...(this.activity?.rows() ?? []), ...waiting, ""];
    const rows = [...above, ...draft.rows, ...(draft.hints.length > 0 ? draft.hints : [this.#footer()])];
    const isTyping = this.#deliver !== undefined || this.draft.text !== "";
    return { rows, cursor: isTyping ? { ...draft.cursor, row: above.length + draft.cursor.row } : undefined };
  }

  #footer(): string {
    if (this.#isAskingToQuit) return this.colors.yellow("  Quit? Press Ctrl+C again.");
    return this.colors.dim(`  ${this.#parts.statusLine(this.screen.columns - 3)}`);
  }
}

export function promptMark(colors: Colors): string {
  return `${colors.bold(colors.cyan(">"))} `;
}

function queuedRow(line: string, colors: Colors): string {
  return colors.dim(`  queued: ${printable(line.slice(0, 300)).replace(/\s+/g, " ")}`);
}
