import { createInterface, emitKeypressEvents, type Interface, type Key } from "node:readline";
import { PassThrough } from "node:stream";

/** Stands for a pasted line break, since the line editor holds one line. */
const BREAK = "↵";
const TAB = "⇥";
const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l" };

export type KeyHandler = (key: Key) => void;

export function isCtrl(key: Key, letter: string): boolean {
  return key.ctrl === true && key.name === letter;
}

export function isEnter(key: Key): boolean {
  return key.name === "return" || key.name === "enter";
}

/** The terminal's input, held in raw mode. Keys go to the innermost listener. */
export class Keyboard {
  /** What was typed while no line was being read. It begins the next line. */
  draft = "";
  readonly #handlers: KeyHandler[] = [];
  readonly #history: string[] = [];
  #isPasting = false;

  constructor() {
    // Without a short timeout, a lone Esc waits for the rest of a sequence that is not coming.
    emitKeypressEvents(process.stdin, { escapeCodeTimeout: 50 } as unknown as Interface);
    process.stdin.setRawMode(true);
    process.stdin.on("keypress", (_, key) => this.#receive(key)).resume();
    if (process.env.TERM !== "dumb") process.stdout.write(BRACKETED_PASTE.on);
    process.on("exit", () => {
      if (process.env.TERM !== "dumb") process.stdout.write(BRACKETED_PASTE.off);
    });
  }

  /** Until the returned function is called. */
  listen(handler: KeyHandler): () => void {
    this.#handlers.push(handler);
    return () => this.#handlers.includes(handler) && this.#handlers.splice(this.#handlers.indexOf(handler), 1);
  }

  addToDraft(key: Key): void {
    if (key.name === "backspace") this.draft = [...this.draft].slice(0, -1).join("");
    else if (isEnter(key)) this.draft += this.draft && " ";
    else if (key.sequence && !/\p{Cc}/u.test(key.sequence)) this.draft += key.sequence;
  }

  /** One edited line. Ctrl+C clears it; on an empty line that gives `interrupt`, and Ctrl+D gives `end`. */
  readLine(prompt: string, start = "", signal?: AbortSignal): Promise<{ line: string } | "interrupt" | "end"> {
    const input = new PassThrough();
    const editor = createInterface({ input, output: process.stdout, terminal: true, history: this.#history, prompt });
    return new Promise((resolve) => {
      const finish = (outcome: Parameters<typeof resolve>[0]): void => {
        stopListening();
        signal?.removeEventListener("abort", onAbort);
        editor.close();
        if (typeof outcome === "string") process.stdout.write("\n");
        resolve(outcome);
      };
      const onAbort = (): void => finish("interrupt");
      const stopListening = this.listen((key) => {
        if (editor.line === "" && (isCtrl(key, "c") || isCtrl(key, "d")))
          finish(key.name === "c" ? "interrupt" : "end");
        else if (isCtrl(key, "c")) for (const name of ["e", "u"]) editor.write(null, { ctrl: true, name });
        else if (!isCtrl(key, "z")) editor.write(key.sequence ?? "", key);
      });
      signal?.addEventListener("abort", onAbort);
      editor.on("line", (line) => finish({ line: line.replaceAll(BREAK, "\n").replaceAll(TAB, "\t") }));
      editor.prompt();
      editor.write(start);
    });
  }

  #receive(key: Key): void {
    if (key.name === "paste-start" || key.name === "paste-end") {
      this.#isPasting = key.name === "paste-start";
      return;
    }
    const standIn = this.#isPasting && (isEnter(key) ? BREAK : key.name === "tab" && TAB);
    const received = standIn ? { sequence: standIn } : key;
    const handler = this.#handlers.at(-1);
    if (handler) handler(received);
    else this.addToDraft(received);
  }
}
