// This is the REPL's line editor, with the rule that tells a command from a prompt.
import { parseSlash, type SlashCommand } from "../../../api/index.ts";
import type { Colors } from "../../terminal/output.ts";
import { type Completer, CompletionMenu } from "./completion.ts";
import { DraftBuffer } from "./draft.ts";
import { type History, HistorySearch } from "./history.ts";
import type { Key } from "./keys.ts";
import { clipRow, describeHidden, findColumn, findPosition, joinCells, wrapAroundCursor } from "./layout.ts";

interface EditorOptions {
  history?: History;
  complete?: Completer;
  /** This is called when completions arrive, which may also change the text. */
  onChange?: () => void;
}

export interface EditorView {
  rows: string[];
  cursor: { row: number; column: number };
  /** These rows go below the draft, and hold the menu or the search line. */
  hints: string[];
}

type KeyOutcome = "submit" | "external" | "clear-screen" | "unhandled" | undefined;

const KEY_ALIASES: Record<string, string> = {
  "ctrl+a": "home",
  "ctrl+e": "end",
  "ctrl+b": "left",
  "ctrl+f": "right",
  "ctrl+p": "up",
  "ctrl+n": "down",
  "ctrl+d": "delete",
  "ctrl+h": "backspace",
  "alt+b": "ctrl+left",
  "alt+f": "ctrl+right",
  "alt+left": "ctrl+left",
  "alt+right": "ctrl+right",
  "alt+<": "ctrl+home",
  "alt+>": "ctrl+end",
  "ctrl+backspace": "alt+backspace",
  "ctrl+delete": "alt+d",
};

/** The editor applies keys to the draft, and renders it. It does no I/O of its own. */
export class LineEditor {
  readonly #history: History | undefined;
  readonly #menu: CompletionMenu;
  #draft = new DraftBuffer();
  #search: HistorySearch | undefined;
  /** Drafts are kept by how far back in history they are, so that browsing loses no edit. The user's own is at 0. */
  readonly #visited = new Map<number, DraftBuffer>();
  #age = 0;
  #lastChord = "";
  /** Repeated presses of Up and Down keep to this column. */
  #goalColumn: number | undefined;
  /** The last view set these two: the columns for text, and the position at which its first row began. */
  #textWidth = 77;
  #top = 0;

  constructor({ history, complete, onChange }: EditorOptions = {}) {
    this.#history = history;
    this.#menu = new CompletionMenu(complete, onChange);
  }

  get text(): string {
    return this.#draft.text;
  }

  /** Replaces the whole text. Ctrl+_ brings back what was there. */
  set(text: string): void {
    this.#draft.replace(0, this.text.length, text);
    this.#menu.close();
    this.#search = undefined;
    this.#visited.clear();
    this.#age = 0;
  }

