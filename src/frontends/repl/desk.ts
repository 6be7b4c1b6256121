import { messageOf } from "../../core/errors.ts";
import { type Colors, colorsFor, errorLine, printable } from "../terminal/text.ts";
import type { Completer } from "./input/completion.ts";
import { Editor, type EditorView } from "./input/editor.ts";
import type { History } from "./input/history.ts";
import type { Key } from "./input/keys.ts";
import { mentionedFiles } from "./input/mentions.ts";
import { Keyboard } from "./keyboard.ts";
import { type Frame, Screen } from "./screen.ts";

const MAX_DRAFT_ROWS = 12;
/** Someone who has pressed no key for this long may be looking elsewhere. */
const AWAY_MS = 5000;

/** Work in progress, shown above the draft. */
export interface Activity {
  rows(): string[];
  interrupt(): void;
  /** Takes a line that was entered meanwhile. */
  accept(line: string): void;
}

/** Something that waits for the user. It stands in the activity's place, and gets the keys. */
export interface Dialog {
  view(): Frame;
  press(key: Key): void;
}

export interface DeskParts {
  cwd: string;
  history: History;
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
  /** Entered while bmo was busy. They are carried out next. */
  readonly waiting: string[] = [];
  activity: Activity | undefined;
  dialog: Dialog | undefined;
  readonly #keyboard: Keyboard = new Keyboard((key) => this.#receive(key), !this.screen.isDumb);
  readonly #parts: DeskParts;
  /** Files that pasted text mentions. Its author may be a stranger, so that is no approval to send them. */
  readonly #pastedMentions = new Set<string>();
  #deliver: ((line: string | undefined) => void) | undefined;
  #isAskingToQuit = false;
  #lastKeyAt: number = performance.now();

  constructor(parts: DeskParts) {
    this.#parts = parts;
    this.draft = new Editor({ ...parts, onChange: () => this.screen.refresh() });
    process.on("exit", () => this.close());
    this.#open();
  }

  /** Another program has the terminal. */
  get isLent(): boolean {
    return !this.#keyboard.isTaken;
  }

  /** The next line, or undefined when the user leaves. */
  async nextLine(quitting: AbortSignal): Promise<string | undefined> {
    if (this.waiting.length > 0) return this.waiting.shift();
    if (!this.draft.text) this.#pastedMentions.clear();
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

  /** Puts lines that will not be carried out back in the draft, with all that was waiting. */
  giveBack(lines: string[]): void {
    const unsent = [...lines, ...this.waiting.splice(0)];
    if (unsent.length > 0) this.draft.set([...unsent, this.draft.text].filter(Boolean).join("\n"));
  }

  attachmentsOf(line: string): string[] {
    return mentionedFiles(line, this.#parts.cwd).filter((file) => !this.#pastedMentions.has(file));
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
    if (key.name === "paste" && /(^|\W)@/.test(key.text)) {
      for (const file of mentionedFiles(key.text, this.#parts.cwd)) this.#pastedMentions.add(file);
    }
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
    this.#parts.history.add(this.#parts.mask(line));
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
      this.#complain(messageOf(error));
    }
  }

  #complain(message: string): void {
    this.screen.print(errorLine(message, this.colors));
  }

  #frame(): Frame {
    const draft = this.viewOf(this.draft, promptMark(this.colors));
    if (this.dialog) {
      const { rows, cursor } = this.dialog.view();
      const kept = this.draft.text ? ["", ...draft.rows, this.colors.dim("  Your typing is kept for later.")] : [];
      return { rows: [...rows, ...kept], cursor };
    }
    const waiting = this.waiting.map((line) => queuedRow(line, this.colors));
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

export function queuedRow(line: string, colors: Colors): string {
  return colors.dim(`  queued: ${printable(line.slice(0, 300)).replace(/\s+/g, " ")}`);
}
