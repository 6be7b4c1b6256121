// This file holds the builtins that read lines into variables: read and mapfile.
import { isatty } from "node:tty";
import { runText } from "../execution/script.ts";
import { cutAtDelimiters, isBlank, joinPieces, splitFields } from "../expansion/fields.ts";
import { describeSystemError } from "../io/files.ts";
import type { IoChannel } from "../io/system.ts";
import { assignList, assignNamed, resolveSlot, writeArray, writeSlot } from "../state/assignment.ts";
import { IdentifierError, ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { hasAttribute } from "../state/variables.ts";
import { isName, parseReference } from "../syntax/words.ts";
import { countCharacters, truncateAtNul } from "../text/bytes.ts";
import { singleQuote } from "../text/quoting.ts";
import { parseBuiltinFlags, parseCount } from "./index.ts";

const TIMED_OUT = 142;
const MAX_LINE_BYTES = 128 * 1024 * 1024;

/** This is added to a byte that followed a backslash, so that it is not taken for a delimiter. */
const ESCAPED = 0x100;

export async function readBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "a:d:ei:n:N:p:rst:u:");
  const invalid = flags.has("a")
    ? [flags.get("a") ?? ""].find((name) => !isName(name))
    : operands.slice(0, 1).find((name) => !parseReference(name));
  if (invalid !== undefined) throw new IdentifierError(invalid);
  const limit = parseCount(flags.get("N") ?? flags.get("n"), "number");
  const timeout = flags.get("t");
  if (timeout !== undefined && !/^\d*\.?\d*$/.test(timeout))
    throw new ShellError(`${timeout}: invalid timeout specification`);
  const input = findInput(shell, flags);
  if (timeout !== undefined && Number(timeout) === 0) return Number(!input.isReadable());
  if ((flags.has("p") || flags.has("s")) && isatty(input.fd ?? -1)) {
    if (flags.has("s")) throw new ShellError("-s at a terminal is not supported by bmo's shell");
    await shell.print(flags.get("p") ?? "", 2);
  }

  const line = new LineReader(shell, flags.has("N") ? "" : getDelimiter(flags), flags.has("r") ? "raw" : "escaped");
  const fill = async (signal: AbortSignal): Promise<number> => Number(!(await line.fill(input, limit, signal)));
  const status = await (timeout === undefined ? fill(shell.task.signal) : withTimeout(shell, Number(timeout), fill));

  const splits = !flags.has("N");
  if (flags.has("a")) {
    const fields = splitFields(shell, [{ kind: splits ? "expanded" : "literal", text: line.text }]);
    await assignList(shell, flags.get("a") ?? "", fields.map(joinPieces).map(unmarkEscapes));
    return status;
  }
  const values = splits && operands.length > 0 ? splitInto(shell, line.text, operands.length) : [line.text];
  for (const [index, name] of (operands.length > 0 ? operands : ["REPLY"]).entries()) {
    await assignNamed(shell, name, unmarkEscapes(values[index] ?? ""));
  }
  return status;
}

function findInput(shell: ShellState, flags: Map<string, string>): IoChannel {
  const fd = parseCount(flags.get("u"), "file descriptor specification") ?? 0;
  const channel = shell.descriptors.get(fd);
  if (!channel) throw new ShellError(`${fd}: invalid file descriptor: Bad file descriptor`);
  return channel;
}

/** Reads one line for `read` or `mapfile`. What has come so far stays in `text` if the wait is cut short. */
class LineReader {
  text = "";
  private afterBackslash = false;

  constructor(
    private readonly shell: ShellState,
    private readonly delimiter: string,
    /** Only `exact` keeps NUL bytes, and only `escaped` gives backslashes a meaning. */
    private readonly mode: "escaped" | "raw" | "exact",
  ) {}

  /** Reads the line, and returns whether it was complete before the input ended. */
  async fill(input: IoChannel, limit: number | undefined, signal: AbortSignal): Promise<boolean> {
    for (let rounds = 1; ; rounds++) {
      const missing = limit === undefined ? Number.POSITIVE_INFINITY : this.countMissingBytes(limit);
      if (missing === 0) return true;
      const bytes = await readSome(input, this.delimiter, missing, this.text.length, signal);
      if (bytes === "" || this.add(bytes)) return bytes !== "";
      if (rounds % 256 === 0) await this.shell.system.sleep(0, signal);
    }
  }

  /** Counts the fewest bytes that could bring the line to `limit` whole characters. */
  private countMissingBytes(limit: number): number {
    const bytes = unmarkEscapes(this.text);
    const { utf8 } = this.shell;
    if (utf8 && /(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})$/.test(bytes.slice(-3))) return 1;
    return Math.max(0, limit - countCharacters(bytes, utf8));
  }

  private add(bytes: string): boolean {
    if (this.mode !== "escaped" || !(this.afterBackslash || bytes.includes("\\"))) {
      const isComplete = bytes.at(-1) === this.delimiter;
      const content = isComplete ? bytes.slice(0, -1) : bytes;
      this.text += this.mode === "exact" ? content : content.replaceAll("\0", "");
      return isComplete;
    }
    for (const byte of bytes) {
      const isEscaped = this.afterBackslash;
      this.afterBackslash = !isEscaped && byte === "\\";
      if (!isEscaped && !this.afterBackslash && byte === this.delimiter) return true;
      if (this.afterBackslash || byte === "\0" || (isEscaped && byte === "\n")) continue;
      this.text += isEscaped ? String.fromCharCode(ESCAPED + byte.charCodeAt(0)) : byte;
    }
    return false;
  }
}

