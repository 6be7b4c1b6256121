// This file prints to stdout and stderr, and makes untrusted text safe to show. Merely touching `process.stdout` costs
// milliseconds, so nothing does until there is something to print.
import type Picocolors from "picocolors";

export type Channel = "stdout" | "stderr";
export type Colors = ReturnType<typeof Picocolors.createColors>;

const opened = new Set<Channel>();
const palettes = new Map<boolean, Colors>();
const stdoutFailure = new AbortController();

/** This signal fires, with the error as its reason, when stdout can no longer be written. */
export const stdoutLost: AbortSignal = stdoutFailure.signal;

/** This matches the control codes other than tab and line feed, and the marks that reorder text. */
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** This matches what a terminal shows as nothing, or as a plain space. */
const INVISIBLE = /[\p{Cf}\p{Default_Ignorable_Code_Point}]|[^\P{Z} ]/gu;

export function printLine(channel: Channel, line: string): void {
  if (!opened.has(channel)) process[channel].on("error", (error) => channel === "stdout" && stdoutFailure.abort(error));
  opened.add(channel);
  process[channel].write(`${line}\n`);
}

/** Waits until a slow reader has been given all that was printed. */
export async function drain(channel: Channel): Promise<void> {
  if (!opened.has(channel) || process[channel].isTTY) return;
  await new Promise<void>((resolve) => process[channel].once("error", resolve).end(resolve));
  await new Promise(setImmediate);
}

/** Escapes text from a model, a file or a command, so that it cannot move the cursor or hide anything. */
export function toPrintable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNPRINTABLE, (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Also escapes invisible characters. Use it for what the user is asked to approve, where every character counts. */
export function toVisible(text: string): string {
  return toPrintable(text).replace(INVISIBLE, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}

/** Also escapes line breaks, since one in a name could make the rest pass for a line of bmo's own. */
export function toVisibleLine(text: string): string {
  return toVisible(text).replaceAll("\n", "\\n");
}

export function getColors(channel: Channel): Colors {
  const isOn = Boolean(process[channel].isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  // The package is loaded only here, since loading it touches stdout.
  return palettes.getOrInsertComputed(isOn, () => (require("picocolors") as typeof Picocolors).createColors(isOn));
}

export function warn(text: string): void {
  printLine("stderr", `${getColors("stderr").yellow("warning:")} ${toPrintable(text)}`);
}

export function printError(text: string): void {
  printLine("stderr", formatErrorLine(text, getColors("stderr")));
}

export function formatErrorLine(text: string, colors: Colors): string {
  return `${colors.red("error:")} ${toPrintable(text)}`;
}
