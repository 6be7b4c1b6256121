import { characters, toText } from "./bytes.ts";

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

const SPECIAL = /[ \t\n'"\\|&;()<>!{}*[?\]^$`]|^[#~]|[=:]~/;

function isPrintable(character: string): boolean {
  return character.length > 1 ? !/\p{Cc}/u.test(toText(character)) : character >= " " && character <= "~";
}

/** The `$'...'` form, for text that has no other way of being shown. */
function quoteUnprintable(bytes: string, utf8: boolean): string | undefined {
  if (/^[ -~]*$/.test(bytes)) return undefined;
  const all = characters(bytes, utf8);
  if (all.every(isPrintable)) return undefined;
  const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  const shown = all.map((one) => NAMED_ESCAPES[one] ?? (isPrintable(one) ? one : [...one].map(octal).join("")));
  return `$'${shown.join("")}'`;
}

export function singleQuote(bytes: string): string {
  return bytes === "'" ? "\\'" : `'${bytes.replaceAll("'", "'\\''")}'`;
}

/** As `${name@Q}` writes it. */
export function quoteAlways(bytes: string, utf8: boolean): string {
  return quoteUnprintable(bytes, utf8) ?? singleQuote(bytes);
}

/** As `set` writes it. */
export function quoteIfNeeded(bytes: string, utf8: boolean): string {
  return quoteUnprintable(bytes, utf8) ?? (SPECIAL.test(bytes) ? singleQuote(bytes) : bytes);
}

/** As `set -x` writes it. */
export function quoteForTrace(bytes: string, utf8: boolean): string {
  return bytes === "" || SPECIAL.test(bytes) ? singleQuote(bytes) : (quoteUnprintable(bytes, utf8) ?? bytes);
}

/** As `declare -p` writes a value. */
export function doubleQuote(bytes: string, utf8: boolean): string {
  return quoteUnprintable(bytes, utf8) ?? `"${bytes.replace(/["$`\\]/g, "\\$&")}"`;
}

/** As `declare -p` writes the key of an associative array. */
export function quoteKey(bytes: string, utf8: boolean): string {
  return SPECIAL.test(bytes) || bytes === "@" ? doubleQuote(bytes, utf8) : (quoteUnprintable(bytes, utf8) ?? bytes);
}

/** As `printf %q` writes it. */
export function backslashQuote(bytes: string, utf8: boolean): string {
  if (bytes === "") return "''";
  return quoteUnprintable(bytes, utf8) ?? bytes.replace(/[ '"\\|&;()<>!{}*[?\]^$`,]|^[#~]|(?<=[=:])~/g, "\\$&");
}