async function readSome(
  input: IoChannel,
  delimiter: string,
  most: number,
  length: number,
  signal: AbortSignal,
): Promise<string> {
  if (length > MAX_LINE_BYTES) throw new ShellError(`a line is longer than ${MAX_LINE_BYTES} bytes`);
  try {
    return await input.readUntil(delimiter === "" ? -1 : delimiter.charCodeAt(0), most, signal);
  } catch (error) {
    throw new ShellError(`read error: ${describeSystemError(error)}`);
  }
}

function unmarkEscapes(text: string): string {
  return text.replace(/[\u0100-\u01ff]/g, (marked) => String.fromCharCode(marked.charCodeAt(0) - ESCAPED));
}

function getDelimiter(flags: Map<string, string>): string {
  return (flags.get("d") ?? "\n").charAt(0) || "\0";
}

async function withTimeout(
  shell: ShellState,
  seconds: number,
  action: (signal: AbortSignal) => Promise<number>,
): Promise<number> {
  const timer = new AbortController();
  const expire = (): void => timer.abort(TIMED_OUT);
  shell.system.sleep(1000 * seconds, timer.signal).then(expire, () => {});
  try {
    return await action(AbortSignal.any([shell.task.signal, timer.signal]));
  } catch (error) {
    if (error === TIMED_OUT) return TIMED_OUT;
    throw error;
  } finally {
    expire();
  }
}

/** Splits a line into at most `count` values. The last takes the rest of the line, with the delimiters inside it. */
function splitInto(shell: ShellState, text: string, count: number): string[] {
  const tokens = cutAtDelimiters(shell, text)
    .map((token, index) => ({ token, kind: index % 2 === 0 ? "text" : isBlank(token) ? "blank" : "delimiter" }))
    .filter(({ token }) => token !== "");
  while (tokens.at(-1)?.kind === "blank") tokens.pop();
  let position = 0;
  const skipBlanks = (): void => {
    while (tokens[position]?.kind === "blank") position++;
  };
  const takeField = (): string => {
    const field = tokens[position]?.kind === "text" ? tokens[position++]?.token : "";
    skipBlanks();
    if (tokens[position]?.kind === "delimiter") position++;
    skipBlanks();
    return field ?? "";
  };
  skipBlanks();
  const values = Array.from({ length: count - 1 }, takeField);
  const rest = tokens.slice(position).map(({ token }) => token);
  const last = takeField();
  return [...values, position < tokens.length ? trimFinalBlanks(shell, rest.join("")) : last];
}

/** The rest of a line loses even the blanks at its end that were escaped. */
function trimFinalBlanks(shell: ShellState, text: string): string {
  const isDropped = (byte: string): boolean => isBlank(byte) && shell.ifs.includes(byte);
  let end = text.length;
  while (isDropped(unmarkEscapes(text.charAt(end - 1)))) end--;
  return text.slice(0, end);
}

export async function mapfileBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "C:c:d:n:O:s:tu:");
  const [name = "MAPFILE"] = operands;
  if (!isName(name)) throw new IdentifierError(name);
  const most = parseCount(flags.get("n"), "line count") || Number.POSITIVE_INFINITY;
  const skipped = parseCount(flags.get("s"), "line count") ?? 0;
  const origin = parseCount(flags.get("O"), "array origin");
  const quantum = parseCount(flags.get("c"), "callback quantum") ?? 5000;
  if (quantum === 0) throw new ShellError("0: invalid callback quantum");
  const input = findInput(shell, flags);
  const delimiter = getDelimiter(flags);
  const slot = await resolveSlot(shell, { name });
  if (hasAttribute(shell.variables.find(slot.name), "A")) throw new ShellError(`${name}: not an indexed array`);
  await writeArray(shell, slot, [], origin !== undefined);

  for (let count = -skipped; count < most; count++) {
    const line = new LineReader(shell, delimiter, "exact");
    const isComplete = await line.fill(input, undefined, shell.task.signal);
    if (!isComplete && line.text === "") break;
    if (count % 4096 === 4095) await shell.system.sleep(0, shell.task.signal);
    if (count < 0) continue;
    const value = truncateAtNul(line.text + (isComplete && !flags.has("t") ? delimiter : ""));
    const key = (origin ?? 0) + count;
    if (flags.has("C") && (count + 1) % quantum === 0)
      await runText(shell, `${flags.get("C")} ${key} ${singleQuote(value)}`, shell.line);
    await writeSlot(shell, { ...slot, key }, value);
  }
  return 0;
}
