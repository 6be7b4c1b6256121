import type { Key } from "node:readline";
import type * as Clack from "@clack/prompts";
import type { Choice } from "../../../core/format.ts";
import { colorsFor, printable } from "../../terminal/text.ts";
import { readPlainLine, untilEnded } from "./keys.ts";

/** A longer list is searched. */
const MOST_SHOWN = 12;
/** The columns that a list's frame and markers take. */
const MARGIN = 7;

const isPlain = (): boolean => process.env.TERM === "dumb";
const columns = (): number => Math.max(process.stdout.columns || 80, 20);
const oneLine = (text: string): string => printable(text).replace(/\s+/g, " ");

/** The value of the choice that the user picks. Undefined on cancel. */
export async function pick(message: string, choices: Choice[]): Promise<string | undefined> {
  if (choices.length === 0) return undefined;
  if (isPlain()) return pickByNumber(oneLine(message), choices);
  const list = { message: oneLine(message), options: laidOut(choices), maxItems: MOST_SHOWN };
  if (choices.length <= MOST_SHOWN) return withClack(({ select }, signal) => select({ ...list, signal }));

  const byValue = new Map(choices.map((choice) => [choice.value, choice]));
  return withClack(({ autocomplete }, signal) =>
    autocomplete({
      ...list,
      signal,
      filter: (search, { value }) => matches(byValue.get(value) ?? { value }, search),
      validate: (value) => (value === undefined ? "Change the search, or press Esc." : undefined),
    }),
  );
}

/** Enter alone gives `usual`. Undefined on cancel. */
export async function askText(message: string, usual: string = ""): Promise<string | undefined> {
  const shown = oneLine(usual);
  const answer = isPlain()
    ? await readPlainLine(`${message}${shown && ` [${shown}]`}: `)
    : await withClack(({ text }, signal) => text({ message, placeholder: shown, defaultValue: shown, signal }));
  return answer === undefined ? undefined : answer.trim() || usual;
}

/** Undefined on cancel. */
export function askHidden(message: string): Promise<string | undefined> {
  if (isPlain()) return readPlainLine(`${oneLine(message)} (hidden): `, true);
  return withClack(async ({ password }, signal) => (await password({ message: oneLine(message), signal })) ?? "");
}

/** A paragraph between questions, wrapped at its spaces. */
export function tell(text: string, color?: "red" | "green" | "dim"): void {
  const wrapped = Bun.wrapAnsi(printable(text), columns());
  process.stdout.write(`${color ? colorsFor("stdout")[color](wrapped) : wrapped}\n`);
}

async function withClack(
  ask: (clack: typeof Clack, signal: AbortSignal) => Promise<string | symbol>,
): Promise<string | undefined> {
  const clack = await import("@clack/prompts");
  const closed = new AbortController();
  // At Ctrl+D clack stops reading, but goes on waiting.
  const onKey = (_: unknown, key: Key): unknown => key.ctrl && key.name === "d" && closed.abort();
  const answer = await untilEnded((ended) => {
    const asked = ask(clack, AbortSignal.any([ended, closed.signal]));
    process.stdin.on("keypress", onKey);
    return asked.finally(() => process.stdin.off("keypress", onKey));
  });
  return typeof answer === "string" ? answer : undefined;
}

/** Hints stand in a column beside the labels. Where there is no room for that, they are left as hints. */
function laidOut(choices: Choice[]): (Choice & { label: string })[] {
  const room = columns() - MARGIN;
  const widest = (texts: string[]): number => texts.reduce((most, text) => Math.max(most, Bun.stringWidth(text)), 0);
  const rows = choices.map(({ value, label, hint }) => ({
    value,
    label: cut(oneLine(label ?? value), room),
    hint: cut(oneLine(hint ?? ""), room),
  }));
  const labelWidth = widest(rows.map(({ label }) => label));
  const width = Math.min(labelWidth, room - widest(rows.map(({ hint }) => hint)) - 2);
  if (width < Math.min(labelWidth, 40)) return rows;
  const { dim } = colorsFor("stdout");
  return rows.map(({ value, label, hint }) => {
    const shown = cut(label, width);
    return { value, label: hint ? `${shown}${" ".repeat(width - Bun.stringWidth(shown) + 2)}${dim(hint)}` : label };
  });
}

/** Cuts the middle, since the names of models often differ only at the end. */
function cut(text: string, width: number): string {
  if (Bun.stringWidth(text) <= width) return text;
  const tail = Bun.sliceAnsi(text, -Math.floor(width / 3));
  return Bun.sliceAnsi(text, 0, width - Bun.stringWidth(tail), "…") + tail;
}

function matches({ value, label = "" }: Choice, search: string): boolean {
  const text = `${value} ${label}`.toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}

async function pickByNumber(message: string, choices: Choice[]): Promise<string | undefined> {
  let found = choices;
  for (;;) {
    const shown = found.slice(0, MOST_SHOWN);
    const lines = laidOut(shown).map(({ label, hint }, index) => {
      return `${String(index + 1).padStart(3)}. ${label}${hint ? `\n       ${hint}` : ""}`;
    });
    const more = found.length > shown.length ? [`     and ${found.length - shown.length} more`] : [];
    process.stdout.write(`\n${[message, ...lines, ...more].join("\n")}\n`);
    const answer = (await readPlainLine("Number, or words to search: "))?.trim();
    if (answer === undefined) return undefined;
    const chosen = /^\d+$/.test(answer) ? shown[Number(answer) - 1] : choices.find(({ value }) => value === answer);
    if (chosen) return chosen.value;
    const fitting = choices.filter((choice) => matches(choice, answer));
    if (fitting.length > 0) found = fitting;
    else tell("Nothing matches that.");
  }
}
