// These prompts take over the terminal while the REPL's screen is closed. They use clack, or plain text on a dumb
// terminal.
import type { Key as ReadlineKey } from "node:readline";
import type * as Clack from "@clack/prompts";
import type { Choice } from "../../core/format.ts";
import { unlessAborted } from "../../core/waiting.ts";
import { ENDING_SIGNALS } from "../terminal/launch.ts";
import { getColors, toPrintable } from "../terminal/output.ts";
import { type Key, Keyboard } from "./input/keys.ts";

/** A longer list gets a search box. */
const MAX_SHOWN = 12;
/** A list's frame and markers take this many columns. */
const MARGIN = 7;

const isPlain = (): boolean => process.env.TERM === "dumb";
const getColumns = (): number => Math.max(process.stdout.columns || 80, 20);
const toOneLine = (text: string): string => toPrintable(text).replace(/\s+/g, " ");

const CANCELLING_KEYS = ["escape", "ctrl+c", "ctrl+d"];
const QUIET_MS = 250;
const QUIET_AFTER_TYPING_MS = 1000;

/** Returns the value of the choice that the user picks, or undefined if they cancel. */
export async function pickChoice(message: string, choices: Choice[]): Promise<string | undefined> {
  if (choices.length === 0) return undefined;
  if (isPlain()) return pickByNumber(toOneLine(message), choices);
  const list = { message: toOneLine(message), options: layOutChoices(choices), maxItems: MAX_SHOWN };
  if (choices.length <= MAX_SHOWN) return withClack(({ select }, signal) => select({ ...list, signal }));

  const byValue = new Map(choices.map((choice) => [choice.value, choice]));
  return withClack(({ autocomplete }, signal) =>
    autocomplete({
      ...list,
      signal,
      filter: (search, { value }) => isMatch(byValue.get(value) ?? { value }, search),
      validate: (value) => (value === undefined ? "Change the search, or press Esc." : undefined),
    }),
  );
}

/** Asks for a line of text. Enter alone gives `fallback`, and cancelling gives undefined. */
export async function askText(message: string, fallback: string = ""): Promise<string | undefined> {
  const shown = toOneLine(fallback);
  const answer = isPlain()
    ? await readPlainLine(`${message}${shown && ` [${shown}]`}: `)
    : await withClack(({ text }, signal) => text({ message, placeholder: shown, defaultValue: shown, signal }));
  return answer === undefined ? undefined : answer.trim() || fallback;
}

/** Asks for a secret without showing it. Cancelling gives undefined. */
export function askHidden(message: string): Promise<string | undefined> {
  if (isPlain()) return readPlainLine(`${toOneLine(message)} (hidden): `, true);
  return withClack(async ({ password }, signal) => (await password({ message: toOneLine(message), signal })) ?? "");
}

/** Prints a paragraph between questions, wrapped at its spaces. */
export function printParagraph(text: string, color?: "red" | "green" | "dim"): void {
  const wrapped = Bun.wrapAnsi(toPrintable(text), getColumns());
  process.stdout.write(`${color ? getColors("stdout")[color](wrapped) : wrapped}\n`);
}

async function withClack(
  ask: (clack: typeof Clack, signal: AbortSignal) => Promise<string | symbol>,
): Promise<string | undefined> {
  const clack = await import("@clack/prompts");
  const closed = new AbortController();
  // At Ctrl+D clack stops reading, but goes on waiting.
  const onKey = (_: unknown, key: ReadlineKey): unknown => key.ctrl && key.name === "d" && closed.abort();
  const answer = await withEndingSignal((ended) => {
    const asked = ask(clack, AbortSignal.any([ended, closed.signal]));
    process.stdin.on("keypress", onKey);
    return asked.finally(() => process.stdin.off("keypress", onKey));
  });
  return typeof answer === "string" ? answer : undefined;
}

/** Hints stand in a column beside the labels. Where there is no room for that, they are left as hints. */
function layOutChoices(choices: Choice[]): (Choice & { label: string })[] {
  const room = getColumns() - MARGIN;
  const widest = (texts: string[]): number => texts.reduce((most, text) => Math.max(most, Bun.stringWidth(text)), 0);
  const rows = choices.map(({ value, label, hint }) => ({
    value,
    label: truncateMiddle(toOneLine(label ?? value), room),
    hint: truncateMiddle(toOneLine(hint ?? ""), room),
  }));
  const labelWidth = widest(rows.map(({ label }) => label));
  const width = Math.min(labelWidth, room - widest(rows.map(({ hint }) => hint)) - 2);
  if (width < Math.min(labelWidth, 40)) return rows;
  const { dim } = getColors("stdout");
  return rows.map(({ value, label, hint }) => {
    const shown = truncateMiddle(label, width);
    return { value, label: hint ? `${shown}${" ".repeat(width - Bun.stringWidth(shown) + 2)}${dim(hint)}` : label };
  });
}

