// This file reads the keyboard in raw mode, and decodes its bytes into named keys and pastes.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: escape sequences are made of them.
export interface Key {
  /** The name is `text`, `paste`, `paste-too-large`, or a chord such as `enter` or `ctrl+left`. */
  name: string;
  text: string;
}

export const MAX_PASTE_BYTES = 4 * 1024 * 1024;

const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l" };
const ESC = "\x1b";
const PASTE = { start: "\x1b[200~", end: "\x1b[201~" };
/** The rest of each kind of input may take this long to arrive. */
const TIMEOUT_MS = { escape: 30, sequence: 500, paste: 2000 };

const SEQUENCE = /\x1b(?:\[\[[A-E]|\[\d\$|\[(?!\[)[0-?]{0,256}[ -/]{0,8}[@-~]|O\d?[@-~])/y;
const UNFINISHED = /\x1b(?:\[\[|\[[0-?]{0,256}[ -/]{0,8}|O\d?|[\]P_])?$/y;
/** This pattern tells a terminal's reply from Alt with `]`, `P` or `_`. */
const REPLY_START = /\x1b(?:\]\d|P[\d>!$+]|_G)/y;
const REPLY_END = /[\x07\x1b\x03]/g;
/** This is the rest of a paste's marker whose Esc came too far ahead of it. No one types it in one go. */
const LATE_REST = /^\[200~/;

const BY_CODE: Record<number, string> = {
  8: "backspace",
  9: "tab",
  10: "newline",
  13: "enter",
  27: "escape",
  127: "backspace",
};
const BY_LETTER: Record<string, string> = { A: "up", B: "down", C: "right", D: "left", H: "home", F: "end" };
const BY_NUMBER: Record<number, string> = {
  1: "home",
  3: "delete",
  4: "end",
  5: "pageup",
  6: "pagedown",
  7: "home",
  8: "end",
};
const FIXED: Record<string, string> = { "[Z": "shift+tab", OM: "enter", Oc: "ctrl+right", Od: "ctrl+left" };

/** Chords that older terminals cannot tell apart get one name in all of them. */
const CHORD_ALIASES: Record<string, string> = {
  "ctrl+j": "newline",
  "ctrl+m": "enter",
  "ctrl+i": "tab",
  "ctrl+[": "escape",
  "ctrl+-": "ctrl+_",
  "ctrl+/": "ctrl+_",
  "ctrl+shift+-": "ctrl+_",
  "ctrl+shift+_": "ctrl+_",
  "shift+backspace": "backspace",
};

const MODIFIER = { shift: 1, alt: 2, ctrl: 4, super: 8 };
const RELEASED = "3";

/** Reads keys from stdin. The terminal is in raw mode between `take` and `release`. */
export class Keyboard {
  readonly #onData: (bytes: Buffer) => void;
  readonly #usesBracketedPaste: boolean;
  #isTaken = false;

  constructor(onKey: (key: Key) => void, usesBracketedPaste: boolean) {
    const decoder = new KeyDecoder(onKey);
    this.#onData = (bytes) => decoder.write(bytes);
    this.#usesBracketedPaste = usesBracketedPaste;
  }

  get isTaken(): boolean {
    return this.#isTaken;
  }

  take(): void {
    this.#isTaken = true;
    process.stdin.setRawMode(true);
    process.stdin.on("data", this.#onData).resume();
    if (this.#usesBracketedPaste) process.stdout.write(BRACKETED_PASTE.on);
  }

  release(): void {
    if (!this.#isTaken) return;
    this.#isTaken = false;
    if (this.#usesBracketedPaste) process.stdout.write(BRACKETED_PASTE.off);
    process.stdin.off("data", this.#onData).pause();
    process.stdin.setRawMode(false);
  }
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

function readCharacter(text: string, at: number): string {
  return String.fromCodePoint(text.codePointAt(at) ?? 0);
}

/** Turns a terminal's bytes into keys, however they are cut into chunks. */
export class KeyDecoder {
  readonly #onKey: (key: Key) => void;
  readonly #utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
  /** This is the beginning of an unfinished sequence, or of a paste's end marker. */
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
      // If no more of the paste's marker follows, these characters were typed after all.
      this.#timer = setTimeout(() => {
        this.#followsEscape = false;
        this.write(new Uint8Array());
      }, TIMEOUT_MS.sequence).unref();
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
    if (this.#paste) this.#wait(TIMEOUT_MS.paste);
    else if (this.#held === ESC) this.#wait(TIMEOUT_MS.escape);
    else if (this.#held || this.#isInReply) this.#wait(TIMEOUT_MS.sequence);
  }

  /** Returns the length that it consumed, or undefined if it needs more input. */
  #read(input: string, at: number): number | undefined {
    if (this.#paste) return this.#readPaste(input, at);
    if (this.#isInReply) return this.#skipReply(input, at);
    if (input[at] === ESC) return this.#readEscape(input, at);
    const character = readCharacter(input, at);
    if (/\p{Cc}/u.test(character)) this.#emitChord(toControlChord(character));
    else this.#onKey({ name: "text", text: character });
    return character.length;
  }

  #readEscape(input: string, at: number): number | undefined {
    const sequence = matchAt(SEQUENCE, input, at)?.[0];
    if (sequence) {
      const key = parseSequence(sequence.slice(1));
      if (sequence === PASTE.start) this.#paste = { pieces: [], bytes: 0 };
      else if (key) this.#onKey(key);
      return sequence.length;
    }
    if (matchAt(UNFINISHED, input, at)) return undefined;
    this.#isInReply = matchAt(REPLY_START, input, at) !== null;
    if (this.#isInReply) return 2;
    const next = readCharacter(input, at + 1);
    if (next === ESC || next === "\x03") {
      this.#emitChord("escape");
      return 1;
    }
    if (next === "\r" || next === "\n") this.#emitChord("newline");
    // A terminal's reply ends with Esc and a backslash.
    else if (next !== "\\") this.#emitChord(`alt+${toControlChord(next) ?? next.toLowerCase()}`);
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
    if (bytes > MAX_PASTE_BYTES) this.#emitChord("paste-too-large");
    else this.#onKey({ name: "paste", text: pieces.join("").replace(/\r\n?/g, "\n") });
  }

  #wait(milliseconds: number): void {
    this.#timer = setTimeout(() => {
      this.#followsEscape = this.#held === ESC && !this.#paste;
      this.#held = "";
      this.#isInReply = false;
      if (this.#followsEscape) this.#emitChord("escape");
      else this.#endPaste();
    }, milliseconds).unref();
  }

  #emitChord(name: string | undefined): void {
    if (name) this.#onKey({ name, text: "" });
  }
}

function toControlChord(character: string): string | undefined {
  const code = character.charCodeAt(0);
  return BY_CODE[code] ?? (code < 32 ? `ctrl+${String.fromCharCode(code + 64).toLowerCase()}` : undefined);
}

/** Returns the key that an escape sequence stands for. The sequence is given without its Esc. */
function parseSequence(sequence: string): Key | undefined {
  if (FIXED[sequence]) return { name: FIXED[sequence], text: "" };
  const parts = /^[[O](\d*)(?::\d*)?(?::(\d+))?(?:;(\d+)(?::(\d))?)?(?:;(\d+))?([A-Z~u])$/.exec(sequence);
  if (!parts || parts[4] === RELEASED) return undefined;
  const [, first, onLatinLayout, modifiers, , third, final = ""] = parts;
  const held = Math.max(Number(modifiers ?? 1) - 1, 0);
  if (final === "u") return parseCodePoint(Number((held & MODIFIER.ctrl && onLatinLayout) || first), held);
  if (final === "~" && first === "27") return parseCodePoint(Number(third), held);
  const name = final === "~" ? BY_NUMBER[Number(first)] : BY_LETTER[final];
  return name ? toChord(name, held) : undefined;
}

/** kitty's protocol and xterm's modifyOtherKeys both name a key by its code point. */
function parseCodePoint(code: number, held: number): Key | undefined {
  const name = BY_CODE[code];
  if (name) return toChord(name, held);
  if (!(code <= 0x10ffff)) return undefined;
  const character = String.fromCodePoint(code);
  if (/[\p{Cc}\p{Co}\p{Cs}]/u.test(character)) return undefined;
  if (held & (MODIFIER.alt | MODIFIER.ctrl | MODIFIER.super)) return toChord(character.toLowerCase(), held);
  return { name: "text", text: held & MODIFIER.shift ? character.toUpperCase() : character };
}

function toChord(key: string, held: number): Key {
  const modifiers = (["super", "ctrl", "alt", "shift"] as const).filter((modifier) => held & MODIFIER[modifier]);
  if (key === "enter" && modifiers.length > 0) return { name: "newline", text: "" };
  const name = [...modifiers, key].join("+");
  return { name: CHORD_ALIASES[name] ?? name, text: "" };
}
