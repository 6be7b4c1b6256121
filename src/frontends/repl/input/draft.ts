// This file holds the text being typed, with undo and yank, and finds the edges of its graphemes, words and lines.
const MAX_UNDO_STEPS = 200;
const MAX_UNDO_CHARACTERS = 32 * 1024 * 1024;

type Motion = (text: string, cursor: number) => number;

const MOVES: Record<string, Motion> = {
  left: stepBack,
  right: stepForward,
  home: findLineStart,
  end: findLineEnd,
  "ctrl+left": findWordStart,
  "ctrl+right": findWordEnd,
  "ctrl+home": () => 0,
  "ctrl+end": (text) => text.length,
};

/** These chords remove text that can be yanked back. At the edge of a line, they remove the line break. */
const KILLS: Record<string, Motion> = {
  "ctrl+k": (text, cursor) => Math.max(findLineEnd(text, cursor), stepForward(text, cursor)),
  "ctrl+u": (text, cursor) => Math.min(findLineStart(text, cursor), stepBack(text, cursor)),
  "ctrl+w": (text, cursor) => findWordStart(text, cursor, /\S/),
  "alt+backspace": findWordStart,
  "alt+d": findWordEnd,
};

/** Only this much text to each side is segmented, so that a step costs the same in a draft of any size. */
const SEGMENT_WINDOW = 1024;
const WORD = /[\p{L}\p{N}\p{M}_]/u;

/** The segmenter is created on first use, since that takes milliseconds. */
let segmenter: Intl.Segmenter | undefined;

/** The buffer holds the text being written and its cursor, which rests only between graphemes. */
export class DraftBuffer {
  text: string;
  cursor: number;
  readonly #undo: { text: string; cursor: number }[] = [];
  #killed = "";
  /** Keys of one kind in a row are one step to undo, or one text to yank. */
  #streak: "typing" | "killing" | undefined;

  constructor(text: string = "") {
    this.text = normalizeNewlines(text);
    this.cursor = this.text.length;
  }

  moveTo(at: number): void {
    this.cursor = snapToGrapheme(this.text, at);
    this.#streak = undefined;
  }

  replace(from: number, to: number, text: string): void {
    if (from === to && !text) return;
    this.#saveUndoStep();
    this.#splice(from, to, text);
  }

  insert(text: string): void {
    this.replace(this.cursor, this.cursor, text);
  }

  type(text: string): void {
    if (this.#streak !== "typing" || text === " ") this.#saveUndoStep();
    this.#splice(this.cursor, this.cursor, text);
    this.#streak = "typing";
  }

  /** Applies a chord that edits or moves, and returns false for any other. */
  edit(chord: string): boolean {
    const { text, cursor } = this;
    if (MOVES[chord]) this.moveTo(MOVES[chord](text, cursor));
    else if (KILLS[chord]) this.#kill(KILLS[chord](text, cursor));
    else if (chord === "backspace") this.replace(stepBack(text, cursor), cursor, "");
    else if (chord === "delete") this.replace(cursor, stepForward(text, cursor), "");
    else if (chord === "newline") this.insert("\n");
    else if (chord === "ctrl+y") this.insert(this.#killed);
    else if (chord === "ctrl+t") this.#transpose();
    else if (chord === "ctrl+_") this.#undoStep();
    else return false;
    return true;
  }

  #splice(from: number, to: number, text: string): void {
    const inserted = normalizeNewlines(text);
    this.text = this.text.slice(0, from) + inserted + this.text.slice(to);
    this.moveTo(from + inserted.length);
  }

  #kill(target: number): void {
    if (target === this.cursor) return;
    const [from, to] = [Math.min(target, this.cursor), Math.max(target, this.cursor)];
    const earlier = this.#streak === "killing" ? this.#killed : "";
    const removed = this.text.slice(from, to);
    this.#killed = target < this.cursor ? removed + earlier : earlier + removed;
    this.replace(from, to, "");
    this.#streak = "killing";
  }

  #transpose(): void {
    const { text, cursor } = this;
    const middle = cursor === findLineEnd(text, cursor) ? stepBack(text, cursor) : cursor;
    if (middle <= findLineStart(text, cursor)) return;
    const [from, to] = [stepBack(text, middle), stepForward(text, middle)];
    this.replace(from, to, text.slice(middle, to) + text.slice(from, middle));
  }

  #saveUndoStep(): void {
    this.#undo.push({ text: this.text, cursor: this.cursor });
    const steps = Math.min(MAX_UNDO_STEPS, Math.ceil(MAX_UNDO_CHARACTERS / this.text.length));
    this.#undo.splice(0, this.#undo.length - steps);
  }

  #undoStep(): void {
    const step = this.#undo.pop();
    if (!step) return;
    this.text = step.text;
    this.moveTo(step.cursor);
  }
}

function normalizeNewlines(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

export function splitGraphemes(text: string): Intl.Segments {
  segmenter ??= new Intl.Segmenter();
  return segmenter.segment(text);
}

function findGrapheme(text: string, at: number, from: number): { start: number; end: number } {
  const offset = Math.max(from, 0);
  const found = splitGraphemes(text.slice(offset, at + SEGMENT_WINDOW)).containing(at - offset);
  if (!found) return { start: text.length, end: text.length };
  return { start: offset + found.index, end: offset + found.index + found.segment.length };
}

export function stepBack(text: string, at: number): number {
  return at <= 0 ? 0 : findGrapheme(text, at - 1, at - SEGMENT_WINDOW).start;
}

function stepForward(text: string, at: number): number {
  return findGrapheme(text, at, at).end;
}

/** Returns `at`, or the end of the grapheme that it falls inside. */
export function snapToGrapheme(text: string, at: number): number {
  const { start, end } = findGrapheme(text, at, at - SEGMENT_WINDOW);
  return start === at ? at : end;
}

export function findLineStart(text: string, at: number): number {
  return at === 0 ? 0 : text.lastIndexOf("\n", at - 1) + 1;
}

export function findLineEnd(text: string, at: number): number {
  const end = text.indexOf("\n", at);
  return end < 0 ? text.length : end;
}

function findWordStart(text: string, at: number, word: RegExp = WORD): number {
  let start = at;
  while (start > 0 && !isIn(word, text, start - 1)) start--;
  while (start > 0 && isIn(word, text, start - 1)) start--;
  return findGrapheme(text, start, start - SEGMENT_WINDOW).start;
}

function findWordEnd(text: string, at: number): number {
  let end = at;
  while (end < text.length && !isIn(WORD, text, end)) end++;
  while (end < text.length && isIn(WORD, text, end)) end++;
  return snapToGrapheme(text, end);
}

/** Tests the character at a position. Both halves of a surrogate pair give the same answer. */
function isIn(kind: RegExp, text: string, at: number): boolean {
  const pair = text.codePointAt(at - 1) ?? 0;
  return kind.test(String.fromCodePoint(pair > 0xffff ? pair : (text.codePointAt(at) ?? 0)));
}
