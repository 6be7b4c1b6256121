import type { Desk, Dialog } from "./desk.ts";
import { Editor } from "./input/editor.ts";
import type { Key } from "./input/keys.ts";

/**
 * Typing that was meant for the draft must never answer a question. So an answer begins only after a quiet moment,
 * which is longer for someone who has been typing, and a one-key answer must have no other key on its heels.
 */
const QUIET_BEFORE_MS = 250;
const QUIET_AFTER_TYPING_MS = 1500;
const QUIET_AFTER_MS = 300;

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

/** Called for each key, it says whether a pause came before it. */
function pauseDetector(desk: Desk): () => boolean {
  let lastKeyAt = performance.now();
  let hasTyped = false;
  return () => {
    hasTyped ||= desk.draft.text !== "";
    const quiet = performance.now() - lastKeyAt;
    lastKeyAt = performance.now();
    return quiet >= (hasTyped ? QUIET_AFTER_TYPING_MS : QUIET_BEFORE_MS);
  };
}

/** One of `answers`, pressed on its own. */
export function readKey(
  desk: Desk,
  prompt: string,
  answers: string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const followsPause = pauseDetector(desk);
  let candidate: Key | undefined;
  let timer: Timer | undefined;
  return present<string>(desk, signal, (settle) => ({
    view: () => ({ rows: [prompt], cursor: { row: 0, column: Bun.stringWidth(prompt) } }),
    press(key) {
      const accept = (): void => settle(candidate?.text.toLowerCase());
      clearTimeout(timer);
      if (candidate && key.name === "enter") return accept();
      if (followsPause() && !candidate && key.name === "text" && answers.includes(key.text.toLowerCase())) {
        candidate = key;
        timer = setTimeout(accept, QUIET_AFTER_MS);
        return;
      }
      if (candidate) desk.type(candidate);
      candidate = undefined;
      desk.type(key);
    },
  }));
}

/** A line apart from the draft. One that is `unbidden` may have caught the user in the middle of a sentence. */
export function readLine(
  desk: Desk,
  prompt: string,
  signal: AbortSignal,
  when: "expected" | "unbidden" = "expected",
): Promise<string | undefined> {
  const editor = new Editor();
  const followsPause = pauseDetector(desk);
  let hasBegun = when === "expected";
  return present<string>(desk, signal, (settle) => ({
    view: () => desk.viewOf(editor, prompt),
    press(key) {
      hasBegun ||= followsPause();
      if (!hasBegun) return desk.type(key);
      const outcome = editor.press(key);
      if (outcome === "submit") settle(editor.text.trim());
      else if (key.name === "ctrl+c" && editor.text) editor.set("");
      else if (key.name === "escape" || key.name === "ctrl+c") desk.activity?.interrupt();
    },
  }));
}
