import type { Key } from "node:readline";
import type { Answer, Question } from "../../core/events.ts";
import { colorDiff } from "../terminal/progress.ts";
import { type Colors, printable } from "../terminal/text.ts";
import { isEnter, type Keyboard } from "./keyboard.ts";

/**
 * Typing that was meant for the next prompt must never answer a question. So a key answers only when it stands
 * alone: after a quiet moment, which is longer for someone who has been typing, and with no other key on its heels.
 */
const QUIET_BEFORE_MS = 250;
const QUIET_AFTER_TYPING_MS = 1500;
const QUIET_AFTER_MS = 300;

type Choice = Answer["choice"];

export interface Approver {
  keyboard: Keyboard;
  colors: Colors;
  /** The turn's own handling of a key: it interrupts, or adds to the draft. */
  otherKey(key: Key): void;
  signal: AbortSignal;
}

/** Undefined if the turn ended first. */
export async function askApproval(question: Question, approver: Approver): Promise<Answer | undefined> {
  const { keyboard, colors, signal } = approver;
  const options = optionsFor(question);
  const menu = [...options].map(([key, { label }]) => `  ${colors.bold(key)}  ${printable(label)}`);
  process.stdout.write(`\n${describe(question, colors)}\n${menu.join("\n")}\n${colors.bold("Allow?")} `);

  const key = await loneKey([...options.keys()], approver);
  process.stdout.write(`${key ?? ""}\n`);
  const choice = options.get(key ?? "")?.choice;
  if (choice !== "no") return choice && { choice };
  const reason = await keyboard.readLine("Tell the model why (Enter to skip): ", "", signal);
  return { choice, reason: typeof reason === "string" ? undefined : reason.line.trim() || undefined };
}

function optionsFor({ remember, offersAllEdits }: Question): Map<string, { choice: Choice; label: string }> {
  const options = new Map<string, { choice: Choice; label: string }>([["y", { choice: "once", label: "yes, once" }]]);
  if (remember.length > 0) {
    const rule = remember.map((each) => each.label).join(", ");
    options.set("s", { choice: "session", label: `for this session: ${rule}` });
    options.set("a", { choice: "project", label: `always for this project: ${rule}` });
  }
  if (offersAllEdits) options.set("e", { choice: "all_edits", label: "all workspace edits this session" });
  return options.set("n", { choice: "no", label: "no" });
}

function describe({ tool, subject, parts }: Question, colors: Colors): string {
  const diffs = parts.flatMap(({ effect }) => (effect.kind === "write" && effect.diff ? [effect.diff] : []));
  // The progress line above has room for only the start of a long script.
  const whole = subject.includes("\n") || subject.length > 100 ? [printable(subject)] : [];
  const needs = parts.map(({ action, rule }) => `  ${printable(action)} ${colors.dim(`(${printable(rule)})`)}`);
  const heading = colors.yellow(`${tool} needs approval to:`);
  return [...whole, ...diffs.map((diff) => colorDiff(diff, colors)), heading, ...needs, ""].join("\n");
}

function loneKey(answers: string[], { keyboard, colors, otherKey, signal }: Approver): Promise<string | undefined> {
  const { promise, resolve } = Promise.withResolvers<string | undefined>();
  let lastKeyAt = performance.now();
  let candidate: Key | undefined;
  let timer: Timer | undefined;
  let hasExplained = false;
  const accept = (): void => resolve(candidate?.sequence?.toLowerCase());
  const giveUp = (): void => resolve(undefined);

  const stopListening = keyboard.listen((key) => {
    clearTimeout(timer);
    if (candidate && isEnter(key)) return accept();
    const wasQuiet = performance.now() - lastKeyAt >= (keyboard.draft ? QUIET_AFTER_TYPING_MS : QUIET_BEFORE_MS);
    lastKeyAt = performance.now();
    if (!candidate && wasQuiet && answers.includes(key.sequence?.toLowerCase() ?? "")) {
      candidate = key;
      timer = setTimeout(accept, QUIET_AFTER_MS);
      return;
    }
    if (candidate) otherKey(candidate);
    candidate = undefined;
    otherKey(key);
    if (hasExplained || !keyboard.draft) return;
    hasExplained = true;
    process.stdout.write(colors.dim("(your typing is kept for later; pause, then press one key) "));
  });
  signal.addEventListener("abort", giveUp);
  if (signal.aborted) giveUp();

  return promise.finally(() => {
    clearTimeout(timer);
    stopListening();
    signal.removeEventListener("abort", giveUp);
  });
}