/** Cuts the middle, since the names of models often differ only at the end. */
function truncateMiddle(text: string, width: number): string {
  if (Bun.stringWidth(text) <= width) return text;
  const tail = Bun.sliceAnsi(text, -Math.floor(width / 3));
  return Bun.sliceAnsi(text, 0, width - Bun.stringWidth(tail), "…") + tail;
}

function isMatch({ value, label = "" }: Choice, search: string): boolean {
  const text = `${value} ${label}`.toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}

async function pickByNumber(message: string, choices: Choice[]): Promise<string | undefined> {
  let found = choices;
  for (;;) {
    const shown = found.slice(0, MAX_SHOWN);
    const lines = layOutChoices(shown).map(
      ({ label, hint }, index) => `${String(index + 1).padStart(3)}. ${label}${hint ? `\n       ${hint}` : ""}`,
    );
    const more = found.length > shown.length ? [`     and ${found.length - shown.length} more`] : [];
    process.stdout.write(`\n${[message, ...lines, ...more].join("\n")}\n`);
    const answer = (await readPlainLine("Number, or words to search: "))?.trim();
    if (answer === undefined) return undefined;
    const chosen = /^\d+$/.test(answer) ? shown[Number(answer) - 1] : choices.find(({ value }) => value === answer);
    if (chosen) return chosen.value;
    const fitting = choices.filter((choice) => isMatch(choice, answer));
    if (fitting.length > 0) found = fitting;
    else printParagraph("Nothing matches that.");
  }
}

/** Gives `work` a signal that fires when the process is told to end, so that it can restore the terminal. */
async function withEndingSignal<Value>(work: (signal: AbortSignal) => Promise<Value>): Promise<Value> {
  const ending = new AbortController();
  const end = (): void => ending.abort();
  for (const name of ENDING_SIGNALS) process.on(name, end);
  try {
    return await work(ending.signal);
  } finally {
    for (const name of ENDING_SIGNALS) process.off(name, end);
  }
}

/** Holds the keyboard, unechoed, during `work`. Esc, Ctrl+C and Ctrl+D abort it, and then it gives undefined. */
export function withKeys<Value>(
  work: (signal: AbortSignal) => Promise<Value>,
  onKey: (key: Key) => void = () => {},
): Promise<Value | undefined> {
  return withEndingSignal(async (ended) => {
    const cancel = new AbortController();
    const signal = AbortSignal.any([ended, cancel.signal]);
    const keyboard = new Keyboard((key) => (CANCELLING_KEYS.includes(key.name) ? cancel.abort() : onKey(key)), false);
    keyboard.take();
    try {
      return await work(signal);
    } catch (error) {
      if (signal.aborted) return undefined;
      throw error;
    } finally {
      keyboard.release();
    }
  });
}

/** Throws away whatever is typed, until the typing pauses. Cancelling gives undefined. */
export function dropTypeAhead(): Promise<true | undefined> {
  const { promise, resolve } = Promise.withResolvers<true>();
  let timer = setTimeout(resolve, QUIET_MS, true);
  const waitLonger = (): void => {
    clearTimeout(timer);
    timer = setTimeout(resolve, QUIET_AFTER_TYPING_MS, true);
  };
  return withKeys((signal) => unlessAborted(promise, signal), waitLonger).finally(() => clearTimeout(timer));
}

/** Reads one line without using any cursor code. Cancelling gives undefined. */
export function readPlainLine(prompt: string, isHidden: boolean = false): Promise<string | undefined> {
  const { promise, resolve } = Promise.withResolvers<string>();
  const typed: string[] = [];
  const echo = (text: string): unknown => isHidden || process.stdout.write(text);
  const erase = (count: number): unknown => echo("\b \b".repeat(Bun.stringWidth(typed.splice(-count).join(""))));

  function edit({ name, text }: Key): void {
    if (name === "enter" || name === "newline") resolve(typed.join(""));
    else if (name === "backspace") erase(1);
    else if (name === "ctrl+u") erase(typed.length);
    else if (name === "text") {
      typed.push(text);
      echo(text);
    }
  }

  return withKeys((signal) => {
    process.stdout.write(prompt);
    return unlessAborted(promise, signal);
  }, edit).finally(() => process.stdout.write("\n"));
}