  press(key: Key): KeyOutcome {
    const chord = KEY_ALIASES[key.name] ?? key.name;
    const followsCtrlX = this.#lastChord === "ctrl+x";
    this.#lastChord = chord;
    if (chord !== "up" && chord !== "down") this.#goalColumn = undefined;
    if (chord === "ctrl+l") return "clear-screen";
    if (this.#pressInSearch(chord, key.text) || this.#pressInMenu(chord)) return undefined;
    if (chord === "text" || (chord === "backspace" && this.#age === 0)) return this.#type(key);
    this.#menu.close();
    if (chord === "ctrl+g" || (followsCtrlX && key.name === "ctrl+e")) return "external";
    if (key.name === "ctrl+d" && this.text === "") return "unhandled";
    if (chord === "enter") return this.#enter();
    if (chord === "paste") this.#draft.insert(this.#draft.cursor === 0 ? escapeSlash(key.text) : key.text);
    else if (chord === "up" || chord === "down") this.#moveVertically(chord === "up" ? -1 : 1);
    else if (chord === "ctrl+r") this.#search = new HistorySearch(this.#history?.entries() ?? []);
    else if (chord !== "ctrl+x" && !this.#draft.edit(chord)) return "unhandled";
    return undefined;
  }

  view(prompt: string, columns: number, maxRows: number, colors: Colors): EditorView {
    const width = Math.max(columns - 1, 1);
    const lead = Bun.stringWidth(prompt) + 2 <= width ? prompt : "";
    const indent = Bun.stringWidth(lead);
    this.#textWidth = width - indent;
    const { text, cursor } = this.#search?.match ?? this.#draft;
    const { rows, index } = wrapAroundCursor(text, cursor, this.#textWidth, Math.max(maxRows, 1));
    const hasNote = rows.length > maxRows && maxRows > 1;
    const height = Math.max(hasNote ? maxRows - 1 : maxRows, 1);
    const lastTop = rows.findLastIndex((row) => row.start <= this.#top);
    const first = Math.max(Math.min(lastTop, index, rows.length - height), index - height + 1, 0);
    const visibleRows = rows.slice(first, first + height);
    this.#top = visibleRows[0]?.start ?? 0;
    const shown = visibleRows.map((row) => joinCells(row.cells));
    if (hasNote) shown.push(colors.dim(clipRow(describeHidden(text, visibleRows), this.#textWidth)));
    return {
      rows: shown.map((row, at) => (at === 0 ? lead : " ".repeat(indent)) + row),
      cursor: { row: index - first, column: indent + findColumn(rows[index], cursor) },
      hints: this.#search ? [colors.dim(clipRow(this.#search.line, width))] : this.#menu.rows(width, colors),
    };
  }

  #type(key: Key): undefined {
    if (key.name === "text") this.#draft.type(key.text);
    else this.#draft.edit("backspace");
    void this.#menu.refresh(this.#draft);
  }

  #enter(): KeyOutcome {
    const { text, cursor } = this.#draft;
    if (text[cursor - 1] !== "\\") return "submit";
    this.#draft.replace(cursor - 1, cursor, "\n");
    return undefined;
  }

  /**
   * Returns false if the key is still to be acted on. A key that means nothing to the search first accepts its match.
   */
  #pressInSearch(chord: string, text: string): boolean {
    const search = this.#search;
    if (!search) return false;
    if (chord === "text" || chord === "paste") search.extend(text);
    else if (chord === "backspace") search.shorten();
    else if (chord === "ctrl+r") search.older();
    else if (["escape", "ctrl+g", "ctrl+c"].includes(chord)) this.#search = undefined;
    else {
      this.#search = undefined;
      if (search.match) this.#draft.replace(0, this.text.length, search.match.text);
      if (chord === "enter" || chord === "tab") return true;
      if (search.match) this.#draft.moveTo(search.match.cursor);
      return false;
    }
    return true;
  }

  #pressInMenu(chord: string): boolean {
    const menu = this.#menu;
    if (chord === "tab" || (chord === "enter" && menu.hasSelection)) menu.accept(this.#draft);
    else if (!menu.isOpen) return false;
    else if (chord === "up" || chord === "down") menu.move(chord === "up" ? -1 : 1);
    else if (chord === "escape" || chord === "ctrl+c") menu.close();
    else return false;
    return true;
  }

  #moveVertically(step: number): void {
    const { text, cursor } = this.#draft;
    const { rows, index } = wrapAroundCursor(text, cursor, this.#textWidth, 1);
    const target = rows[index + step];
    this.#goalColumn = target && (this.#goalColumn ?? findColumn(rows[index], cursor));
    if (target) this.#draft.moveTo(findPosition(text, target, this.#goalColumn ?? 0));
    else this.#recall(this.#age - step);
  }

  #recall(age: number): void {
    const entry = age > 0 ? this.#history?.entries().at(-age) : undefined;
    const draft = this.#visited.get(age) ?? (entry === undefined ? undefined : new DraftBuffer(entry));
    if (!draft) return;
    this.#visited.set(this.#age, this.#draft);
    this.#draft = draft;
    this.#age = age;
  }
}

/**
 * Returns the command that a line holds, if any. A leading space makes a line a prompt, whatever follows. That mark is
 * part of the text, so it holds in the queue, in the history and in an external editor, and the user can take it away.
 */
export function parseReplCommand(line: string): SlashCommand | undefined {
  return /^\s/.test(line) ? undefined : parseSlash(line);
}

/** Marks text that the user did not type, so that it cannot be taken for a command. */
export function escapeSlash(text: string): string {
  return parseSlash(text) ? ` ${text}` : text;
}

/** Undoes `escapeSlash`, to give the text that the model gets. */
export function unescapeSlash(line: string): string {
  return line.startsWith(" ") && parseSlash(line) ? line.slice(1) : line;
}
