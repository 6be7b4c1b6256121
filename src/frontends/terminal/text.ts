import picocolors from "picocolors";

export type Colors = ReturnType<typeof picocolors.createColors>;

/** Control codes but tab and line feed, and the marks that reorder text. */
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a model, a file or a command, in a form that cannot move the cursor or hide anything. */
export function printable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNPRINTABLE, (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function colorsFor(stream: NodeJS.WriteStream): Colors {
  return picocolors.createColors(Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb");
}

export function warn(text: string): void {
  process.stderr.write(`${colorsFor(process.stderr).yellow("warning:")} ${printable(text)}\n`);
}

export function complain(text: string): void {
  process.stderr.write(`${colorsFor(process.stderr).red("error:")} ${printable(text)}\n`);
}
