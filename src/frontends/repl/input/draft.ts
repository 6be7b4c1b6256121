import { lineEnd, lineStart, next, previous, settle, wordEnd, wordStart } from "./boundaries.ts";

const MAX_UNDO_STEPS = 200;
const MAX_UNDO_CHARACTERS = 32 * 1024 * 1024;

type Reach = (text: string, cursor: number) => number;

const MOVES: Record<string, Reach> = {
  left: previous,
  right: next,
  home: lineStart,
  end: lineEnd,
  "ctrl+left": wordStart,
  "ctrl+right": wordEnd,
  "ctrl+home": () => 0,
  "ctrl+end": (text) => text.length,
};

/** What these remove can be yanked back. At the edge of a line, the line break goes. */
const KILLS: Record<string, Reach> = {
  "ctrl+k": (text, cursor) => Math.max(lineEnd(text, cursor), next(text, cursor)),
  "ctrl+u": (text, cursor) => Math.min(lineStart(text, cursor), previous(text, cursor)),
  "ctrl+w": (text, cursor) => wordStart(text, cursor, /\S/),
  "alt+backspace": wordStart,
  "alt+d": wordEnd,
};

/** The text being written and the cursor in it, which rests only between graphemes. */
export class Draft {
  text: string;
  cursor: number;
  readonly #undo: { text: string; cursor: number }[] = [];
  #killed = "";
  /** Keys of one kind in a row are one step to undo, or one text to yank. */
  #run: "typing" | "killing" | undefined;

  constructor(text: string = "") {
    this.text = withLineFeeds(text);
    this.cursor = this.text.length;
  }

  moveTo(at: number): void {
    this.cursor = settle(this.text, at);
    this.#run = undefined;
  }

  replace(from: number, to: number, text: string): void {
    if (from === to && !text) return;
    this.#remember();
    this.#splice(from, to, text);
  }

  insert(text: string): void {
    this.replace(this.cursor, this.cursor, text);
  }

  type(text: string): void {
    if (this.#run !== "typing" || text === " ") this.#remember();
    this.#splice(this.cursor, this.cursor, text);
    this.#run = "typing";
  }

  /** False if the chord is not one that edits or moves. */
  edit(chord: string): boolean {
    const { text, cursor } = this;
    if (MOVES[chord]) this.moveTo(MOVES[chord](text, cursor));
    else if (KILLS[chord]) this.#kill(KILLS[chord](text, cursor));
    else if (chord === "backspace") this.replace(previous(text, cursor), cursor, "");
    else if (chord === "delete") this.replace(cursor, next(text, cursor), "");
    else if (chord === "newline") this.insert("\n");
    else if (chord === "ctrl+y") this.insert(this.#killed);
    else if (chord === "ctrl+t") this.#transpose();
    else if (chord === "ctrl+_") this.#stepBack();
    else return false;
    return true;
  }

  #splice(from: number, to: number, text: string): void {
    const inserted = withLineFeeds(text);
    this.text = this.text.slice(0, from) + inserted + this.text.slice(to);
    this.moveTo(from + inserted.length);
  }

  #kill(reach: number): void {
    if (reach === this.cursor) return;
    const [from, to] = [Math.min(reach, this.cursor), Math.max(reach, this.cursor)];
    const earlier = this.#run === "killing" ? this.#killed : "";
    const removed = this.text.slice(from, to);
    this.#killed = reach < this.cursor ? removed + earlier : earlier + removed;
    this.replace(from, to, "");
    this.#run = "killing";
  }

  #transpose(): void {
    const { text, cursor } = this;
    const middle = cursor === lineEnd(text, cursor) ? previous(text, cursor) : cursor;
    if (middle <= lineStart(text, cursor)) return;
    const [from, to] = [previous(text, middle), next(text, middle)];
    this.replace(from, to, text.slice(middle, to) + text.slice(from, middle));
  }

  #remember(): void {
    this.#undo.push({ text: this.text, cursor: this.cursor });
    const steps = Math.min(MAX_UNDO_STEPS, Math.ceil(MAX_UNDO_CHARACTERS / this.text.length));
    this.#undo.splice(0, this.#undo.length - steps);
  }

  #stepBack(): void {
    const step = this.#undo.pop();
    if (!step) return;
    this.text = step.text;
    this.moveTo(step.cursor);
  }
}

function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}
