// This file holds the builtins that print: echo, and printf with its formats.
import { assignNamed } from "../state/assignment.ts";
import { ShellError } from "../state/flow.ts";
import type { ShellState } from "../state/shell.ts";
import { parseReference } from "../syntax/words.ts";
import { characterAt, toCodePoint, truncateAtNul } from "../text/bytes.ts";
import { formatFloat, LEADING_FLOAT, strftime } from "../text/format.ts";
import { backslashQuote, decodeEscapes } from "../text/quoting.ts";
import { createUsageError, parseBuiltinFlags } from "./index.ts";

const MAX_WIDTH = 64 * 1024 * 1024;
const BASES: Record<string, number> = { d: 10, i: 10, u: 10, o: 8, x: 16, X: 16 };
const DIRECTIVE = /%%|%([-+ #0']*)(\*|\d*)(?:\.(\*|-?\d*))?[hjlLtz]*(\([^)]*\)T|.?)|[^%]+/gs;

interface FormatSpec {
  flags: string;
  width: number;
  precision: number | undefined;
  conversion: string;
}

export async function echoBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const takesOptions = !(shell.options.has("xpg_echo") && shell.options.has("posix"));
  const firstWord = args.findIndex((argument) => !takesOptions || !/^-[neE]+$/.test(argument));
  const count = firstWord < 0 ? args.length : firstWord;
  const letters = args.slice(0, count).join("");
  const decodes = /e[^E]*$/.test(letters) || (shell.options.has("xpg_echo") && !letters.includes("E"));
  const joined = args.slice(count).join(" ");
  const { text, stopped } = decodes ? decodeEscapes(joined, "echo", shell.utf8) : { text: joined, stopped: false };
  await shell.print(stopped || letters.includes("n") ? text : `${text}\n`);
  return 0;
}

export async function printfBuiltin(shell: ShellState, args: string[]): Promise<number> {
  const { flags, operands } = parseBuiltinFlags(args, "v:");
  const [format, ...values] = operands;
  const variable = flags.get("v");
  if (variable !== undefined && !parseReference(variable))
    throw createUsageError(`\`${variable}': not a valid identifier`);
  if (format === undefined) throw createUsageError("usage: printf [-v var] format [arguments]");
  const formatter = new Formatter(shell, values);
  const text = formatter.run(format);
  for (const error of formatter.errors) await shell.warn(`printf: ${error}`);
  for (const [name, count] of formatter.counts) if (name) await assignNamed(shell, name, String(count));
  await (variable === undefined ? shell.print(text) : assignNamed(shell, variable, truncateAtNul(text)));
  return Number(formatter.errors.length > 0);
}

class Formatter {
  readonly errors: string[] = [];
  /** These are the variables that `%n` sets. */
  readonly counts = new Map<string, number>();
  private used = 0;
  private stopped = false;

  constructor(
    private readonly shell: ShellState,
    private readonly values: string[],
  ) {}

  /** The format is used again for as long as it takes arguments and some are left. */
  run(format: string): string {
    const directives = [...format.matchAll(DIRECTIVE)];
    let output = "";
    do {
      const start = output.length;
      for (const directive of directives) {
        if (directive[4] === "n") this.counts.set(this.takeArgument(), output.length - start);
        else output += this.render(directive);
        if (this.stopped) return output;
      }
    } while (this.used > 0 && this.used < this.values.length);
    return output;
  }

  private render([whole, flags, width, precision, conversion]: RegExpExecArray): string {
    if (whole === "%%") return "%";
    if (conversion === undefined)
      return whole.includes("\\") ? decodeEscapes(whole, "format", this.shell.utf8).text : whole;
    const wide = width === "*" ? Number(this.takeInteger()) : Number(width);
    const exact = precision === "*" ? Number(this.takeInteger()) : Number(precision ?? -1);
    if (Math.max(Math.abs(wide), exact) > MAX_WIDTH) throw new ShellError(`${whole}: wider than ${MAX_WIDTH} bytes`);
    const spec = {
      flags: `${flags}${wide < 0 ? "-" : ""}`,
      width: Math.abs(wide),
      precision: exact < 0 ? undefined : exact,
      conversion,
    };
    if (BASES[conversion]) return this.renderInteger(spec);
    if (/^[aefg]$/i.test(conversion)) return this.renderFloat(spec);
    const text = this.renderText(spec);
    return this.stopped && text === "" ? "" : pad(spec, "", text, false);
  }

  private renderText({ conversion, precision }: FormatSpec): string {
    const { utf8 } = this.shell;
    if (conversion === "s") return this.takeArgument().slice(0, precision);
    if (conversion === "c") return this.takeArgument().charAt(0) || "\0";
    if (conversion === "q") return backslashQuote(this.takeArgument(), utf8).slice(0, precision);
    if (conversion === "Q") return backslashQuote(this.takeArgument().slice(0, precision), utf8);
    if (conversion.endsWith(")T")) return this.renderTime(conversion.slice(1, -2) || "%X").slice(0, precision);
    if (conversion === "b") {
      const { text, stopped } = decodeEscapes(this.takeArgument(), "argument", utf8);
      this.stopped = stopped;
      return text.slice(0, precision);
    }
    if (conversion === "(") return "%(";
    this.stopped = true;
    this.errors.push(`\`%${conversion}': ${conversion ? "invalid" : "missing"} format character`);
    return "";
  }

  private renderTime(format: string): string {
    const seconds = this.used < this.values.length ? Number(this.takeInteger()) : -1;
    const time = seconds === -1 ? Date.now() : seconds === -2 ? performance.timeOrigin : 1000 * seconds;
    return strftime(format, Math.abs(time) > 8e15 ? 0 : time, this.shell.variables.exported().TZ);
  }

  private renderInteger(spec: FormatSpec): string {
    const { conversion, precision, flags } = spec;
    const isSigned = conversion === "d" || conversion === "i";
    const exact = this.takeInteger();
    const [least, most] = isSigned ? [-(2n ** 63n), 2n ** 63n - 1n] : [1n - 2n ** 64n, 2n ** 64n - 1n];
    const clamped = exact > most ? most : exact >= least ? exact : isSigned ? least : most;
    const value = isSigned ? clamped : BigInt.asUintN(64, clamped);
    const magnitude = value === 0n && precision === 0 ? "" : (value < 0n ? -value : value).toString(BASES[conversion]);
    const digits = magnitude.padStart(precision ?? 0, "0");
    let prefix = isSigned ? formatSign(value < 0n, flags) : "";
    if (flags.includes("#") && conversion === "o" && !digits.startsWith("0")) prefix = "0";
    if (flags.includes("#") && BASES[conversion] === 16 && value !== 0n) prefix = `0${conversion}`;
    return pad(spec, prefix, conversion === "X" ? digits.toUpperCase() : digits, precision === undefined);
  }

  private renderFloat(spec: FormatSpec): string {
    const { conversion, precision, flags } = spec;
    const number = this.takeNumber(LEADING_FLOAT);
    const digits = formatFloat(number.replace(/^[-+]/, ""), conversion.toLowerCase(), precision, flags.includes("#"));
    return pad(
      spec,
      formatSign(number.startsWith("-"), flags),
      conversion < "a" ? digits.toUpperCase() : digits,
      /\d/.test(digits),
    );
  }

  private takeInteger(): bigint {
    const number = this.takeNumber(/^[-+]?(?:0x[\da-f]+|0[0-7]*|\d+)/i);
    const magnitude = BigInt(number.replace(/^[-+]/, "").replace(/^0(?=\d)/, "0o"));
    return number.startsWith("-") ? -magnitude : magnitude;
  }

  /**
   * Takes the next argument and returns the number that it starts with. After a quote, that is the code of a character.
   */
  private takeNumber(shape: RegExp): string {
    const value = this.takeArgument();
    if (/^['"]/.test(value)) return String(toCodePoint(characterAt(value, 1, this.shell.utf8)));
    const trimmed = value.replace(/^[ \t-\r]+/, "");
    const number = shape.exec(trimmed)?.[0];
    if (value !== "" && number !== trimmed) this.errors.push(`${value}: invalid number`);
    return number ?? "0";
  }

  private takeArgument(): string {
    return this.values[this.used++] ?? "";
  }
}

function formatSign(isNegative: boolean, flags: string): string {
  return isNegative ? "-" : flags.includes("+") ? "+" : flags.includes(" ") ? " " : "";
}

function pad({ flags, width }: FormatSpec, prefix: string, body: string, takesZeros: boolean): string {
  if (flags.includes("-")) return (prefix + body).padEnd(width);
  return takesZeros && flags.includes("0")
    ? prefix + body.padStart(width - prefix.length, "0")
    : (prefix + body).padStart(width);
}
