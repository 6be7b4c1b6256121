import { type Key, KeyDecoder } from "./input/keys.ts";

const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l" };

/** The terminal's input, as keys. It is in raw mode between `take` and `release`. */
export class Keyboard {
  readonly #onData: (bytes: Buffer) => void;
  readonly #takesCodes: boolean;
  #isTaken = false;

  constructor(onKey: (key: Key) => void, takesCodes: boolean) {
    const decoder = new KeyDecoder(onKey);
    this.#onData = (bytes) => decoder.write(bytes);
    this.#takesCodes = takesCodes;
  }

  get isTaken(): boolean {
    return this.#isTaken;
  }

  take(): void {
    this.#isTaken = true;
    process.stdin.setRawMode(true);
    process.stdin.on("data", this.#onData).resume();
    if (this.#takesCodes) process.stdout.write(BRACKETED_PASTE.on);
  }

  release(): void {
    if (!this.#isTaken) return;
    this.#isTaken = false;
    if (this.#takesCodes) process.stdout.write(BRACKETED_PASTE.off);
    process.stdin.off("data", this.#onData).pause();
    process.stdin.setRawMode(false);
  }
}
