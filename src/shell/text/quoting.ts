// This file quotes text in each of bash's styles, and decodes backslash escapes.
import { quoteForShell } from "../../core/format.ts";
import { splitCharacters, toText } from "./bytes.ts";

const NAMED_ESCAPES: Record<string, string> = {
  "\x07": "\\a",
  "\b": "\\b",
  "\x1b": "\\E",
  "\f": "\\f",
  "\n": "\\n",
  "\r": "\\r",
  "\t": "\\t",
  "\v": "\\v",
  "\\": "\\\\",
  "'": "\\'",
};

const NEEDS_QUOTING = /[ \t\n'"\\|&;()<>!{}*[?\]^$`]|^[#~]|[=:]~/;

/** The dialect says where backslash escapes are read: `$'...'`, a printf format, printf's `%b`, or `echo -e`. */
type EscapeDialect = "ansi" | "format" | "argument" | "echo";

const ESCAPE_LETTERS: Record<string, string> = {
  a: "\x07",
  b: "\b",
  e: "\x1b",
  E: "\x1b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  "\\": "\\",
};

const COMMON_ESCAPES = String.raw`[abeEfnrtv\\]|x\p{AHex}{1,2}|u\p{AHex}{1,4}|U\p{AHex}{1,8}`;

const ESCAPES: Record<EscapeDialect, RegExp> = {
  ansi: new RegExp(String.raw`\\(${COMMON_ESCAPES}|x\{\p{AHex}*\}?|[0-7]{1,3}|['"?]|c\\\\|c[^])`, "gu"),
  format: new RegExp(String.raw`\\(${COMMON_ESCAPES}|[0-7]{1,3}|['"?])`, "gu"),
  argument: new RegExp(String.raw`\\(${COMMON_ESCAPES}|0[0-7]{0,3}|[1-7][0-7]{0,2}|c[^]*)`, "gu"),
  echo: new RegExp(String.raw`\\(${COMMON_ESCAPES}|0[0-7]{0,3}|c[^]*)`, "gu"),
};

export function singleQuote(bytes: string): string {
  return bytes === "'" ? "\\'" : quoteForShell(bytes);
}

/** Quotes text as `${name@Q}` does. */
export function quoteAlways(bytes: string, utf8: boolean): string {
  return quoteUnprintable(bytes, utf8) ?? singleQuote(bytes);
}

/** Quotes text as `$'...'` if it has unprintable characters, and otherwise returns undefined. */
function quoteUnprintable(bytes: string, utf8: boolean): string | undefined {
  if (/^[ -~]*$/.test(bytes)) return undefined;
  const all = splitCharacters(bytes, utf8);
  if (all.every(isPrintable)) return undefined;
  const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const shown = all.map((one) => NAMED_ESCAPES[one] ?? (isPrintable(one) ? one : [...one].map(octal).join("")));
  return `$'${shown.join("")}'`;
}

function isPrintable(character: string): boolean {
  return character.length > 1 ? !/\p{Cc}/u.test(toText(character)) : character >= " " && character <= "~";
}

/** Quotes text as `set` does. */
export function quoteIfNeeded(bytes: string, utf8: boolean): string {
  return quoteUnprintable(bytes, utf8) ?? (NEEDS_QUOTING.test(bytes) ? singleQuote(bytes) : bytes);
}

/** Quotes text as `set -x` does. */
export function quoteForTrace(bytes: string, utf8: boolean): string {
  return bytes === "" || NEEDS_QUOTING.test(bytes) ? singleQuote(bytes) : (quoteUnprintable(bytes, utf8) ?? bytes);
}

/** Quotes a value as `declare -p` does. */
export function doubleQuote(bytes: string, utf8: boolean): string {
  return quoteUnprintable(bytes, utf8) ?? `"${bytes.replace(/["$`\\]/g, "\\$&")}"`;
}

/** Quotes the key of an associative array as `declare -p` does. */
export function quoteKey(bytes: string, utf8: boolean): string {
  return NEEDS_QUOTING.test(bytes) || bytes === "@"
    ? doubleQuote(bytes, utf8)
    : (quoteUnprintable(bytes, utf8) ?? bytes);
}

/** Quotes text as `printf %q` does. */
export function backslashQuote(bytes: string, utf8: boolean): string {
  if (bytes === "") return "''";
  return quoteUnprintable(bytes, utf8) ?? bytes.replace(/[ '"\\|&;()<>!{}*[?\]^$`,]|^[#~]|(?<=[=:])~/g, "\\$&");
}

/** Decodes backslash escapes. `stopped` says that a `\c` asked for no further output. */
export function decodeEscapes(
  bytes: string,
  dialect: EscapeDialect,
  utf8: boolean,
): { text: string; stopped: boolean } {
  let stopped = false;
  const text = bytes.replace(ESCAPES[dialect], (_whole, sequence: string) => {
    if (!sequence.startsWith("c")) return decodeEscape(sequence, utf8);
    if (dialect === "ansi") return sequence === "c?" ? "\x7f" : String.fromCharCode(sequence.charCodeAt(1) & 0x1f);
    stopped = true;
    return "";
  });
  return { text, stopped };
}

function decodeEscape(sequence: string, utf8: boolean): string {
  if (/^\d/.test(sequence)) return String.fromCharCode(Number.parseInt(sequence, 8) & 0xff);
  if (sequence.length === 1) return ESCAPE_LETTERS[sequence] ?? sequence;
  if (sequence.startsWith("x{")) return String.fromCharCode(Number.parseInt(sequence.slice(2), 16) & 0xff);
  const code = Number.parseInt(sequence.slice(1), 16);
  if (sequence.startsWith("x") || code < 0x80) return String.fromCharCode(code);
  if (utf8) return encodeLegacyUtf8(code);
  const digits = code.toString(16).toUpperCase();
  return code > 0xffff ? `\\U${digits.padStart(8, "0")}` : `\\u${digits.padStart(4, "0")}`;
}

/** Encodes a number in UTF-8 as first defined, which also has sequences for surrogates and for numbers up to 2^31. */
function encodeLegacyUtf8(code: number): string {
  const following = [0x800, 0x10000, 0x200000, 0x4000000, 0x80000000].findIndex((limit) => code < limit) + 1;
  if (following === 0) return "";
  const lead = ((0xff80 >> following) & 0xff) | (code >> (6 * following));
  const rest = Array.from({ length: following }, (_, index) => 0x80 | ((code >> (6 * index)) & 0x3f));
  return String.fromCharCode(lead, ...rest.reverse());
}
