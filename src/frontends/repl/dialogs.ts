import type { Desk, Dialog } from "./desk.ts";
import { Editor } from "./input/editor.ts";
import type { Key } from "./input/keys.ts";
import type { Frame } from "./screen.ts";

/**
 * Typing that was meant for the draft must never answer a question. So a key answers only when it stands alone: after
 * a quiet moment, which is longer for someone who has been typing, and with no other key on its heels.
 */
const QUIET_BEFORE_MS = 250;
const QUIET_AFTER_TYPING_MS = 1500;
const QUIET_AFTER_MS = 500;
/** For an answer that is remembered. Enter cuts either wait short. */
const QUIET_AFTER_LASTING_MS = 1500;

const WORDS: Record<string, string> = { yes: "y", no: "n" };

/** Shows a dialog until it settles. Undefined if `signal` fires first. */
async function present<Result>(
  desk: Desk,
  signal: AbortSignal,
  open: (settle: (result: Result | undefined) => void) => Dialog,
): Promise<Result | undefined> {
  if (signal.aborted) return undefined;
  const { promise, resolve } = Promise.withResolvers<Result | undefined>();
  const giveUp = (): void => settle(undefined);
  const dialog = open(settle);
  function settle(result: Result | undefined): void {
    signal.removeEventListener("abort", giveUp);
    if (desk.dialog === dialog) desk.dialog = undefined;
    desk.screen.refresh();
    resolve(result);
  }
  signal.addEventListener("abort", giveUp);
  desk.dialog = dialog;
  desk.screen.refresh();
  return promise;
}

/** One of `answers`, pressed on its own. All but `y` and `n` are remembered. */
export function readKey(
  desk: Desk,
  prompt: string,
  answers: string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const note = desk.colors.dim("Your typing is kept. To answer, pause, then press one key.");
  let lastKeyAt = performance.now();
  let hasPaused = false;
  let isTyping = desk.draft.text !== "";
  let candidate: Key | undefined;
  let timer: Timer | undefined;

  return present<string>(desk, signal, (settle) => {
    /** What is in the draft by now was a try at answering, unless the user is writing. */
    function accept(answer: string): void {
      if (!isTyping && !signal.aborted) desk.draft.set("");
      settle(answer);
    }

    function divert(key: Key): void {
      if (desk.screen.isDumb && !desk.draft.text && key.name === "text") desk.screen.print(note);
      desk.type(key);
      const draft = desk.draft.text.toLowerCase();
      const tries = [...Object.keys(WORDS), ...answers.map((answer) => answer.repeat(Math.min(draft.length, 9)))];
      isTyping ||= !tries.some((each) => each.startsWith(draft));
    }

    function press(key: Key): void {
      const quiet = performance.now() - lastKeyAt;
      const pending = candidate;
      hasPaused ||= key.name === "text" && quiet >= QUIET_BEFORE_MS;
      const word = hasPaused && !isTyping && Object.hasOwn(WORDS, desk.draft.text) ? WORDS[desk.draft.text] : undefined;
      const entered = key.name === "enter" && (pending?.text.toLowerCase() ?? word);
      const letter = key.name === "text" ? key.text.toLowerCase() : "";
      clearTimeout(timer);
      candidate = undefined;
      lastKeyAt = performance.now();
      if (entered) {
        accept(entered);
      } else if (
        !pending &&
        answers.includes(letter) &&
        quiet >= (isTyping ? QUIET_AFTER_TYPING_MS : QUIET_BEFORE_MS)
      ) {
        candidate = key;
        timer = setTimeout(() => accept(letter), "yn".includes(letter) ? QUIET_AFTER_MS : QUIET_AFTER_LASTING_MS);
      } else {
        for (const typed of pending ? [pending, key] : [key]) divert(typed);
      }
    }

    function view(): Frame {
      const row = prompt + (candidate ? `[${candidate.text}]` : "");
      return { rows: [row, ...(desk.draft.text ? [note] : [])], cursor: { row: 0, column: Bun.stringWidth(row) } };
    }
    return { view, press };
  });
}

/** A line apart from the draft. Unless the user asked for this prompt, a draft keeps the keys until it is sent or cleared. */
export async function readLine(
  desk: Desk,
  prompt: string,
  signal: AbortSignal,
  when: "expected" | "unbidden" = "unbidden",
): Promise<string | undefined> {
  const editor = new Editor();
  const isDrafting = (): boolean => when === "unbidden" && desk.draft.text !== "";
  const note = desk.colors.yellow("To answer, first send or clear your draft.");
  const line = await present<string>(desk, signal, (settle) => ({
    view: () => (isDrafting() ? { rows: [note] } : desk.viewOf(editor, prompt)),
    press(key) {
      if (isDrafting()) return desk.type(key);
      const outcome = editor.press(key);
      if (outcome === "submit") settle(editor.text.trim());
      else if (key.name === "ctrl+c" && editor.text) editor.set("");
      else if (key.name === "escape" || key.name === "ctrl+c") desk.activity?.interrupt();
    },
  }));
  if (line === undefined && editor.text) desk.giveBack([editor.text]);
  return line;
}
