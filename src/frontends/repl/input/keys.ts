// biome-ignore-all lint/suspicious/noControlCharactersInRegex: escape sequences are made of them.
import { controlChord, sequenceKey } from "./chords.ts";

export interface Key {
  /** `text`, `paste`, `paste-too-large`, or a chord such as `enter` or `ctrl+left`. */
  name: string;
  text: string;
}

export const MAX_PASTE_BYTES = 4 * 1024 * 1024;

const ESC = "\x1b";
const PASTE = { start: "\x1b[200~", end: "\x1b[201~" };
/** How long the rest of each may take to arrive. */
const PATIENCE_MS = { escape: 30, sequence: 500, paste: 2000 };

const SEQUENCE = /\x1b(?:\[\[[A-E]|\[\d\$|\[(?!\[)[0-?]{0,256}[ -/]{0,8}[@-~]|O\d?[@-~])/y;
const UNFINISHED = /\x1b(?:\[\[|\[[0-?]{0,256}[ -/]{0,8}|O\d?|[\]P_])?$/y;
/** A terminal's answer, as opposed to Alt with `]`, `P` or `_`. */
const REPLY_START = /\x1b(?:\]\d|P[\d>!$+]|_G)/y;
const REPLY_END = /[\x07\x1b\x03]/g;
/** What no one types in one go: a paste's marker whose Esc came too far ahead of it. */
const LATE_REST = /^\[200~/;

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

function characterAt(text: string, at: number): string {
  return String.fromCodePoint(text.codePointAt(at) ?? 0);
}

/** Turns a terminal's bytes into keys, however they are cut into chunks. */
export class KeyDecoder {
  readonly #onKey: (key: Key) => void;
  readonly #utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
  /** The beginning of a sequence or of the paste's end marker. */
  #held = "";
  #paste: { pieces: string[]; bytes: number } | undefined;
  #isInReply = false;
  #followsEscape = false;
  #timer: Timer | undefined;

  constructor(onKey: (key: Key) => void) {
    this.#onKey = onKey;
  }

  write(bytes: Uint8Array): void {
    clearTimeout(this.#timer);
    let input = this.#held + this.#utf8.decode(bytes, { stream: true });
    if (this.#followsEscape && input.length < PASTE.start.length - 1 && PASTE.start.startsWith(ESC + input)) {
      this.#held = input;
      this.#timer = setTimeout(() => this.#release(), PATIENCE_MS.sequence).unref();
      return;
    }
    if (this.#followsEscape && LATE_REST.test(input)) input = ESC + input;
    this.#followsEscape = false;
    let at = 0;
    while (at < input.length) {
      const used = this.#read(input, at);
      if (used === undefined) break;
      at += used;
    }
    this.#held = input.slice(at);
    if (this.#paste) this.#wait(PATIENCE_MS.paste);
    else if (this.#held === ESC) this.#wait(PATIENCE_MS.escape);
    else if (this.#held || this.#isInReply) this.#wait(PATIENCE_MS.sequence);
  }

  /** What looked like the late rest of a paste's marker was typed after all. */
  #release(): void {
    this.#followsEscape = false;
    this.write(new Uint8Array());
  }

  /** Gives the length that it took, or undefined if it needs more input. */
  #read(input: string, at: number): number | undefined {
    if (this.#paste) return this.#readPaste(input, at);
    if (this.#isInReply) return this.#skipReply(input, at);
    if (input[at] === ESC) return this.#readEscape(input, at);
    const character = characterAt(input, at);
    if (/\p{Cc}/u.test(character)) this.#chord(controlChord(character));
    else this.#onKey({ name: "text", text: character });
    return character.length;
  }

  #readEscape(input: string, at: number): number | undefined {
    const sequence = matchAt(SEQUENCE, input, at)?.[0];
    if (sequence) {
      const key = sequenceKey(sequence.slice(1));
      if (sequence === PASTE.start) this.#paste = { pieces: [], bytes: 0 };
      else if (key) this.#onKey(key);
      return sequence.length;
    }
    if (matchAt(UNFINISHED, input, at)) return undefined;
    this.#isInReply = matchAt(REPLY_START, input, at) !== null;
    if (this.#isInReply) return 2;
    const next = characterAt(input, at + 1);
    if (next === ESC || next === "\x03") {
      this.#chord("escape");
      return 1;
    }
    if (next === "\r" || next === "\n") this.#chord("newline");
    // Esc and a backslash is how a reply ends.
    else if (next !== "\\") this.#chord(`alt+${controlChord(next) ?? next.toLowerCase()}`);
    return 1 + next.length;
  }

  #skipReply(input: string, at: number): number {
    const end = matchAt(REPLY_END, input, at);
    if (!end) return input.length - at;
    this.#isInReply = false;
    return end.index - at + (end[0] === "\x07" ? 1 : 0);
  }

  #readPaste(input: string, at: number): number | undefined {
    const end = input.indexOf(PASTE.end, at);
    if (end >= 0) {
      this.#collect(input.slice(at, end));
      this.#endPaste();
      return end - at + PASTE.end.length;
    }
    const lastEscape = input.lastIndexOf(ESC);
    const safe = lastEscape >= at && PASTE.end.startsWith(input.slice(lastEscape)) ? lastEscape : input.length;
    this.#collect(input.slice(at, safe));
    return safe - at || undefined;
  }

  #collect(piece: string): void {
    if (!this.#paste) return;
    this.#paste.bytes += Buffer.byteLength(piece);
    if (this.#paste.bytes <= MAX_PASTE_BYTES) this.#paste.pieces.push(piece);
  }

  #endPaste(): void {
    if (!this.#paste) return;
    const { pieces, bytes } = this.#paste;
    this.#paste = undefined;
    if (bytes > MAX_PASTE_BYTES) this.#chord("paste-too-large");
    else this.#onKey({ name: "paste", text: pieces.join("").replace(/\r\n?/g, "\n") });
  }

  #wait(milliseconds: number): void {
    this.#timer = setTimeout(() => {
      this.#followsEscape = this.#held === ESC && !this.#paste;
      this.#held = "";
      this.#isInReply = false;
      if (this.#followsEscape) this.#chord("escape");
      else this.#endPaste();
    }, milliseconds).unref();
  }

  #chord(name: string | undefined): void {
    if (name) this.#onKey({ name, text: "" });
  }
}
